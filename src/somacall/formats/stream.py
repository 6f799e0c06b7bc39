"""Reads of a region, streamed into arrays. Kernels take the records, so that no read meets Python."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray

from somacall.formats import bam
from somacall.formats.alignments import Lane, is_cram, unreadable, unsorted
from somacall.formats.copies import identify, is_duplex_parent
from somacall.formats.htslib import HtsFile, next_record
from somacall.formats.library import Library
from somacall.formats.memory import SLACK, copy_bytes, pointer
from somacall.formats.records import (
    DAMAGED,
    DUPLEX_PARENT,
    DUPLICATE,
    FATES,
    FLAGGED,
    LOW_MQ,
    MAX_POSITION,
    READ,
    RECORD,
    USED,
    ReadRules,
    admit,
    has_equals,
    take_reads,
)
from somacall.kernels import kernel

MAX_BUFFER = 1_500_000_000  # bytes of one sample's reads: a billion bases
_LARGE = 1 << 27  # an array that outgrows this goes straight to the limit, so that it is not copied again
_OVERHANG = 1_000_000  # a read may run past the end of a circular contig; one that runs further is damaged

_STATE = np.dtype(
    [(name, "i8") for name in ("reads", "used", "frontier", "waiting", "tally_from", "floor", "ceiling", "equals")]
)
_ENOUGH, _NO_ROOM, _TOO_DEEP, _UNSORTED = range(1, 5)


class _Source(NamedTuple):
    """A CRAM's records come from htslib's iterator; a BAM's, whose `iterator` is 0, from inflated bytes."""

    file: int
    iterator: int
    record: int
    raw: NDArray[np.uint8]
    cursor: NDArray[np.void]
    spans: NDArray[np.int64]


@kernel
def _fill(
    source: _Source, rules: ReadRules, library: Library, budget: int, at_least: int, at_most: int, limit: int,
    states: NDArray[np.void], reads: NDArray[np.void], buffer: NDArray[np.uint8], fates: NDArray[np.int64],
) -> int:  # fmt: skip
    state, raw, cursor, spans = states[0], source.raw, source.cursor[0], source.spans
    record = numba.carray(pointer(source.record), 1, RECORD)[0]
    while state["frontier"] < at_most and (
        state["frontier"] < at_least or state["used"] + state["reads"] * reads.itemsize < budget
    ):
        if state["used"] + state["reads"] * reads.itemsize > limit:
            return _TOO_DEEP
        if not state["waiting"]:
            if source.iterator:
                status = max(next_record(source.file, source.iterator, source.record), bam.BROKEN)
            else:
                status = bam.next_record(raw, cursor, spans, record)
            if status < 0:
                return status
        state["waiting"] = state["reads"] == len(reads) or state["used"] + record["size"] + SLACK > len(buffer)
        if state["waiting"]:
            return _NO_ROOM
        data = numba.carray(pointer(record["data"]), record["size"], np.uint8)
        read = reads[state["reads"]]
        result, used = admit(record, data, rules, read, buffer, state["used"])
        if result == DAMAGED or (result in (USED, LOW_MQ) and read["end"] > state["ceiling"]):
            return bam.BROKEN
        if record["start"] < state["frontier"]:
            return _UNSORTED if source.iterator else bam.BROKEN  # an unsorted BAM cannot be indexed
        state["frontier"] = record["start"]
        if result in (USED, LOW_MQ):
            if library.duplex_tags and is_duplex_parent(record, data):
                result = DUPLEX_PARENT
            elif read["end"] > state["floor"]:
                identify(record, data, library, read)
                state["equals"] |= has_equals(buffer, read)
                state["reads"], state["used"] = state["reads"] + 1, used
        if record["flag"] & DUPLICATE and not rules.keep_duplicates and (result == USED or result > FLAGGED):
            result = FLAGGED
        fates[result] += record["start"] >= state["tally_from"]
    return _ENOUGH


@kernel
def _keep_from(position: int, states: NDArray[np.void], reads: NDArray[np.void], buffer: NDArray[np.uint8]) -> None:
    kept = used = 0
    for index in range(states[0]["reads"]):
        if reads[index]["end"] > position:
            reads[kept] = reads[index]
            read = reads[kept]
            size, shift = read["qualities"] + read["length"] - read["cigar"], read["cigar"] - used
            copy_bytes(buffer, used, buffer, read["cigar"], size)
            read["cigar"] -= shift
            read["bases"] -= shift
            read["qualities"] -= shift
            kept, used = kept + 1, used + size
    states[0]["reads"], states[0]["used"], states[0]["floor"] = kept, used, position


class _LaneStream:
    def __init__(self, lane: Lane, rules: ReadRules, library: Library) -> None:
        self.lane, self.rules, self.library = lane, rules, library
        self._file = HtsFile(lane, library.needs_tags)
        self._bam = None if is_cram(lane.path) else lane.path.open("rb")
        self._described = np.zeros(1, RECORD)  # a BAM's record; htslib would free what its own points to
        self._pieces: Iterator[list[bytearray]] = iter(())
        self._states = np.zeros(1, _STATE)
        self.state, self.fates = self._states[0], np.zeros(len(FATES), np.int64)
        self._start_small()

    def _start_small(self) -> None:
        self._reads, self._buffer = np.zeros(1 << 12, READ), np.zeros(1 << 20, np.uint8)

    def close(self) -> None:
        self._file.close()
        if self._bam:
            self._bam.close()

    def seek(self, contig: str, spans: NDArray[np.int64], tally_from: int) -> None:
        self._contig, file = self.lane.contigs.get(contig), self._file
        self._states[0] = (0, 0, MAX_POSITION if self._contig is None else 0, 0, tally_from, 0, 0, 0)
        self.fates[:] = 0
        if self._buffer.nbytes > _LARGE:
            self._start_small()
        cursor, iterator, record = np.zeros(1, bam.CURSOR), 0, self._described.ctypes.data
        if self._contig is not None:
            cursor["contig"] = number = file.query(self._contig, spans)
            self.state["ceiling"] = file.length(number) + _OVERHANG
            if self._bam:
                self._pieces = bam.pieces(self._bam, file.chunks())
            else:
                iterator, record = file.iterator.value or 0, file.record.value or 0
        self._source = _Source(file.file.value or 0, iterator, record, np.empty(0, np.uint8), cursor, spans)

    @property
    def reads(self) -> NDArray[np.void]:
        return self._reads[: self.state["reads"]]

    @property
    def buffer(self) -> NDArray[np.uint8]:
        return self._buffer[: self.state["used"] + SLACK]

    @property
    def held(self) -> int:
        return int(self.state["used"]) + self.reads.nbytes

    def fill(self, budget: int, at_least: int, at_most: int, limit: int) -> bool:
        while True:
            arrays = self._states, self._reads, self._buffer, self.fates
            status = _fill(self._source, self.rules, self.library, budget, at_least, at_most, limit, *arrays)
            if status == bam.HUNGRY:
                status = self._inflate()
            if status == bam.BROKEN:
                raise unreadable(self.lane.path, f"after {self._contig}:{self.state['frontier'] + 1}")
            if status == _UNSORTED:
                raise unsorted(self.lane.path)
            if status == bam.FINISHED:
                self.state["frontier"] = MAX_POSITION
            if status in (bam.FINISHED, _ENOUGH, _TOO_DEEP):
                return status != _TOO_DEEP
            if status == _NO_ROOM and len(self.reads) == len(self._reads):
                self._reads = _enlarged(self._reads)
            elif status == _NO_ROOM:
                self._buffer = _enlarged(self._buffer)

    def _inflate(self) -> int:
        cursor = self._source.cursor[0]
        rest = self._source.raw[cursor["at"] :]
        try:
            blocks = next(self._pieces, None)
        except OSError:
            return bam.BROKEN
        if blocks is None:
            return bam.BROKEN if len(rest) else bam.FINISHED
        self._source = self._source._replace(raw=np.frombuffer(bytearray().join([rest.data, *blocks]), np.uint8))
        cursor["at"] = 0
        return bam.FOUND

    def keep_from(self, position: int) -> None:
        _keep_from(position, self._states, self._reads, self._buffer)


def _enlarged(array: NDArray[Any]) -> NDArray[Any]:
    size = 2 * array.nbytes if array.nbytes < _LARGE else max(array.nbytes, MAX_BUFFER) + _LARGE
    larger = np.zeros(size // array.itemsize, array.dtype)  # untouched pages take no memory
    larger.view(np.uint8)[: array.nbytes] = array.view(np.uint8)  # NumPy copies records field by field
    return larger


def _merged(lanes: Sequence[_LaneStream]) -> tuple[NDArray[np.void], NDArray[np.uint8]]:
    reads = np.concatenate([lane.reads.view(f"V{READ.itemsize}") for lane in lanes]).view(READ)
    sizes = [len(lane.buffer) for lane in lanes]
    shifts = (np.cumsum(sizes) - sizes).repeat([len(lane.reads) for lane in lanes])
    for offsets in ("cigar", "bases", "qualities"):
        reads[offsets] += shifts
    return take_reads(reads, np.argsort(reads["start"], kind="stable")), np.concatenate([lane.buffer for lane in lanes])


class ReadStream:
    """Holds the reads that the current window needs, from all lanes of a sample as if they were one file.

    `fill` adds reads ahead; `keep_from` drops those behind. A stream belongs to the process that made it.
    """

    reads: NDArray[np.void]  # by start; these two are set by `fill`
    buffer: NDArray[np.uint8]

    def __init__(self, lanes: Sequence[Lane], rules: ReadRules, library: Library) -> None:
        self.rules, self.library = rules, library
        self._lanes = [_LaneStream(lane, rules, library) for lane in lanes]

    def close(self) -> None:
        for lane in self._lanes:
            lane.close()

    def seek(self, contig: str, spans: NDArray[np.int64], tally_from: int = 0) -> None:
        """Start on the reads that overlap `spans`. `fates` counts those that start at `tally_from` or later."""
        for lane in self._lanes:
            lane.seek(contig, spans, tally_from)

    @property
    def fates(self) -> NDArray[np.int64]:
        return np.sum([lane.fates for lane in self._lanes], axis=0)

    @property
    def frontier(self) -> int:
        """Every read that starts before this position has been loaded."""
        return min(int(lane.state["frontier"]) for lane in self._lanes)

    @property
    def has_equals(self) -> bool:
        """Whether a read since `seek` had `=` for a base."""
        return any(lane.state["equals"] for lane in self._lanes)

    def fill(self, budget: int, at_least: int, at_most: int = MAX_POSITION) -> bool:
        """Load until `budget` bytes are held, but with the frontier between the two positions.

        False if that is over the depth limit. Loading can then go on once `keep_from` has made room.
        """
        lanes = self._lanes
        for lane in lanes:
            limit = MAX_BUFFER - sum(other.held for other in lanes if other is not lane)
            if not lane.fill(budget // len(lanes), at_least, at_most, limit):
                return False
            at_most = min(at_most, int(lane.state["frontier"]))
        self.reads, self.buffer = _merged(lanes) if lanes[1:] else (lanes[0].reads, lanes[0].buffer)
        return True

    def keep_from(self, position: int) -> None:
        """Drop the reads that end by this position, also those that are yet to be loaded."""
        for lane in self._lanes:
            lane.keep_from(position)
