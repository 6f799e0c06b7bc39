"""Features of the fragments that show an allele, beside those of the fragments that show the reference."""

import math

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import events as ev
from somacall.evidence.clusters import left_out
from somacall.evidence.context import describe_context, first_base, is_purine
from somacall.evidence.encoding import FEATURE_ROW, FLANK, N_FEATURES, PILEUP_WIDTH
from somacall.evidence.fragments import ALT, DISPUTED, OTHER, REF, Observations
from somacall.evidence.loci import Loci, counted_at
from somacall.evidence.misplacement import describe_misplacement
from somacall.evidence.pile import LOW_MQ_DEPTH, Pile
from somacall.evidence.statistics import fisher_phred, rank_sum, z_score
from somacall.formats.records import FIRST, LAST, PAIRED, PROPER, REVERSE, SUPPLEMENTARY, base_at
from somacall.kernels import inline, kernel

_SUMS = np.dtype(
    [
        (name, "f8")
        for name in (
            "n", "bq", "bq2", "flank", "flank2", "mq", "mq2", "end", "end2", "noise", "noise2", "near_end",
            "reverse", "f1r2", "clipped", "improper", "starts", "last_start",
        )
    ]
)  # fmt: skip
_TOP_MQ = 60  # aligners that go higher, or write 255, are read as this
_REALIGN_REACH = 40
_REALIGNED_READS = 32


@inline
def _add(sums: np.void, row: np.void, read: np.void, locus: np.void, from_clip: bool, differences: int) -> None:
    flag, size = read["flag"], read["hi"] - read["lo"]
    distance = max(min(locus["pos"] - read["lo"], read["hi"] - locus["pos"] - locus["tract"]), 0)
    if ev.is_long(locus):  # its junction is what a read must hold
        distance = min(row["query"], read["length"] - row["query"])
    elif from_clip:
        distance = max(min(row["query"], read["length"] - row["query"] - locus["added"]), 0)
    quality, flank, mapq = float(row["quality"]), float(row["flank"]), float(min(read["mapq"], _TOP_MQ))
    end, noise = (float(min(distance, 100)), 100 * differences / size)
    sums["n"] += 1
    sums["bq"] += quality
    sums["bq2"] += quality * quality
    sums["flank"] += flank
    sums["flank2"] += flank * flank
    sums["mq"] += mapq
    sums["mq2"] += mapq * mapq
    sums["end"] += end
    sums["end2"] += end * end
    sums["noise"] += noise
    sums["noise2"] += noise * noise
    sums["near_end"] += not from_clip and distance < min(100, read["length"] // 16)
    sums["reverse"] += flag & REVERSE != 0
    sums["f1r2"] += flag & (LAST if flag & REVERSE else FIRST) != 0
    sums["clipped"] += read["clipped"] and not from_clip
    sums["improper"] += flag & (PAIRED | PROPER) == PAIRED or flag & SUPPLEMENTARY != 0
    sums["starts"] += read["lo"] != sums["last_start"]
    sums["last_start"] = read["lo"]


@inline
def _weaker(alt_one: float, all_one: float, alt_two: float, all_two: float) -> float:
    """The lower of two groups' allele fractions, over their joint one."""
    if all_one * all_two == 0 or alt_one + alt_two == 0:
        return 1.0
    return min(alt_one / all_one, alt_two / all_two) * (all_one + all_two) / (alt_one + alt_two)


@kernel
def _contrast(out: np.void, alt: np.void, ref: np.void, sign: float) -> None:
    """Compare the allele's sums with the reference's. With no reference fragment, it is its own measure."""
    n, others = alt["n"], ref["n"]
    base = ref if others else alt
    per_alt, per_base = 1 / max(n, 1), 1 / max(base["n"], 1)
    out["alt_bq"], out["ref_bq"] = alt["bq"] * per_alt, base["bq"] * per_base
    out["bq_z"] = z_score(n, alt["bq"], others, ref["bq"], alt["bq2"] + ref["bq2"], 2.0)
    out["alt_flank_bq"] = alt["flank"] * per_alt
    out["flank_bq_z"] = z_score(n, alt["flank"], others, ref["flank"], alt["flank2"] + ref["flank2"], 2.0)
    out["alt_mq"], out["mq"] = alt["mq"] * per_alt, math.sqrt((alt["mq2"] + ref["mq2"]) / max(n + others, 1))
    out["end_distance"] = alt["end"] * per_alt
    out["end_z"] = z_score(n, alt["end"], others, ref["end"], alt["end2"] + ref["end2"], 5.0)
    out["near_end"], out["ref_near_end"] = alt["near_end"] * per_alt, base["near_end"] * per_base
    starts, total = max(alt["starts"], ref["starts"], 1), max(n + others, 1)
    out["start_variety"] = alt["starts"] / max(starts * (1 - (1 - n / total) ** (total / starts)), 1)
    out["alt_noise"] = alt["noise"] * per_alt
    out["noise_z"] = z_score(n, alt["noise"], others, ref["noise"], alt["noise2"] + ref["noise2"], 0.1)
    out["alt_clipped"], out["ref_clipped"] = alt["clipped"] * per_alt, base["clipped"] * per_base
    out["improper"] = alt["improper"] * per_alt - base["improper"] * per_base

    ours, theirs = alt["reverse"], ref["reverse"]
    out["strand_shift"] = sign * (base["reverse"] * per_base - ours * per_alt)
    out["strand_phred"] = fisher_phred(int(ours), int(n - ours), int(theirs), int(others - theirs))
    out["weak_strand"] = _weaker(ours, ours + theirs, n - ours, n + others - ours - theirs)
    ours, theirs = alt["f1r2"], ref["f1r2"]
    out["pair_shift"] = sign * (ours * per_alt - base["f1r2"] * per_base)
    out["pair_phred"] = fisher_phred(int(ours), int(n - ours), int(theirs), int(others - theirs))


@inline
def _neighbours(events: NDArray[np.void], read: np.void, own: int, locus: np.void) -> int:
    found = 0
    for step in (1, -1):
        index = own + step
        while read["first_event"] <= index < read["last_event"] and abs(events[index]["pos"] - locus["pos"]) <= FLANK:
            found, index = found + (not left_out(events[index], locus)), index + step
    return found


@kernel
def _describe_reads(
    pile: Pile, loci: Loci, seen: Observations, counts: NDArray[np.void], features: NDArray[np.void], long_reads: bool
) -> None:
    reads, events, rows = pile.reads, pile.events, seen.rows
    sums, mapqs = np.zeros(2, _SUMS), np.zeros((2, _TOP_MQ + 1), np.int32)
    plain_sums = sums.view(np.float64)
    for number, locus in enumerate(loci.table):
        out, total, pos = features[number], counts[number], locus["pos"]
        plain_sums[:] = 0
        others = rivals = disputed = confirmed = clips = low = neighbours = surprise = uneven = 0
        cycle = 0.0
        for place in range(seen.first[number], seen.last[number]):
            row = rows[place]
            read = reads[row["read"]]
            if row["allele"] == OTHER:
                others, rivals = others + 1, rivals + (row["event"] >= 0)
                continue
            if row["allele"] == DISPUTED:
                disputed += 1
                continue
            from_clip = False
            if row["allele"] == ALT:
                from_clip = events[row["event"]]["from_clip"]
                clips, confirmed = (clips + from_clip, confirmed + (events[row["event"]]["state"] == ev.CONFIRMED))
                low, surprise = low + (row["quality"] < 15), surprise + min(row["quality"], 40)
                neighbours += _neighbours(events, read, row["event"], locus)
                along = row["query"] / read["length"]
                cycle += 1 - along if read["flag"] & REVERSE else along
            differences = read["last_event"] - read["first_event"] - row["allele"]
            if long_reads:  # what is rebuilt far along the read depends on the window
                differences = read["aligned_events"] - (events[row["event"]]["pieces"] if row["allele"] == ALT else 0)
            for index in range(read["first_event"], read["last_event"] if locus["in_cluster"] else 0):
                differences -= left_out(events[index], locus)
            _add(sums[row["allele"]], row, read, locus, from_clip, differences)
            mapqs[row["allele"], min(read["mapq"], _TOP_MQ)] += 1
            uneven += read["mapq"] < _TOP_MQ
        _contrast(out, sums[ALT], sums[REF], -1.0 if is_purine(first_base(locus, loci.pool, pile.reference)) else 1.0)
        if uneven:
            out["mq_rank_sum"] = rank_sum(mapqs)
            mapqs[:] = 0
        mapqs[REF, _TOP_MQ] = mapqs[ALT, _TOP_MQ] = 0

        n, depth = total["alt_count"], max(total["depth"], 1)
        per_alt, fraction = 1 / max(n, 1), n / depth
        out["log_depth"], out["log_alt"], out["fraction"] = math.log(depth), math.log(max(n, 1)), fraction
        lod = surprise / 10 + n * math.log10(3 * max(n, 1) / depth) + (depth - n) * math.log10(max(1 - fraction, 1e-9))
        out["error_lod"] = math.asinh(lod)
        out["alt_low_bq"], out["cycle"], out["alt_neighbours"] = (low * per_alt, cycle * per_alt, neighbours * per_alt)
        out["rival"], out["rival_ratio"] = others / depth, rivals / max(rivals + n, 1)
        out["disputed"], out["confirmed"] = disputed / max(disputed + n, 1), confirmed * per_alt
        out["from_clips"] = clips * per_alt
        ambiguous = pile.coverage[counted_at(locus), LOW_MQ_DEPTH]
        out["low_mq"] = ambiguous / (ambiguous + depth)
        nearby = pile.starts[pos + FLANK + 1] - pile.starts[pos - FLANK] - n - confirmed
        for index in pile.order[pile.starts[pos - FLANK] : pile.starts[pos + FLANK + 1] * locus["in_cluster"]]:
            nearby -= left_out(events[index], locus)
        out["local_noise"] = max(nearby, 0) / (depth * PILEUP_WIDTH)
        ours, theirs = total["hap_alt"], total["other_hap_alt"]
        out["phased"] = (total["hap_depth"] + total["other_hap_depth"]) / depth
        out["stray"] = _weaker(ours, total["hap_depth"], theirs, total["other_hap_depth"])
        out["haplotype_phred"] = fisher_phred(
            ours, total["hap_depth"] - ours, theirs, total["other_hap_depth"] - theirs
        )


@kernel
def _misfit(pile: Pile, read: np.void, query: int, pos: int, indel: np.void, shift: int) -> tuple[int, int]:
    """Mismatches of the read around `query`, laid ungapped at `pos` on the reference and on the indel's sequence.

    `shift` is 0 if the read is held in place left of the indel, and the indel's gain in length if right of it.
    """
    plain = altered = 0
    for offset in range(max(-60, -query), min(60, read["length"] - query)):
        base = base_at(pile.buffer, read, query + offset)
        plain += base != pile.reference[pos + offset]
        altered += base != ev.altered_base(indel, pile.pool, pile.reference, pos + offset + shift)
    return plain, altered


@inline
def _commonest_indel(pile: Pile, first: int, last: int) -> int:
    """An event of the indel that most reads show between two positions, or -1 if no two agree."""
    best, most = -1, 1
    for pos in range(first, last):
        lead, votes, total = -1, 0, 0
        for slot in range(pile.starts[pos], pile.starts[pos + 1]):
            event = pile.events[pile.order[slot]]
            if event["kind"] == ev.INDEL and ev.supports(event) and event["added"] <= _REALIGN_REACH:
                lead = lead if votes else pile.order[slot]
                votes, total = (votes + (1 if event["change"] == pile.events[lead]["change"] else -1), total + 1)
        if votes and total > most:
            best, most = lead, total
    return best


@kernel
def _realign(pile: Pile, table: NDArray[np.void], seen: Observations, features: NDArray[np.void]) -> None:
    """Near its end, a short read is aligned with mismatches in place of an indel. Try it with the indel."""
    for number, locus in enumerate(table):
        pos = locus["pos"]
        found = _commonest_indel(pile, pos - _REALIGN_REACH, pos + _REALIGN_REACH) if ev.is_snv(locus) else -1
        if found < 0:
            continue
        indel, tried, moved = pile.events[found], 0, 0
        for place in range(seen.first[number], seen.last[number]):
            row = seen.rows[place]
            if row["allele"] != ALT or tried == _REALIGNED_READS:
                continue
            read, query, tried = pile.reads[row["read"]], row["query"], tried + 1
            gapped = False
            for index in range(read["first_event"], read["last_event"]):
                gapped |= pile.events[index]["kind"] == ev.INDEL and not pile.events[index]["from_clip"]
            for shift in (0, indel["added"] - indel["removed"]):
                if gapped or base_at(pile.buffer, read, query) != ev.altered_base(
                    indel, pile.pool, pile.reference, pos + shift
                ):
                    continue
                plain, altered = _misfit(pile, read, query, pos, indel, shift)
                if altered < plain:
                    moved += 1
                    break
        features[number]["realigned"] = moved / max(tried, 1)


def describe(
    pile: Pile, loci: Loci, seen: Observations, counts: NDArray[np.void], long_reads: bool
) -> NDArray[np.float32]:
    """The feature matrix, a row per locus."""
    matrix = np.zeros((len(loci.table), N_FEATURES), np.float32)
    rows = matrix.reshape(-1).view(FEATURE_ROW)
    _describe_reads(pile, loci, seen, counts, rows, long_reads)
    describe_context(loci, pile.reference, rows)
    describe_misplacement(pile, loci, seen, rows)
    if not long_reads:
        _realign(pile, loci.table, seen, rows)
    return matrix
