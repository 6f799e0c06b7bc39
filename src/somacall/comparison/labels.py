"""A label for every truth and query variant."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.comparison.agreement import on_same_contigs
from somacall.comparison.callsets import NO_GENOTYPE, Callset
from somacall.comparison.matching import match_alleles, match_haplotypes
from somacall.errors import InputError
from somacall.formats.contigs import match_names
from somacall.formats.intervals import NO_SPANS, Intervals, rows_by_contig
from somacall.formats.kinds import kinds_of
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE

# Gives `depth` and `alt_count` in the tumor's reads for each row of chrom, pos, ref and alt.
ReadCounter = Callable[[pd.DataFrame], pd.DataFrame]


@dataclass(frozen=True)
class Rules:
    match: str = "allele"  # or "haplotype", or "genotype"
    as_written: bool = False  # by allele, compare whole ALT fields and take nothing apart, as som.py does
    include_filtered: bool = False
    include_filtered_truth: bool = False
    # What the reads must show of a truth variant, where they are counted. The values are ClairS-TO's.
    min_depth: int = 4
    min_reads: int = 3
    min_fraction: float = 0.05


@dataclass(frozen=True)
class Comparison:
    """The alleles of both sides as they were compared, indexed by their row in the input.

    Beside a Callset's columns they have `type` (snv or indel), `label` (TP, FP, FN, OUT of the regions, or
    IGN for ignored), `note` (why), `group` (shared by what matches) and `counted`. The last marks the rows
    that add up to the totals: by haplotype, a record with several alleles counts once. A true variant's
    `score` is the lowest among the calls that match it.
    """

    truth: pd.DataFrame
    query: pd.DataFrame


def compare(
    truth: Callset | pd.DataFrame | Path,
    query: Callset | pd.DataFrame | Path,
    reference: Reference | None = None,
    regions: Intervals | None = None,
    rules: Rules | None = None,
    count_reads: ReadCounter | None = None,
) -> Comparison:
    """Label both sides. A match across the edge of `regions` goes where its truth lies, as in vcfeval."""
    rules = rules or Rules()
    if reference is None and rules.match != "allele":
        raise InputError(f"--match {rules.match}", "haplotypes are spelled from the reference", "Give --fasta")
    if rules.as_written and rules.match != "allele":
        raise InputError("--as-written", f"it does not go with --match {rules.match}", "Leave out one of them")
    truth, query = on_same_contigs(_callset(truth, "truth"), _callset(query, "query"), reference)
    true = _prepared(truth, reference, rules, rules.include_filtered_truth)
    called = _prepared(query, reference, rules, rules.include_filtered)
    true["group"], called["group"] = _groups(true, called, reference, rules.match)
    _label(true, called, regions)
    if len(true) and not true["label"].isin(["TP", "FN"]).any():
        raise _nothing_to_find(truth, true)
    if min(len(true), len(called)) >= 20 and true["group"].max() < 0:
        _warn("%s: no call matches %s. Are they of one sample and assembly?", query.source, truth.source)
    if count_reads and len(true):
        _leave_out_unseen(true, called, reference, rules, count_reads)
    if rules.match == "genotype":
        _note_genotype_errors(true, called)
    lowest = called["score"].fillna(-np.inf).groupby(called["group"].to_numpy(), sort=False).min()
    true["score"] = true["group"].map(lowest.drop(-1, errors="ignore")).replace(-np.inf, np.nan)
    return Comparison(_counted(true, rules.match), _counted(called, rules.match))


def label_filtered(alleles: pd.DataFrame, reference: Reference | None, rules: Rules) -> pd.DataFrame:
    """A query's `set_aside` alleles as rows of a Comparison."""
    rules = replace(rules, match="haplotype") if rules.match == "genotype" else rules  # they need no genotypes
    return _prepared(Callset("", alleles), reference, rules, False).assign(label="IGN", counted=False)


def overlaps(variants: pd.DataFrame, intervals: Intervals) -> NDArray[np.bool_]:
    """Which variants have a REF base in the intervals, however their contigs are spelled."""
    start = variants["pos"].to_numpy()
    end = start + variants["ref"].str.len().to_numpy()
    found = np.zeros(len(variants), bool)
    groups = rows_by_contig(variants["chrom"], len(variants))
    names = match_names(groups, intervals.spans)
    for contig, rows in groups.items():
        spans = intervals.spans.get(names.get(contig, contig), NO_SPANS)
        found[rows] = np.searchsorted(spans[:, 0], end[rows]) > np.searchsorted(spans[:, 1], start[rows], "right")
    return found


def _callset(calls: Callset | pd.DataFrame | Path, role: str) -> Callset:
    if isinstance(calls, pd.DataFrame):
        return Callset.of(calls, role)
    return calls if isinstance(calls, Callset) else Callset.read(calls)


def _prepared(calls: Callset, reference: Reference | None, rules: Rules, include_filtered: bool) -> pd.DataFrame:
    """The alleles as they are compared, with a `note` on those that are left out."""
    rows, match = calls.alleles, rules.match
    if match == "genotype" and len(rows) and (rows["copies"] == NO_GENOTYPE).all():
        raise InputError(calls.source, "it has no genotypes", "Use --match haplotype or --match allele")
    if rules.as_written:
        rows = _whole_records(rows)
    elif match == "allele":
        rows = _taken_apart(rows, reference)
    reasons = {
        "not a change of bases": ~rows["plain"] | (rows["ref"] == rows["alt"]),
        "filtered": ~rows["passed"] & (not include_filtered),
    }
    if match != "allele" and reference:
        reasons["contig not in the reference"] = ~rows["chrom"].isin(reference.lengths)
        if match == "genotype" or calls.one_sample:
            reasons["not in the genotype"] = rows["copies"] <= 0 if match == "genotype" else rows["copies"] == 0
    if match == "allele":
        best_first = np.flatnonzero(~np.any(list(reasons.values()), axis=0))
        best_first = best_first[np.argsort(-rows["score"].to_numpy()[best_first], kind="stable")]
        reasons["duplicate"] = np.zeros(len(rows), bool)
        reasons["duplicate"][best_first] = rows[ALLELE].iloc[best_first].duplicated()
    note = _first_true(reasons, "")
    if absent := int((note == "contig not in the reference").sum()):
        _warn("%s: %d alleles lie on contigs that the reference lacks, and are ignored.", calls.source, absent)
    is_indel = kinds_of(rows)["indel"]
    return rows.assign(type=rows.get("type", _first_true({"indel": is_indel}, "snv")), note=note)


def _taken_apart(rows: pd.DataFrame, reference: Reference | None) -> pd.DataFrame:
    from somacall.formats.alleles import normalize, split_multibase  # the other matchers need not wait for Numba

    return split_multibase(normalize(rows, reference))


def _whole_records(rows: pd.DataFrame) -> pd.DataFrame:
    """A row per record. Those of type "other", such as multi-base ones, count only in the total."""
    ref, alt = rows["ref"].str.len(), rows["alt"].str.len()
    kinds = _first_true({"indel": rows["plain"] & (ref != alt), "snv": rows["plain"] & (ref == 1)}, "other")
    several = rows[rows["record"].duplicated(keep=False)]
    alts = several.groupby("record")["alt"].transform(",".join).astype("str").reindex(rows.index).fillna(rows["alt"])
    return rows.assign(alt=alts, type=kinds, plain=alts != ".").drop_duplicates("record")


def _groups(
    true: pd.DataFrame, called: pd.DataFrame, reference: Reference | None, match: str
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    used = [(rows["note"] == "").to_numpy() for rows in (true, called)]
    needed = [*ALLELE, "record", "copies"]
    sides = true[needed][used[0]], called[needed][used[1]]
    if match == "allele" or reference is None:
        matches = match_alleles(*sides)
    else:
        matches = match_haplotypes(*sides, reference, match == "genotype")
    if matches.crowded:
        _warn("In %d crowded places not every haplotype was tried; matches there may be missed.", matches.crowded)
    groups = np.full(len(true), -1), np.full(len(called), -1)
    groups[0][used[0]], groups[1][used[1]] = matches.truth, matches.query
    return groups


def _label(true: pd.DataFrame, called: pd.DataFrame, regions: Intervals | None) -> None:
    inside = [np.ones(len(rows), bool) if regions is None else overlaps(rows, regions) for rows in (true, called)]
    inside[1] = np.where(called["group"] < 0, inside[1], called["group"].isin(true["group"][inside[0]]))
    for rows, within, error in zip((true, called), inside, ("FN", "FP"), strict=True):
        rows["label"] = _first_true({"IGN": rows["note"] != "", "OUT": ~within, error: rows["group"] < 0}, "TP")


def _nothing_to_find(truth: Callset, true: pd.DataFrame) -> InputError:
    if (true["label"] == "OUT").any():
        cause = "none of its variants lies in the regions"
        return InputError(truth.source, cause, "Give regions of the same assembly that overlap the truth")
    cause = f"every record is ignored, most as {true['note'].mode()[0]!r}"
    return InputError(truth.source, cause, "Check --truth-sample, or add --include-filtered-truth")


def _leave_out_unseen(
    true: pd.DataFrame, called: pd.DataFrame, reference: Reference | None, rules: Rules, count_reads: ReadCounter
) -> None:
    """ClairS-TO's rule: truth that the reads do not show is neither found nor missed."""
    judged = true["label"].isin(["TP", "FN"]).to_numpy()
    bases = _taken_apart(true[judged][ALLELE].reset_index(drop=True), reference)
    counts = count_reads(bases.reset_index(drop=True))[["depth", "alt_count"]].groupby(bases.index).min()
    depth, reads = counts["depth"].to_numpy(float), counts["alt_count"].to_numpy(float)
    fraction = reads / np.maximum(depth, 1)
    true.loc[judged, "depth"], true.loc[judged, "fraction"] = depth, fraction
    unseen = judged.copy()
    unseen[judged] = (depth < rules.min_depth) | (reads < rules.min_reads) | (fraction < rules.min_fraction)
    true.loc[unseen, ["label", "note"]] = "IGN", "not shown by the reads"
    orphans = (called["label"] == "TP") & ~called["group"].isin(true["group"][judged & ~unseen])
    called.loc[orphans.to_numpy(), ["label", "note"]] = "IGN", "its truth is not shown by the reads"


def _note_genotype_errors(true: pd.DataFrame, called: pd.DataFrame) -> None:
    wrong = [rows[rows["label"].isin(["FN", "FP"])].drop_duplicates(ALLELE) for rows in (true, called)]
    for rows, errors, group in zip((true, called), wrong, match_alleles(*wrong)[:2], strict=True):
        rows.loc[errors.index[group >= 0], "note"] = "right allele, wrong genotype"


def _counted(rows: pd.DataFrame, match: str) -> pd.DataFrame:
    counted = rows["label"].isin(["TP", "FP", "FN"]).to_numpy(copy=True)
    if match != "allele":  # a record with an indel among its alleles counts as one
        indels_first = np.flatnonzero(counted)[np.argsort((rows["type"] == "snv")[counted].to_numpy(), kind="stable")]
        counted[indels_first[rows["record"].iloc[indels_first].duplicated()]] = False
    return rows.assign(counted=counted)


def _first_true(conditions: dict[str, Any], otherwise: str) -> pd.api.extensions.ExtensionArray:
    """For each row, the name of the first condition that holds, without a Python string per row."""
    codes = np.select(list(conditions.values()), list(range(len(conditions))), len(conditions))
    return pd.array([*conditions, otherwise], dtype="str").take(codes)


def _warn(message: str, *values: object) -> None:
    logging.getLogger(__name__).warning(message, *values)
