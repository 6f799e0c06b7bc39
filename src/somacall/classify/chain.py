"""The classify stage: from evidence tables to decisions, in steps that change nothing they are given."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from somacall.classify import summary
from somacall.classify.burden import burden
from somacall.classify.clusters import flag_clusters
from somacall.classify.coverage import Breadth, thin_normal
from somacall.classify.detection import Detection
from somacall.classify.drivers import Drivers, rescues
from somacall.classify.hotspots import count_hotspots, with_status
from somacall.classify.origin import Origins, decide_origin, flag_in_normal, require_resource
from somacall.classify.panels import Panels
from somacall.classify.phase_sets import phase_sets
from somacall.classify.power import Gap, LocalRecall, Power, PowerInputs, detection_power
from somacall.classify.qc.run import quality_control
from somacall.classify.quality import Quality
from somacall.classify.rejected import Rejected, set_aside
from somacall.classify.scoring import score_candidates
from somacall.classify.settings import ClassifySettings
from somacall.classify.tables import DECISIONS
from somacall.classify.tallies import is_record, tally
from somacall.errors import InputError
from somacall.evidence.loci import CandidateRule
from somacall.formats.intervals import Intervals
from somacall.formats.reference import Reference
from somacall.formats.vcf import ALLELE
from somacall.models.bundle import Bundle
from somacall.store.evidence import Evidence
from somacall.store.schemas import AS_GIVEN
from somacall.verdict.profile import Profile


@dataclass(frozen=True)
class Decisions:
    """The one result from which every output is written."""

    calls: pd.DataFrame  # DECISIONS, of every allele that may be somatic, is a driver or is forced
    records: NDArray[np.int64]  # those of its rows that the VCF holds, in its order
    rejected: Rejected  # the VCF's other records
    hotspots: pd.DataFrame
    profile: Profile
    power: Power
    summary: dict[str, Any]


def _check(evidence: Evidence, reference: Reference, bundle: Bundle) -> None:
    if reference.lengths != evidence.scan["contigs"]:
        name = evidence.scan["files"]["fasta"]["name"]
        raise InputError(reference.path, "not the FASTA that the evidence was scanned with", f"Give {name}")
    if bundle.scan_checksum != evidence.scan_checksum and not (evidence.outdated and bundle.is_shipped):
        cause = f"scanned with the networks of {evidence.scan['model']['name']}, which are not this model's"
        raise InputError(evidence.folders[0], cause, "Give --model the bundle that scan used, or scan again")


def _as_given(calls: pd.DataFrame, forced: pd.DataFrame) -> pd.DataFrame:
    """Sites to genotype take back the spelling of the user's file."""
    given = forced[forced["genotype"]].astype({"chrom": calls["chrom"].dtype})
    given = given[np.logical_or.reduce([given[name] != given[copy] for name, copy in AS_GIVEN.items()])]
    rows = calls.loc[calls["genotype"], ALLELE].reset_index(names="row").merge(given).set_index("row")
    return calls.assign(**{name: rows[copy].combine_first(calls[name]) for name, copy in AS_GIVEN.items() if len(rows)})


def _records(calls: pd.DataFrame, genotype_only: bool) -> NDArray[np.int64]:
    rows = np.flatnonzero(is_record(calls, genotype_only))
    return rows[np.lexsort((calls["pos"].to_numpy()[rows], calls["chrom"].cat.codes.to_numpy()[rows]))]


def _gaps(origins: Origins, callable_: Intervals, thin: Intervals) -> list[Gap]:
    """Under a thin normal the tumor is called as if alone, but only where there is a resource."""
    traits = origins.traits
    if not traits.pair:
        return []
    lost, unlisted = traits.pair.losses.intersect(callable_), set(traits.unlisted_contigs)
    thin = thin.subtract(lost)
    alone = Intervals(
        {name: spans for name, spans in thin.spans.items() if traits.has_resource and name not in unlisted}
    )
    return [
        Gap("thin_normal", alone, origins.kept_as_somatic(under_thin_normal=True)),
        Gap("thin_normal", thin.subtract(alone), 0),
        Gap("normal_loss", lost, 0),
    ]


def classify(
    evidence: Evidence, reference: Reference, bundle: Bundle, panels: Panels, settings: ClassifySettings,
    context: LocalRecall | None = None,
) -> Decisions:  # fmt: skip
    has_resource = bool(evidence.scan["files"]["germline_resource"] or panels)
    _check(evidence, reference, bundle)
    require_resource(settings, evidence.folders[0], evidence.paired, has_resource)
    min_qual = bundle.min_qual if settings.min_qual is None else settings.min_qual
    forced, targets, callable_ = evidence.read("forced"), evidence.intervals("targets"), evidence.intervals("callable")
    drivers, rule = Drivers(forced, reference), CandidateRule(**evidence.scan["candidate_rule"])

    quality = Quality(evidence, bundle, callable_.size, settings.self_calibration)
    scored = score_candidates(evidence, quality, drivers, panels, min_qual)
    origins = decide_origin(scored.real(), evidence, panels, settings, callable_.size)
    traits, own_reads, genotype_only = origins.traits, scored.own_reads, evidence.scan["genotype_only"]
    calls, rejected = set_aside(scored, origins, evidence, min_qual)
    del scored
    calls = calls.assign(**flag_in_normal(calls))
    calls = calls.assign(**flag_clusters(calls))
    calls = calls.assign(**rescues(calls))
    calls = calls.assign(filters=calls["filters"] & ~calls["rescued"])
    calls = calls.assign(**phase_sets(calls, evidence))

    tumor = traits.profile.purity, traits.profile.segments, traits.profile.sex
    bins, detection = evidence.read("bins"), Detection.of(quality, evidence.platform, rule, min_qual)
    thin = thin_normal(evidence, bins, callable_)
    gaps, skipped = _gaps(origins, callable_, thin), evidence.scan.get("skipped_contigs", {})
    sample = PowerInputs(
        detection, reference.lengths, *tumor, origins.kept_as_somatic(), gaps, skipped, evidence.intervals("too_deep")
    )
    depths = evidence.read("depths") if evidence.has("depths") else bins
    counted = count_hotspots(drivers.hotspots, own_reads, calls)
    power = detection_power(sample, depths, callable_, targets, counted, context, evidence.target_rows())
    hotspots = with_status(power.hotspots, targets, rule.min_depth)

    calls = DECISIONS.of(_as_given(calls, forced))
    records, tallies = _records(calls, genotype_only), rejected.tallies + tally(calls, genotype_only, min_qual)
    passed = calls.iloc[records[calls["filters"].to_numpy()[records] == 0]]
    facts = {
        **summary.provenance(evidence, bundle, settings, min_qual),
        **summary.of_sample(evidence, traits, bins, targets.size, callable_.size),
        **summary.of_calls(passed, tallies, evidence, callable_.size),
        "hotspots": hotspots["status"].value_counts().to_dict(),
        **quality.account(),
        "power": power.summary,
    }
    facts["calibration"]["calls_demoted"] = tallies["demoted"]
    coverage = Breadth.of(evidence, reference, targets, callable_, thin)
    facts["qc"] = quality_control(facts, evidence, passed, tallies, traits, coverage)
    assessed = callable_.size - sum(gap.where.size for gap in gaps if not gap.kept)
    facts |= burden(passed, assessed, genotype_only, facts["qc"]["state"])
    return Decisions(calls, records, rejected, hotspots, traits.profile, power, facts)
