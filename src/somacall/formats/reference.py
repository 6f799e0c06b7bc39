"""The reference FASTA, plain or bgzipped."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pysam
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats.contigs import assembly_of, match_names
from somacall.formats.text import compression

_UPPER_OR_N = bytes(c & ~32 if chr(c) in "ACGTacgt" else ord("N") for c in range(256))
_LONGEST_NAME_LINE = 1 << 14


def _bytes_at(path: Path, packed: bool, offset: int, size: int) -> bytes:
    if packed:
        blocks = np.r_[[[0, 0]], np.fromfile(f"{path}.gzi", "<i8")[1:].reshape(-1, 2)]
        start, reached = blocks[np.searchsorted(blocks[:, 1], offset, side="right") - 1].tolist()
        offset = start << 16 | min(offset - reached, 0xFFFF)
    with pysam.BGZFile(str(path), "rb", None) if packed else path.open("rb") as file:
        file.seek(offset)
        return file.read(size)


def _index_fits(path: Path, packed: bool) -> bool:
    """htslib trusts a stale index and returns the wrong bases. An edit moves the last contig's name or end."""
    try:
        name, *numbers = Path(f"{path}.fai").read_bytes().splitlines()[-1].split(b"\t")
        length, offset, line_bases, line_bytes = map(int, numbers[:4])
        lines, rest = divmod(length - 1, line_bases)
        before = _bytes_at(path, packed, max(offset - _LONGEST_NAME_LINE, 0), min(offset, _LONGEST_NAME_LINE))
        last = _bytes_at(path, packed, offset + lines * line_bytes + rest, 64)
        named = before.endswith(b"\n") and before.splitlines()[-1].split()[0] == b">" + name
    except (OSError, ValueError, IndexError, ZeroDivisionError):
        return False
    return named and len(last.rstrip()) == 1


class Reference:
    """Bases in upper case; anything but A, C, G and T reads as N, and so does what lies past an end.

    It can be handed to other processes: each opens the file for itself.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self._scratch: tempfile.TemporaryDirectory[str] | None = None
        self._renamed: dict[str, tempfile.TemporaryDirectory[str]] = {}
        self._handles: dict[int, pysam.FastaFile] = {}
        if not path.is_file():
            raise InputError(path, "no such file", "Check the path of the reference FASTA")
        self.indexed_path = path
        packed = compression(path) is not None
        if not Path(f"{path}.fai").exists() or (packed and not Path(f"{path}.gzi").exists()):
            # htslib writes a missing index beside the file, whose folder may be read-only or shared.
            self._scratch = tempfile.TemporaryDirectory(prefix="somacall-")
            self.indexed_path = Path(self._scratch.name) / path.name
            self.indexed_path.symlink_to(path.resolve())
        try:
            fasta = self._fasta()
        except (OSError, ValueError) as error:
            raise InputError(
                path, "not a FASTA that can be indexed", "Give a plain FASTA, or compress it with bgzip, not gzip"
            ) from error
        if self.indexed_path == path and not _index_fits(path, packed):
            raise InputError(path, "its index was made for another file", "Run samtools faidx on it again")
        self.lengths: dict[str, int] = dict(zip(fasta.references, fasta.lengths, strict=True))
        self.assembly = assembly_of(self.lengths)

    def __getstate__(self) -> dict[str, object]:
        return {**self.__dict__, "_scratch": None, "_renamed": {}, "_handles": {}}

    def named_as(self, lengths: Mapping[str, int]) -> Path:
        """This FASTA, with an index in another file's names, to decode a CRAM against.

        htslib seeks a contig that the index lacks in the file that the CRAM's header names. So those that
        the FASTA lacks are listed too, past its end, where reading fails.
        """
        if lengths.keys() <= self.lengths.keys():
            return self.indexed_path
        names = match_names(lengths, self.lengths)
        places = dict(line.split("\t", 1) for line in Path(f"{self.indexed_path}.fai").read_text("utf-8").splitlines())
        index = "".join(
            f"{name}\t{places[names[name]]}\n" if name in names else f"{name}\t{length}\t{1 << 50}\t60\t61\n"
            for name, length in lengths.items()
        )
        if index not in self._renamed:
            self._renamed[index] = tempfile.TemporaryDirectory(prefix="somacall-")
            link = Path(self._renamed[index].name) / "reference"
            link.symlink_to(self.path.resolve())
            Path(f"{link}.gzi").symlink_to(Path(f"{self.indexed_path}.gzi").resolve())
            Path(f"{link}.fai").write_text(index, "utf-8", "surrogateescape")
        return Path(self._renamed[index].name) / "reference"

    def _fasta(self) -> pysam.FastaFile:
        process = os.getpid()
        if process not in self._handles:
            self._handles[process] = pysam.FastaFile(str(self.indexed_path))
        return self._handles[process]

    def fetch(self, contig: str, start: int, end: int) -> bytes:
        first, last = max(start, 0), min(end, self.lengths[contig])
        if first >= last:
            return b"N" * max(end - start, 0)
        try:
            bases = self._fasta().fetch(contig, first, last).encode("ascii")
        except (OSError, ValueError):
            bases = b""
        if len(bases) != last - first:
            raise InputError(
                self.path, f"{contig} cannot be read where its index says", "Run samtools faidx on a whole copy"
            )
        return b"N" * (first - start) + bases.translate(_UPPER_OR_N) + b"N" * (end - last)

    def array(self, contig: str, start: int, end: int) -> NDArray[np.uint8]:
        """The same bases as a writable array of ASCII codes."""
        return np.frombuffer(bytearray(self.fetch(contig, start, end)), np.uint8)
