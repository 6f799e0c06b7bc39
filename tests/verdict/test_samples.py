"""Mixed-up and contaminated samples."""

import numpy as np
import pandas as pd
import pytest

from benchmarks.tumor_tables import FLAT, Tables, Tumor
from somacall.verdict.contamination import estimate_contamination
from somacall.verdict.identity import DIFFERENT, MATCHED, SWAPPED, UNCHECKED, check_pair

FLAT_GENOME = tuple(FLAT.items())


def state(*tables):
    return check_pair(*tables).state


def swapped(sites):
    other = {"tumor": "normal", "normal": "tumor"}
    return sites.rename(columns={f"{a}_{base}": f"{b}_{base}" for a, b in other.items() for base in ("ref", "alt")})


def with_mutations(tables):
    """The sites, and the tumor's mutations among them."""
    real = tables.real[tables.real["somatic"]]
    counts = {"tumor_ref": real["depth"] - real["alt_count"], "tumor_alt": real["alt_count"], "normal_ref": 30}
    return pd.concat([tables.sites, real[["chrom", "pos"]].assign(**counts, normal_alt=0)], ignore_index=True)


def unlisted(sites):
    """What a scan keeps when it has no resource."""
    return sites[sites[["tumor_alt", "normal_alt"]].max(axis=1) >= 5].assign(population_af=np.nan)


@pytest.mark.parametrize("view", [lambda sites: sites, unlisted])
@pytest.mark.parametrize("seed", range(4))
def test_different_people_in_100_kb(seed, view):
    sites = Tables(Tumor(0.6, 40, 30, megabases=0.1, contigs=("20",), sites_per_megabase=3000), seed).sites
    assert state(view(sites)) == MATCHED
    rng = np.random.default_rng(seed)
    alt = rng.binomial(30, rng.binomial(2, sites["population_af"]) / 2)
    assert state(view(sites.assign(normal_ref=30 - alt, normal_alt=alt))) == DIFFERENT


@pytest.mark.parametrize("view", [lambda sites: sites, unlisted])
@pytest.mark.parametrize("platform", ["illumina", "ont"])
@pytest.mark.parametrize("purity", [0.6, 1.0])
def test_swap(purity, platform, view):
    tables = Tables(Tumor(purity, 50, 30, platform, somatic=2000), seed=2)
    sites = view(with_mutations(tables))
    assert state(sites, tables.real) == MATCHED
    assert state(swapped(sites)) == SWAPPED


def test_swap_of_a_flat_genome_shows_in_its_mutations():
    tables = Tables(Tumor(0.7, 50, 30, states=FLAT_GENOME))
    assert state(with_mutations(tables), tables.real) == MATCHED
    assert state(swapped(with_mutations(tables)), tables.real[~tables.real["somatic"]]) == SWAPPED


@pytest.mark.parametrize("platform", ["illumina", "ont"])
@pytest.mark.parametrize("seed", range(3))
def test_two_halves_of_one_sample_pass(platform, seed):
    tables = Tables(Tumor(0.5, 20, 20, platform, states=FLAT_GENOME, somatic=0), seed)
    assert state(tables.sites, tables.real) == state(swapped(tables.sites), tables.real) == MATCHED


@pytest.mark.parametrize("normal_depth", [0, 30])
@pytest.mark.parametrize("platform", ["illumina", "ont"])
@pytest.mark.parametrize(("purity", "share"), [(0.9, 0), (0.6, 0), (0.9, 0.02), (0.6, 0.1)])
def test_contamination(purity, share, platform, normal_depth):
    sites = Tables(Tumor(purity, 50, normal_depth, platform, megabases=8, contamination=share), seed=2).sites
    assert estimate_contamination(sites) == pytest.approx(share, abs=0.006, rel=0.2)
    assert state(sites) == (MATCHED if normal_depth else UNCHECKED)


@pytest.mark.parametrize("rows", [0, 2])
def test_too_few_sites(rows):
    sites = Tables(Tumor(megabases=1)).sites[:rows]
    assert estimate_contamination(sites) is None and state(sites) == UNCHECKED
