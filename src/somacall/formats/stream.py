"""Reads of a region, streamed into arrays. Kernels take the records, so that no read meets Python."""

import ctypes
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding
import numba
import numpy as np
import pysam.libchtslib
from numba import types
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.formats import bam
from somacall.formats.alignments import is_cram, unreadable
from somacall.formats.copies import identify, is_duplex_parent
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
)
from somacall.formats.reference import Reference
from somacall.kernels import kernel

MAX_BUFFER = 1_500_000_000  # bytes: a billion bases

_HTS = ctypes.CDLL(pysam.libchtslib.__file__)
_CRAM_DECODE_MD, _CRAM_REQUIRED_FIELDS = 0, 18
_ALL_BUT_TAGS, _TAGS = 0x7FF, 0x800

llvmlite.binding.add_symbol("hts_itr_multi_next", ctypes.cast(_HTS.hts_itr_multi_next, ctypes.c_void_p).value)
_next_record = types.ExternalFunction("hts_itr_multi_next", types.int32(types.int64, types.int64, types.int64))

_STATE = np.dtype([(name, "i8") for name in ("reads", "used", "frontier", "waiting", "tally_from")])
_ENOUGH, _NO_ROOM = 1, 2


class _Iterator(ctypes.Structure):
    """The start of hts_itr_t, as far as its chunks: triples whose first two are virtual offsets."""

    _fields_ = (
        ("before", ctypes.c_int * 2),
        ("n_chunks", ctypes.c_int),
        ("between", ctypes.c_int * 21),
        ("chunks", ctypes.POINTER(ctypes.c_uint64)),
    )


def _call(name: str, *arguments: Any, returns: Any = ctypes.c_void_p) -> Any:
    function = getattr(_HTS, name)
    function.restype = returns
    return function(*arguments)


def _handle(name: str, *arguments: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(_call(name, *arguments))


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
    source: _Source, rules: ReadRules, library: Library, budget: int, at_least: int, at_most: int,
    states: NDArray[np.void], reads: NDArray[np.void], buffer: NDArray[np.uint8], fates: NDArray[np.int64],
) -> int:  # fmt: skip
    state, raw, cursor, spans = states[0], source.raw, source.cursor[0], source.spans
    record = numba.carray(pointer(source.record), 1, RECORD)[0]
    while state["frontier"] < at_most and (
        state["frontier"] < at_least or state["used"] + state["reads"] * reads.itemsize < budget
    ):
        if not state["waiting"]:
            if source.iterator:
                status = max(_next_record(source.file, source.iterator, source.record), bam.BROKEN)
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
        if result == DAMAGED or record["start"] < state["frontier"]:
            return bam.BROKEN
        state["frontier"] = record["start"]
        if result in (USED, LOW_MQ):
            if library.duplex_tags and is_duplex_parent(record, data):
                result = DUPLEX_PARENT
            else:
                identify(record, data, library, read)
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
    states[0]["reads"], states[0]["used"] = kept, used


class ReadStream:
    """Holds the reads that the current window needs. `fill` adds reads ahead; `keep_from` drops those behind.

    The file must have passed `open_alignments`. A stream belongs to the process that made it.
    """

    def __init__(self, path: Path, index: Path, reference: Reference, rules: ReadRules, library: Library) -> None:
        self.path, self.rules, self.library = path, rules, library
        self._iterator = ctypes.c_void_p()
        self._file = _handle("hts_open", os.fsencode(path), b"r")
        if not self._file or _call("hts_check_EOF", self._file, returns=ctypes.c_int) == 0:
            raise InputError(path, "it is truncated", "Copy or write it again")
        _call("hts_set_fai_filename", self._file, os.fsencode(reference.indexed_path))
        _call("hts_set_opt", self._file, _CRAM_DECODE_MD, 0)
        _call("hts_set_opt", self._file, _CRAM_REQUIRED_FIELDS, _ALL_BUT_TAGS | _TAGS * library.needs_tags)
        self._header = _handle("sam_hdr_read", self._file)
        self._index = _handle("sam_index_load2", self._file, os.fsencode(path), os.fsencode(index))
        if not (self._header and self._index):
            raise unreadable(path, "at its start")
        self._bam = None if is_cram(path) else path.open("rb")
        self._record = _handle("bam_init1")
        self._described = np.zeros(1, RECORD)  # a BAM's record; htslib would free what its own points to
        self._pieces: Iterator[list[bytearray]] = iter(())
        self._state = np.zeros(1, _STATE)
        self._reads, self.buffer = np.zeros(1 << 12, READ), np.zeros(1 << 20, np.uint8)
        self.fates = np.zeros(len(FATES), np.int64)
        self._contig: str | None = None

    def close(self) -> None:
        _call("hts_itr_destroy", self._iterator)
        _call("bam_destroy1", self._record)
        _call("hts_idx_destroy", self._index)
        _call("sam_hdr_destroy", self._header)
        _call("hts_close", self._file)
        if self._bam:
            self._bam.close()

    def seek(self, contig: str | None, spans: NDArray[np.int64], tally_from: int = 0) -> None:
        """Start on the reads that overlap `spans`. `fates` counts those that start at `tally_from` or later."""
        _call("hts_itr_destroy", self._iterator)
        self._iterator, self._contig = ctypes.c_void_p(), contig
        self._state[0] = (0, 0, MAX_POSITION if contig is None else 0, 0, tally_from)
        self.fates = np.zeros_like(self.fates)
        if contig is not None:
            regions = [f"{{{contig}}}:{start + 1}-{end}".encode() for start, end in spans.tolist()]
            names = (ctypes.c_char_p * len(regions))(*regions)
            self._iterator = _handle("sam_itr_regarray", self._index, self._header, names, len(regions))
            if not self._iterator:
                raise unreadable(self.path, f"on {contig}")
        handles = self._file.value or 0, self._iterator.value or 0, self._record.value or 0
        self._source = _Source(*handles, np.empty(0, np.uint8), np.zeros(1, bam.CURSOR), spans)
        if self._bam and contig is not None:
            found = ctypes.cast(self._iterator, ctypes.POINTER(_Iterator)).contents
            chunks = np.array(found.chunks[: 3 * found.n_chunks], np.uint64).reshape(-1, 3)
            self._pieces = bam.pieces(self._bam, chunks)
            self._source = self._source._replace(iterator=0, record=self._described.ctypes.data)
            self._source.cursor["contig"] = _call(
                "sam_hdr_name2tid", self._header, contig.encode(), returns=ctypes.c_int
            )

    @property
    def reads(self) -> NDArray[np.void]:
        return self._reads[: self._state[0]["reads"]]

    @property
    def frontier(self) -> int:
        """Every read that starts before this position has been loaded."""
        return int(self._state[0]["frontier"])

    def fill(self, budget: int, at_least: int, at_most: int = MAX_POSITION) -> None:
        """Load until `budget` bytes are held, but with the frontier between the two positions."""
        while True:
            arrays = self._state, self._reads, self.buffer, self.fates
            status = _fill(self._source, self.rules, self.library, budget, at_least, at_most, *arrays)
            if status == bam.HUNGRY:
                status = self._inflate()
            if status == bam.BROKEN:
                raise unreadable(self.path, f"after {self._contig}:{self.frontier + 1}")
            if status == bam.FINISHED:
                self._state[0]["frontier"] = MAX_POSITION
            if status in (bam.FINISHED, _ENOUGH):
                return
            if status == _NO_ROOM:
                self._grow()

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

    def _grow(self) -> None:
        if len(self.reads) == len(self._reads):
            self._reads = _doubled(self._reads)
        else:
            self.buffer = _doubled(self.buffer)
        if self._state[0]["used"] + self.reads.nbytes > MAX_BUFFER:
            cause = f"over a billion bases are stacked near {self._contig}:{self.frontier + 1}, above the depth limit"
            raise InputError(self.path, cause, "Leave that place out with --intervals, or subsample the reads")

    def keep_from(self, position: int) -> None:
        _keep_from(position, self._state, self._reads, self.buffer)


def _doubled(array: NDArray[Any]) -> NDArray[Any]:
    larger = np.zeros(2 * len(array), array.dtype)  # untouched pages take no memory
    larger[: len(array)] = array
    return larger
