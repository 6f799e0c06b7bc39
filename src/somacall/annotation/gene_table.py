"""genes.tsv: the assayed genes, each with its copy number and how much of its coding sequence was powered."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from somacall.annotation.copy_number import (
    BEYOND_CAPTURE_BIAS,
    COLUMNS,
    LEAST_TARGETS,
    gene_copy_numbers,
    is_biased,
)
from somacall.annotation.copy_scale import TumorFacts
from somacall.annotation.depth_ratios import Ratios, depth_ratios
from somacall.annotation.genes import Genes
from somacall.classify.chain import Decisions
from somacall.formats.intervals import Intervals, Spans, overlapping
from somacall.store.evidence import Evidence
from somacall.store.target_depths import PLACE, target_depths
from somacall.verdict.identity import DIFFERENT, MAYBE_DIFFERENT
from somacall.verdict.sites import places

_GENE_IN_NAME = r"^(?:ref\||.*\b(?i:gene(?:_?id|_name)?)=)?([A-Za-z][A-Za-z0-9.-]*|[^\s_|,;:(]+)"
_CLONAL_VAF = 0.1  # rarer mutations are subclonal at any purity that shows a deletion
_LONGEST_GENE = 3_000_000
_ORDER = [
    "gene", *PLACE, "copy_number_status", "copy_number", "log2_ratio", "targets", "depth", "coding_bases",
    "powered_coding_bases", "powered_share", "targeted_coding_bases", "changed_targets", "note",
]  # fmt: skip


def _on_axis(table: pd.DataFrame, contigs: pd.Index) -> Spans:
    return np.column_stack([places(contigs, table["chrom"], table[edge]) for edge in ("start", "end")])


def named_targets(rows: pd.DataFrame) -> pd.DataFrame:
    """The BED's rows with the gene that their names begin with, as EGFR_exon19 does.

    A word that recurs all over the genome, such as the `target` of target_1, is no gene.
    """
    rows = rows[PLACE].assign(gene=rows["name"].str.extract(_GENE_IN_NAME, expand=False))
    rows = rows[~rows["gene"].str.fullmatch(r"(?i)\d+|(chr)?(\d+|[XYM])|chr.*|[NX][MR]", na=True)]
    by_gene = rows.groupby("gene")
    reach = by_gene["end"].transform("max") - by_gene["start"].transform("min")
    return rows[(by_gene["chrom"].transform("nunique") == 1) & (reach <= _LONGEST_GENE)]


def _numbered(parts: pd.DataFrame, table: pd.DataFrame, contigs: pd.Index) -> tuple[np.ndarray, Spans]:
    """Each part's row of the table, and its span. A gene's parts that overlap are cut so that no base counts twice."""
    parts = parts.merge(table[["chrom", "gene"]].reset_index(names="row")).sort_values(["row", "start"])
    reached = parts.groupby("row")["end"].cummax().groupby(parts["row"]).shift(fill_value=0)
    parts = parts.assign(start=np.maximum(parts["start"], reached))
    parts = parts[parts["start"] < parts["end"]]
    return parts["row"].to_numpy(), _on_axis(parts, contigs)


def _members(targets: Spans, spans: tuple[np.ndarray, Spans], exons: tuple[np.ndarray, Spans]) -> pd.DataFrame:
    """Each `gene` with each `target` in it, less those that are only another gene's coding sequence."""
    pairs = []
    for genes, parts in (spans, exons):
        part, target = overlapping(targets, *parts.T)
        pairs.append(np.unique(genes[part] * len(targets) + target))
    gene, target = np.divmod(pairs[0], max(len(targets), 1))
    coding = np.isin(pairs[0], pairs[1])
    members = pd.DataFrame({"gene": gene, "target": target, "coding": coding | ~np.isin(gene, exons[0])})
    return members[coding | ~np.isin(target, target[coding])]


def _bases_in(intervals: Intervals, exons: tuple[np.ndarray, Spans], contigs: pd.Index, genes: int) -> np.ndarray:
    spans = _on_axis(intervals.rows(), contigs)
    spans = spans[np.argsort(spans[:, 0])]
    exon, span = overlapping(spans, *exons[1].T)
    sizes = np.diff(exons[1][exon].clip(spans[span, :1], spans[span, 1:]))[:, 0]
    return np.bincount(exons[0][exon], sizes, genes).astype(np.int64)


def _obstacle(summary: dict[str, Any], evidence: Evidence, usable: int) -> str | None:
    obstacles = {
        "this evidence is from an older somacall; scan again": not evidence.has("depths"),
        "--genotype-only measures no depths": evidence.scan["genotype_only"],
        f"{usable} targets on autosomes are usable, and it takes {LEAST_TARGETS}": usable < LEAST_TARGETS,
        "QC failed": summary["qc"]["state"] == "fail",
    }
    return next((reason for reason, holds in obstacles.items() if holds), None)


def _caveat(ratios: Ratios, biased: bool, tumor: TumorFacts, panels: Sequence[pd.DataFrame]) -> str | None:
    lacking = "the panel of normals has other targets" if panels else "there is no normal, nor a panel with depths"
    caveats = {
        f"{lacking}, so only a depth over {BEYOND_CAPTURE_BIAS:g} times the usual is told from capture bias": biased,
        f"{lacking}, so depth is only corrected for GC": not biased and not ratios.normalised_by,
        "no purity is known, so statuses rest on a guess of it": not biased and not tumor.profile.purity,
        "another ploidy fits nearly as well, and would give other statuses": not biased
        and tumor.profile.fit.method == "copy number"
        and bool(tumor.profile.fit.note),
        "inherited CNVs are not told from somatic ones": not biased and ratios.normalised_by != "normal",
    }
    return "; ".join(caveat for caveat, holds in caveats.items() if holds) or None


def _copy_numbers(
    targets: pd.DataFrame, members: pd.DataFrame, decisions: Decisions, evidence: Evidence,
    panels: Sequence[pd.DataFrame],
) -> tuple[pd.DataFrame, dict[str, Any]]:  # fmt: skip
    """COLUMNS for the genes that have any, and the summary's account of how they were found."""
    calls, summary = decisions.calls, decisions.summary
    somatic = calls[(calls["filters"] == 0) & (calls["state"] == "somatic")]
    vafs = (somatic["alt_count"] / somatic["depth"]).to_numpy()
    tumor = TumorFacts(evidence.scan["contigs"], decisions.profile, vafs[vafs >= _CLONAL_VAF])
    place = places(tumor.karyotype.contigs, targets["chrom"], targets["start"])
    autosomal = tumor.karyotype.autosomal(place)
    ratios = depth_ratios(targets, evidence.paired, panels, autosomal)
    # Where the normal has lost a haplotype, an unchanged tumor would seem to have gained.
    identity = summary["identity"] or {}
    lost = pd.DataFrame(identity.get("normal_losses", []), columns=PLACE)
    lost = Intervals.of(lost["chrom"], lost["start"] - 1, lost["end"]).contains(targets["chrom"], targets["start"])
    other_sex = ~autosomal & (identity.get("state") in (DIFFERENT, MAYBE_DIFFERENT))  # as another person may be
    ratios = replace(ratios, ratio=np.where(lost | other_sex, np.nan, ratios.ratio))
    biased, usable = is_biased(ratios, evidence.scan["assay"]), ~np.isnan(ratios.ratio)
    note = _obstacle(summary, evidence, int((usable & autosomal).sum()))
    if members.empty:
        note = note or "no gene is assayed or named: give --annotation, or genes in the fourth column of --intervals"
    account: dict[str, Any] = {"normalised_by": ratios.normalised_by, "noise": None, "note": note}
    if note:
        return pd.DataFrame(columns=COLUMNS), account
    account["noise"] = round(ratios.noise, 3)
    account["note"] = _caveat(ratios, biased, tumor, panels)
    return gene_copy_numbers(place, ratios, members, tumor, biased), account


def gene_table(
    decisions: Decisions, evidence: Evidence, genes: Genes | None, panels: Sequence[pd.DataFrame]
) -> tuple[pd.DataFrame, dict[str, Any]]:
    """The table, and the summary's `copy_number`. Without `genes`, the BED's names stand in for them."""
    contigs = pd.Index(evidence.scan["contigs"], dtype="str")
    parts = genes.spans() if genes else named_targets(evidence.target_rows())
    table = parts.groupby(["chrom", "gene"], as_index=False).agg({"start": "min", "end": "max"})
    exons = _numbered(genes.coding() if genes else parts[:0], table, contigs)
    targets = target_depths(evidence)
    members = _members(_on_axis(targets, contigs), _numbered(parts, table, contigs), exons)

    coding = pd.Series(np.bincount(exons[0], np.diff(exons[1])[:, 0], len(table)), dtype="Int64").replace(0, pd.NA)
    where = {"targeted": evidence.intervals("targets"), "powered": decisions.power.well_powered}
    for name, intervals in where.items():
        table[f"{name}_coding_bases"] = _bases_in(intervals, exons, contigs, len(table)) + 0 * coding
    table = table.assign(coding_bases=coding, powered_share=(table["powered_coding_bases"] / coding).astype(float))
    members = members[(table["targeted_coding_bases"].fillna(1) > 0).to_numpy(bool)[members["gene"]]]

    found, account = _copy_numbers(targets, members, decisions, evidence, panels)
    own = targets.iloc[members["target"]].set_axis(members["gene"])
    size, depth = own["end"] - own["start"], own["tumor_depth"] if evidence.has("depths") else own["end"] * np.nan
    depth = (depth * size).groupby("gene").sum(min_count=1) / size.where(depth.notna()).groupby("gene").sum()
    table = table.assign(targets=size.groupby("gene").size(), depth=depth.round(1)).loc[depth.index].join(found)
    table["note"] = table["note"].fillna("none of its targets is usable" if len(found) else account["note"] or "")
    table = table.fillna({"copy_number_status": "unknown"}).astype({"targets": int, "changed_targets": "Int64"})
    table = table.iloc[np.argsort(_on_axis(table, contigs)[:, 0], kind="stable")].round({"powered_share": 4})
    changed = {
        status: table.loc[table["copy_number_status"] == status, "gene"].unique().tolist()
        for status in ("amplified", "deleted")
    }
    return table[_ORDER], {**account, **changed}
