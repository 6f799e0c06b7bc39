"""One small sample from many real libraries: the stretches that their reads cover, laid end to end on one contig."""

import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pysam

from somacall.formats.intervals import merge_spans, overlap, read_bed
from somacall.formats.reference import Reference
from somacall.simulation.counted_germline import count_germline
from somacall.simulation.settings import Thinning

CONTIG = "mosaic"
_FLANK = 300
_READ_GROUP = {"illumina": {"PL": "ILLUMINA"}, "hifi": {"PL": "PACBIO", "DS": "READTYPE=CCS"}, "ont": {"PL": "ONT"}}


class Source(NamedTuple):
    reads: Path
    fasta: Path
    regions: Path | None = None  # stretches that touch none of these are left out


def _stretches(source: Source) -> Iterator[tuple[bytes, int, list[pysam.AlignedSegment]]]:
    """The reference, its start and the reads of each covered stretch."""
    reference, regions = Reference(source.fasta), read_bed(source.regions).spans if source.regions else None
    with pysam.AlignmentFile(str(source.reads)) as file:
        for contig in (name for name in file.references if name in (regions or reference.lengths)):
            reads = [read for read in file.fetch(contig) if read.reference_end]
            spans = np.array([(read.reference_start - _FLANK, read.reference_end + _FLANK) for read in reads])
            for start, end in merge_spans(spans).tolist() if reads else ():
                if regions is None or len(overlap(np.array([[start, end]]), regions[contig])):
                    own = [read for read in reads if start <= read.reference_start < end]
                    yield reference.fetch(contig, start, end), start, own


def write_mosaic(sources: Sequence[Source], platform: str, folder: Path) -> None:
    """reference.fa, tumor.bam, germline.parquet by counting reads, and a normal.bam of half the same fragments."""
    bases, moved = bytearray(), []
    for source in sources:
        for stretch, start, reads in _stretches(source):
            for read in reads:
                fields, shift = read.to_dict(), len(bases) - start
                fields |= {"ref_name": CONTIG, "ref_pos": str(read.reference_start + shift + 1)}
                if read.is_paired:
                    near = read.next_reference_id == read.reference_id and abs(read.next_reference_start - start) < 1e6
                    mate = max(read.next_reference_start + shift, 0) if near else 0
                    fields |= {"next_ref_name": "=", "next_ref_pos": str(mate + 1)}
                fields["tags"] = [*(tag for tag in fields["tags"] if not tag.startswith("RG")), "RG:Z:mosaic"]
                moved.append(fields)
            bases += stretch
    (folder / "reference.fa").write_bytes(b">%s\n%s\n" % (CONTIG.encode(), bases))
    pysam.faidx(str(folder / "reference.fa"))
    for sample, one_in in (("tumor", 1), ("normal", 2)):
        group = {"ID": "mosaic", "SM": sample, **_READ_GROUP[platform]}
        header = {"HD": {"SO": "coordinate"}, "SQ": [{"SN": CONTIG, "LN": len(bases)}], "RG": [group]}
        with pysam.AlignmentFile(str(folder / f"{sample}.bam"), "wbu", header=header) as file:
            for fields in moved:
                if zlib.crc32(fields["name"].encode()) % one_in == 0:
                    file.write(pysam.AlignedSegment.from_dict(fields, file.header))
        pysam.index(str(folder / f"{sample}.bam"))
    count_germline(Thinning(folder / "tumor.bam", folder / "reference.fa")).to_parquet(folder / "germline.parquet")
