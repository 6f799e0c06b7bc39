"""Errors of the library and the instrument do not pass, and true changes among them do."""

import re

import numpy as np
import pytest

from tests.builders import Genome, random_bases
from tests.calling.flawed import call_simulated, simulate, slipping, with_runs


@pytest.mark.parametrize("stable", [[5, 6, 7, 8, 10, 12] * 3, []], ids=["among_stable_runs", "no_stable_run"])
@pytest.mark.parametrize("germline", [False, True], ids=["alone", "beside_a_germline_length"])
def test_deletions_in_long_homopolymers_pass(tmp_path, call, germline, stable):
    """In eight runs a third of the molecules lose one base; or two, where the other haplotype has lost one."""
    genome, runs = with_runs(tmp_path, [10, 11, 12, 12, 13, 13, 14, 14, *stable], 600)
    mutated, shares = list(runs)[:8], ([0.5, 0.35], [0.5]) if germline else ([0.35], [])
    in_tumor, in_normal = (dict.fromkeys(mutated, lost) for lost in shares)
    normal = genome.bam(slipping(genome, runs, 40, 0.015, in_normal, seed=1), "normal.bam")
    result = call(genome, slipping(genome, runs, 80, 0.015, in_tumor), "--normal", normal)
    deletions = {genome.deletion(pos, 1 + germline) for pos in mutated}
    assert sum(result.records[allele].info["COUNT_QUAL"] >= 3 for allele in deletions) >= 7
    assert len(deletions & set(result.passed)) >= 7 and len(set(result.passed) - deletions) <= 1


def test_formalin_damage_in_a_small_panel_does_not_pass(tmp_path):
    variants = {"mutations_per_mb": 300, "indel_share": 0, "spectrum": "ageing", "fractions": (0.04, 0.06)}
    truth = simulate(tmp_path, depth=400, formalin=0.01, **variants)
    assert len(truth) >= 6 and sum(allele[1:] in (("C", "T"), ("G", "A")) for allele in truth) >= 3
    result = call_simulated(tmp_path, assay="panel")
    assert len(result.records) > 1000 and len(set(result.passed) - truth) <= 2
    assert not truth - set(result.passed)


def test_a_region_of_a_damaged_sample_gives_the_calls_of_the_whole_run(tmp_path):
    simulate(tmp_path, length=150_000, depth=40, formalin=0.02, mutations_per_mb=200, subclonal_share=0)
    whole = call_simulated(tmp_path, "whole")
    there = {allele for allele in whole.passed if 60_000 <= allele[0] < 90_000}
    part = call_simulated(tmp_path, "part", region=f"{next(iter(whole.header.contigs))}:60001-90000")
    assert len(there) >= 3 and len(there ^ set(part.passed)) <= 1
    assert part.summary["errors"]["formalin"] == pytest.approx(whole.summary["errors"]["formalin"], rel=0.15)


def exactly(genome, allele, carriers, depth, seed):
    starts = np.random.default_rng([seed, allele[0]]).integers(allele[0] - 92, allele[0] - 7, depth).tolist()
    return [genome.read(start, 100, [allele] * (n < carriers), flag=16 * (n % 2)) for n, start in enumerate(starts)]


@pytest.mark.parametrize("tumor_in_normal", [False, True], ids=["alone", "like_the_others"])
@pytest.mark.parametrize(("carriers", "depth"), [(9, 50), (54, 300)])
def test_an_allele_plainly_in_the_normal_passes_only_if_the_others_are_there_too(
    genome, call, carriers, depth, tumor_in_normal
):
    *others, shared = alleles = [genome.snv(pos) for pos in range(600, 6000, 600)]
    tumor = [read for allele in alleles for read in exactly(genome, allele, 4 * depth // 5, 2 * depth, 0)]
    normal = exactly(genome, shared, carriers, depth, 1)
    normal += [read for allele in others for read in exactly(genome, allele, carriers * tumor_in_normal, depth, 1)]
    result = call(genome, tumor, "--normal", genome.bam(normal, "normal.bam"))
    assert result.counts(shared, 1) == (depth, depth - carriers, carriers)
    assert result.passed == (alleles if tumor_in_normal else others)
    assert tumor_in_normal or result.filters(shared) & {"NormalArtifact", "Germline"}


def test_amplicons_that_miscount_homopolymers_give_few_false_calls(tmp_path, call):
    """A flow-based instrument's miscounts grow with the run, and differ between runs and between strands."""
    genome, rng, reads = Genome(tmp_path, random_bases(3400)), np.random.default_rng(0), []
    true, starts = genome.snv(1470), range(400, 3000, 200)
    for start in starts:
        runs = [(start + 4 + m.start(), m[0]) for m in re.finditer(r"(.)\1+", genome.bases[start + 5 : start + 140])]
        changes = [
            change for pos, bases in runs for change in (genome.deletion(pos, 1), genome.insertion(pos, bases[0]))
        ]
        usual = np.repeat([0.002 * 2.2 ** (len(bases) - 2) for _, bases in runs], 2) * rng.lognormal(
            0, 0.5, len(changes)
        )
        for flag in (0, 16):
            wrong = rng.random((250, len(changes))) < usual * rng.lognormal(0, 0.5, len(changes))
            for n, row in enumerate(wrong):
                carried = [changes[place] for place in np.flatnonzero(row)] + [true] * (n % 7 == 0)
                reads.append(genome.read(start, 150, carried, flag=flag, quality=28))
    (targets := tmp_path / "targets.bed").write_text("".join(f"chr1\t{s + 10}\t{s + 140}\n" for s in starts))
    result = call(genome, reads, "--assay", "amplicon", "--intervals", targets)
    assert len(result.records) > 50 and true in result.passed and len(result.passed) <= 3
