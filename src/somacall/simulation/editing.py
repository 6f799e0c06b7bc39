"""Writing spike-ins into real BAM records."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.memory import copy_bytes
from somacall.formats.records import EQUAL, FIRST, HARD_CLIP, PAIRED, REVERSE, SECONDARY, SUPPLEMENTARY, operation_at
from somacall.kernels import kernel
from somacall.simulation.cigars import UNPLACED, Places, pack, placed_span, settle_ends, unpack
from somacall.simulation.records import HEAD_SIZE, BamRecords, Bytes, Indexes, index_bins, put_heads
from somacall.simulation.repeats import Bases, N

_MOST_OPERATIONS = 65_535


@kernel
def _apply(
    site: np.void, text: Bases, ref: Bases, seq: Bases, qual: Bytes, place: Places, low: int, high: int
) -> tuple[int, bool]:
    """Write one variant into the read between `low` and `high`. Returns its new end, and whether it changed."""
    pos, removed, added = site["pos"], site["removed"], site["added"]
    first, after, is_inside = -1, high, False
    for i in range(low, high):
        if place[i] >= 0 and first < 0 and place[i] < pos:
            is_inside = True
        elif place[i] >= 0:
            first = i if first < 0 else first
            if place[i] >= pos + removed:
                break
            after = i + 1
    if first < 0 or (place[first] >= pos + removed and (removed or not is_inside)):
        return high, False
    if removed == added:
        changed = False
        for i in range(first, after):
            if place[i] >= 0 and seq[i] == ref[place[i]]:  # a read's own error stays
                seq[i], changed = text[site["text"] + place[i] - pos], True
        return high, changed
    after = after if removed else first
    if not is_inside and placed_span(place, after, high)[0] == high:
        return high, False
    shift = added - (after - first)
    for step in range(high - after):
        i = high - 1 - step if shift > 0 else after + step
        seq[i + shift], qual[i + shift], place[i + shift] = seq[i], qual[i], place[i]
    # New bases borrow the qualities of their neighbours on the longer side.
    left, right = first - low, high - after
    for i in range(added):
        if left or right:
            qual[first + i] = qual[first + added + i % right if right >= left else first - 1 - (added - 1 - i) % left]
        seq[first + i], place[first + i] = text[site["text"] + i], pos + i if i < removed else UNPLACED
    return high + shift, True


@kernel
def _restore_length(
    sites: NDArray, ref: Bases, seq: Bases, qual: Bytes, place: Places, low: int, high: int, length: int, backward: bool
) -> tuple[int, int]:
    """A short read has as many cycles as before: its 3' end is cut, or goes on along the haplotype."""
    step, last = (-1, low) if backward else (1, high - 1)
    for extra in range(1, length - (high - low) + 1):
        at = last + step * extra
        pos = place[at - step] + step
        for site in sites:
            if site["pos"] + site["added"] <= pos < site["pos"] + site["removed"]:
                pos = site["pos"] + (site["added"] - 1 if backward else site["removed"])
        placed = place[at - step] >= 0 and 0 <= pos < len(ref) and ref[pos] != N
        twin = last - step * (extra % (high - low))
        seq[at], qual[at], place[at] = ref[pos] if placed else seq[twin], qual[twin], pos if placed else UNPLACED
    return (high - length, high) if backward else (low, low + length)


@kernel
def _edit(
    raw: Bytes, offsets: Indexes, heads: NDArray, bounds: Indexes, sites: NDArray, reach: Indexes, text: Bases,
    ref: Bases, origin: int, short: bool, scratch: tuple[Bases, Bytes, Places, Indexes], out: Bytes, written: Indexes,
    shown: NDArray[np.bool_],
) -> None:  # fmt: skip
    """Rewrite each record with `sites[bounds[row]:bounds[row + 1]]`, all but its fixed part.

    `written` gets rows of (offset past it, operations, start, end, length), and `shown` whether each site shows.
    """
    seq, qual, place, gaps = scratch
    at = 0
    for row in range(len(heads)):
        head, own = heads[row], sites[bounds[row] : bounds[row + 1]]
        length: int = np.int64(head["length"])  # type: ignore[assignment]
        cigar = offsets[row] + HEAD_SIZE + head["name_length"]
        low, high, resized, exact, before, behind = length, 2 * length, False, False, 0, 0
        unpack(raw, offsets[row], head, origin, seq[low:], qual[low:], place[low:])
        for i in range(head["operations"]):
            operation, count = operation_at(raw, cigar + 4 * i)
            exact |= operation >= EQUAL
            if operation == HARD_CLIP:
                before, behind = (before, count) if i else (count, behind)
        for i in range(len(own)):
            high, changed = _apply(own[i], text, ref, seq, qual, place, low, high)
            shown[bounds[row] + i] = changed
            resized |= changed and own[i]["added"] != own[i]["removed"]
        if short and resized:
            cut = _restore_length(own, ref, seq, qual, place, low, high, length, head["flag"] & REVERSE > 0)
            if placed_span(place, cut[0], cut[1])[0] < cut[1]:
                low, high = cut
        first, last = placed_span(place, low, high)
        for i in range(len(own)):  # an indel shows only in a read that crosses its whole repeat
            if own[i]["added"] != own[i]["removed"]:
                shown[bounds[row] + i] &= place[first] < own[i]["pos"] and place[last] >= reach[bounds[row] + i]
        if resized:
            settle_ends(seq[first : last + 1], place[first : last + 1], ref)
        copy_bytes(out, at, raw, offsets[row], cigar - offsets[row])
        body, tags = at + cigar - offsets[row], cigar + 4 * head["operations"] + (length + 1) // 2 + length
        at, operations, start, end = pack(
            seq[low:high], qual[low:high], place[low:high], ref, exact, (before, behind), gaps, out, body
        )
        copy_bytes(out, at, raw, tags, offsets[row] + 4 + head["size"] - tags)
        at += offsets[row] + 4 + head["size"] - tags
        for column, value in enumerate((at, operations, start, end, high - low)):
            written[row, column] = value


def _mend_mates(heads: NDArray, names: Indexes, ends: Indexes, moved: Indexes) -> None:
    """Give the pairs with a moved read their mate's new position and their new span."""
    rows = np.flatnonzero(np.isin(names, moved) & (heads["flag"] & (PAIRED | SECONDARY | SUPPLEMENTARY) == PAIRED))
    rows = rows[np.argsort(names[rows], kind="stable")]
    paired = np.flatnonzero(names[rows[1:]] == names[rows[:-1]])
    for own, mate in ((rows[paired], rows[paired + 1]), (rows[paired + 1], rows[paired])):
        pos, mate_pos = heads["pos"][own], heads["pos"][mate]
        span = np.maximum(ends[own], ends[mate]) - np.minimum(pos, mate_pos)
        leads = (pos < mate_pos) | ((pos == mate_pos) & (heads["flag"][own] & FIRST > 0))
        heads["mate_pos"][own] = mate_pos
        heads["span"][own] = np.where(leads, span, -span) * (heads["span"][own] != 0)


def editable(records: BamRecords, ends: Indexes) -> NDArray[np.bool_]:
    """Reads with bases on the reference, whose CIGAR has room to grow."""
    heads = records.heads
    return (heads["length"] > 0) & (ends > heads["pos"] + 1) & (heads["operations"] < _MOST_OPERATIONS * 0.8)


def write_in(
    records: BamRecords, names: Indexes, ends: Indexes, keep: Indexes, rows: Indexes, sites: NDArray, reach: Indexes,
    text: Bases, ref: Bases, origin: int, short: bool,
) -> tuple[Bytes, NDArray[np.bool_]]:  # fmt: skip
    """The records `keep`, of which each of the sorted `rows` gets its site; and whether each now shows it."""
    changed, firsts = np.unique(rows, return_index=True)
    heads = records.heads[changed]
    out = np.empty(
        heads["size"].sum()
        + 2 * sites["added"].sum()
        + 4 * (sites["removed"].sum() + heads["length"].sum())
        + 64 * len(rows),
        np.uint8,
    )
    bounds = np.r_[firsts, len(rows)]
    written, shown = np.zeros((len(heads), 5), np.int64), np.zeros(len(sites), bool)
    size = 3 * int(heads["length"].max(initial=0)) + np.add.reduceat(np.r_[sites["added"], 0], bounds).max() + 1
    scratch = (
        np.empty(size, np.uint8),
        np.empty(size, np.uint8),
        np.empty(size, np.int32),
        np.empty((size, 2), np.int64),
    )
    _edit(
        records.raw,
        records.offsets[changed],
        heads,
        bounds,
        sites,
        reach,
        text,
        ref,
        origin,
        short,
        scratch,
        out,
        written,
        shown,
    )
    return with_edited(records, names, ends, keep, changed, out, written, origin), shown


def with_edited(
    records: BamRecords, names: Indexes, ends: Indexes, keep: Indexes, changed: Indexes, out: Bytes, written: Indexes,
    origin: int,
) -> Bytes:  # fmt: skip
    """The records `keep`, with those in `out` for the rows `changed`. `written` is as `_edit` fills it."""
    heads = records.heads[changed]
    stops, heads["operations"], start, end, heads["length"] = written.T
    heads["size"], heads["bin"] = np.diff(stops, prepend=0) - 4, index_bins(start + origin, end + origin)
    moved = names[changed][(start + origin != heads["pos"]) | (end + origin != ends[changed])]
    heads["pos"] = start + origin
    same = np.setdiff1d(keep, changed, assume_unique=True)
    raw, heads = (
        np.concatenate([records.take(same), out[: stops.max(initial=0)]]),
        np.concatenate([records.heads[same], heads]),
    )
    _mend_mates(heads, names[np.r_[same, changed]], np.r_[ends[same], end + origin], moved)
    put_heads(raw, np.cumsum(heads["size"] + 4) - heads["size"] - 4, heads)
    return raw
