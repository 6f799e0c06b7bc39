"""Whether the case page's pictures count what the calls did: `python -m benchmarks.pictures`."""

from pathlib import Path

from benchmarks.harness import once, row, run, sections
from somacall.formats.reference import Reference
from somacall.report.case.page import write_case_page
from somacall.report.case.pictures import draw_pictures
from somacall.report.case.scanned_reads import open_scanned_reads
from somacall.report.records import allele_of
from somacall.scan.settings import ScanSettings
from somacall.store.evidence import Evidence

HARD = {"indel_share": 0.5, "doublet_share": 0.1, "duplication_share": 0.1, "mutations_per_mb": 400}
SAMPLES = {
    "Illumina pair, 300 kb": {"length": 300_000, "normal_depth": 30, **HARD},
    "Nanopore tumor, 300 kb": {"length": 300_000, "platform": "ont", **HARD},
}
CHECKED = 100


def simulated(scratch: Path) -> None:
    row("Sample", "Same count as the call")
    for number, (name, options) in enumerate(SAMPLES.items()):
        folder = once(
            scratch / f"page{number}", lambda outdir, own=options: run("simulate", seed=7, outdir=outdir, **own)
        )
        reads = {"tumor": folder / "tumor.bam", "fasta": folder / "reference.fa"}
        reads["normal"] = folder / "normal.bam" if "normal_depth" in options else None
        lists = {"germline_resource": folder / "resource.vcf.gz", "intervals": folder / "regions.bed"}
        run("call", **reads, **lists, sample="s", threads=1, outdir=folder)
        plan = open_scanned_reads(Evidence([folder / "s.evidence"]), Reference(reads["fasta"]), ScanSettings(**reads))
        result = write_case_page(folder, "s", plan)
        calls = {allele_of(call): call.alt_count for call in result.variants.head(CHECKED).itertuples()}
        same = sum(draw_pictures(result, plan, [allele])[allele].alt_count == count for allele, count in calls.items())
        row(name, f"{same} of {len(calls)}")


if __name__ == "__main__":
    sections(simulated)
