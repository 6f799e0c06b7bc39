"""Large inputs from small ones: copies of one stretch of genome, with its reads, laid end to end."""

import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pysam

from somacall.formats import bgzf
from somacall.formats.alleles import normalize
from somacall.formats.intervals import Intervals, write_bed
from somacall.formats.reference import Reference
from somacall.formats.text import line_bytes
from somacall.formats.vcf import read_vcf
from somacall.formats.vcf_output import column_line, write_vcf
from somacall.store.evidence import Evidence
from somacall.store.schemas import SCHEMAS
from somacall.store.writer import EvidenceWriter

SITES_PER_BASE = 0.09


def population(reference: Reference, contig: str, start: int, end: int) -> pd.DataFrame:
    """Alleles drawn to resemble gnomAD's: 90 a kb, 8% of them indels, and 2 a kb at a frequency of 0.05 or more."""
    rng, size = np.random.default_rng(start), int((end - start) * SITES_PER_BASE)
    bases = np.frombuffer(reference.fetch(contig, start, end + 1), "S1").astype(str)
    at, indel = rng.integers(100, end - start, size), rng.random(size) < 0.08
    first, second = pd.Series(bases[at]), pd.Series(bases[at + 1])
    other = first.map({"A": "G", "C": "T", "G": "A", "T": "C"})
    alleles = {"ref": first.mask(indel, first + second), "alt": other.mask(indel, first)}
    frequency = np.minimum(3e-5 / rng.random(size) ** 2, rng.uniform(0.05, 0.9, size))
    rows = pd.DataFrame({"chrom": contig, "pos": start + at, **alleles, "af": frequency})
    return normalize(rows[(first != "N") & (second != "N")], reference).sort_values("pos")


def after_position(sites: pd.DataFrame) -> list[str]:
    """The rest of each line, as in the frequencies-only gnomAD."""
    return [
        f"{f'rs{pos * 7}' if pos % 2 else '.'}\t{ref}\t{alt}\t{af * 7e5:.2f}\tPASS\tAC={int(af * 3e4) + 1};AF={af:.3e}"
        for pos, ref, alt, af in zip(*(sites[name].tolist() for name in ("pos", "ref", "alt", "af")), strict=True)
    ]


def site_lines(contig: str, pos: np.ndarray, rest: pa.Array) -> bytes:
    return line_bytes(pc.binary_join_element_wise(contig, pa.array(pos + 1).cast("string"), rest, "\t"))


@dataclass(frozen=True)
class Tiling:
    source: Reference
    contig: str
    start: int
    end: int
    copies: int  # on each contig
    contigs: int = 1

    @property
    def lengths(self) -> dict[str, int]:
        return {f"tiled{number}": (self.end - self.start) * self.copies for number in range(self.contigs)}

    def _shifts(self) -> Iterator[tuple[int, str, int]]:
        for number, name in enumerate(self.lengths):
            for copy in range(self.copies):
                yield number, name, copy * (self.end - self.start) - self.start

    def fasta(self, path: Path) -> None:
        bases = self.source.fetch(self.contig, self.start, self.end) * self.copies
        with path.open("wb") as file:
            file.writelines(b">%s\n%s\n" % (name.encode(), bases) for name in self.lengths)
        pysam.faidx(str(path))

    def targets(self, source: Intervals, path: Path) -> None:
        spans: dict[str, list] = {name: [] for name in self.lengths}
        for _, name, shift in self._shifts():
            spans[name].append(source.spans[self.contig] + shift)
        write_bed(path, Intervals({name: np.vstack(parts) for name, parts in spans.items()}))

    def resource(self, germline: Path | pd.DataFrame, path: Path) -> int:
        """As dense as gnomAD, and listing the alleles of `germline`. Gives the number of records."""
        known = read_vcf(germline).records.query("plain") if isinstance(germline, Path) else germline
        known = known[(known["chrom"] == self.contig) & known["pos"].between(self.start, self.end - 500)]
        sites = pd.concat([population(self.source, self.contig, self.start, self.end - 500), known.assign(af=0.3)])
        sites = sites[sites["pos"] >= self.start].sort_values("pos", kind="stable")
        pos, rest = sites["pos"].to_numpy(), pa.array(after_position(sites))
        chunks = (site_lines(name, pos + shift, rest) for _, name, shift in self._shifts())
        write_vcf(path, ["##fileformat=VCFv4.2", column_line([])], chunks)
        return len(sites) * self.copies * self.contigs

    def reads(self, source: Path, path: Path) -> None:
        """The reads that lie wholly in the stretch, with all their tags."""
        with pysam.AlignmentFile(str(source), reference_filename=str(self.source.path)) as file:
            header = file.header.to_dict() | {"SQ": [{"SN": name, "LN": size} for name, size in self.lengths.items()]}
            with pysam.AlignmentFile(str(path), "wbu", header=header) as once:
                for read in file.fetch(self.contig, self.start, self.end):
                    if read.reference_start >= self.start and (read.reference_end or 0) <= self.end:
                        read.reference_id, read.next_reference_id = 0, -(not read.is_paired)
                        once.write(read)
        with pysam.AlignmentFile(str(path)) as once:
            first = once.tell()
        with path.open("rb") as once:
            head, raw = (
                bytearray().join(bgzf.inflated(once, *part))
                for part in ((0, first), (first, path.stat().st_size << 16))
            )
        starts = [0]
        while starts[-1] < len(raw):
            starts.append(starts[-1] + 4 + struct.unpack_from("<i", raw, starts[-1])[0])
        # A record's contig and position, and its mate's, are the numbers at these offsets.
        cells = np.add.outer(np.add.outer(starts[:-1], [4, 8, 24, 28]), range(4)).reshape(-1, 16)
        records = np.frombuffer(raw, np.uint8)
        numbers = records[cells].view("<i4")

        def copies() -> Iterator[bytes]:
            yield bytes(head)
            for number, _, shift in self._shifts():
                moved = np.where(numbers < 0, numbers, np.maximum(numbers + np.array([number, shift] * 2), 0))
                records[cells] = moved.astype("<i4").view(np.uint8)
                yield bytes(raw)

        with path.open("wb") as file:
            file.writelines(bgzf.packed(chunk, level=4) for chunk in copies())
            file.write(bgzf.END)
        pysam.index(str(path))

    def evidence(self, source: Evidence, folder: Path) -> None:
        with EvidenceWriter(folder) as writer:
            for table_name in SCHEMAS:
                table = source.table(table_name).combine_chunks()
                places = {
                    name: table[name].to_numpy()
                    for name in {"pos", "part_pos", "start", "end", "linked_to"} & {*table.schema.names}
                }
                for _, contig, shift in self._shifts():
                    moved = {name: np.where(pos < 0, pos, pos + shift) for name, pos in places.items()}
                    columns = dict(zip(table.schema.names, table.columns, strict=True))
                    writer.add(
                        table_name, [pa.table(columns | moved | {"chrom": pa.repeat(contig, len(table))}, table.schema)]
                    )
            times = self.copies * self.contigs
            samples = range(len(source.scan["samples"]))
            tallies = {"reads": list(map(source.reads, samples)), "molecules": list(map(source.molecules, samples))}
            tallies["screened_out"] = source.screened_out * times
            scan, forced = source.scan | {"contigs": self.lengths}, source.read("forced").iloc[:0]
            writer.finish(
                scan, (1, 1), tallies, forced, Intervals.whole(self.lengths).rows(), source.error_counts() * times
            )
