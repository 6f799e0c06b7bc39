"""The odds of each allele's counts against the sample's own errors, from the error rates at its site."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from somacall.evidence import error_classes as classes
from somacall.evidence.error_classes import BASE_CLASSES, PER_STRAND
from somacall.evidence.error_counts import ErrorCounts
from somacall.evidence.events import LONG_INDEL
from somacall.evidence.support import ALT_SHIFT, COUNT_SHIFT, SITE_NAMES
from somacall.formats.kinds import STUTTER_FROM
from somacall.kernels import inline, kernel
from somacall.models.likelihoods import log_likelihood_ratio, own_qualities
from somacall.models.site_rates import fit_slips, fit_substitution_spreads, held_to_normal
from somacall.models.substitution_rates import (
    Floats,
    SubstitutionRates,
    as_read,
    fit_substitution_rates,
    group_of,
    substitution_rate,
)

# `count_odds` is the natural log of the odds at a mutation rate of one a Mb; the others are molecules and a rate.
ODDS_NAMES = ("count_odds", "expected_errors", "normal_error")
_NUMBERS = (
    *SITE_NAMES, "start", "end", "length", "hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth", "normal_alt",
    "normal_depth",
)  # fmt: skip
_ROW = np.dtype([*((name, "i8") for name in _NUMBERS), ("rival", "f8"), ("repeat_nearby", "f8")])
_SEVERAL_BASES = 0.1  # errors of several bases at once, or of a long indel, over those of one base or a short one
_LONG_REPEAT, _GERMLINE_RIVALS = 8, 0.3  # copies; the share of molecules with third alleles


class ErrorModel(NamedTuple):
    substitutions: SubstitutionRates
    substitution_spreads: Floats
    class_shares: Floats  # of the sample's bases, by base class
    slips: Floats  # log odds, by slip class
    slip_spreads: Floats

    @classmethod
    def fit(cls, cells: NDArray[np.int64], platform: str) -> "ErrorModel":
        """With no counts, the platform's usual rates."""
        counts = ErrorCounts.of(cells)
        bases = counts.bases.sum(0) + (np.arange(BASE_CLASSES) % PER_STRAND == classes.GOOD + 1)
        spreads = fit_substitution_spreads(counts)
        return cls(fit_substitution_rates(counts), spreads, bases / bases.sum(), *fit_slips(counts, platform))


@kernel
def _substitution_odds(model: ErrorModel, site: np.void, molecules: Floats, odds: Floats, own: Floats) -> None:
    """Fill in the odds of an error for the base classes that have molecules."""
    rates, count, good, sides, depth = model.substitutions, 0.0, 0.0, 0, 0.0
    own[:] = 0
    for number in range(BASE_CLASSES):
        if molecules[number, 0]:
            motif, alt = as_read(site["motif"] >> 2, site["motif"] & 3, number)
            slot, shown = 4 * (number >= PER_STRAND) + group_of(number), molecules[number, 1]
            own[slot, 0] += shown
            own[slot, 1] += molecules[number, 0] * rates.coarse[motif >> 4 & 3, alt, number % PER_STRAND]
            count, good = count + shown, good + shown * (number % classes.QUALITIES >= classes.GOOD)
            sides, depth = sides | (shown > 0) << classes.side_of(number), depth + molecules[number, 0]
    single = site["end"] - site["start"] == 1
    counted = single and not classes.looks_real(int(count), int(good), sides, int(depth))
    for number in range(BASE_CLASSES):
        if molecules[number, 0]:
            motif, alt = as_read(site["motif"] >> 2, site["motif"] & 3, number)
            slot = 4 * (number >= PER_STRAND) + group_of(number)
            rate = substitution_rate(rates, motif, alt, number, own[slot, 0] * counted, own[slot, 1])
            odds[number] = rate / (1 - rate) * (1 if single else _SEVERAL_BASES)


@kernel
def usual_rate(model: ErrorModel, motif: int, alt: int) -> float:
    """Of a substitution, over all the sample's bases."""
    total = 0.0
    for number, share in enumerate(model.class_shares):
        if share:
            read_motif, read_alt = as_read(motif, alt, number)
            total += share * substitution_rate(model.substitutions, read_motif, read_alt, number, 0.0, 0.0)
    return total


@inline
def _slip_class(site: np.void, before: int) -> int:
    """Of the step to the allele from one that gains `before` bases."""
    if not site["unit"]:
        return 0 if site["length"] < 0 else classes.CHANGES - 1
    base = site["motif"] >> 6 & 3 if site["length"] < 0 else site["motif"] & 3
    return classes.slip_class(site["unit"], site["tract"] + before, 0 < base < 3, site["length"] - before)


@kernel
def _slip_odds(model: ErrorModel, site: np.void, shown: float, depth: float) -> float:
    """Stutter comes from the reference's length, and from any commoner length that is no stutter itself."""
    odds = from_reference = math.exp(model.slips[_slip_class(site, 0)])
    if not site["unit"] or abs(site["length"]) >= max(LONG_INDEL, 4 * site["unit"]):
        odds = from_reference = odds * _SEVERAL_BASES
    for length, count in (
        (site["rival_length"], site["rival_count"]),
        (site["next_rival_length"], site["next_rival_count"]),
    ):
        if count > shown and site["tract"] >= site["unit"] and site["tract"] + length >= 0:
            base = site["motif"] >> 6 & 3
            its_own = math.exp(model.slips[classes.slip_class(site["unit"], site["tract"], 0 < base < 3, length)])
            if count > min(3 * its_own, 0.3) * depth:
                odds += count / depth * max(math.exp(model.slips[_slip_class(site, length)]) - from_reference, 0)
    return odds


@inline
def _respelled_stutter(model: ErrorModel, site: np.void) -> float:
    """A germline allele beside a long repeat is spelled anew for each length that the repeat stutters to."""
    its_own = site["unit"] and site["tract"] >= STUTTER_FROM * site["unit"]
    if its_own or not (site["repeat_nearby"] >= _LONG_REPEAT and site["rival"] >= _GERMLINE_RIVALS):
        return 0.0
    return site["rival"] * math.exp(model.slips[classes.slip_class(1, int(site["repeat_nearby"]), False, -1)])


@inline
def _mutability(site: np.void) -> float:
    """This very allele's share of a base's mutations of its kind. Polymerases slip in tumors as they do in PCR."""
    if not site["length"]:
        return 1 / 3 if site["end"] - site["start"] == 1 else 0.01
    if not site["unit"]:
        return 0.005
    copies, steps = site["tract"] // site["unit"], abs(site["length"]) // site["unit"]
    return 0.2 * 2 ** min(max(copies - 2, 0), 9) / min(steps, 4) ** 2


@kernel
def _weigh(
    tumor: ErrorModel, normal: ErrorModel, sites: NDArray[np.void], edges: NDArray[np.int32],
    entries: NDArray[np.uint32], out: Floats,
) -> None:  # fmt: skip
    molecules, odds = np.zeros((BASE_CLASSES, 2)), np.zeros(BASE_CLASSES)
    cells, own = np.empty((BASE_CLASSES + 1, 3)), np.empty((8, 2))
    for index, site in enumerate(sites):
        shown = depth = 0.0
        for entry in entries[edges[index] : edges[index + 1]]:
            number, count, is_alt = entry & (1 << ALT_SHIFT) - 1, entry >> COUNT_SHIFT, entry >> ALT_SHIFT & 1
            molecules[number, 0] += count
            molecules[number, 1] += count * is_alt
            depth, shown = depth + count, shown + count * is_alt
        if not depth:
            continue
        prior = math.log(_mutability(site) / 1e6)
        if site["length"]:
            spread, centre = tumor.slip_spreads[_slip_class(site, 0)], 0.0
            odds[:] = _slip_odds(tumor, site, shown, depth)
            in_normal = _slip_odds(normal, site, shown, depth) if site["normal_depth"] else 0.0
        else:
            motif, alt = site["motif"] >> 2, site["motif"] & 3
            spread = tumor.substitution_spreads[classes.SUBSTITUTIONS[motif, alt]]
            centre = -(spread**2) / 2
            _substitution_odds(tumor, site, molecules, odds, own)
            prior += own_qualities(tumor.class_shares, molecules)
            in_normal = usual_rate(normal, motif, alt) if site["normal_depth"] else 0.0
        forward = last = 0
        odds += _respelled_stutter(tumor, site)
        expected = 0.0
        for number in range(BASE_CLASSES):
            if molecules[number, 0]:
                cells[last, 0], cells[last, 1], cells[last, 2] = (
                    molecules[number, 0],
                    molecules[number, 1],
                    odds[number],
                )
                last, forward = last + 1, forward + (number < PER_STRAND)
                expected += molecules[number, 0] * odds[number] / (1 + odds[number])
                molecules[number, 0] = molecules[number, 1] = 0
        cells[last, 0], cells[last, 1], cells[last, 2] = site["normal_depth"], site["normal_alt"], in_normal
        out[0, index] = log_likelihood_ratio(site, cells, forward, last, centre, spread) + prior
        out[1, index], out[2, index] = expected, in_normal / (1 + in_normal)


@dataclass(frozen=True)
class SampleErrors:
    tumor: ErrorModel
    normal: ErrorModel  # the tumor's, where there is no normal

    @classmethod
    def fit(cls, cells: NDArray[np.int64], platform: str) -> "SampleErrors":
        """`cells` has a row for the tumor, and one for any normal."""
        models = [ErrorModel.fit(row, platform) for row in cells]
        tumor, normal = models[0], models[-1]
        return cls(tumor._replace(slips=held_to_normal(tumor.slips, normal.slips)), normal)

    def table(self, candidates: pa.Table) -> pd.DataFrame:
        """The candidates with ODDS_NAMES in place of their `support`. These are NaN where no molecule is."""
        sites, support = np.empty(len(candidates), _ROW), candidates["support"].combine_chunks()
        for name in _ROW.names or ():
            sites[name] = candidates[name].to_numpy() if name in candidates.column_names else 0
        out = np.full((len(ODDS_NAMES), len(candidates)), np.nan)
        _weigh(self.tumor, self.normal, sites, np.array(support.offsets), np.array(support.values), out)
        for name, values in zip(ODDS_NAMES, out.astype(np.float32), strict=True):
            candidates = candidates.append_column(name, pa.array(values))
        return candidates.drop_columns("support").to_pandas(use_threads=False)
