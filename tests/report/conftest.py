from types import SimpleNamespace

import pytest

from tests.annotation.genes import UTR5, Gene
from tests.calling.conftest import run


@pytest.fixture(scope="session")
def case(tmp_path_factory):
    """A pair with TOY G5C, by the rarer of its two codons, and a driver of the lab's that lies in no gene."""
    folder = tmp_path_factory.mktemp("case")
    gene = Gene(folder, reverse=True)
    genome, codon = gene.genome, len(UTR5) + 12
    coding, driver = gene.variant(codon, codon + 3, "TGC"), genome.snv(5000)
    tumor = genome.bam(genome.tiling(4800, 6400, 60, [([coding, driver], 0.4)]))
    normal = genome.bam(genome.tiling(4800, 6400, 30, seed=1), "normal.bam")
    hotspots = "chrom\tpos\tref\talt\tname\nchr1\t5001\t{}\t{}\t=<i>HOT</i> one\n".format(*driver[1:])
    (folder / "hotspots.tsv").write_text(hotspots + "chr1\t6301\t\t\t=<i>HOT</i> two\nchr1\t9001\t\t\tCOLD spot\n")
    reads = ["--tumor", tumor, "--normal", normal]
    deciding = ["--fasta", genome.fasta, "--min-qual", 0, "--threads", 1]
    scanning = ["--hotspots", folder / "hotspots.tsv", "--assay", "wgs", "--sample", "s"]
    run("call", *reads, *deciding, *scanning, "--annotation", gene.file(), "--outdir", folder / "out")
    return SimpleNamespace(gene=gene, coding=coding, reads=reads, deciding=deciding, results=folder / "out")
