"""What the error model finds in 30 kb or less, what it leaves alone, and what follows for detection power."""

import pytest

from somacall.classify.detection import Detection, enough_reads
from somacall.classify.quality import Quality
from somacall.evidence.loci import CandidateRule
from somacall.models.bundle import load_bundle
from somacall.store.evidence import Evidence
from tests.calling.flawed import call_simulated, simulate, slipping, with_runs

FLAWS = {
    "formalin": {"formalin": 0.005},
    "oxidation": {"oxidation": 0.005},
    "overstated base qualities": {"inflated_qualities": 20},
    "motif errors": {"motif_error": 0.1},
}


@pytest.fixture(scope="module")
def summary_of(tmp_path_factory):
    summaries = {}

    def summary_of(flaw=None):
        if flaw not in summaries:
            folder = tmp_path_factory.mktemp("flawed")
            simulate(folder, length=25_000, depth=150, normal_depth=40, **FLAWS.get(flaw, {}))
            summaries[flaw] = call_simulated(folder, normal=folder / "normal.bam", assay="panel", purity=0.08).summary
        return summaries[flaw]

    return summary_of


@pytest.mark.parametrize("flaw", [None, *FLAWS])
def test_a_flaw_is_found_in_the_tumor_and_not_in_its_normal(summary_of, flaw):
    summary = summary_of(flaw)
    found = set(summary["errors"]["found"])
    if flaw == "overstated base qualities":  # the instrument's own bad sites then count as good bases
        found.discard("motif errors")
    assert found == {flaw} - {None} and summary["normal_errors"]["found"] == []


@pytest.mark.parametrize("damage", ["formalin", "oxidation"])
def test_damage_is_measured(summary_of, damage):
    assert summary_of(damage)["errors"][damage] == pytest.approx(0.005, rel=0.25)
    assert summary_of()["errors"][damage] == 0


def test_a_motif_is_named_on_a_long_read_platform_too(summary_of, tmp_path):
    simulate(tmp_path, platform="hifi", depth=60, motif_error=0.2, motif="TCAGA")
    for summary, motif, rate in (
        (summary_of("motif errors"), "GACTC", 0.1),
        (call_simulated(tmp_path).summary, "TCAGA", 0.2),
    ):
        found = summary["errors"]["motifs"]
        assert {entry["motif"] for entry in found} == {motif}
        assert sum(entry["rate"] for entry in found) == pytest.approx(rate, rel=0.5)


def test_detection_power_falls_in_a_damaged_sample(tmp_path_factory):
    """At a hotspot the prior is fixed, so only the errors differ."""
    limits = []
    for formalin in (0, 0.02):
        folder = tmp_path_factory.mktemp("power")
        simulate(folder, length=25_000, depth=150, formalin=formalin)
        evidence = Evidence([call_simulated(folder, assay="panel").vcf.with_suffix("").with_suffix(".evidence")])
        quality, rule = Quality(evidence, load_bundle(None, "illumina"), 25_000, True), CandidateRule(4, 3, 0)
        limits.append(enough_reads([1000], 0.008, rule, Detection.of(quality, "illumina", rule, 3).drivers["snv"])[0])
    assert 0.7 < limits[0] < 1 and limits[1] < limits[0] - 0.05


def test_a_tumor_hypermutated_by_c_to_t_is_not_taken_for_damage(tmp_path):
    truth = simulate(tmp_path, depth=150, spectrum="uv", mutations_per_mb=2000, indel_share=0, fractions=(0.05, 0.3))
    result = call_simulated(tmp_path, assay="panel")
    assert result.summary["errors"]["found"] == [] and result.summary["errors"]["formalin"] == 0
    assert len(truth) > 40 and len(truth & set(result.passed)) >= 0.9 * len(truth)
    assert result.summary["calibration"]["mutations_per_mb"]["snv low"] > 100


def test_pcr_stutter_is_found_and_does_not_pass(tmp_path, call):
    genome, runs = with_runs(tmp_path, [6, 8, 10, 11, 12, 13] * 8)
    result = call(genome, slipping(genome, runs, 80, stutter=0.1))
    assert result.summary["errors"]["found"] == ["PCR stutter"]
    assert result.summary["errors"]["stutter"]["12"] == pytest.approx(0.1, rel=0.4)
    assert len(result.passed) <= 1


def test_an_unstable_tumor_is_not_taken_for_stutter(tmp_path, call):
    genome, runs = with_runs(tmp_path, [6, 8, 10, 11, 12, 13] * 8)
    lost = {pos: [0.3] for pos in [pos for pos, length in runs.items() if length >= 10][::3]}
    lost |= {pos + 400: [0.25] for pos in list(lost)[:5] if runs[pos] < 13}
    result = call(genome, slipping(genome, runs, 80, stutter=0.01, lost=lost))
    assert result.summary["errors"]["found"] == [] and result.summary["errors"]["stutter"]["12"] < 0.025
    deletions = {genome.deletion(pos, 1) for pos in lost}
    assert sum(result.records[allele].info["COUNT_QUAL"] >= 3 for allele in deletions) >= len(deletions) - 1
    assert len(deletions - set(result.passed)) <= 1 and set(result.passed) <= deletions


def test_without_self_calibration_nothing_is_measured(tmp_path):
    simulate(tmp_path, length=20_000, depth=100, formalin=0.03, mutations_per_mb=0)
    measured, assumed = (call_simulated(tmp_path, str(off), no_self_calibration=off) for off in (False, True))
    assert assumed.summary["errors"] is None and not assumed.summary["calibration"]["used"]
    errors = [sum(record.info["ERRORS"] for record in result.records.values()) for result in (measured, assumed)]
    assert errors[0] > 10 * errors[1] > 0
