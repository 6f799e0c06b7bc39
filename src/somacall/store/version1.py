"""Evidence of format 1, read as today's.

Format 1 holds every changed base by itself, with the change that follows it directly on the same reads. Such runs
are joined here into whole alleles, each with the features and stored scores of its best part.
"""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from somacall.evidence.encoding import FEATURE_NAMES
from somacall.evidence.error_classes import PER_STRAND, QUALITY_BIN
from somacall.evidence.support import ALT_SHIFT, COUNT_SHIFT, SITE_NAMES
from somacall.formats.alleles import changed_spans, normalize, split_multibase
from somacall.formats.kinds import kinds_of
from somacall.formats.population import listed_in_population
from somacall.formats.vcf import ALLELE
from somacall.store.schemas import AS_GIVEN, SCHEMAS

_SHARED = 0.75  # of the commoner change's fragments
_DEEP_NORMAL, _IN_NORMAL = 8, 0.1
_CANDIDATES = SCHEMAS["candidates"]


def _inherited(table: pd.DataFrame) -> np.ndarray:
    in_normal = (table["normal_alt"] >= 2) & (table["normal_alt"] > _IN_NORMAL * table["normal_depth"])
    listed = listed_in_population(table["population_af"].to_numpy()) & ~table["asked"]
    return np.where(table["normal_depth"] >= _DEEP_NORMAL, in_normal, listed)


def _runs(table: pd.DataFrame) -> pd.DataFrame:
    """The rows that are part of a run of adjacent changes, in order, with the number of their `run`."""
    free = table[table["candidate"] & ~_inherited(table)].reset_index(names="row")
    pairs = free.merge(free, left_on=["chrom", "end", "next_change"], right_on=["chrom", "start", "change"])
    shared = pairs["next_shared_x"] >= _SHARED * np.maximum(pairs["alt_count_x"], pairs["alt_count_y"])
    pairs = pairs[shared & (pairs["row_x"] != pairs["row_y"])].sort_values(["start_x", "end_x"])
    run: dict[int, int] = {}
    for before, after in pairs.drop_duplicates("row_y")[["row_x", "row_y"]].itertuples(index=False):
        run[after] = run.setdefault(before, before)
    return table.loc[list(run)].assign(run=list(run.values())).sort_values(["run", "start", "end"])


def _wholes(members: pd.DataFrame) -> pd.DataFrame:
    """A row for each run, indexed by it."""
    anchored = members["start"] > members["pos"]
    members = members.assign(
        **{name: members[name].mask(anchored, members[name].str[1:]) for name in ("ref", "alt")},
        together=members["next_shared"].where(members["run"].duplicated(keep="last")),
    )
    runs = members.groupby("run")
    best = members.sort_values(["pileup", "screen"], ascending=False).drop_duplicates("run").set_index("run")
    together = runs["together"].min().astype(int)
    wholes = best.assign(
        pos=runs["start"].min(), ref=runs["ref"].sum(), alt=runs["alt"].sum(), asked=runs["asked"].any(),
        alt_count=together, alt_reverse=best["alt_reverse"] * together // best["alt_count"],
        ref_count=runs["ref_count"].min(), ref_reverse=runs["ref_reverse"].min(),
        population_af=runs["population_af"].min(skipna=False),
    )  # fmt: skip
    return normalize(wholes[(wholes["ref"] != wholes["alt"]) & (wholes["ref"] != "") & (wholes["alt"] != "")], None)


def _completed(table: pa.Table) -> pa.Table:
    """Today's candidates. Features that came later are NaN, and all bases have the allele's mean quality."""
    length, unit = table["length"].to_numpy(), table["repeat_unit"].to_numpy()
    depth, alt, alt_reverse, ref_reverse = (
        table[name].to_numpy().astype(np.int64) for name in ("depth", "alt_count", "alt_reverse", "ref_reverse")
    )
    quality = QUALITY_BIN[table["alt_bq"].to_numpy().astype(np.uint8)].astype(np.int64)
    counts = np.column_stack([depth - alt - ref_reverse, ref_reverse, alt - alt_reverse, alt_reverse]).clip(0)
    entries = counts << COUNT_SHIFT | quality[:, None] + [0, PER_STRAND, 1 << ALT_SHIFT, PER_STRAND | 1 << ALT_SHIFT]
    plain = (length != 0) & (table["end"].to_numpy() - table["start"].to_numpy() == np.maximum(-length, 0))
    columns = {
        **{name: np.full(len(table), np.nan) for name in FEATURE_NAMES},
        **{name: np.zeros(len(table)) for name in (*SITE_NAMES, "outer_clips")},
        "motif": np.ones(len(table)), "unit": unit * plain, "tract": np.rint(unit * table["repeat_copies"].to_numpy()),
        "support": pa.ListArray.from_arrays(4 * np.arange(len(table) + 1), entries.ravel()),
        **{name: table[name] for name in table.column_names}, "forced": table["asked"],
    }  # fmt: skip
    return pa.table({name: columns[name] for name in _CANDIDATES.names}).cast(_CANDIDATES)


class Version1:
    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = folders

    def _stored(self, name: str, where: pc.Expression | None = None) -> pa.Table:
        files = [folder / f"{name}.parquet" for folder in self._folders]
        return pq.read_table(files, filters=where, partitioning=None, use_threads=False)

    @cached_property
    def forced(self) -> pd.DataFrame:
        sites = pd.read_parquet(self._folders[0] / "asked.parquet")
        return sites.assign(**{copy: sites[name] for name, copy in AS_GIVEN.items()})

    @cached_property
    def _joined(self) -> tuple[pd.DataFrame, pd.DataFrame]:
        """The rows that take the place of the runs' members, and the `parts` table."""
        leading = pc.field("next_shared") > 0
        ends = self._stored("candidates", leading)["end"]
        table = self._stored("candidates", leading | pc.field("start").isin(ends) | pc.field("asked")).to_pandas()
        members = _runs(table)
        wholes = _wholes(members)
        members = members[members["run"].isin(wholes.index)]
        whole_of = wholes.loc[members["run"]].set_axis(members.index)
        parts = whole_of[ALLELE].assign(**{f"part_{name}": members[name] for name in ALLELE[1:]})
        left_over = {name: (members[name] - whole_of[name]).clip(0) for name in ("alt_count", "alt_reverse")}
        # What is left of a piece is a difference of counts, and no evidence.
        pieces = members.assign(candidate=False, alt_bq=0.0, **left_over)[members["asked"]]
        # A forced substitution of several bases was counted base by base; its rarest base stands for it.
        sites = self.forced.loc[kinds_of(self.forced)["snv"], ALLELE]
        sites = sites[sites["ref"].str.len() > 1]
        bases = split_multibase(sites).reset_index(names="site").merge(table).sort_values("alt_count", kind="stable")
        rarest = bases.drop_duplicates("site").set_index("site")
        uncalled = rarest.assign(**{name: sites[name] for name in ALLELE}, candidate=False)
        added = pd.concat([wholes, pieces, uncalled], ignore_index=True).drop_duplicates(ALLELE)
        start, end = changed_spans(added)
        return added.assign(start=start, end=end), parts

    def extra_rows(self, name: str) -> pa.Table:
        """The rows of a table that no stored row gives by itself."""
        if name not in ("candidates", "parts"):
            return SCHEMAS[name].empty_table()
        if name == "candidates":
            return _completed(pa.Table.from_pandas(self._joined[0], preserve_index=False))
        return pa.Table.from_pandas(self._joined[1], SCHEMAS[name], preserve_index=False)

    def migrated(self, name: str, chunk: pa.Table) -> pa.Table:
        """Some stored rows of a table, with today's columns."""
        if name == "oversized":
            return chunk.append_column("normal_alt", pa.array(np.zeros(len(chunk), np.int32)))
        if name != "candidates":
            return chunk
        added, parts = self._joined
        gone = pd.concat([added[ALLELE], parts[["chrom", "part_pos", "part_ref", "part_alt"]].set_axis(ALLELE, axis=1)])
        replaced = pd.MultiIndex.from_frame(chunk.select(ALLELE).to_pandas()).isin(pd.MultiIndex.from_frame(gone))
        return _completed(chunk.filter(~replaced))
