"""Whatever stops a swap, and at whichever step, the outdir holds the whole earlier result or the whole new one."""

import errno
import multiprocessing
import os
from itertools import count

import pytest

from somacall.errors import InputError
from somacall.formats.outputs import Kept, staged

NAMES = ("s.vcf.gz", "s.vcf.gz.tbi", "s.summary.json", "s.evidence/sites.parquet")
OLD = dict.fromkeys([*NAMES, "s.png"], "old")
NEW = dict.fromkeys([*NAMES, "s.tsv"], "new")
KEPT = {
    "superseded/s/" + (name.replace("/", ".old/") if "/" in name else f"{name}.old"): text for name, text in OLD.items()
}
FORK = multiprocessing.get_context("fork")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def visible(folder):
    files = {str(path.relative_to(folder)): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_text() for name, path in files.items() if not name.startswith(".")}


def replace(outdir, keeping=False):
    with staged(outdir, ["s.png"], lambda: Kept(outdir / "superseded/s") if keeping else None) as stage:
        write(stage, NEW)


def at_steps(patch, steps, fault):
    """Call `fault` before those changes to the file system whose numbers are in `steps`. Gives the ones it reached."""
    numbers, reached = count(), []

    def guarded(original):
        def call(*arguments, **keywords):
            if (number := next(numbers)) in steps:
                reached.append(number)
                fault()
            return original(*arguments, **keywords)

        return call

    for name in ("rename", "mkdir", "unlink", "rmdir", "fsync"):
        patch.setattr(os, name, guarded(getattr(os, name)))
    return reached


def assert_whole(outdir, keeping):
    assert visible(outdir) in (OLD, NEW | (KEPT if keeping else {}))


@pytest.mark.parametrize("keeping", [False, True])
@pytest.mark.parametrize("error", [OSError(errno.EIO, "fault"), KeyboardInterrupt(), SystemExit(143)])
def test_an_error_or_an_interrupt_at_every_step(tmp_path, error, keeping):
    def fault():
        raise error

    outcomes = []
    for step in count():
        write(outdir := tmp_path / str(step), OLD)
        with pytest.MonkeyPatch.context() as patch:
            reached = at_steps(patch, [step], fault)
            try:
                replace(outdir, keeping)
            except type(error):
                assert reached
        assert_whole(outdir, keeping)
        outcomes.append(visible(outdir) == OLD)
        if not reached:
            break
    assert sum(outcomes) > 2 * len(NAMES) and not outcomes[-1]
    assert not list(outdir.glob(".*"))


def killed_at(step, work):
    """Whether `work`, in a process of its own, got as far as the step at which that process dies."""

    def run():
        at_steps(pytest.MonkeyPatch(), [step], lambda: os._exit(9))
        work()

    process = FORK.Process(target=run)
    process.start()
    process.join()
    assert process.exitcode in (0, 9)
    return process.exitcode == 9


def another_run(outdir):
    with staged(outdir):
        pass


@pytest.mark.parametrize("keeping", [False, True])
def test_a_kill_at_every_step_is_undone_by_the_next_run_even_if_that_is_killed_too(tmp_path, keeping):
    for step in count():
        write(outdir := tmp_path / str(step), OLD)
        killed = killed_at(step, lambda outdir=outdir: replace(outdir, keeping))
        for later in (None, 2, 4):
            if later:
                killed_at(later, lambda outdir=outdir: another_run(outdir))
            if "s.vcf.gz" in visible(outdir):
                assert visible(outdir) in (OLD, NEW, NEW | KEPT)
        another_run(outdir)
        assert_whole(outdir, keeping)
        if not killed:
            break
    assert step > 2 * len(NAMES)


def test_runs_into_one_outdir_never_mix(tmp_path):
    barrier = FORK.Barrier(3)

    def run(text):
        for _ in range(15):
            with staged(tmp_path) as stage:
                write(stage, dict.fromkeys(NAMES, text))
                barrier.wait(60)
            barrier.wait(60)
            files = visible(tmp_path)
            assert files.keys() == set(NAMES) and len(set(files.values())) == 1

    processes = [FORK.Process(target=run, args=(text,)) for text in "abc"]
    for process in processes:
        process.start()
    for process in processes:
        process.join()
    assert [process.exitcode for process in processes] == [0, 0, 0] and not list(tmp_path.glob(".*"))


def test_a_full_disk_is_named(tmp_path):
    with pytest.raises(InputError, match=f"{tmp_path}: there is no room"), staged(tmp_path):
        raise OSError(errno.ENOSPC, "Error writing bytes to file")
