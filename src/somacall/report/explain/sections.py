"""The tables of an explanation, made from the declarations of the filters, fields and features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from somacall.classify.fields import INFO
from somacall.classify.filters import FILTERS, Check, Filter
from somacall.classify.thresholds import CLUSTER_SPAN, PLATFORM_LIMITS
from somacall.evidence.encoding import FEATURES
from somacall.evidence.fragments import ALT, DISPUTED, FOREIGN, OTHER, REF
from somacall.models.final import SCORES
from somacall.presets import ASSAYS, PLATFORMS
from somacall.report.explain import wording
from somacall.report.explain.answer import outcome, support
from somacall.report.explain.facts import SCORE_FIELDS, AlleleFacts, SiteFacts
from somacall.report.explain.page import Section
from somacall.report.explain.reads import Sighting
from somacall.report.reads.drawing import draw_reads, legend
from somacall.report.records import Record
from somacall.verdict.grid import amount

_MOST_ALLELES = 12
_SHOWING = {ALT: "the allele", REF: "the reference", OTHER: "another allele", DISPUTED: "the allele, on one mate only"}
_HAPLOTYPES = {1: "Haplotype 1", 2: "Haplotype 2", FOREIGN: "Neither", 0: "Unphased"}
_FIELDS = {field.name: field for field in INFO}


def alleles(site: SiteFacts) -> Section:
    rows = [{"Allele": str(f.allele), "Outcome": outcome(site, f)} for f in site.findings[:_MOST_ALLELES]]
    more = len(site.findings) - len(rows)
    return Section(
        "Alleles at this position", [f"{more} rarer ones are not shown."] * bool(more), rows * (len(rows) > 1)
    )


def molecules(sighting: Sighting, title: str) -> Section:
    rows = []
    for role, stack in sighting.stacks.by_role.items():
        every = pd.DataFrame(stack.fragments)
        for code, showing in _SHOWING.items():
            alike = every[every["allele"] == code]
            if len(alike) or code == REF or (code == ALT and sighting.allele.alt != "N"):
                phased = _HAPLOTYPES.items() if every["haplotype"].any() else ()
                rows.append(
                    {"Sample": role, "Showing": showing, "Molecules": len(alike)}
                    | {"Forward": (~alike["reverse"]).sum(), "Reverse": alike["reverse"].sum()}
                    | {name: (alike["haplotype"] == number).sum() for number, name in phased}
                    | {"Base quality": round(alike["quality"].mean(), 1), "MAPQ": round(alike["mapq"].mean(), 1)}
                )
    text = "Overlapping mates are one molecule, so a genome browser may show more. Qualities are means."
    return Section(title, [text], rows, draw_reads(sighting.stacks, title) + legend())


def left_out(site: SiteFacts) -> Section:
    rows = [
        {"Sample": role, "Reason": fate.replace("_", " "), "Reads": bases.total()}
        | {"Their base": ", ".join(f"{base} {count:,}" for base, count in bases.most_common())}
        for role, fates in site.left_out.items()
        for fate, bases in fates.items()
    ]
    rule = f"The reference has {site.question.base}. A read needs mapping quality {site.run.settings['min_mapq']}."
    return Section(f"Reads left out at {site.question}", [rule if rows else "None."], rows)


def scores(site: SiteFacts, finding: AlleleFacts) -> Section:
    rule, (alt, depth), text = site.run.settings, finding.counts, []
    record, driver = finding.record, finding.record and "HOTSPOT" in finding.record.info
    share = "Their share, for which a driver has no floor" if driver else "Their share; these three make a candidate"

    def row(name: str, value: Any, least: Any, meaning: str) -> dict[str, Any]:
        return {"Score": name, "Value": value, "At least": least, "Meaning": meaning}

    rows = [
        row("Depth", depth, rule["min_depth"], "Molecules that cover the site"),
        row("Supporting molecules", alt, rule["min_alt"], "Molecules with the allele"),
        row("VAF", alt / max(depth, 1), None if driver else rule["min_fraction"], share),
    ]
    if record and "ERRORS" in record.info:
        rows.insert(2, row("Expected errors", float(record.info["ERRORS"]), None, _FIELDS["ERRORS"].meaning))
    if finding.candidate:
        if record and "COUNT_QUAL" in record.info:
            rows.append(
                row("QUAL by counts alone", float(record.info["COUNT_QUAL"]), None, _FIELDS["COUNT_QUAL"].meaning)
            )
        meanings = {name: _FIELDS[key].meaning for name, key in SCORE_FIELDS.items()}
        meanings["screen"] = "The probability of being real that decides if the networks run"
        meanings["pileup"] = "The affirmative and negational networks, joined by Bayes"
        floor = {"screen": site.bundle.card["floors"][finding.allele.kind]} if site.has_own_model else {}
        stored = {name: finding.score(name) for name in SCORES}
        rows += [
            row(wording.SCORES[name], value, floor.get(name), meanings[name])
            for name, value in stored.items()
            if value is not None
        ]
        if record and stored["affirmative"] is None:
            text.append("The screen, the normal or the resource settled it without the networks and the forest.")
        if record and "RAW_QUAL" in record.info:
            rows.append(
                row("QUAL before calibration", float(record.info["RAW_QUAL"]), None, _FIELDS["RAW_QUAL"].meaning)
            )
        if record:
            rows.append(row("QUAL", record.qual, rule["min_qual"], "Phred-scaled chance that it is not real"))
    return Section(f"Scores of {finding.allele}", text, rows)


def _checks(site: SiteFacts, finding: AlleleFacts, record: Record, rule: Filter) -> list[Check]:
    if rule.name == "LowQual":
        return [Check("QUAL", np.float64(record.qual), "under", site.run.settings["min_qual"])]
    platform = PLATFORM_LIMITS[site.run.settings["platform"]]
    return rule.checks(finding.table, platform) if rule.checks and len(finding.table) else []


def _condition(check: Check) -> dict[str, Any]:
    condition = f"{check.what} {check.sign} {check.limit:g}"
    return {"Condition": condition, "Value": np.ravel(check.values)[0], "Holds": check.holds().all()}


def filters(site: SiteFacts, finding: AlleleFacts, record: Record) -> Section:
    platform, assay = PLATFORMS[site.run.settings["platform"]], ASSAYS[site.run.settings["assay"]]
    lifted, rows = record.info.get("RESCUED", "").split(","), []
    for rule in FILTERS:
        applies = rule.applies(platform, assay) and (finding.candidate or rule.name in record.filters)
        result = "FAILS" if rule.name in record.filters else "lifted" if rule.name in lifted else "passes"
        conditions = [_condition(check) for check in _checks(site, finding, record, rule)] if applies else []
        head = {"Filter": rule.name, "Result": result if applies else "not applied"}
        rows += [head | dict(*conditions[:1]) | {"Meaning": rule.meaning}, *conditions[1:]]
    text = ["A filter fails if all of its conditions hold."]
    text += [f"{name}: {'; '.join(reasons)}." for name, reasons in record.reasons.items()]
    if "VariantCluster" in record.filters:
        near = [r.allele for r in site.nearby if "VariantCluster" in r.filters and r is not record]
        near = [other for other in near if abs(other.pos - record.allele.pos) < CLUSTER_SPAN]
        text.append(f"It is clustered with {', '.join(map(str, near))}.")
    return Section(f"Filters of {finding.allele}", text, rows)


def _expected(site: SiteFacts, record: Record) -> Iterator[tuple[str, Any, str]]:
    purity, allele = site.run.summary["purity"], record.allele
    yield "Purity", purity or "unknown", site.run.summary["purity_note"] or "Share of tumor cells in the sample"
    segments = site.run.rows_at("segments.tsv", allele.chrom, allele.pos, first=1)
    for segment in segments.dropna(subset=["major", "minor"]).itertuples() if purity and len(segments) else ():
        total = max(float(amount(purity, segment.major + segment.minor)), 1e-9)
        germline = " or ".join(
            dict.fromkeys(f"{amount(purity, n, 1) / total:.2f}" for n in (segment.minor, segment.major))
        )
        yield "Copies", f"{segment.major:g} + {segment.minor:g}", "Of each haplotype here, in the tumor cells"
        yield (
            "VAF if germline",
            germline,
            "Expected VAF of a heterozygous allele, where normal cells have two copies",
        )
        yield (
            "VAF if somatic",
            f"{purity / total:.2f}",
            "Expected VAF of a mutation on one copy in every tumor cell",
        )


def origin(site: SiteFacts, finding: AlleleFacts, record: Record) -> Section:
    rows: list[tuple[str, Any, str]] = [
        (role.capitalize(), support(*counts), f"The allele in the {role}")
        for role, counts in zip(("tumor", "normal"), record.counts, strict=False)
    ]
    rows += [
        (words, record.info[name] or "yes", _FIELDS[name].meaning.removesuffix(", percent-encoded"))
        for name, words in wording.FIELDS.items()
        if name in record.info
    ]
    files = site.run.summary["files"]
    if lists := [name for name in (files.get("germline_resource"), *files["pon"], *files["pon_positions"]) if name]:
        listed = "GERMLINE_RESOURCE" in record.info or "PON" in record.info
        rows.append(("Listed", listed, f"In {', '.join(lists)}"))
    text = ["The posterior is worked out only for alleles that pass as real."] * ("PSOM" not in record.info)
    named = [dict(zip(("Evidence", "Value", "Meaning"), row, strict=True)) for row in (*rows, *_expected(site, record))]
    return Section(f"Germline or somatic: {finding.allele}", text, named)


def features(finding: AlleleFacts) -> Section:
    rows = [wording.feature_row(feature.name, finding[feature.name]) for feature in FEATURES]
    return Section(f"Everything measured of {finding.allele}", rows=rows, folded=True)


def power(site: SiteFacts) -> Section:
    question, rows = site.question, []
    hotspots = site.run.output.table("hotspots.tsv")
    here = (
        hotspots[(hotspots["chrom"] == question.chrom) & (hotspots["pos"] == question.pos + 1)]
        if len(hotspots)
        else hotspots
    )
    for row in here.itertuples():
        rows.append((f"hotspot {row.name} ({row.status.replace('_', ' ')})", row.depth, row.power, row.detection_limit))
    for row in site.run.rows_at("targets.tsv", question.chrom, question.pos, first=0).itertuples():
        rows.append(
            (f"SNVs in the target {row.chrom}:{row.start + 1}-{row.end}", row.depth, row.snv_power, row.detection_limit)
        )
    text = "The chance of calling a clonal mutation, and the lowest VAF that is found 19 times in 20."
    named = [dict(zip(("For", "Depth", "Power", "Detection limit"), row, strict=True)) for row in rows]
    return Section("Detection power", [text] * bool(rows), named)
