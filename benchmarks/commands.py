"""Every other command on a small and a large input, and what the pipeline adds to a call."""

import shutil
from pathlib import Path

from benchmarks.harness import GRCH37, UNSEEN, flags, once, row, sections
from benchmarks.scale import make_genome
from benchmarks.speed import SIZES, call, simulated_sample
from benchmarks.timing import cost, somacall
from somacall.store.evidence import Evidence

ROOT = Path(__file__).resolve().parents[1]
HEAD = ("Command", "Input", "CPU s", "Of them in the main process", "Peak MB")


def timed(outdir: Path, command: str, size: str, **options: object) -> Path:
    used = somacall(command, 1, **options, outdir=outdir / command)
    row(command, size, f"{used.cpu:.1f}", f"{used.main:.1f}", f"{used.megabytes:.0f}")
    return outdir / command


def on_results(outdir: Path, size: str, inputs: Path, fasta: Path, results: Path, position: str) -> None:
    """The commands that follow a call."""
    vcf, reads = results / "tumor.vcf.gz", {"tumor": inputs / "tumor.bam", "fasta": fasta}
    resource = {"germline_resource": inputs / "resource.vcf.gz"}
    (sheet := inputs / "sheet.csv").write_text("sample,bam_tumor\ntumor,tumor.bam\n")
    timed(outdir, "check", size, input=sheet, fasta=fasta, **resource)
    timed(outdir, "explain", size, position=position, results=results, **reads, **resource)
    timed(outdir, "report", size, results=results)
    timed(outdir, "pon", size, evidence=results / "tumor.evidence", fasta=fasta)
    cost("bcftools", "view", "-f", "PASS", "-Oz", "-o", truth := results / "pass.vcf.gz", vcf, repeats=1)
    timed(outdir, "compare", size, truth=truth, query=vcf, fasta=fasta)
    timed(outdir, "refilter apply", size, vcf=vcf, known=truth, threads=1)


def samples(work: Path) -> None:
    row(*HEAD)
    for size in SIZES:
        folder, label, outdir = (
            simulated_sample(work, "illumina", size),
            f"{size // 10**6} Mb at 50x",
            work / "commands",
        )
        where = {"fasta": GRCH37, "region": f"21:{UNSEEN + 1}-{UNSEEN + size}", "threads": 1}
        tumor, truth, germline = (folder / name for name in ("tumor.bam", "truth.vcf.gz", "germline.vcf.gz"))
        call(folder, "tumor.bam", repeats=1)
        on_results(outdir, label, folder, GRCH37, folder / "out", f"21:{UNSEEN + 100_000}")
        timed(outdir, "simulate", label, **where)
        timed(outdir, "synthesize", label, **where, reads=tumor, germline=germline)
        timed(outdir, "tensorize", label, **where, tumor=tumor, truth=truth, germline=germline)


def genome(work: Path) -> None:
    """A pair's evidence, with the resource as a panel of normals."""
    folder, outdir = once(work / "genome", make_genome), work / "commands"
    evidence = folder / "evidence"
    row("Candidates", Evidence([evidence]).size("candidates"))
    row(*HEAD)
    timed(outdir, "purity", "A genome", evidence=evidence)
    options = {"fasta": folder / "reference.fa", "pon": folder / "resource.vcf.gz", "allow_mismatch": True}
    results = timed(outdir, "classify", "A genome", evidence=evidence, **options, threads=2)
    (results / "tumor.evidence").unlink(missing_ok=True)
    (results / "tumor.evidence").symlink_to(evidence.resolve())
    on_results(outdir, "A genome", folder, folder / "reference.fa", results, "tiled20:60000000")


def pipeline(work: Path) -> None:
    """Needs `nextflow` on the PATH."""
    for size in SIZES:
        folder, outdir = simulated_sample(work, "illumina", size), work / "pipeline"
        (sheet := folder / "sheet.csv").write_text("sample,bam_tumor\ntumor,tumor.bam\n")
        given = flags(input=sheet, fasta=GRCH37, outdir=outdir / "results")
        given += ["--germline_resource", folder / "resource.vcf.gz"]
        shutil.rmtree(outdir, ignore_errors=True)
        outdir.mkdir()
        whole = cost("env", "-C", outdir, "nextflow", "run", ROOT, *given, repeats=1)
        alone = call(folder, "tumor.bam", threads=None)
        row(f"{size // 10**6} Mb", f"call {alone.wall:.0f} s", f"pipeline {whole.wall:.0f} s, {whole.cpu:.0f} CPU s")


if __name__ == "__main__":
    sections(samples, genome, pipeline)
