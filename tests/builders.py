"""Small inputs, built where the test that needs them can be read."""

import re
from contextlib import closing

import numpy as np
import pandas as pd
import pyarrow as pa
import pysam

from somacall.scan.plan import make_plan
from somacall.scan.reader import Reader
from somacall.scan.settings import ScanSettings

OTHER_BASE = {"A": "G", "C": "T", "G": "A", "T": "C"}


def random_bases(length, seed=0):
    return "".join(np.random.default_rng(seed).choice(list("ACGT"), length))


class Genome:
    """A FASTA of one contig, with reads and VCFs on it. Positions count from 0."""

    def __init__(self, folder, bases=None, contig="chr1"):
        self.folder, self.bases, self.contig = folder, bases or random_bases(6000), contig
        self.fasta = folder / "reference.fa"
        self.fasta.write_text(f">{contig}\n{self.bases}\n")
        pysam.faidx(str(self.fasta))

    def snv(self, pos):
        return pos, self.bases[pos], OTHER_BASE[self.bases[pos]]

    def deletion(self, pos, length):
        return pos, self.bases[pos : pos + length + 1], self.bases[pos]

    def insertion(self, pos, bases):
        return pos, self.bases[pos], self.bases[pos] + bases

    def read(self, start, length=100, variants=(), **fields):
        """A read over `length` reference bases, with those (pos, ref, alt) that lie well inside it."""
        end = min(start + length, len(self.bases))
        at, bases, cigar = start, "", []
        for pos, ref, alt in sorted(variants):
            same_length, anchored = len(ref) == len(alt), ref[0] == alt[0]
            if pos < at + (not same_length and not anchored) or pos + len(ref) > end - (not same_length):
                continue
            bases += self.bases[at:pos] + alt
            if same_length:
                cigar += [(pos + len(ref) - at, "M")]
            else:
                cigar += [(pos + anchored - at, "M"), (len(ref) - anchored, "D"), (len(alt) - anchored, "I")]
            at = pos + len(ref)
        text = "".join(f"{size}{kind}" for size, kind in [*cigar, (end - at, "M")] if size)
        return {"start": start, "cigar": text, "bases": bases + self.bases[at:end], **fields}

    def tiling(self, first, last, depth, carried=(), length=100, seed=0, **fields):
        """Reads from both strands at random starts. `carried` holds (variants, share of the reads with them)."""
        rng = np.random.default_rng(seed)
        starts = np.sort(rng.integers(max(first - length, 0), last, depth * (last - first + length) // length))
        reads = []
        for number, start in enumerate(starts.tolist()):
            turn = number * 0.618034 % 1
            variants = [variant for group, share in carried if turn < share for variant in group]
            reads.append(self.read(start, length, variants, **{"flag": 16 * int(rng.integers(2)), **fields}))
        return reads

    def bam(self, reads, name="tumor.bam", contig=None, header=(), raw=False):
        """Each read is a dict: start, cigar, bases and perhaps name, flag, mapq, quality, mate_start, insert, tags.

        Unless the reads are `raw`, the header calls them consensus reads, so each is a molecule wherever it starts.
        """
        path, contig = self.folder / name, contig or self.contig
        lines = ["@HD\tVN:1.6\tSO:coordinate", f"@SQ\tSN:{contig}\tLN:{len(self.bases)}", *header]
        lines += [] if raw else ["@PG\tID:CallMolecularConsensusReads"]
        head = pysam.AlignmentHeader.from_text("\n".join(lines) + "\n")
        mode = "wc" if name.endswith(".cram") else "wb"
        with pysam.AlignmentFile(str(path), mode, header=head, reference_filename=str(self.fasta)) as file:
            for number, read in sorted(enumerate(reads), key=lambda pair: pair[1]["start"]):
                record = pysam.AlignedSegment(head)
                record.query_name, record.flag = read.get("name", f"r{number}"), read.get("flag", 0)
                record.reference_id, record.reference_start = 0, read["start"]
                record.cigarstring, record.mapping_quality = read["cigar"], read.get("mapq", 60)
                record.query_sequence = read["bases"]
                if read["bases"] and (quality := read.get("quality", 35)) is not None:
                    record.query_qualities = np.broadcast_to(quality, len(read["bases"])).tolist()
                if "mate_start" in read:
                    record.next_reference_id, record.next_reference_start = 0, read["mate_start"]
                record.template_length = read.get("insert", 0)
                record.set_tags(list(read.get("tags", {}).items()))
                file.write(record)
        pysam.index(str(path))
        return path

    def vcf(self, variants, name="sites.vcf", contig=None):
        """Each variant is (pos, ref, alt) or (pos, ref, alt, INFO)."""
        contig = contig or self.contig
        lines = [
            "##fileformat=VCFv4.2",
            f"##contig=<ID={contig},length={len(self.bases)}>",
            '##INFO=<ID=AF,Number=A,Type=Float,Description="Frequency">',
            "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO",
        ]
        for pos, ref, alt, *info in sorted(variants):
            lines.append(f"{contig}\t{pos + 1}\t.\t{ref}\t{alt}\t.\tPASS\t{info[0] if info else '.'}")
        (self.folder / name).write_text("\n".join(lines) + "\n")
        return self.folder / name

    def left_aligned(self, variant):
        pos, ref, alt = variant
        while ref[-1] == alt[-1] and (pos or min(len(ref), len(alt)) > 1):
            ref, alt = ref[:-1], alt[:-1]
            if not ref or not alt:
                pos, ref, alt = pos - 1, self.bases[pos - 1] + ref, self.bases[pos - 1] + alt
        while ref[0] == alt[0] and min(len(ref), len(alt)) > 1:
            pos, ref, alt = pos + 1, ref[1:], alt[1:]
        return pos, ref, alt


def mates(first, second, name):
    """Make two reads one fragment."""
    return [
        {**first, "name": name, "flag": 99, "mate_start": second["start"]},
        {**second, "name": name, "flag": 147, "mate_start": first["start"]},
    ]


def operations(cigar):
    return [(int(size), kind) for size, kind in re.findall(r"(\d+)(\D)", cigar)]


def each_batch(tumor, fasta, **settings):
    plan = make_plan(ScanSettings(tumor, fasta, **{"assay": "wgs", **settings}))
    with closing(Reader(plan)) as reader:
        for task in plan.tasks():
            yield from reader.batches(task)


def measured(tumor, fasta, **settings):
    """The candidates with their counts and features, before any model, indexed by (pos, ref, alt)."""
    tables = [
        pa.table(batch.table(np.flatnonzero(batch.columns["candidate"]))).to_pandas()
        for batch in each_batch(tumor, fasta, **settings)
    ]
    return pd.concat(tables or [pd.DataFrame(columns=["pos", "ref", "alt"])]).set_index(["pos", "ref", "alt"])
