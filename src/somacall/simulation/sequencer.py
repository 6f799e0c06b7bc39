"""From planned reads to BAM records: variants, errors, qualities and the alignment."""

import numpy as np
from numpy.typing import NDArray

from somacall.formats.records import PAIRED, REVERSE
from somacall.kernels import inline, kernel
from somacall.simulation.chemistry import ERROR_BITS, Chemistry
from somacall.simulation.cigars import UNPLACED, Places, pack, placed_span, settle_ends, unplace
from somacall.simulation.profile import DIP_QUANTILES, DIP_REACH, QUALITIES, STRONG, TAIL, Table
from somacall.simulation.records import HEAD, HEAD_SIZE, Bytes, Indexes, index_bins, put_heads
from somacall.simulation.repeats import BASES, CODE, Bases
from somacall.simulation.sites import DAMAGE, NO_DIP, STUTTER, VARIANT, bits, chance

_NAME = 12  # hexadecimal digits
_HEX = np.frombuffer(b"0123456789abcdef", np.uint8)
_SLACK = 24  # reference bases beyond a read's length, which deletions that are errors may use up
_KEPT_OF_TAILED = 35


@inline
def _pick(cumulative: Table, value: float) -> int:
    choice = 0
    while choice < len(cumulative) - 1 and cumulative[choice] <= value:
        choice += 1
    return choice


@inline
def _scaled(rate: float, scale: float) -> float:
    """Poor reads and late cycles err more, but a site that is bad enough spares none."""
    return rate * (scale + (1 - scale) * min(2 * rate, 1))


@kernel
def _template(
    read: np.void, ref: Bases, sites: NDArray, text: Bases, scale: Table, stutter_sizes: Table, parts: int,
    seq: Bases, place: Places, mark: Places,
) -> int:  # fmt: skip
    """The read's stretch with its variants and systematic errors; returns its length.

    `mark` is 4 * site + outcome + 1 on bases whose qualities a site pulls down, and else 0.
    """
    start, end, molecule, strand = read["start"], read["end"], read["molecule"], read["flag"] // REVERSE & 1
    part_size = min(read["limit"], end - start) / parts
    cursor, n, here, last_pos = start, 0, 0, -1
    for row in range(read["first_site"], len(sites) + 1):
        pos = min(sites[row]["pos"], end) if row < len(sites) else end
        if pos >= cursor and pos != last_pos:
            for i in range(pos - cursor):
                seq[np.uint64(n + i)], place[np.uint64(n + i)] = ref[np.uint64(cursor + i)], cursor + i
            n += pos - cursor
            cursor, here, last_pos = pos, n, pos
        if cursor >= end:
            break
        site = sites[row]
        removed, added, source, period, outcome = site["removed"], site["added"], site["text"], 1 << 30, 0
        part = min(int(max(end - 1 - pos if strand else pos - start, 0) / part_size), parts - 1)
        regime, rate = read["level"] * parts + part, site["rate"][strand]
        if site["cause"] == VARIANT:
            happens = site["sources"] >> read["source"] & 1 and read["lineage"] < site["share"]
            if happens and removed > added and not n:  # a read cannot start inside the deleted bases
                cursor = max(cursor, pos + removed)
        elif site["cause"] == STUTTER:
            draw, either = chance(molecule, 2 * pos), rate + site["gain"][strand]
            happens = draw < _scaled(either, scale[1, regime]) and n > 0 and pos + removed - cursor >= added
            if happens:  # it adds to any variant of the repeat, from where that left off
                outcome = 1 if draw * either < rate * _scaled(either, scale[1, regime]) else 2
                units = 1 + _pick(stutter_sizes[outcome - 1, source], chance(molecule, 2 * pos + 1))
                removed = min(units, (pos + removed - cursor) // added) * added * (outcome == 1)
                period, added, source, pos = added, units * added * (outcome == 2), 4 + cursor, cursor
        elif site["cause"] == DAMAGE:
            happens = chance(molecule, -pos) < site["rate"][read["orientation"]]
        else:
            happens = chance(read["key"], -1 - row) < _scaled(rate, scale[0, regime]) and pos == cursor
            outcome = 0 if not happens else 1 if rate < STRONG else 2
        shows = outcome or (not mark[here] and (rate >= STRONG or site["cause"] == STUTTER))
        if shows and site["dip"] != NO_DIP and site["pos"] == last_pos:
            mark[here] = 4 * row + outcome + 1
        if happens and pos == cursor and n + added + end - cursor < len(seq):
            for i in range(added):
                seq[n + i], place[n + i] = text[source + i % period], cursor + i if i < removed else UNPLACED
            n, cursor = n + added, cursor + removed
    return n


@inline
def _in_run(bases: Bases, at: int) -> bool:
    """Whether this base is one of four or more in a row."""
    first = last = at
    while first > 0 and bases[first - 1] == bases[at]:
        first -= 1
    while last + 1 < len(bases) and bases[last + 1] == bases[at]:
        last += 1
    return last - first >= 3


@kernel
def _read_off(
    read: np.void, chemistry: Chemistry, template: Bases, template_place: Places, template_mark: Places,
    seq: Bases, qual: Bytes, place: Places, mark: Places,
) -> tuple[int, int]:  # fmt: skip
    """Sequence the template from its 5' end, with qualities and random errors. Returns the span filled."""
    chain, thresholds, key, parts = chemistry.chain, chemistry.thresholds, read["key"], chemistry.parts
    backward = read["flag"] // REVERSE & 1
    step, limit = 1 - 2 * backward, min(read["limit"], len(seq))
    t, at = (len(template) - 1, len(seq) - 1) if backward else (0, 0)
    stop, quality, inserting, cycle = (-1 if backward else len(template)), np.uint64(QUALITIES), 0, 0
    for part in range(parts):
        steps = chain[read["level"] * parts + part]
        until = limit if part == parts - 1 else (part + 1) * min(limit, len(template)) // parts
        while cycle < until and t != stop:
            random = bits(key, 4 * cycle)
            quality = np.uint64(steps[quality, np.uint64(random & steps.shape[1] - 1)])
            draw, source, target = random >> 63 - ERROR_BITS, np.uint64(t), np.uint64(at)
            base = template[source]
            if draw < thresholds[quality, 2] and not inserting:
                value = chance(key, 4 * cycle + 1)
                if draw < thresholds[quality, 0]:
                    base = BASES[_pick(chemistry.substitutions[CODE[base] ^ 3 * backward], value) ^ 3 * backward]
                elif _in_run(template, t):
                    pass  # stutter accounts for its gaps
                elif draw < thresholds[quality, 1]:
                    t += step * min(1 + _pick(chemistry.gap_sizes[0], value), abs(stop - t) - 1)
                    source = np.uint64(t)
                    base = template[source]
                else:
                    inserting = 1 + _pick(chemistry.gap_sizes[1], value)
            if inserting:
                if chance(key, 4 * cycle + 2) >= chemistry.doubled_bases:
                    base = BASES[(CODE[base] + 1 + bits(key, 4 * cycle + 3) % 3) & 3]
                place[target], mark[target], inserting = UNPLACED, 0, inserting - 1
            else:
                place[target], mark[target], t = template_place[source], template_mark[source], t + step
            seq[target], qual[target] = base, quality
            at, cycle = at + step, cycle + 1
    return (at + 1, len(seq)) if backward else (0, at)


@kernel
def _dip(read: np.void, dips: Bytes, ranks: Table, sites: NDArray, qual: Bytes, mark: Places) -> None:
    """Redraw the qualities around marks. A base keeps its rank among qualities, and with it the read's bursts."""
    key, strand, settled = bits(read["key"], 1 << 41), read["flag"] // REVERSE & 1, 0
    for at in range(len(qual)):
        if not mark[at]:
            continue
        site, outcome = sites[mark[at] >> 2], (mark[at] & 3) - 1
        level = read["level"] if outcome else len(ranks) - 1  # wrong reads were already picked by their level
        for i in range(max(at - DIP_REACH, settled), min(at + DIP_REACH + 1, len(qual))):
            old = qual[i]
            rank = ranks[level, old] + (ranks[level, old + 1] - ranks[level, old]) * chance(key, 16 * at + i)
            quantile = min(int(rank / (rank + site["share"] * (1 - rank)) * DIP_QUANTILES), DIP_QUANTILES - 1)
            new = dips[site["dip"], outcome, strand, i - at + DIP_REACH, quantile]
            if old != TAIL and (quantile or outcome or new < old):  # the worst bases are beyond the quantiles
                qual[i] = new
        settled = at + 1 if outcome else settled


@kernel
def _finish(read: np.void, chemistry: Chemistry, seq: Bases, qual: Bytes) -> int:
    """Junk at the ends and the stated qualities. Returns the length of the quality 2 tail."""
    key, strand, stated = bits(read["key"], 1 << 40), read["flag"] // REVERSE & 1, chemistry.stated
    for end in range(2):
        if chance(key, -1 - end) < chemistry.junk_ends:
            size = min(int(-np.log(chance(key, -3 - end)) * chemistry.junk_length), len(seq) * 2 // 5, 120)
            for i in range(size):
                seq[-1 - i if end else i] = BASES[bits(key, -5 - 2 * i - end) & 3]
    tail = 0
    while tail < len(seq) - _KEPT_OF_TAILED and qual[tail if strand else -1 - tail] == TAIL:
        tail += 1
    for i in range(len(seq)):
        qual[i] = stated[qual[i]]
    return tail


@kernel
def _sequence(
    reads: NDArray, ref: Bases, sites: NDArray, text: Bases, chemistry: Chemistry, tags: Bytes, size: int, out: Bytes
) -> Indexes:
    """Write all but the fixed part of each record.

    `size` bounds a read's length. Returns rows of (offset past it, operations, start, end, length), as many as
    there was room for.
    """
    template, seq, qual = np.empty(size, np.uint8), np.empty(size, np.uint8), np.empty(size, np.uint8)
    template_place, place = np.empty(size, np.int32), np.empty(size, np.int32)
    template_mark, mark = np.zeros(size, np.int32), np.empty(size, np.int32)
    gaps, written, at = np.empty((size + 1, 2), np.int64), np.zeros((len(reads), 5), np.int64), 0
    for row in range(len(reads)):
        if at + 6 * size + HEAD_SIZE + _NAME + len(tags) + 32 > len(out):
            return written[:row]
        read = reads[row]
        n = _template(
            read, ref, sites, text, chemistry.regime_scale, chemistry.stutter_sizes, chemistry.parts,
            template, template_place, template_mark,
        )  # fmt: skip
        if n == 0:  # all of it was deleted: the base before stands in
            n, template[0], template_place[0] = 1, ref[read["start"]], read["start"]
        low, high = _read_off(read, chemistry, template[:n], template_place, template_mark, seq, qual, place, mark)
        template_mark[: n + 1] = 0
        bases, qualities, places = seq[low:high], qual[low:high], place[low:high]
        _dip(read, chemistry.dips, chemistry.ranks, sites, qualities, mark[low:high])
        tail = _finish(read, chemistry, bases, qualities) * chemistry.clips_tails
        first, last = (tail, len(bases)) if read["flag"] & REVERSE else (0, len(bases) - tail)
        unplace(places, 0, first)
        unplace(places, last, len(places))
        if placed_span(places, first, last)[0] == last:  # nothing but inserted bases
            places[first] = read["start"]
        settle_ends(bases[first:last], places[first:last], ref)
        for digit in range(_NAME):
            out[at + HEAD_SIZE + digit] = _HEX[read["name"] >> 4 * (_NAME - 1 - digit) & 15]
        out[at + HEAD_SIZE + _NAME] = 0
        body = at + HEAD_SIZE + _NAME + 1
        at, operations, start, end = pack(bases, qualities, places, ref, chemistry.exact, (0, 0), gaps, out, body)
        for i in range(len(tags)):
            out[at + i] = tags[i]
        at += len(tags)
        for column, value in enumerate((at, operations, start, end, len(bases))):
            written[row, column] = value
    return written


def _aim(reads: NDArray, sites: NDArray, origin: int) -> NDArray:
    """Reads in the window's coordinates, cut to the stretch that they can reach, with their first sites."""
    reads = reads.copy()
    start, end = reads["start"] - origin, reads["end"] - origin
    removed = sites["removed"] * (sites["cause"] == VARIANT)
    reach = np.maximum.accumulate(sites["pos"] + removed)
    lost = np.r_[0, np.cumsum(removed * (removed > sites["added"]))]
    length = reads["limit"] + _SLACK + lost[np.searchsorted(sites["pos"], end)] - lost[np.searchsorted(reach, start)]
    backward = reads["flag"] & REVERSE > 0
    reads["start"] = np.where(backward, np.maximum(start, end - length), start)
    reads["end"] = np.where(backward, end, np.minimum(end, start + length))
    reads["first_site"] = np.searchsorted(reach, reads["start"])
    return reads


def sequence(
    reads: NDArray, contig: int, origin: int, ref: Bases, sites: NDArray, text: Bases, chemistry: Chemistry, group: str
) -> Bytes:
    """The records of `reads`, in their order. `ref` starts at `origin`."""
    reads, tags = _aim(reads, sites, origin), np.frombuffer(bytearray(f"RGZ{group}\0".encode()), np.uint8)
    spans = reads["end"] - reads["start"]
    size = 2 * int(spans.max()) + 512
    written, room = np.empty((0, 5), np.int64), int(2 * spans.sum() + 100 * len(reads) + 7 * size)
    while len(written) < len(reads):
        out, room = np.empty(room, np.uint8), 2 * room
        written = _sequence(reads, ref, sites, text, chemistry, tags, size, out)
    stops, operations, start, end, length = written.T
    heads = np.zeros(len(reads), HEAD)
    heads["size"], heads["contig"], heads["pos"] = np.diff(stops, prepend=0) - 4, contig, start + origin
    heads["name_length"], heads["mapq"], heads["flag"] = _NAME + 1, reads["mapq"], reads["flag"]
    heads["operations"], heads["length"] = operations, length
    heads["bin"] = index_bins(start + origin, end + origin)
    heads["mate_contig"] = heads["mate_pos"] = -1
    if reads["flag"][0] & PAIRED:
        mate = np.arange(len(reads)) ^ 1
        span = np.maximum(end, end[mate]) - np.minimum(start, start[mate])
        heads["mate_contig"], heads["mate_pos"] = contig, heads["pos"][mate]
        heads["span"] = np.where(reads["flag"] & REVERSE, -span, span)
    put_heads(out, np.r_[0, stops[:-1]], heads)
    return out[: stops[-1]]
