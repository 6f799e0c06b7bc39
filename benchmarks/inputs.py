"""Reading VCFs, beside pysam and cyvcf2: `pip install cyvcf2`, then `python -m benchmarks.inputs`.

The resource is drawn on the real chromosome 20, to resemble the frequencies-only gnomAD.
"""

import tempfile
import time
from pathlib import Path

import cyvcf2
import numpy as np
import pysam

from benchmarks.harness import GRCH37, row
from benchmarks.tiling import after_position, population, site_lines
from somacall.formats import bgzf
from somacall.formats.reference import Reference
from somacall.formats.sites import SiteList
from somacall.formats.tabix import IndexedVcf
from somacall.formats.vcf import read_vcf
from somacall.formats.vcf_output import column_line, write_vcf

MB, SIZE = 1_000_000, 10
HEADER = [
    "##fileformat=VCFv4.2",
    "##contig=<ID=chr20>",
    '##INFO=<ID=AC,Number=A,Type=Integer,Description="Allele count">',
    '##INFO=<ID=AF,Number=A,Type=Float,Description="Allele frequency">',
]


def megabase(reference, number):
    sites = population(reference, "20", number * MB, (number + 1) * MB)
    return site_lines("chr20", sites["pos"].to_numpy(), after_position(sites))


def seconds(job):
    """The least of three runs."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return f"{min(times):.3f}"


def by_pysam(path, spans):
    with pysam.VariantFile(str(path)) as file:
        return [(r.pos, r.ref, r.alts, r.info["AF"]) for span in spans.tolist() for r in file.fetch("chr20", *span)]


def by_cyvcf2(path, spans):
    file, regions = cyvcf2.VCF(str(path)), (f"chr20:{start + 1}-{end}" for start, end in spans.tolist())
    return [(r.POS, r.REF, r.ALT, r.INFO["AF"]) for region in regions for r in file(region)]


def lines_by_pysam(path, spans):
    with pysam.TabixFile(str(path)) as file:
        return "\n".join(line for span in spans.tolist() for line in file.fetch("chr20", *span))


def inflated(path):
    with path.open("rb") as file:
        return b"".join(bgzf.inflated(file, 0, path.stat().st_size << 16))


def main(folder):
    reference, path = Reference(GRCH37), folder / "resource.vcf.gz"
    write_vcf(path, [*HEADER, column_line([])], [megabase(reference, number + 1) for number in range(SIZE)])
    sites, indexed = SiteList(path, reference), IndexedVcf(path, Path(f"{path}.tbi"))
    starts = np.arange(MB, (SIZE + 1) * MB, 10_000)
    places = {"2 Mb": np.array([[MB, 3 * MB]]), "1,000 targets": np.column_stack([starts, starts + 200])}
    row("Work", "somacall, CPU s", "pysam", "cyvcf2")
    for name, spans in places.items():
        ours = seconds(lambda spans=spans: sites.fetch("20", spans))
        theirs = (seconds(lambda read=read, spans=spans: read(path, spans)) for read in (by_pysam, by_cyvcf2))
        row(f"Alleles and frequencies of {name}", ours, *theirs)
        ours = seconds(lambda spans=spans: list(indexed.blocks("chr20", spans)))
        row(f"Unparsed lines of {name}", ours, seconds(lambda spans=spans: lines_by_pysam(path, spans)), "")
    theirs = (seconds(lambda read=read: read(path, np.array([[0, 99 * MB]]))) for read in (by_pysam, by_cyvcf2))
    row(f"All {SIZE} Mb as a table", seconds(lambda: read_vcf(path, ["AF"])), *theirs)
    row("Inflating the file", seconds(lambda: inflated(path)), seconds(lambda: pysam.BGZFile(str(path)).read()), "")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
