"""Results that appear only when they are complete."""

import errno
import fcntl
import json
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from somacall.errors import InputError

_LOCK, _SWAP = ".somacall.lock", ".somacall-swap"
_EARLIER, _ARRIVING, _OLD = "earlier", "arriving.json", ".old"  # what lies in _SWAP
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
_NO_ROOM, _NEARLY_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG), 1 << 16


class Kept(NamedTuple):
    """An earlier result that must outlive its replacement. Each of its files gets the ending `.old`."""

    folder: Path  # where it goes; not there yet
    further: Iterable[str] = ()  # files of it that would otherwise have stayed in place


@contextmanager
def staged(
    outdir: Path, replaces: Iterable[str] = (), keep: Callable[[], Kept | None] = lambda: None
) -> Iterator[Path]:
    """Give a hidden folder to write in, whose contents move into `outdir` if the block succeeds.

    A failure leaves earlier results as they were. `replaces` names further files of an earlier result, which must
    not outlive it. `keep` is asked just before the swap, when no other run can change the outdir.
    """
    stage = None
    try:
        outdir.mkdir(parents=True, exist_ok=True)
        if (outdir / _SWAP).exists():
            with _locked(outdir):
                _settle(outdir)
        stage = Path(tempfile.mkdtemp(prefix=".partial-", dir=outdir))
        yield stage
        with _locked(outdir):
            _settle(outdir)
            try:
                _swap(stage, outdir, replaces, keep())
            finally:
                _settle(outdir)
    except OSError as error:
        # htslib's errors have no number, and no error of a write has a file name.
        full = error.errno is None and outdir.is_dir() and shutil.disk_usage(outdir).free < _NEARLY_FULL
        if full or (error.errno in _NO_ROOM and Path(str(error.filename or outdir)).is_relative_to(outdir)):
            cause = f"there is no room for the results ({os.strerror(error.errno or errno.ENOSPC)})"
            raise InputError(outdir.absolute(), cause, "Check the disk's free space and your quota") from error
        raise
    finally:
        if stage:
            shutil.rmtree(stage, ignore_errors=True)


@contextmanager
def _locked(outdir: Path) -> Iterator[None]:
    """Wait for any other run's swap. The lock is on a file, as NFS locks no folder, and dies with its process."""
    path = outdir / _LOCK
    while True:
        with path.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
            try:
                if not os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    continue
            except FileNotFoundError:  # its last holder removed it
                continue
            try:
                yield
            finally:
                path.unlink(missing_ok=True)
            return


def _vcfs_last(names: Iterable[str]) -> list[str]:
    return sorted(set(names), key=lambda name: (name.endswith(".vcf.gz"), name))


def _swap(stage: Path, outdir: Path, replaces: Iterable[str], kept: Kept | None) -> None:
    """VCFs leave first and arrive last, so one never lies beside another's files. The last step alone is final."""
    swap, names = outdir / _SWAP, _vcfs_last(path.name for path in stage.iterdir())
    leaving = _vcfs_last([*names, *replaces, *(kept.further if kept else ())])
    leaving = [name for name in leaving if os.path.lexists(outdir / name)]
    for path in filter(Path.is_file, stage.rglob("*") if leaving else ()):
        with path.open("rb") as file:  # a network disk may only now say that it is full
            os.fsync(file.fileno())
    write_json(stage / f".{_ARRIVING}", names)
    (swap / _EARLIER).mkdir(parents=True)
    for name in reversed(leaving):
        (outdir / name).rename(swap / _EARLIER / f"{name}{_OLD}")
    (stage / f".{_ARRIVING}").rename(swap / _ARRIVING)
    for name in names:
        (stage / name).rename(outdir / name)
    if kept:
        kept.folder.parent.mkdir(exist_ok=True)
    (swap / _EARLIER).rename(kept.folder if kept else stage / f".{_EARLIER}")


def _settle(outdir: Path) -> None:
    """Undo a swap that did not reach its last step, be it this run's or a killed one's. It may itself be cut short."""
    swap = outdir / _SWAP
    if (swap / _EARLIER).is_dir():
        if (swap / _ARRIVING).exists():
            for name in reversed(json.loads((swap / _ARRIVING).read_text("utf-8"))):
                with suppress(FileNotFoundError):
                    (shutil.rmtree if (outdir / name).is_dir() else os.unlink)(outdir / name)
            (swap / _ARRIVING).unlink()
        for name in _vcfs_last(path.name.removesuffix(_OLD) for path in (swap / _EARLIER).iterdir()):
            (swap / _EARLIER / f"{name}{_OLD}").rename(outdir / name)
    shutil.rmtree(swap, ignore_errors=True)


def write_json(path: Path, content: Any) -> None:
    """Write strict JSON: NumPy values become plain ones, and a NaN is an error."""
    text = json.dumps(content, indent=2, allow_nan=False, default=lambda value: value.tolist())
    path.write_text(text + "\n", encoding="utf-8")


def check_name(name: str, source: object) -> str:
    """A sample's name, if it can stand in a file name and a VCF header as it is."""
    if not re.fullmatch(r"\w([\w .+@#=-]{0,149}(?<! ))?", name):
        remedy = "Use up to 150 letters, digits, spaces and . _ + @ # = -, starting with a letter or digit"
        raise InputError(source, f"{name!r} cannot be a sample's name", remedy)
    return name
