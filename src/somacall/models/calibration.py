"""Self-calibration: the errors of one sample, learned from that sample as positive-unlabelled data.

Thinned germline sites are real. Unlisted candidates, weighted by the forest's probability, would look just like
them if the forest were right. A score of read evidence is fitted to tell the two apart. Each candidate is then
ranked, by a score that never saw it, among thinned sites of its own context and allele count. Real alleles
spread evenly over those ranks, so the clean end shows how many are real, and a heap at the other end is error.

Context only decides who is compared with whom. However many C>T a tumor has, their ranks stay even.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.models.final import rows_by_kind
from somacall.models.suspicion import SIGNS, Suspicion, fit_suspicion, read_evidence

MIN_THINNED = 400
_MIN_BELIEVED = 15  # candidates, counted by their probabilities
_LEAST_PROBABILITY = 0.05
_MAX_FRACTION = 0.6  # above it there are too few other reads to compare the allele's with
_MAX_LENGTH = 10  # longer indels clip their reads, and have few germline peers that do
_MAX_FITTED, _MAX_RANKED = 3000, 100_000
_FOLDS = 3
_CONTEXTS = (
    *("C>A", "C>G", "C>T", "T>A", "T>C", "T>G", "C>T at CpG"),
    *("deletion", "insertion", "deletion in a repeat", "insertion in a repeat"),
)
_COUNTS = np.array([0, 4, 5, 7, 9, 13])  # the lowest allele count of each level
_COUNT_NAMES = ("3 or fewer", "4", "5-6", "7-8", "9-12", "13 or more")
_PEERS = 60  # a level with fewer thinned sites borrows from lower counts, whose evidence is only noisier
_RANKS = np.array([0, 0.005, 0.015, 0.03, 0.06, 0.1, 0.15, 0.2, 0.27, 0.35, 0.45, 0.55, 0.65, 1])
# Past the thinned counts, real alleles have steadier evidence than their peers and gather at the middle ranks.
# There only this many bins, up to a rank of 0.06, can be told from the clean end.
_DEEP_BINS = 4
# Log likelihood ratios: for one stratum to show that the sample has errors, and then for each to join in.
_PROOF, _SIGN = 11, 4


@dataclass(frozen=True)
class _Sites:
    evidence: NDArray[np.float64]
    stratum: NDArray[np.intp]  # context * number of levels + level
    fold: NDArray[np.intp]

    @classmethod
    def of(cls, table: pd.DataFrame) -> "_Sites":
        length, change = table["length"].to_numpy(), table["substitution"].to_numpy().astype(np.intp)
        snv = np.where((change == 2) & (table["base_after"].to_numpy() == 2), 6, change.clip(0, 5))
        context = np.where(length == 0, snv, 7 + (length > 0) + 2 * (table["repeat_copies"].to_numpy() >= 5))
        level = np.searchsorted(_COUNTS, table["alt_count"].to_numpy(), "right") - 1
        return cls(
            read_evidence(table), context * len(_COUNTS) + level, (_random_ranks(table) % _FOLDS).astype(np.intp)
        )

    @property
    def level(self) -> NDArray[np.intp]:
        return self.stratum % len(_COUNTS)

    def peers(self, stratum: int) -> NDArray[np.intp]:
        lowest = stratum
        while lowest % len(_COUNTS) and ((self.stratum >= lowest) & (self.stratum <= stratum)).sum() < _PEERS:
            lowest -= 1
        return np.flatnonzero((self.stratum >= lowest) & (self.stratum <= stratum))


@dataclass(frozen=True)
class _Ranker:
    scores: list[Suspicion]  # each fitted without one fold
    peers: dict[int, NDArray[np.float64]]  # by stratum: its thinned sites' sorted scores, a row for each fold

    def bins(self, sites: _Sites) -> NDArray[np.intp]:
        """The bin of _RANKS for the share of a site's peers that look as bad as it does, or worse."""
        rank = np.ones(len(sites.fold))
        for fold, suspicion in enumerate(self.scores):
            rows = np.flatnonzero(sites.fold == fold)
            score, strata = suspicion.score(sites.evidence[rows]), sites.stratum[rows]
            for stratum, peers in self.peers.items():
                better = np.searchsorted(peers[fold], score[strata == stratum])
                rank[rows[strata == stratum]] = 1 - better / (peers.shape[1] + 1)
        return np.searchsorted(_RANKS, rank) - 1


@dataclass
class Calibration:
    account: dict[str, Any]
    # By kind: the ranker, and the factor for a probability by stratum and bin.
    _learned: dict[str, tuple[_Ranker, NDArray[np.float64]]] = field(default_factory=dict)

    def apply(
        self, table: pd.DataFrame, probability: NDArray[np.float64], exempt: NDArray[np.bool_]
    ) -> NDArray[np.float64]:
        """The probabilities, lowered where the sample's errors outnumber its real alleles. Rows are independent."""
        calibrated = np.array(probability, np.float64)
        for kind, (ranker, factors) in self._learned.items():
            rows = rows_by_kind(table)[kind] & _in_reach(table, probability) & ~np.asarray(exempt)
            sites = _Sites.of(table[rows])
            calibrated[rows] *= factors[sites.stratum, ranker.bins(sites)]
        return calibrated


def fit_calibration(thinned: pd.DataFrame, unlisted: pd.DataFrame, probability: NDArray[np.float64]) -> Calibration:
    """Learn from the thinned sites, and the unlisted candidates with the forest's probabilities."""
    calibration = Calibration({})
    kinds: dict[str, dict[str, Any]] = {}
    for kind, known in rows_by_kind(thinned).items():
        rows = rows_by_kind(unlisted)[kind] & _in_reach(unlisted, probability)
        kinds[kind] = {"used": False, "thinned_sites": int(known.sum()), "candidates": int(rows.sum())}
        account = kinds[kind]
        if known.sum() < MIN_THINNED:
            account["reason"] = f"too few known germline sites ({known.sum()}; it takes {MIN_THINNED})"
        elif probability[rows].sum() < _MIN_BELIEVED:
            account["reason"] = "too few unlisted candidates"
        else:
            drawn = _drawn(unlisted, rows)
            real, sites = _Sites.of(thinned.iloc[_drawn(thinned, known)]), _Sites.of(unlisted.iloc[drawn])
            ranker = _fit_ranker(real, sites, probability[drawn])
            factors, findings = _fit_factors(ranker, real, sites, probability[drawn])
            account |= findings
            if account["used"]:
                calibration._learned[kind] = ranker, factors
    reason = "; ".join(f"{kind}: {account['reason']}" for kind, account in kinds.items())
    calibration.account = {"used": bool(calibration._learned), "reason": reason, **kinds}
    return calibration


def _in_reach(table: pd.DataFrame, probability: NDArray[np.float64]) -> NDArray[np.bool_]:
    comparable = (table["fraction"] <= _MAX_FRACTION) & (table["length"].abs() <= _MAX_LENGTH)
    return (probability >= _LEAST_PROBABILITY) & comparable.to_numpy()


def _random_ranks(table: pd.DataFrame) -> NDArray[np.uint64]:
    """A number drawn for each site by its position, and so the same for any order, chunk or shard."""
    return pd.util.hash_array(table["pos"].to_numpy(np.int64))


def _drawn(table: pd.DataFrame, rows: NDArray[np.bool_]) -> NDArray[np.intp]:
    """Some of the rows, in the order of their random ranks: any first part of them is a fair sample."""
    return np.flatnonzero(rows)[np.argsort(_random_ranks(table)[rows], kind="stable")[:_MAX_RANKED]]


def _fit_ranker(real: _Sites, sites: _Sites, weight: NDArray[np.float64]) -> _Ranker:
    # Thinned sites are weighted to the candidates' allele counts, as far up as they reach.
    have = np.bincount(real.level, minlength=len(_COUNTS))
    want = np.bincount(sites.level.clip(max=real.level.max()), weight, len(_COUNTS)) + 1
    matched = (want / (have + _PEERS))[real.level]
    scores = []
    for fold in range(_FOLDS):
        rows = np.flatnonzero(sites.fold != fold)[:_MAX_FITTED]
        known = slice(_MAX_FITTED)
        scores.append(fit_suspicion(real.evidence[known], matched[known], sites.evidence[rows], weight[rows]))
    scored = np.array([suspicion.score(real.evidence) for suspicion in scores])
    return _Ranker(scores, {s: np.sort(scored[:, real.peers(s)]) for s in np.unique(sites.stratum).tolist()})


def _fit_factors(
    ranker: _Ranker, real: _Sites, sites: _Sites, weight: NDArray[np.float64]
) -> tuple[NDArray[np.float64], dict[str, Any]]:
    bins = ranker.bins(sites)
    counts = np.zeros((len(_CONTEXTS) * len(_COUNTS), len(_RANKS) - 1))
    np.add.at(counts, (sites.stratum, bins), weight)
    real_share = _shares_by_stratum(counts, {stratum: peers.shape[1] for stratum, peers in ranker.peers.items()})
    if (real_share == 1).all():
        reason = "the candidates look like the known germline sites, so the forest stands"
        return real_share, {"reason": reason, "error_share": 0.0}
    # Thinned sites are no perfect likeness of mutations, so a mild excess changes nothing.
    factors = np.interp(real_share, [0, 0.3, 0.6], [0, 0.3, 1])
    errors = (counts * (1 - real_share)).sum(axis=1)
    strata = [
        {
            "context": _CONTEXTS[stratum // len(_COUNTS)],
            "allele_count": _COUNT_NAMES[stratum % len(_COUNTS)],
            "error_share": round(float(errors[stratum] / counts[stratum].sum()), 3),
        }
        for stratum in np.argsort(-errors, kind="stable")[:8]
        if errors[stratum] > 0
    ]
    share = float(errors.sum() / counts.sum())
    findings = {
        "used": bool((factors < 1).any()),
        "reason": f"about {share:.0%} of the candidates that the forest believed look like errors",
        "error_share": round(share, 3),
        "leading_features": _leading(ranker, real, sites, weight * (1 - real_share[sites.stratum, bins])),
        "errors_in": strata,
    }
    return factors, findings


def _shares_by_stratum(counts: NDArray[np.float64], peers: dict[int, int]) -> NDArray[np.float64]:
    """The share of real alleles by stratum and bin: 1 wherever no excess is significant."""
    reach = np.tile([*[len(_RANKS) - 2] * (len(_COUNTS) - 1), _DEEP_BINS], len(_CONTEXTS))
    excess = {stratum: _excess(counts[stratum], size)[: reach[stratum]].max() for stratum, size in peers.items()}
    needed = _SIGN if max(excess.values()) >= _PROOF else _PROOF
    shares = np.ones_like(counts)
    for stratum in (stratum for stratum in peers if excess[stratum] >= needed):
        shares[stratum, : reach[stratum]] = _real_shares(counts[stratum], reach[stratum])
    # Errors that are spread thinly show only when the other strata are taken together.
    if rest := [stratum for stratum in peers if excess[stratum] < needed]:
        pooled, parts = counts[rest].sum(axis=0), counts[rest].sum(axis=1) / counts[rest].sum()
        effective_peers = 1 / (parts**2 / [peers[stratum] + 1 for stratum in rest]).sum()
        if _excess(pooled, effective_peers)[:_DEEP_BINS].max() >= _PROOF:
            shares[rest, :_DEEP_BINS] = _real_shares(pooled, _DEEP_BINS)
    return shares


def _excess(counts: NDArray[np.float64], peers: float) -> NDArray[np.float64]:
    """For each rank, half the G statistic for a greater share of candidates than of peers lying under it."""
    under, ranks = np.cumsum(counts)[:-1], _RANKS[1:-1]
    table = np.array([[under, counts.sum() - under], [peers * ranks, peers * (1 - ranks)]]).clip(min=1e-9)
    expected = table.sum(0, keepdims=True) * table.sum(1, keepdims=True) / table.sum((0, 1))
    return (table * np.log(table / expected)).sum((0, 1)) * (under > ranks * counts.sum())


def _real_shares(counts: NDArray[np.float64], reach: int) -> NDArray[np.float64]:
    """The share of real alleles in each of the first bins: the density in all the rest, over the bin's own."""
    total, ranks = np.append(0, np.cumsum(counts[:reach])), _RANKS[: reach + 1]
    # Grenander's estimate: the density that fits best among those that never rise towards the clean end.
    # Every count errs by a standard deviation in favour of the alleles.
    spans = (total - total[:, None]).clip(min=0)
    slopes = (spans - np.sqrt(spans)) / (ranks - ranks[:, None]).clip(min=1e-9)
    density = [slopes[:end, end:].max(axis=1).min() for end in range(1, len(ranks))]
    rest = counts[reach:].sum() + 1
    clean = (rest + np.sqrt(rest)) / (1 - ranks[-1])
    return clean / np.maximum(density, clean)


def _leading(ranker: _Ranker, real: _Sites, sites: _Sites, errors: NDArray[np.float64]) -> list[dict[str, Any]]:
    """The features that add most to the errors' score, beyond what they add to real alleles'."""
    added = np.zeros(len(SIGNS))
    for score in ranker.scores:
        beyond = errors @ (score.terms(sites.evidence) - score.terms(real.evidence).mean(axis=0))
        np.add.at(added, score.column, beyond.clip(min=0))
    shares = added / max(added.sum(), 1e-9)
    return [
        {
            "feature": SIGNS[i][0],
            "errors_are": "high" if SIGNS[i][1] > 0 else "low",
            "share": round(shares[i].item(), 2),
        }
        for i in np.argsort(-shares, kind="stable")[:5]
        if shares[i] >= 0.05
    ]
