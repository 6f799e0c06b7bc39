"""The GPU path on torch's fake CUDA tensors, which hold no values but refuse to meet a tensor of the CPU."""

import numpy as np
import pytest
import torch
from torch import nn
from torch._subclasses.fake_tensor import FakeTensorMode

from benchmarks.made_up_examples import write_made_up
from somacall.errors import InputError
from somacall.evidence.encoding import FEATURE_NAMES, ImageShapes
from somacall.models.networks import Standardizer, build_network
from somacall.models.sizes import Size
from somacall.models.weights import export_network, round_weights
from somacall.training.descent import Descent, Schedule, _copied
from somacall.training.examples import ExampleFolders
from somacall.training.loading import Loader, choose_device

TINY = Size(((8, 2, 1),), 1, 11, (8,), (32,), 2, ((4,), (8,)), (4,), ((8,),), (8,))
SHAPES = ImageShapes((8, 8), (8, 10))
ROWS = np.arange(8)


@pytest.fixture(scope="module")
def examples(tmp_path_factory):
    return ExampleFolders([write_made_up(tmp_path_factory.mktemp("examples"), 100, 1, SHAPES)])


@pytest.fixture
def gpu(monkeypatch):
    """Stands in for the driver. A module that is moved to the GPU turns fake, and gets its values back on the CPU."""
    real = {}

    def move(network, convert):
        for module in network.modules():
            for name, tensor in [*module.named_parameters(recurse=False), *module.named_buffers(recurse=False)]:
                original, moved = real.setdefault((module, name), tensor), convert(tensor.detach())
                moved = nn.Parameter(moved) if isinstance(tensor, nn.Parameter) else moved
                setattr(module, name, moved if moved.is_cuda else original)
        return network

    def backward(loss):
        """Autograd's engine opens a real GPU. Its gradients would lie where their weights do."""
        assert loss.is_cuda and loss.requires_grad
        for module in {module for module, _ in real}:
            for weights in module.parameters(recurse=False):
                weights.grad = torch.zeros_like(weights)

    monkeypatch.setattr(nn.Module, "_apply", move)
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda tensor: tensor)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (8, 9))
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda: True)
    monkeypatch.setattr(torch.cuda.amp.common, "amp_definitely_not_available", lambda: False)
    monkeypatch.setattr(torch.Tensor, "backward", backward)
    with torch.backends.cudnn.flags(enabled=False):
        yield FakeTensorMode(allow_non_fake_inputs=True)


def step(gpu, examples, kind, name, resident, folder):
    found = examples.read(kind)
    features = None if name == "image" else found.table[list(FEATURE_NAMES)].to_numpy(np.float32)[ROWS]
    network = build_network(kind, name, TINY, SHAPES, len(FEATURE_NAMES))
    with gpu:
        stack = found.images if name == "image" else found.pileups
        loader = Loader(stack, ROWS, features, ROWS % 2 == 0, torch.device("cuda"), resident)
        descent = Descent(network, loader, Schedule(10, 8, 0.01, None, 1), folder / "saved", name == "negational")
        *inputs, label = next(loader.batches([ROWS], 8))
        assert descent._step(inputs, label).is_cuda
        assert all(descent.optimizer.state[weights]["exp_avg"].is_cuda for weights in network.parameters())
        assert all(tensor.is_cpu for tensor in _copied(network.state_dict()).values())
        round_weights(network)
        assert network.eval()(*inputs).is_cuda
    return network, loader


@pytest.mark.parametrize(
    ("kind", "name", "resident"),
    [("snv", "affirmative", True), ("snv", "negational", False), ("snv", "image", False), ("indel", "image", True)],
)
def test_a_step_stays_on_the_gpu_and_the_export_leaves_it(gpu, examples, tmp_path, kind, name, resident):
    network, loader = step(gpu, examples, kind, name, resident, tmp_path)
    assert export_network(network, tmp_path, kind, name, loader.arrays(ROWS)[:-1]) < 1e-3


def test_a_tensor_left_on_the_cpu_is_caught(gpu, examples, tmp_path, monkeypatch):
    monkeypatch.setattr(Standardizer, "forward", lambda _, features: features - torch.zeros(features.shape[1]))
    with pytest.raises(RuntimeError, match=r"cuda:0.*cpu"):
        step(gpu, examples, "snv", "affirmative", False, tmp_path)


def test_asking_for_a_gpu_that_is_not_there_fails(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert choose_device("auto").type == "cpu"
    with pytest.raises(InputError, match="finds no GPU"):
        choose_device("cuda")
