import json
import shutil
from types import SimpleNamespace

import pytest

from somacall.classify.filters import FILTERS
from somacall.errors import InputError
from somacall.evidence import tensors
from somacall.evidence.encoding import FEATURE_NAMES
from somacall.formats.reference import Reference
from somacall.models.scoring import Scorer
from somacall.report.explain import attention, wording
from somacall.report.explain.explaining import Request, explain
from somacall.report.explain.question import parse_question
from somacall.report.records import Allele
from somacall.scan.settings import ScanSettings
from tests.builders import Genome, random_bases
from tests.calling.conftest import Result, run

CALLED, WEAK, DOUBLET, REPEAT, GERMLINE, POOR, DELINS = 500, 800, 1100, 1400, 1700, 2000, 2300
PLAIN, LONG, LOW_MAPQ, NO_READS, OUTSIDE = 2600, 3500, 4600, 5200, 5700


def reads_of(genome):
    def site(pos, *carried, **fields):
        return genome.tiling(pos, pos + 3, 40, carried, **fields)

    weak = [genome.read(WEAK - 50, variants=[genome.snv(WEAK)], flag=flag) for flag in (0, 16, 1024, 1024, 1040)]
    spanning = [genome.read(LONG - 150 - n, 900, [genome.deletion(LONG, 600)] * (n % 2)) for n in range(12)]
    return [
        *site(CALLED, ([genome.snv(CALLED)], 0.4)),
        *site(WEAK), *weak,
        *site(DOUBLET, ([genome.snv(DOUBLET), genome.snv(DOUBLET + 1)], 0.4)),
        *site(REPEAT + 5, ([genome.deletion(REPEAT + 4, 2)], 0.4)),
        *site(GERMLINE, ([genome.snv(GERMLINE)], 0.5)),
        *site(POOR, ([genome.snv(POOR)], 0.3), quality=8),
        *site(DELINS, ([(DELINS, "ACG", "TT")], 0.4)),
        *site(PLAIN), *spanning,
        *site(LOW_MAPQ, mapq=1),
        *site(OUTSIDE, ([genome.snv(OUTSIDE)], 0.4)),
    ]  # fmt: skip


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    folder, bases = tmp_path_factory.mktemp("explain"), random_bases(6000)
    genome = Genome(folder, bases[:REPEAT] + "GCACACACAT" + bases[REPEAT + 10 : DELINS] + "ACG" + bases[DELINS + 3 :])
    tumor = genome.bam(reads_of(genome))
    normal = genome.bam(genome.tiling(300, 2800, 30, [([genome.snv(GERMLINE)], 0.5)], seed=1), "normal.bam")
    inputs = ["--tumor", tumor, "--normal", normal, "--fasta", genome.fasta, "--region", "chr1:1-5500"]
    # Whatever the model thinks of made-up reads, the filters then decide.
    run("call", *inputs, "--assay", "wgs", "--sample", "s", "--min-qual", 0, "--threads", 1, "--outdir", folder / "out")
    given = ScanSettings(tumor, genome.fasta, normal)
    return SimpleNamespace(genome=genome, given=given, results=folder / "out", calls=Result(folder / "out"))


@pytest.fixture
def ask(sample, tmp_path):
    def ask(pos, ref=None, alt=None, given=sample.given, **more):
        request = Request(f"chr1:{pos + 1}", ref, alt, **{"results": sample.results, "attribution": False, **more})
        return explain(request, given, tmp_path)[0]

    return ask


def rows(explanation, title):
    return next(section.rows for section in explanation.sections if section.title.startswith(title))


def test_a_call_is_explained_with_the_runs_own_numbers(sample, ask):
    allele, said = sample.genome.snv(CALLED), ask(CALLED)
    record, (depth, ref, alt) = sample.calls.records[allele], sample.calls.counts(allele)
    assert f"was called (PASS) in {alt} of {depth} molecules" in said.answer
    assert f"QUAL {record.qual:g}" in said.answer
    long = "The sample's QC is warn: the reads show changes that are too long to call, at "
    long += (
        f"chr1:{sample.genome.left_aligned(sample.genome.deletion(LONG, 600))[0] + 1} (600 bases lost, 6 molecules)."
    )
    assert {f"The sample's QC is fail: the median depth is {sample.calls.summary['depth']}.", long} <= set(said.notes)
    assert len(said.notes) == len(sample.calls.summary["qc"]["findings"])
    carriers, others = rows(said, "Reads of")[:2]
    assert (others["Forward"], others["Reverse"], carriers["Forward"], carriers["Reverse"]) == record.samples[0]["SB"]
    assert (carriers["Molecules"], others["Molecules"]) == (alt, ref)
    assert [row["Filter"] for row in rows(said, "Filters") if "Filter" in row] == [rule.name for rule in FILTERS]
    evidence = {row["Evidence"]: row["Value"] for row in rows(said, "Germline or somatic")}
    assert float(evidence["Chance of being somatic"]) == pytest.approx(record.info["PSOM"])


def test_the_expected_errors_stand_beside_the_count(sample, ask):
    record = sample.calls.records[sample.genome.snv(CALLED)]
    values = {row["Score"]: float(row["Value"]) for row in rows(ask(CALLED), "Scores")}
    assert list(values)[1:3] == ["Supporting molecules", "Expected errors"]
    assert 0 < values["Expected errors"] == pytest.approx(record.info["ERRORS"]) and record.info["ERRORS"] < 0.5
    assert values["QUAL by counts alone"] == pytest.approx(record.info["COUNT_QUAL"])


def test_every_feature_has_plain_words_and_a_plain_value(sample, ask):
    assert set(wording.FEATURES) == set(FEATURE_NAMES) and set(wording.CHANNELS) == set(tensors.CHANNELS)
    allele = sample.genome.snv(CALLED)
    values = {row["What"]: row["Value"] for row in rows(ask(CALLED), "Everything measured")}
    depth, _, alt = sample.calls.counts(allele)
    assert (values["Depth, in molecules"], values["Molecules with the allele"]) == (depth, alt)
    assert values["Kind of change, on the strand with C or T"] == ("C>T" if allele[1] in "CG" else "T>C")


def test_a_failed_filter_shows_its_value_and_limit(ask):
    said = ask(POOR)
    row = next(row for row in rows(said, "Filters") if row.get("Filter") == "LowAltBQ")
    assert "filtered as LowAltBQ" in said.answer and "(base quality 8 under 16)" in said.answer
    assert (row["Result"], row["Condition"], row["Value"], row["Holds"]) == ("FAILS", "base quality under 16", 8, True)


@pytest.mark.parametrize(
    ("pos", "phrase"),
    [
        (GERMLINE, "filtered as Germline"),
        (WEAK, "where a candidate needs 3 and 5%, and other reads that show it were left out (3 duplicate)"),
        (DOUBLET + 1, f"chr1:{DOUBLET + 1} TC>CT was called"),
        (REPEAT + 7, f"chr1:{REPEAT + 1} GCA>G "),
        (DELINS + 1, f"chr1:{DELINS + 1} ACG>TT "),
        (PLAIN, "molecules shows another allele"),
        (LONG + 200, "a deletion of 600 bases in 6 molecules, which is beyond the limit"),
        (LOW_MAPQ, "low mapping quality, under 5"),
        (NO_READS, "no read of the tumor covers it"),
        (OUTSIDE, "lies outside the run's targets, though"),
        (0, "no read of the tumor covers it"),
        (5999, "outside the run's targets"),
    ],
)
def test_any_position_has_an_answer(ask, pos, phrase):
    assert phrase in ask(pos).answer


def test_an_asked_allele_is_found_however_it_is_written(sample, ask):
    shifted = ask(REPEAT + 6, "ACA", "A")
    assert shifted.answer == ask(REPEAT).answer and "left-aligned" in shifted.notes[0]
    _, ref, alt = map("".join, zip(*(map(str, sample.genome.snv(DOUBLET + n)) for n in range(2)), strict=True))
    assert ask(DOUBLET, ref, alt).answer.startswith(f"chr1:{DOUBLET + 1} {ref}>{alt} was called")
    assert f"its bases are part of chr1:{DOUBLET + 1} {ref}>{alt}, which was called" in ask(DOUBLET, alt=alt[0]).answer
    assert "beyond the limit" in ask(LONG, *sample.genome.deletion(LONG, 600)[1:]).answer


def test_an_absent_allele_points_to_the_one_that_was_called(sample, ask):
    _, ref, alt = sample.genome.snv(CALLED)
    said = ask(CALLED, alt=min(set("ACGT") - {ref, alt}))
    assert "was not called: 0 of" in said.answer
    assert said.notes[0] == f"Called at this position: chr1:{CALLED + 1} {ref}>{alt}."


def test_a_repeat_indel_that_the_screen_rejected(sample, ask, tmp_path, monkeypatch):
    monkeypatch.setattr(Scorer, "screen", lambda self, kind, features: 0 * features[:, 0])
    inputs = ["--tumor", sample.given.tumor, "--fasta", sample.given.fasta, "--no-germline-resource"]
    run("call", *inputs, "--platform", "ont", "--sample", "s", "--threads", 1, "--outdir", tmp_path / "out")
    assert Result(tmp_path / "out").summary["funnel"]["screened_out"] == 1
    answer = ask(REPEAT + 3, results=tmp_path / "out").answer
    assert "slippage in a repeat" in answer and "counted as screened_out" in answer


def test_a_scattered_run_that_only_genotypes(sample, ask, tmp_path):
    given, out = sample.given, tmp_path / "out"
    sites = sample.genome.vcf([sample.genome.snv(WEAK), sample.genome.snv(NO_READS)])
    shards = [out / f"s.evidence/shard-{number}" for number in (1, 2)]
    for number, shard in enumerate(shards, 1):
        inputs = ["--tumor", given.tumor, "--fasta", given.fasta, "--genotype", sites, "--genotype-only"]
        run("scan", *inputs, "--sample", "s", "--shard", f"{number}/2", "--threads", 1, "--outdir", shard)
    evidence = [f"--evidence={shard}" for shard in shards]
    run("classify", *evidence, "--fasta", given.fasta, "--no-germline-resource", "--outdir", out)
    assert "is in 2 of" in (answer := ask(WEAK, results=out).answer) and "RefCall" in answer
    assert "RefCall" in ask(NO_READS, results=out).answer
    assert "not among the sites to genotype" in ask(CALLED, results=out).answer


def test_copy_number_gives_the_fractions_to_expect(sample, ask, tmp_path):
    copy = shutil.copytree(sample.results, tmp_path / "copy")
    (copy / "s.summary.json").write_text(json.dumps(sample.calls.summary | {"purity": 0.5}))
    (copy / "s.segments.tsv").write_text("chrom\tstart\tend\tmajor\tminor\nchr1\t1\t500\t1\t1\nchr1\t501\t900\t2\t1\n")
    values = {row["Evidence"]: row["Value"] for row in rows(ask(CALLED, results=copy), "Germline or somatic")}
    assert [values[name] for name in ("Copies", "VAF if germline", "VAF if somatic")] == [
        "2 + 1",
        "0.40 or 0.60",
        "0.20",
    ]


def test_without_the_evidence_the_reads_give_the_same(sample, ask, tmp_path):
    shutil.copytree(sample.results, tmp_path / "copy", ignore=shutil.ignore_patterns("*.evidence"))
    for pos in (CALLED, GERMLINE, OUTSIDE):
        without, whole = (ask(pos, **where).text().splitlines() for where in ({"results": tmp_path / "copy"}, {}))
        # The VCF holds the networks' scores to three places, and not the screen's.
        scores = (*wording.SCORES.values(), "Score")
        without, whole = ([line.split() for line in text if not line.startswith(scores)] for text in (without, whole))
        assert without == whole


def test_other_reads_than_the_runs_are_noticed(sample, ask):
    said = ask(CALLED, given=ScanSettings(sample.given.normal, sample.given.fasta))
    assert "was called" in said.answer
    assert any(note.startswith("These are not the reads that the run saw") for note in said.notes)


def test_without_results_it_says_so(sample, ask):
    said = ask(GERMLINE, results=None)
    assert said.answer.startswith("Scored by itself, ") and "Germline" in said.answer


def test_a_maf_allele_is_the_vcfs(sample):
    reference = Reference(sample.genome.fasta)
    assert parse_question(f"1:{REPEAT + 4}", "ca", "-", reference).allele == Allele("chr1", REPEAT, "GCA", "G")
    assert parse_question(f"1:{REPEAT + 3}", "-", "CA", reference).allele == Allele("chr1", REPEAT, "G", "GCA")


@pytest.mark.parametrize(
    ("position", "ref", "alt", "cause"),
    [
        ("chr1:10-20", None, None, "not one base"),
        ("chr1:6001", None, None, "6001"),
        ("chr9:10", None, None, "not a contig"),
        (f"chr1:{REPEAT + 1}", "T", "A", "the reference has G"),
        (f"chr1:{REPEAT + 1}", None, "G", "give --ref too"),
        (f"chr1:{REPEAT + 1}", None, "TT", "several ways"),
        (f"chr1:{REPEAT + 1}", None, "V600E", "not an allele"),
    ],
)
def test_a_mistaken_question_is_refused(sample, position, ref, alt, cause):
    with pytest.raises(InputError, match=cause):
        parse_question(position, ref, alt, Reference(sample.genome.fasta))


def test_without_the_train_extra_the_rest_is_there(ask, monkeypatch):
    monkeypatch.setattr(attention, "find_spec", lambda name: None)
    text = ask(CALLED, attribution=True).text()
    assert "needs the train extra" in text and "was called" in text


def test_the_command_writes_text_and_a_page_with_every_picture(sample, tmp_path, capsys):
    pytest.importorskip("captum")
    given = sample.given
    inputs = ["--tumor", given.tumor, "--normal", given.normal, "--fasta", given.fasta, "--results", sample.results]
    run("explain", "--position", f"chr1:{CALLED + 1}", *inputs, "--outdir", tmp_path)
    text, page = ((tmp_path / f"s.chr1_{CALLED + 1}.explain.{suffix}").read_text() for suffix in ("txt", "html"))
    assert capsys.readouterr().out.startswith(text)
    assert "integrated gradients" in text and "guided backpropagation" in text
    assert not [name for name in FEATURE_NAMES if "_" in name and name in page]
    assert page.count('src="data:image/png') == page.count("src=") == 2 and page.count('<svg class="reads of2"') == 1
