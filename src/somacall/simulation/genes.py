"""Made-up genes, whose exons are an assay's targets, and the tumor's focal changes of them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.errors import InputError
from somacall.formats.intervals import Intervals, cut_at
from somacall.formats.reference import Reference
from somacall.simulation.person import copies_at
from somacall.simulation.settings import Tumor

_MOST_EXONS, _USUAL_EXONS = 30, 9
_SHORTEST_INTRON, _USUAL_INTRON = 90, 1200
_MARGIN = 600  # around a gene: a focal change takes this too, and with it all the fragments on the exons
_LEAST_ROOM = 4000
_WITHOUT_STOPS = {b"TAA": b"CAA", b"TAG": b"CAG", b"TGA": b"GGA"}


def draw_genes(within: Intervals, count: int, reference: Reference, rng: np.random.Generator) -> pd.DataFrame:
    """chrom, start, end and name of each exon. Genes lie evenly, on the forward strand, and begin with ATG."""
    spans, room = within.rows(), within.size // count
    if room < _LEAST_ROOM:
        raise InputError("--genes", f"each takes {_LEAST_ROOM:,} bases", "Ask for fewer genes or more bases")
    ends = (spans["end"] - spans["start"]).cumsum().to_numpy()
    exons = []
    for number, middle in enumerate(range(room // 2, room * count, room), 1):
        row = int(np.searchsorted(ends, middle, "right"))
        chrom, first, last = spans.iloc[row, :3]
        place = last - ends[row] + middle
        start, stop = max(place - room // 2, first) + _MARGIN, min(place + room // 2, last) - _MARGIN
        start += max(reference.fetch(chrom, start, start + _MARGIN).find(b"ATG"), 0)
        for _ in range(min(rng.geometric(1 / _USUAL_EXONS) + 1, _MOST_EXONS)):
            if (end := start + 3 * int(rng.integers(33, 100))) <= stop:
                exons.append((chrom, start, end, f"GENE{number}"))
            start = end + _SHORTEST_INTRON + int(rng.exponential(_USUAL_INTRON))
    if not exons:
        raise InputError("--genes", "no gene fits between the gaps of the reference", "Choose another region")
    return pd.DataFrame(exons, columns=["chrom", "start", "end", "name"])


def reading_frames(exons: pd.DataFrame, reference: Reference) -> Iterator[tuple[str, int, bytes]]:
    """Bases that make each gene code for a protein: ATG, no stop codon but the last, and introns from GT to AG."""
    first, last = (~exons["name"].duplicated(keep=side) for side in ("first", "last"))
    for chrom, start, end, is_first, is_last in zip(
        exons["chrom"], exons["start"], exons["end"], first, last, strict=True
    ):
        codons = np.frombuffer(reference.fetch(chrom, start, end), "S3")
        bases = b"".join(_WITHOUT_STOPS.get(codon, codon) for codon in codons.tolist())
        bases = b"ATG" + bases[3:] if is_first else b"AG" + bases
        yield chrom, start if is_first else start - 2, bases[:-3] + b"TAA" if is_last else bases + b"GT"


def gene_spans(exons: pd.DataFrame) -> pd.DataFrame:
    return (
        exons.groupby("name", sort=False)
        .agg(chrom=("chrom", "first"), start=("start", "min"), end=("end", "max"), exons=("end", "size"))
        .reset_index(names="gene")
    )


def with_focal_changes(
    segments: pd.DataFrame, genes: pd.DataFrame, territory: Intervals, tumor: Tumor, rng: np.random.Generator
) -> pd.DataFrame:
    """The segments, with some whole genes amplified on their first haplotype and others deleted from both."""
    genes = genes[copies_at(segments, genes["chrom"], genes["start"]).any(axis=1)]
    if tumor.amplifications + tumor.deletions > len(genes):
        raise InputError("--genes", f"there are only {len(genes)} to amplify or delete", "Ask for more genes")
    chosen = genes.sample(tumor.amplifications + tumor.deletions, random_state=rng)
    amplified, deleted = (
        Intervals.of(part["chrom"], part["start"], part["end"]).padded(_MARGIN)
        for part in (chosen[: tumor.amplifications], chosen[tumor.amplifications :])
    )
    edges, parts = pd.concat([amplified.rows(), deleted.rows()]), []
    for contig, own in segments.groupby("chrom", sort=False):
        pieces = cut_at(own[["start", "end"]].to_numpy(), edges.loc[edges["chrom"] == contig, ["start", "end"]].stack())
        bases = [np.diff(territory.spans[str(contig)].clip(*piece)).sum() for piece in pieces]
        rows = own.iloc[np.searchsorted(own["start"], pieces[:, 0], "right") - 1]
        parts.append(rows.assign(start=pieces[:, 0], end=pieces[:, 1], bases=bases))
    cut = pd.concat(parts, ignore_index=True)
    raised = amplified.contains(cut["chrom"], cut["start"])
    cut.loc[raised, "tumor_1"] = tumor.amplified_copies - cut["tumor_2"]
    cut.loc[deleted.contains(cut["chrom"], cut["start"]), ["tumor_1", "tumor_2"]] = 0
    return cut


def write_gtf(path: Path, exons: pd.DataFrame) -> None:
    with path.open("w", encoding="utf-8") as file:
        for chrom, start, end, name in exons.itertuples(index=False):
            names = f'gene_id "{name}"; transcript_id "{name}-1"; gene_name "{name}";'
            for feature, phase in (("exon", "."), ("CDS", "0")):
                file.write(f"{chrom}\tsomacall\t{feature}\t{start + 1}\t{end}\t.\t+\t{phase}\t{names}\n")
