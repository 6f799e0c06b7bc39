"""The page's sections on drivers and other variants."""

from collections.abc import Iterator, Mapping
from html import escape
from typing import Any

import pandas as pd

from somacall.report.case import parts
from somacall.report.case.pictures import MOST_PICTURES, Picture
from somacall.report.case.result import Result
from somacall.report.markup import paragraph
from somacall.report.reads.drawing import legend
from somacall.report.records import Allele, allele_of

MOST_ROWS = 150
_LONGEST_NAME = 60
_UNCALLED = {"filtered": "filtered as {}", "below_threshold": "more reads than errors explain, but too few to call"}


def _short(name: str) -> str:
    """An HGVS name spells out every inserted base."""
    return name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 20]}... (shortened)"


def short_name(row: Any) -> str:
    """As KRAS G12C; by its bases where the protein's change is not known, and by its gene alone if that is long."""
    change = row.hgvs_c if row.protein_change in ("", "?") else row.protein_change
    return f"{row.gene} {change}" if len(change) <= _LONGEST_NAME // 2 else row.gene


def _molecules(alt: Any, depth: Any) -> str:
    return "" if pd.isna(depth) else f"{alt:,.0f}/{depth:,.0f}"


def _row(row: Any) -> dict[str, Any]:
    consequence = ", ".join(term.removesuffix("_variant").replace("_", " ") for term in row.consequence.split("&"))
    return {
        "Driver": row.driver,
        "Gene": row.gene,
        "Protein": _short(row.hgvs_p),
        "Transcript": "\n".join(filter(None, (row.transcript, _short(row.hgvs_c)))),
        "Consequence": consequence + f"\nexon {row.exon}" * bool(row.exon),
        "Variant": str(allele_of(row)),
        "VAF": parts.percent(row.vaf),
        "Tumor": _molecules(row.alt_count, row.depth),
        "Normal": _molecules(row.normal_alt_count, row.normal_depth),
        "QUAL": "" if pd.isna(row.qual) else f"{row.qual:.0f}",
        "Origin": "may be germline" * (row.state not in ("", "somatic")),
    }


def _table(result: Result, variants: pd.DataFrame, what: str) -> str:
    shown = variants.head(MOST_ROWS)
    left_out = parts.cut(len(shown), len(variants), what, result.file("variants.tsv"))
    order = "Genes with a known hotspot come first, then the severer consequence, then the higher VAF."
    order = order if result.annotated else "The highest VAF comes first."
    return left_out + parts.remark(order) * bool(left_out) + parts.table(map(_row, shown.itertuples()))


def _uncalled(result: Result) -> str:
    """A driver that the reads show deserves a look, even though it is no call."""
    hotspots = result.hotspots
    seen = hotspots[hotspots["status"].isin(list(_UNCALLED))] if len(hotspots) else hotspots
    if seen.empty:
        return ""
    shown = seen.sort_values("alt_count", ascending=False, kind="stable").head(MOST_ROWS)
    rows = (
        {
            "Driver": row.name,
            "Variant": str(allele_of(row)),
            "Tumor": _molecules(row.alt_count, row.depth),
            "Why it is no call": _UNCALLED[row.status].format(row.filter.replace(";", ", ")),
        }
        for row in shown.itertuples()
    )
    left_out = parts.cut(len(shown), len(seen), "hotspots", result.file("hotspots.tsv"))
    return parts.subtitle("Seen in the reads, but not called") + left_out + parts.table(rows)


def _replaced(result: Result) -> str:
    """A call that is no listed driver may still change a driver's bases."""
    hotspots = result.hotspots
    if "record" not in hotspots:
        return ""
    named = {f"{row.chrom}:{row.pos}:{row.ref}>{row.alt}" for row in result.drivers.itertuples()}
    others = hotspots[hotspots["status"] == "other_allele"]
    others = others.assign(record=others["record"].str.split(",")).explode("record")
    groups = others[~others["record"].isin(named)].groupby("record", sort=False)["name"].unique()
    rows = [{"Call": _short(record), "Changes the bases of": list(names)} for record, names in groups.items()]
    left_out = parts.cut(min(len(rows), MOST_ROWS), len(rows), "calls", result.file("hotspots.tsv"))
    return (parts.subtitle("Other calls at a hotspot") + left_out + parts.table(rows[:MOST_ROWS])) * bool(rows)


def drivers(result: Result) -> str:
    meaning = (
        "A driver here is an allele on the built-in list or the lab's own, or of a listed class. Tumor and Normal "
        "give the molecules with the allele, and all molecules."
    )
    none = paragraph("No known driver was called. The last section says which could not be excluded.")
    found = _table(result, result.drivers, "drivers") or none
    return parts.section("Known drivers", found, parts.remark(meaning), _replaced(result), _uncalled(result))


def others(result: Result) -> str:
    title, variants = "Other coding variants" if result.annotated else "Other variants", result.others
    total = result.summary["calls"]["pass"]
    if not result.has("variants.tsv"):
        why = f"This result has no {result.file('variants.tsv')}, so only the called hotspots are listed."
        return parts.section(title, parts.missing(f"{why} {result.file('vcf.gz')} has all {total:,} PASS records."))
    if not result.annotated:
        before = parts.missing("Genes and protein changes are missing: the run had no --annotation.")
        return parts.section(title, before, _table(result, variants, "variants") or paragraph("None was called."))
    rest = len(result.variants) - len(result.drivers) - len(variants)
    after = parts.remark(
        f"Not listed: {parts.counted(rest, 'other PASS variant')}, synonymous, non-coding, or near a splice site but "
        f"not on it. See {result.file('variants.tsv')}."
    )
    found = _table(result, variants, "variants") or paragraph("None was called.")
    return parts.section(title, found, after * bool(rest))


def _figures(variants: pd.DataFrame, pictures: Mapping[Allele, Picture]) -> Iterator[str]:
    for row in variants.itertuples():
        if picture := pictures.get(allele_of(row)):
            name = row.driver or short_name(row)
            caption = f"<b>{escape(name)}</b> {escape(f'{allele_of(row)}, VAF {parts.percent(row.vaf)}')}"
            differs = (
                f"Reopened by itself, this allele has {picture.alt_count:,} molecules; the call has {row.alt_count:,}."
            )
            note = parts.remark(differs) * (picture.alt_count != row.alt_count)
            yield f"<figure><figcaption>{caption}</figcaption>{picture.svg}{note}</figure>"


def reads(result: Result, pictures: Mapping[Allele, Picture] | None) -> str:
    variants = pd.concat([result.drivers, result.others])
    if variants.empty:
        return ""
    how = "The command 'somacall explain' draws any variant."
    if pictures is None:
        return parts.section("Reads", parts.missing(f"There are no pictures: classify was given no --tumor. {how}"))
    limit = f"a page has at most {MOST_PICTURES}" if len(pictures) == MOST_PICTURES else "these reads are deep"
    fewer = parts.missing(f"{len(pictures)} of these {len(variants):,} variants have a picture, as {limit}. {how}")
    layout = "paired" if result.summary["normal"] else "lone"
    figures = _figures(variants.head(MOST_PICTURES), pictures)
    return parts.section(
        "Reads", fewer * (len(pictures) < len(variants)), legend(), f'<div class="{layout}">{"".join(figures)}</div>'
    )
