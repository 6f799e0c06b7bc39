"""Instability, on tables of repeat lengths."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from somacall.annotation.microsatellites import LEAST_SITES, instability, judge_repeats
from somacall.store.schemas import LENGTH_CHANGES, MOST_CHANGE
from somacall.verdict.identity import DIFFERENT


def repeats(seed, sites=400, slipped=0.0, purity=0.3, stutter=(1, 1), germline=0.1, depth=150):
    """`slipped` and `germline` are the shares of long runs with a somatic and with an inherited other length."""
    rng = np.random.default_rng(seed)
    length = rng.integers(8, 15, sites)
    prone = 1.6 ** np.minimum(length - 12, 0)
    alleles = rng.choice([-1, 1], (sites, 1)) * (rng.random((sites, 1)) < germline * prone[:, None])
    alleles = alleles * np.column_stack([np.ones(sites, int), rng.random(sites) < 0.3])
    somatic = (rng.random(sites) < slipped * prone) * purity / 2
    rate = 0.003 * 1.6 ** (length - 8) * rng.lognormal(0, 0.3, sites)
    table = pd.DataFrame({"length": length})
    for names, times, share in zip(LENGTH_CHANGES.values(), stutter, (somatic, 0 * somatic), strict=True):
        chance = rng.random((sites, depth))
        change = np.where(chance < 0.5, alleles[:, :1], alleles[:, 1:]) - (chance < share[:, None])
        slip = rng.random((sites, depth)) / (times * rate[:, None])
        change += (slip < 0.25).astype(int) - ((slip >= 0.25) & (slip < 1.25))
        table[names] = (change[:, :, None] == np.arange(-MOST_CHANGE, MOST_CHANGE + 1)).sum(axis=1)
    return table


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("stutter", [(1, 1), (4, 1), (1, 4)])
def test_slipped_runs_are_instability_and_stutter_is_not(stutter, paired):
    assert judge_repeats(repeats(1, stutter=stutter), paired, 0.3)["state"] == "stable"
    found = judge_repeats(repeats(2, slipped=0.5, stutter=stutter), paired, 0.3)
    assert found["state"] == "unstable" and found["score"] == pytest.approx(0.5, abs=0.2)
    assert found["interval"][0] <= found["score"] <= found["interval"][1]


@pytest.mark.parametrize("paired", [True, False])
def test_germline_lengths_are_not_instability(paired):
    assert judge_repeats(repeats(3, sites=1000, germline=0.4), paired, None)["state"] == "stable"


@pytest.mark.parametrize(("platform", "identity"), [("ont", "matched"), ("hifi", None), ("hifi", DIFFERENT)])
def test_long_reads_whose_errors_look_like_instability_give_no_state(platform, identity):
    evidence = SimpleNamespace(has=bool, scan={"genotype_only": False}, platform=platform, paired=bool(identity))
    found = instability(evidence, {"identity": {"state": identity}, "qc": {"state": "pass"}})
    assert found["state"] is None and "misjudge" in found["note"]


def test_there_is_no_state_with_few_sites_or_little_tumor():
    few = judge_repeats(repeats(4, sites=LEAST_SITES - 1, slipped=0.9), False, 0.8)
    assert (few["state"], few["score"]) == (None, None) and "repeats are usable" in few["note"]
    assert judge_repeats(repeats(4, depth=5), True, None)["sites"] == 0
    thin = judge_repeats(repeats(5), True, 0.1)
    assert thin["state"] is None and "purity is 10%" in thin["note"]


def test_a_nearly_pure_tumor_is_stable_only_beside_a_normal():
    assert [judge_repeats(repeats(5), paired, 0.95)["state"] for paired in (True, False)] == ["stable", None]
