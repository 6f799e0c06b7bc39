"""The page's sections on the sample as a whole: QC, copy number, burden, instability and provenance."""

from html import escape
from typing import Any

import pandas as pd

from somacall.report import markup
from somacall.report.case import parts
from somacall.report.case.result import TOO_OLD, Result, listed
from somacall.report.case.variants import short_name

_MOST_GENES, _MOST_NAMED = 60, 12
_PLATFORMS = {"illumina": "Illumina", "hifi": "PacBio HiFi", "ont": "Nanopore"}
_VERDICTS = {
    "pass": "QC passed",
    "warn": "QC passed with warnings",
    "fail": "QC failed: this result is not fit to report",
}


def heading(result: Result) -> str:
    summary, settings = result.summary, result.summary["settings"]
    pairing = f"paired with {summary['normal']}" if summary["normal"] else "tumor only"
    about = f"{_PLATFORMS[settings['platform']]} {settings['assay'].replace('wgs', 'genome')}, {pairing}"
    scope = "This page reports what the reads show. It interprets nothing clinically, and somacall has not been "
    scope += "validated for diagnosis."
    return f"<header><h1>{escape(summary['sample'])}</h1>{markup.paragraph(about)}{parts.remark(scope)}</header>"


def _depth(depth: float | None) -> str | None:
    return None if depth is None else f"{depth:,.0f}x"


def qc(result: Result) -> str:
    summary, state = result.summary, result.summary["qc"]["state"]
    findings = "".join(
        f"<li><b>{escape(finding['state'])}</b> {escape(parts.sentence(finding['reason']))}</li>"
        for finding in summary["qc"]["findings"]
    )
    verdict = f'<div class="qc {escape(state)}"><strong>{_VERDICTS[state]}</strong><ul>{findings}</ul></div>'
    paired, bases = bool(summary["normal"]), summary["callable_bases"]
    values = {
        "Tumor depth": _depth(summary["depth"]),
        "Normal depth": _depth(summary["normal_depth"]),
        "Callable": f"{parts.percent(bases / max(summary['target_bases'], 1))} ({bases:,} bases)",
        "Purity": parts.percent(summary["purity"], "unknown"),
        "Ploidy": "unknown" if summary["ploidy"] is None else f"{summary['ploidy']:.1f}",
        "Sex": summary["sex"] or "unknown",
        "Contamination": parts.percent(summary["contamination"], "not checked"),
        "Tumor in normal": parts.percent(summary["tumor_in_normal"], "not checked") if paired else None,
        "Identity": (summary.get("identity") or {}).get("state", "not checked").replace("_", " ") if paired else None,
    }
    note = parts.remark(parts.sentence(f"Purity: {summary['purity_note']}")) if summary["purity_note"] else ""
    return parts.section("Quality control", verdict, parts.facts(values), note)


def _per_mb(summary: dict[str, Any], key: str) -> str:
    if summary.get(key) is None:
        return "not assessed"
    interval = summary.get(f"{key}_interval")
    return f"{summary[key]:,.1f} per Mb" + (" (95% interval {:,.1f} to {:,.1f})".format(*interval) if interval else "")


def glance(result: Result) -> str:
    headline, summary, others = result.headline(2 * _MOST_NAMED), result.summary, result.others
    names = list(map(short_name, others.head(_MOST_NAMED).itertuples()))
    coding = ", ".join(names) or "none called"
    coding += f" and {len(others) - len(names):,} more" * (len(others) > len(names))
    assessed = summary["result"] != "not_assessed"
    values = {
        "Known drivers": headline["drivers"],
        "Other coding variants": coding
        if result.annotated and result.has("variants.tsv") and assessed
        else "not assessed",
        "Amplified genes": headline["amplified"],
        "Deleted genes": headline["deleted"],
        "Coding TMB": _per_mb(summary, "coding_tmb"),
        "Microsatellites": headline["msi"],
        "All PASS variants": summary["calls"]["pass"],
    }
    limits = {
        "No base was callable, so nothing is known of this sample's variants.": not assessed,
        "Only the sites of --genotype were assessed; no other variant was sought.": summary["settings"][
            "genotype_only"
        ],
        "Without a normal, somatic and germline variants are told apart by estimate. Those that cannot be are "
        "marked 'may be germline'.": not summary["normal"],
    }
    notes = (parts.missing(text) for text, holds in limits.items() if holds)
    return parts.section("Summary", parts.facts(values, "glance"), *notes)


def _gene_row(row: Any) -> dict[str, Any]:
    return {
        "Gene": row.gene,
        "Status": row.copy_number_status,
        "Copies": "" if pd.isna(row.copy_number) else f"{row.copy_number:.1f}",
        "Log2 ratio": "" if pd.isna(row.log2_ratio) else f"{row.log2_ratio:+.2f}",
        "Targets": row.targets if pd.isna(row.changed_targets) else f"{row.changed_targets:,.0f} of {row.targets:,}",
        "Depth": "" if pd.isna(row.depth) else _depth(row.depth),
        "Chromosome": row.chrom,
        "Note": row.note,
    }


def _changed_genes(result: Result) -> str:
    genes, file = result.genes, result.file("genes.tsv")
    status = genes["copy_number_status"]
    genes = genes.assign(other=~genes["gene"].isin(result.driver_genes), slight=-genes["log2_ratio"].abs())
    genes = genes.sort_values(["other", "slight"], kind="stable")
    strong = genes[genes["copy_number_status"].isin(["amplified", "deleted"])]
    shown = strong.head(_MOST_GENES)
    found = parts.table(map(_gene_row, shown.itertuples())) or markup.paragraph(
        "No gene was found amplified or deleted."
    )
    names = {
        f"{name.capitalize()} ({(status == name).sum():,})": listed(own, 2 * _MOST_NAMED)
        for name in ("gained", "lost", "unknown")
        if (own := genes.loc[genes["copy_number_status"] == name, "gene"].tolist())
    }
    account = result.summary["copy_number"]
    about = f"{(status == 'neutral').sum():,} of {parts.counted(len(genes), 'gene')} are neutral; {file} has every one."
    about += f" Depth is relative to the {account['normalised_by']}." * bool(account["normalised_by"])
    note = parts.missing(parts.sentence(account["note"])) if account["note"] else ""
    left_out = parts.cut(len(shown), len(strong), "amplified or deleted genes", file)
    return note + left_out + found + parts.facts(names, "glance") + parts.remark(about)


def copy_number(result: Result) -> str:
    gap, plot = result.copy_number_gap(), result.output.beside("genome.png")
    genes = parts.missing(parts.sentence(f"Genes were not assessed: {gap}")) if gap else _changed_genes(result)
    telling = plot.is_file() and (result.summary["purity"] or not gap)  # a few SNPs' plot would only mislead
    drawn = markup.picture(plot.read_bytes(), "Depth and VAFs along the genome") if telling else ""
    return parts.section("Copy number", genes, drawn)


def burden(result: Result) -> str:
    summary, msi = result.summary, result.msi
    if summary.get("coding_tmb") is None:
        coding = f"not assessed: {summary.get('coding_tmb_note') or TOO_OLD}"
    else:
        basis = f"{summary['coding_tmb_mutations']:,.4g} in {summary['coding_tmb_bases'] / 1e6:,.2f} Mb"
        coding = f"{_per_mb(summary, 'coding_tmb')}, from {basis}"
    overall = _per_mb(summary, "tmb") + f": {summary.get('tmb_note')}" * bool(summary.get("tmb_note"))
    state = msi["state"] or "not assessed"
    state += f", score {msi['score']:.3g} on {msi['sites']:,} sites" if msi["state"] else ""
    values = {
        "Coding TMB": coding,
        "TMB of all calls": overall,
        "Microsatellites (MSI)": state + f": {msi['note']}" * bool(msi["note"]),
    }
    meaning = (
        "Coding TMB counts non-synonymous calls from 5% VAF over the callable coding bases, without known drivers. "
        "TMB of all calls counts every PASS variant over all assessed bases."
    )
    return parts.section("Burden and instability", parts.facts(values, "glance"), parts.remark(meaning))


def provenance(result: Result) -> str:
    summary, settings = result.summary, result.summary["settings"]
    files = {**summary["files"], "annotation": (summary.get("annotation") or {}).get("file")}
    values = {
        "Called with": "somacall {version}, model {model[name]} {model[checksum]}".format(**summary),
        "A call needs": f"QUAL {settings['min_qual']:g} and {settings['min_alt']} molecules of {settings['min_depth']} "
        f"or more; VAF {100 * settings['min_fraction']:g}% unless it is a known driver",
        "Region": settings["region"],
    }
    for role, name in files.items():
        digest = summary.get("checksums", {}).get(role)
        title = role.replace("_", " ").replace("pon", "panel of normals").capitalize().replace("Fasta", "Reference")
        values[title] = (markup.shown(name) + f" (checksum {digest})" * bool(digest)) if name else None
    return f"<footer>{parts.facts(values, 'glance')}</footer>"
