"""Profiles drawn widely around the fitted ones, so that a model does not learn one run of one instrument."""

from dataclasses import replace

import numpy as np

from somacall.simulation.profile import (
    QUALITIES,
    TAIL,
    ErrorProfile,
    Table,
    load_profile,
    with_qualities,
    without_tails,
)

_BINNINGS: dict[str, dict[str, float]] = {
    "illumina": {"": 0.52, "novaseq": 0.25, "nextseq": 0.08, "hiseq": 0.11, "constant": 0.04},
    "hifi": {"": 0.6, "revio": 0.4},
    "ont": {"": 1},
}
_FITTED = {"illumina": ["illumina"], "hifi": ["hifi", "hifi", "hifi-sequel"], "ont": ["ont", "ont-dorado"]}


def between(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _jitter(table: Table, spread: float, rng: np.random.Generator) -> Table:
    return table * rng.lognormal(-(spread**2) / 2, spread, table.shape)


def _restated(profile: ErrorProfile, rng: np.random.Generator) -> ErrorProfile:
    """Qualities shifted, stretched, capped, binned, or one for all bases as some archives keep them."""
    true = np.arange(float(QUALITIES))
    cap = rng.choice([40, 50, 93], p=[0.15, 0.35, 0.5]) if profile.platform == "ont" else QUALITIES - 1
    shifted = np.round(true * rng.uniform(0.88, 1.12) + rng.normal(0, 2)).clip(TAIL + 1, cap)
    profile = replace(profile, stated=np.where(true > TAIL, shifted, true))
    choices = _BINNINGS[profile.platform]
    binning = str(rng.choice(list(choices), p=list(choices.values())))
    return with_qualities(profile, binning) if binning else profile


def _hidden(dips: Table, share: float) -> Table:
    """Move the qualities of errors this far towards those of right reads at the same sites."""
    return (dips + share * (dips[:, :1] - dips)).round().clip(1, QUALITIES - 1)


def _short_read_library(profile: ErrorProfile, rng: np.random.Generator) -> ErrorProfile:
    if rng.random() < 0.55:
        profile = without_tails(profile)
    length = int(rng.choice([76, 100, 101, 125, 150, 151, 250], p=[0.07, 0.15, 0.2, 0.08, 0.25, 0.2, 0.05]))
    insert = int(between(rng, 1.2 * length, 550)) if rng.random() < 0.96 else 0
    unique = np.r_[profile.mapq[:60] * between(rng, 0.05, 1.5), profile.mapq[60]]
    # PCR multiplies stutter most in short and middling repeats, which are nearly clean without it.
    cycles = between(rng, 0.25, 8)
    stutter = profile.stutter * cycles / (1 + profile.stutter * cycles / 0.45)
    return replace(
        profile, read_length=length, insert_size=insert, insert_sd=int(insert * rng.uniform(0.1, 0.3)), mapq=unique,
        clips_tails=profile.clips_tails and rng.random() < 0.4, stutter=stutter,
    )  # fmt: skip


def _long_read_library(profile: ErrorProfile, rng: np.random.Generator) -> ErrorProfile:
    nanopore = profile.platform == "ont"
    length = int(between(rng, 3000 if nanopore else 7000, 30_000 if nanopore else 20_000))
    spread = rng.uniform(0.5, 0.9) if nanopore else rng.uniform(0.12, 0.35)
    stutter = profile.stutter * between(rng, 0.55, 1.7)
    return replace(profile, read_length=length, read_length_sd=int(length * spread), stutter=stutter)


def draw_profile(platform: str, seed: int) -> ErrorProfile:
    rng = np.random.default_rng([seed, *platform.encode()])
    profile = load_profile(str(rng.choice(_FITTED[platform])))
    profile = (_short_read_library if platform == "illumina" else _long_read_library)(profile, rng)
    by_kind = np.array([between(rng, 0.6, 1.6) for _ in range(3)])
    # Some of the errors that stated qualities do not foresee, as from PCR.
    unforeseen = np.array([[between(rng, 1e-5, 6e-4)], [0], [0]])
    return replace(
        _restated(profile, rng),
        errors=(profile.errors * by_kind[:, None] * between(rng, 0.55, 1.7) + unforeseen).clip(max=0.3),
        level_shares=profile.level_shares * np.exp(rng.uniform(-0.4, 0.8) * np.arange(len(profile.level_shares))),
        substitutions=_jitter(profile.substitutions, 0.5, rng),
        site_weights=_jitter(profile.site_weights, 0.6, rng) * by_kind[:, None, None] * between(rng, 0.4, 2),
        site_contexts=_jitter(profile.site_contexts ** rng.uniform(0.6, 1), 0.6, rng),
        dips=_hidden(profile.dips, rng.uniform(-0.1, 0.45)),
        stutter=_jitter(profile.stutter, 0.2, rng),
        stutter_spread=profile.stutter_spread * rng.uniform(0.85, 1.5),
        junk_ends=min(max(profile.junk_ends, 0.005) * between(rng, 0.3, 3), 1),
        paralogs_per_mb=between(rng, 1, 20) if platform == "illumina" else between(rng, 0.2, 2),
        site_seed=seed + 1,
    )
