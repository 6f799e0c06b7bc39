"""Copies of a simulated sample's files in the forms that the simulator does not write, for `somacall warm`."""

from itertools import islice
from pathlib import Path

import numpy as np
import pysam

_READS, _SITES = 3000, 100_000
_BREAK_EVERY = 2000


def write_odd_reads(source: Path, reads: Path, primers: Path) -> None:
    """The first reads, each twice under one UMI, with `=` for a base, and broken off here and there. And a primer."""
    rng = np.random.default_rng(0)
    foreign = "".join(rng.choice(list("ACGT"), _BREAK_EVERY))
    with pysam.AlignmentFile(str(source)) as file, pysam.AlignmentFile(str(reads), "wb0", template=file) as out:
        for read in islice(file, _READS):
            name, qualities, bases = read.query_name, read.query_qualities, "=" + (read.query_sequence or "")[1:]
            if 0 < (kept := -read.reference_start % _BREAK_EVERY) < len(bases):
                bases, read.cigarstring = (bases[:kept] + foreign)[: len(bases)], f"{kept}M{len(bases) - kept}S"
            read.query_sequence, read.query_qualities = bases, qualities
            read.set_tag("RX", "".join(rng.choice(list("ACGT"), 8)))
            for copy in "ab":
                read.query_name = f"{name}{copy}"
                out.write(read)
        primers.write_text(f"{read.reference_name}\t{read.reference_start}\t{read.reference_start + 20}\n")
    pysam.index(str(reads))


def write_dense_resource(fasta: Path, path: Path) -> None:
    """`path` with `.gz` added: a resource so large that it is read through its index."""
    with pysam.FastaFile(str(fasta)) as file:
        contig = file.references[0]
        bases = file.fetch(contig, 0, _SITES)
    rows = zip(bases, np.random.default_rng(0).random(len(bases)) / 10_000, strict=True)
    with path.open("w", encoding="utf-8") as out:
        out.write("##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\n")
        for pos, (ref, frequency) in enumerate(rows, 1):
            out.write(f"{contig}\t{pos}\t.\t{ref}\t{'AC'[ref == 'A']}\t.\t.\tAF={frequency:g}\n")
    pysam.tabix_index(str(path), preset="vcf")
