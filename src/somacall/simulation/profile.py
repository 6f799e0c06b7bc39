"""A chemistry's errors, as fitted to real reads.

Errors come from three sources. Random ones follow the base quality, which is a Markov chain, so they come in
bursts. Systematic ones belong to a site, an allele and a strand. Stutter adds or drops units of a repeat.
The last two also pull down the qualities around them, in right and wrong reads alike: a *dip*.

Reads are ranked by their quality into five *levels*. A *regime* is one level in one part of the read, such as the
last fifth of the cycles, and has its own chain.
"""

import json
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.errors import InputError
from somacall.simulation.repeats import FAMILIES, LENGTH_EDGES

FORMAT_VERSION = 1
Table = NDArray[np.float64]

SUBSTITUTED, DELETED, INSERTED = range(3)
QUALITIES = 94
TAIL = 2  # the quality with which Illumina marks the failed end of a read
LEVEL_SHARES = np.array([0.05, 0.15, 0.3, 0.3, 0.2])
SITE_RATES = np.array([0, 0.006, 0.015, 0.035, 0.07, 0.13, 0.22, 0.35, 0.52, 0.72])
STRONG = 0.05  # from this rate on a site has qualities of its own
SIZES = 12

# Quality dips: five kinds of repeat with no error, a deletion or an insertion; then three kinds of
# systematic error, on one strand or on both, with none, a weak or a strong one.
REPEAT_DIPS, DIPS, DIP_REACH, DIP_QUANTILES = 5, 11, 4, 24
TWO_SIDED = 0.03  # from this rate on the better strand

SHIPPED = ("illumina", "novaseq", "hifi", "hifi-sequel", "ont", "ont-dorado")
# The stated quality from each true quality on.
_BINS = {
    "novaseq": {0: 2, 3: 12, 15: 23, 29: 37},
    "nextseq": {0: 2, 3: 9, 18: 24, 29: 40},
    "hiseq": {0: 2, 3: 6, 10: 15, 20: 22, 25: 27, 30: 33, 35: 37, 40: 40},
    "revio": {0: 3, 7: 10, 14: 17, 20: 22, 25: 27, 30: 35, 40: 40},
    "constant": {0: 30},
}


@dataclass(frozen=True, eq=False)
class ErrorProfile:
    platform: str
    credit: str
    read_length: int
    read_length_sd: int
    insert_size: int  # 0: single reads
    insert_sd: int
    junk_ends: float  # share of read ends that are adapter, noise or another locus
    junk_length: float
    clips_tails: bool  # the aligner clipped quality 2 tails
    doubled_bases: float  # share of random insertions that repeat their neighbour
    mapq: Table  # counts of 0 to 60
    level_shares: Table  # of reads, from the worst to the best
    transitions: Table  # (level, part of the read, previous quality or QUALITIES at the start, quality): counts
    errors: Table  # (kind, quality): chance of a random error
    substitutions: Table  # (true base, read base): weights
    gap_sizes: Table  # (deletion or insertion, size - 1): weights
    site_weights: Table  # (kind, rate on the worse strand, rate on the other): chance per allele and strand
    site_contexts: Table  # (kind, strand, trinucleotide, allele): factors of that chance
    site_runs: Table  # (kind, strand, what the allele would extend): more factors
    regime_scale: Table  # (systematic or stutter, level, part of the read): factors of the rates
    stutter: Table  # (deletion or insertion, family, length bin): rate
    stutter_sizes: Table  # (deletion or insertion, run or longer unit, length bin, units - 1): weights
    stutter_spread: Table  # (shared or by strand, length bin): deviation of a repeat's log rate
    dips: Table  # (dip, outcome, strand, offset, quantile): quality
    stated: Table  # (quality): what the file says
    paralogs_per_mb: float = 1
    site_seed: int = 0  # profiles that share it err at the same sites

    def save(self, path: Path) -> None:
        content = {
            field.name: _plain(getattr(self, field.name)) for field in fields(self) if field.name != "transitions"
        }
        # Most steps between qualities never occur, so that table is kept as gaps between cells, and counts.
        cells = np.flatnonzero(self.transitions)
        content["transitions"] = _plain(np.array([np.diff(cells, prepend=0), self.transitions.flat[cells]]))
        lines = (f'"{name}":{json.dumps(value, separators=(",", ":"))}' for name, value in content.items())
        path.write_text(f'{{"format":{FORMAT_VERSION},\n' + ",\n".join(lines) + "}\n", "utf-8")


def _plain(value: object) -> object:
    """Tables as lists, to three digits unless they hold whole numbers."""
    if not isinstance(value, np.ndarray):
        return value
    if (value == value.round()).all():
        return value.astype(int).tolist()
    return np.reshape([float(f"{number:.3g}") for number in value.ravel().tolist()], value.shape).tolist()


_SHAPES = {
    "mapq": (61,),
    "level_shares": LEVEL_SHARES.shape,
    "errors": (3, QUALITIES),
    "substitutions": (4, 4),
    "gap_sizes": (2, SIZES),
    "site_weights": (3, len(SITE_RATES), len(SITE_RATES)),
    "site_contexts": (3, 2, 64, 4),
    "site_runs": (3, 2, 64),
    "stutter": (2, FAMILIES, len(LENGTH_EDGES)),
    "stutter_sizes": (2, 2, len(LENGTH_EDGES), SIZES),
    "stutter_spread": (2, len(LENGTH_EDGES)),
    "dips": (DIPS, 3, 2, 2 * DIP_REACH + 1, DIP_QUANTILES),
    "stated": (QUALITIES,),
}


def _is_sound(profile: ErrorProfile) -> bool:
    """Kernels index these tables unchecked."""
    tables = [value for value in vars(profile).values() if isinstance(value, np.ndarray)]
    return (
        all(getattr(profile, name).shape == shape for name, shape in _SHAPES.items())
        and all(np.isfinite(table).all() and (table >= 0).all() for table in tables)
        and profile.regime_scale.shape[:2] == (2, len(LEVEL_SHARES))
        and all(
            table.sum(axis=-1).all()
            for table in (
                profile.mapq,
                profile.level_shares,
                profile.substitutions,
                profile.gap_sizes,
                profile.stutter_sizes,
            )
        )
        and profile.transitions.sum() > 0
        and profile.platform in ("illumina", "hifi", "ont")
        and profile.read_length > 0
        and max(profile.dips.max(), profile.stated.max()) < QUALITIES
    )


def load_profile(source: str | Path) -> ErrorProfile:
    """One of SHIPPED, or a file that `ErrorProfile.save` wrote."""
    if source == "novaseq":  # derived, not fitted
        return replace(with_qualities(without_tails(load_profile("illumina")), "novaseq"), read_length=150)
    path = Path(__file__).with_name("profiles") / f"{source}.json" if source in SHIPPED else Path(source)
    remedy = f"Name one of {', '.join(SHIPPED)}, or the profile.json that --errors-from wrote"
    try:
        content = json.loads(path.read_text("utf-8-sig"))
        if content.pop("format") > FORMAT_VERSION:
            raise InputError(path, "written by a newer somacall", "Update somacall, or fit the profile again")
        values: dict[str, Any] = {k: np.array(v, float) if type(v) is list else v for k, v in content.items()}
        gaps, counts = values["transitions"]
        values["transitions"] = np.zeros((*values["regime_scale"].shape[1:], QUALITIES + 1, QUALITIES))
        values["transitions"].flat[gaps.cumsum().astype(int)] = counts
        profile = ErrorProfile(**values)
        if _is_sound(profile):
            return profile
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        pass
    raise InputError(source, "not an error profile", remedy)


def without_tails(profile: ErrorProfile) -> ErrorProfile:
    """Instruments since the HiSeq 2500 no longer give up on the end of a read."""
    steps = profile.transitions.copy()
    steps[..., TAIL, :] = steps[..., TAIL] = 0
    return replace(profile, transitions=steps, dips=profile.dips.clip(TAIL + 1), clips_tails=False)


def with_qualities(profile: ErrorProfile, binning: str) -> ErrorProfile:
    edges, values = np.transpose(list(_BINS[binning].items()))
    return replace(profile, stated=values[np.digitize(profile.stated, edges) - 1].astype(float))


def with_stutter(profile: ErrorProfile, factor: float) -> ErrorProfile:
    """As after `factor` times the cycles of PCR: the odds of a slip grow by it."""
    rate = profile.stutter.clip(max=1)
    return profile if factor == 1 else replace(profile, stutter=rate * factor / (1 + rate * (factor - 1)))


def for_assay(profile: ErrorProfile, assay: str) -> ErrorProfile:
    """Targeted libraries have shorter fragments, so that mates overlap."""
    if assay == "wgs":
        return profile
    if profile.platform == "illumina":
        return replace(profile, insert_size=min(profile.insert_size, 200), insert_sd=55)
    return replace(profile, read_length=3000, read_length_sd=800)
