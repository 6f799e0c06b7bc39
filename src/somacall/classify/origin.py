"""Is each real allele somatic? By the normal, or without one by the resources and the posterior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import bdtrc

from somacall.classify import thresholds as limit
from somacall.classify.filters import Failure, flagged
from somacall.classify.pairing import checked_pair, hidden_from_normal, without_doubtful_normal
from somacall.classify.panels import Panels
from somacall.classify.power import kept_as_somatic
from somacall.classify.segmenting import stored_segmentation
from somacall.classify.settings import ClassifySettings
from somacall.classify.tables import ORIGINS, SCORED, WHOLES
from somacall.errors import InputError
from somacall.formats.vcf import ALLELE
from somacall.scan.candidates import plainly_in_normal
from somacall.store.evidence import Evidence
from somacall.verdict.contamination import estimate_contamination
from somacall.verdict.identity import DIFFERENT, Pair
from somacall.verdict.posterior import judge_origin
from somacall.verdict.profile import Profile, fit_profile
from somacall.verdict.segmentation import segment_genome
from somacall.verdict.sites import THIN_NORMAL

_FOR_VERDICT = (
    *ALLELE, "alt_count", "population_af", "hap_alt", "hap_depth", "other_hap_alt", "other_hap_depth",
    "normal_alt", "repeat_copies", "spanning", "normal_spanning", "substitution", "base_before", "base_after",
    "normal_error",
)  # fmt: skip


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
    pair: Pair | None
    has_resource: bool
    unlisted_contigs: list[str]  # those that it leaves out


def real_alleles(calls: pd.DataFrame) -> pd.DataFrame:
    """As `verdict` takes them: depth is that of the molecules that could have shown the allele, and a frequency of
    -1 marks one that is listed without any."""
    real = calls.loc[calls["filters"] == 0, [*_FOR_VERDICT, "in_panel", "in_population", "driver"]]
    frequency = real["population_af"].mask(real["in_population"] & real["population_af"].isna(), -1)
    frequency = frequency.mask(real["in_panel"] & ~real["in_population"], -1)
    frequency = frequency.mask(real["driver"].notna())  # databases list drivers too
    real = real[list(_FOR_VERDICT)].assign(population_af=frequency)
    return real.rename(columns={"spanning": "depth", "normal_spanning": "normal_depth"})


def flag_in_normal(calls: pd.DataFrame) -> pd.DataFrame:
    """FLAGS, for alleles with more of the normal than errors explain, and than the other calls show tumor there."""
    rows, beyond = np.flatnonzero(calls["state"].isin(["somatic", "undecided"])), np.zeros(len(calls), bool)
    kept = calls[["alt_count", "depth", "normal_alt", "normal_depth", "normal_error"]].iloc[rows]
    shown, depth, error = (kept[name].to_numpy() for name in ("normal_alt", "normal_depth", "normal_error"))
    fraction = (kept["alt_count"] / kept["depth"]).to_numpy()
    for _ in range(3):  # two such alleles must not vouch for each other
        excess, due = (values * ~beyond[rows] for values in (shown - depth * error, depth * fraction))
        by_others = (excess.sum() - excess).clip(0) / (due.sum() - due + 1)
        allowed = (fraction * (1.5 * by_others + limit.OWN_TUMOR_IN_NORMAL) + 3 * error).clip(max=1)
        plain = (shown >= np.maximum(limit.IN_NORMAL_FRACTION * depth, 1)) & (shown <= depth)
        beyond[rows] |= plain & (bdtrc(np.maximum(shown - 1, 0), depth, allowed) < limit.IN_NORMAL_P)
    return flagged(calls, [Failure("NormalArtifact", beyond, "more of the normal than other calls have")])


def _failures(
    calls: pd.DataFrame, state: pd.Series, by_tumor: np.ndarray, panels: Panels, in_doubt: dict[str, np.ndarray]
) -> list[Failure]:
    """`in_doubt` gives, by reason, the alleles of which nothing can tell whether they are inherited."""
    candidate, in_panel = calls["candidate"].to_numpy(), calls["in_panel"].to_numpy(copy=True)
    if panels.inherited:  # like the germline resource, such a list counts only where no normal can tell
        in_panel[in_panel & ~by_tumor] = panels.hold(calls.loc[in_panel & ~by_tumor, ALLELE], as_artifacts=True)
    in_population = calls["in_population"].to_numpy() & by_tumor
    by_posterior = (state == "germline").to_numpy() & ~(in_panel | in_population)
    plain = state.isna().to_numpy() & plainly_in_normal(calls)
    failures = {
        ("NonSomatic", "in the germline resource"): in_population,
        ("NonSomatic", "in a panel of normals"): in_panel,
        ("Germline", "by the posterior"): by_posterior & by_tumor,
        ("Germline", "by the normal"): (by_posterior & ~by_tumor) | plain,
        ("NormalArtifact", "by the posterior"): (state == "artifact").to_numpy(),
        **{("ThinNormal", reason): rows & ~(by_posterior | plain | in_population) for reason, rows in in_doubt.items()},
    }
    return [Failure(name, rows & candidate, reason) for (name, reason), rows in failures.items()]


def _unlisted_contigs(evidence: Evidence, panels: Panels) -> list[str]:
    """A panel of artifacts does not make up for a germline resource, but it may stand in for one."""
    if evidence.scan["files"]["germline_resource"]:
        lacking = evidence.scan.get("unlisted_contigs", [])
        return [name for name in lacking if not panels.inherited or name in panels.unlisted_contigs]
    return panels.unlisted_contigs if panels else []


@dataclass(frozen=True)
class Origins:
    table: pd.DataFrame  # a row per real allele: the posterior's columns, and whether a lost haplotype hides it
    traits: SampleTraits
    panels: Panels

    def added_to(self, calls: pd.DataFrame) -> pd.DataFrame:
        """Any of the rows, in order, with ORIGINS and the FLAGS that follow from them."""
        traits, in_doubt = self.traits, {}
        own = self.table.loc[calls.index.min() : calls.index.max()] if len(calls) else self.table[:0]
        by_tumor = np.full(len(calls), True)  # where the tumor's evidence and the resources decide
        if traits.pair:
            by_tumor, hidden = (
                own[name].reindex(calls.index, fill_value=False).to_numpy() for name in ("thin_normal", "hidden")
            )
            no_resource = calls["chrom"].isin(traits.unlisted_contigs).to_numpy() | (not traits.has_resource)
            in_doubt[f"under {THIN_NORMAL} molecules"] = (
                by_tumor & no_resource & (calls["normal_spanning"] < THIN_NORMAL)
            )
            in_doubt["the normal has lost a haplotype"] = hidden & (traits.pair.state != DIFFERENT)
        origins = own.reindex(calls.index, columns=list(ORIGINS.columns)).assign(by_tumor=by_tumor)
        flags = flagged(calls, _failures(calls, origins["state"], by_tumor, self.panels, in_doubt))
        return (SCORED + WHOLES + ORIGINS).of(calls.assign(**origins, **flags))

    def kept_as_somatic(self, under_thin_normal: bool = False) -> float:
        return kept_as_somatic(self.table[self.table["thin_normal"]] if under_thin_normal else self.table)


def decide_origin(
    real: pd.DataFrame, evidence: Evidence, panels: Panels, settings: ClassifySettings, callable_bases: int
) -> Origins:
    """From `real_alleles` of the whole sample."""
    sites = evidence.read("sites")
    pa.default_memory_pool().release_unused()  # half a gigabyte, on a genome
    bins, pair, hidden = evidence.read("bins"), None, np.zeros(len(real), bool)
    if evidence.paired:
        pair = checked_pair(evidence, sites, bins, real, settings.allow_mismatch)
        hidden = hidden_from_normal(real, pair)
        real = real.assign(**{name: real[name] * ~hidden for name in ("normal_alt", "normal_depth")})
        sites, bins = without_doubtful_normal(sites, "pos", pair), without_doubtful_normal(bins, "start", pair)
    if settings.segmentation:
        segmentation = stored_segmentation(settings.segmentation, evidence, settings.sex)
    else:
        segmentation = segment_genome(sites, bins, evidence.scan["contigs"], settings.sex)
    profile = fit_profile(segmentation, real, settings.purity)
    contamination = estimate_contamination(sites)
    del sites, bins
    origin = judge_origin(
        real,
        profile,
        platform=evidence.platform,
        callable_bases=callable_bases,
        paired=evidence.paired,
        threads=evidence.threads,
    )
    has_resource = bool(evidence.scan["files"]["germline_resource"] or panels)
    unlisted = _unlisted_contigs(evidence, panels)
    traits = SampleTraits(profile, contamination, origin.tumor_in_normal, pair, has_resource, unlisted)
    return Origins(origin.table.assign(hidden=hidden), traits, panels)
