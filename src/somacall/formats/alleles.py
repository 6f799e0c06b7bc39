"""One spelling for each allele: trimmed, left-aligned, with the anchor base of an indel before it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from somacall.formats.contigs import match_names
from somacall.formats.intervals import merge_spans, rows_by_contig
from somacall.formats.reference import Reference
from somacall.formats.text import to_arrow, to_numpy
from somacall.kernels import inline, kernel

EMPTY_KEY, _FNV_PRIME = np.uint64(0xCBF29CE484222325), np.uint64(0x100000001B3)
_FETCH_TOGETHER = 1000  # reading this many bases costs as much as another fetch


class Packed(NamedTuple):
    """Alleles as slices of one text. A row of `bounds` is REF's start and end, then ALT's."""

    text: NDArray[np.uint8]
    bounds: NDArray[np.int64]
    pos: NDArray[np.int64]


@inline
def longer_key(key: np.uint64, letter: int) -> np.uint64:
    """The hash of one more letter. A 0 parts REF from ALT."""
    return (key ^ np.uint64(letter)) * _FNV_PRIME


@kernel
def allele_key(ref: NDArray[np.uint8], alt: NDArray[np.uint8]) -> np.uint64:
    """A 64-bit FNV-1a hash of REF and ALT in upper-case ASCII. With the position it identifies a variant."""
    key = EMPTY_KEY
    for base in ref:
        key = longer_key(key, base)
    key = longer_key(key, 0)
    for base in alt:
        key = longer_key(key, base)
    return key


@kernel
def packed_keys(text: NDArray[np.uint8], bounds: NDArray[np.int64]) -> NDArray[np.uint64]:
    keys = np.empty(len(bounds), np.uint64)
    for i in range(len(bounds)):
        keys[i] = allele_key(text[bounds[i, 0] : bounds[i, 1]], text[bounds[i, 2] : bounds[i, 3]])
    return keys


@kernel
def _trim(text: NDArray[np.uint8], bounds: NDArray[np.int64], pos: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Drop shared bases in place, the last ones first. Returns which alleles can move further left."""
    movable = np.zeros(len(pos), np.bool_)
    for i in range(len(pos)):
        ref, ref_end, alt, alt_end = bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3]
        while min(ref_end - ref, alt_end - alt) > 1 and text[ref_end - 1] == text[alt_end - 1]:
            ref_end, alt_end = ref_end - 1, alt_end - 1
        while min(ref_end - ref, alt_end - alt) > 1 and text[ref] == text[alt]:
            ref, alt, pos[i] = ref + 1, alt + 1, pos[i] + 1
        if ref_end - ref != alt_end - alt and pos[i] > 0:
            movable[i] = ref == ref_end or alt == alt_end or text[ref_end - 1] == text[alt_end - 1]
        bounds[i, 0], bounds[i, 1], bounds[i, 2], bounds[i, 3] = ref, ref_end, alt, alt_end
    return movable


def left_align(alleles: Packed, reference: Reference | None, contig: str) -> Packed:
    """Trim; then put reference bases before the few alleles that can move, and trim those again."""
    text, bounds, pos = alleles.text, alleles.bounds.copy(), alleles.pos.copy()
    rows = np.flatnonzero(_trim(text, bounds, pos))
    flank = 32
    while rows.size and reference is not None:
        moved_pos = np.maximum(pos[rows] - flank, 0)
        spans = merge_spans(np.column_stack([moved_pos, pos[rows] + _FETCH_TOGETHER]))
        bases = b"".join(reference.fetch(contig, start, end) for start, end in spans.tolist())
        span = np.searchsorted(spans[:, 0], moved_pos, side="right") - 1
        before = np.cumsum(spans[:, 1] - spans[:, 0])[span] - (spans[span, 1] - moved_pos)
        added = pos[rows] - moved_pos
        ref, ref_end, alt, alt_end = bounds[rows].T
        starts = np.column_stack([len(text) + before, ref, len(text) + before, alt]).ravel()
        lengths = np.column_stack([added, ref_end - ref, added, alt_end - alt]).ravel()
        edges = len(text) + np.r_[0, np.cumsum(lengths)[1::2]]
        longer = np.concatenate([text, np.frombuffer(bases, np.uint8)])[_ranges(starts, lengths)]
        text, moved = np.concatenate([text, longer]), np.column_stack([edges[:-1], edges[1:]]).reshape(-1, 4)
        movable = _trim(text, moved, moved_pos)
        bounds[rows], pos[rows] = moved, moved_pos
        rows, flank = rows[movable], flank * 8
    return Packed(text, bounds, pos)


def _ranges(starts: NDArray[np.int64], lengths: NDArray[np.int64]) -> NDArray[np.int64]:
    """The concatenation of each `arange(start, start + length)`."""
    return np.repeat(starts - np.cumsum(lengths) + lengths, lengths) + np.arange(lengths.sum())


def single_bases(alleles: Packed) -> tuple[Packed, NDArray[np.int64]]:
    """The changed bases of the multi-base substitutions among `alleles`, and the row that each came from."""
    text, bounds, pos = alleles
    length = bounds[:, 1] - bounds[:, 0]
    rows = np.flatnonzero((length > 1) & (length == bounds[:, 3] - bounds[:, 2]))
    offset = _ranges(np.zeros_like(rows), length[rows])
    rows = np.repeat(rows, length[rows])
    ref, alt = bounds[rows, 0] + offset, bounds[rows, 2] + offset
    changed = text[ref] != text[alt]
    bases = Packed(text, np.column_stack([ref, ref + 1, alt, alt + 1])[changed], (pos[rows] + offset)[changed])
    return bases, rows[changed]


def pack(ref: object, alt: object, pos: object = ()) -> Packed:
    both = pa.concat_arrays([to_arrow(ref), to_arrow(alt)])
    _, offsets, text = both.buffers()
    count = len(both) // 2
    edges = np.frombuffer(offsets, np.int64, len(both) + 1) if count else np.zeros(1, np.int64)
    bounds = np.column_stack([edges[:count], edges[1 : count + 1], edges[count:-1], edges[count + 1 :]])
    return Packed(np.frombuffer(bytearray(text or b""), np.uint8), bounds, np.array(pos, np.int64))


def _unpack(alleles: Packed) -> dict[str, object]:
    columns: dict[str, object] = {"pos": alleles.pos}
    for name, (start, end) in (("ref", alleles.bounds.T[:2]), ("alt", alleles.bounds.T[2:])):
        offsets, text = np.r_[0, np.cumsum(end - start)], alleles.text[_ranges(start, end - start)]
        strings = pa.LargeStringArray.from_buffers(len(start), pa.py_buffer(offsets), pa.py_buffer(text))
        columns[name] = pd.array(strings, dtype="str")
    return columns


def allele_keys(ref: object, alt: object) -> NDArray[np.uint64]:
    """`allele_key` of each pair, from columns or lists of strings."""
    text, bounds, _ = pack(ref, alt)
    return packed_keys(text, bounds)


def _spelled_out(variants: pd.DataFrame) -> NDArray[np.bool_]:
    """Rows whose alleles are bases, unlike `*`, `.`, `<DEL>` or a breakend."""
    both = pc.binary_join_element_wise(to_arrow(variants["ref"]), to_arrow(variants["alt"]), to_arrow([""])[0])
    return to_numpy(pc.ascii_is_alpha(both))


def changed_spans(variants: pd.DataFrame) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """The start and end of the bases that each normalized allele replaces; one base where it has no REF."""
    pos, ref, alt = variants["pos"].to_numpy(np.int64), variants["ref"].str, variants["alt"].str
    anchored = ((ref.len() != alt.len()) & (ref[:1] == alt[:1])).to_numpy(bool)
    return pos + anchored, pos + np.maximum(ref.len().to_numpy(np.int64), 1)


def normalize(variants: pd.DataFrame, reference: Reference | None) -> pd.DataFrame:
    """The same rows, index and other columns, with pos, ref and alt trimmed and left-aligned.

    An empty allele gets its anchor base. Without a reference, or on a contig that it lacks, alleles are only
    trimmed. Symbolic alleles stay as they are, and so does the spelling of contigs.
    """
    text, bounds, pos = pack(variants["ref"], variants["alt"], variants["pos"])
    longer = (bounds[:, 1] - bounds[:, 0] != 1) | (bounds[:, 3] - bounds[:, 2] != 1)
    open_rows = np.flatnonzero(longer & _spelled_out(variants))
    groups = rows_by_contig(variants["chrom"].iloc[open_rows], len(open_rows))
    names = match_names(groups, reference.lengths if reference else ())
    texts, size = [text], len(text)
    for contig, group in groups.items():
        rows = open_rows[group]
        known = reference if contig in names else None
        moved = left_align(Packed(text, bounds[rows], pos[rows]), known, names.get(contig, contig))
        bounds[rows] = moved.bounds + (moved.bounds[:, :1] >= len(text)) * (size - len(text))
        pos[rows] = moved.pos
        texts.append(moved.text[len(text) :].copy())
        size += len(texts[-1])
    return variants.assign(**_unpack(Packed(np.concatenate(texts), bounds, pos)))


def split_multibase(variants: pd.DataFrame) -> pd.DataFrame:
    """Replace each multi-base substitution by its changed bases, which repeat its index and other columns."""
    alleles = pack(variants["ref"], variants["alt"], variants["pos"])
    bases, source = single_bases(alleles)
    real = _spelled_out(variants)[source]
    whole = np.flatnonzero(np.bincount(source[real], minlength=len(variants)) == 0)
    rows = np.concatenate([whole, source[real]])
    order = np.argsort(rows, kind="stable")
    bounds = np.concatenate([alleles.bounds[whole], bases.bounds[real]])[order]
    pos = np.concatenate([alleles.pos[whole], bases.pos[real]])[order]
    return variants.iloc[rows[order]].assign(**_unpack(Packed(alleles.text, bounds, pos)))
