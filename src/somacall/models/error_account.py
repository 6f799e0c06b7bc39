"""What an error model found, in the terms of a lab: damage, stutter, base qualities and motifs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from somacall.evidence import error_classes as classes
from somacall.evidence.error_counts import ErrorCounts
from somacall.models.count_odds import ErrorModel
from somacall.models.odds import expit
from somacall.models.substitution_rates import STATED, in_read_direction

_BASES = "ACGT"
_DAMAGE = {"formalin": (1, 3), "oxidation": (2, 3)}  # the base and what read 1 shows; read 2 shows their complements
_NOTABLE_DAMAGE, _NOTABLE_STUTTER, _OVERSTATED = 5e-4, 0.03, 10
_MOTIF_RATE, _MOTIF_EXCESS, _MOTIF_ERRORS, _MOST_MOTIFS = 0.01, 10, 20, 5
_STUTTER_LENGTHS, _FEWEST_RUNS = (6, 8, 10, 12, 14), 3


def _rounded(rate: float) -> float:
    return float(f"{rate:.3g}")


def _damage(seen: NDArray[np.float64], exposed: NDArray[np.float64], base: int, alt: int) -> float | None:
    """The rate in the pair orientation that damage shows in, beyond the other's. Arrays are by base, alt and read."""
    if not exposed[..., 1].any():
        return None
    harmed, spared = ([base, 3 - base], [alt, 3 - alt], [0, 1]), ([base, 3 - base], [alt, 3 - alt], [1, 0])
    excess = seen[harmed].sum() - seen[spared].sum() * exposed[harmed].sum() / max(exposed[spared].sum(), 1)
    return _rounded(excess / exposed[harmed].sum()) if excess > 4 * np.sqrt(seen[harmed].sum() + 1) else 0.0


def _motifs(model: ErrorModel, exposed: NDArray[np.float64]) -> list[dict[str, Any]]:
    seen, expected = np.moveaxis(model.substitutions.motifs[:, :, 1::2].sum(2), -1, 0)
    rate = seen / np.maximum(exposed, 1)
    notable = (seen >= np.maximum(_MOTIF_ERRORS, _MOTIF_EXCESS * expected)) & (rate >= _MOTIF_RATE)
    worst = sorted(np.argwhere(notable).tolist(), key=lambda place: -rate[tuple(place)])[:_MOST_MOTIFS]
    return [
        {
            "motif": "".join(_BASES[motif >> shift & 3] for shift in (8, 6, 4, 2, 0)),
            "read_as": _BASES[alt],
            "rate": _rounded(rate[motif, alt]),
        }
        for motif, alt in worst
    ]


def describe_errors(cells: NDArray[np.int64], model: ErrorModel, long_reads: bool) -> dict[str, Any]:
    miscalls, bases = in_read_direction(ErrorCounts.of(cells))
    seen, exposed = (part[..., classes.GOOD :].sum((0, 1, 3, 4, 7, 8)) for part in (miscalls, bases))
    by_quality = [part.reshape(-1, classes.QUALITIES).sum(0) for part in (miscalls, bases)]
    losses = [classes.slip_class(1, length, False, -1) for length in _STUTTER_LENGTHS]
    stutter = dict(zip(map(str, _STUTTER_LENGTHS), map(_rounded, expit(model.slips[losses])), strict=True))
    account: dict[str, Any] = {
        "bases": int(bases.sum() / 3),
        "substitution_rate": _rounded(3 * seen.sum() / exposed.sum()) if exposed.any() else None,
        "by_stated_quality": {
            name: _rounded(3 * wrong / total)
            for name, wrong, total in zip(classes.QUALITY_NAMES, *by_quality, strict=True)
            if total
        },
        **{name: _damage(seen, exposed, *change) for name, change in _DAMAGE.items()},
        "stutter": stutter,
        "motifs": _motifs(model, bases[..., classes.GOOD :].sum((6, 7, 8)).reshape(-1, 4)),
    }
    # Damage harms one change or two, so the median change tells of a quality.
    wrong, stated = (part.sum((0, 1, 3, 4, 6, 7))[~np.eye(4, dtype=bool)] for part in (miscalls, bases * STATED))
    overstated = (np.median(wrong / (stated + 1), axis=0)[classes.GOOD :] >= _OVERSTATED).any()
    long_runs = ErrorCounts.of(cells).repeats[classes.repeat_class(1, 8, False) : 2 * classes.LENGTHS].sum()
    found = {
        **{name: (account[name] or 0) >= _NOTABLE_DAMAGE for name in _DAMAGE},
        "PCR stutter": not long_reads and stutter["12"] >= _NOTABLE_STUTTER and long_runs >= _FEWEST_RUNS,
        "overstated base qualities": overstated,
        "motif errors": bool(account["motifs"]) and not overstated,
    }
    return {"found": [name for name, is_found in found.items() if is_found], **account}
