"""Fitting the errors that recur at a site: systematic ones, and stutter in repeats."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from somacall.simulation.cigars import UNPLACED
from somacall.simulation.observation import Observation
from somacall.simulation.profile import DELETED, SITE_RATES, SIZES, STRONG, SUBSTITUTED, Table
from somacall.simulation.records import Indexes
from somacall.simulation.repeats import CODE, FAMILIES, LENGTH_EDGES, repeat_classes
from somacall.simulation.sites import repeat_dips, surroundings, systematic_dips

_BINS = len(LENGTH_EDGES)


def tally(shape: tuple[int, ...], *indexes: Any, weights: ArrayLike | None = None) -> Table:
    flat = np.ravel_multi_index(tuple(np.asarray(index, np.int64) for index in indexes), shape)
    return np.bincount(flat, weights, int(np.prod(shape))).reshape(shape).astype(float)


def _site_mixture(counts: Indexes, weight: Table) -> tuple[Table, Table, Table]:
    """The maximum-likelihood mixture of (forward, reverse) rates above a common floor, by EM.

    `counts` rows are (forward errors, reverse errors, forward depth, reverse depth), seen `weight` times.
    Returns the mixture, and for each row and strand the chance that an error is systematic and the mean rate.
    """
    errors, depth = counts[:, :2, None], np.maximum(counts[:, 2:], counts[:, :2])[:, :, None]
    floor = (weight @ errors.sum(axis=(1, 2)) + 1) / (weight @ depth.sum(axis=(1, 2)))
    # Rates near the floor cannot be told from it; and a small prior keeps a tail that so few sites may lack.
    usable = (SITE_RATES == 0) | (4 * floor < SITE_RATES)
    prior = np.outer(usable, usable) * np.exp(-4 * np.add.outer(SITE_RATES, SITE_RATES)) * 0.02
    mixture = prior / prior.sum() * 0.01
    mixture[0, 0] = 1
    for _ in range(300):
        rate = SITE_RATES + floor
        like = np.exp(errors * np.log(rate) + (depth - errors) * np.log1p(-rate))
        joint = np.stack([like[:, 0] * (like[:, 1] @ mixture.T), like[:, 1] * (like[:, 0] @ mixture)], axis=1)
        total = joint[:, 0].sum(axis=1) + 1e-300
        expected = mixture * ((like[:, 0].T * weight / total) @ like[:, 1]) + prior
        mixture = (expected + expected.T) / (2 * expected.sum())
        posterior = joint / total[:, None, None]
        systematic = posterior @ (SITE_RATES / rate)
        floor = (weight @ (errors[..., 0] * (1 - systematic)).sum(axis=1) + 1) / (weight @ depth.sum(axis=(1, 2)))
    return mixture, systematic, posterior @ SITE_RATES


def _context_factors(prone: Table, usable: NDArray[np.bool_], context: Indexes, runs: Indexes) -> tuple[Table, Table]:
    """Factors by (trinucleotide, allele) and by run whose product explains `prone`; its mean is 1."""
    pair, run, amount = (4 * context[:, None] + np.arange(4))[usable], runs[usable], prone[usable]
    mean = amount.mean() + 1e-12
    by_pair, by_run = np.ones(256), np.ones(64)
    for _ in range(4):  # a prior of a few sites keeps rare contexts near the mean
        by_run = (np.bincount(run, amount, 64) + 1) / (np.bincount(run, mean * by_pair[pair], 64) + 1)
        by_pair = (np.bincount(pair, amount, 256) + 3) / (np.bincount(pair, mean * by_run[run], 256) + 3)
    by_pair *= np.bincount(pair, minlength=256) > 0
    return by_pair.reshape(64, 4) / (by_pair[pair] * by_run[run]).mean(), by_run


def fit_sites(seen: Observation, errors: pd.DataFrame) -> tuple[dict[str, Any], Table, Table]:
    """The site tables; each error's chance of being systematic; the rate by (place, kind, allele, strand)."""
    pos, kind, allele, strand = (errors[name].to_numpy() for name in ("pos", "kind", "allele", "strand"))
    counts = tally((len(seen.ref), 3, 4, 2), pos, kind, allele, strand).astype(np.int64)
    context, runs = (table.astype(np.int64) for table in surroundings(seen.ref))
    systematic, rates = np.zeros(counts.shape), np.zeros(counts.shape)
    weights, contexts, by_runs = (
        np.zeros((3, len(SITE_RATES), len(SITE_RATES))),
        np.zeros((3, 2, 64, 4)),
        np.zeros((3, 2, 64)),
    )
    for k in range(3):
        usable = seen.clean[:, None] & ((CODE[seen.ref][:, None] != np.arange(4)) | (k != SUBSTITUTED))
        rows = np.column_stack([counts[:, k][usable], seen.depth[np.nonzero(usable)[0]]])
        shape = tuple(rows.max(axis=0) + 1)
        unique, inverse, weight = np.unique(
            np.ravel_multi_index(tuple(rows.T), shape), return_inverse=True, return_counts=True
        )
        mixture, share, rate = _site_mixture(np.column_stack(np.unravel_index(unique, shape)), weight.astype(float))
        systematic[:, k][usable], rates[:, k][usable] = share[inverse], rate[inverse]
        weights[k] = np.tril(mixture) - np.diag(mixture.diagonal()) / 2
        weights[k, 0, 0] = 0
        for side in range(2):
            prone = counts[:, k, :, side] * systematic[:, k, :, side]
            contexts[k, side], by_runs[k, side] = _context_factors(
                np.sqrt(prone) * systematic[:, k, :, side], usable, context, runs[:, k]
            )
    tables = {"site_weights": weights, "site_contexts": contexts, "site_runs": by_runs}
    return tables, systematic[pos, kind, allele, strand], rates


def reads_at_sites(seen: Observation, errors: pd.DataFrame, systematic: Table, rates: Table) -> pd.DataFrame:
    """Wrong reads at error-prone sites, and right reads at the strong ones."""
    pos, kind, allele, strand = (errors[name].to_numpy() for name in ("pos", "kind", "allele", "strand"))
    strong = rates[pos, kind, allele, strand] >= STRONG
    dip = systematic_dips(kind, rates[pos, kind, allele])
    at_sites = [errors.assign(dip=dip, outcome=1 + strong, weight=systematic)]
    before = seen.aligned[:-1]
    pos, strand = np.minimum(seen.place[before] + 1, len(seen.ref) - 1), seen.strand[before]
    for k, worst in enumerate(np.moveaxis(rates.max(axis=2), 1, 0)):
        rows = np.flatnonzero(worst[pos, strand] >= STRONG)
        rows = rows[~np.isin(before[rows] + 1, errors["base"])]
        right = {"base": before[rows] + 1, "strand": strand[rows], "dip": systematic_dips(k, worst[pos[rows]])}
        at_sites.append(pd.DataFrame(right).assign(outcome=0, weight=1.0))
    return pd.concat(at_sites)


def _spanning(seen: Observation, start: Indexes, length: Indexes) -> tuple[Indexes, Indexes]:
    """(site, first base in it) for each read that has the base before a site and goes on well past it."""
    site_after = np.full(len(seen.ref), -1)
    site_after[np.maximum(start - 1, 0)] = np.arange(len(start))
    before = seen.aligned[site_after[seen.place[seen.aligned]] >= 0]
    site = site_after[seen.place[before]]
    left, right = np.maximum(before - 5, 0), np.minimum(before + length[site] + 6, len(seen.read) - 1)
    spans = (seen.read[left] == seen.read[right]) & (seen.place[right] != UNPLACED)
    return site[spans], before[spans] + 1


def stutter_of(seen: Observation, errors: pd.DataFrame) -> tuple[Indexes, pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """The clean repeats, the reads that span them, the errors that are stutter, and the others."""
    repeats = seen.repeats[seen.clean[seen.repeats[:, 0]]]
    site, base = _spanning(seen, repeats[:, 0], repeats[:, 2])
    spanning = pd.DataFrame({"site": site, "base": base, "strand": seen.strand[base]})
    unit = np.zeros(len(seen.ref), np.int64)
    unit[repeats[:, 0]] = repeats[:, 1]
    pos = errors["pos"].to_numpy()
    slipped = (errors["kind"] != SUBSTITUTED) & (unit[pos] > 0) & (errors["size"] % unit[pos].clip(1) == 0)
    slipped &= (errors["kind"] == DELETED) | (errors["letter"] == CODE[seen.ref[pos]])
    slips = errors[slipped].merge(spanning[["site", "base"]], on="base")
    outcome = slips.drop_duplicates("base").set_index("base")["kind"].reindex(base, fill_value=0).to_numpy()
    return (
        repeats,
        spanning.assign(dip=repeat_dips(repeats)[site], outcome=outcome, weight=1.0),
        slips,
        errors[~slipped],
    )


def fit_stutter(seen: Observation, repeats: Indexes, spanning: pd.DataFrame, slips: pd.DataFrame) -> dict[str, Any]:
    family, size = repeat_classes(seen.ref, repeats)
    depth = tally((2, len(repeats)), spanning["strand"], spanning["site"])
    counts = tally((2, 2, len(repeats)), slips["kind"] - 1, slips["strand"], slips["site"])
    exposure = tally((FAMILIES, _BINS), family.ravel(), np.tile(size, 2), weights=depth.ravel())
    rates = np.zeros((2, FAMILIES, _BINS))
    for gap in range(2):
        found = tally((FAMILIES, _BINS), family.ravel(), np.tile(size, 2), weights=counts[gap].ravel())
        for members in (slice(0, 4), slice(4, 5), slice(5, 6)):
            pooled = 1e-4
            for b in range(_BINS):  # a rare class is shrunk to its family, and that to the next shorter repeats
                guess = min(pooled * 1.3, 0.4)
                pooled = (found[members, b].sum() + 2) / (exposure[members, b].sum() + 2 / guess)
                rates[gap, members, b] = (found[members, b] + 8) / (exposure[members, b] + 8 / pooled)
    expected = rates[:, family, size] * depth
    excess = counts - expected
    near = np.exp(-np.abs(np.subtract.outer(np.arange(_BINS), size)).astype(float))
    shared = near @ excess.prod(axis=1).sum(axis=0) / (near @ expected.prod(axis=1).sum(axis=0) + 2)
    whole = (
        near
        @ (excess**2 - counts * (1 - rates[:, family, size])).sum(axis=(0, 1))
        / (near @ (expected**2).sum(axis=(0, 1)) + 4)
    )
    variance = np.log1p(np.clip([shared, whole], 0.04, 4))
    site = slips["site"].to_numpy()
    units = np.minimum(slips["size"] // repeats[site, 1], SIZES) - 1
    sizes = tally((2, 2, _BINS, SIZES), slips["kind"] - 1, repeats[site, 1] > 1, size[site], units)
    return {
        "stutter": rates,
        "stutter_sizes": sizes
        + 0.1 * np.roll(sizes, 1, axis=2) * (np.arange(_BINS) > 0)[:, None]
        + 0.2 ** np.arange(SIZES),
        "stutter_spread": np.sqrt([variance[0], np.maximum(variance[1] - variance[0], 0.01)]),
    }
