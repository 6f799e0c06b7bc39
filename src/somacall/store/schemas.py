"""The evidence tables' columns. Positions count from 0."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from somacall.evidence.encoding import FEATURE_NAMES
from somacall.evidence.fragments import COUNT_NAMES
from somacall.evidence.support import SITE_NAMES
from somacall.models.final import SCORES

FORMAT_VERSION = 2
DESCRIPTION = "scan.json"
AS_GIVEN = {name: f"given_{name}" for name in ("pos", "ref", "alt")}  # a forced site's spelling in the user's file
IN_NORMAL = ("normal_depth", "normal_ref", "normal_alt", "normal_spanning", "normal_nearby")
_SITE_COUNTS = [f"{sample}_{base}" for sample in ("tumor", "normal") for base in ("ref", "alt", "other")]
MOST_CHANGE = 4  # bases that a repeat has lost or gained; the outer two columns stand for more as well
LENGTH_CHANGES = {
    sample: [f"{sample}_{change:+d}" for change in range(-MOST_CHANGE, MOST_CHANGE + 1)]
    for sample in ("tumor", "normal")
}


def _schema(**columns: Sequence[str]) -> pa.Schema:
    fields = [(name, pa.type_for_alias(kind)) for kind, names in columns.items() for name in names]
    return pa.schema([("chrom", pa.string()), *fields])


SCHEMAS = {
    "candidates": _schema(
        int64=("pos", "start", "end"), string=("ref", "alt"), bool=("candidate", "forced"),
        int32=(*COUNT_NAMES, *IN_NORMAL, *SITE_NAMES), float32=("population_af", *FEATURE_NAMES, *SCORES),
    ).append(pa.field("support", pa.list_(pa.uint32()))),
    "parts": _schema(int64=("pos", "part_pos"), string=("ref", "alt", "part_ref", "part_alt")),
    "carriers": _schema(int64=["pos"], string=("ref", "alt")).append(pa.field("molecules", pa.list_(pa.uint32()))),
    "sites": _schema(
        int64=("pos", "linked_to"), float32=["population_af"], int32=_SITE_COUNTS, bool=["phased"], int8=["link"]
    ),
    "bins": _schema(int64=("start", "end"), int32=["bases"], float32=("tumor_depth", "normal_depth", "gc")),
    # The targets, cut at the ends of the BED's rows and at the edges of bins. Pieces without any read are left out.
    "depths": _schema(
        int64=("start", "end"), int32=("bases", "lowest_depth"),
        float32=("tumor_depth", "normal_depth", "low_mapq_depth", "gc"),
    ),
    "microsatellites": _schema(int64=["pos"], int32=("length", *LENGTH_CHANGES["tumor"], *LENGTH_CHANGES["normal"])),
    "callable": _schema(int64=("start", "end")),
    # Where the tumor is deep enough, but the normal is thin or the FASTA has N.
    "thin_normal": _schema(int64=("start", "end")),
    "masked": _schema(int64=("start", "end")),
    "too_deep": _schema(int64=("start", "end")),  # targets whose reads are over the depth limit
    "oversized": _schema(int64=["pos"], int32=("length", "alt_count", "normal_alt")),
}  # fmt: skip


def as_table(name: str, contig: str, columns: dict[str, Any]) -> pa.Table:
    """Rows of one contig. Without a normal, its columns are 0."""
    schema, size = SCHEMAS[name], len(next(iter(columns.values())))
    absent = np.zeros(size, np.int32)
    arrays = [columns.get(name, absent) if name.startswith("normal_") else columns[name] for name in schema.names[1:]]
    return pa.Table.from_arrays([pa.repeat(contig, size), *arrays], schema=schema)
