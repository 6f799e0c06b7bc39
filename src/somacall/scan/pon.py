"""A lab's own panel of normals: the alleles, real or not, that recur in its normal samples, and their depths."""

from collections.abc import Iterable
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
from somacall.store.target_depths import panel_lines

FORMAT_VERSION = 1


def _alleles(evidence: Evidence) -> pa.Table:
    table = evidence.table("candidates", [*ALLELE, "candidate"])
    table = table.filter(table["candidate"]).select(ALLELE)
    return table.append_column("normals", pa.array(np.ones(len(table), np.int64)))


def _lines(table: pa.RecordBatch) -> bytes:
    pos, normals = (pc.cast(values, pa.string()) for values in (pc.add(table["pos"], 1), table["normals"]))
    info = pc.binary_join_element_wise("NORMALS=", normals, "")
    return line_bytes(
        pc.binary_join_element_wise(table["chrom"], pos, ".", table["ref"], table["alt"], ".", ".", info, "\t")
    )


def write_panel(normals: Iterable[Evidence], reference: Reference, min_normals: int, path: Path) -> int:
    """Write the alleles that are candidates in `min_normals` of the scans. Gives their number."""
    panel, seen, depths = None, [], UsualDepths(reference.lengths)
    for evidence in normals:
        file = evidence.scan["files"]["tumor"]
        if evidence.scan["contigs"] != reference.lengths:
            raise InputError(file["name"], "scanned with another FASTA", "Use one reference for the whole panel")
        if content_of(file) in seen:
            raise InputError(file["name"], "given twice", "Give each normal once")
        seen.append(content_of(file))
        depths.add_scan(evidence)
        both = [_alleles(evidence), *([panel] if panel else [])]
        panel = pa.concat_tables(both).group_by(ALLELE).aggregate([("normals", "sum")])
        panel = panel.select([*ALLELE, "normals_sum"]).rename_columns([*ALLELE, "normals"])
    assert panel is not None
    panel = panel.filter(pc.greater_equal(panel["normals"], min_normals))
    panel = panel.append_column("rank", pc.index_in(panel["chrom"], pa.array(list(reference.lengths))))
    panel = panel.sort_by([(name, "ascending") for name in ("rank", "pos", "ref", "alt")])
    header = [
        "##fileformat=VCFv4.2",
        f"##source=somacall {__version__}",
        f"##somacall_panel=<Format={FORMAT_VERSION},Normals={len(seen)},MinNormals={min_normals}>",
        *(f"##contig=<ID={name},length={length}>" for name, length in reference.lengths.items()),
        '##INFO=<ID=NORMALS,Number=1,Type=Integer,Description="Normals in which the allele is a candidate">',
        *(() if (table := depths.table()) is None else panel_lines(table)),
        column_line([]),
    ]
    write_vcf(path, header, map(_lines, panel.to_batches(100_000)))
    return len(panel)
