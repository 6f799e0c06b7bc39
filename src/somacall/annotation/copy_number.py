"""Copy number by gene: from the targets' depth ratios to each gene's status."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from somacall.annotation.copy_states import COPIES, copy_probabilities
from somacall.annotation.depth_ratios import Ratios, level_of, ratio_of
from somacall.annotation.depth_segments import mean_levels, segment, shared_error, tamed_levels
from somacall.verdict.depth import nearest_before
from somacall.verdict.grid import amount
from somacall.verdict.profile import Profile
from somacall.verdict.sex import Karyotype
from somacall.verdict.sites import CONTIG_SPAN, Floats, Ints

COLUMNS = ["copy_number_status", "copy_number", "log2_ratio", "changed_targets", "note"]
LEAST_TARGETS = 20  # on autosomes, to tell the usual depth
AMPLIFIED = 3.5  # copies above the ploidy
BEYOND_CAPTURE_BIAS = 3.0  # a ratio that no design of probes or primers gives a whole gene

_SURE, _LIKELY, _POSSIBLE = 0.8, 0.7, 0.1  # probabilities: for an amplification or deletion; another status; a note
_FOCAL_GENES = 2  # the genes of an assay that a tumor is expected to have deleted; or amplified
_GENES = 200, 4000  # an assay of fewer or more genes than this is taken to have their share of changed ones
_IN_PART = 0.1  # how much rarer a change of a lesser part of a gene is
_SCALE_ERROR, _GUESSED_SCALE_ERROR = 0.06, 0.12  # as a share of a level, with a purity and without
_OWN_SHARE, _OWN_PART, _DISAGREES = 2.0, 3.0, 3.0  # in standard errors, for a gene's own targets within a segment
_AT_EDGE = 3.0  # the log odds that a gene at a segment's edge belongs to it and not to the next
_LONE_TARGET = 6.0  # likewise
_VAGUE = 0.25  # with such an error, a segment at the usual depth could be amplified or deleted
_EVEN = 0.2  # the most bias of a library without capture
_BROAD = 0.03  # of the genome: no cell survives the loss of both copies of so much
_PLAIN_LOSS = 0.88
_USUAL_PURITY, _LEAST_GUESSED_PURITY = 0.5, 0.35
_TELLING_CALLS = 3
_INTO_DELETED = 0.4  # of the way from one copy to none
_BALANCED, _BELOW_BROAD = 3.0, 0.12  # log odds, and a difference of ratios
_SNP_DEPTH, _MOST_PER_SNP = 100, 5.0  # reference bias limits what one SNP can say
_LAST_TARGET = 200  # bases; segments know only where their targets start
_DOMINANT = 0.3  # of the weight in the usual depth: such a gene would be compared with itself
_LOWEST_RATIO = 2**-7


@dataclass(frozen=True)
class Tumor:
    """What `classify` knows of it."""

    lengths: dict[str, int]
    profile: Profile
    somatic_vafs: Floats

    @property
    def karyotype(self) -> Karyotype:
        return replace(Karyotype.of(pd.Index(self.lengths), self.lengths), sex=self.profile.sex)

    def on_axis(self, place: Ints) -> Ints:
        """The profile numbers the contigs in its own way."""
        numbers = pd.Index(self.lengths).get_indexer(self.profile.karyotype.contigs)
        return numbers[place // CONTIG_SPAN] * CONTIG_SPAN + place % CONTIG_SPAN


@dataclass(frozen=True)
class _Scale:
    """Between depth ratios and the tumor's copies."""

    purity: float
    ploidy: float
    usual: float  # copies in the sample's average cell, at a ratio of 1
    one_copy: float  # the lowest ratio of an autosome that still has a copy

    def copies(self, ratio: Floats, germline: Ints) -> Floats:
        return (ratio * self.usual / 2 - 1 + self.purity) * germline / self.purity

    def ratio(self, copies: Ints | float, germline: Ints) -> Floats:
        return amount(self.purity, copies, germline) * 2 / (germline * self.usual)


def _median(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))


def _broad_loss(tumor: Tumor, segments: pd.DataFrame) -> float:
    """The ratio of the deepest loss that is too long to be of both copies; 1 if there is none."""
    assayed = np.array(list(tumor.lengths.values()))[np.unique(segments["first"] // CONTIG_SPAN)].sum()
    segments = segments.sort_values("level")
    broad = (segments["last"] - segments["first"]).cumsum() >= _BROAD * assayed
    return float(ratio_of(segments.loc[broad, "level"].to_numpy().min(initial=0)))


def _scale(tumor: Tumor, autosomes: pd.DataFrame, broad: float) -> _Scale:
    """Without a purity the genome is taken to be diploid, with the purity that broad losses or mutations suggest."""
    profile, signs = tumor.profile, [2 - 2 * broad] * (broad < _PLAIN_LOSS)
    if not profile.purity:
        signs += [2 * float(np.quantile(tumor.somatic_vafs, 0.75))] if len(tumor.somatic_vafs) >= _TELLING_CALLS else []
        purity = float(np.clip(max(signs, default=_USUAL_PURITY), _LEAST_GUESSED_PURITY, 1))
        return _Scale(purity, 2, 2, 1 - purity / 2 if signs else 0.5)
    usual = 2.0
    if profile.pieces is not None and profile.fit.states is not None:
        starts = tumor.on_axis(profile.pieces.start)
        row = nearest_before(np.sort(starts), autosomes["place"].to_numpy())
        copies = np.append(profile.fit.states.total[np.argsort(starts)], np.nan)[row]
        ratio = ratio_of(autosomes.groupby("segment")["level"].transform("mean").to_numpy())
        usual = float(np.nanmedian(amount(profile.purity, copies) / ratio.clip(_LOWEST_RATIO)))
    return _Scale(profile.purity, profile.ploidy or 2, usual, min((2 - profile.purity) / usual, broad))


def _balance(tumor: Tumor, segments: pd.DataFrame) -> Floats:
    """The log odds that each segment's heterozygous SNPs are even, as in the normal cells that outlast a deletion,
    and not as uneven as the loss of one copy in two would leave them: at the purity, or else at that depth."""
    snps = tumor.profile.heterozygous
    place = tumor.on_axis(snps.place)
    row = np.searchsorted(segments["first"], place, "right") - 1
    within = (row >= 0) & (place <= segments["last"].to_numpy()[row] + _LAST_TARGET)
    purity = tumor.profile.purity
    ratio = np.full(len(row), 1 - purity / 2) if purity else ratio_of(segments["level"].to_numpy())[row]
    lost = 2 - 1 / ratio.clip(0.52, 1)
    ref, alt = (counts * np.minimum(_SNP_DEPTH / snps.tumor.depth.clip(1), 1) for counts in vars(snps.tumor).values())
    uneven = np.logaddexp(*(one * np.log(lost) + other * np.log(2 - lost) for one, other in ((ref, alt), (alt, ref))))
    odds = (np.log(2) - uneven).clip(-_MOST_PER_SNP, _MOST_PER_SNP)
    return np.bincount(row[within], odds[within], len(segments)).astype(float)


def _judge_segments(segments: pd.DataFrame, tumor: Tumor, scale: _Scale, broad: float, genes: int) -> pd.DataFrame:
    """Each one's `status`, the level `expected` of its likely copies, and whether it `may_be` deleted or amplified."""
    germline, ratio = segments["germline"].to_numpy(), ratio_of(segments["level"].to_numpy())
    ratios, step = scale.ratio(COPIES, germline[:, None]), 2 * scale.purity / (germline * scale.usual)
    high = scale.ploidy + AMPLIFIED <= COPIES
    focal = np.where(high, 1 / max(high.sum(), 1), np.where(scale.ploidy + 1 >= COPIES, 1, 0.5))
    focal = np.outer(np.where(segments["whole"], 1, _IN_PART), focal * _FOCAL_GENES / np.clip(genes, *_GENES))
    scale_error = _SCALE_ERROR if tumor.profile.purity else _GUESSED_SCALE_ERROR
    segments = segments.assign(balance=np.where(germline == 2, _balance(tumor, segments), 0))
    chances = copy_probabilities(segments, level_of(ratios), focal, scale.ploidy, scale_error)
    lost, gained = ((chances * (sign * (ratios - 1) >= step[:, None] / 2)).sum(axis=1) for sign in (-1, 1))

    one_copy = np.where(germline == 2, scale.one_copy, ratios[:, 1])
    deleted = (chances[:, 0] >= _SURE) & (ratio < np.maximum(one_copy - _INTO_DELETED * step, one_copy / 2))
    doubtful = (lost >= _LIKELY) & (ratio < broad - _BELOW_BROAD) & (not tumor.profile.purity)
    below = segments["level"] + _OWN_SHARE * segments["error"] < level_of(broad)
    deleted |= doubtful & below & (segments["balance"] > _BALANCED)
    amplified = chances[:, scale.ploidy + AMPLIFIED - 1 <= COPIES].sum(axis=1) >= _SURE
    amplified &= ratio >= scale.ratio(scale.ploidy + AMPLIFIED, germline)
    several = segments["targets"] > 1
    states = {
        "amplified": amplified & several,
        "deleted": deleted & several,
        "unknown": amplified | deleted,
        "gained": gained >= _LIKELY,
        "lost": lost >= _LIKELY,
        "neutral": (1 - lost - gained >= _LIKELY) & (segments["error"] <= _VAGUE),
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


def _statuses(parts: pd.DataFrame) -> np.ndarray:
    """Of each gene's part of each segment. The segment decides, if the part's own targets bear it out."""
    status, own, error = parts["status"], parts["own_level"], parts["own_error"]
    sign, focal = np.sign(parts["level"]), status.isin(["amplified", "deleted"])
    most = sign * own > _OWN_SHARE * error
    lesser = (sign * (own - parts["milder"]) > _OWN_PART * error) & (parts["targets"] > 1)
    borne_out = np.where(parts["share"] >= 0.5, most & parts["belongs"], lesser)
    borne_out &= (status != "deleted") | (parts["coding"] & ~parts["on_y"])  # many tumors lose all of Y
    apart = np.abs(ratio_of(own) - ratio_of(parts["expected"])) > parts["step"] / 2
    disagrees = apart & (np.abs(own - parts["expected"]) > _DISAGREES * error)
    return np.select(
        [focal & borne_out, np.where(focal, ~most, disagrees), focal],
        [status, "unknown", np.where(sign > 0, "gained", "lost")],
        status,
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
    targets["level"] = level_of(targets.pop("ratio").to_numpy() / max(usual, _LOWEST_RATIO))
    tamed = tamed_levels(targets)
    stray = np.abs(targets["level"] - tamed) * np.sqrt(weight) > _LONE_TARGET
    return targets.assign(level=tamed, stray=stray, autosomal=autosomal)


def _of_one_sex(
    place: Ints, ratios: Ratios, members: pd.DataFrame, tumor: Tumor, karyotype: Karyotype, biased: bool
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
    segments["whole"] = segments.index.isin(parts.loc[parts["share"] >= 0.5, "segment"])

    broad = _broad_loss(tumor, segments[karyotype.autosomal(segments["first"].to_numpy())])
    scale = _scale(tumor, autosomes, broad)
    judged = _judge_segments(segments, tumor, scale, broad, len(whole_genes))
    parts = parts.join(judged.join(segments[["level", "error", "germline"]]), on="segment")
    parts["status"] = _beyond_bias(parts) if biased else _statuses(parts)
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
    found = _of_one_sex(place, ratios, members, tumor, tumor.karyotype, biased)
    on_x = members.loc[tumor.karyotype.on_x_proper(place[members["target"]]), "gene"]
    if tumor.profile.sex or on_x.empty:
        return found
    male = _of_one_sex(place, ratios, members, tumor, replace(tumor.karyotype, sex="XY"), biased).reindex(found.index)
    on_x = found.index.isin(on_x)
    differs = on_x & (male["copy_number_status"] != found["copy_number_status"])
    found.loc[on_x, "copy_number"] = np.nan
    found.loc[differs, ["copy_number_status", "changed_targets", "note"]] = "unknown", np.nan, "it depends on --sex"
    return found
