"""What a check that did not pass has to say."""

from collections.abc import Iterator, Sequence

from somacall.formats.chemistry import Finding

STATES = ("pass", "warn", "fail")
_MOST_NAMED = 5


Findings = Iterator[Finding]


def graded(warn: bool, fail: bool, reason: str) -> Findings:
    if warn or fail:
        yield {"state": "fail" if fail else "warn", "reason": reason}


def named(items: Sequence[str]) -> str:
    return ", ".join(items[:_MOST_NAMED]) + (f" and {len(items) - _MOST_NAMED} more" if items[_MOST_NAMED:] else "")
