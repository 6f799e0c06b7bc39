"""A lab's own panel of normals: the alleles, real or not, that recur in its normal samples, and their depths."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from somacall import __version__
from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.formats.text import line_bytes
from somacall.formats.vcf import ALLELE
from somacall.formats.vcf_output import column_line, write_vcf
from somacall.scan.usual_depths import UsualDepths
from somacall.store.evidence import Evidence, content_of
from somacall.store.schemas import SCHEMAS
from somacall.store.target_depths import panel_lines
from somacall.verdict.sites import CONTIG_SPAN

FORMAT_VERSION = 1
_BLOCK = 10_000_000  # bases
_SCHEMA = pa.schema([SCHEMAS["candidates"].field(name) for name in ALLELE])


class _SpooledAlleles:
    """The normals' candidates. A genome has millions, so they wait in a file and are counted block by block."""

    def __init__(self, path: Path, contigs: Iterable[str]) -> None:
        self._path = str(path)
        self._writer = pa.ipc.new_file(self._path, _SCHEMA, options=pa.ipc.IpcWriteOptions(compression="lz4"))
        self._contigs, self._written = pa.array(list(contigs)), 0
        self._batches: dict[int, list[int]] = defaultdict(list)

    def add(self, evidence: Evidence) -> None:
        for part in evidence.map(lambda part: part.filter(part["candidate"]), "candidates", [*ALLELE, "candidate"]):
            contig = pc.index_in(part["chrom"], self._contigs).to_numpy().astype(np.int64)
            blocks = contig * CONTIG_SPAN + part["pos"].to_numpy() // _BLOCK
            for block in np.unique(blocks).tolist():
                for batch in part.select(ALLELE).filter(blocks == block).cast(_SCHEMA).to_batches():
                    self._writer.write_batch(batch)
                    self._batches[block].append(self._written)
                    self._written += 1

    def recurrent(self, min_normals: int) -> Iterator[pa.Table]:
        """In the reference's order, with the number of their `normals`."""
        self._writer.close()
        with pa.OSFile(self._path) as file:
            reader = pa.ipc.open_file(file)
            for _, numbers in sorted(self._batches.items()):
                table = pa.Table.from_batches(map(reader.get_batch, numbers), _SCHEMA)
                table = table.group_by(ALLELE, use_threads=False).aggregate([([], "count_all")])
                table = table.rename_columns({"count_all": "normals"}).filter(pc.field("normals") >= min_normals)
                if len(table):
                    yield table.sort_by([(name, "ascending") for name in ALLELE]).combine_chunks()


def _lines(table: pa.RecordBatch) -> bytes:
    pos, normals = (pc.cast(values, pa.string()) for values in (pc.add(table["pos"], 1), table["normals"]))
    info = pc.binary_join_element_wise("NORMALS=", normals, "")
    return line_bytes(
        pc.binary_join_element_wise(table["chrom"], pos, ".", table["ref"], table["alt"], ".", ".", info, "\t")
    )


def write_panel(normals: Iterable[Evidence], reference: Reference, min_normals: int, path: Path) -> int:
    """Write the alleles that are candidates in `min_normals` of the scans. Gives their number."""
    with tempfile.TemporaryDirectory(prefix="somacall-") as scratch:
        alleles, seen = _SpooledAlleles(Path(scratch) / "alleles", reference.lengths), []
        depths, sizes = UsualDepths(reference.lengths), []
        for evidence in normals:
            file = evidence.scan["files"]["tumor"]
            if evidence.scan["contigs"] != reference.lengths:
                raise InputError(file["name"], "scanned with another FASTA", "Use one reference for the whole panel")
            if content_of(file) in seen:
                raise InputError(file["name"], "given twice", "Give each normal once")
            seen.append(content_of(file))
            depths.add_scan(evidence)
            alleles.add(evidence)

        def chunks() -> Iterator[bytes]:
            for table in alleles.recurrent(min_normals):
                sizes.append(len(table))
                yield from map(_lines, table.to_batches(100_000))

        write_vcf(path, _header(reference, len(seen), min_normals, depths), chunks())
    return sum(sizes)


def _header(reference: Reference, normals: int, min_normals: int, depths: UsualDepths) -> list[str]:
    return [
        "##fileformat=VCFv4.2",
        f"##source=somacall {__version__}",
        f"##somacall_panel=<Format={FORMAT_VERSION},Normals={normals},MinNormals={min_normals}>",
        *(f"##contig=<ID={name},length={length}>" for name, length in reference.lengths.items()),
        '##INFO=<ID=NORMALS,Number=1,Type=Integer,Description="Normals in which the allele is a candidate">',
        *(() if (table := depths.table()) is None else panel_lines(table)),
        column_line([]),
    ]
