"""Raw BAM records in bulk: reading a region, and writing a sorted file."""

import struct
import tempfile
from collections.abc import Iterable
from pathlib import Path
from types import TracebackType
from typing import NamedTuple

import numpy as np
import pysam
from numpy.typing import NDArray

from somacall.formats.alignments import find_index, is_cram, opened, unreadable
from somacall.formats.bgzf import END, inflated, packed
from somacall.formats.memory import copy_bytes
from somacall.formats.records import operation_at
from somacall.formats.reference import Reference
from somacall.kernels import kernel

Bytes = NDArray[np.uint8]
Indexes = NDArray[np.int64]

# The fixed part of a record (SAM specification, section 4.2).
HEAD = np.dtype(
    [("size", "<i4"), ("contig", "<i4"), ("pos", "<i4"), ("name_length", "u1"), ("mapq", "u1"), ("bin", "<u2"),
     ("operations", "<u2"), ("flag", "<u2"), ("length", "<i4"), ("mate_contig", "<i4"), ("mate_pos", "<i4"),
     ("span", "<i4")]
)  # fmt: skip
HEAD_SIZE = HEAD.itemsize
# Others, such as MD, NM and MM, turn false when a read is edited. The last six mark duplex and consensus reads.
_LASTING_TAGS = "RG,SA,HP,PS,RX,MI,dx,cD,cM,XV,XW,FR"


@kernel
def _find_offsets(raw: Bytes, offsets: Indexes) -> int:
    count = at = 0
    while at < len(raw):
        low, high = operation_at(raw, at)  # the size is a 32-bit word as well
        offsets[count], count, at = at, count + 1, at + 4 + 16 * high + low
    return count


@kernel
def _copy_pieces(raw: Bytes, starts: Indexes, sizes: Indexes, out: Bytes) -> None:
    at = 0
    for row in range(len(starts)):
        copy_bytes(out, at, raw, starts[row], sizes[row])
        at += sizes[row]


def _gather(raw: Bytes, starts: Indexes, sizes: Indexes) -> Bytes:
    out = np.empty(sizes.sum(), np.uint8)
    _copy_pieces(raw, starts, sizes, out)
    return out


def put_heads(raw: Bytes, offsets: Indexes, heads: NDArray) -> None:
    if len(heads):
        windows = np.lib.stride_tricks.sliding_window_view(raw, HEAD_SIZE, writeable=True)
        windows[offsets] = heads.view(np.uint8).reshape(-1, HEAD_SIZE)


class BamRecords:
    """Whole records end to end. `heads` is a copy of their fixed parts."""

    def __init__(self, raw: Bytes) -> None:
        self.raw = raw
        offsets = np.empty(len(raw) // HEAD_SIZE + 1, np.int64)
        self.offsets = offsets[: _find_offsets(raw, offsets)]
        self.heads = _gather(raw, self.offsets, np.full(len(self.offsets), HEAD_SIZE)).view(HEAD)

    def __len__(self) -> int:
        return len(self.offsets)

    def take(self, rows: Indexes | NDArray[np.bool_]) -> Bytes:
        return _gather(self.raw, self.offsets[rows], self.heads["size"][rows].astype(np.int64) + 4)


def read_records(path: Path, reference: Reference, contig: str, start: int, end: int) -> BamRecords:
    """The records of a BAM or CRAM that overlap a stretch. `contig` is spelled as in that file."""
    fasta = reference.indexed_path
    if is_cram(path):
        with opened(path, reference) as alignments:
            fasta = alignments.lane.fasta
    with tempfile.NamedTemporaryFile(prefix="somacall-", suffix=".bam") as file:
        options = ["-u", "--no-PG", "-T", str(fasta), "--keep-tag", _LASTING_TAGS, "-o", file.name, "-X"]
        region = f"{{{contig}}}:{start + 1}-{end}"
        try:
            pysam.view(*options, str(path.absolute()), str(find_index(path.absolute())), region, catch_stdout=False)
        except pysam.SamtoolsError as error:
            raise unreadable(path, f"in {contig}:{start + 1}-{end}") from error
        with Path(file.name).open("rb") as written:
            data = bytearray().join(inflated(written, 0, Path(file.name).stat().st_size << 16))
    at = 8 + struct.unpack_from("<i", data, 4)[0]
    at, contigs = at + 4, struct.unpack_from("<i", data, at)[0]
    for _ in range(contigs):
        at += 8 + struct.unpack_from("<i", data, at)[0]
    return BamRecords(np.frombuffer(data, np.uint8)[at:])


def read_group(sample: str, platform: str) -> str:
    name = {"illumina": "ILLUMINA", "hifi": "PACBIO", "ont": "ONT"}[platform]
    return f"@RG\tID:{sample}\tSM:{sample}\tPL:{name}"


class SortedBatch(NamedTuple):
    """Sorted records of one contig. Those that no other batch's can lie among are compressed already."""

    contig: int
    early: Bytes  # they lie among those of earlier batches
    blocks: bytes
    late: Bytes  # and these among those of later ones
    start: int  # where the blocks begin
    floor: int  # and where they end


def sorted_batch(parts: Iterable[tuple[Bytes, int]], contig: int, start: int, compression: int) -> SortedBatch:
    """Each part comes with its floor, before which no later record lies. Earlier batches lie wholly before `start`."""
    early, blocks, late, floor = [], [], np.empty(0, np.uint8), 0
    for raw, floor in parts:
        records = BamRecords(np.concatenate([late, raw]))
        order = np.argsort(records.heads["pos"], kind="stable")
        first, last = np.searchsorted(records.heads["pos"][order], [min(start, floor), floor])
        early.append(records.take(order[:first]))
        blocks.append(packed(records.take(order[first:last]).tobytes(), compression))
        late = records.take(order[last:])
    return SortedBatch(contig, np.concatenate(early), b"".join(blocks), late, min(start, floor), floor)


class SortingWriter:
    """Writes an indexed BAM from batches that overlap at their ends."""

    def __init__(
        self, path: Path, lengths: dict[str, int], header_lines: list[str], compression: int, threads: int
    ) -> None:
        self._path, self._threads = path, threads
        self._waiting = np.empty(0, np.uint8)
        contigs = [f"@SQ\tSN:{name}\tLN:{length}" for name, length in lengths.items()]
        text = "\n".join(["@HD\tVN:1.6\tSO:coordinate", *contigs, *header_lines, ""]).encode()
        header = b"BAM\1" + struct.pack("<i", len(text)) + text + struct.pack("<i", len(lengths))
        for name, length in lengths.items():
            header += struct.pack("<i", len(name.encode()) + 1) + name.encode() + b"\0" + struct.pack("<i", length)
        self._file, self._compression = path.open("wb"), compression
        self._file.write(packed(header, compression))

    def _merge(self, raw: Bytes, contig: int, floor: int) -> None:
        """Write what lies before position `floor` of contig number `contig`, and let the rest wait."""
        records = BamRecords(np.concatenate([self._waiting, raw]))
        keys = records.heads["contig"].astype(np.int64) << 32 | records.heads["pos"]
        order = np.argsort(keys, kind="stable")
        ready = np.searchsorted(keys[order], contig << 32 | max(floor, 0))
        self._file.write(packed(records.take(order[:ready]).tobytes(), self._compression))
        self._waiting = records.take(order[ready:])

    def add(self, batch: SortedBatch) -> None:
        self._merge(batch.early, batch.contig, batch.start)
        self._file.write(batch.blocks)
        self._merge(batch.late, batch.contig, batch.floor)

    def __enter__(self) -> "SortingWriter":
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        with self._file:
            if error is None:
                self._merge(np.empty(0, np.uint8), 1 << 30, 0)
                self._file.write(END)
        if error is None:
            pysam.index("-@", str(self._threads - 1), str(self._path.absolute()))


def index_bins(start: Indexes, end: Indexes) -> Indexes:
    """The smallest bin of the BAM index that holds each alignment (SAM specification, section 5.3)."""
    shifts = (14, 17, 20, 23, 26)
    fits = [start >> shift == (end - 1) >> shift for shift in shifts]
    return np.select(fits, [((1 << 29 - shift) - 1) // 7 + (start >> shift) for shift in shifts], 0)
