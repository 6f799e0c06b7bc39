"""The genes of an annotation file, each with the transcript on which its variants are named."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from somacall.annotation.transcripts import Transcript
from somacall.errors import InputError
from somacall.formats.assembly import check_lengths, check_names
from somacall.formats.contigs import match_names, plain_name
from somacall.formats.gene_files import GeneFile, read_gene_file
from somacall.formats.intervals import rows_by_contig
from somacall.formats.reference import Reference
from somacall.formats.text import open_text

MANE_SELECT = Path(__file__).with_name("mane_select.txt.gz")
CHOICES = ("lab", "MANE Select", "longest")  # the first of these that a gene has is taken
FLANK = 5000  # bases, in which a variant is upstream or downstream of a gene
_MOST_PROBED, _ENOUGH_PROBED = 2000, 50  # transcripts: read from the FASTA, and not N there
_LEAST_MISFITS = 3  # a few real genes have another start codon, or lie on an error of the assembly
_OTHER_ASSEMBLY = "Use annotation made for the FASTA's assembly"


def _accessions(names: pd.Series) -> pd.Series:
    return names.str.replace(r"\.\d+(_\w+)?$", "", regex=True).str.upper()


def _listed(path: Path, known: pd.Series) -> list[str]:
    """The accessions that a lab's list names, in its order. Other cells on a line, such as the gene, are let be."""
    with open_text(path) as file:
        lines = [line.strip() for line in file]
    if any("\0" in line for line in lines):
        raise InputError(path, "not UTF-8 text", "Save it as plain UTF-8 text")
    cells = {n: re.findall(r"[^\s,;|\"']+", line.partition("#")[0]) for n, line in enumerate(lines)}
    words = _accessions(pd.Series(cells, dtype=object).explode().dropna().astype("str"))
    found = words[words.isin(known)]
    if found.empty:
        raise InputError(path, "it names no transcript of the annotation", f"Write one a line, such as {known.iloc[0]}")
    absent = words[~words.index.isin(found.index) & words.str.contains(r"\d")]
    if len(absent):
        logging.getLogger(__name__).warning(
            "%s: the annotation has no transcript for %d of its lines, such as %r. Those genes get their default.",
            path, absent.index.nunique(), lines[absent.index[0]][:60],
        )  # fmt: skip
    return list(dict.fromkeys(found))


def _on_reference(path: Path, file: GeneFile, reference: Reference) -> pd.DataFrame:
    """The transcripts on the FASTA's contigs, in its spelling, with their spans and sizes."""
    if not check_lengths(path, file.lengths, reference.path, reference.lengths):
        check_names(path, file.assembly, reference.path, reference.assembly)
    table, exons = file.transcripts, file.exons
    low, high = (table[name].to_numpy()[exons["row"]] for name in ("coding_start", "coding_end"))
    coding = exons["end"].clip(low, high) - exons["start"].clip(low, high)
    sizes = exons.assign(length=exons["end"] - exons["start"], coding_length=coding).groupby("row")
    table = table.join(sizes.agg({"start": "min", "end": "max", "length": "sum", "coding_length": "sum"}), how="inner")
    names = match_names(table["chrom"].unique(), reference.lengths)
    if not names:
        cause = f"none of its contigs, such as {table['chrom'].iloc[0]}, is in {reference.path}"
        raise InputError(path, cause, _OTHER_ASSEMBLY)
    # hg19's mitochondrion is not the one that genes are annotated on.
    names = {own: name for own, name in names.items() if (plain_name(name), reference.lengths[name]) != ("MT", 16571)}
    table = table.assign(chrom=table["chrom"].map(names).astype("str")).dropna(subset="chrom")
    for row in table[table["end"] > table["chrom"].map(reference.lengths)].head(1).itertuples():
        cause = f"it is on another assembly: {row.transcript} ends past the end of {row.chrom} in {reference.path}"
        raise InputError(path, cause, _OTHER_ASSEMBLY)
    return table


def _choose(table: pd.DataFrame, listed: Path | None) -> pd.DataFrame:
    """A lab may name several transcripts of a gene. One accession may lie at several places, and keeps them all."""
    accession = _accessions(table["transcript"])
    order = {name: at for at, name in enumerate(_listed(listed, accession))} if listed else {}
    with open_text(MANE_SELECT) as file:
        mane = accession.astype(object).isin(file.read().splitlines())  # far quicker than on Arrow strings
    table = table.assign(
        accession=accession,
        listed_at=accession.map(order).astype(float),
        choice=np.select([accession.isin(list(order)), table["mane"] | mane], [0, 1], 2),
        whole_codons=(table["coding_length"] > 0) & (table["coding_length"] % 3 == 0) & (table["phase"] == 0),
        curated=~accession.str.match("X[MR]_"),
    )
    first = ["choice", "listed_at"]
    then = ["mane", "whole_codons", "curated", "coding_length", "length"]
    table = table.sort_values([*first, *then, "accession"], ascending=[True] * 2 + [False] * len(then) + [True])
    best = table.groupby(["chrom", "gene_id"])["accession"].transform("first")
    return table[(table["accession"] == best) | (table["choice"] == 0)]


def _fits(transcript: Transcript) -> bool | None:
    """Whether it begins with ATG or has an intron from GT to AG; None where the FASTA has N."""
    signs = []
    if transcript.is_coding and transcript.first_codon == transcript.coding_start:
        place = transcript.place(transcript.coding_start)
        signs.append((transcript.bases(place, place + 3), "ATG"))
    for (_, donor), (acceptor, _) in list(zip(transcript.exons, transcript.exons[1:], strict=False))[:2]:
        signs.append((transcript.bases(donor, donor + 2) + transcript.bases(acceptor - 2, acceptor), "GTAG"))
    known = [found == due for found, due in signs if "N" not in found]
    return any(known) if known else None


class Genes:
    """`table` has a row for each chosen transcript, the preferred first. `choice` is a place in CHOICES."""

    def __init__(self, path: Path, table: pd.DataFrame, exons: pd.DataFrame, reference: Reference) -> None:
        self.path, self.reference = path, reference
        self.table = table.reset_index(drop=True)
        number = pd.Series(self.table.index, table.index)
        self._exons = exons.assign(row=exons["row"].map(number)).dropna().astype(np.int64).sort_values(["row", "start"])
        self._edges = self._exons[["start", "end"]].to_numpy()
        self._first_exon = np.searchsorted(self._exons["row"], np.arange(len(table) + 1))
        names = ("transcript", "gene", "chrom", "reverse", "coding_start", "coding_end", "phase")
        self._columns = [self.table[name].tolist() for name in names]

    @classmethod
    def load(cls, path: Path, reference: Reference, listed: Path | None = None) -> "Genes":
        """`listed` holds a lab's own choice of transcripts. A file that does not fit the FASTA is refused."""
        file = read_gene_file(path)
        genes = cls(path, _choose(_on_reference(path, file, reference), listed), file.exons, reference)
        genes._check_bases()
        return genes

    def _check_bases(self) -> None:
        coding = np.flatnonzero(self.table["whole_codons"] & (self.table["chrom"].map(plain_name) != "MT"))
        fitting = []
        for row in np.random.default_rng(0).permutation(coding)[:_MOST_PROBED]:
            if (fits := _fits(self.transcript(row))) is not None:
                fitting.append(fits)
            if len(fitting) == _ENOUGH_PROBED:
                break
        if len(fitting) - sum(fitting) >= max(len(fitting) / 4, min(len(coding), _LEAST_MISFITS), 1):
            counts = f"{len(fitting) - sum(fitting)} of {len(fitting)} transcripts checked"
            cause = f"it seems to be on another assembly: {counts} have no start codon or splice sites in the FASTA"
            raise InputError(self.path, cause, _OTHER_ASSEMBLY)

    def transcript(self, row: int) -> Transcript:
        name, gene, chrom, reverse, start, end, phase = (column[row] for column in self._columns)
        exons = self._edges[self._first_exon[row] : self._first_exon[row + 1]].tolist()
        return Transcript(name, gene, chrom, reverse, exons, (start, end), phase, self.reference)

    def of_gene(self, gene: str) -> list[Transcript]:
        """Its chosen transcripts, whatever the case of its name."""
        return [self.transcript(int(row)) for row in np.flatnonzero(self.table["gene"].str.upper() == gene.upper())]

    def coding(self) -> pd.DataFrame:
        """chrom, start, end and gene of each coding exon. Those of a gene with several transcripts may overlap."""
        owners = self.table.iloc[self._exons["row"]].reset_index(drop=True)
        start, end = (np.clip(edge, owners["coding_start"], owners["coding_end"]) for edge in self._edges.T)
        return owners[["chrom", "gene"]].assign(start=start, end=end)[start < end][["chrom", "start", "end", "gene"]]

    def spans(self) -> pd.DataFrame:
        """chrom, start, end and gene of each chosen transcript."""
        return self.table[["chrom", "start", "end", "gene"]]

    def near(self, chrom: pd.Series, start: np.ndarray, end: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each transcript's row with the numbers of the spans that lie in it or its flanks, if any do."""
        own = rows_by_contig(self.table["chrom"], len(self.table))
        lows, highs = self.table["start"].to_numpy() - FLANK, self.table["end"].to_numpy() + FLANK
        for contig, spans in rows_by_contig(chrom, len(start)).items():
            spans, rows = spans[np.argsort(start[spans], kind="stable")], own.get(contig, np.empty(0, np.intp))
            first = np.searchsorted(np.maximum.accumulate(end[spans]), lows[rows], "right")
            last = np.searchsorted(start[spans], highs[rows])
            for row, low, high in zip(rows[first < last], first[first < last], last[first < last], strict=True):
                yield int(row), spans[low:high][end[spans[low:high]] > lows[row]]
