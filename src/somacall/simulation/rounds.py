"""Several cores for work whose random draws must be made in order, so that the threads change no output.

The parent makes the draws for a few windows. Forked workers then turn those into sorted, compressed reads.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from itertools import islice
from typing import TypeVar

from somacall.processes import in_order

Item = TypeVar("Item")
Result = TypeVar("Result")


def rounds(items: Iterable[Item], threads: int, size: int) -> Iterator[list[Item]]:
    """Groups of `size`, or single items for one thread. The first is alone, and loads the kernels for all workers."""
    rest, count = iter(items), 1
    while group := list(islice(rest, count)):
        yield group
        count = size if threads > 1 else 1


def in_workers(job: Callable[[Item], Result], items: Sequence[Item], threads: int, step: str) -> Iterator[Result]:
    """The workers inherit the items, so only the results are copied."""
    return in_order(lambda: nullcontext(lambda number: job(items[number])), range(len(items)), threads, lambda _: step)
