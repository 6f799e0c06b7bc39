"""Doing a plan's tasks, each worker with its own open files."""

import ctypes
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from typing import TypeVar

from somacall.processes import in_order
from somacall.progress import with_progress
from somacall.scan.plan import Plan, Task
from somacall.scan.reader import Reader

T = TypeVar("T")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


def _keep_freed_memory() -> None:
    """Else glibc hands each window's arrays back to the kernel, and the next window faults them in again."""
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_THRESHOLD, 32 << 20)
    libc.mallopt(_M_TRIM_THRESHOLD, 128 << 20)


def each_task(plan: Plan, work: Callable[[Reader, Task], T], threads: int) -> Iterator[T]:
    """The result of `work` on every task, in order."""

    @contextmanager
    def start() -> Iterator[Callable[[Task], T]]:
        with closing(Reader(plan)) as reader:
            yield partial(work, reader)

    _keep_freed_memory()  # here too, where the workers' results arrive
    tasks, shard = plan.tasks(), "{}, shard {}/{}".format(plan.samples[0].path, *plan.settings.shard)
    yield from with_progress("Scanning", in_order(start, tasks, threads, lambda task: f"{shard}, {task}"), len(tasks))
