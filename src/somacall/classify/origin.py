"""Is each real allele somatic? By the normal, or without one by the resources and the posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from somacall.classify.filters import BIT, bits
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.errors import InputError
from somacall.formats.vcf import ALLELE
from somacall.scan.candidates import listed_in_population, plainly_in_normal
from somacall.store.tables import Evidence
from somacall.verdict.contamination import estimate_contamination
from somacall.verdict.identity import MAYBE_SWAPPED, check_pair
from somacall.verdict.origin import judge_origin
from somacall.verdict.profile import Profile, estimate_profile

_FOR_VERDICT = (
    *ALLELE, "alt_count", "population_af", "hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth",
    "normal_alt", "repeat_copies", "spanning", "normal_spanning", "substitution", "base_before", "base_after",
)  # fmt: skip
_PAIR_REMEDIES = {
    "different people": ("tumor and normal are from different people", "Check the samplesheet and the samples' labels"),
    "swapped": ("tumor and normal are swapped", "Exchange --tumor and --normal"),
}
RESCUED_FROM = bits("NonSomatic", "VariantCluster", "ThinNormal")


def require_resource(settings: ClassifySettings, tumor: object, paired: bool, has_resource: bool) -> None:
    if not (paired or has_resource or settings.pon or settings.pon_positions or settings.no_germline_resource):
        raise InputError(
            tumor,
            "with no normal and no resource, its germline variants would be called somatic",
            "Give --germline-resource (such as gnomAD), --pon or --normal, or go ahead with --no-germline-resource",
        )


@dataclass(frozen=True)
class SampleTraits:
    profile: Profile
    contamination: float | None
    tumor_in_normal: float | None
    maybe_swapped: bool


def decide_origin(
    calls: pd.DataFrame, evidence: Evidence, panels: Panels, settings: ClassifySettings, callable_bases: int
) -> SampleTraits:
    """Add the columns of the decision to `calls`, and set the filters that follow from it."""
    in_panel, listed = calls["in_panel"].to_numpy(), listed_in_population(calls["population_af"].to_numpy())
    # Depth is that of the fragments that could have shown the allele.
    real = calls.loc[calls["filters"] == 0, _FOR_VERDICT]
    real = real.rename(columns={"spanning": "depth", "normal_spanning": "normal_depth"})
    real.loc[(in_panel & ~listed)[real.index], "population_af"] = -1
    real.loc[calls["driver"].notna().to_numpy()[real.index], "population_af"] = np.nan  # databases list drivers too

    sites = evidence.read("sites")
    pa.default_memory_pool().release_unused()  # half a gigabyte, on a genome
    mistake = check_pair(sites, real) if evidence.paired else None
    if mistake in _PAIR_REMEDIES:
        files = " and ".join(evidence.scan["files"][sample]["name"] for sample in ("tumor", "normal"))
        raise InputError(files, *_PAIR_REMEDIES[mistake])
    lengths = evidence.scan["contigs"]
    profile = estimate_profile(
        sites, evidence.read("bins"), real, lengths=lengths, sex=settings.sex, purity=settings.purity
    )
    contamination = estimate_contamination(sites)
    del sites
    origin = judge_origin(
        real,
        profile,
        platform=evidence.platform,
        callable_bases=callable_bases,
        paired=evidence.paired,
        threads=evidence.threads,
    )
    place = np.full(len(calls), -1)
    place[real.index] = np.arange(len(real))
    for name in ("p_somatic", "ccf", "state", "verdict", *(["fisher_p"] if evidence.paired else [])):
        calls[name] = origin.table[name].array.take(place, allow_fill=True)

    by_tumor = np.ones(len(calls), bool)  # where the tumor's evidence and the resources decide
    if evidence.paired:
        by_tumor[:] = False
        by_tumor[real.index] = origin.table["thin_normal"]
    calls["by_tumor"] = by_tumor
    non_somatic, state = in_panel | (listed & by_tumor), calls["state"]
    germline = ((state == "germline").to_numpy() & ~non_somatic) | (state.isna().to_numpy() & plainly_in_normal(calls))
    no_resource = evidence.paired and not evidence.scan["files"]["germline_resource"] and not panels
    calls["filters"] |= calls["candidate"].to_numpy() * (
        BIT["NonSomatic"] * non_somatic
        | BIT["Germline"] * germline
        | BIT["NormalArtifact"] * (state == "artifact").to_numpy()
        | BIT["ThinNormal"] * (by_tumor & no_resource & ~germline)
    )
    return SampleTraits(profile, contamination, origin.tumor_in_normal, mistake == MAYBE_SWAPPED)


def rescue_drivers(calls: pd.DataFrame) -> None:
    """A real driver is not lost to a database, a cluster or the posterior. The normal's word stands."""
    failed = calls["filters"].to_numpy()
    forgivable = RESCUED_FROM | BIT["Germline"] * calls["by_tumor"].to_numpy()
    rescued = failed * (calls["driver"].notna().to_numpy() & (failed & ~forgivable == 0))
    calls["rescued"] = calls.get("rescued", np.uint32(0)) | rescued
    calls["filters"] = failed & ~rescued
