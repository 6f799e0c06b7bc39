"""The pieces of HTML that the pages are made of. Whatever goes in as text stays text."""

from base64 import b64encode
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import quote

import numpy as np
import pandas as pd

STYLE = Path(__file__).with_name("tables.css")
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
Rows: TypeAlias = pd.DataFrame | Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Link:
    """A table's cell that leads to a file."""

    text: str
    path: str


def shown(value: Any) -> str:
    """A value as a table shows it."""
    if isinstance(value, list | tuple):
        return ", ".join(map(shown, value))
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if isinstance(value, int | np.integer):
        return f"{value:,}"
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if abs(float(value)) >= 1000 else f"{value + 0.0:.4g}"
    return str(value)


def _as_html(value: Any) -> str:
    return (
        f'<a href="{quote(value.path)}">{escape(value.text)}</a>' if isinstance(value, Link) else escape(shown(value))
    )


def cells(rows: Rows, spell: Callable[[Any], str] = shown) -> pd.DataFrame:
    """The rows as text. Read as objects, so that a gap does not turn a column's counts into floats."""
    return (rows if isinstance(rows, pd.DataFrame) else pd.DataFrame(list(rows), dtype=object)).map(spell)


def table(rows: Rows) -> str:
    text = cells(rows, _as_html)
    if text.empty:
        return ""
    head = "".join(f"<th>{escape(str(name))}</th>" for name in text.columns)
    body = "".join(f"<tr>{''.join(f'<td>{cell}</td>' for cell in row)}</tr>" for row in text.to_numpy())
    return f'<div class="rows"><table class="table table-sm"><thead><tr>{head}</tr></thead>{body}</table></div>'


def paragraph(text: str) -> str:
    return f"<p>{escape(text)}</p>"


def picture(png: bytes, title: str) -> str:
    return f'<img class="picture" alt="{escape(title)}" src="data:image/png;base64,{b64encode(png).decode()}">'


def page(title: str, parts: Iterable[str], styles: Iterable[Path], own_style: str = "") -> str:
    """A whole page. Its policy lets a browser load nothing from elsewhere and run no script."""
    style = "".join(path.read_text("utf-8") for path in (STYLE, *styles)) + own_style
    head = (
        '<meta charset="utf-8"><meta name="viewport" content="width=device-width">'
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'
        f"<title>{escape(title)}</title><style>{style}</style>"
    )
    return "\n".join(['<!doctype html><html lang="en">', f"<head>{head}</head><body>", *parts, "</body></html>\n"])


def folded(title: str, content: str, opened: bool = False) -> str:
    return f"<details{' open' * opened}><summary>{escape(title)}</summary>{content}</details>" if content else ""
