import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from somacall.classify.detection import DEPTHS, Acceptance, Detection, detection_limit, enough_reads
from somacall.classify.power import PowerInputs, detection_power, kept_as_somatic
from somacall.evidence.loci import CandidateRule
from somacall.formats.intervals import Intervals

RULE = CandidateRule(4, 3, 0.05)
LENGTHS = {"1": 10_000, "X": 10_000}
NO_HOTSPOTS = pd.DataFrame({"chrom": "1", "pos": [0], "ref": "A", "alt": "C", "depth": 0})[:0]
BARS = np.linspace(2, 6, 5)  # the molecules that five sites need at a depth of 50
ACCEPTANCE = Acceptance(np.outer(BARS, (DEPTHS / 50) ** 0.4), ceiling=0.97, efficiency=0.9)
DETECTION = Detection(RULE, *[{"snv": ACCEPTANCE, "indel": ACCEPTANCE}] * 2)


@pytest.mark.parametrize(("depth", "fraction"), [(3, 1.0), (12, 0.3), (40, 0.1), (200, 0.06), (5000, 0.1)])
def test_the_chance_equals_that_of_drawn_reads(depth, fraction):
    rng = np.random.default_rng(1)
    reads = rng.binomial(depth, fraction * 0.9, 50_000)
    bar = np.rint(rng.choice(BARS, len(reads)) * (depth / 50) ** 0.4)
    passed = (reads >= bar) & (reads >= 3) & (reads >= 0.05 * depth) & (depth >= 4)
    assert enough_reads([depth], fraction, RULE, ACCEPTANCE)[0] == pytest.approx(passed.mean(), abs=0.02)


def test_the_detection_limit_is_where_the_chance_reaches_95_percent():
    acceptance, depths = ACCEPTANCE, [0, 30, 100, 1000]
    limits = detection_limit(depths, RULE, acceptance)
    assert np.isnan(limits[0]) and limits[1] > limits[2] > limits[3] > 0.05
    assert (enough_reads(depths[1:], limits[1:], RULE, acceptance) >= 0.95).all()
    assert (enough_reads(depths[1:], limits[1:] * 0.9, RULE, acceptance) < 0.95).all()


def test_gains_dilute_a_mutation_and_a_single_x_does_not():
    segments = pd.DataFrame({"chrom": "1", "start": [0, 5000], "copy_number": [2.0, 6.0]})
    hotspots = pd.DataFrame({"chrom": ["1", "1", "X", "1"], "pos": [10, 6000, 10, 20], "ref": "A", "alt": "C"})
    sample = PowerInputs(DETECTION, LENGTHS, 0.5, segments, "XY")
    bins = pd.DataFrame({"chrom": "1", "start": [0], "bases": 1000, "tumor_depth": 0.0})[:0]
    power = detection_power(
        sample, bins, Intervals({}), Intervals.whole(LENGTHS), hotspots.assign(depth=[20, 20, 20, 0])
    )
    assert power.hotspots["clonal_fraction"].tolist() == [0.25, 0.125, 0.5, 0.25]
    assert power.hotspots["power"].rank().tolist() == [3, 2, 4, 1] and power.hotspots["power"][3] == 0
    assert power.summary["low_depth_bases"] == 20_000 and power.summary["snv_power"] == 0


@pytest.mark.parametrize("purity", [0.4, None])
def test_targets_and_what_was_not_assessed(tmp_path, purity):
    targets = Intervals.of(["1", "1", "X"], [500, 3000, 100], [2000, 3100, 200])
    covered = Intervals.of("1", [500, 3000], [1500, 3100])
    bins = pd.DataFrame(
        {"chrom": "1", "start": [0, 1000, 3000], "bases": [500, 1000, 100], "tumor_depth": [300, 150, 5]}
    )
    power = detection_power(PowerInputs(DETECTION, LENGTHS, purity, kept=0.9), bins, covered, targets, NO_HOTSPOTS)
    assert power.targets["assessed"].tolist() == pytest.approx([2 / 3, 1, 0])
    ceiling = 0.9 * ACCEPTANCE.ceiling
    assert power.targets["snv_power"].tolist() == pytest.approx([2 / 3 * ceiling, 0.03, 0], abs=0.04)
    power.write(tmp_path, "s")
    weak = "1\t3000\t3100\tlow_power\n" if purity else ""
    assert (tmp_path / "s.unassessed.bed").read_text() == f"1\t1500\t2000\tlow_depth\n{weak}X\t100\t200\tlow_depth\n"
    assert power.summary["purity_assumed"] == (purity is None)


def test_a_target_within_the_callable_bases_has_their_depth():
    bins = pd.DataFrame({"chrom": "X", "start": [0], "bases": 1000, "tumor_depth": 30.0})
    covered, target = Intervals.of("X", [0, 700], [300, 1000]), Intervals.of("X", 100, 150)
    power = detection_power(PowerInputs(DETECTION, LENGTHS), bins, covered, target, NO_HOTSPOTS)
    assert power.targets["depth"].tolist() == [50]


def test_clonal_mutations_taken_for_germline_are_misses():
    origin = pd.DataFrame({
        "p_somatic": [1.0] * 6 + [0.25] * 8 + [1.0] * 5,
        "state": ["somatic"] * 6 + ["germline"] * 8 + ["somatic"] * 5,
        "ccf": [1.0] * 14 + [0.2] * 5,
    })  # fmt: skip
    assert kept_as_somatic(origin) == pytest.approx(0.8)
    assert kept_as_somatic(origin[:0]) == 1


def test_it_needs_no_extra():
    code = (
        "import sys, somacall.classify.power; print({'interpret', 'torch', 'sklearn', 'matplotlib'} & {*sys.modules})"
    )
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"
