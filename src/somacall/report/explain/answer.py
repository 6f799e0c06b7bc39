"""The one-sentence answer, and the notes on how far to trust it."""

from collections.abc import Iterator

from somacall.classify.filters import FILTERS
from somacall.classify.thresholds import NOT_FOUND_POWER
from somacall.evidence.layout import MAX_INDEL
from somacall.formats.kinds import SLIPPAGE_FROM
from somacall.presets import PLATFORMS
from somacall.report.case.parts import percent
from somacall.report.explain.facts import AlleleFacts, SiteFacts
from somacall.report.records import Record, allele_of
from somacall.scan.settings import each_file

_MEANINGS = {rule.name: rule.meaning[0].lower() + rule.meaning[1:] for rule in FILTERS}
_TOO_LONG = f"beyond the limit of {MAX_INDEL} bases, so it is counted in the summary and not called"


def support(alt: int, depth: int) -> str:
    return f"{alt:,} of {depth:,} molecules" + (f" ({alt / depth:.1%})" if depth else "")


def _of_record(record: Record, min_qual: float) -> str:
    """What became of a record, without the subject."""
    shown = support(*record.counts[0])
    if not record.filters:
        doubt = ", though the evidence cannot tell somatic from germline" * ("Undecided" in record.info)
        lifted = f", as a known driver rescued from {record.info['RESCUED']}" if "RESCUED" in record.info else ""
        return f"was called (PASS) in {shown} with QUAL {record.qual:g}{lifted}{doubt}"
    first, *others = record.filters
    limit = f" ({record.qual:g} < {min_qual:g})" if first == "LowQual" else ""
    more = f"; it also fails {', '.join(others)}" if others else ""
    why = limit or "".join(f" ({reason})" for reason in record.reasons.get(first, []))
    return f"is in {shown} but was filtered as {first}: {_MEANINGS[first]}{why}{more}"


def _reason(fate: str, site: SiteFacts) -> str:
    return fate.replace("_", " ") + f", under {site.run.settings['min_mapq']}" * (fate == "low_mapping_quality")


def _without_reads(site: SiteFacts) -> str:
    if site.too_deep:
        return "the reads there are over the depth limit"
    fates = site.left_out["tumor"]
    if not fates:
        return "no read of the tumor covers it"
    reasons = "; ".join(f"{bases.total():,} {_reason(fate, site)}" for fate, bases in fates.items())
    return f"every read of the tumor there was left out ({reasons})"


def _left_out_support(site: SiteFacts, finding: AlleleFacts) -> str:
    """A browser shows the allele on reads that do not count."""
    showing = {fate: bases[finding.allele.alt] for fate, bases in site.left_out["tumor"].items()}
    if (
        len(finding.allele.ref + finding.allele.alt) > 2
        or finding.allele.pos != site.question.pos
        or not any(showing.values())
    ):
        return ""
    reasons = "; ".join(f"{count:,} {_reason(fate, site)}" for fate, count in showing.items() if count)
    return f", and other reads that show it were left out ({reasons})"


def _not_written(site: SiteFacts, finding: AlleleFacts) -> str:
    allele, rule = finding.allele, site.run.settings
    if max(len(allele.ref), len(allele.alt)) > MAX_INDEL + 1:
        return f"was not assessed: it is {_TOO_LONG}"
    if not finding.targeted:
        where = "is not among the sites to genotype" if rule["genotype_only"] else "lies outside the run's targets"
        return f"was not assessed: it {where}" + f", though {support(*finding.counts)} show it" * bool(
            finding.counts[0]
        )
    if not finding["depth"]:
        return f"was not assessed: {_without_reads(site)}"
    if finding["depth"] < rule["min_depth"]:
        depth = f"its depth is {finding['depth']}, under {rule['min_depth']}"
        return f"was not assessed: {depth}{_left_out_support(site, finding)}"
    if not finding["candidate"]:
        needs = f"a candidate needs {rule['min_alt']} and {100 * rule['min_fraction']:g}%"
        return f"was not called: {support(*finding.counts)} show it, where {needs}{_left_out_support(site, finding)}"
    if rule["genotype_only"]:
        return f"was not assessed: it is not among the sites to genotype, though {support(*finding.counts)} show it"
    slippage = allele.kind == "indel" and finding["repeat_copies"] >= SLIPPAGE_FROM
    if PLATFORMS[rule["platform"]].long_reads and site.run.summary["funnel"]["screened_out"]:
        return (
            f"is in {support(*finding.counts)}, but the screen took it for "
            f"{'slippage in a repeat' if slippage else 'read errors'}, "
            "so it is counted as screened_out and is not in the VCF"
        )
    return f"is in {support(*finding.counts)} of the reads given here, but the run has no record of it"


def outcome(site: SiteFacts, finding: AlleleFacts) -> str:
    """What became of an allele, without the subject."""
    min_qual = site.run.settings["min_qual"]
    if finding.record:
        return _of_record(finding.record, min_qual)
    for record in site.nearby:
        if record.allele.holds(finding.allele) and record.counts[0][0] > finding.counts[0]:
            return (
                f"has no record of its own: its bases are part of {record.allele}, which {_of_record(record, min_qual)}"
            )
    return _not_written(site, finding)


def _of_position(site: SiteFacts) -> str:
    question, least = site.question, site.run.settings["min_depth"]
    depth = site.position.table["depth"][0] if site.position else 0
    if not site.targeted:
        return f"{question} was not assessed: it lies outside the run's targets"
    if question.base == "N":
        return f"{question} was not assessed: the reference has no known base there"
    if not depth:
        return f"{question} was not assessed: {_without_reads(site)}"
    if depth < least:
        return f"{question} was not assessed: its depth is {depth}, under {least}"
    left_out = sum(bases.total() - bases[question.base] for bases in site.left_out["tumor"].values())
    more = f", though {left_out:,} of the reads that were left out do" * bool(left_out)
    return f"{question} has no call: none of its {depth:,} molecules shows another allele{more}"


def sentence(site: SiteFacts) -> str:
    question = site.question
    if question.allele:
        return f"{question.allele} {outcome(site, site.chosen[0])}"
    lead = site.chosen[0] if site.chosen else None
    if site.oversized and not (lead and (lead.record or lead.counts[0] > site.oversized[0]["alt_count"])):
        pos, length, count = (site.oversized[0][key] for key in ("pos", "length", "alt_count"))
        change = f"{question.chrom}:{pos + 1} has {'an insertion' if length > 0 else 'a deletion'}"
        return f"{change} of {abs(length):,} bases in {count:,} molecules, which is {_TOO_LONG}"
    if lead is None:
        return _of_position(site)
    subject = lead.allele if lead.record else f"{question} has no call; its commonest other allele, {lead.allele},"
    return f"{subject} {outcome(site, lead)}"


def answer(site: SiteFacts) -> str:
    return f"{'Scored by itself, ' * site.run.alone}{sentence(site)}."


def _about_inputs(site: SiteFacts) -> Iterator[str]:
    files, given = site.run.summary["files"], site.given
    for role in ("tumor", "normal", "germline_resource", "primers"):
        name, here = files.get(role), ", ".join(path.name for path in each_file(getattr(given, role))) or None
        if name != here and (here or role != "germline_resource" or site.run.settings["platform"] != "illumina"):
            yield f"The run's {role.replace('_', ' ')} was {name or 'none'}; here it is {here or 'not given'}."
    for finding in site.chosen:
        now = (
            (finding.sighting.table["alt_count"][0], finding.sighting.table["depth"][0]) if finding.sighting else (0, 0)
        )
        if now != finding.counts and not (finding.record and "PartOfAllele" in finding.record.filters):
            yield (
                f"These are not the reads that the run saw: it had {finding.allele} in {support(*finding.counts)}, "
                f"and they have it in {support(*now)}."
            )


def _named_calls(site: SiteFacts) -> Iterator[str]:
    """The gene and protein of each call on the position's codon."""
    variants, question = site.run.output.table("variants.tsv"), site.question
    if len(variants):
        first, last = variants["pos"] - 1, variants["pos"] - 1 + variants["ref"].str.len()
        near = (variants["chrom"] == question.chrom) & (first - 2 <= question.pos) & (question.pos < last + 2)
        for row in variants[near & (variants["hgvs_c"] != "")].itertuples():
            yield f"The call {allele_of(row)} is {row.gene} {row.transcript}:{row.hgvs_c} {row.hgvs_p}".strip() + "."


def _exclusion(site: SiteFacts) -> Iterator[str]:
    """Whether a hotspot that was not seen is excluded, by the case page's rule."""
    for row in site.run.output.table("hotspots.tsv").itertuples():
        if row.status in ("not_found", "low_power") and allele_of(row) == site.question.allele and row.power >= 0:
            verdict = "is excluded" if row.power >= NOT_FOUND_POWER else "cannot be excluded"
            yield (
                f"As a clonal mutation, {allele_of(row)} {verdict}: the chance of calling one here is "
                f"{percent(row.power)}, and {NOT_FOUND_POWER:.0%} is needed. A subclonal one may be missed."
            )


def notes(site: SiteFacts) -> Iterator[str]:
    question, run = site.question, site.run
    if question.allele and question.typed and question.allele != question.typed:
        yield f"Trimmed and left-aligned, as the VCF writes it, the allele asked about is {question.allele}."
    elif not question.allele and site.chosen and (lead := site.chosen[0].allele).pos != question.pos:
        yield f"{lead} covers {question} or can be aligned there; the VCF writes an indel at its leftmost place."
    answered = [finding.record for finding in (site.chosen if question.allele else site.chosen[:1])]
    passing = (f.record for f in site.findings if f.record and not f.record.filters and f.record not in answered)
    if others := dict.fromkeys(str(record.allele) for record in passing):
        yield f"Called at this position: {', '.join(others)}."
    yield from _named_calls(site)
    if run.alone:
        yield (
            "There is no --results, so only the position's neighbourhood was called. A whole run knows the sample's "
            "purity, copy number, calibration and panels of normals, and its QUAL and verdict may differ."
        )
        if not (site.given.normal or site.given.germline_resource):
            yield "With no normal and no germline resource, a germline variant can pass."
        return
    yield from _exclusion(site)
    yield from _about_inputs(site)
    for finding in run.summary["qc"]["findings"]:
        yield f"The sample's QC is {finding['state']}: {finding['reason']}."
