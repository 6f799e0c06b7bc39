"""Batches for a network: from the GPU's own memory if the examples fit there, else read ahead from disk."""

import math
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from somacall.errors import InputError
from somacall.training.examples import Stack

_BLOCK_BYTES = 64 << 20
_GPU_SHARE = 0.4  # of its free memory, leaving room for the network and for other processes


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        cuda = torch.version.cuda
        remedy = f"Give it a GPU whose driver supports CUDA {cuda}" if cuda else "Install PyTorch for CUDA"
        raise InputError("--device cuda", "PyTorch finds no GPU", f"{remedy}, or train with --device cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name() if device.type == "cuda" else "cpu"


class Loader:
    """Example i is row `rows[i]` of the stack, row i of `features` if there are any, and `label[i]`."""

    def __init__(
        self,
        stack: Stack,
        rows: NDArray[np.intp],
        features: NDArray[np.float32] | None,
        label: NDArray[np.bool_],
        device: torch.device,
        resident: bool | None = None,
    ) -> None:
        self.device, self.label = device, label
        self._stack, self._rows = stack, rows
        self._columns = [*([] if features is None else [features]), label.astype(np.float32)]
        row_bytes = math.prod(stack.shape[1:])
        self.block_rows = _BLOCK_BYTES // row_bytes
        if resident is None:
            needed = len(rows) * row_bytes + sum(column.nbytes for column in self._columns)
            resident = device.type == "cuda" and needed < _GPU_SHARE * torch.cuda.mem_get_info()[0]
        self._resident: list[Tensor] = []
        if resident:
            self._resident = self._upload()

    def arrays(self, examples: NDArray[np.intp]) -> list[NDArray]:
        """The network's inputs, then the label."""
        return [self._stack[self._rows[examples]], *(column[examples] for column in self._columns)]

    def batches(self, blocks: Iterable[NDArray[np.intp]], size: int) -> Iterator[tuple[Tensor, ...]]:
        """The same as tensors on the device. A block is fetched at once, which a batch is too small to repay."""
        for tensors in self._from_device(blocks) if self._resident else self._from_disk(blocks):
            yield from zip(*(tensor.split(size) for tensor in tensors), strict=True)

    def in_blocks(self, examples: NDArray[np.intp]) -> list[NDArray[np.intp]]:
        return np.split(examples, range(self.block_rows, len(examples), self.block_rows))

    def _upload(self) -> list[Tensor]:
        everything = np.arange(len(self._rows))
        stores = [
            torch.empty((len(everything), *empty.shape[1:]), dtype=empty.dtype, device=self.device)
            for empty in map(torch.from_numpy, self.arrays(everything[:0]))
        ]
        blocks = self.in_blocks(everything)
        for block, tensors in zip(blocks, self._from_disk(blocks), strict=True):
            for store, tensor in zip(stores, tensors, strict=True):
                store[block[0] : block[-1] + 1] = tensor
        return stores

    def _from_device(self, blocks: Iterable[NDArray[np.intp]]) -> Iterator[list[Tensor]]:
        for block in blocks:
            index = self._sent(self._staged(block))
            yield [store.index_select(0, index) for store in self._resident]

    def _from_disk(self, blocks: Iterable[NDArray[np.intp]]) -> Iterator[list[Tensor]]:
        with ThreadPoolExecutor(1) as reader:
            ready = None
            for block in blocks:
                coming = reader.submit(lambda block: list(map(self._staged, self.arrays(block))), block)
                if ready:
                    yield list(map(self._sent, ready.result()))
                ready = coming
            if ready:
                yield list(map(self._sent, ready.result()))

    def _staged(self, array: NDArray) -> Tensor:
        """From pinned memory, a copy does not wait for the GPU to finish its queue."""
        tensor = torch.from_numpy(array)
        return tensor.pin_memory() if self.device.type == "cuda" else tensor

    def _sent(self, tensor: Tensor) -> Tensor:
        return tensor.to(self.device, non_blocking=True)
