"""The error counts of a scan: gathered by each task, and added up in the process that writes."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.error_counts import CELLS, count_errors
from somacall.evidence.windows import Window


class TaskErrors(NamedTuple):
    """The cells that are not 0, numbered through the tumor's and on through the normal's."""

    cells: NDArray[np.intp]
    counts: NDArray[np.int64]

    def add_to(self, totals: NDArray[np.int64]) -> None:
        totals.reshape(-1)[self.cells] += self.counts


def no_errors(samples: int) -> NDArray[np.int64]:
    return np.zeros((samples, CELLS), np.int64)


_scratch = cache(no_errors)  # a fresh array would cost a small task more than its reads do


class ErrorCounter:
    """For one task at a time in a process."""

    def __init__(self, samples: int) -> None:
        self._cells = _scratch(samples)
        self._cells[:] = 0

    def count(self, window: Window) -> None:
        for pile, cells in zip(window.piles, self._cells, strict=True):
            count_errors(pile, window.targets, cells)

    def result(self) -> TaskErrors:
        cells = np.flatnonzero(self._cells != 0)
        return TaskErrors(cells, self._cells.reshape(-1)[cells])
