"""Tasks spread over forked workers, which share what the parent holds and end with it.

Each worker has a pipe of its own. The standard pools share one, and hang if a worker dies while writing to it.
"""

import multiprocessing
import signal
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from somacall.errors import WorkerKilledError
from somacall.progress import with_progress

Task = TypeVar("Task")
Result = TypeVar("Result")
_AHEAD = 8  # tasks per worker whose results may wait for an earlier one
_PARTS_PER_WORKER = 4


def _serve(pipe: Connection, inherited: list[Connection], start: Callable[[], AbstractContextManager[Any]]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    for end in inherited:  # so that the pipe breaks, and the worker ends, if the parent dies
        end.close()
    with suppress(ConnectionError):
        try:
            with start() as work:
                while True:
                    pipe.send(work(pipe.recv()))
        except Exception as error:
            error.add_note(traceback.format_exc())
            pipe.send(error)


def _exchange(pipes: list[Connection], tasks: Sequence[Task], describe: Callable[[Task], str]) -> Iterator[Any]:
    idle, given, number = list(pipes), 0, 0
    busy: dict[Any, int] = {}
    done: dict[int, Any] = {}
    while number < len(tasks):
        # Workers get their next tasks first, so that none waits while the caller deals with a result.
        while idle and given < min(len(tasks), number + _AHEAD * len(pipes)):
            busy[idle[-1]], given = given, given + 1
            with suppress(ConnectionError):  # reading from it will tell why
                idle.pop().send(tasks[given - 1])
        ready: list[Any] = wait(list(busy), 0 if number in done else None)
        for pipe in ready:
            try:
                result = pipe.recv()
            except (EOFError, OSError) as error:
                remedy = "Run again with more memory or fewer --threads."
                raise WorkerKilledError(f"{describe(tasks[busy[pipe]])}: its worker was killed. {remedy}") from error
            if isinstance(result, Exception):
                raise result
            done[busy.pop(pipe)] = result
            idle.append(pipe)
        if not ready:
            yield done.pop(number)
            number += 1


def in_order(
    start: Callable[[], AbstractContextManager[Callable[[Task], Result]]],
    tasks: Sequence[Task],
    threads: int,
    describe: Callable[[Task], str],
) -> Iterator[Result]:
    """The result of every task. Each worker enters `start()` once, for the function that does the tasks."""
    if min(threads, len(tasks)) <= 1:
        with start() as work:
            yield from map(work, tasks)
        return
    context, pipes, workers = multiprocessing.get_context("fork"), list[Connection](), []
    try:
        for _ in range(min(threads, len(tasks))):
            ours, theirs = context.Pipe()
            pipes.append(ours)
            worker = context.Process(target=_serve, args=(theirs, pipes, start), daemon=True)
            with theirs:
                worker.start()
            workers.append(worker)
        yield from _exchange(pipes, tasks, describe)
    finally:
        for worker in workers:
            worker.kill()
        for worker in workers:
            worker.join()


def in_processes(job: Callable[[int], Result], count: int, threads: int, name: str) -> Iterator[Result]:
    """`job(0)`, `job(1)` and so on. The first runs here, and loads the kernels for all. `name` names the step."""
    yield from map(job, range(min(count, 1)))
    rest = in_order(lambda: nullcontext(job), range(1, count), threads, lambda number: f"{name}, part {number + 1}")
    yield from with_progress(name, rest, count - 1) if count > 2 else rest


def in_parts(job: Callable[[int], Result], count: int, threads: int, name: str) -> Iterator[Result]:
    """The same for the parts of a table, which are so quick that it takes several to repay a worker's start."""
    return in_processes(job, count, min(threads, count // _PARTS_PER_WORKER), name)
