"""The odds of the counts: against numerical integration, and what must hold of them whatever the rates."""

import numpy as np
import pyarrow as pa
import pytest
from scipy.special import expit, logsumexp
from scipy.stats import norm

from somacall.evidence.error_classes import COUNT_BIN, DEPTH_BIN, PER_STRAND, repeat_class, slip_class
from somacall.evidence.error_counts import ErrorCounts
from somacall.evidence.support import ALT_SHIFT, COUNT_SHIFT
from somacall.models.count_odds import SampleErrors
from somacall.scan.errors import no_errors

GOOD, POOR = 3, 1  # base classes: qualities of 28 to 35, and of 13 to 19
SNV = {"motif": 4 * 0b00_10_01_00_11 + 3, "end": 1, "length": 0}  # AG[C>T]AT
SLIP = {"motif": 4 * 0b10_01_00_00_00, "end": 1, "length": -1, "unit": 1, "tract": 12}  # twelve A lose one


@pytest.fixture(scope="module")
def usual():
    return {platform: SampleErrors.fit(no_errors(1), platform) for platform in ("illumina", "ont")}


def weighed(errors, site, forward, reverse, quality=GOOD, **columns):
    """The table's row for (molecules, those with the allele) on each strand."""
    entries = []
    for number, (depth, shown) in zip((0, PER_STRAND), (forward, reverse), strict=True):
        number += 0 if site["length"] else quality
        entries += [(depth - shown) << COUNT_SHIFT | number, shown << COUNT_SHIFT | 1 << ALT_SHIFT | number]
    row = {name: [value] for name, value in (site | columns).items()}
    return errors.table(pa.table(row | {"support": pa.array([entries], pa.list_(pa.uint32()))})).iloc[0]


def odds(errors, site, depth, shown, **more):
    halves = (depth // 2, shown // 2), (depth - depth // 2, shown - shown // 2)
    return weighed(errors, site, *halves, **more)["count_odds"]


def integrated(strands, rate, centre, spread):
    """The log likelihood ratio, by sums over the site's factor and over the fraction."""
    shifts, step = np.linspace(-12, 16, 6000, retstep=True)
    chance = expit(np.log(rate / (1 - rate)) + shifts).clip(max=1 - 1e-12)

    def likelihood(chance, depth, shown):
        return shown * np.log(chance) + (depth - shown) * np.log1p(-chance)

    def by_errors(counts):
        return logsumexp(likelihood(chance, *counts) + norm.logpdf(shifts, centre, spread), b=step)

    both = np.sum(strands, 0)
    error = np.logaddexp(by_errors(both), sum(map(by_errors, strands))) - np.log(2)
    fractions = np.geomspace(0.01, 0.999999, 6000)
    return logsumexp(likelihood(fractions + (1 - fractions) * rate, *both), b=1 / len(fractions)) - error


STRANDS = [((25, 2), (25, 1)), ((25, 6), (25, 0)), ((20, 9), (30, 11)), ((400, 30), (350, 20)), ((8, 8), (7, 6))]


@pytest.mark.parametrize("strands", STRANDS)
@pytest.mark.parametrize("quality", [GOOD, POOR])
def test_an_snvs_odds_equal_the_integral(usual, strands, quality):
    errors = usual["illumina"]
    # With no errors counted, only the site's own depth moves its rate, alike on both strands.
    row, spread = weighed(errors, SNV, *strands, quality), errors.tumor.substitution_spreads[2]
    rate = row["expected_errors"] / (strands[0][0] + strands[1][0])
    assert rate == pytest.approx({GOOD: 3e-4, POOR: 8e-3}[quality], rel=0.05)
    expected = integrated(strands, rate, -(spread**2) / 2, spread) + np.log(1e-6 / 3)
    assert row["count_odds"] == pytest.approx(expected, abs=0.6)


@pytest.mark.parametrize("strands", STRANDS)
def test_a_slips_odds_equal_the_integral(usual, strands):
    errors, kind = usual["illumina"], slip_class(1, 12, False, -1)
    rate, spread = expit(errors.tumor.slips[kind]), errors.tumor.slip_spreads[kind]
    row = weighed(errors, SLIP, *strands)
    assert row["expected_errors"] == pytest.approx(rate * (strands[0][0] + strands[1][0]), rel=1e-4)
    prior = np.log(0.2 * 2**9 / 1e6)  # a run this long mutates 512 times as often
    assert row["count_odds"] == pytest.approx(integrated(strands, rate, 0, spread) + prior, abs=0.6)


@pytest.mark.parametrize("depth", [10, 50, 2000])
@pytest.mark.parametrize("site", [SNV, SLIP], ids=["snv", "slip"])
@pytest.mark.parametrize("platform", ["illumina", "ont"])
def test_more_clean_molecules_never_lower_the_odds(usual, platform, site, depth):
    counts = np.unique(np.geomspace(2, depth, 25).astype(int))
    found = np.array([odds(usual[platform], site, depth, shown) for shown in counts.tolist()])
    # Far under any call, the approximation may waver.
    assert (np.diff(found.clip(-8)) >= 0).all() and found[-1] > found[0] + 3


def test_poor_bases_and_one_strand_weigh_less(usual):
    errors = usual["illumina"]
    both = weighed(errors, SNV, (30, 4), (30, 4))["count_odds"]
    assert weighed(errors, SNV, (30, 8), (30, 0))["count_odds"] < both
    assert weighed(errors, SNV, (30, 4), (30, 4), POOR)["count_odds"] < both - 5


@pytest.mark.parametrize("site", [SNV, SLIP], ids=["snv", "slip"])
def test_one_haplotype_raises_the_odds_and_both_lower_them(usual, site):
    def phased(own, other):
        return odds(usual["illumina"], site, 60, 10, hap_alt=own, hap_depth=30, other_hap_alt=other, other_hap_depth=30)

    unphased = odds(usual["illumina"], site, 60, 10)
    assert phased(10, 0) > unphased + 3 and phased(5, 5) < unphased - 2
    assert phased(10, 0) > phased(9, 1) > phased(7, 3) and phased(0, 10) == pytest.approx(phased(10, 0))


def test_a_homozygous_allele_is_not_doubted_for_lying_on_both_haplotypes(usual):
    haplotypes = {"hap_alt": 20, "hap_depth": 20, "other_hap_alt": 19, "other_hap_depth": 20}
    assert odds(usual["ont"], SNV, 40, 39, **haplotypes) == odds(usual["ont"], SNV, 40, 39)


@pytest.mark.parametrize("site", [SNV, SLIP], ids=["snv", "slip"])
def test_errors_in_the_normal_count_against_the_allele(usual, site):
    clean, shared = (odds(usual["illumina"], site, 200, 16, normal_depth=200, normal_alt=alt) for alt in (0, 14))
    assert shared < odds(usual["illumina"], site, 200, 16) - 1 and clean > shared + 2


def test_a_germline_allele_stays_real_though_the_normal_has_it(usual):
    assert odds(usual["illumina"], SNV, 60, 30, normal_depth=40, normal_alt=20) > 5


def test_the_stutter_of_a_germline_length_is_allowed_for(usual):
    errors, two = usual["illumina"], SLIP | {"length": -2, "end": 2}
    alone, beside = (weighed(errors, two, (100, 3), (100, 3), rival_length=-1, rival_count=n) for n in (0, 100))
    assert beside["expected_errors"] > 2 * alone["expected_errors"] and beside["count_odds"] < alone["count_odds"] - 1
    assert odds(errors, two, 200, 60, rival_length=-1, rival_count=100) > 5
    # A commoner length that is only the reference's stutter explains nothing more.
    assert odds(errors, two, 200, 4, rival_length=-1, rival_count=6) == odds(errors, two, 200, 4)


def test_a_site_without_molecules_has_no_odds(usual):
    assert weighed(usual["ont"], SNV, (0, 0), (0, 0))[["count_odds", "expected_errors"]].isna().all()


def with_slips(*by_loss):
    """Sixty runs of 21 A at 128x, in each of which so many molecules lose one, two and three bases, and 8 gain one."""
    cells = no_errors(1)
    counts = ErrorCounts.of(cells[0])
    counts.repeats[repeat_class(1, 21, False), DEPTH_BIN[128]] = 60
    for bases, molecules in zip((1, 2, 3, -1), (*by_loss, 8), strict=True):
        counts.sites[slip_class(1, 21, False, -bases), DEPTH_BIN[128], COUNT_BIN[molecules]] = 60
    return cells[0]


def test_two_base_stutter_is_not_fitted_away_as_real_alleles():
    two, three = (slip_class(1, 21, False, -bases) for bases in (2, 3))
    heavy, light = with_slips(12, 70, 3), with_slips(12, 4, 1)
    alone = SampleErrors.fit(np.array([heavy]), "illumina").tumor.slips
    assert alone[two] >= alone[three]
    paired = SampleErrors.fit(np.array([heavy, light]), "illumina")
    assert paired.normal.slips[two] <= paired.tumor.slips[two] <= paired.normal.slips[two] + 1
