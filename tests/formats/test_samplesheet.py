import random
from pathlib import Path

import pytest

from somacall.formats.samplesheet import read_samplesheet

SAREK = """patient,sex,status,sample,bam,bai
P1,XY,1,00123,t.bam,t.bai
P1,NA,0,blood,n.bam,n.bai
P1,XY,1,relapse,r.bam,
P2,XX,1,alone,a.bam,a.bai
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "sheet.csv").write_bytes(text.encode())
        return read_samplesheet(tmp_path / "sheet.csv")

    return read


def pairs(sheet):
    assert not sheet.mistakes
    return sorted(
        (case.tumor.name, case.tumor.path, case.normal and case.normal.path, case.sex) for case in sheet.cases
    )


EXPECTED = [("00123", "t.bam", "n.bam", "XY"), ("alone", "a.bam", None, "XX"), ("relapse", "r.bam", "n.bam", "XY")]


def test_tumors_find_their_normal_in_any_order_of_rows(read):
    header, *rows = SAREK.splitlines()
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        assert pairs(read("\n".join([header, *rows]))) == EXPECTED


def test_a_row_per_case_as_a_spreadsheet_saves_it(read):
    sheet = read(
        "\ufeffRun 12;;;;;\r\n;;;;;\r\nSample;BAM tumour;Normal BAM;Platform;Sex;Purity\r\n"
        "00123 ;t.bam;n.bam;Nanopore;male;60%\r\nalone;a.bam;NA;;f;0,25\r\nrelapse;r.bam;n.bam;HiFi;xy;\r\n;;;;;\r\n"
    )
    assert pairs(sheet) == EXPECTED
    assert [(case.tumor.row, case.platform, case.purity) for case in sheet.cases] == [
        (4, "ont", 0.6), (5, "", 0.25), (6, "hifi", None),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("P3,XX,1,alone,b.bam,", "also in row 5, under patient P2"),
        ("P2,XX,1,ALONE,b.bam,", "also in row 5"),
        ("P1,XY,0,saliva,s.bam,", "already has a normal in row 3"),
        ("P2,XY,0,b,b.bam,", "XX for the same patient in row 5"),
        ("p2,XX,0,b,b.bam,", "spelled P2 in row 5"),
        ("P3,XX,,b,b.bam,", "status is ''"),
        (",XX,0,b,b.bam,", "patient is empty"),
        ("P3,XXY,1,b,b.bam,", "sex is 'XXY'"),
        ("P3,XX,1,b,,", "names no reads"),
        ("P3,XX,1,b,b_R1.fastq.gz,", "Align them first"),
        ("P3,XX,1,../b,b.bam,", "cannot be a sample's name"),
        ("P3,XX,1,$(touch b),b.bam,", "cannot be a sample's name"),
        ("P3,XX,1,1.23E+11,b.bam,", "a spreadsheet has rounded"),
    ],
)
def test_a_mistake_is_told_with_its_row(read, row, words):
    [(number, text)] = read(SAREK + row).mistakes
    assert number == 6 and words in text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("sample,bam_tumor,bam_nromal\na,t.bam,n.bam", "bam_nromal names reads"),
        ("sample,bam_tumor,bam_normal\na,t.bam,t.bam", "both tumor and normal"),
        ("sample,bam_tumor,purity\na,t.bam,60", "purity is '60'"),
        ("patient,sample,bam\nP,a,t.bam\nP,b,n.bam", "needs both patient and status"),
        ("patient,status,sample,lane,fastq_1,fastq_2\nP,1,a,1,a_1.fq.gz,a_2.fq.gz", "Align them first"),
        ("sample,bam_tumor\n", "names no tumor"),
    ],
)
def test_nothing_doubtful_is_guessed(read, text, words):
    [(_, told)] = read(text).mistakes
    assert words in told


def test_a_normal_that_no_tumor_uses_is_pointed_out(read):
    sheet = read(SAREK + "P22,XX,0,b,b.bam,")
    assert pairs(sheet) == EXPECTED
    assert sheet.warnings == [(6, "patient P22 has a normal but no tumor to call.")]


def test_the_examples_are_right():
    sheets = [read_samplesheet(path) for path in sorted((Path(__file__).parents[2] / "assets").glob("*.csv"))]
    assert [(len(sheet.cases), sheet.mistakes, sheet.warnings) for sheet in sheets] == [(n, [], []) for n in (2, 3, 2)]


@pytest.mark.parametrize(
    ("header", "row", "refused"),
    [
        ("sample,bam_tumor\nA,a.bam", "#12,b.bam", True),
        ("patient,status,sample,bam\nP,1,A,a.bam", "#12,1,B,b.bam", True),
        ("sample,bam_tumor\nA,a.bam", "#B,b.bam", False),
        ("sample,bam_tumor\nA,a.bam", "# 12,b.bam", False),
    ],
)
def test_a_row_that_starts_with_a_hash_never_vanishes(tmp_path, header, row, refused):
    (path := tmp_path / "sheet.csv").write_text(f"{header}\n{row}\n# a note\n")
    sheet = read_samplesheet(path)
    ((number, text),) = sheet.mistakes if refused else sheet.warnings
    assert number == 3 and row.split(",")[0] in text and len(sheet.mistakes + sheet.warnings) == 1


LANES = """patient,sex,status,sample,lane,bam,intervals,primers
P1,XY,1,T,1,t1.bam,,
P1,,0,N,1,n1.bam,,
P1,,1,T,2,t2.bam,panel.bed,
P1,,0,N,2,n2.bam,,
P2,,1,A,1,a.bam,amplicons.bed,primers.bed
"""


def lanes(reads):
    return sorted(lane.path for lane in reads.lanes)


def test_lanes_are_joined_in_any_order_of_rows(read):
    header, *rows = LANES.splitlines()
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        sheet = read("\n".join([header, *rows]))
        alone, paired = sorted(sheet.cases, key=lambda case: case.tumor.name)
        assert not sheet.mistakes and not sheet.warnings
        assert (lanes(paired.tumor), lanes(paired.normal)) == (["t1.bam", "t2.bam"], ["n1.bam", "n2.bam"])
        assert (paired.sex, paired.assay_files) == ("XY", {"intervals": "panel.bed"})
        assert alone.assay_files == {"intervals": "amplicons.bed", "primers": "primers.bed"} and not alone.normal


def test_a_normal_that_is_repeated_beside_each_lane_counts_once(read):
    sheet = read("sample,lane,bam_tumor,bam_normal,normal_sample\nT,1,t1.bam,n.bam,\nT,2,t2.bam,n.bam,N\nT,3,t3.bam,,")
    [case] = sheet.cases
    assert not sheet.mistakes and len(case.tumor.lanes) == 3
    assert (lanes(case.normal), case.normal.name) == (["n.bam"], "N")


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("P1,,1,T,2,t3.bam,,", "lane 2 of T is also in row 4"),
        ("P1,,1,T,3,t1.bam,,", "t1.bam is also in row 2"),
        ("P1,,1,T,,t3.bam,,", "sample T is also in row 2"),
        ("P2,,1,T,3,t3.bam,,", "under patient P1"),
        ("P1,,0,T,3,t3.bam,,", "status is 0, but 1"),
        ("P1,XX,1,T,3,t3.bam,,", "sex is XX, but XY"),
        ("P1,,1,T,3,t3.bam,exome.bed,", "intervals is exome.bed, but panel.bed"),
        ("P1,,1,T,3,n2.bam,,", "both tumor and normal"),
    ],
)
def test_a_lane_that_does_not_fit_its_sample_is_refused(read, row, words):
    [(number, text)] = read(LANES + row).mistakes
    assert number == 7 and words in text


def test_targets_in_the_normals_row_alone_are_pointed_out(read):
    sheet = read(LANES.replace("n1.bam,,", "n1.bam,panel.bed,primers.bed"))
    [(number, text)] = sheet.warnings
    assert number == 2 and "only the normal's row has primers" in text


def test_each_caller_has_a_column(read):
    sheet = read("sample,bam_tumor,vcf_mutect,VCF Strelka2,vcf_sniper\nT,t.bam,m.vcf,s.vcf,NA")
    assert sheet.cases[0].callers == {"mutect": "m.vcf", "Strelka2": "s.vcf"} and not sheet.warnings
