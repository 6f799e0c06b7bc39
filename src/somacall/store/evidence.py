"""Reading the evidence folders of one scan, whichever release wrote them."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.evidence.error_counts import CELLS
from somacall.evidence.phasing import chain
from somacall.formats.intervals import BED_COLUMNS, Intervals, rows_by_contig
from somacall.processes import in_parts
from somacall.store.checksums import checksum
from somacall.store.schemas import DESCRIPTION, FORMAT_VERSION, SCHEMAS
from somacall.store.version1 import Version1

T = TypeVar("T")

_MOST_SITES, _SITE_BLOCK = 2_000_000, 50_000  # more add nothing to a fit but memory; blocks keep their phase


_COPY_AGAIN = "Copy the folder whole, or run scan for this shard again"


def _description(folder: Path) -> dict[str, Any]:
    try:
        description = json.loads((folder / DESCRIPTION).read_text("utf-8"))
        if (version := description["format"]) > FORMAT_VERSION:
            raise InputError(folder, f"its format, {version}, is newer than this somacall's", "Upgrade somacall")
        sizes, shard, _ = description["sizes"], "{}/{}".format(*description["shard"]), description["scan"]["files"]
    except FileNotFoundError as error:
        cause = f"not the finished outdir of `somacall scan`, as it has no {DESCRIPTION}"
        raise InputError(folder, cause, "Run scan for this shard again") from error
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(folder / DESCRIPTION, "damaged or cut short", _COPY_AGAIN) from error
    for name, size in sizes.items():
        if not (folder / name).is_file() or (folder / name).stat().st_size != size:
            raise InputError(folder / name, f"missing or cut short in shard {shard}", _COPY_AGAIN)
    for name, expected in description.get("checksums", {}).items():
        if checksum([folder / name]) != expected:
            raise InputError(folder / name, f"damaged, or not the table that shard {shard} wrote", _COPY_AGAIN)
    return description


@contextmanager
def _opened(path: Path, metadata: pq.FileMetaData | None = None) -> Iterator[pq.ParquetFile]:
    """A large table's own checksum covers only some of it, so each page is verified as it is read."""
    try:
        with pq.ParquetFile(path, metadata=metadata, page_checksum_verification=True) as file:
            yield file
    except (OSError, pa.ArrowInvalid, UnicodeDecodeError) as error:
        raise InputError(path, f"damaged or unreadable ({' '.join(str(error).split())})", _COPY_AGAIN) from error


def _read(path: Path, columns: Sequence[str] | None = None) -> pa.Table:
    with _opened(path) as file:
        return file.read(columns, use_threads=False)


def content_of(file: dict[str, Any] | None) -> Any:
    """What identifies one of a scan's `files`: its checksum, or in format 1 its name and size."""
    return file and file.get("checksum", file)


def _difference(one: dict[str, Any], other: dict[str, Any]) -> str | None:
    """What two shards' descriptions disagree about. An input may have been copied to another name."""
    if one["format"] != other["format"]:
        return "release of somacall"
    for role, file in one["scan"]["files"].items():
        if content_of(file) != content_of(other["scan"]["files"].get(role)):
            return f"content of --{role.replace('_', '-')}"
    for key in {**one["scan"], **other["scan"]}:
        if key != "files" and one["scan"].get(key) != other["scan"].get(key):
            return f"setting ({key})"
    return "number of shards" if one["shard"][1] != other["shard"][1] else None


class Evidence:
    """All the shards of one scan, read as one."""

    def __init__(self, folders: Sequence[Path], threads: int = 1) -> None:
        self.threads = threads
        described = sorted(((_description(folder), folder) for folder in folders), key=lambda pair: pair[0]["shard"])
        self._descriptions, self.folders = [pair[0] for pair in described], [pair[1] for pair in described]
        self.scan: dict[str, Any] = self._descriptions[0]["scan"]
        shards = self._descriptions[0]["shard"][1]
        for description, folder in described:
            if what := _difference(self._descriptions[0], description):
                cause = f"scanned from other inputs or settings than {self.folders[0]}: another {what}"
                raise InputError(folder, cause, "Give the shards of one sample's scan")
        given = Counter(description["shard"][0] for description in self._descriptions)
        for number in range(1, shards + 1):
            if given[number] != 1:
                cause = f"shard {number}/{shards} is {'given twice' if given[number] else 'missing'}"
                raise InputError(self.folders[0], cause, "Give --evidence once for every shard")
        self.outdated: bool = self._descriptions[0]["format"] < FORMAT_VERSION
        self._version1 = Version1(self.folders) if self.outdated else None
        for description, folder in described if self.outdated else ():  # it has no checksums
            for name in description["sizes"]:
                with _opened(folder / name) as file:
                    file.scan_contents()
        self.sample: str = self.scan["samples"][0]
        self.platform: str = self.scan["platform"]
        self.scan_checksum: str = self.scan["model"]["scan_checksum"]
        self.paired = len(self.scan["samples"]) > 1
        self.screened_out: int = sum(description["screened_out"] for description in self._descriptions)

    def reads(self, sample: int = 0) -> dict[str, int]:
        """How many reads met each fate."""
        tallies = [description["reads"][sample] for description in self._descriptions]
        return {fate: sum(tally[fate] for tally in tallies) for fate in tallies[0]}

    def molecules(self, sample: int = 0) -> tuple[int, int] | None:
        """Those on the targets, and the copies of them that were dropped. Format 1 did not count them."""
        if self.outdated:
            return None
        return tuple(np.sum([description["molecules"][sample] for description in self._descriptions], 0).tolist())

    def error_counts(self) -> NDArray[np.int64]:
        """A row of cells for the tumor, and one for any normal. Format 1 has none, so they are 0."""
        totals = np.zeros((len(self.scan["samples"]), CELLS), np.int64)
        for folder in () if self.outdated else self.folders:
            counts = _read(folder / "errors.parquet").to_pandas()
            totals[counts["sample"], counts["cell"]] += counts["count"]
        return totals

    def has(self, name: str) -> bool:
        return f"{name}.parquet" in self._descriptions[0]["sizes"]

    def _files(self, name: str) -> dict[Path, pq.FileMetaData]:
        files = {}
        for path in (folder / f"{name}.parquet" for folder in self.folders if self.has(name)):
            with _opened(path) as file:
                files[path] = file.metadata
        return files

    def _first_part(self, name: str) -> pa.Table:
        return self._version1.extra_rows(name) if self._version1 else SCHEMAS[name].empty_table()

    def size(self, name: str) -> int:
        """At least the table's number of rows, and exactly that unless it is migrated."""
        return sum(metadata.num_rows for metadata in self._files(name).values()) + len(self._first_part(name))

    def map(
        self, work: Callable[[pa.Table], T], name: str, columns: Sequence[str] | None = None, step: str = ""
    ) -> Iterator[T]:
        """`work` on a table's parts of bounded size, on all threads. There is always a first part, perhaps empty."""
        files, first, wanted = self._files(name), self._first_part(name), columns or SCHEMAS[name].names
        groups = [(path, group) for path, metadata in files.items() for group in range(metadata.num_row_groups)]

        def job(number: int) -> T:
            if not number:
                return work(first.select(wanted))
            path, group = groups[number - 1]
            with _opened(path, files[path]) as file:
                chunk = file.read_row_group(group, None if self._version1 else wanted, use_threads=False)
            return work(self._version1.migrated(name, chunk).select(wanted) if self._version1 else chunk)

        return in_parts(job, len(groups) + 1, self.threads, f"{step or 'Reading'} {self.sample}'s {name}")

    def select(self, name: str, rows: Callable[[pa.Table], Any], columns: Sequence[str] | None = None) -> pa.Table:
        """The rows of a table for which `rows` is true."""
        return pa.concat_tables(self.map(lambda chunk: chunk.filter(rows(chunk)), name, columns))

    def candidate(self, chrom: str, pos: int, ref: str, alt: str) -> pd.DataFrame:
        """An allele's row of the candidates, or no row."""
        same = (
            (pc.field("chrom") == chrom)
            & (pc.field("pos") == pos)
            & (pc.field("ref") == ref)
            & (pc.field("alt") == alt)
        )
        found = pq.read_table(list(self._files("candidates")), filters=same, partitioning=None)
        if self._version1:
            parts = self._first_part("candidates").filter(same), self._version1.migrated("candidates", found)
            found = pa.concat_tables(parts)
        return found.to_pandas()

    def table(self, name: str, columns: Sequence[str] | None = None) -> pa.Table:
        if self._version1 or not self.has(name):
            return pa.concat_tables(self.map(lambda chunk: chunk, name, columns))
        return pa.concat_tables(_read(path, columns) for path in self._files(name))

    def read(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A whole table. `sites` comes with `phase_set` and `alt_haplotype`, joined across windows and shards.

        Of a genome's `sites`, only evenly spread blocks are read.
        """
        if name == "forced" and self._version1:
            return self._version1.forced
        if name not in SCHEMAS:
            return _read(self.folders[0] / f"{name}.parquet", columns).to_pandas()
        if name != "sites":
            return self.table(name, columns).to_pandas(use_threads=False)
        every = self.size(name) // _MOST_SITES + 1
        blocks = self.select(name, lambda chunk: chunk["pos"].to_numpy() // _SITE_BLOCK % every == 0)
        sites = _with_phase_sets(blocks.to_pandas(use_threads=False, split_blocks=True, self_destruct=True))
        return sites[list(columns or sites)]

    def target_rows(self) -> pd.DataFrame:
        """The BED's rows: chrom, start, end and name. Older evidence has them merged, without names."""
        return self.read("targets").reindex(columns=BED_COLUMNS).astype({"name": "str"})

    def intervals(self, name: str) -> Intervals:
        """The `targets`, or what is `callable`, `thin_normal`, `masked` or `too_deep` of them."""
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
