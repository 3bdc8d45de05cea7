"""The page around a report's sections. It has no script, and its policy lets the browser fetch nothing."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from srlc.grammar.files import replacing
from srlc.notebook import Panel, cell_text
from srlc.reporting.charts import Chart

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1f2933; background: #fff; max-width: 66em; margin: 2em auto;
       padding: 0 1.5em; }
h1 { font-size: 1.6em; margin-bottom: .3em; overflow-wrap: anywhere; }
h2 { font-size: 1.15em; margin: 1.6em 0 .4em; padding-bottom: .2em; border-bottom: 2px solid #2b6cb0; }
p { margin: .4em 0; overflow-wrap: anywhere; }
small, dt { color: #616e7c; }
nav a { color: #2b6cb0; margin-right: 1em; text-decoration: none; }
dl { display: flex; flex-wrap: wrap; gap: .6em; }
dl div { background: #f0f4f8; border-radius: 6px; padding: .5em 1em; }
dd { margin: 0; font-size: 1.2em; font-weight: 600; }
table { border-collapse: collapse; margin: .4em 0; }
th, td { padding: .25em .7em; border-bottom: 1px solid #e4e7eb; vertical-align: top; }
td { font: 13px/1.5 ui-monospace, monospace; }
td[style*=right] { white-space: nowrap; }
td[style*=left] { overflow-wrap: anywhere; min-width: 5em; }
img { max-width: 100%; vertical-align: top; }
summary { cursor: pointer; font: 13px/2 ui-monospace, monospace; overflow-wrap: anywhere; }
details > div { padding: 0 0 .6em 1.2em; }
"""


@dataclass(frozen=True)
class Folded:
    """Panels that open at a click."""

    summary: str
    panels: Sequence[Panel]
    is_open: bool = False

    def html(self) -> str:
        inside = "".join(panel.html() for panel in self.panels)
        return f"<details{' open' * self.is_open}><summary>{escape(self.summary)}</summary>{inside}</details>"


@dataclass(frozen=True)
class Section:
    title: str
    parts: Sequence[Panel | Chart | Folded]


def write_page(path: Path, title: str, figures: Mapping[str, object], sections: Iterable[Section]) -> None:
    """`figures` stand at the top. A section with no parts is left out."""
    shown = list(enumerate(section for section in sections if section.parts))
    lines = [
        '<!doctype html><html lang="en"><head><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width"><link rel="icon" href="data:,">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style></head><body><h1>{escape(title)}</h1><nav>",
        *(f'<a href="#section{number}">{escape(section.title)}</a>' for number, section in shown),
        "</nav><dl>",
        *(f"<div><dt>{escape(name)}</dt><dd>{escape(cell_text(value))}</dd></div>" for name, value in figures.items()),
        "</dl>",
    ]
    for number, section in shown:
        lines += [f'<h2 id="section{number}">{escape(section.title)}</h2>', *(part.html() for part in section.parts)]
    with replacing(path) as draft:
        draft.write_text("\n".join([*lines, "</body></html>\n"]), encoding="utf-8")
