"""The page's section on what could not be excluded."""

from typing import Any

import numpy as np
import pandas as pd

from somacall.classify.thresholds import NOT_FOUND_POWER, WELL_POWERED
from somacall.report.case import parts
from somacall.report.case.result import TOO_OLD, Result, gene_of, listed
from somacall.report.markup import paragraph

_MOST_GENES, _MOST_TARGETS, _MOST_EVENTS, _MOST_NAMED = 60, 25, 20, 6
_UNASSESSED = {
    "low_depth": "the tumor has too few reads", "too_deep": "the reads are over the depth limit",
    "low_power": "a miss is likelier than a call",
    "thin_normal": "the normal is too thin", "normal_loss": "the normal has lost a haplotype",
}  # fmt: skip


def _hotspots(result: Result) -> pd.DataFrame:
    """By gene: the targeted hotspots, those that were not excluded, and the latter's names."""
    table = result.hotspots
    if table.empty:
        return pd.DataFrame(columns=["hotspots", "open", "names"])
    # Release 0.1.0 wrote `not_found` whatever the power.
    weak = table["status"].isin(["other_allele", "not_found"]) & ~(table["power"] >= NOT_FOUND_POWER)
    weak |= table["status"].isin(["low_power", "not_assessed", "filtered", "below_threshold"])
    table = table.assign(gene=gene_of(table["name"]), open=weak)
    targeted = table["status"] != "outside_targets"
    # Of a gene that is assayed in part, the hotspots outside the targets are not excluded either.
    table = table.assign(open=weak | ~targeted)[table["gene"].isin(table.loc[targeted, "gene"])]
    table = table.groupby(["gene", "name"], sort=False, as_index=False)[
        "open"
    ].any()  # several alleles may share a name
    names: dict[str, list[str]] = {}
    for gene, name in table.loc[table["open"], ["gene", "name"]].itertuples(index=False):
        names.setdefault(gene, []).append(name.strip().removeprefix(gene).strip() or name)
    counts = table.groupby("gene")["open"].agg(hotspots="size", open="sum")
    return counts.assign(names=counts.index.map(lambda gene: listed(names.get(gene, []), _MOST_NAMED)))


def _gene_row(row: Any) -> dict[str, Any]:
    known = not pd.isna(row.powered_share)
    return {
        "Gene": row.Index,
        "Depth": "" if pd.isna(row.depth) else f"{row.depth:,.0f}x",
        "Coding bases powered": parts.percent(row.powered_share),
        "Bases not powered": f"{row.coding_bases - row.powered_coding_bases:,.0f}" if known else "",
        "Hotspots not excluded": "" if pd.isna(row.hotspots) else f"{row.open:.0f} of {row.hotspots:.0f}",
        "Which": "" if pd.isna(row.hotspots) else "all" if row.open == row.hotspots > 1 else row.names,
    }


def _by_gene(result: Result) -> str:
    genes = result.genes.reindex(columns=["gene", "depth", "coding_bases", "powered_coding_bases"]).astype(
        {"gene": "str"}
    )
    # A gene of the pseudoautosomal regions has a row on X and one on Y.
    genes = genes.sort_values("powered_coding_bases").drop_duplicates("gene", keep="last").set_index("gene")
    genes = genes.assign(powered_share=genes["powered_coding_bases"] / genes["coding_bases"])
    table = genes.join(_hotspots(result), how="outer")
    incomplete = (table["powered_coding_bases"] < table["coding_bases"]) | (table["open"] > 0)
    blind = ~(table["powered_coding_bases"] > 0) & ~(table["open"] < table["hotspots"]) & incomplete
    weak = table[incomplete & ~blind].assign(other=lambda rows: rows["hotspots"].isna())
    weak = weak.sort_values(["other", "powered_share"], kind="stable")
    shown, files = (
        weak.head(_MOST_GENES),
        [result.file(name) for name in ("genes.tsv", "hotspots.tsv") if result.has(name)],
    )
    left_out = parts.cut(len(shown), len(weak), "genes", " with ".join(files))
    order = parts.remark("Genes with a known hotspot come first, then the least powered.") * bool(left_out)
    complete = table[~incomplete & (table["hotspots"].notna() | table["coding_bases"].notna())]
    whole = complete.index[complete["powered_share"] == 1].tolist()
    groups = {
        "Nothing could be excluded": table.index[blind],
        "Hotspot genes not assayed": sorted(result.driver_genes - set(table.index)),
        "No hotspot left open": complete.index.difference(whole),
        "Fully powered": whole,
    }
    named = {
        f"{title} ({len(own):,})": result.listed_genes(own, _MOST_GENES) for title, own in groups.items() if len(own)
    }
    rest = parts.remark(f"See {' and '.join(files)} for every gene.") * any(
        len(own) > _MOST_GENES for own in groups.values()
    )
    return left_out + order + parts.table(map(_gene_row, shown.itertuples())) + parts.facts(named, "glance") + rest


def _weakest_targets(result: Result) -> str:
    targets = result.output.table("targets.tsv")
    weak = targets[targets["snv_power"] < WELL_POWERED] if len(targets) else targets
    if weak.empty:
        return ""
    shown = weak.nsmallest(_MOST_TARGETS, "snv_power").reindex(columns=list({*weak.columns, "name"}))
    rows = (
        {"Target": f"{row.chrom}:{row.start + 1}-{row.end}", "Name": row.name, "Assessed": parts.percent(row.assessed)}
        | {"Depth": f"{row.depth:,.0f}x", "Chance of calling an SNV": parts.percent(row.snv_power)}
        for row in shown.itertuples()
    )
    left_out = parts.cut(len(shown), len(weak), "targets", result.file("targets.tsv"))
    return parts.subtitle("Targets that are not powered") + left_out + parts.table(rows)


def _too_long(result: Result) -> str:
    beyond, genes = result.summary["beyond_limit"], result.genes
    events = [event for event in (*beyond["alleles"], *beyond.get("breakpoints", ())) if not event.get("inherited")]
    if not events:
        return ""

    def row(event: dict[str, Any]) -> dict[str, Any]:
        length, pos = event.get("length"), event["pos"]
        change = f"{abs(length):,} bases {'inserted' if length > 0 else 'deleted'}" if length else "breakpoint"
        last = pos + max(-(length or 0), 0)
        within = len(genes) and (genes["chrom"] == event["chrom"]) & (genes["start"] <= last) & (pos <= genes["end"])
        return {
            "Position": f"{event['chrom']}:{pos}",
            "Gene": listed(genes.loc[within, "gene"].tolist(), _MOST_NAMED) if np.any(within) else "",
            "Change": change,
            "Molecules": event["alt_count"],
        }

    shown = sorted(events, key=lambda event: -event["alt_count"])[:_MOST_EVENTS]
    total = beyond.get("not_inherited", len(events))
    more = f"{total - len(shown):,} of these {total:,} changes are not shown. "
    more += f"See beyond_limit in {result.file('summary.json')}."
    title = parts.subtitle("Seen, but too long to call")
    return title + parts.missing(more) * (total > len(shown)) + parts.table(map(row, shown))


def not_excluded(result: Result) -> str:
    power = result.summary["power"]
    purity = f"{'an assumed' if power['purity_assumed'] else 'this'} purity of {power['purity']:.0%}"
    meaning = (
        f"At {purity}, {parts.percent(power['well_powered_share'])} of the targeted bases are powered: a mutation on "
        f"one copy in every tumor cell would be called there {WELL_POWERED:.0%} of the time or more. A hotspot is "
        f"excluded if it was not seen and that chance is {NOT_FOUND_POWER:.0%} or more. A subclonal mutation may be "
        "missed anywhere."
    )
    reasons = [f"{bases:,} where {why}" for key, why in _UNASSESSED.items() if (bases := power.get(f"{key}_bases"))]
    bases = f"Bases in {result.file('unassessed.bed')}: {'; '.join(reasons)}."
    by_gene = result.annotated and len(result.genes) > 0
    why = "no gene is assayed" if result.annotated else "the run had no --annotation"
    no_genes = (
        f"The power over each gene's coding sequence is missing: {why if 'copy_number' in result.summary else TOO_OLD}."
    )
    never = (
        "Fusions, other structural variants and insertions or deletions of more than "
        f"{result.summary['beyond_limit']['max_indel']} bases are never called, so none is excluded."
    )
    return parts.section(
        "What could not be excluded",
        paragraph(meaning),
        "" if by_gene else parts.missing(no_genes),
        _by_gene(result),
        "" if by_gene else _weakest_targets(result),
        _too_long(result),
        paragraph(never),
        parts.remark(bases) * bool(reasons),
    )
