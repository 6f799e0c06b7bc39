"""What a scan assumes when it is not told: the assay, the contigs, and whether the models know the data."""

import ast
import importlib
import inspect
import json
import pkgutil

import click
import pysam
import pytest

import somacall
from somacall.cli.main import COMMANDS
from somacall.cli.main import somacall as cli
from somacall.evidence.events import pack
from somacall.evidence.windows import walk
from somacall.kernels import _Stamped
from somacall.scan.plan import make_plan
from somacall.scan.settings import ScanSettings
from tests.builders import Genome, random_bases

EXONS = range(20_000, 190_000, 40_000)


@pytest.fixture(scope="module")
def genome(tmp_path_factory):
    return Genome(tmp_path_factory.mktemp("genome"), random_bases(200_000))


def captured(genome, depth):
    on_target = [read for at in EXONS for read in genome.tiling(at, at + 150, depth, seed=at)]
    return on_target + genome.tiling(0, 199_000, 1)[::4]


def amplified(genome, depth, length=100):
    return [genome.read(at + n % 3, length, flag=16 * (n % 2)) for at in EXONS for n in range(depth)]


LIBRARIES = {
    "genome": ("wgs", lambda g: g.tiling(0, 80_000, 15)),
    "genome with a collapsed repeat": ("wgs", lambda g: g.tiling(0, 80_000, 15) + g.tiling(9000, 9050, 1000)),
    "long-read genome": ("wgs", lambda g: g.tiling(0, 190_000, 15, length=9000)),
    "exome": ("exome", lambda g: captured(g, 100)),
    "panel": ("panel", lambda g: captured(g, 400)),
    "panel of one whole gene": ("panel", lambda g: g.tiling(20_000, 22_000, 700)),
    "panel of many unmarked copies": ("panel", lambda g: captured(g, 30) * 15),
    "amplicons": ("amplicon", lambda g: amplified(g, 200)),
    "long amplicons": ("amplicon", lambda g: amplified(g, 40, 3000)),
}


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_assay_is_read_from_the_data(genome, tmp_path, library):
    assay, reads = LIBRARIES[library]
    (bed := tmp_path / "targets.bed").write_text("".join(f"chr1\t{at}\t{at + 150}\n" for at in EXONS))
    reads = reads(genome)
    bam, cram = genome.bam(reads), genome.bam(reads, "tumor.cram")
    for path, settings in ((bam, {}), (cram, {}), (bam, {"intervals": bed}), (bam, {"region": "chr1:195000-196000"})):
        assert make_plan(ScanSettings(path, genome.fasta, **settings)).assay == assay, (path, settings)
    assert make_plan(ScanSettings(bam, genome.fasta, assay="exome")).assay == "exome"


def test_a_deep_capture_of_much_of_the_genome_is_an_exome(genome, monkeypatch):
    monkeypatch.setattr("somacall.scan.assay._LARGEST_PANEL", 1000)
    assert make_plan(ScanSettings(genome.bam(captured(genome, 400)), genome.fasta)).assay == "exome"


@pytest.mark.real
@pytest.mark.parametrize(
    ("library", "assembly", "assay", "states"),
    [
        ("hiseq-hg002", "GRCh37", "wgs", []),
        ("ont-r10-a", "GRCh38", "wgs", []),
        ("ont-r9-na12878", "GRCh38", "wgs", ["warn"]),
        ("nextseq-na12878-exome", "GRCh37", "exome", []),
        ("hd832-ffpe", "GRCh37", "panel", []),
        ("simsen-1pct", "GRCh38", "amplicon", []),
        ("sequel-na17244-amplicon", "GRCh38", "amplicon", []),
    ],
)
def test_real_libraries_are_known(data, library, assembly, assay, states):
    path = max((data / "libraries" / library).glob("*.bam"))
    plan = make_plan(ScanSettings(path, data / f"reference/{assembly}.sparse.fa.gz"))
    assert (plan.assay, [finding["state"] for finding in plan.findings]) == (assay, states)


@pytest.mark.parametrize(
    ("header", "fields", "expected"),
    [
        ("@RG\tID:r9\tPL:ILLUMINA\tDS:STAR trial", {}, None),
        ("@PG\tID:hisat2\tPN:hisat2\tCL:hisat2 --no-spliced-alignment", {}, None),
        ("@RG\tID:1\tPL:PACBIO", {"name": "m64011_190830_220126/12/ccs/0_100"}, None),
        ("@RG\tID:1\tPL:ONT\tDS:basecall_model=dna_r10.4.1_e8.2_400bps_sup", {}, None),
        ("@PG\tID:STAR\tPN:STAR", {}, ("fail", "RNA")),
        ("@PG\tID:minimap2\tCL:minimap2 -ax splice ref.fa", {}, ("fail", "RNA")),
        ("@CO\t.", {"cigar": "50M300N50M"}, ("fail", "RNA")),
        ("@RG\tID:1\tPL:PACBIO\tDS:READTYPE=SUBREAD", {}, ("fail", "subreads")),
        ("@CO\t.", {"name": "m54006_160504_020705/12/0_100"}, ("fail", "subreads")),
        ("@RG\tID:1\tPL:IONTORRENT", {}, ("warn", "Ion Torrent")),
        ("@CO\t.", {"tags": {"ZF": 20, "ZM": [1, 2]}}, ("warn", "Ion Torrent")),
        ("@RG\tID:1\tPL:ULTIMA", {}, ("warn", "Ultima")),
        ("@CO\t.", {"tags": {"tp": [0, 1], "t0": "II"}}, ("warn", "Ultima")),
        ("@RG\tID:1\tPL:ONT\tDS:basecall_model=dna_r9.4.1_e8_sup", {}, ("warn", "R9")),
        ("@RG\tID:1\tPL:ONT", {"cigar": "25M1D25M1D25M1D25M"}, ("warn", "R9")),
    ],
)
def test_data_that_the_models_do_not_know_are_a_finding(genome, header, fields, expected):
    path = genome.bam(genome.tiling(0, 500, 5, **fields), header=[header])
    findings = make_plan(ScanSettings(path, genome.fasta)).findings
    assert [(found["state"], expected[1] in found["reason"]) for found in findings] == (
        [(expected[0], True)] if expected else []
    )


def test_extra_contigs_are_called_only_when_asked_for(tmp_path):
    genome = Genome(tmp_path)
    path = genome.bam(genome.tiling(0, 500, 5))
    genome.fasta.write_text("".join(f">{name}\n{genome.bases}\n" for name in ("chr1", "chrM", "hs37d5", "chrEBV")))
    pysam.faidx(str(genome.fasta))
    (bed := tmp_path / "targets.bed").write_text("chr1\t0\t100\nchrEBV\t0\t50\n")

    def called(**settings):
        plan = make_plan(ScanSettings(path, genome.fasta, **settings))
        return {contig: spans.tolist() for contig, spans in plan.targets.spans.items()}, plan.skipped_contigs

    assert called() == ({"chr1": [[0, 6000]], "chrM": [[0, 6000]]}, {"hs37d5": 6000, "chrEBV": 6000})
    assert called(region="hs37d5") == ({"hs37d5": [[0, 6000]]}, {})
    assert called(intervals=bed) == ({"chr1": [[0, 100]], "chrEBV": [[0, 50]]}, {})
    assert called(genotype=genome.vcf([genome.snv(70)], contig="chrEBV"))[0]["chrEBV"] == [[70, 71]]


def commands(group, words=()):
    for name in COMMANDS if group is cli else group.commands:
        command = group.get_command(click.Context(group), name)
        yield from commands(command, (name,)) if isinstance(command, click.Group) else [((*words, name), command)]


def test_no_option_of_any_command_drops_a_value():
    tried = 0
    for words, command in commands(cli):
        for option in (p for p in command.params if isinstance(p, click.Option) and not p.multiple):
            once = [option.opts[0], *["1"] * option.nargs * (not option.is_flag)]
            with pytest.raises(click.UsageError, match=f"{option.opts[0]} .*is given 2 times"):
                cli.main([*words, *once, *once], standalone_mode=False)
            tried += 1
    assert tried > 200


def test_kernels_are_kept_under_somacalls_own_stamp():
    assert isinstance(pack._cache._impl.locator, _Stamped) and pack.stats.cache_path


def entry_kernels():
    """Those that Python calls in the packages of a call. Compiling one compiles what it calls."""
    packages = ("formats", "evidence", "store", "models", "verdict", "scan", "classify")
    for found in pkgutil.walk_packages(somacall.__path__, "somacall."):
        if found.name.split(".")[1] in packages and not found.ispkg:
            module = importlib.import_module(found.name)
            for node in ast.parse(inspect.getsource(module)).body:
                if not hasattr(getattr(module, getattr(node, "name", ""), None), "py_func"):
                    names = (call.func for call in ast.walk(node) if isinstance(call, ast.Call))
                    called = (getattr(module, name.id, None) for name in names if isinstance(name, ast.Name))
                    yield from (function for function in called if hasattr(function, "py_func"))


def test_warm_compiles_every_kernel_of_a_call():
    cli.main(["warm"], standalone_mode=False)
    kernels = set(entry_kernels())
    assert len(kernels) > 40 and not [function.py_func.__name__ for function in kernels if not function.signatures]


def test_a_call_reports_its_lanes_and_what_it_passed_over(tmp_path, monkeypatch, capsys):
    genome = Genome(tmp_path, random_bases(20_000))
    snv, header = genome.snv(3000), ["@RG\tID:1\tSM:s\tPL:ULTIMA"]
    pile = [genome.read(10_000 + n % 500) for n in range(3000)]
    one = genome.bam(genome.tiling(0, 19_900, 15, [([snv], 0.3)], seed=1) + pile, "a.bam", header=header)
    other = genome.bam(genome.tiling(0, 19_900, 15, [([snv], 0.3)], seed=2), "b.cram", header=header)
    genome.fasta.write_text(f">chr1\n{genome.bases}\n>chrEBV\nACGT\n")
    pysam.faidx(str(genome.fasta))
    monkeypatch.setattr("somacall.formats.stream.MAX_BUFFER", 500_000)
    monkeypatch.setattr("somacall.scan.reader.walk", lambda *given: walk(*given[:5], 100_000))
    monkeypatch.chdir(tmp_path)
    given = ["--tumor", str(one), "--tumor", str(other), "--fasta", str(genome.fasta)]
    for name, pos in (("a.vcf", 500), ("b.vcf", 900)):
        given += ["--germline-resource", str(genome.vcf([genome.snv(pos)], name))]
    cli.main(["call", *given, "--assay", "wgs", "--threads", "1"], standalone_mode=False)

    summary = json.loads((tmp_path / "s.summary.json").read_text())
    reasons = " ".join(finding["reason"] for finding in summary["qc"]["findings"])
    assert "Ultima" in reasons and "depth limit at chr1:9001-12000" in reasons
    assert summary["depth"] == pytest.approx(30, abs=2) and summary["files"]["tumor"] == "a.bam, b.cram"
    assert {"chr1\t9000\t12000\ttoo_deep", "chrEBV\t0\t4\tskipped_contig"} <= set(
        (tmp_path / "s.unassessed.bed").read_text().splitlines()
    )
    (tmp_path / "primers.bed").write_text("chr1\t100\t120\n")
    asked = ["--position", "chr1:10300", "--results", ".", "--primers", "primers.bed", "--no-attribution"]
    cli.main(["explain", *given, *asked], standalone_mode=False)
    said = " ".join(capsys.readouterr().out.split())
    assert "was not assessed: the reads there are over the depth limit" in said and "here it is primers.bed" in said
    assert "The run's tumor" not in said
