import json
import re
import shutil
import subprocess
import sys
from html import unescape

import pandas as pd
import pytest

from somacall.errors import InputError
from somacall.report.case import pictures
from somacall.report.case.page import write_case_page
from tests.builders import Genome
from tests.calling.conftest import Result, run


def html_of(folder, sample="s"):
    return (folder / f"{sample}.case.html").read_text().partition("<body>")[2]


def text_of(folder, sample="s"):
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", html_of(folder, sample))).split())


@pytest.fixture
def edited(case, tmp_path):
    """The page of the case's result, with other tables or other keys in its summary."""

    def edited(tables, **keys):
        copy = shutil.copytree(case.results, tmp_path / "copy", dirs_exist_ok=True)
        (copy / "s.summary.json").write_text(json.dumps(Result(case.results).summary | keys))
        for name, table in tables.items():
            table.to_csv(copy / f"s.{name}.tsv", sep="\t", index=False)
        write_case_page(copy, "s", None)
        return text_of(copy)

    return edited


def classify(case, outdir, *options):
    run("classify", "--evidence", case.results / "s.evidence", *case.deciding, *options, "--outdir", outdir)


def test_the_page_leads_with_qc_and_names_each_variant(case):
    text, page = text_of(case.results), html_of(case.results)
    titles = re.findall("<h2>(.*?)</h2>", page)
    assert titles[0] == "Quality control" and titles[-1] == "What could not be excluded"
    assert "QC failed: this result is not fit to report" in text
    depth, _, alt = Result(case.results).counts(case.coding)
    assert re.search(rf"TOY p.Gly5Cys NM_900001.2 c.13_15delinsTGC missense exon 1 .{{,40}} {alt}/{depth} 0/", text)
    assert "Known drivers =<i>HOT</i> one Other coding variants TOY G5C" in text
    assert re.search(r"Nothing could be excluded \(\d\) .{,20}COLD", text)
    assert page.count('<svg class="reads of2"') == 2 and "Reopened by itself" not in text
    assert not re.search(r'<i>HOT|<script|href=|src="(?!data:)', page)


def test_classify_with_the_reads_writes_the_same_page_and_says_so(case, tmp_path, capsys):
    classify(case, tmp_path, *case.reads, "--annotation", case.gene.file())
    assert html_of(tmp_path) == html_of(case.results)
    assert capsys.readouterr().out.endswith(f"Known drivers: =<i>HOT</i> one\nOpen {tmp_path}/s.case.html\n")


def test_without_reads_or_annotation_the_page_says_what_is_missing(case, tmp_path):
    classify(case, tmp_path)
    text = text_of(tmp_path)
    assert "There are no pictures" in text and "protein changes are missing: the run had no --annotation" in text
    assert "Other coding variants not assessed Amplified genes not assessed Deleted genes not assessed" in text
    assert "chr1:{} {}>{}".format(case.coding[0] + 1, *case.coding[1:]) in text


def test_other_reads_than_the_scans_are_refused(case, tmp_path):
    _, tumor, _, normal = case.reads
    for options, cause in [
        (["--tumor", normal, "--normal", tumor], "not the --tumor that s was scanned from"),
        (["--tumor", tumor], "scanned with normal.bam"),
        ([*case.reads, "--primers", case.gene.file()], "scanned without --primers"),
    ]:
        with pytest.raises(InputError, match=cause):
            classify(case, tmp_path, *options)
    assert not list(tmp_path.iterdir())


def test_pictures_over_the_budget_are_owned_up_to(case, tmp_path, monkeypatch):
    monkeypatch.setattr(pictures, "_BASES", 0)
    classify(case, tmp_path, *case.reads)
    assert html_of(tmp_path).count("<figure>") == 1 and "1 of these 2 variants have a picture" in text_of(tmp_path)


def test_an_inherited_neighbour_stays_apart_without_the_resource(tmp_path):
    genome = Genome(tmp_path)
    somatic, inherited = genome.snv(1000), genome.snv(1001)
    tumor = genome.bam(genome.tiling(800, 1200, 60, [([somatic], 0.3), ([inherited], 0.35)]))
    common = ["--tumor", tumor, "--fasta", genome.fasta, "--threads", 1]
    resource = genome.vcf([(*inherited, "AF=0.3")])
    run("scan", *common, "--germline-resource", resource, "--sample", "s", "--outdir", tmp_path / "evidence")
    run("classify", *common, "--evidence", tmp_path / "evidence", "--min-qual", 0, "--outdir", tmp_path)
    alt = Result(tmp_path).counts(somatic)[2]
    assert Result(tmp_path).passed == [somatic] and f"allele {alt} " in text_of(tmp_path).partition("REF")[2]


def test_of_five_thousand_variants_those_that_matter_are_shown(case, edited):
    variants = pd.read_csv(case.results / "s.variants.tsv", sep="\t")
    many = variants[variants["driver"].isna()].sample(5000, replace=True).assign(gene=[f"G{n}" for n in range(5000)])
    many.iloc[-1, many.columns.get_loc("gene")], many.iloc[-2, many.columns.get_loc("impact")] = "COLD", "HIGH"
    many.iloc[:1000, many.columns.get_loc("impact")] = "LOW"
    text = edited({"variants": many})
    assert "3,850 of these 4,000 variants are not shown. s.variants.tsv has all." in text
    assert "COLD G5C, G4998 G5C" in text and "and 3,988 more" in text and "Not listed: 1,000 other PASS" in text


def test_no_variants_is_not_the_same_as_nothing_assessed(case, edited):
    none = {"variants": pd.read_csv(case.results / "s.variants.tsv", sep="\t")[:0]}
    assert "Known drivers none called Other coding variants none called" in edited(none, result="none_found")
    text = edited(none, result="not_assessed")
    assert "Known drivers not assessed Other coding variants not assessed" in text and "No base was callable" in text


def test_copy_number_burden_instability_and_gaps_by_gene(edited):
    columns = ["gene", "copy_number_status", "copy_number", "log2_ratio", "powered_coding_bases", "note"]
    rows = [
        ("ERBB2", "amplified", 9.2, 1.9, 1000, None), ("<b>PTEN", "deleted", 0.1, -2, 0, "only in part"),
        ("NA", "lost", 1, -0.4, 900, None), ("KRAS", "unknown", None, 0, 1000, None),
    ]  # fmt: skip
    alike = {"chrom": "chr1", "start": 1, "end": 9, "targets": 8, "changed_targets": 8, "depth": 300.0}
    genes = pd.DataFrame(rows, columns=columns).assign(**alike, coding_bases=1000)
    account = {"normalised_by": "normal", "amplified": ["ERBB2"], "deleted": ["<b>PTEN"], "note": None}
    burden = {"coding_tmb_interval": [8, 18], "coding_tmb_mutations": 12, "coding_tmb_bases": 1_000_000}
    msi = {"state": "unstable", "score": 0.4, "sites": 120, "note": None}
    text = edited({"genes": genes}, copy_number=account, msi=msi, coding_tmb=12.0, **burden)
    assert "Amplified genes ERBB2 Deleted genes <b>PTEN (only in part)" in text
    assert "Coding TMB 12.0 per Mb (95% interval 8.0 to 18.0), from 12 in 1.00 Mb" in text
    assert "<b>PTEN deleted 0.1 -2.00 8 of 8 300x chr1 only in part" in text and "Lost (1) NA Unknown (1) KRAS" in text
    assert "unstable, score 0.4 on 120 sites" in text
    assert "NA 300x 90.0% 100" in text and "Fully powered (2) ERBB2, KRAS" in text
    biased = genes.assign(copy_number_status=["amplified", *["unknown"] * 3])
    assert "Deleted genes not assessed" in edited({"genes": biased}, copy_number=account | {"deleted": []})


@pytest.mark.real
def test_a_result_of_the_first_release(data, tmp_path):
    for path in (data / "released/0.1.0/results").glob("COLO829.*.*"):
        shutil.copyfile(path, tmp_path / path.name)
    write_case_page(tmp_path, "COLO829", None)
    text = text_of(tmp_path, "COLO829")
    assert "BRAF V600E 7:140453136 A>T" in text and "COLO829.vcf.gz has all 9 PASS records" in text
    assert "Microsatellites (MSI) not assessed: an earlier release wrote this result" in text


def test_the_page_needs_no_extra_and_no_plotting_library():
    code = "import sys, somacall.report.case.page; print({'multiqc', 'torch', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
