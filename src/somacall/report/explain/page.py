"""An explanation as text and as one HTML page."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from somacall.report import markup
from somacall.report.reads import drawing

_WIDTH = 120
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2933; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
h1 { font-size: 1.4rem; } h2 { font-size: 1.15rem; margin: 2rem 0 0.4rem; }
.answer { font-size: 1.2rem; padding: 0.8rem 1rem; background: #eef4fb; border-left: 4px solid #1d4ed8; }
.note { padding: 0.3rem 1rem; background: #fdf6e3; border-left: 4px solid #d97706; }
.rows { max-height: none; } th { background: #f1f4f7; } td { border-top: 1px solid #e1e6eb; }
"""


@dataclass(frozen=True)
class Section:
    title: str
    text: Sequence[str] = ()
    rows: Sequence[dict[str, Any]] = ()
    picture: str = ""  # HTML
    folded: bool = False  # closed on the page, and left out of the text


@dataclass(frozen=True)
class Explanation:
    title: str
    answer: str
    notes: list[str]
    sections: list[Section] = field(default_factory=list)

    def text(self) -> str:
        blocks = [self.answer, *(textwrap.fill(f"Note: {note}", _WIDTH) for note in self.notes)]
        for section in self.sections:
            if (section.text or section.rows) and not section.folded:
                lines = [*(textwrap.fill(text, _WIDTH) for text in section.text), *_aligned(section.rows)]
                blocks.append("\n".join([section.title, "-" * len(section.title), *lines]))
        return "\n\n".join(blocks) + "\n"

    def html(self) -> str:
        parts = [f"<h1>{escape(self.title)}</h1>", f'<p class="answer">{escape(self.answer)}</p>']
        parts += [f'<p class="note">{escape(note)}</p>' for note in self.notes]
        for section in self.sections:
            body = "".join(map(markup.paragraph, section.text)) + markup.table(section.rows)
            body += section.picture
            if body:
                parts.append(
                    markup.folded(section.title, body) if section.folded else f"<h2>{escape(section.title)}</h2>{body}"
                )
        return markup.page(self.title, parts, [drawing.STYLE], _STYLE)


def _aligned(rows: Sequence[dict[str, Any]]) -> list[str]:
    cells = markup.cells(rows)
    lines = [list(cells.columns), *cells.to_numpy().tolist()] if len(cells) else []
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
