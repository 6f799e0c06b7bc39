"""Stacks of reads as inline SVG, which is small, prints sharply and needs no plotting library."""

from collections import defaultdict
from collections.abc import Iterator
from html import escape
from itertools import groupby
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from somacall.evidence.fragments import ALT, DISPUTED, OTHER, REF
from somacall.report.reads import stacks
from somacall.report.reads.stacks import BASE, COLUMNS, FAINT, DrawnReads, Frame, Stacks

STYLE = Path(__file__).with_name("reads.css")
_CELL, _ROW, _LINE = 7, 4, 11  # a cell's width and height, and a line of text
_LABELS, _GUTTER = 68, 12
_PANEL = _LABELS + _CELL * COLUMNS + _GUTTER
_GROUPS = {ALT: "allele", DISPUTED: "disputed", OTHER: "other", REF: "reference"}
_LETTERS = "ACGTN"
_SPELLED = {stacks.SAME: " ", stacks.DELETED: "-", stacks.PADDING: "-", **dict(enumerate(_LETTERS, BASE))}
_CLASSES = {
    stacks.DELETED: "deleted", stacks.CLIPPED: "clipped", stacks.PADDING: "padding",
    **{BASE + rank: letter for rank, letter in enumerate(_LETTERS)},
    **{FAINT + rank: f"{letter} faint" for rank, letter in enumerate(_LETTERS)},
}  # fmt: skip
_KEYS = {
    "forward": "forward read", "reverse": "reverse read", **{letter: letter for letter in _LETTERS},
    "T faint": f"base quality under {stacks.LOW_QUALITY}", "deleted": "deletion", "clipped": "soft clip",
}  # fmt: skip


def _text(x: float, y: int, text: str, kind: str = "") -> str:
    return f'<text x="{x:g}" y="{y}" class="{kind}">{escape(text)}</text>'


def _sequence(cells: NDArray[np.uint8], y: int) -> Iterator[str]:
    """Each letter is placed by itself, so that it stands over its column in any font."""
    letters = [_SPELLED[cell] for cell in cells.tolist()]
    for letter in sorted(set(letters) - {" "}):
        places = [str(_CELL * column + 1) for column, own in enumerate(letters) if own == letter]
        yield f'<text x="{" ".join(places)}" y="{y}" class="letter {letter}">{letter * len(places)}</text>'


def _rows(stack: DrawnReads, top: int, always: tuple[int, ...]) -> tuple[list[str], int]:
    """The reads with their labels, and where they end. The groups `always` are labelled even if empty."""
    strokes, labels, y = defaultdict(list), [], top
    for allele, name in _GROUPS.items():
        first, rows = y, np.flatnonzero(stack.drawn["allele"] == allele)
        if not len(rows) and allele not in always:
            continue
        for row in rows:
            column, strand = 0, "reverse" if stack.drawn["reverse"][row] else "forward"
            for cell, run in groupby(stack.cells[row].tolist()):
                width = len(list(run))
                if cell != stacks.UNCOVERED:
                    strokes[_CLASSES.get(cell, strand)].append(f"M{_CELL * column} {y + 2}h{_CELL * width}")
                column += width
            strokes["inserted"] += [f"M{_CELL * at - 1} {y + 2}h2" for at in np.flatnonzero(stack.insertions[row])]
            if (haplotype := stack.drawn["haplotype"][row]) in (1, 2):
                strokes[f"haplotype{haplotype}"].append(f"M-5 {y + 2}h3")
            y += _ROW
        total = int((stack.fragments["allele"] == allele).sum())
        lines = [name, f"{total:,}", *[f"({len(rows)} drawn)"] * (len(rows) < total)]
        labels += [_text(-8, first + 8 + _LINE * number, line, "label") for number, line in enumerate(lines)]
        y = max(y, first + _LINE * len(lines)) + 5
    order = sorted(strokes, key=lambda kind: kind == "inserted")
    return [*(f'<path class="{kind}" d="{"".join(strokes[kind])}"/>' for kind in order if strokes[kind]), *labels], y


def _marks(frame: Frame, top: int, bottom: int) -> Iterator[str]:
    own = np.flatnonzero(frame.own)
    yield f'<path class="edge" d="M{_CELL * own[0]} {top}V{bottom}M{_CELL * (own[-1] + 1)} {top}V{bottom}"/>'
    for column in (np.flatnonzero(np.diff(frame.offsets) > 1) + 1).tolist():
        left_out = frame.offsets[column] - frame.offsets[column - 1] - 1
        yield f'<path class="cut" d="M{_CELL * column} {top}V{bottom}"/>'
        yield _text(_CELL * column, top - 3, f"{left_out:,} of the allele's bases not drawn", "middle")


def _panel(frame: Frame, role: str, stack: DrawnReads) -> tuple[str, int]:
    parts = [_text(-_LABELS, _LINE, role.capitalize(), "title")]
    parts += [_text(-8, 2 * _LINE + 4, "REF", "label"), *_sequence(frame.reference, 2 * _LINE + 4)]
    if has_allele := (frame.allele != stacks.SAME).any():
        parts += [_text(-8, 3 * _LINE + 4, "ALT", "label"), *_sequence(frame.allele, 3 * _LINE + 4)]
    rows, bottom = _rows(stack, 3 * _LINE + 8, (ALT, REF) if has_allele else (REF,))
    return "".join([*parts, *rows, *_marks(frame, _LINE + 4, bottom - 4)]), bottom


def draw_reads(seen: Stacks, title: str) -> str:
    """The tumor, and beside it any normal: a row for each molecule, with its differences from the reference."""
    panels = [_panel(seen.frame, role, stack) for role, stack in seen.by_role.items()]
    body = "".join(
        f'<g transform="translate({number * _PANEL + _LABELS})">{panel}</g>' for number, (panel, _) in enumerate(panels)
    )
    box = f"0 0 {_PANEL * len(panels)} {max(height for _, height in panels)}"
    label = escape(title)
    return f'<svg class="reads of{len(panels)}" viewBox="{box}" role="img" aria-label="{label}">{body}</svg>'


def legend() -> str:
    """What the pictures of a page show. It stands once."""

    def key(paths: str, meaning: str) -> str:
        return f'<span><svg class="reads key" viewBox="0 0 8 5">{paths}</svg> {meaning}</span>'

    keys = [key(f'<path class="{kind}" d="M0 2.5h8"/>', meaning) for kind, meaning in _KEYS.items()]
    keys.append(key('<path class="inserted" d="M3 2.5h2"/>', "another insertion"))
    keys.append(key('<path class="haplotype1" d="M0 2.5h3"/><path class="haplotype2" d="M5 2.5h3"/>', "haplotypes"))
    return (
        f'<p class="legend">{" ".join(keys)}<br>A row is one molecule, as somacall realigned it. Mates that overlap '
        "take the strand of the leftmost. A label gives the full count; a large group is sampled evenly. "
        "<i>Other</i> is another allele. <i>Disputed</i> molecules do not count: their mates disagree, or their end "
        "is chimeric.</p>"
    )
