"""The evidence folder that scan writes and later stages read: Parquet tables, described by scan.json."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from somacall.errors import InputError
from somacall.evidence.encoding import ENCODER_VERSION, FEATURE_NAMES
from somacall.evidence.fragments import COUNT_NAMES
from somacall.evidence.phasing import chain
from somacall.formats.intervals import Intervals, rows_by_contig
from somacall.formats.outputs import write_json
from somacall.models.final import SCORES
from somacall.processes import in_parts

T = TypeVar("T")

FORMAT_VERSION = 1
DESCRIPTION = "scan.json"
_ROW_GROUP = 50_000
_MOST_SITES, _SITE_BLOCK = 4_000_000, 50_000  # more add nothing to a fit but memory; blocks keep their phase


def _schema(**columns: Sequence[str]) -> pa.Schema:
    fields = [(name, pa.type_for_alias(kind)) for kind, names in columns.items() for name in names]
    return pa.schema([("chrom", pa.string()), *fields])


_IN_NORMAL = ("normal_depth", "normal_ref", "normal_alt", "normal_spanning", "normal_nearby")
_SITE_COUNTS = [f"{sample}_{base}" for sample in ("tumor", "normal") for base in ("ref", "alt", "other")]
SCHEMAS = {
    "candidates": _schema(
        int64=("pos", "start", "end"), string=("ref", "alt"), bool=("candidate", "asked"),
        uint64=("change", "next_change"), int32=(*COUNT_NAMES, *_IN_NORMAL),
        float32=("population_af", *FEATURE_NAMES, *SCORES),
    ),
    "thinned": _schema(int64=["pos"], string=("ref", "alt"), int32=("depth", "alt_count"), float32=FEATURE_NAMES),
    "sites": _schema(
        int64=("pos", "linked_to"), float32=["population_af"], int32=_SITE_COUNTS, bool=["phased"], int8=["link"]
    ),
    "bins": _schema(int64=("start", "end"), int32=["bases"], float32=("tumor_depth", "normal_depth", "gc")),
    "callable": _schema(int64=("start", "end")),
    "oversized": _schema(int64=["pos"], int32=("length", "alt_count")),
}  # fmt: skip


def as_table(name: str, contig: str, columns: dict[str, Any]) -> pa.Table:
    """Rows of one contig. Without a normal, its columns are 0."""
    schema, size = SCHEMAS[name], len(next(iter(columns.values())))
    absent = np.zeros(size, np.int32)
    arrays = [columns.get(name, absent) if name.startswith("normal_") else columns[name] for name in schema.names[1:]]
    return pa.Table.from_arrays([pa.repeat(contig, size), *arrays], schema=schema)


class EvidenceWriter(ExitStack):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        folder.mkdir(exist_ok=True)
        self._folder = folder
        self._waiting: dict[str, list[pa.Table]] = {name: [] for name in SCHEMAS}
        options = {"compression": "lz4", "use_dictionary": ["chrom"], "write_statistics": ["chrom", "pos"]}
        self._files = {
            name: self.enter_context(pq.ParquetWriter(folder / f"{name}.parquet", schema, **options))
            for name, schema in SCHEMAS.items()
        }

    def add(self, name: str, tables: list[pa.Table]) -> None:
        waiting = self._waiting[name]
        waiting += tables
        if sum(map(len, waiting)) >= _ROW_GROUP:
            self._flush(name)
        elif len(waiting) > 50:  # each table costs kilobytes, however few its rows
            waiting[:] = [pa.concat_tables(waiting).combine_chunks()]

    def _flush(self, name: str) -> None:
        if self._waiting[name]:
            self._files[name].write_table(pa.concat_tables(self._waiting[name]).combine_chunks())
            self._waiting[name] = []

    def finish(
        self,
        scan: dict[str, Any],
        shard: tuple[int, int],
        tallies: dict[str, Any],
        asked: pd.DataFrame,
        targets: Intervals,
    ) -> None:
        for name, file in self._files.items():
            self._flush(name)
            file.close()
        asked.to_parquet(self._folder / "asked.parquet", index=False)
        spans = np.concatenate([np.empty((0, 2), np.int64), *targets.spans.values()])
        chrom = np.repeat(list(targets.spans), [len(rows) for rows in targets.spans.values()]).astype(str)
        pq.write_table(
            pa.table({"chrom": chrom, "start": spans[:, 0], "end": spans[:, 1]}), self._folder / "targets.parquet"
        )
        sizes = {path.name: path.stat().st_size for path in sorted(self._folder.glob("*.parquet"))}
        description = {"format": FORMAT_VERSION, "encoder": ENCODER_VERSION, "shard": shard, "sizes": sizes}
        write_json(self._folder / DESCRIPTION, {**description, **tallies, "scan": scan})


def _description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_text("utf-8"))
        version, sizes = description["format"], description["sizes"]
    except (FileNotFoundError, ValueError, KeyError, TypeError) as error:
        raise InputError(
            folder, "not the finished outdir of `somacall scan`", "Run scan for this shard again"
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(folder, f"its format, {version}, is newer than this somacall's", "Upgrade somacall")
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            cause = "missing or cut short in shard {}/{}".format(*description["shard"])
            raise InputError(folder / name, cause, "Copy the folder whole, or run scan for this shard again")
    return description


class Evidence:
    """All the shards of one scan, read as one."""

    def __init__(self, folders: Sequence[Path], threads: int = 1) -> None:
        self.threads = threads
        described = sorted(((_description(folder), folder) for folder in folders), key=lambda pair: pair[0]["shard"])
        self._descriptions, self.folders = [pair[0] for pair in described], [pair[1] for pair in described]
        self.scan: dict[str, Any] = self._descriptions[0]["scan"]
        shards = self._descriptions[0]["shard"][1]
        for description, folder in described:
            if description["scan"] != self.scan or description["shard"][1] != shards:
                cause = f"scanned from other inputs or settings than {self.folders[0]}"
                raise InputError(folder, cause, "Give the shards of one sample's scan")
        given = Counter(description["shard"][0] for description in self._descriptions)
        for number in range(1, shards + 1):
            if given[number] != 1:
                cause = f"shard {number}/{shards} is {'given twice' if given[number] else 'missing'}"
                raise InputError(self.folders[0], cause, "Give --evidence once for every shard")
        self.sample: str = self.scan["samples"][0]
        self.platform: str = self.scan["platform"]
        self.scan_checksum: str = self.scan["model"]["scan_checksum"]
        self.paired = len(self.scan["samples"]) > 1
        self.screened_out: int = sum(description["screened_out"] for description in self._descriptions)

    def reads(self, sample: int = 0) -> dict[str, int]:
        """How many reads met each fate."""
        tallies = [description["reads"][sample] for description in self._descriptions]
        return {fate: sum(tally[fate] for tally in tallies) for fate in tallies[0]}

    def size(self, name: str) -> int:
        return sum(pq.read_metadata(folder / f"{name}.parquet").num_rows for folder in self.folders)

    def map(self, work: Callable[[pa.Table], T], name: str, columns: Sequence[str] | None = None) -> Iterator[T]:
        """`work` on a table's parts of bounded size, on all threads, after an empty one that carries its columns."""
        files = {path: pq.read_metadata(path) for path in (folder / f"{name}.parquet" for folder in self.folders)}
        groups = [(path, group) for path, metadata in files.items() for group in range(metadata.num_row_groups)]

        def job(number: int) -> T:
            if not number:
                return work(SCHEMAS[name].empty_table().select(columns or SCHEMAS[name].names))
            path, group = groups[number - 1]
            with pq.ParquetFile(path, metadata=files[path]) as file:
                return work(file.read_row_group(group, columns, use_threads=False))

        return in_parts(job, len(groups) + 1, self.threads, f"{self.sample}'s {name}")

    def select(self, name: str, rows: Callable[[pa.Table], Any], columns: Sequence[str] | None = None) -> pd.DataFrame:
        """The rows of a table for which `rows` is true."""
        found = pa.concat_tables(self.map(lambda chunk: chunk.filter(rows(chunk)), name, columns))
        return found.to_pandas(use_threads=False, split_blocks=True, self_destruct=True)

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        paths = (folder / f"{name}.parquet" for folder in self.folders)
        return pa.concat_tables(pq.ParquetFile(path).read(columns, use_threads=False) for path in paths)

    def read(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A whole table. `sites` comes with `phase_set` and `alt_haplotype`, joined across windows and shards.

        Of a genome's `sites`, only evenly spread blocks are read.
        """
        if name not in SCHEMAS:
            return pd.read_parquet(self.folders[0] / f"{name}.parquet", columns=columns)
        if name != "sites":
            return self.table(name, columns).to_pandas(use_threads=False)
        every = self.size(name) // _MOST_SITES + 1
        sites = _with_phase_sets(self.select(name, lambda chunk: chunk["pos"].to_numpy() // _SITE_BLOCK % every == 0))
        return sites[list(columns or sites)]

    def intervals(self, name: str) -> Intervals:
        """The `targets`, or what is `callable` of them."""
        table = self.read(name)
        return Intervals.of(table["chrom"], table["start"], table["end"])


def _with_phase_sets(sites: pd.DataFrame) -> pd.DataFrame:
    pos, phased, linked_to = (sites[name].to_numpy() for name in ("pos", "phased", "linked_to"))
    previous = np.full(len(sites), -1)
    for rows in rows_by_contig(sites["chrom"], len(sites)).values():
        rows = rows[phased[rows]]
        before = rows[np.searchsorted(pos[rows], linked_to[rows])]
        previous[rows] = np.where((pos[before] == linked_to[rows]) & (before < rows), before, -1)
    sets, haplotypes = chain(phased.copy(), previous, sites["link"].to_numpy(copy=True))
    return sites.drop(columns=["phased", "linked_to", "link"]).assign(phase_set=sets, alt_haplotype=haplotypes)
