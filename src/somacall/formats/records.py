"""Alignment records as arrays: the read rules, and the checks that keep kernels inside their buffers."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from somacall.formats.memory import SLACK, copy_bytes, word_at
from somacall.kernels import inline, kernel

PAIRED, PROPER, UNMAPPED, REVERSE, FIRST, LAST = 0x1, 0x2, 0x4, 0x10, 0x40, 0x80
MATE_UNMAPPED, MATE_REVERSE = 0x8, 0x20
SECONDARY, QC_FAIL, DUPLICATE, SUPPLEMENTARY = 0x100, 0x200, 0x400, 0x800
MATCH, INSERT, DELETE, SKIP, SOFT_CLIP, HARD_CLIP, PADDING, EQUAL, DIFFERENT = range(9)
ON_READ = 0b110010011  # bit sets over the CIGAR operations
ON_REFERENCE = 0b110001101
ALIGNED = ON_READ & ON_REFERENCE

FATES = (
    "used", "unmapped", "secondary", "supplementary", "qc_fail", "duplicate",
    "no_bases", "no_base_qualities", "duplex_parent", "low_mapping_quality",
)  # fmt: skip
USED, LOW_MQ, DAMAGED = 0, len(FATES) - 1, -1
FLAGGED, DUPLEX_PARENT = FATES.index("duplicate"), FATES.index("duplex_parent")
MAX_POSITION = 2**31 - 2**20

# What htslib decodes a record into (bam1_t); `data` holds name, CIGAR, bases, qualities and tags.
RECORD = np.dtype(
    [
        ("start", "i8"), ("contig", "i4"), ("bin", "u2"), ("mapq", "u1"), ("name_padding", "u1"),
        ("flag", "u2"), ("name_size", "u2"), ("n_cigar", "u4"), ("length", "i4"), ("mate_contig", "i4"),
        ("mate_start", "i8"), ("insert", "i8"), ("id", "u8"), ("data", "i8"), ("size", "i4"),
    ],
    align=True,
)  # fmt: skip

# A read of low mapping quality is kept with `length` 0: only its span counts.
READ = np.dtype(
    [
        ("name", "u8"),  # a hash
        ("ends", "i8"), ("umi", "i8"),  # what the copies of a molecule share; see formats.copies
        ("cigar", "i8"), ("bases", "i8"), ("qualities", "i8"),  # offsets into the buffer
        ("start", "i4"), ("end", "i4"), ("mate_start", "i4"), ("n_cigar", "i4"), ("length", "i4"),
        # The rest is filled per window, by evidence.pile, in the window's own coordinates.
        ("lo", "i4"), ("hi", "i4"), ("counted_from", "i4"), ("fragment", "i4"), ("mate", "i4"),
        ("first_event", "i4"), ("last_event", "i4"), ("aligned_events", "i4"),  # their number before any rebuilding
        ("flag", "u2"), ("mapq", "u1"), ("clipped", "?"),
    ],
    align=True,
)  # fmt: skip


class ReadRules(NamedTuple):
    min_mapq: int
    keep_duplicates: bool  # amplicons: neither flags nor shared ends tell copies
    keep_supplementary: bool


@kernel
def fate(flag: int, mapq: int, has_bases: bool, has_qualities: bool, rules: ReadRules) -> int:
    """The place in FATES of the first rule that leaves a read out, or USED."""
    if flag & UNMAPPED:
        return 1
    if flag & SECONDARY:
        return 2
    if flag & SUPPLEMENTARY and not rules.keep_supplementary:
        return 3
    if flag & QC_FAIL:
        return 4
    if flag & DUPLICATE and not rules.keep_duplicates:
        return FLAGGED
    if not has_bases:
        return 6
    if not has_qualities:
        return 7
    return LOW_MQ if mapq < rules.min_mapq else USED


@inline
def mix(value: int) -> np.uint64:
    """Scatter the bits of a number (the SplitMix64 finaliser)."""
    bits = np.uint64(value)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@inline
def operation_at(buffer: NDArray[np.uint8], offset: int) -> tuple[int, int]:
    """The kind and length of the CIGAR operation stored at `offset`."""
    at = np.uint64(offset)
    word = np.int64(buffer[at]) | np.int64(buffer[at + np.uint64(1)]) << 8
    word |= np.int64(buffer[at + np.uint64(2)]) << 16 | np.int64(buffer[at + np.uint64(3)]) << 24
    return word & 15, word >> 4  # type: ignore[return-value]


@inline
def base_at(buffer: NDArray[np.uint8], read: np.void, query: int) -> int:
    """A read's base in BAM's code: A, C, G, T are 1, 2, 4, 8, and 0 means the reference's."""
    return buffer[read["bases"] + (query >> 1)] >> (0 if query & 1 else 4) & 15


@inline
def unpack(buffer: NDArray[np.uint8], read: np.void, query: int, codes: NDArray[np.uint8]) -> None:
    """Fill `codes` with a read's bases from `query` on."""
    odd = min(query & 1, len(codes))
    packed, pairs = buffer[read["bases"] + (query + 1 >> 1) :], codes[odd:]
    for at in range(len(pairs) >> 1):
        pairs[2 * at], pairs[2 * at + 1] = packed[at] >> 4, packed[at] & 15
    if len(codes):
        codes[0], codes[-1] = base_at(buffer, read, query), base_at(buffer, read, query + len(codes) - 1)


@inline
def has_equals(buffer: NDArray[np.uint8], read: np.void) -> bool:
    """Whether any base is `=`, code 0. Taking 1 from each of 16 codes at once borrows only if one of them is 0."""
    borrowed = np.uint64(0)
    for query in range(0, read["length"], 16):
        word = word_at(buffer, read["bases"] + (query >> 1))
        if read["length"] - query < 16:
            word |= ~np.uint64(0) >> np.uint64(4 * (read["length"] - query))
        borrowed |= (word - np.uint64(0x1111111111111111)) & ~word
    return borrowed & np.uint64(0x8888888888888888) != 0


@inline
def set_base(buffer: NDArray[np.uint8], bases: int, query: int, code: int) -> None:
    at = bases + (query >> 1)
    buffer[at] = buffer[at] & 0xF0 | code if query & 1 else buffer[at] & 0x0F | code << 4


def take_reads(reads: NDArray[np.void], rows: NDArray[np.int64]) -> NDArray[np.void]:
    """A copy of these rows. NumPy would copy records field by field."""
    return reads.view(f"V{READ.itemsize}").take(rows).view(READ)


@kernel
def query_at(buffer: NDArray[np.uint8], read: np.void, offset: int) -> int:
    """The place in a read of the base aligned `offset` after its start; in a gap, that of the next base."""
    query = 0
    for step in range(read["n_cigar"]):
        kind, size = operation_at(buffer, read["cigar"] + 4 * step)
        if ON_REFERENCE >> kind & 1 and offset < size:
            return query + offset * (ON_READ >> kind & 1)
        offset, query = offset - size * (ON_REFERENCE >> kind & 1), query + size * (ON_READ >> kind & 1)
    return query


@inline
def admit(
    record: np.void, data: NDArray[np.uint8], rules: ReadRules, read: np.void, buffer: NDArray[np.uint8], used: int
) -> tuple[int, int]:
    """Check a record and, if it counts, store it in `read` and `buffer`. Gives its fate and the bytes now used.

    A flagged duplicate counts here: whether it is a copy is decided among its neighbours, in evidence.molecules.
    The buffer must have room for `len(data) + SLACK` more bytes.
    """
    name_size, n_cigar, length = record["name_size"] + 0, record["n_cigar"] + 0, record["length"] + 0
    qualities = name_size + 4 * n_cigar + (length + 1) // 2
    if length < 0 or qualities + length > len(data) or used + len(data) + SLACK > len(buffer):
        return DAMAGED, used
    on_read = on_reference = aligned = 0
    for index in range(n_cigar):
        kind, size = operation_at(data, name_size + 4 * index)
        if kind > DIFFERENT:
            return DAMAGED, used
        on_read += size * (ON_READ >> kind & 1)
        on_reference += size * (ON_REFERENCE >> kind & 1)
        aligned += size * (ALIGNED >> kind & 1)
    flag = record["flag"] if aligned else record["flag"] | UNMAPPED
    result = fate(flag & ~DUPLICATE, record["mapq"], length > 0, length > 0 and data[qualities] != 255, rules)
    if result != USED and result != LOW_MQ:
        return result, used
    if on_read != length or record["start"] < 0 or record["start"] + on_reference > MAX_POSITION:
        return DAMAGED, used

    read["start"], read["end"] = record["start"], record["start"] + on_reference
    read["flag"], read["mapq"] = flag, record["mapq"]
    read["mate_start"] = record["mate_start"]
    read["cigar"] = read["bases"] = read["qualities"] = used
    read["n_cigar"] = read["length"] = 0
    letters = name_size - record["name_padding"]
    copy_bytes(buffer, used, data, 0, name_size)  # hashed from here, where there is slack behind it
    name = np.uint64(0)
    for offset in range(0, letters, 8):
        name = mix(name ^ word_at(buffer, used + offset) >> np.uint64(8 * max(offset + 8 - letters, 0)))
    read["name"] = name
    if result == LOW_MQ:
        return result, used

    size = qualities + length - name_size
    copy_bytes(buffer, used, data, name_size, size)
    read["n_cigar"], read["length"] = n_cigar, length
    read["bases"], read["qualities"] = used + 4 * n_cigar, used + size - length
    return result, used + size
