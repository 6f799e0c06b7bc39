"""What "not found" means in one sample: the chance that a clonal mutation would have been called.

The mutation is taken to lie on one copy in every tumor cell, which is the hardest clonal case.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify.detection import Detection, Floats, detection_limit, enough_reads
from somacall.classify.thresholds import ASSUMED_PURITY, LOW_POWER, WELL_POWERED
from somacall.evidence.coverage import BIN
from somacall.formats.intervals import NO_SPANS, Intervals, Spans, cut_at, inside, merge_spans
from somacall.formats.kinds import kinds_of
from somacall.formats.tsv import write_tsv
from somacall.verdict.depth import nearest_before
from somacall.verdict.grid import amount
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, places

_CLONAL = 0.7  # estimated cell fraction


class LocalRecall(Protocol):
    """The share of mutations that their sequence context lets through; NaN where that is not known."""

    def of_variants(self, variants: pd.DataFrame) -> Floats: ...

    def of_targets(self, targets: pd.DataFrame, kind: str) -> Floats: ...


class Gap(NamedTuple):
    """Callable bases on which the normal cannot tell somatic from inherited. Gaps do not overlap."""

    reason: str
    where: Intervals
    kept: float  # as `PowerInputs.kept`, there


@dataclass(frozen=True)
class PowerInputs:
    detection: Detection
    lengths: dict[str, int]
    purity: float | None = None
    segments: pd.DataFrame | None = None  # chrom, start, copy_number
    sex: str | None = None
    kept: float = 1.0  # the share of real clonal mutations not taken for germline; see `kept_as_somatic`
    gaps: Sequence[Gap] = ()
    skipped: dict[str, int] = field(default_factory=dict)  # the lengths of contigs that were not scanned
    too_deep: Intervals = field(default_factory=lambda: Intervals({}))

    def places(self, table: pd.DataFrame, column: str) -> NDArray[np.int64]:
        """Positions on one axis through the genome."""
        return places(pd.Index(self.lengths), table["chrom"], table[column]).astype(np.int64)

    def clonal_fraction(self, place: NDArray[np.int64]) -> Floats:
        karyotype = replace(Karyotype.of(pd.Index(self.lengths), self.lengths), sex=self.sex)
        germline = karyotype.germline_copies(place)
        germline[germline == 0] = 2
        copies = germline.astype(float)
        if self.segments is not None and len(self.segments):
            starts = self.places(self.segments, "start")
            order = np.argsort(starts)
            row = nearest_before(starts[order], place)
            fitted = np.append(self.segments["copy_number"].to_numpy(float)[order], np.nan)[row]
            copies = np.where(np.isnan(fitted), copies, np.maximum(fitted, 1))
        purity = self.purity or ASSUMED_PURITY
        return purity / amount(purity, copies, germline).astype(float)


@dataclass(frozen=True)
class Power:
    hotspots: pd.DataFrame  # the given table, with clonal_fraction, power and detection_limit
    # chrom, start, end, assessed, depth, snv_power, indel_power, detection_limit, name, lowest_depth
    targets: pd.DataFrame
    unassessed: pd.DataFrame  # chrom, start, end, reason
    summary: dict[str, Any]
    well_powered: Intervals  # for SNVs

    def write(self, folder: Path, sample: str) -> None:
        """Write SAMPLE.targets.tsv and SAMPLE.unassessed.bed."""
        write_tsv(folder / f"{sample}.targets.tsv", self.targets, "%.4g")
        self.unassessed.to_csv(folder / f"{sample}.unassessed.bed", sep="\t", header=False, index=False)


def kept_as_somatic(origin: pd.DataFrame) -> float:
    """Without a normal, some clonal mutations pass for germline. The posteriors tell what share does not.

    `origin` is the table of `judge_origin`. A pseudocount of two calls steadies the answer where there are few.
    """
    clonal = origin[~(origin["ccf"] < _CLONAL)]
    lost = clonal.loc[clonal["state"].isin(["germline", "artifact"]), "p_somatic"].sum()
    return float(1 - lost / (clonal["p_somatic"].sum() + 2))


def detection_power(
    sample: PowerInputs,
    depths: pd.DataFrame,
    callable_: Intervals,
    targets: Intervals,
    hotspots: pd.DataFrame,
    context: LocalRecall | None = None,
    rows: pd.DataFrame | None = None,
) -> Power:
    """`depths` is scan's table of that name, or its `bins`; `hotspots` needs chrom, pos, ref, alt and depth.

    `rows` are those of the BED, which may touch or overlap.
    """
    rows = targets.rows() if rows is None else rows
    row_spans = np.column_stack([sample.places(rows, "start"), sample.places(rows, "end")])
    spans = cut_at(_on_axis(targets, sample), row_spans.ravel())
    pieces = _pieces(sample, spans, callable_.intersect(targets))
    pieces = pieces.assign(**_depths(sample, depths, _on_axis(callable_, sample), pieces))
    size, span = pieces["end"] - pieces["start"], np.searchsorted(spans[:, 0], pieces["start"], "right") - 1
    bounds = np.searchsorted(pieces["start"], row_spans).ravel()

    def over_rows(combine: np.ufunc, values: Any) -> Floats:
        return combine.reduceat(np.append(values, 0), bounds)[::2]

    def mean(values: Any) -> Floats:
        return over_rows(np.add, size * values) / np.diff(row_spans)[:, 0]

    table = rows[["chrom", "start", "end"]].assign(assessed=mean(pieces["assessed"]), depth=mean(pieces["depth"]))
    fraction = sample.clonal_fraction(pieces["start"].to_numpy())
    for kind, acceptance in sample.detection.usual.items():
        ceiling = np.full(len(spans), acceptance.ceiling)
        if context:
            ceiling = _where_known(context.of_targets(_as_rows(spans, sample), kind), ceiling)
        pieces[kind] = enough_reads(pieces["depth"].to_numpy(), fraction, sample.detection.rule, acceptance)
        pieces[kind] *= pieces["kept"] * ceiling[span]
        table[f"{kind}_power"] = mean(pieces[kind])
    table["detection_limit"] = detection_limit(table["depth"], sample.detection.rule, sample.detection.usual["snv"])
    table["name"], table["lowest_depth"] = rows["name"], pd.array(over_rows(np.minimum, pieces["lowest"]), "Int64")
    # A purity that was only assumed is no ground to disown a region.
    weak = pieces[(pieces["snv"] < LOW_POWER) & pieces["plain"] & bool(sample.purity)]
    gaps = {
        "low_depth": _on_axis(targets.subtract(callable_).subtract(sample.too_deep), sample),
        "too_deep": _on_axis(sample.too_deep, sample),
        "low_power": merge_spans(weak[["start", "end"]]),
    }
    for gap in sample.gaps:
        gaps[gap.reason] = merge_spans(np.vstack([gaps.get(gap.reason, NO_SPANS), _on_axis(gap.where, sample)]))
    listed = {**gaps, "skipped_contig": _on_axis(Intervals.whole(sample.skipped), sample)}
    unassessed = pd.concat(_as_rows(s, sample).set_axis(s[:, 0]).assign(reason=why) for why, s in listed.items())
    total = max(targets.size, 1)
    strong = _as_rows(merge_spans(pieces.loc[pieces["snv"] >= WELL_POWERED, ["start", "end"]]), sample)
    well_powered = Intervals.of(strong["chrom"], strong["start"], strong["end"])
    summary = {
        "purity": sample.purity or ASSUMED_PURITY,
        "purity_assumed": not sample.purity,
        "context_model": context is not None,
        "kept_as_somatic": round(sample.kept, 4),
        **{f"{kind}_power": round(float(size @ pieces[kind]) / total, 4) for kind in ("snv", "indel")},
        "well_powered_share": round(well_powered.size / total, 4),
        **{f"{why}_bases": int(np.diff(found).sum()) for why, found in gaps.items()},
    }
    unassessed = unassessed.sort_index(ignore_index=True)
    return Power(_at_hotspots(sample, hotspots, context), table, unassessed, summary, well_powered)


def _at_hotspots(sample: PowerInputs, hotspots: pd.DataFrame, context: LocalRecall | None) -> pd.DataFrame:
    """A known driver is reported even where it looks germline, and at any fraction."""
    rule = sample.detection.rule._replace(min_fraction=0.0)
    depth = hotspots["depth"].fillna(0).to_numpy(float)
    fraction = sample.clonal_fraction(sample.places(hotspots, "pos"))
    recall = context.of_variants(hotspots) if context else np.full(len(hotspots), np.nan)
    power, limit = np.zeros(len(hotspots)), np.zeros(len(hotspots))
    for kind, rows in kinds_of(hotspots).items():
        acceptance = sample.detection.drivers[kind]
        ceiling = _where_known(recall[rows], acceptance.ceiling)
        power[rows] = ceiling * enough_reads(depth[rows], fraction[rows], rule, acceptance)
        limit[rows] = detection_limit(depth[rows], rule, acceptance)
    return hotspots.assign(clonal_fraction=fraction.round(4), power=power.round(4), detection_limit=limit.round(4))


def _where_known(recall: Floats, ceiling: Floats | float) -> Floats:
    """The ceiling is the loss to context on average; a context model replaces it with the local one."""
    return np.where(np.isnan(recall), ceiling, recall)


def _on_axis(intervals: Intervals, sample: PowerInputs) -> NDArray[np.int64]:
    spans = (intervals.spans.get(contig, NO_SPANS) + n * CONTIG_SPAN for n, contig in enumerate(sample.lengths))
    return np.concatenate([NO_SPANS, *spans])


def _as_rows(spans: NDArray[np.int64], sample: PowerInputs) -> pd.DataFrame:
    chrom = pd.Index(sample.lengths, dtype="str")[spans[:, 0] // CONTIG_SPAN]
    return pd.DataFrame({"chrom": chrom, "start": spans[:, 0] % CONTIG_SPAN, "end": spans[:, 1] % CONTIG_SPAN})


def _pieces(sample: PowerInputs, spans: Spans, callable_: Intervals) -> pd.DataFrame:
    """The spans, cut at the edges of bins and wherever a base's prospects change. `plain` ones are in no gap."""
    runs, gaps = _on_axis(callable_, sample), [_on_axis(gap.where, sample) for gap in sample.gaps]
    first = spans[:, 0] - spans[:, 0] % CONTIG_SPAN % BIN
    counts = (spans[:, 1] - first - 1) // BIN + 1
    grid = first.repeat(counts) + BIN * (np.arange(counts.sum()) - (counts.cumsum() - counts).repeat(counts))
    start, end = cut_at(spans, np.concatenate([grid, runs, *gaps], axis=None)).T
    is_callable = inside(runs, start)
    plain, kept = is_callable.copy(), is_callable * sample.kept
    for gap, where in zip(sample.gaps, gaps, strict=True):
        within = inside(where, start)
        plain[within], kept[within] = False, gap.kept
    columns = {"callable": is_callable, "plain": plain, "kept": kept, "assessed": plain | (kept > 0)}
    return pd.DataFrame({"start": start, "end": end, **columns})


def _depths(sample: PowerInputs, depths: pd.DataFrame, runs: Spans, pieces: pd.DataFrame) -> dict[str, Floats]:
    """Each piece's `depth`, and the `lowest` in its row of `depths`; bins do not tell that.

    A row's mean includes its bases without reads; what it holds belongs to those in the callable runs, if it has any.
    """
    exact = "lowest_depth" in depths
    start = sample.places(depths, "start")
    order = np.argsort(start, kind="stable")
    depths, start = depths.iloc[order], start[order]
    cells = np.column_stack([start, sample.places(depths, "end") if exact else start + BIN])
    before = np.r_[0, np.cumsum(np.diff(runs))].repeat(2)[1:-1]  # callable bases before each edge of a run
    bases = np.diff(np.interp(cells, runs.ravel(), before))[:, 0] if len(runs) else np.zeros(len(cells))
    mean = depths["tumor_depth"].to_numpy(float)
    in_runs, elsewhere = mean * depths["bases"].to_numpy() / np.maximum(bases, 1), mean * (bases == 0)
    row = np.where(inside(cells, pieces["start"]), np.searchsorted(start, pieces["start"], "right") - 1, -1)
    return {
        "depth": np.where(pieces["callable"], np.append(in_runs, 0)[row], np.append(elsewhere, 0)[row]),
        "lowest": np.append(depths["lowest_depth"], 0.0)[row] if exact else np.full(len(row), np.nan),
    }
