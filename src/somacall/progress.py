"""How far a long step has come: a line that is kept up on a terminal, and a plain one now and then in a log."""

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic
from typing import TypeVar

T = TypeVar("T")
# Seconds until the first line, and between lines. A quick step says nothing.
_ON_TERMINAL, _IN_LOG = (2.0, 0.5), (30.0, 120.0)
_running: list[str] = []


def _duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    return f"{seconds:.0f} s" if seconds < 90 else f"{minutes} min" if minutes < 90 else f"{minutes / 60:.1f} h"


@contextmanager
def progress(step: str, total: float) -> Iterator[Callable[[float], None]]:
    """Gives a function to call with how much is done. A step within another, or in a worker, is not shown."""
    terminal, started = sys.stderr.isatty(), monotonic()
    first, pause = _ON_TERMINAL if terminal else _IN_LOG
    due = float("inf") if _running or multiprocessing.parent_process() else started + first
    shown = False

    def reach(done: float) -> None:
        nonlocal due, shown
        if (now := monotonic()) >= due and 0 < done < total:
            line = f"{step}: {100 * done // total:.0f}%, about {_duration((now - started) * (total / done - 1))} left"
            print(f"\r{line}\033[K" if terminal else f"somacall: {line}\n", end="", file=sys.stderr, flush=True)
            due, shown = now + pause, True

    _running.append(step)
    try:
        yield reach
    finally:
        _running.remove(step)
        if shown and terminal:
            print("\r\033[K", end="", file=sys.stderr, flush=True)


def with_progress(step: str, items: Iterable[T], total: int) -> Iterator[T]:
    with progress(step, total) as reach:
        for done, item in enumerate(items, 1):
            yield item
            reach(done)
