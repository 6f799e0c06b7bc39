"""Copy number by gene: from the targets' depth ratios to each gene's status."""

from dataclasses import replace

import numpy as np
import pandas as pd

from somacall.annotation.copy_scale import LOWEST_RATIO, Scale, TumorFacts, broad_loss, scale_of, snp_balance
from somacall.annotation.copy_states import COPIES, copy_probabilities
from somacall.annotation.depth_ratios import Ratios, level_of, ratio_of
from somacall.annotation.depth_segments import mean_levels, segment, shared_error, tamed_levels
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import Floats, Ints

COLUMNS = ["copy_number_status", "copy_number", "log2_ratio", "changed_targets", "note"]
LEAST_TARGETS = 20  # on autosomes, to tell the usual depth
AMPLIFIED = 3.5  # copies above the ploidy
_LEAST_AMPLIFIED = 1.4  # a lower ratio would be an amplification only at a purity too low to be trusted
_LONGEST_DELETION, _SEVERAL_GENES = 20_000_000, 3  # cells do not survive the loss of every copy of more
BEYOND_CAPTURE_BIAS = 3.0  # a ratio that no design of probes or primers gives a whole gene

_SURE, _LIKELY, _POSSIBLE = 0.8, 0.7, 0.1  # probabilities: for an amplification or deletion; another status; a note
_FOCAL_GENES = 2  # the genes of an assay that a tumor is expected to have deleted; or amplified
_GENES = 200, 4000  # an assay of fewer or more genes than this is taken to have their share of changed ones
_IN_PART = 0.1  # how much rarer a change of a lesser part of a gene is
_SCALE_ERROR, _GUESSED_SCALE_ERROR = 0.06, 0.12  # as a share of a level, with a purity and without
_OWN_SHARE, _OWN_PART, _DISAGREES = 2.0, 3.0, 3.0  # in standard errors, for a gene's own targets within a segment
_AT_EDGE = 3.0  # the log odds that a gene at a segment's edge belongs to it and not to the next
_LONE_TARGET = 6.0  # likewise
_NEAR = 1.5  # copies: a segment that looks further from the usual is not called neutral, however uncertain it is
_VAGUE = 0.25  # with such an error, a segment at the usual depth could be amplified or deleted
_EVEN = 0.2  # the most bias of a library without capture
_INTO_DELETED = 0.4  # of the way from one copy to none
_BALANCED, _BELOW_BROAD = 3.0, 0.12  # log odds, and a difference of ratios
_X_GENES, _OTHER_SEX = 3, 0.6  # if most of so many genes on X have moved by this log2 ratio, the sex may be why
_UNKNOWN = {"copy_number_status": "unknown", "copy_number": np.nan, "changed_targets": np.nan}
_DOMINANT = 0.3  # of the weight in the usual depth: such a gene would be compared with itself


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _judge_segments(segments: pd.DataFrame, tumor: TumorFacts, scale: Scale, broad: float, genes: int) -> pd.DataFrame:
    """Each one's `status`, the level `expected` of its likely copies, and whether it `may_be` deleted or amplified."""
    germline, ratio = segments["germline"].to_numpy(), ratio_of(segments["level"].to_numpy())
    ratios, step = scale.ratio(COPIES, germline[:, None]), 2 * scale.purity / (germline * scale.usual)
    high = scale.ploidy + AMPLIFIED <= COPIES
    focal = np.where(high, 1 / max(high.sum(), 1), np.where(scale.ploidy + 1 >= COPIES, 1, 0.5))
    focal = np.outer(np.where(segments["whole"], 1, _IN_PART), focal * _FOCAL_GENES / np.clip(genes, *_GENES))
    scale_error = _SCALE_ERROR if tumor.profile.purity else _GUESSED_SCALE_ERROR
    segments = segments.assign(balance=np.where(germline == 2, snp_balance(tumor, segments), 0))
    chances = copy_probabilities(segments, level_of(ratios), focal, scale.ploidy, scale_error)
    lost, gained = ((chances * (sign * (ratios - 1) >= step[:, None] / 2)).sum(axis=1) for sign in (-1, 1))

    one_copy = np.where(germline == 2, scale.one_copy, ratios[:, 1])
    deleted = (chances[:, 0] >= _SURE) & (ratio < np.maximum(one_copy - _INTO_DELETED * step, one_copy / 2))
    doubtful = (lost >= _LIKELY) & (ratio < broad - _BELOW_BROAD) & (not tumor.profile.purity)
    below = segments["level"] + _OWN_SHARE * segments["error"] < level_of(broad)
    deleted |= doubtful & below & (segments["balance"] > _BALANCED)
    deleted &= (segments["last"] - segments["first"] <= _LONGEST_DELETION) | (segments["genes"] < _SEVERAL_GENES)
    amplified = chances[:, scale.ploidy + AMPLIFIED - 1 <= COPIES].sum(axis=1) >= _SURE
    amplified &= ratio >= scale.ratio(scale.ploidy + AMPLIFIED, germline).clip(_LEAST_AMPLIFIED)
    several = segments["targets"] > 1
    states = {
        "amplified": amplified & several,
        "deleted": deleted & several,
        "unknown": amplified | deleted,
        "gained": gained >= _LIKELY,
        "lost": lost >= _LIKELY,
        "neutral": (1 - lost - gained >= _LIKELY) & (segments["error"] <= _VAGUE) & (abs(ratio - 1) < _NEAR * step),
    }
    may_be = {"deleted": doubtful | (chances[:, 0] >= _POSSIBLE), "amplified": chances @ high >= _POSSIBLE}
    columns = {
        "status": np.select(list(states.values()), list(states), "unknown"),
        "may_be": np.select(list(may_be.values()), list(may_be), ""),
        "expected": (chances * level_of(ratios)).sum(axis=1),
        "milder": level_of(np.where(ratio < 1, one_copy, scale.ratio(scale.ploidy + 2, germline))),
        "step": step,
    }
    return pd.DataFrame(columns, segments.index)


def _belongs(parts: pd.DataFrame, segments: pd.DataFrame) -> pd.Series:
    """Whether a part is surely in its segment: a short gene beside a changed one may have been drawn in by chance."""
    own, sure = segments.loc[parts["segment"]].set_axis(parts.index), pd.Series(True, parts.index)
    for edge, shift in (("first", 1), ("last", -1)):
        outside = segments["level"].shift(shift).to_numpy()[parts["segment"]]
        odds = (parts["own_level"] - outside) ** 2 - (parts["own_level"] - own["level"]) ** 2
        sure &= (parts[edge] != own[edge]) | ~(odds < 2 * _AT_EDGE * parts["own_error"] ** 2)
    return sure | (2 * parts["targets"] > own["targets"])


def _judge_parts(parts: pd.DataFrame) -> pd.DataFrame:
    """The `status` and `may_be` of each gene's part of each segment.

    The segment decides, if the part's own targets bear it out.
    """
    status, own, error = parts["status"], parts["own_level"], parts["own_error"]
    sign, focal = np.sign(parts["level"]), status.isin(["amplified", "deleted"])
    most = sign * own > _OWN_SHARE * error
    lesser = (sign * (own - parts["milder"]) > _OWN_PART * error) & (parts["targets"] > 1)
    borne_out = np.where(parts["share"] >= 0.5, most & parts["belongs"], lesser)
    borne_out &= (status != "deleted") | (parts["coding"] & ~parts["on_y"])  # many tumors lose all of Y
    apart = np.abs(ratio_of(own) - ratio_of(parts["expected"])) > parts["step"] / 2
    disagrees = apart & (np.abs(own - parts["expected"]) > _DISAGREES * error)
    further = disagrees & status.isin(["gained", "lost"]) & (sign * (own - parts["expected"]) > 0)
    suspect = further & (sign * (own - parts["milder"]) > 0)
    states = [status, "unknown", np.where(sign > 0, "gained", "lost")]
    return parts.assign(
        status=np.select([focal & borne_out, np.where(focal, ~most, disagrees & ~further), focal], states, status),
        may_be=parts["may_be"].mask(suspect, np.where(sign > 0, "amplified", "deleted")),
    )


def _beyond_bias(parts: pd.DataFrame) -> np.ndarray:
    lower = np.minimum(parts["level"] - _OWN_SHARE * parts["error"], parts["own_level"] - parts["own_error"])
    whole = (parts["share"] >= 0.5) & (parts["targets"] > 1)
    return np.where((lower > level_of(BEYOND_CAPTURE_BIAS)) & whole, "amplified", "unknown")


def _segmented(place: Ints, ratios: Ratios, members: pd.DataFrame, karyotype: Karyotype) -> pd.DataFrame:
    """The usable targets, each with its segment and its level against the usual depth of the autosomes."""
    germline = karyotype.germline_copies(place)
    ratio = ratios.ratio * (1 if ratios.normalised_by == "normal" else 2 / np.maximum(germline, 1))
    targets = pd.DataFrame({"place": place, "germline": germline, "weight": 1 / ratios.variance, "ratio": ratio})
    own = members.assign(size=members.groupby("gene")["target"].transform("size")).groupby("target")
    own = own[["gene", "size"]].max().reindex(targets.index, fill_value=-1)
    # A long gene weighs more than a short one in what is usual, but not by its length.
    targets = targets.assign(vote=own["size"].abs() ** -0.5, level=level_of(ratio))[(germline > 0) & ~np.isnan(ratio)]
    place, level, weight, copies = (targets[name].to_numpy() for name in ("place", "level", "weight", "germline"))
    targets["segment"] = segment(place, level, 1 / weight, copies, np.diff(own["gene"][targets.index], prepend=0) != 0)
    smooth = mean_levels(targets.assign(level=tamed_levels(targets)), ["segment"])["level"].to_numpy()
    autosomal = karyotype.autosomal(place)
    usual = _median(ratio_of(smooth[targets["segment"][autosomal]]), targets["vote"][autosomal])
    targets["level"] = level_of(targets.pop("ratio").to_numpy() / max(usual, LOWEST_RATIO))
    tamed = tamed_levels(targets)
    stray = np.abs(targets["level"] - tamed) * np.sqrt(weight) > _LONE_TARGET
    return targets.assign(level=tamed, stray=stray, autosomal=autosomal)


def _of_one_sex(
    place: Ints, ratios: Ratios, members: pd.DataFrame, tumor: TumorFacts, karyotype: Karyotype, biased: bool
) -> pd.DataFrame:
    targets, purity = _segmented(place, ratios, members, karyotype), tumor.profile.purity
    members, autosomes = members.join(targets, on="target", how="inner"), targets[targets["autosomal"]]
    if members.empty:
        return pd.DataFrame(columns=COLUMNS)
    whole_genes = mean_levels(members, ["gene"])
    error = shared_error(whole_genes, ratios.bias)
    segments = mean_levels(targets, ["segment"], error).join(targets.groupby("segment")["germline"].first())
    parts = mean_levels(members, ["gene", "segment"], error)[["targets", "first", "last", "level", "error"]]
    facts = members.groupby(["gene", "segment"])["coding"].any()
    parts = parts.rename(columns={"level": "own_level", "error": "own_error"}).join(facts).reset_index()
    parts["share"] = parts["targets"] / parts.groupby("gene")["targets"].transform("sum")
    parts["on_y"] = karyotype.on("Y", parts["first"].to_numpy())
    parts["belongs"] = _belongs(parts, segments)
    segments["genes"] = np.bincount(parts["segment"], minlength=len(segments))
    segments["whole"] = segments.index.isin(parts.loc[parts["share"] >= 0.5, "segment"])

    broad = broad_loss(tumor, segments[karyotype.autosomal(segments["first"].to_numpy())])
    scale = scale_of(tumor, autosomes, broad)
    judged = _judge_segments(segments, tumor, scale, broad, len(whole_genes))
    parts = parts.join(judged.join(segments[["level", "error", "germline"]]), on="segment")
    parts = parts.assign(status=_beyond_bias(parts)) if biased else _judge_parts(parts)
    parts["focal"] = parts["status"].isin(["amplified", "deleted"])
    genes = parts.sort_values(["focal", "share"]).drop_duplicates("gene", keep="last").set_index("gene").sort_index()
    dominant = members.groupby("gene")["vote"].sum() > _DOMINANT * autosomes["vote"].sum()
    status = genes["status"].mask(dominant & ~genes["focal"], "unknown")
    known = status != "unknown"
    ratio = ratio_of(genes["level"].where(known, whole_genes["level"]).to_numpy())
    may_be = parts.groupby("gene")["may_be"].max().mask(genes["focal"], "")
    stray = members.groupby("gene")["stray"].any() | (may_be != "")
    notes = {
        "capture bias could explain its depth": biased & ~known,
        "it is too much of the assay to be compared with the rest": dominant & ~known,
        "only in part": genes["focal"] & (genes["share"] < 0.75),
        "both copies may be lost": (may_be == "deleted") & (status != "neutral"),
        "it may be amplified": (may_be == "amplified") & (status != "neutral"),
        "its depth is too uncertain": ~known,
        "a target's depth is far from the rest": stray & ~genes["focal"],
    }  # fmt: skip
    columns = (
        status,
        np.where(known & bool(purity), scale.copies(ratio, genes["germline"].to_numpy()).clip(0), np.nan).round(1),
        np.log2(ratio.clip(LOWEST_RATIO)).round(2) + 0.0,
        genes["targets"].where(known & (status != "neutral")),
        np.select(list(notes.values()), list(notes), ""),
    )
    return pd.DataFrame(dict(zip(COLUMNS, columns, strict=True)), genes.index)


def is_biased(ratios: Ratios, assay: str) -> bool:
    """Whether nothing cancels the differences between targets."""
    return not ratios.normalised_by and (assay != "wgs" or ratios.bias > _EVEN)


def gene_copy_numbers(
    place: Ints, ratios: Ratios, members: pd.DataFrame, tumor: TumorFacts, biased: bool
) -> pd.DataFrame:
    """COLUMNS, for the genes that have a usable target. `place` is each target's, on one axis.

    `members` pairs each `gene` with each `target` of it, and says whether that one is `coding`.
    Where the sex is not known, a status must hold for either.
    """
    found = _of_one_sex(place, ratios, members, tumor, tumor.karyotype, biased)
    on_x = members.loc[tumor.karyotype.on_x_proper(place[members["target"]]), "gene"]
    on_x = found.index.isin(on_x)
    doubts = {}
    if on_x.any() and not tumor.profile.sex:
        male = _of_one_sex(place, ratios, members, tumor, replace(tumor.karyotype, sex="XY"), biased)
        doubts["it depends on --sex"] = male["copy_number_status"].reindex(found.index) != found["copy_number_status"]
        found.loc[on_x, "copy_number"] = np.nan
    shift = found.loc[on_x, "log2_ratio"].astype(float)
    if len(shift) >= _X_GENES and abs(shift.median()) > _OTHER_SEX:
        alike = found["copy_number_status"].isin(["amplified", "deleted"])
        alike &= (found["log2_ratio"] - shift.median()).abs() < _OTHER_SEX
        doubts["all of X has changed, as with a wrong sex or a normal of the other sex"] = alike
    for note, doubted in doubts.items():
        found.loc[on_x & doubted, [*_UNKNOWN, "note"]] = [*_UNKNOWN.values(), note]
    return found
