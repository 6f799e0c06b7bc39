"""What a sample's summary says of its inputs, the sample and its calls."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from somacall import __version__
from somacall.classify.filters import BIT
from somacall.classify.origin import SampleTraits
from somacall.classify.settings import ClassifySettings
from somacall.classify.tallies import Tallies
from somacall.classify.thresholds import INHERITED_FRAGMENTS
from somacall.evidence.layout import MAX_INDEL
from somacall.models.bundle import Bundle
from somacall.store.evidence import Evidence
from somacall.verdict.identity import MAYBE_SWAPPED, SWAPPED, Pair

FORMAT_VERSION = 1
_FEWEST_HETEROZYGOUS = 30
_MOST_OVERSIZED = 1000
_SUBSTITUTIONS = ("C>A", "C>G", "C>T", "T>A", "T>C", "T>G")
CHANNELS = [f"{before}[{change}]{after}" for change in _SUBSTITUTIONS for before in "ACGT" for after in "ACGT"]


def provenance(evidence: Evidence, bundle: Bundle, settings: ClassifySettings, min_qual: float) -> dict[str, Any]:
    scan, chosen = evidence.scan, asdict(settings)
    del chosen["segmentation"]  # it changes no result
    files = {name: file["name"] for name, file in scan["files"].items() if file}
    return {
        "format": FORMAT_VERSION,
        "sample": evidence.sample,
        "normal": scan["samples"][1] if evidence.paired else None,
        "version": __version__,
        "model": {"name": bundle.name, "checksum": bundle.checksum},
        "settings": {
            **{name: scan[name] for name in ("platform", "assay", "region", "genotype_only")},
            **scan["candidate_rule"],
            **scan["read_rules"],
            **{name: value for name, value in chosen.items() if not isinstance(value, tuple)},
            "min_qual": min_qual,
        },
        "files": files
        | {name: [path.name for path in value] for name, value in chosen.items() if isinstance(value, tuple)},
        "checksums": {name: file["checksum"] for name, file in scan["files"].items() if file and "checksum" in file},
    }


def _median_depth(bins: pd.DataFrame, column: str) -> float:
    """Over the targeted bases in bins that have reads."""
    if bins.empty:
        return 0.0
    return round(float(np.quantile(bins[column], 0.5, weights=bins["bases"], method="inverted_cdf")), 1)


def _molecules(counts: tuple[int, int] | None, prefix: str) -> dict[str, Any]:
    share = round(counts[1] / sum(counts), 4) if counts and counts[0] else None
    return {f"{prefix}molecules": counts[0] if counts else None, f"{prefix}duplicate_share": share}


def _identity(pair: Pair) -> dict[str, Any]:
    losses = [
        {"chrom": contig, "start": start + 1, "end": end}
        for contig, spans in pair.losses.spans.items()
        for start, end in spans.tolist()
    ]
    counts = {"sites": pair.sites, "tumor_only": pair.tumor_only, "normal_only": pair.normal_only}
    return {"state": pair.state, **counts, "normal_losses": losses}


def of_sample(
    evidence: Evidence, traits: SampleTraits, bins: pd.DataFrame, target_bases: int, callable_bases: int
) -> dict[str, Any]:
    return {
        **traits.profile.summary(),
        "contamination": traits.contamination,
        "tumor_in_normal": traits.tumor_in_normal,
        "maybe_swapped": traits.pair is not None and traits.pair.state in (MAYBE_SWAPPED, SWAPPED),
        "identity": traits.pair and _identity(traits.pair),
        "depth": _median_depth(bins, "tumor_depth"),
        "normal_depth": _median_depth(bins, "normal_depth") if evidence.paired else None,
        "target_bases": target_bases,
        "callable_bases": callable_bases,
        "reads": evidence.reads(0),
        "normal_reads": evidence.reads(1) if evidence.paired else None,
        **_molecules(evidence.molecules(0), ""),
        **_molecules(evidence.molecules(1) if evidence.paired else None, "normal_"),
        "reads_outside_fasta": evidence.scan["reads_outside_fasta"],
        "skipped_contigs": evidence.scan.get("skipped_contigs", {}),
    }


def _beyond_limit(oversized: pd.DataFrame) -> dict[str, Any]:
    """Those that the normal lacks come first, then those on most molecules."""
    table = oversized.assign(pos=oversized["pos"] + 1, inherited=oversized["normal_alt"] >= INHERITED_FRAGMENTS)
    table = table.sort_values(["inherited", "alt_count"], ascending=[True, False], kind="stable")
    alleles, breakpoints = table.dropna().astype({"length": int}), table[table["length"].isna()].drop(columns="length")
    return {
        "max_indel": MAX_INDEL,
        "count": len(alleles),
        "alleles": alleles.head(_MOST_OVERSIZED).to_dict("records"),
        "breakpoints": breakpoints.head(_MOST_OVERSIZED).to_dict("records"),
        "not_inherited": int((~table["inherited"]).sum()),
    }


def _listed_share(tallies: Tallies) -> float | None:
    """Of the real SNVs that look heterozygous, the share that any resource lists."""
    count = tallies["heterozygous"]
    return round(tallies["listed_heterozygous"] / count, 4) if count >= _FEWEST_HETEROZYGOUS else None


def of_calls(passed: pd.DataFrame, tallies: Tallies, evidence: Evidence, callable_bases: int) -> dict[str, Any]:
    ref, alt = passed["ref"].str.len(), passed["alt"].str.len()
    snv, undecided = passed[(ref == 1) & (alt == 1)], int((passed["state"] == "undecided").sum())
    channels = (16 * snv["substitution"] + 4 * snv["base_before"] + snv["base_after"]).astype(int)
    fractions = np.histogram(passed["alt_count"] / passed["depth"], 50, (0, 1))[0]
    return {
        "result": "not_assessed" if not callable_bases else "variants_found" if len(passed) else "none_found",
        "calls": {
            "pass": len(passed), "snv": len(snv), "multi_base": int(((ref == alt) & (ref > 1)).sum()),
            "indel": int((ref != alt).sum()), "undecided": undecided, "rescued": int((passed["rescued"] > 0).sum()),
        },
        "funnel": {
            "screened_out": evidence.screened_out,
            **{name: tallies[name] for name in BIT},
            "PASS": len(passed),
        },
        "listed_heterozygous": _listed_share(tallies),
        "beyond_limit": _beyond_limit(evidence.read("oversized")),
        "spectrum": dict(zip(CHANNELS, np.bincount(channels, minlength=len(CHANNELS)), strict=True)),
        "allele_fractions": fractions,
    }  # fmt: skip
