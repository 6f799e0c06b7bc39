"""Networks into a bundle, as ONNX graphs and as weights for fine-tuning, and back out of one."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import nn

from somacall.errors import SomacallError
from somacall.models.bundle import Bundle, graph_file, write_arrays
from somacall.models.networks import build_network
from somacall.models.odds import expit
from somacall.models.scoring import Graph
from somacall.models.sizes import Size

_BATCH = {"affirmative": 8, "negational": 8, "image": 1}
_TOLERANCE = 1e-3


def load_network(bundle: Bundle, kind: str, name: str) -> nn.Module:
    network = build_network(kind, name, Size(**bundle.card["size"]), bundle.image_shapes, len(bundle.features))
    network.load_state_dict({key: torch.tensor(array) for key, array in bundle.arrays(kind, name).items()})
    return network.eval()


def round_weights(network: nn.Module) -> None:
    """Round the weight matrices to the half precision in which they are stored."""
    with torch.no_grad():
        for weights in network.parameters():
            if weights.ndim > 1:
                weights.copy_(weights.half())


def export_network(network: nn.Module, folder: Path, kind: str, name: str, inputs: Sequence[NDArray[Any]]) -> float:
    """Write a network and return how far its graph's scores for `inputs` lie from PyTorch's."""
    network = network.cpu().eval()
    state = {key: array.half() if array.ndim > 1 else array for key, array in network.state_dict().items()}
    write_arrays(folder, kind, name, {key: array.numpy() for key, array in state.items()})
    tensors = [torch.tensor(array) for array in inputs]
    path = folder / graph_file(kind, name)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they concern shapes that vary, and none does
        # Tracing takes a fraction of a second where torch.export takes many, and records no source paths.
        torch.onnx.export(
            network,
            tuple(tensor[torch.arange(_BATCH[name]) % len(tensor)] for tensor in tensors),
            str(path),
            input_names=["reads", "features"][: len(tensors)],
            output_names=["logit"],
            opset_version=17,
            dynamo=False,
        )
    with torch.no_grad():
        difference = float(np.abs(Graph(path)(*inputs) - expit(network(*tensors).numpy())).max())
    if not difference <= _TOLERANCE:
        raise SomacallError(
            f"the exported {kind} {name} network scores {difference:.2g} away from PyTorch's. "
            "Try other versions of torch and onnxruntime; the checkpoints are kept."
        )
    return difference
