"""Copy number by gene, on tables of depths."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks.gene_tables import LENGTHS, Assay, Case
from benchmarks.tumor_tables import FLAT
from somacall.annotation.copy_states import COPIES, copy_probabilities
from somacall.annotation.depth_ratios import depth_ratios, level_of
from somacall.annotation.gene_table import named_targets
from somacall.scan.usual_depths import UsualDepths

QUIET = Case(depth=500, normal_depth=400, states=tuple(FLAT.items()), events=0, decoys=0, somatic=8)


def assay_of(seed, genes=300):
    return Assay(genes, noise=0.03, by_gene=0, seed=seed)


def changed(found):
    status = found["copy_number_status"]
    return status[status.isin(["amplified", "deleted"])].to_dict()


def truth(copies):
    return {gene: {8: "amplified", 0: "deleted"}[count] for gene, count in enumerate(copies) if count in (0, 8)}


def with_sex(tumor, sex):
    return replace(tumor, profile=replace(tumor.profile, karyotype=replace(tumor.profile.karyotype, sex=sex)))


@pytest.mark.parametrize("paired", [True, False])
@pytest.mark.parametrize("seed", [1, 2])
def test_focal_changes_are_told_from_broad_ones_at_a_purity_of_40_percent(seed, paired):
    assay = assay_of(seed, 500)
    targets, tumor, copies = assay.tumor(Case(depth=500, normal_depth=400 * paired, male=seed == 1))
    found = assay.judge(targets, tumor, paired, [] if paired else [assay.panel(8, 500)])
    assert changed(found) == truth(copies)
    assert (found["copy_number"] - copies)[~found.index.isin(assay.gene[assay.on_x])].abs().median() < 0.3
    assert (found["copy_number_status"] == "unknown").mean() < 0.05


def test_a_status_needs_no_purity_but_a_number_does():
    assay = assay_of(3)
    targets, tumor, copies = assay.tumor(replace(QUIET, events=3))
    found = assay.judge(targets, tumor, True)
    assert tumor.profile.purity is None and changed(found) == truth(copies)
    assert found["copy_number"].isna().all()


@pytest.mark.parametrize(("sample", "factor"), [("tumor", 0), ("tumor", 10), ("normal", 0), ("normal", 0.15)])
def test_a_failed_target_changes_no_gene(sample, factor):
    assay = assay_of(4)
    targets, tumor, _ = assay.tumor(QUIET)
    failed = np.searchsorted(assay.gene, np.arange(0, 300, 7))
    targets.loc[failed, f"{sample}_depth"] *= factor
    found = assay.judge(targets, tumor, True)
    assert not changed(found)
    assert sample == "normal" or (found["note"][::7] != "").mean() > 0.9


@pytest.mark.parametrize("sex", ["XX", "XY", None])
@pytest.mark.parametrize("male", [True, False])
def test_a_normal_of_the_other_sex_or_a_wrong_sex_changes_no_gene(male, sex):
    assay = assay_of(5)
    targets, tumor, _ = assay.tumor(replace(QUIET, male=male, purity=0.25))
    assert not changed(assay.judge(targets, with_sex(tumor, sex), False, [assay.panel(8, 500)]))
    targets.loc[assay.on_x, "normal_depth"] *= 2 if male else 0.5
    assert not changed(assay.judge(targets, with_sex(tumor, sex), True))


def test_a_gene_on_a_mans_x_can_be_amplified_or_deleted():
    assay = assay_of(6)
    targets, tumor, _ = assay.tumor(replace(QUIET, male=True))
    raised, lost = [gene for gene in np.unique(assay.gene[assay.on_x]) if assay.exons[gene] >= 8][1:3]
    targets.loc[assay.gene == raised, "tumor_depth"] *= 0.6 + 0.4 * 10
    targets.loc[assay.gene == lost, "tumor_depth"] *= 0.55
    found = assay.judge(targets, with_sex(tumor, "XY"), False, [assay.panel(8, 500)])
    assert changed(found) == {raised: "amplified", lost: "deleted"}


def test_a_loss_of_much_of_a_mans_x_is_no_deletion():
    assay = assay_of(6)
    targets, tumor, _ = assay.tumor(replace(QUIET, male=True))
    targets.loc[assay.on_x & (targets["start"] < 60_000_000), "tumor_depth"] *= 0.6
    found = assay.judge(targets, with_sex(tumor, "XY"), True)
    assert not changed(found) and (found["copy_number_status"] == "lost").sum() >= 4


def test_a_deletion_of_some_exons_says_so():
    assay = assay_of(7)
    targets, tumor, _ = assay.tumor(replace(QUIET, purity=0.7))
    gene = int(np.flatnonzero(assay.exons >= 20)[0])
    targets.loc[np.flatnonzero(assay.gene == gene)[5:9], "tumor_depth"] *= 0.3
    found = assay.judge(targets, tumor, True)
    assert changed(found) == {gene: "deleted"}
    assert found.loc[gene, ["changed_targets", "note"]].tolist() == [4, "only in part"]


def test_with_no_normal_and_a_panel_of_other_targets_only_a_high_amplification_is_told():
    assay = assay_of(8)
    targets, tumor, _ = assay.tumor(replace(QUIET, normal_depth=0))
    gene, other = int(assay.exons.argmax()), assay_of(9).panel(4)
    targets.loc[assay.gene == gene, "tumor_depth"] *= 10
    assert depth_ratios(targets, False, [other], ~assay.on_x).normalised_by is None
    found = assay.judge(targets, tumor, False, [other])
    assert changed(found) == {gene: "amplified"} and set(found["copy_number_status"]) == {"amplified", "unknown"}


def test_a_panel_gives_every_target_the_depth_of_two_copies_whatever_the_normals_sex():
    chrom = np.repeat(["chr1", "chrX", "chrY"], 50)
    start = 5_000_000 + 1000 * np.arange(150)
    targets = pd.DataFrame({"chrom": chrom, "start": start, "end": start + 200, "gc": 0.5, "fragments": 2.0})
    usual = UsualDepths(LENGTHS | {"chrY": 57_000_000})
    for copies in ([2, 2, 0], [2, 2, 0], [2, 2, 0], [2, 1, 1]):
        usual.add("normal", targets.assign(tumor_depth=50.0 * np.repeat(copies, 50)), None)
    assert usual.table()["depth"].tolist() == pytest.approx([400] * 150)


def test_a_segment_has_the_copies_around_it_unless_its_depth_is_plain():
    def deleted(ratio):
        first = 100_000 * np.arange(3)
        segments = pd.DataFrame({"level": level_of(np.array([0.8, ratio, 0.8])), "error": [0.02, 0.05, 0.02]})
        segments = segments.assign(first=first, last=first + 90_000, targets=9, stretches=1, germline=2, balance=0.0)
        levels = np.tile(level_of(0.6 + 0.2 * COPIES), (3, 1))
        found = copy_probabilities(segments, levels, np.full(levels.shape, 0.002), 2, 0.05)
        assert found.sum(axis=1) == pytest.approx(1)
        return found[1, 0]

    assert deleted(0.68) < 0.1 and deleted(0.56) > 0.9 and deleted(0.1) > 0.9


def test_a_targets_name_gives_its_gene():
    names = ["EGFR_exon19", "HLA-A ex2", "GENE_ID=TP53;Pool=1", "ref|KRAS,ens|ENST1", "chr1:100-200", "17"]
    rows = pd.DataFrame({"chrom": ["1"] * 7 + ["2"], "start": 0, "end": 9, "name": [*names, "target_1", "target_2"]})
    assert named_targets(rows)["gene"].tolist() == ["EGFR", "HLA-A", "TP53", "KRAS"]
