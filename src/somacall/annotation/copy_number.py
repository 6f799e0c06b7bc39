"""Copy number by gene: from the targets' depth ratios to each gene's status."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.annotation.depth_ratios import Ratios, level_of, ratio_of
from somacall.annotation.depth_segments import segment
from somacall.verdict.depth import nearest_before
from somacall.verdict.grid import amount
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints, places

COLUMNS = ["copy_number_status", "copy_number", "log2_ratio", "changed_targets", "note"]
LEAST_TARGETS = 20  # on autosomes, to tell the usual depth
AMPLIFIED = 3.5  # copies above the ploidy
BEYOND_CAPTURE_BIAS = 3.0  # a ratio that no design of probes or primers gives a whole gene

# In standard errors: a change from the usual depth; and an amplification or deletion from the next milder state.
_CHANGED, _BEYOND_MILDER = 3.5, 2.0
_OWN_SHARE, _IN_PART, _DISAGREES = 2.5, 3.5, 4.5  # likewise, for a gene's own targets within a segment
_GENE_ERROR, _GENE_BIAS = 0.03, 0.3  # what no number of targets averages out: at least, and of one target's bias
_VAGUE = 0.25  # with such an error, a segment at the usual depth could be amplified or deleted
_EVEN = 0.2  # the most bias of a library without capture
_BROAD = 0.03  # of the genome: no cell survives the loss of both copies of so much
_PLAIN_LOSS = 0.88
_USUAL_PURITY = 0.5
_DOMINANT = 0.3  # of the weight in the usual depth: such a gene would be compared with itself
_LOWEST_RATIO = 2**-7


@dataclass(frozen=True)
class Tumor:
    """What `classify` knows of it."""

    lengths: dict[str, int]
    purity: float | None = None
    ploidy: float | None = None
    sex: str | None = None
    segments: pd.DataFrame | None = None  # chrom, start and copy_number, as fitted with the purity

    @property
    def karyotype(self) -> Karyotype:
        return replace(Karyotype.of(pd.Index(self.lengths), self.lengths), sex=self.sex)


@dataclass(frozen=True)
class _Scale:
    """Between depth ratios and the tumor's copies."""

    purity: float
    ploidy: float
    usual: float  # copies in the sample's average cell, at a ratio of 1
    one_copy: float  # the lowest ratio of an autosome that still has a copy

    def copies(self, ratio: Floats, germline: Ints) -> Floats:
        return (ratio * self.usual / 2 - 1 + self.purity) * germline / self.purity

    def ratio(self, copies: float, germline: Ints) -> Floats:
        return amount(self.purity, copies, germline) * 2 / (germline * self.usual)


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _means(targets: pd.DataFrame, by: list[str], error: float) -> pd.DataFrame:
    """Of each group of targets: their number and weight, their mean level and its error."""
    sums = targets.assign(total=targets["level"] * targets["weight"], targets=1).groupby(by)
    sums = sums[["targets", "weight", "total"]].sum()
    return sums.assign(level=sums["total"] / sums["weight"], error=np.sqrt(1 / sums["weight"] + error**2))


def _scale(tumor: Tumor, autosomes: pd.DataFrame, segments: pd.DataFrame) -> _Scale:
    """Without a purity, the deepest of the broad losses is taken for that of one copy in two."""
    assayed = sum(np.array(list(tumor.lengths.values()))[np.unique(autosomes["place"] // CONTIG_SPAN)])
    ratio = ratio_of(segments["level"].to_numpy())
    span = autosomes.groupby("segment")["place"].agg(["min", "max"]).diff(axis=1)["max"]
    span = span.iloc[np.argsort(ratio[span.index])]
    broad = min(ratio[span.index[span.cumsum() >= _BROAD * assayed]], default=1)
    if not tumor.purity:
        lost = broad < _PLAIN_LOSS
        return _Scale(min(2 - 2 * broad, 1) if lost else _USUAL_PURITY, 2, 2, broad if lost else 0.5)
    usual, fitted = 2.0, tumor.segments
    if fitted is not None and fitted["copy_number"].notna().any():
        starts = places(tumor.karyotype.contigs, fitted["chrom"], fitted["start"])
        row = nearest_before(np.sort(starts), autosomes["place"].to_numpy())
        copies = np.append(fitted["copy_number"].to_numpy(float)[np.argsort(starts)], np.nan)[row]
        usual = float(np.nanmedian(amount(tumor.purity, copies) / ratio[autosomes["segment"]].clip(_LOWEST_RATIO)))
    return _Scale(tumor.purity, tumor.ploidy or 2, usual, min((2 - tumor.purity) / usual, broad))


def _statuses(parts: pd.DataFrame, scale: _Scale) -> np.ndarray:
    """Of each gene's part of each segment. The segment decides, if the part's own targets bear it out."""
    level, error, own, own_error = (parts[name].to_numpy() for name in ("level", "error", "own_level", "own_error"))
    germline, whole = parts["germline"].to_numpy(), parts["share"].to_numpy() >= 0.5
    ratio, step = ratio_of(level), 2 * scale.purity / (germline * scale.usual)
    changed = np.abs(level) > _CHANGED * error

    def beyond(milder: Floats, sign: int) -> np.ndarray:
        own_part = np.where(whole, sign * own > _OWN_SHARE * own_error, sign * (own - milder) > _IN_PART * own_error)
        return changed & (sign * (level - milder) > _BEYOND_MILDER * error) & own_part

    one_copy = np.where(germline == 2, scale.one_copy, scale.ratio(1, germline))
    deleted = (ratio < np.maximum(one_copy - step / 2, one_copy / 2)) & beyond(level_of(one_copy), -1)
    amplified = ratio >= scale.ratio(scale.ploidy + AMPLIFIED, germline)
    amplified &= beyond(level_of(scale.ratio(scale.ploidy + 2, germline)), 1)
    moved = np.abs(ratio - 1) >= step / 2
    states = {
        "amplified": amplified,
        "deleted": deleted & parts["coding"] & ~parts["on_y"],  # many tumors lose all of Y
        "unknown": (np.abs(own - level) > _DISAGREES * own_error) | (~changed & (moved | (error > _VAGUE))),
        "gained": moved & (ratio > 1),
        "lost": moved,
    }
    return np.select(list(states.values()), list(states), "neutral")


def _beyond_bias(parts: pd.DataFrame) -> np.ndarray:
    lower = np.minimum(parts["level"] - _BEYOND_MILDER * parts["error"], parts["own_level"] - parts["own_error"])
    return np.where((lower > level_of(BEYOND_CAPTURE_BIAS)) & (parts["share"] >= 0.5), "amplified", "unknown")


def _of_one_sex(place: Ints, ratios: Ratios, members: pd.DataFrame, tumor: Tumor, biased: bool) -> pd.DataFrame:
    germline = tumor.karyotype.germline_copies(place)
    ratio = ratios.ratio * (1 if ratios.normalised_by == "normal" else 2 / np.maximum(germline, 1))
    # A long gene weighs more than a short one in what is usual, but not by its length.
    size = members.groupby("gene")["target"].transform("size").groupby(members["target"]).max()
    targets = pd.DataFrame({"place": place, "germline": germline, "weight": 1 / ratios.variance, "ratio": ratio})
    targets = targets.assign(vote=size.reindex(targets.index, fill_value=1) ** -0.5)[(germline > 0) & ~np.isnan(ratio)]
    targets["level"], autosomal = level_of(targets["ratio"].to_numpy()), tumor.karyotype.autosomal(targets["place"])
    place, level, weight, copies = (targets[name].to_numpy() for name in ("place", "level", "weight", "germline"))
    targets["segment"] = segment(place, level, 1 / weight, copies)
    error = float(np.hypot(_GENE_ERROR, _GENE_BIAS * ratios.bias))
    smooth = _means(targets, ["segment"], error)["level"].to_numpy()[targets["segment"]]
    usual = max(_median(ratio_of(smooth[autosomal]), targets["vote"][autosomal]), _LOWEST_RATIO)
    targets["level"] = level_of(targets["ratio"].to_numpy() / usual)
    segments = _means(targets, ["segment"], error)
    scale = _scale(tumor, targets[autosomal], segments)

    members = members.join(targets, on="target", how="inner")
    own = _means(members, ["gene", "segment"], error).rename(columns={"level": "own_level", "error": "own_error"})
    facts = members.groupby(["gene", "segment"]).agg({"coding": "any", "germline": "first", "place": "first"})
    parts = own.join(facts).reset_index().join(segments[["level", "error"]], on="segment")
    parts["share"] = parts["targets"] / parts.groupby("gene")["targets"].transform("sum")
    parts["on_y"] = tumor.karyotype.on("Y", parts["place"].to_numpy())
    parts["status"] = _beyond_bias(parts) if biased else _statuses(parts, scale)
    parts["focal"] = parts["status"].isin(["amplified", "deleted"])
    genes = parts.sort_values(["focal", "share"]).drop_duplicates("gene", keep="last").set_index("gene")
    dominant = members.groupby("gene")["vote"].sum()[genes.index] > _DOMINANT * targets["vote"][autosomal].sum()
    status = genes["status"].mask(dominant & ~genes["focal"], "unknown")
    known, unsure = status != "unknown", not tumor.purity and not biased
    ratio = ratio_of(genes["level"].where(known, _means(members, ["gene"], error)["level"]).to_numpy())
    notes = {
        "capture bias could explain its depth": biased & ~known,
        "it is too much of the assay to be compared with the rest": dominant & ~known,
        "its depth is too uncertain": ~known,
        "only in part": genes["focal"] & (genes["share"] < 0.75),
        "if the purity is low, both copies may be lost": unsure & (status == "lost") & (ratio < scale.one_copy + 0.3)
        & (scale.one_copy == 0.5),
    }  # fmt: skip
    columns = (
        status,
        np.where(known & bool(tumor.purity), scale.copies(ratio, genes["germline"].to_numpy()).clip(0), np.nan).round(
            1
        ),
        np.log2(ratio.clip(_LOWEST_RATIO)).round(2) + 0.0,
        genes["targets"].where(known & (status != "neutral")),
        np.select(list(notes.values()), list(notes), ""),
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), genes.index)


def is_biased(ratios: Ratios, assay: str) -> bool:
    """Whether nothing cancels the differences between targets."""
    return not ratios.normalised_by and (assay != "wgs" or ratios.bias > _EVEN)


def gene_copy_numbers(place: Ints, ratios: Ratios, members: pd.DataFrame, tumor: Tumor, biased: bool) -> pd.DataFrame:
    """COLUMNS, for the genes that have a usable target. `place` is each target's, on one axis.

    `members` pairs each `gene` with each `target` of it, and says whether that one is `coding`.
    Where the sex is not known, a status must hold for either.
    """
    found = _of_one_sex(place, ratios, members, tumor, biased)
    on_x = members.loc[tumor.karyotype.on_x_proper(place[members["target"]]), "gene"]
    if tumor.sex or on_x.empty:
        return found
    male = _of_one_sex(place, ratios, members, replace(tumor, sex="XY"), biased).reindex(found.index)
    on_x = found.index.isin(on_x)
    differs = on_x & (male["copy_number_status"] != found["copy_number_status"])
    found.loc[on_x, "copy_number"] = np.nan
    found.loc[differs, ["copy_number_status", "changed_targets", "note"]] = "unknown", np.nan, "it depends on --sex"
    return found
