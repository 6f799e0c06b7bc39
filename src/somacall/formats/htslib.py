"""pysam's own htslib, called directly: a CRAM's records, and where in a BAM a region's records lie.

Two of its structs are read in place. pyproject.toml caps pysam for that reason, and both layouts are verified on use.
"""

import ctypes
import os
from functools import cache
from typing import Any

import llvmlite.binding
import numpy as np
import pysam.libchtslib
from numba import types
from numpy.typing import NDArray

from somacall.errors import InputError, SomacallError
from somacall.formats.alignments import Lane, unreadable
from somacall.formats.records import RECORD

_HTS = ctypes.CDLL(pysam.libchtslib.__file__)
_NEXT = ctypes.cast(_HTS.hts_itr_multi_next, ctypes.c_void_p).value or 0
_LIBRARY_BYTES = 1 << 26
_ALL_BUT_TAGS, _TAGS = 0x7FF, 0x800

llvmlite.binding.add_symbol("hts_itr_multi_next", _NEXT)
next_record = types.ExternalFunction("hts_itr_multi_next", types.int32(types.int64, types.int64, types.int64))


class _Iterator(ctypes.Structure):
    """hts_itr_t. Its chunks are triples whose first two are virtual offsets."""

    _fields_ = (
        ("flags_and_contig", ctypes.c_int * 2),
        ("n_chunks", ctypes.c_int),
        ("current_chunk", ctypes.c_int),
        ("n_contigs", ctypes.c_int),
        ("between", ctypes.c_int * 19),
        ("chunks", ctypes.POINTER(ctypes.c_uint64)),
        ("functions", ctypes.c_uint64 * 3),
    )


def _call(name: str, *arguments: Any, returns: Any = ctypes.c_void_p) -> Any:
    function = getattr(_HTS, name)
    function.restype = returns
    return function(*arguments)


def _handle(name: str, *arguments: Any) -> ctypes.c_void_p:
    return ctypes.c_void_p(_call(name, *arguments))


def _unknown_layout(struct: str) -> SomacallError:
    return SomacallError(
        f"pysam {pysam.__version__} lays out htslib's {struct} in a way that somacall does not know, so reads could "
        "be lost. Install a pysam release that somacall's package asks for."
    )


@cache
def _verify_record() -> None:
    """Have htslib fill a record, and find each value where RECORD says."""
    record, size, place = _handle("bam_init1"), ctypes.c_size_t, ctypes.c_int64
    cigar = (ctypes.c_uint32 * 2)(3 << 4, 2 << 4)
    _call(
        "bam_set1", record, size(4), b"name", ctypes.c_uint16(99), 7, place(1000), ctypes.c_uint8(37), size(2), cigar,
        9, place(2000), place(-300), size(5), b"ACGTA", b"\x1e" * 5, size(0),
    )  # fmt: skip
    found = np.frombuffer(ctypes.string_at(record, RECORD.itemsize), RECORD)[0]
    expected = {
        "start": 1000, "contig": 7, "mapq": 37, "name_padding": 3, "flag": 99, "name_size": 8, "n_cigar": 2,
        "length": 5, "mate_contig": 9, "mate_start": 2000, "insert": -300, "id": 0, "size": 24,
    }  # fmt: skip
    fits = all(found[name] == value for name, value in expected.items()) and found["data"]
    fits = fits and ctypes.string_at(int(found["data"]), 16) == b"name\0\0\0\0" + bytes(cigar)
    _call("bam_destroy1", record)
    if not fits:
        raise _unknown_layout("bam1_t")


class HtsFile:
    """`file`, `iterator` and `record` are what `next_record` takes."""

    def __init__(self, lane: Lane, with_tags: bool) -> None:
        _verify_record()
        self.path, self.iterator = lane.path, ctypes.c_void_p()
        self.file = _handle("hts_open", os.fsencode(lane.path), b"r")
        if not self.file or _call("hts_check_EOF", self.file, returns=ctypes.c_int) == 0:
            raise InputError(lane.path, "it is truncated", "Copy or write it again")
        _call("hts_set_fai_filename", self.file, os.fsencode(lane.fasta))
        options = ctypes.c_void_p()
        for option in (b"decode_md=0", b"required_fields=%d" % (_ALL_BUT_TAGS | _TAGS * with_tags)):
            _call("hts_opt_add", ctypes.byref(options), option)
        _call("hts_opt_apply", self.file, options)
        _call("hts_opt_free", options)
        self._header = _handle("sam_hdr_read", self.file)
        self._index = _handle("sam_index_load2", self.file, os.fsencode(lane.path), os.fsencode(lane.index))
        if not (self._header and self._index):
            raise unreadable(lane.path, "at its start")
        self.record = _handle("bam_init1")

    def close(self) -> None:
        _call("hts_itr_destroy", self.iterator)
        _call("bam_destroy1", self.record)
        _call("hts_idx_destroy", self._index)
        _call("sam_hdr_destroy", self._header)
        _call("hts_close", self.file)

    def query(self, contig: str, spans: NDArray[np.int64]) -> int:
        """Set the iterator on these spans. Gives the contig's number."""
        _call("hts_itr_destroy", self.iterator)
        regions = [f"{{{contig}}}:{start + 1}-{end}".encode() for start, end in spans.tolist()]
        names = (ctypes.c_char_p * len(regions))(*regions)
        self.iterator = _handle("sam_itr_regarray", self._index, self._header, names, len(regions))
        if not self.iterator:
            raise unreadable(self.path, f"on {contig}")
        return _call("sam_hdr_name2tid", self._header, contig.encode(), returns=ctypes.c_int)

    def length(self, contig: int) -> int:
        return _call("sam_hdr_tid2len", self._header, contig, returns=ctypes.c_int64)

    def chunks(self) -> NDArray[np.uint64]:
        """The virtual offsets of a BAM between which the queried records lie."""
        found = ctypes.cast(self.iterator, ctypes.POINTER(_Iterator)).contents
        # What is known of the fields beside the two that are read vouches for their places.
        in_htslib = [abs(address - _NEXT) < _LIBRARY_BYTES for address in found.functions]
        if (found.current_chunk, found.n_contigs) == (-1, 1) and all(in_htslib) and found.n_chunks >= 0:
            chunks = np.array(found.chunks[: 3 * found.n_chunks], np.uint64).reshape(-1, 3)
            if (chunks[:, 0] <= chunks[:, 1]).all():
                return chunks
        raise _unknown_layout("hts_itr_t")
