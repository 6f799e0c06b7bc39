from itertools import combinations, pairwise

import numpy as np
import pandas as pd
import pytest

from benchmarks.purity import colo829_counts, judged, profile_of
from benchmarks.tumor_tables import DOUBLED, FLAT, Tables, Tumor
from somacall.verdict.counts import read_counts_table
from somacall.verdict.plots import write_profile
from somacall.verdict.profile import estimate_profile
from somacall.verdict.segments import partition

NORMAL = ["normal_ref", "normal_alt"]
FLAT_GENOME = tuple(FLAT.items())


@pytest.mark.parametrize(
    "tumor",
    [
        Tumor(0.3),
        Tumor(0.3, platform="ont"),
        Tumor(0.6, normal_depth=30),
        Tumor(0.6, platform="hifi", states=tuple(DOUBLED.items())),
        Tumor(0.85, states=tuple(DOUBLED.items())),
        Tumor(1.0),
        Tumor(1.0, platform="ont"),
    ],
)
def test_purity_ploidy_and_states_are_recovered(tumor):
    tables = Tables(tumor, seed=2)
    profile = profile_of(tables)
    assert profile.purity == pytest.approx(tumor.purity, abs=0.05)
    assert profile.ploidy == pytest.approx(tables.ploidy, abs=0.25)
    loci = profile.copy_numbers(tables.bins.rename(columns={"start": "pos"}))
    assert np.mean((loci.major == tables.copies.max(axis=1)) & (loci.minor == tables.copies.min(axis=1))) > 0.85


@pytest.mark.parametrize("seed", range(5))
def test_partition_is_the_best_of_all(seed):
    rng = np.random.default_rng(seed)
    values, curves = rng.normal(0, 2, 9), rng.normal(0, 1.5, (9, 3))

    def score(firsts):
        parts = pairwise([*firsts, 9])
        return sum(values[a:b].sum() ** 2 / (2 * (b - a)) + curves[a:b].sum(axis=0).max() - 2 for a, b in parts)

    every = ([0, *cuts] for count in range(9) for cuts in combinations(range(1, 9), count))
    assert partition(values, curves, 2) == max(every, key=score)


def test_row_order_does_not_matter():
    tables = Tables(Tumor(contigs=("chr1",), megabases=6))
    shuffled = estimate_profile(tables.sites.sample(frac=1, random_state=1), tables.bins[::-1])
    pd.testing.assert_frame_equal(shuffled.segments, estimate_profile(tables.sites, tables.bins).segments)


@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_flat_genome_falls_back_on_somatic_fractions(platform):
    tables = Tables(Tumor(0.5, platform=platform, states=FLAT_GENOME, megabases=4))
    summary = profile_of(tables).summary()
    assert summary["purity"] == pytest.approx(0.5, abs=0.05)
    assert (summary["ploidy"], summary["purity_method"]) == (2, "somatic fractions")
    assert estimate_profile(tables.sites, tables.bins).purity is None


def test_long_run_of_homozygosity_is_no_tumor():
    tables = Tables(Tumor(states=FLAT_GENOME, somatic=0))
    sites = tables.sites
    run = (sites["chrom"] == "chr1") & (sites["pos"] < 3e6) & (sites[["tumor_ref", "tumor_alt"]].min(axis=1) > 3)
    sites.loc[run, "tumor_ref"] = 0
    assert profile_of(tables).purity is None


@pytest.mark.parametrize(("megabases", "count"), [(0.05, 30), (0.25, 200), (3, 200)])
@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_evenly_spread_fractions_give_no_purity_and_stay(megabases, count, platform):
    tumor = Tumor(
        megabases=megabases, contigs=("20",), states=FLAT_GENOME, platform=platform, somatic=0, unlisted_germline=5
    )
    tables, rng = Tables(tumor), np.random.default_rng(1)
    alt = rng.binomial(50, rng.uniform(0.06, 0.4, count))
    written = pd.DataFrame({"chrom": "20", "pos": rng.integers(0, tables.size, count), "ref": "A", "alt": "C"})
    written = written.assign(depth=50, alt_count=alt, somatic=True)[alt >= 3]
    tables.real = pd.concat([tables.real, written], ignore_index=True)
    profile = profile_of(tables)
    assert profile.purity is None and profile.ploidy is None and profile.summary()["purity_note"]
    assert set(judged(tables, profile)["state"]) <= {"somatic", "undecided"}


def test_given_purity_is_reported_and_the_reads_own_is_noted():
    summary = profile_of(Tables(Tumor(0.6), seed=2), purity=0.7).summary()
    assert (summary["purity"], summary["purity_method"]) == (0.7, "given")
    assert float(summary["purity_note"].split()[-1]) == pytest.approx(0.6, abs=0.03)


@pytest.mark.parametrize("normal_depth", [0, 30])
@pytest.mark.parametrize("contigs", [("chr1", "chr2", "chrX"), ("chr1", "chr2", "chrX", "chrY")])
def test_male_has_one_copy(contigs, normal_depth):
    tables = Tables(Tumor(contigs=contigs, male=True, megabases=18, normal_depth=normal_depth), seed=2)
    profile = profile_of(tables)
    assert (profile.sex, profile.purity) == ("XY", pytest.approx(0.6, abs=0.05))
    calls = judged(tables, profile).query("chrom in ('chrX', 'chrY')")
    loci = profile.copy_numbers(calls)
    assert ((loci.major == 1) & (loci.minor == 0)).all()
    assert ((calls["state"] == "somatic") == calls["somatic"]).mean() > 0.97


def test_female_who_lost_an_x_is_still_female():
    tables = Tables(Tumor(0.8, contigs=("chr1", "chrX"), states=(((1, 0), 1.0),), megabases=4))
    assert profile_of(tables).sex == "XX"


def test_pseudo_autosomal_regions_keep_two_copies():
    tables = Tables(Tumor(megabases=0.1))
    profile = estimate_profile(tables.sites, lengths={"chrX": 156040895}, sex="XY")
    variants = pd.DataFrame({"chrom": ["chrX"] * 3 + ["chrY", "chrM"], "pos": [10**6, 10**7, 155_800_000, 10**7, 5]})
    assert profile.copy_numbers(variants).copies.tolist() == [2, 1, 2, 1, 0]


@pytest.mark.parametrize("normal_depth", [0, 30])
@pytest.mark.parametrize(("sites", "bins", "real"), [(0, 0, 0), (0, 100, 3), (50, 0, 0), (1, 1, 1), (500, 45, 0)])
@pytest.mark.filterwarnings("error")
def test_next_to_no_data(sites, bins, real, normal_depth, tmp_path):
    tables = Tables(Tumor(megabases=1, normal_depth=normal_depth))
    tables.sites, tables.bins, tables.real = (tables.sites[:sites], tables.bins[:bins], tables.real[::-1][:real])
    profile = profile_of(tables)
    assert profile.purity is None and "too little data" in profile.summary()["purity_note"]
    assert judged(tables, profile)["p_somatic"].between(0, 1).sum() == real
    write_profile(profile, tmp_path, "s")
    assert (tmp_path / "s.segments.tsv").read_text().startswith("chrom\tstart\tend")


@pytest.mark.parametrize("dropped", [[], NORMAL])
def test_real_tumors(data, dropped):
    stomach = estimate_profile(read_counts_table(data / "purity/stomach.counts.tsv.gz").drop(columns=dropped))
    assert (stomach.purity, stomach.ploidy) == (pytest.approx(0.905, abs=0.035), pytest.approx(2.09, abs=0.2))
    colo829 = estimate_profile(colo829_counts(data).drop(columns=dropped))
    assert (colo829.purity, colo829.ploidy) == (pytest.approx(0.99, abs=0.05), pytest.approx(3.1, abs=0.25))
