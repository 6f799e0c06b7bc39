"""Neighbouring somatic changes on the same reads become one record; crowds of calls become clusters."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify.filters import BIT, NOT_SOMATIC, clustered
from somacall.formats.alleles import normalize
from somacall.formats.reference import Reference

_SHARED = 0.75  # of the commoner change's fragments
_NORMAL_LIMIT = 0.1
_HOMOZYGOUS = 0.8


def link_neighbours(calls: pd.DataFrame) -> NDArray[np.int64]:
    """For each row, the first row of its run of adjacent changes; itself if it stands alone.

    A weak change joins a passing neighbour on the same reads, since half a doublet names the wrong amino acid.
    """
    heads = np.arange(len(calls))
    judged = calls["state"].notna() | (calls["normal_nearby"] <= _NORMAL_LIMIT * calls["normal_depth"])
    free = calls["candidate"] & (calls["filters"] & NOT_SOMATIC == 0) & judged
    left = calls.loc[free & (calls["next_shared"] > 0), ["chrom", "end", "next_change", "next_shared", "alt_count"]]
    near = free & calls["start"].isin(left["end"])
    right = calls.loc[near, ["chrom", "start", "change", "alt_count"]]
    pairs = left.reset_index().merge(
        right.reset_index(), left_on=["chrom", "end", "next_change"], right_on=["chrom", "start", "change"]
    )
    pairs = pairs[pairs["next_shared"] >= _SHARED * np.maximum(pairs["alt_count_x"], pairs["alt_count_y"])]
    pairs = pairs[pairs["index_x"] != pairs["index_y"]].sort_values(["start", "index_x"]).drop_duplicates("index_y")
    for before, after in zip(pairs["index_x"], pairs["index_y"], strict=True):
        heads[after] = heads[before]
    passing = np.bincount(heads, calls["filters"].to_numpy() == 0, len(calls)) > 0
    return np.where(passing[heads], heads, np.arange(len(calls)))


def mark_clusters(calls: pd.DataFrame, heads: NDArray[np.int64]) -> None:
    """Only calls that would pass count towards a cluster, and a run of adjacent changes counts once.

    Nor do homozygous ones: the misplaced reads that make a false cluster lie among the rightful ones.
    """
    suspect = (calls["alt_count"] < _HOMOZYGOUS * calls["depth"]) & ~calls["on_clean_reads"]
    runs = np.unique(heads[(calls["filters"] == 0) & suspect])
    crowded = runs[clustered(calls["chrom"].cat.codes.to_numpy()[runs], calls["pos"].to_numpy()[runs])]
    calls["filters"] |= BIT["VariantCluster"] * np.isin(heads, crowded)


def merge_neighbours(calls: pd.DataFrame, heads: NDArray[np.int64], reference: Reference) -> NDArray[np.int64]:
    """Respell each run's best row as the whole change, in place. Gives the rows to write, in order."""
    keep = (calls["candidate"] | calls["genotype"]).to_numpy(copy=True)
    members = calls.assign(head=heads)[np.bincount(heads, minlength=len(calls))[heads] > 1]
    if len(members):
        ordered = members.sort_values(["head", "start", "end"])
        anchored = ordered["start"] > ordered["pos"]
        ordered["added"] = ordered["alt"].mask(anchored, ordered["alt"].str[1:])
        ordered["together"] = ordered["next_shared"].where(ordered["head"].duplicated(keep="last"))
        runs = ordered.groupby("head").agg(
            chrom=("chrom", "first"), pos=("start", "first"), end=("end", "last"), alt=("added", "sum"),
            together=("together", "min"), ref_count=("ref_count", "min"), driver=("driver", "first"),
        ).astype({"chrom": "str"})  # fmt: skip
        # With the base before it, no allele is empty; normalizing takes that base off again where it can.
        ref = [
            reference.fetch(chrom, pos - 1, end).decode()
            for chrom, pos, end in runs[["chrom", "pos", "end"]].to_numpy()
        ]
        runs = runs.assign(
            pos=runs["pos"] - 1, ref=ref, alt=[r[0] + alt for r, alt in zip(ref, runs["alt"], strict=True)]
        )
        runs = normalize(runs[runs["ref"] != runs["alt"]], reference)
        members = members[members["head"].isin(runs.index)]
        best = (
            members.sort_values(["head", "filters", "qual"], ascending=[True, True, False])
            .drop_duplicates("head")
            .index
        )
        keep[members.index], keep[best] = members["genotype"], True
        share = runs["together"].to_numpy() / calls.loc[best, "alt_count"].to_numpy()
        calls.loc[best, "alt_reverse"] = np.round(calls.loc[best, "alt_reverse"] * share).astype(np.int32)
        calls.loc[best, "ref_reverse"] = np.minimum(calls.loc[best, "ref_reverse"], runs["ref_count"].to_numpy())
        calls.loc[best, "alt_count"] = runs["together"].to_numpy(np.int32)
        for name in ("pos", "ref", "alt", "ref_count", "driver"):
            calls.loc[best, name] = runs[name].to_numpy()
    rows = np.flatnonzero(keep)
    return rows[np.lexsort((calls["pos"].to_numpy()[rows], calls["chrom"].cat.codes.to_numpy()[rows]))]
