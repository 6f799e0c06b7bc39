"""The report's chapters on called samples: what was found, and what could have been missed."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd

from somacall.classify.thresholds import NOT_FOUND_POWER, WELL_POWERED
from somacall.report import markup
from somacall.report.case.result import PAGE, Result
from somacall.report.chapter import Chapter, pictures
from somacall.report.found import Output
from somacall.report.records import allele_of

_WEAKEST_TARGETS, _MOST_NAMED = 25, 8
_SPECTRUM_COLORS = ("#1ebff0", "#050708", "#e62725", "#cbcacb", "#a1cf64", "#edc8c5")  # COSMIC's, by convention
_FUNNEL_COLORS = (
    "#15803d", "#cbd5e1", "#94a3b8", "#fde68a", "#f59e0b", "#fdba74", "#ea580c", "#fca5a5", "#b91c1c",
    "#f0abfc", "#a21caf", "#7c3aed", "#93c5fd", "#1d4ed8", "#22d3ee", "#0e7490", "#334155",
)  # fmt: skip


def _column(title: str, description: str, digits: int, scale: str, **more: Any) -> dict[str, Any]:
    return {"title": title, "description": description, "format": f"{{:,.{digits}f}}", "scale": scale, "min": 0, **more}


_OVERVIEW = {
    "qc": {"title": "QC", "description": "The worst of the sample's checks; see Findings", "scale": False},
    "result": {"title": "Result", "description": "None found is not the same as not assessed", "scale": False},
    "mode": {"title": "Reads", "description": "Platform, assay, and whether there is a normal", "scale": False},
    "depth": _column("Depth", "Median depth of the tumor, in molecules", 0, "Blues", suffix="x"),
    "normal_depth": _column("Normal", "Median depth of the normal, in molecules", 0, "Blues", suffix="x"),
    "purity": _column("Purity", "Share of tumor cells; n/a where it could not be estimated", 2, "Purples", max=1),
    "ploidy": _column("Ploidy", "Mean copy number of the tumor cells", 2, "Purples"),
    "pass": _column("PASS", "Records that pass every filter", 0, "Greens"),
    "undecided": _column("Undecided", "PASS records that may be germline", 0, "Oranges"),
    "tmb": _column(
        "Burden", "TMB: somatic calls per assessed Mb; n/a under 0.5 Mb or if QC fails", 1, "Greens", suffix="/Mb"
    ),
    "coding_tmb": _column(
        "Coding TMB", "Non-synonymous calls from 5% VAF per coding Mb; needs --annotation", 1, "Greens", suffix="/Mb"
    ),
    "msi": {"title": "MSI", "description": "Microsatellite state; n/a with too few usable sites", "scale": False},
    "contamination": _column("Contam.", "Share of the reads that are another person's", 1, "Reds", suffix="%", max=10),
    "callable": _column("Callable", "Share of the targeted bases that were assessed", 1, "Blues", suffix="%", max=100),
    "power": _column("Power", "Chance of calling a clonal SNV, over the targets", 2, "RdYlGn", max=1),
}


def _overview(summary: dict[str, Any]) -> dict[str, Any]:
    settings, contamination = summary["settings"], summary["contamination"]
    return {
        **{name: summary[name] for name in ("depth", "normal_depth")},
        **{
            name: "n/a" if summary.get(name) is None else summary[name]
            for name in ("purity", "ploidy", "tmb", "coding_tmb")
        },
        "msi": (summary.get("msi") or {}).get("state") or "n/a",
        **{name: summary["calls"][name] for name in ("pass", "undecided")},
        "qc": summary["qc"]["state"],
        "result": summary["result"].replace("_", " "),
        "mode": f"{settings['platform']} {settings['assay']} {'paired' if summary['normal'] else 'tumor only'}",
        "contamination": "n/a" if contamination is None else 100 * contamination,
        "callable": 100 * summary["callable_bases"] / max(summary["target_bases"], 1),
        "power": summary["power"]["snv_power"],
    }


def _case(sample: Output, link: Callable[[Output], str]) -> dict[str, Any]:
    result = Result(sample)
    headline = result.headline(_MOST_NAMED)
    return {
        "Sample": sample.name,
        "QC": sample.content["qc"]["state"],
        "Drivers": headline["drivers"],
        "Coding TMB": "not assessed" if headline["coding_tmb"] is None else f"{headline['coding_tmb']:,.1f}",
        "MSI": headline["msi"],
        "Amplified": headline["amplified"],
        "Deleted": headline["deleted"],
        "Page": markup.Link(result.file(PAGE), link(sample)) if result.has(PAGE) else "none",
    }


def add_samples(samples: Sequence[Output], failed: dict[str, str], link: Callable[[Output], str]) -> None:
    """`failed` gives the reason for each sample that has no result, and `link` the path to a sample's own page."""
    chapter = Chapter("Samples")
    rows = {name: {"qc": "fail", "result": "no result"} for name in failed}
    chapter.overview(rows | {sample.name: _overview(sample.content) for sample in samples}, _OVERVIEW)
    chapter.table(
        "Failed samples",
        "These were expected and have no result. Nothing is known of their variants.",
        ({"Sample": name, "Reason": reason} for name, reason in failed.items()),
    )
    if samples:
        cases = (_case(sample, link) for sample in samples)
        chapter.table("Cases", "The headline of each case. Its own page has the rest; TMB is per Mb.", cases)
        findings = (
            {"Sample": sample.name, "State": finding["state"], "Reason": finding["reason"]}
            for sample in samples
            for finding in sample.content["qc"]["findings"]
        )
        chapter.table("Findings", "Why a sample's QC is warn or fail.", findings, "Every finished sample passes.")
        chapter.bars(
            "Reads",
            "The tumor's reads on the targets: those used, and the first rule that left each other one out.",
            {sample.name: sample.content["reads"] for sample in samples},
            ylab="Reads",
        )
        _add_calls(Chapter("Calls"), samples)
        _add_sensitivity(Chapter("Hotspots and power"), samples)


def _add_calls(chapter: Chapter, samples: Sequence[Output]) -> None:
    funnels = {sample.name: sample.content["funnel"] for sample in samples}
    order = dict.fromkeys(["PASS", *(name for funnel in funnels.values() for name in funnel)])
    chapter.bars(
        "Filter funnel",
        "Each candidate, under the first filter that it fails. `screened_out` counts the noise of long reads that "
        "the screen rejected, which is not in the VCF.",
        funnels,
        {name: {"name": name, "color": _FUNNEL_COLORS[n % len(_FUNNEL_COLORS)]} for n, name in enumerate(order)},
        ylab="Candidates",
    )
    chapter.lines(
        "Allele fractions",
        "PASS records by their allele's share of the depth. Clonal mutations gather near half the purity.",
        {s.name: _histogram(s.content["allele_fractions"]) for s in samples if s.content["calls"]["pass"]},
        xlab="VAF", ylab="PASS records", xmin=0, xmax=1, x_decimals=2,
    )  # fmt: skip
    spectra = {s.name: (s.content["spectrum"], sum(s.content["spectrum"].values())) for s in samples}
    chapter.lines(
        "Mutation spectrum",
        "PASS SNVs in the 96 channels. A tall C>A band may be oxidation, and a tall C>T band FFPE damage.",
        {name: {key: 100 * n / size for key, n in counts.items()} for name, (counts, size) in spectra.items() if size},
        categories=True, ylab="Share of SNVs", ysuffix="%",
        x_bands=[
            {"from": 16 * n - 0.5, "to": 16 * n + 15.5, "color": color, "opacity": 0.2}
            for n, color in enumerate(_SPECTRUM_COLORS)
        ],
    )  # fmt: skip
    chapter.each(
        "Copy number",
        "Depth, the VAFs of heterozygous SNPs, and the fitted copies of each haplotype.",
        samples,
        lambda sample: purity_note(sample) + pictures(sample, "genome.png"),
    )
    chapter.table(
        "Errors and mutation rate",
        "What QUAL rests on, measured in each sample. Damage is the share of cytosines read as T (FFPE) or of "
        "guanines read as T (oxidation) in one pair orientation. Stutter is the share of molecules that lose a base.",
        (_calibration(sample) for sample in samples),
    )


def _histogram(counts: list[int]) -> dict[float, int]:
    return {round((number + 0.5) / len(counts), 4): count for number, count in enumerate(counts)}


def purity_note(output: Output) -> str:
    note = output.content["purity_note"]
    return markup.paragraph(f"Purity: {note}") if note else ""


def _calibration(sample: Output) -> dict[str, Any]:
    account = sample.content["calibration"]
    row = {"Sample": sample.name, "Found": account["reason"]}
    if errors := sample.content.get("errors"):
        motifs = [f"{found['motif']} as {found['read_as']}: {found['rate']:.1%}" for found in errors["motifs"]]
        rates = {
            "Substitutions from Q20": errors["substitution_rate"], "FFPE": errors["formalin"],
            "Oxidation": errors["oxidation"], "Stutter at 12 A": errors["stutter"]["12"],
        }  # fmt: skip
        row |= {name: None if rate is None else f"{rate:.3%}" for name, rate in rates.items()} | {"Motifs": motifs}
    factors = [f"{kind}: {factor:g}" for kind, factor in account["rate_factors"].items()]
    return row | {"Mutation rate over the model's": factors, "Calls demoted": account["calls_demoted"]}


def _add_sensitivity(chapter: Chapter, samples: Sequence[Output]) -> None:
    hotspots = {sample.name: sample.table("hotspots.tsv") for sample in samples}
    hotspots = {name: table for name, table in hotspots.items() if len(table)}
    chapter.table(
        "Hotspots that the reads show",
        "Known drivers, called or not. `somacall explain` says why one was not.",
        (row for name, table in hotspots.items() for row in _seen(name, table)),
        "The reads show no hotspot's allele." if hotspots else "No hotspot is listed for this reference.",
    )
    chapter.table(
        "Hotspots by outcome",
        f"*Absent*: a clonal mutation would have been called at least {NOT_FOUND_POWER:.0%} of the time. "
        "*Not found, low power* and *not assessed* (too few reads) do not rule one out. *Below threshold*: more reads "
        "than errors explain, but no call. *Other allele*: a different call changes the same bases.",
        ({"Sample": name, **_outcomes(table)} for name, table in hotspots.items()),
    )
    chapter.each(
        "Hotspots not assessable",
        "Those on the targets that were not found and cannot be ruled out. The detection limit is the lowest "
        "VAF that would be found 19 times in 20.",
        [sample for sample in samples if sample.name in hotspots],
        lambda sample: _not_assessable(hotspots[sample.name]),
    )
    chapter.table(
        "Detection power",
        "The chance that a mutation on one copy in every tumor cell would have been called, over all targeted bases, "
        "from the sample's depth, purity and copy number. `ID.unassessed.bed` lists where little can be said.",
        (_power(sample) for sample in samples),
    )
    chapter.each(
        "Weakest targets",
        f"Up to {_WEAKEST_TARGETS} targets whose SNV power is under {WELL_POWERED}. `ID.targets.tsv` has them all.",
        samples,
        lambda sample: _weakest(sample.table("targets.tsv")),
    )


def _seen(name: str, hotspots: pd.DataFrame) -> Iterator[dict[str, Any]]:
    for row in hotspots[hotspots["status"].isin(["called", "filtered", "below_threshold"])].itertuples():
        yield {
            "Sample": name, "Hotspot": row.name, "Variant": str(allele_of(row)), "Status": row.status,
            "Filter": row.filter, "Allele": row.alt_count, "Depth": row.depth,
            "VAF": round(row.alt_count / max(row.depth, 1), 3),
        }  # fmt: skip


def _outcome(hotspots: pd.DataFrame) -> pd.Series:
    missing, strong = hotspots["status"] == "not_found", hotspots["power"] >= NOT_FOUND_POWER
    spelled = hotspots["status"].replace("low_power", "not found, low power").str.replace("_", " ").str.capitalize()
    return spelled.mask(missing & strong, "Absent").mask(missing & ~strong, "Not found, low power")


def _outcomes(hotspots: pd.DataFrame) -> dict[str, int]:
    counts = _outcome(hotspots).value_counts()
    seen = ("Called", "Filtered", "Below threshold", "Other allele")
    order = (*seen, "Absent", "Not found, low power", "Not assessed", "Outside targets")
    return {outcome: counts.get(outcome, 0) for outcome in order}


def _not_assessable(hotspots: pd.DataFrame) -> str:
    hotspots = hotspots.assign(outcome=_outcome(hotspots))
    return markup.table(
        {"Hotspot": row.name, "Variant": str(allele_of(row)), "Outcome": row.outcome, "Depth": row.depth}
        | {"Power": row.power, "Detection limit": row.detection_limit}
        for row in hotspots[hotspots["outcome"].str.startswith("Not ")].itertuples()
    )


def _power(sample: Output) -> dict[str, Any]:
    power = sample.content["power"]
    return {
        "Sample": sample.name,
        "At purity": f"{power['purity']:.2f}" + " (assumed)" * power["purity_assumed"],
        "SNV power": power["snv_power"],
        "Indel power": power["indel_power"],
        "Bases well powered": f"{power['well_powered_share']:.1%}",
        "Bases of low depth": power["low_depth_bases"],
        "Bases of low power": power["low_power_bases"],
        "Bases without a normal": sum(power.get(f"{why}_bases", 0) for why in ("thin_normal", "normal_loss")),
        "Not taken for germline": power["kept_as_somatic"],
        "Context model": power["context_model"],
        "Alleles too long to call": sample.content["beyond_limit"]["count"],
    }


def _weakest(targets: pd.DataFrame) -> str:
    if targets.empty:
        return ""
    return markup.table(
        {"Target": f"{row.chrom}:{row.start + 1}-{row.end}", "Assessed": f"{row.assessed:.1%}", "Depth": row.depth}
        | {"SNV power": row.snv_power, "Indel power": row.indel_power, "Detection limit": row.detection_limit}
        for row in targets[targets["snv_power"] < WELL_POWERED].nsmallest(_WEAKEST_TARGETS, "snv_power").itertuples()
    )
