"""The classify stage: from evidence tables to a VCF, in the one order of decisions."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from somacall.classify import summary
from somacall.classify.drivers import Asked
from somacall.classify.filters import BIT
from somacall.classify.merging import link_neighbours, mark_clusters, merge_neighbours
from somacall.classify.origin import decide_origin, require_resource, rescue_drivers
from somacall.classify.output import provenance_of, write_calls
from somacall.classify.panels import Panels
from somacall.classify.qc import quality_control
from somacall.classify.scoring import judge_reality
from somacall.classify.settings import ClassifySettings
from somacall.errors import InputError
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE
from somacall.models.bundle import Bundle
from somacall.scan.forced import changes
from somacall.store.tables import Evidence
from somacall.verdict.profile import Profile


@dataclass(frozen=True)
class Classified:
    summary: dict[str, Any]
    hotspots: pd.DataFrame
    profile: Profile
    origins: pd.DataFrame  # p_somatic, state and ccf of the real alleles


def _check(evidence: Evidence, reference: Reference, bundle: Bundle) -> None:
    if reference.lengths != evidence.scan["contigs"]:
        name = evidence.scan["files"]["fasta"]["name"]
        raise InputError(reference.path, "not the FASTA that the evidence was scanned with", f"Give {name}")
    if bundle.scan_checksum != evidence.scan_checksum:
        cause = f"scanned with the networks of {evidence.scan['model']['name']}, which are not this model's"
        raise InputError(evidence.folders[0], cause, "Give --model the bundle that scan used, or scan again")


def _with_unseen(calls: pd.DataFrame, asked: pd.DataFrame, panels: Panels) -> pd.DataFrame:
    """Add the sites to genotype that no read comes near."""
    wanted = changes(asked[asked["genotype"]]).drop_duplicates(ALLELE)[ALLELE].astype({"chrom": calls["chrom"].dtype})
    wanted = wanted.merge(calls.loc[calls["genotype"], ALLELE], how="left", indicator=True)
    unseen = wanted.loc[wanted["_merge"] == "left_only", ALLELE]
    if unseen.empty:
        return calls
    zeros = {
        name: np.zeros(len(unseen), kind) for name, kind in calls.dtypes.items() if kind.kind in "iub" and name != "pos"
    }
    unseen = unseen.assign(**zeros).assign(
        in_panel=panels.hold(unseen), genotype=True, filters=BIT["RefCall"], qual=0.0, strand_phred=np.float32(0)
    )
    return pd.concat([calls, unseen], ignore_index=True)


def classify(
    evidence: Evidence, reference: Reference, bundle: Bundle, panels: Panels, settings: ClassifySettings, vcf: Path
) -> Classified:
    """Write the VCF and its index to `vcf`, in a folder that the caller stages."""
    scan = evidence.scan
    has_resource = bool(scan["files"]["germline_resource"] or panels)
    _check(evidence, reference, bundle)
    require_resource(settings, evidence.folders[0], evidence.paired, has_resource)
    min_qual = bundle.min_qual if settings.min_qual is None else settings.min_qual
    asked, targets = Asked(evidence.read("asked")), evidence.intervals("targets")
    callable_bases = evidence.intervals("callable").size

    calls, calibration = judge_reality(
        evidence, bundle, asked, panels, min_qual, settings.self_calibration, callable_bases
    )
    calls = _with_unseen(calls, asked.sites, panels)
    traits = decide_origin(calls, evidence, panels, settings, callable_bases)
    rescue_drivers(calls)
    heads = link_neighbours(calls)
    mark_clusters(calls, heads)
    rescue_drivers(calls)
    listed_share = summary.listed_share(calls)
    rows = merge_neighbours(calls, heads, reference)
    merged = rows[np.bincount(heads, minlength=len(calls))[heads[rows]] > 1]
    calls.loc[merged, "driver"] = asked.driver_names(calls.loc[merged].assign(asked=True))
    hotspots = asked.report(calls, rows, targets, scan["candidate_rule"]["min_depth"])

    bins, provenance = evidence.read("bins"), provenance_of(evidence, bundle, settings, min_qual)
    facts = {
        "format": summary.FORMAT_VERSION,
        "sample": evidence.sample,
        "normal": scan["samples"][1] if evidence.paired else None,
        **provenance,
        **traits.profile.summary(),
        "contamination": traits.contamination,
        "tumor_in_normal": traits.tumor_in_normal,
        "maybe_swapped": traits.maybe_swapped,
        "depth": summary.median_depth(bins, "tumor_depth"),
        "normal_depth": summary.median_depth(bins, "normal_depth") if evidence.paired else None,
        "target_bases": targets.size,
        "callable_bases": callable_bases,
        "listed_heterozygous": listed_share,
        "reads": evidence.reads(0),
        "normal_reads": evidence.reads(1) if evidence.paired else None,
        "reads_outside_fasta": scan["reads_outside_fasta"],
        "hotspots": hotspots["status"].value_counts().to_dict(),
        "calibration": calibration,
        **summary.count_calls(calls, rows, evidence, callable_bases),
    }
    facts["qc"] = quality_control(facts, scan, has_resource)
    write_calls(vcf, calls, rows, evidence, facts)
    origins = calls.loc[calls["state"].notna(), ["p_somatic", "state", "ccf"]]
    return Classified(facts, hotspots, traits.profile, origins)
