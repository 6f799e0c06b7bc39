"""A run's alleles and VCF records, as the pages read and name them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np
import pysam

from somacall.formats.text import to_arrow
from somacall.formats.vcf import ALLELE, VcfBlock, VcfHeader, numbers, read_header


def _shortened(bases: str) -> str:
    return f"{bases[:10]}...({len(bases)} bases)" if len(bases) > 24 else bases


class Allele(NamedTuple):
    chrom: str
    pos: int
    ref: str
    alt: str

    def __str__(self) -> str:
        change = f" {_shortened(self.ref)}>{_shortened(self.alt)}" if self.ref else ""  # a hotspot may be a position
        return f"{self.chrom}:{self.pos + 1}{change}"

    @property
    def kind(self) -> str:
        return "snv" if len(self.ref) == len(self.alt) else "indel"

    def holds(self, other: "Allele") -> bool:
        """Whether this replacement makes the other substitution too, or takes the place of the other's bases."""
        offset = other.pos - self.pos
        inside = offset >= -(other.kind == "indel") and offset + len(other.ref) <= len(self.ref)
        if self == other or not inside or self.ref[0] == self.alt[0] or len(self.ref + self.alt) == 2:
            return False
        return self.kind == "indel" or self.alt[offset : offset + len(other.alt)] == other.alt


def allele_of(row: Any) -> Allele:
    """That of a row of variants.tsv or hotspots.tsv."""
    return Allele(row.chrom, int(row.pos) - 1, row.ref, row.alt)


@dataclass(frozen=True)
class Record:
    allele: Allele
    qual: float
    filters: list[str]  # empty if it passes
    info: dict[str, str]  # as written; "" for a flag
    counts: list[tuple[int, int]]  # the allele's molecules and the depth: in the tumor, then in any normal

    @property
    def reasons(self) -> dict[str, list[str]]:
        """By filter, why it fired."""
        found: dict[str, list[str]] = {}
        for name, _, reason in (item.partition(":") for item in self.info.get("REASONS", "").split(",") if item):
            found.setdefault(name, []).append(reason.replace("_", " "))
        return found


def index_of(vcf: Path) -> Path | None:
    return next((path for path in (Path(f"{vcf}.tbi"), Path(f"{vcf}.csi")) if path.is_file()), None)


def read_records(vcf: Path, chrom: str, start: int, end: int) -> list[Record]:
    with pysam.TabixFile(str(vcf), index=str(index_of(vcf)), encoding="utf-8") as file:
        lines = list(file.fetch(chrom, max(start, 0), end)) if chrom in file.contigs else []
    return _records(read_header(vcf), lines) if lines else []


def _records(header: VcfHeader, lines: list[str]) -> list[Record]:
    block = VcfBlock(header, to_arrow(lines), np.arange(len(lines)), 0)
    declared = (line.removeprefix("<ID=").partition(",")[0] for line in header.values("INFO"))
    info = {key: values.to_pylist() for key, values in block.info(declared).items()}
    samples = [block.formats(["AD", "DP"], sample) for sample in range(len(header.samples))]
    counts = [(numbers(sample["AD"], 1), numbers(sample["DP"])) for sample in samples]
    return [
        Record(
            Allele(chrom, pos, ref, alt),
            qual,
            [name for name in filters.split(";") if name != "PASS"],
            {key: unquote(values[row]) for key, values in info.items() if values[row] is not None},
            [(int(shown[row]), int(depth[row])) for shown, depth in counts],
        )
        for row, chrom, pos, ref, alt, qual, filters in block.alleles()[[*ALLELE, "qual", "filter"]].itertuples()
    ]
