import json
from dataclasses import replace

import numpy as np
import pysam
import pytest
from scipy.stats import fisher_exact

from somacall.errors import InputError
from somacall.formats.vcf import numbers, read_vcf
from somacall.refilter.apply import apply
from somacall.refilter.calls import Source, read_calls
from somacall.refilter.cohort import Inputs
from somacall.refilter.cutoffs import GATK, Cutoffs, read_thresholds, write_thresholds
from somacall.refilter.records import NOTES

STRAND = Cutoffs({"snv": {"CohortStrand": 0.01}, "indel": {}}, "a test")


@pytest.fixture
def run(files):
    def apply_to(*vcfs, known=None, cutoffs=GATK, threads=1, **others):
        return apply(Inputs(vcfs, known or files.maf(), **others), files.folder / "out", cutoffs, threads)

    return apply_to


def written(files, name="T"):
    return read_vcf(files.folder / f"out/{name}.vcf.gz", list(NOTES), keep_raw=True)


def filters(files, name="T"):
    return written(files, name).records.drop_duplicates("record")["filter"].tolist()


def test_gatks_values_by_kind_and_missing_annotations_fail_nothing(files, run):
    cases = {
        ("QD=2.0;FS=60;MQ=40;MQRankSum=-12.5", "A C"): "PASS",
        ("QD=1.99;FS=60.1", "A C"): "RF_QD;RF_FS",
        ("MQ=39;MQRankSum=-13;ReadPosRankSum=-9", "AC GT"): "RF_MQ;RF_MQRankSum;RF_ReadPosRankSum",
        ("FS=199;MQ=10;MQRankSum=-13;ReadPosRankSum=-9", "A AC"): "PASS",
        ("FS=201", "AC A"): "RF_FS",
        ("QD=.;MQ=NaN;MQRankSum=.", "A C"): "PASS",
        ("QD=1", "A <DEL>"): ".",
    }
    summary = run(files.vcf("T", [files.record(100 * (i + 1), *case) for i, case in enumerate(cases)]))
    assert filters(files) == list(cases.values())
    assert [summary["missing"][name] for name in ("QD", "FS", "MQ", "strand_counts")] == [1, 0, 1, 6]
    assert (summary["total"]["calls"], summary["total"]["passed"]) == (6, 3)


def test_every_record_and_field_is_kept_and_a_second_run_changes_nothing(files, run):
    records = [
        files.record(900, "QD=1;X=a%3Bb", filters="LowQual"),
        files.record(100, base=""),
        files.record(500, "QD=1", "A C,*,G", "GT:AD 0/3:9,0,0,5", "PASS"),
        files.record(700, "QD=1", cells="GT 0/0"),
    ]
    run(files.vcf("T", records, head=["##source=mine"]))
    first = written(files)
    assert "##source=mine" in first.lines and filters(files) == ["PASS", "RF_QD", ".", "LowQual;RF_QD"]
    for old, new in zip([*records[1:], records[0]], first.raw.to_pylist(), strict=True):
        old, new = old.split("\t"), new.split("\t")
        assert old[:6] + old[8:] == new[:6] + new[8:] and new[7].startswith(old[7].strip("."))
    assert first.records["info_RF_TUMORS"].tolist()[:2] == ["1", ".,.,1"]
    again = (files.folder / "out/T.vcf.gz").rename(files.folder / "again.vcf.gz")
    run(again)
    assert (written(files).lines, written(files).raw) == (first.lines, first.raw)
    run(again, cutoffs=STRAND)
    assert filters(files) == ["PASS", "PASS", ".", "LowQual"]


def test_at_a_known_mutation_a_call_passes_and_near_one_it_is_marked(files, run):
    known = files.maf("O chr1 100 A G", "O 1 201 TT -", "O 1 300 - GG", "O 1 405 A C", "O 2 500 A C")
    calls = [(100, "QD=1"), (200, "QD=1", "ATT A"), (300, "QD=1", "A AGG"), (400,), (500,)]
    vcf = files.vcf("T", [files.record(*call) for call in calls])
    run(vcf, known=known)
    rows = written(files).records
    assert filters(files) == ["PASS"] * 5
    assert numbers(rows["info_RF_DISTANCE"]).tolist() == [0, 0, 0, 5, 95]
    assert rows["info_RF_KNOWN"].notna().tolist() == [True, True, True, False, False]
    assert rows["info_RF_NEAR_KNOWN"].notna().tolist() == [False, False, False, True, False]
    run(vcf, known=known, cutoffs=replace(GATK, fail_near_known=True))
    assert filters(files) == ["PASS"] * 3 + ["RF_KnownDistance", "PASS"]


def test_the_cohorts_own_mutations_vouch_for_nothing(files, run):
    known = files.maf("TCGA-AB-0001-01A-11D 1 100 A C", "t 1 200 A C", "TCGA-AB-0002-01A 1 300 A C", "T2 1 400 A C")
    records = [files.record(pos, "QD=1") for pos in (100, 200, 300, 400)]
    summary = run(files.vcf("TCGA-AB-0001", records), files.vcf("T", records), known=known)
    assert filters(files) == filters(files, "TCGA-AB-0001") == ["RF_QD", "RF_QD", "PASS", "PASS"]
    assert summary["known_mutations"] == {"used": 2, "dropped_as_the_cohorts_own": 2}


def test_population_alleles_go_first(files, run):
    infos = {100: "AF=0.2", 200: "AF=0.0001", 300: "AF=0.2", 400: "", 500: ""}
    resource = files.vcf("", [files.record(pos, af, cells="", chrom="chr1", base="") for pos, af in infos.items()])
    known = files.maf("O 1 300 A C", "O 1 400 A C")
    run(files.vcf("T", [files.record(pos) for pos in infos]), known=known, germline_resource=resource)
    assert filters(files) == ["RF_Population", "PASS", "RF_Population", "PASS", "RF_Population"]
    assert written(files).records["info_RF_LISTED"].notna().all()


def test_a_recurrent_strand_artifact_fails_in_single_and_joint_vcfs_alike(files, run):
    cells = {100: "0/1:40,4:20,20,4,0", 200: "0/1:60,12:45,15,9,3"}
    names = [f"S{i}" for i in range(8)]
    records = [files.record(pos, cells=f"GT:AD:SB {cell}") for pos, cell in cells.items()]
    run(*(files.vcf(name, records) for name in names), cutoffs=STRAND, threads=2)
    joint = [
        files.record(pos, cells="GT:AD:SB" + f" {cell}" * 8 + " 0/0:9,0:5,4,0,0 ./.") for pos, cell in cells.items()
    ]
    summary = run(files.vcf(" ".join([*names, "X", "Y"]), joint, name="joint.vcf"), cutoffs=STRAND)
    assert filters(files, "S3") == filters(files, "joint") == ["RF_CohortStrand", "PASS"]
    single, together = (written(files, name).records.filter(like="info_") for name in ("S3", "joint"))
    assert single.equals(together) and single["info_RF_TUMORS"].tolist() == ["8", "8"]
    assert [summary["samples"][name]["calls"] for name in ("S0", "X", "Y")] == [2, 0, 0]


def test_mutect2s_fields_stand_in(files):
    record = files.record(
        100, "TLOD=30,3;MMQ=60,60,30", "A C,G", "GT:AD:DP:SB 0/0:9,0,0:9:4,5,0,0 0/1/2:35,12,3:50:17,18,15,0", base=""
    )
    vcf = files.vcf("N T", [record], head=["##normal_sample=N", "##tumor_sample=T"])
    [(calls, _)] = read_calls(Source.open(vcf, 0), None)
    assert calls["QD"].tolist() == [6, 0.6] and calls["MQ"].tolist() == [60, 30]
    assert calls["MQRankSum"][0] == 0 > calls["MQRankSum"][1] > -3
    np.testing.assert_allclose(calls["FS"], -10 * np.log10(fisher_exact([[17, 18], [15, 0]]).pvalue), rtol=1e-6)


def test_metrics_beside_the_hard_filters(files, run):
    calls = [(100, "QD=1"), (200,), (300, "", "AC GT"), (400, "", "ATT A"), (500, "QD=1"), (600,)]
    records = [*(files.record(*call) for call in calls), files.record(700, filters="LowQual")]
    truth = files.maf(
        "T 1 100 A C", "T 1 200 A C", "T 1 300 A G", "T 1 301 C T", "T 1 401 TT -", "T 1 600 A G", name="truth.maf"
    )
    rows = run(files.vcf("T", records), files.vcf("U", records), known=files.maf("O 1 100 A C"), truth=truth)["metrics"]
    table = {(r["method"], r["kind"], r["allele_fraction"]): r for r in rows}
    ours, theirs = table["refilter", "all", "all"], table["gatk_hard_filters", "all", "0.3-0.4"]
    assert [ours[key] for key in ("tp", "fp", "fn", "tn", "tpr", "cfpr", "precision")] == [4, 1, 0, 1, 1, 0.5, 0.8]
    assert (theirs["tpr"], theirs["mcc"], table["refilter", "indel", "all"]["mcc"]) == (0.75, 0.25, None)


def test_mistakes_in_the_input(files, run):
    records = [files.record(pos) for pos in range(100, 110)]
    vcf, grch38 = files.vcf("T", records), ["##contig=<ID=chr1,length=248956422>"]
    other_bases = files.maf(*(f"O 1 {pos} G T" for pos in range(100, 110)), build="NA", name="a.maf")
    for cause, vcfs, others in [
        ("sample T is given twice", [vcf, vcf], {}),
        ("sample t is given twice", [vcf, files.vcf("U t", [])], {}),
        ("output a_b.vcf.gz is given twice", [files.vcf("a/b", []), files.vcf("a_b", [])], {}),
        ("another assembly", [vcf, files.vcf("U", records, grch38)], {}),
        ("assembly is GRCh38", [vcf], {"known": files.maf("O 1 5 A C", build="38", name="b.maf")}),
        ("another assembly", [vcf], {"known": files.maf("O 1 249250700 A C", build="NA", name="c.maf")}),
        ("another assembly", [vcf], {"known": other_bases}),
        ("another assembly", [vcf], {"germline_resource": files.vcf("", [], grch38)}),
        ("no test applies", [vcf, files.vcf("U", [files.record(5, "DP=9", base="")])], {}),
        ("no mutation for 1 of 1", [vcf], {"truth": other_bases}),
    ]:
        with pytest.raises(InputError, match=cause):
            run(*vcfs, **others)
    assert not (files.folder / "out").exists()


def test_names_stay_inside_the_folder_and_inputs_are_not_replaced(files, run):
    summary = run(files.vcf("../x", []), files.vcf("", [files.record(5, cells="")], name="sites.vcf"))
    assert [sample["vcf"] for sample in summary["samples"].values()] == ["_._x.vcf.gz", "sites.vcf.gz"]
    with pytest.raises(InputError, match="would be replaced"):
        run(files.folder / "out/sites.vcf.gz")


def test_thresholds_read_back_and_damaged_ones_are_refused(tmp_path):
    write_thresholds(path := tmp_path / "thresholds.json", GATK, {})
    assert read_thresholds(path).values == GATK.values
    content = json.loads(path.read_text())
    for change, cause in [
        ({"format": 2}, "version is 2"),
        ({"snv": {"QD": "2"}}, "not a cut-off"),
        ({"snv": {"Qd": 2}}, "not a cut-off"),
        ({"indel": None}, "no indel"),
        ({"fail_near_known": "false"}, "true or false"),
        ({"content": "other"}, "not a file of"),
    ]:
        path.write_text(json.dumps(content | change))
        with pytest.raises(InputError, match=cause):
            read_thresholds(path)


def test_real_callers_vcfs_by_command(data, somacall, tmp_path):
    names = ("haplotypecaller-NA12878", "mutect2-cfdna", "test-mutect2")
    vcfs = [data / f"somatic_calls/formats/{name}.vcf.gz" for name in names]
    known = ("--known", data / "cancer/tcga_laml.maf.gz", "--outdir", tmp_path)
    assert "GATK's published" in somacall("refilter", "apply", *(f"--vcf={vcf}" for vcf in vcfs), *known).stderr
    for vcf, sample in zip(vcfs, ("NA12878", "TUMOR", "tumor_downsample"), strict=True):
        records = list(pysam.VariantFile(str(tmp_path / f"{sample}.vcf.gz")).fetch())
        assert len(records) == read_vcf(vcf).records["record"].nunique()
        assert all(len(record.info["RF_TUMORS"]) == len(record.alts) for record in records)
    grch38 = data / "somatic_calls/seqc2_exome/mutect.vcf.gz"
    assert "assembly" in somacall("refilter", "apply", "--vcf", grch38, *known, fails=True).stderr
