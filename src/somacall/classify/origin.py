"""Is each real allele somatic? By the normal, or without one by the resources and the posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from somacall.classify import thresholds as limit
from somacall.classify.filters import Failure, flagged
from somacall.classify.panels import Panels
from somacall.classify.settings import ClassifySettings
from somacall.classify.tables import FLAGS, ORIGINS
from somacall.errors import InputError
from somacall.formats.vcf import ALLELE
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import Evidence
from somacall.verdict.contamination import estimate_contamination
from somacall.verdict.identity import MAYBE_SWAPPED, check_pair
from somacall.verdict.posterior import judge_origin
from somacall.verdict.profile import Profile, estimate_profile
from somacall.verdict.sites import THIN_NORMAL

_FOR_VERDICT = (
    *ALLELE, "alt_count", "population_af", "hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth",
    "normal_alt", "repeat_copies", "spanning", "normal_spanning", "substitution", "base_before", "base_after",
    "normal_error",
)  # fmt: skip
_PAIR_REMEDIES = {
    "different people": ("tumor and normal are from different people", "Check the samplesheet and the samples' labels"),
    "swapped": ("tumor and normal are swapped", "Exchange --tumor and --normal"),
}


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


def _real_alleles(calls: pd.DataFrame) -> pd.DataFrame:
    """As `verdict` takes them: depth is that of the fragments that could have shown the allele, and a frequency of
    -1 marks one that is listed without any."""
    real = calls.loc[calls["filters"] == 0, [*_FOR_VERDICT, "in_panel", "in_population", "driver"]]
    frequency = real["population_af"].mask(real["in_population"] & real["population_af"].isna(), -1)
    frequency = frequency.mask(real["in_panel"] & ~real["in_population"], -1)
    frequency = frequency.mask(real["driver"].notna())  # databases list drivers too
    real = real[list(_FOR_VERDICT)].assign(population_af=frequency)
    return real.rename(columns={"spanning": "depth", "normal_spanning": "normal_depth"})


def _beyond_tumor_in_normal(calls: pd.DataFrame, state: pd.Series) -> np.ndarray:
    """Which alleles have more of the normal than errors explain, with as much tumor as the other calls show there."""
    rows, beyond = np.flatnonzero(state.isin(["somatic", "undecided"])), np.zeros(len(calls), bool)
    kept = calls[["alt_count", "depth", "normal_alt", "normal_depth", "normal_error"]].iloc[rows]
    shown, depth, error = (kept[name].to_numpy() for name in ("normal_alt", "normal_depth", "normal_error"))
    fraction = (kept["alt_count"] / kept["depth"]).to_numpy()
    for _ in range(3):  # two such alleles must not vouch for each other
        excess, due = (values * ~beyond[rows] for values in (shown - depth * error, depth * fraction))
        by_others = (excess.sum() - excess).clip(0) / (due.sum() - due + 1)
        allowed = (fraction * (1.5 * by_others + limit.OWN_TUMOR_IN_NORMAL) + 3 * error).clip(max=1)
        plain = (shown >= np.maximum(limit.IN_NORMAL_FRACTION * depth, 1)) & (shown <= depth)
        beyond[rows] |= plain & (bdtrc(np.maximum(shown - 1, 0), depth, allowed) < limit.IN_NORMAL_P)
    return beyond


def _failures(calls: pd.DataFrame, state: pd.Series, by_tumor: np.ndarray, no_resource: bool) -> list[Failure]:
    candidate, in_panel = calls["candidate"].to_numpy(), calls["in_panel"].to_numpy()
    in_population = calls["in_population"].to_numpy() & by_tumor
    by_posterior = (state == "germline").to_numpy() & ~(in_panel | in_population)
    plain = state.isna().to_numpy() & plainly_in_normal(calls)
    failures = {
        ("NonSomatic", "in the germline resource"): in_population,
        ("NonSomatic", "in a panel of normals"): in_panel,
        ("Germline", "by the posterior"): by_posterior & by_tumor,
        ("Germline", "by the normal"): (by_posterior & ~by_tumor) | plain,
        ("NormalArtifact", "by the posterior"): (state == "artifact").to_numpy(),
        ("NormalArtifact", "more of the normal than other calls have"): _beyond_tumor_in_normal(calls, state),
        ("ThinNormal", f"under {THIN_NORMAL} fragments"): by_tumor & no_resource & ~(by_posterior | plain),
    }
    return [Failure(name, rows & candidate, reason) for (name, reason), rows in failures.items()]


def decide_origin(
    calls: pd.DataFrame, evidence: Evidence, panels: Panels, settings: ClassifySettings, callable_bases: int
) -> tuple[pd.DataFrame, SampleTraits]:
    """ORIGINS with the FLAGS that follow from them, and what was learned of the sample on the way."""
    real = _real_alleles(calls)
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
    origins = origin.table.reindex(calls.index, columns=[name for name in ORIGINS.columns if name != "by_tumor"])
    by_tumor = np.full(len(calls), not evidence.paired)  # where the tumor's evidence and the resources decide
    if evidence.paired:
        by_tumor[real.index] = origin.table["thin_normal"]
    no_resource = evidence.paired and not evidence.scan["files"]["germline_resource"] and not panels
    flags = flagged(calls, _failures(calls, origins["state"], by_tumor, no_resource))
    traits = SampleTraits(profile, contamination, origin.tumor_in_normal, mistake == MAYBE_SWAPPED)
    return (ORIGINS + FLAGS).of(origins.assign(by_tumor=by_tumor, **flags)), traits
