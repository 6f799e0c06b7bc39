"""Microsatellite instability: the share of long runs of A or T that the tumor has shortened.

Molecules are shorter than a run for three reasons, which one likelihood weighs against each other:

- Stutter touches every run a little. Its rate is fitted for each length, and so is how much runs differ.
- A germline allele is on about half or all of the molecules, and is about as often longer as shorter.
- A somatic allele is on a share of the molecules that is much the same at all the runs that have one.

A normal gives each run's inherited length, and how prone to stutter that one run is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, logsumexp

from somacall.classify.thresholds import ASSUMED_PURITY
from somacall.store.evidence import Evidence
from somacall.store.schemas import LENGTH_CHANGES, MOST_CHANGE
from somacall.verdict.identity import DIFFERENT, MAYBE_DIFFERENT
from somacall.verdict.posterior import NEARLY_PURE
from somacall.verdict.sites import Floats, Ints, spread_out

UNSTABLE = 0.12  # the score from which a tumor is unstable
LEAST_SITES = 40
_PLAINLY_STABLE, _PLAINLY_UNSTABLE = 0.04, 0.25  # a state must fit better than the other one's score does:
_AGAINST_STABLE, _AGAINST_UNSTABLE = 5.0, 2.5  # by this much, in log-likelihood

_LENGTHS = range(8, 15)  # longer runs are mostly stutter and germline alleles
_FULLY_PRONE, _PRONE_PER_BASE = 12, 1.6  # each base less makes a run so many times less likely to have changed
_LEAST_DEPTH, _MOST_DEPTH = 12, 150  # more molecules than that add nothing that the model could use
_MOST_SITES, _MOST_READ = 400, 100_000  # that are used, of each length; that they are chosen from
_HOMOZYGOUS, _SECOND_ALLELE = 0.5, 0.3  # of the normal's molecules: the least for one length, the most for another
_MOST_STUTTER = 0.3  # at the better quarter of a length's runs

# The grids on which the likelihood is summed.
_STEP = 0.35
_STUTTER = np.arange(-8, 1, _STEP)  # log odds that a molecule slips, at one run
_MEDIANS = _STUTTER[4:-4]  # and at the usual run of one length
_SPREADS = np.array([0.25, 0.5, 0.85, 1.25])  # of the log odds between such runs
_OFFSETS = np.arange(-8, 9)  # in steps, of one run from the usual one
_FRACTIONS = np.r_[0, 0.07, 0.1, 0.13, 0.165, np.arange(0.2, 0.96, 0.05), 0.98]  # of an allele
_CLONAL = np.array([0.1, 0.15, 0.22, 0.32, 0.46, 0.7])  # the usual fraction of a somatic one
_SCORES = np.array([0, 0.02, _PLAINLY_STABLE, 0.07, 0.11, 0.17, _PLAINLY_UNSTABLE, 0.35, 0.47, 0.6, 0.75, 0.9])
_GERMLINE = np.array([0.005, 0.02, 0.05, 0.09, 0.14, 0.2, 0.28, 0.38])  # the share of long runs with a shorter allele
_GERMLINE_BALANCE = 0.25  # deviation of the log ratio of shorter to longer germline alleles
_GERMLINE_DESPITE_NORMAL = 0.02  # the usual share of long runs whose second allele a normal fails to show
_ODD = 0.002  # the share of runs that follow none of this, as where reads are misplaced


def _bell(values: Floats, middle: Floats | float, deviation: Floats | float) -> Floats:
    """Weights that sum to 1 along the last axis."""
    weights = np.exp(-0.5 * ((values - middle) / deviation) ** 2) + 1e-30
    return weights / weights.sum(axis=-1, keepdims=True)


def _allele_fractions() -> Floats:
    """Weights of _FRACTIONS: for no allele, for a germline one, and for a somatic one at each of _CLONAL."""
    some, width = _FRACTIONS[1:], np.gradient(_FRACTIONS[1:])
    germline = 0.4 * _bell(some, 0.48, 0.06) + 0.25 * _bell(some, 1, 0.08) + 0.35 * width / width.sum()
    several_copies = _bell(some, 2 * _CLONAL[:, None], 0.6 * _CLONAL[:, None])
    somatic = 0.75 * _bell(np.log(some), np.log(_CLONAL[:, None]), 0.25) + 0.25 * several_copies
    return np.vstack([np.eye(len(_FRACTIONS))[0], np.pad(np.vstack([germline, somatic]), ((0, 0), (1, 0)))])


@dataclass(frozen=True)
class _Counts:
    """By run, one sample's molecules against the inherited length."""

    shorter: Ints
    same: Ints
    longer: Ints

    @classmethod
    def of(cls, counts: Ints, inherited: Ints) -> "_Counts":
        side = np.sign(np.arange(counts.shape[1]) - inherited[:, None])
        return cls(*((counts * (side == sign)).sum(axis=1) for sign in (-1, 0, 1)))

    def __getitem__(self, rows: Ints) -> "_Counts":
        return _Counts(self.shorter[rows], self.same[rows], self.longer[rows])


def _likelihoods(changed: Ints, same: Ints) -> Floats:
    """By run, kind of allele and stutter."""
    share = _FRACTIONS[:, None] + (1 - _FRACTIONS[:, None]) * expit(_STUTTER)
    weight = np.minimum(_MOST_DEPTH / np.maximum(changed + same, 1), 1)
    logs = np.multiply.outer(changed * weight, np.log(share)) + np.multiply.outer(same * weight, np.log1p(-share))
    found = _allele_fractions() @ np.exp(logs - logs.max(axis=(1, 2), keepdims=True))
    return found + _ODD * found[:, 1:].mean(axis=(1, 2), keepdims=True)


def _over_stutter(likelihoods: Floats) -> Floats:
    """With the last axis replaced by those of _SPREADS and _MEDIANS."""
    weights = _bell(_STUTTER, _MEDIANS[:, None], _SPREADS[:, None, None])
    return np.tensordot(likelihoods, weights, (-1, -1)).astype(np.float32)


def _given_normal(likelihoods: Floats, changed: Ints, same: Ints) -> Floats:
    """The tumor's likelihoods by the stutter of the usual run, given how far the normal shows each to be from that."""
    normal = _likelihoods(changed, same)[:, 0]
    fits = np.log(_over_stutter(normal)).sum(axis=0)
    spread, median = np.unravel_index(fits.argmax(), fits.shape)
    shifted = (np.arange(len(_STUTTER))[:, None] + _OFFSETS).clip(0, len(_STUTTER) - 1)
    own = normal[:, shifted[np.searchsorted(_STUTTER, _MEDIANS[median])]]
    own *= _bell(_OFFSETS * _STEP, 0, _SPREADS[spread])
    return np.einsum("rkso,ro->rks", likelihoods[:, :, shifted], own / own.sum(axis=1, keepdims=True))


def _fit_of_length(likelihoods: Floats, prone: float, scores: Floats) -> Floats:
    """The log-likelihood of one length's runs, by score, clonal fraction, germline share, spread and median."""
    kinds, germline = _over_stutter(likelihoods), (prone * _GERMLINE).astype(np.float32)[:, None, None]
    inherited = (1 - germline) * kinds[:, :1] + germline * kinds[:, 1:2]
    somatic = kinds[:, 2:, None] - inherited[:, None] if scores.any() else np.zeros_like(inherited[:, None])
    return np.array([np.log(inherited[:, None] + np.float32(prone * score) * somatic).sum(axis=0) for score in scores])


def _over_lengths(fits: dict[int, Floats]) -> Floats:
    """Sum out the stutter, which grows with the length, though not by any fixed step."""
    growth = _MEDIANS - _MEDIANS[:, None]
    step = 0.9 * _bell(growth, 0.5, 0.6) + 0.1 * _bell(growth, 0.5, 2)
    total = np.zeros(len(_MEDIANS))
    for length in _LENGTHS:
        peak = total.max(axis=-1, keepdims=True)
        total = peak + np.log(np.exp(total - peak) @ step) + fits.get(length, 0)
    return logsumexp(total, axis=(-2, -1))


def _usable(table: pd.DataFrame, paired: bool) -> dict[int, list[_Counts]]:
    """By inherited length, the tumor's counts and any normal's."""
    samples = [table[names].to_numpy() for names in LENGTH_CHANGES.values()][: 1 + paired]
    usable = np.all([counts.sum(axis=1) >= _LEAST_DEPTH for counts in samples], axis=0)
    inherited = np.full(len(table), MOST_CHANGE)
    if paired:
        inherited, (second, first) = samples[1].argmax(axis=1), np.sort(samples[1], axis=1)[:, -2:].T
        depth = samples[1].sum(axis=1)
        usable &= (first >= _HOMOZYGOUS * depth) & (second <= _SECOND_ALLELE * depth)
        usable &= np.abs(inherited - MOST_CHANGE) < MOST_CHANGE
    lengths, counts = table["length"] + inherited - MOST_CHANGE, [_Counts.of(own, inherited) for own in samples]
    found = {}
    for length in _LENGTHS:
        rows = np.flatnonzero(usable & (lengths == length))
        tumor = counts[0][rows]
        if len(rows) and np.quantile(tumor.shorter / (tumor.shorter + tumor.same).clip(1), 0.25) <= _MOST_STUTTER:
            found[length] = [own[rows[spread_out(len(rows), _MOST_SITES)]] for own in counts]
    return found


def _fit(runs: dict[int, list[_Counts]], paired: bool) -> Floats:
    """The log-likelihood by score and clonal fraction."""
    fits = {}
    for side, scores in (("shorter", _SCORES), ("longer", _SCORES[:1])):
        by_length = {}
        for length, (tumor, *normal) in runs.items():
            likelihoods = _likelihoods(getattr(tumor, side), tumor.same)
            if normal:
                likelihoods = _given_normal(likelihoods, getattr(normal[0], side), normal[0].same)
            by_length[length] = _fit_of_length(likelihoods, _PRONE_PER_BASE ** min(length - _FULLY_PRONE, 0), scores)
        fits[side] = _over_lengths(by_length)
    balance = _bell(np.log(_GERMLINE), np.log(_GERMLINE[:, None]), _GERMLINE_BALANCE)
    germline = logsumexp(fits["longer"][0, 0], b=balance, axis=1) - paired * _GERMLINE / _GERMLINE_DESPITE_NORMAL
    return logsumexp(fits["shorter"] + germline, axis=-1)


def _verdict(note: str | None, state: str | None = None, **found: Any) -> dict[str, Any]:
    return {"state": state, "score": None, "interval": None, "sites": 0, **found, "note": note}


def judge_repeats(table: pd.DataFrame, paired: bool, purity: float | None) -> dict[str, Any]:
    """The summary's `msi`, from scan's table of microsatellites."""
    runs = _usable(table, paired)
    sites = sum(len(tumor.same) for tumor, *_ in runs.values())
    if sites < LEAST_SITES:
        return _verdict(f"{sites} repeats are usable, and it takes {LEAST_SITES}", sites=sites)
    fit = _fit(runs, paired).max(axis=1)
    scores = np.linspace(0, _SCORES[-1], 901)
    behind = fit.max() - np.interp(scores, _SCORES, fit)
    score = float(np.average(scores, weights=np.exp(-behind)))
    interval = scores[behind <= 1.92][[0, -1]].round(3).tolist()
    found = {"score": round(score, 3), "interval": interval, "sites": sites}
    if score >= UNSTABLE and np.interp(_PLAINLY_STABLE, scores, behind) >= _AGAINST_STABLE:
        return _verdict(None, "unstable", **found)
    if score >= UNSTABLE or np.interp(_PLAINLY_UNSTABLE, scores, behind) < _AGAINST_UNSTABLE:
        return _verdict("these repeats cannot tell a stable tumor from an unstable one", **found)
    needed = f"it takes {ASSUMED_PURITY:.0%} of tumor cells to see instability"
    if purity and purity < ASSUMED_PURITY:
        return _verdict(f"the purity is {purity:.0%}, and {needed}", **found)
    if purity and purity >= NEARLY_PURE and not paired:
        return _verdict(f"at a purity of {purity:.0%}, a slipped run looks inherited without a normal", **found)
    return _verdict(None if purity else f"no purity is known, and {needed}", "stable", **found)


def instability(evidence: Evidence, summary: dict[str, Any]) -> dict[str, Any]:
    """The summary's `msi`."""
    paired = evidence.paired and (summary["identity"] or {}).get("state") not in (DIFFERENT, MAYBE_DIFFERENT)
    obstacles = {
        "this evidence is from an older somacall; scan again": not evidence.has("microsatellites"),
        "--genotype-only counts no repeats": evidence.scan["genotype_only"],
        "QC failed": summary["qc"]["state"] == "fail",
        "Nanopore reads misjudge the lengths of repeats too often": evidence.platform == "ont",
        "HiFi reads misjudge some repeats, which only a normal shows": evidence.platform == "hifi" and not paired,
    }
    if note := next((reason for reason, holds in obstacles.items() if holds), None):
        return _verdict(note)
    every = evidence.size("microsatellites") // _MOST_READ + 1
    table = evidence.select("microsatellites", lambda part: part["pos"].to_numpy() % every == 0).to_pandas()
    return judge_repeats(table, paired, summary["purity"])
