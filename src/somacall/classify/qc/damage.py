"""Are there more errors, or more calls, than a sound library of a tumor has?"""

from typing import Any

import pandas as pd

from somacall.classify import thresholds as limit
from somacall.classify.qc.findings import Findings, graded
from somacall.formats.kinds import length_change, slips

_DAMAGE = {
    "formalin": ("formalin damage (FFPE)", "cytosines are read as T"),
    "oxidation": ("oxidation (8-oxoG)", "guanines are read as T"),
}
_SUBSTITUTIONS = {"oxidation": 0, "formalin": 2}  # C>A and C>T, as `substitution` numbers them
_MOSTLY, _LOW_FRACTION = 0.7, 0.1


def error_load(errors: dict[str, Any] | None, platform: str, is_normal: bool) -> Findings:
    """QUAL allows for these errors, at the cost of sensitivity. A normal's cost less, so they only warn."""
    if not errors:
        return
    whose, (warn, fail) = "the normal's" if is_normal else "the tumor's", limit.DAMAGE_LIMITS
    for name, (title, effect) in _DAMAGE.items():
        rate = errors[name] or 0
        reason = f"{title}: {rate:.1%} of {whose} {effect}, which hides such mutations at low VAF"
        yield from graded(rate >= warn, rate >= fail and not is_normal, reason)
    warn, fail = limit.ERROR_RATE_LIMITS[platform]
    rate, found = errors["substitution_rate"] or 0, " and ".join(errors["found"])
    reason = f"{rate:.1%} of {whose} bases from Q20 are wrong" + f"; it looks like {found}" * bool(found)
    yield from graded(rate >= warn, rate >= fail and not is_normal, reason)


def _damage_in(passed: pd.DataFrame) -> str | None:
    """What the calls look like, if most are of one kind and at a low fraction."""
    low, length = passed["alt_count"] < _LOW_FRACTION * passed["depth"], length_change(passed)
    kinds = {
        **{_DAMAGE[name][0]: (length == 0) & (passed["substitution"] == code) for name, code in _SUBSTITUTIONS.items()},
        "slippage in repeats": slips(length, passed["repeat_copies"]),
    }
    return next((name for name, rows in kinds.items() if (rows & low).mean() >= _MOSTLY), None)


def _likeness(passed: pd.DataFrame, errors: dict[str, Any] | None) -> str:
    fraction = passed["alt_count"] / passed["depth"]
    signs = {
        "another person's DNA, as the resource lists most": passed["listed"].mean() >= 0.5,
        "germline variants, or another species or reference": (fraction >= 0.35).mean() >= _MOSTLY,
        " and ".join(errors["found"] if errors else ()): True,
    }
    unknown = "errors of the library or another person's DNA"
    return next((name for name, holds in signs.items() if name and holds), unknown)


def call_load(passed: pd.DataFrame, bases: int, errors: dict[str, Any] | None) -> Findings:
    """A panel aims at places that mutate, so the first few calls are never too many."""
    if len(passed) <= limit.FEW_CALLS:
        return
    excess, damage = 1e6 * (len(passed) - limit.FEW_CALLS) / bases, _damage_in(passed)
    warn, fail = limit.DAMAGE_CALL_LIMITS if damage else limit.CALL_LIMITS
    counted = f"{len(passed)} calls, {1e6 * len(passed) / bases:.0f} a Mb, are more than a tumor explains"
    yield from graded(
        excess >= warn, excess >= fail, f"{counted}; they look like {damage or _likeness(passed, errors)}"
    )
