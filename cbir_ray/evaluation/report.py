"""The report: sections of text, plots and tables, in one HTML file that needs no other."""

import base64
import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1c2430; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem }
h2 { margin-top: 2.5rem; border-top: 1px solid #d5dae1; padding-top: 1rem }
p { max-width: 46rem } img { max-width: 100% }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .8rem; text-align: right; border-bottom: 1px solid #d5dae1 }
th:first-child, td:first-child { text-align: left; padding-left: 0 }
"""


class Table(NamedTuple):
    """The first cell of each row names it."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str | float]]

    def as_text(self) -> list[list[str]]:
        return [[_text(cell) for cell in row] for row in self.rows]


class Section(NamedTuple):
    title: str
    method: str
    tables: Sequence[Table] = ()
    plot: bytes | None = None
    """An SVG file."""


class Report(NamedTuple):
    title: str
    summary: str
    sections: Sequence[Section]

    def html(self) -> str:
        return (
            '<!doctype html><html lang="en"><meta charset="utf-8">'
            '<meta name="viewport" content="width=device-width, initial-scale=1">'
            f"<title>{escape(self.title)}</title><style>{_STYLE}</style>"
            f"<h1>{escape(self.title)}</h1><p>{escape(self.summary)}</p>"
            f"{''.join(map(_section, self.sections))}"
            "<p><small>Made by cbir-ray, which is for research and not for diagnosis.</small></p>"
            "</html>\n"
        )


def _text(cell: str | float) -> str:
    if isinstance(cell, str | int):
        return str(cell)
    if math.isnan(cell):
        return "–"
    return f"{cell:.3f}" if abs(cell) <= 1 else f"{cell:.2f}" if cell < 100 else f"{cell:,.0f}"


def _section(section: Section) -> str:
    parts = [f"<h2>{escape(section.title)}</h2><p>{escape(section.method)}</p>"]
    if section.plot:
        source = f"data:image/svg+xml;base64,{base64.b64encode(section.plot).decode()}"
        parts.append(f'<img alt="Plots: {escape(section.title)}" src="{source}">')
    for table in section.tables:
        rows = [_row("th", table.columns), *(_row("td", row) for row in table.as_text())]
        parts.append(f"<table>{''.join(rows)}</table>")
    return "\n".join(parts)


def _row(tag: str, cells: Sequence[str]) -> str:
    return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"
