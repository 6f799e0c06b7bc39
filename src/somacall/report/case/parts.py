"""The pieces of the case page. Whatever goes in as text stays text."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

import pandas as pd

from somacall.report import markup


def section(title: str, *parts: str) -> str:
    return f"<section><h2>{escape(title)}</h2>{''.join(parts)}</section>"


def subtitle(title: str) -> str:
    return f"<h3>{escape(title)}</h3>"


def remark(text: str) -> str:
    """How to read what stands beside it."""
    return f'<p class="remark">{escape(text)}</p>'


def missing(text: str) -> str:
    """What the page does not show, which a reader must not overlook."""
    return f'<p class="missing">{escape(text)}</p>'


def cut(shown: int, total: int, what: str, file: str) -> str:
    """Nothing is left out without a word."""
    return missing(f"{total - shown:,} of these {total:,} {what} are not shown. {file} has all.") * (shown < total)


def facts(values: Mapping[str, Any], kind: str = "facts") -> str:
    """Those that are None do not apply."""
    items = (
        f"<div><dt>{escape(name)}</dt><dd>{escape(markup.shown(value))}</dd></div>"
        for name, value in values.items()
        if value is not None
    )
    return f'<dl class="{kind}">{"".join(items)}</dl>'


def table(rows: Iterable[Mapping[str, Any]]) -> str:
    """Without the columns that no row fills."""
    cells = markup.cells(rows)
    return markup.table(cells.loc[:, (cells != "").any()])


def percent(share: Any, otherwise: str = "") -> str:
    """Never 0% for a little, nor 100% for nearly all."""
    if pd.isna(share):
        return otherwise
    if share in (0, 1):
        return f"{share:.0%}"
    if not 0.0001 <= share <= 0.999:
        return "<0.01%" if share < 0.5 else ">99.9%"
    return f"{share:.2%}" if share < 0.01 else f"{share:.1%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def sentence(text: str) -> str:
    return f"{text[:1].upper()}{text[1:].rstrip('.')}."
