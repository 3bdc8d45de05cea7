"""Tables as HTML, for notebooks and reports. All text is escaped here."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

from srlc.grammar.diagnostics import plural
from srlc.text import text_table

if TYPE_CHECKING:
    from srlc.evaluation import Scores
    from srlc.interface import Result

_ROWS_SHOWN = 20
_HEADINGS = {"acll": "ACLL", "auc_roc": "AUC-ROC", "auc_pr": "AUC-PR"}
_NUMBER = re.compile(r"[-+]?[0-9][0-9,.e+%-]*|-|")


@dataclass(frozen=True)
class Panel:
    """A table with a line above it and one below."""

    title: str
    headings: Sequence[str] = ()
    rows: Sequence[Sequence[object]] = ()
    note: str = ""
    level: int = 0  # of indentation

    def __str__(self) -> str:
        table = text_table(self.headings, self.rows) if self.rows else ""
        return "\n".join(filter(None, [self.title, table, self.note]))

    def html(self) -> str:
        title = f"<p><strong>{escape(self.title)}</strong></p>" if self.title else ""
        note = f"<p><small>{escape(self.note)}</small></p>" if self.note else ""
        return f'<div style="margin-left:{2 * self.level}em">{title}{self._table() if self.rows else ""}{note}</div>'

    def _table(self) -> str:
        cells = [[cell_text(cell) for cell in row] for row in self.rows]
        sides = ["right" if all(map(_NUMBER.fullmatch, column)) else "left" for column in zip(*cells, strict=True)]

        def line(tag: str, texts: Iterable[str]) -> str:
            pairs = zip(texts, sides, strict=True)
            return f"<tr>{''.join(f'<{tag} style=text-align:{side}>{escape(t)}</{tag}>' for t, side in pairs)}</tr>"

        body = "".join(line("td", row) for row in cells)
        return f"<table><thead>{line('th', self.headings)}</thead><tbody>{body}</tbody></table>"


def cell_text(cell: object) -> str:
    if isinstance(cell, float):
        return f"{cell:,.0f}" if abs(cell) >= 1e4 else "-" if math.isnan(cell) else f"{cell:.4g}"
    return "" if cell is None else f"{cell:,}" if isinstance(cell, int) else str(cell)


def as_html(panels: Iterable[Panel]) -> str:
    """The classes stop notebooks from reading `$` in a constant as mathematics."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(panel.html() for panel in panels)}</div>'


def rule_panels(summary: Mapping[str, Any]) -> Iterator[Panel]:
    """From the summary of a model or a program."""
    rules = summary["rules"]
    names = [
        name for name in ("line", "target", "weight", "potentials", "counts", "text") if rules and name in rules[0]
    ]
    headings = ["rule" if name == "text" else name for name in names]
    predicates = ", ".join(f"{predicate['name']}/{predicate['arity']}" for predicate in summary["predicates"])
    rows = [[rule[name] for name in names] for rule in rules]
    yield Panel(f"{summary['language'].upper()} model", headings, rows, f"Predicates: {predicates}")


def score_panel(scores: Scores, protocol: str) -> Panel:
    named = {f"fold {number}": metrics for number, metrics in enumerate(scores.folds, start=1)}
    named |= {"model": scores.metrics, "baseline": scores.baseline}
    rows = [
        [name, *(_figure(metrics.get(key, math.nan)) for key in scores.metrics)]
        for name, metrics in named.items()
        if metrics
    ]
    title = ", ".join(filter(None, [f"{scores.predicate}: {plural(scores.count, 'label')}", protocol]))
    return Panel(title, ["", *(_HEADINGS.get(metric, metric) for metric in scores.metrics)], rows)


def _figure(value: float) -> str:
    return "-" if math.isnan(value) else f"{value:.4f}"


def result_panels(result: Result) -> Iterator[Panel]:
    if result.status == "infeasible":
        yield Panel(result.status, note=str(result.problem))
        return
    for key, table in result.tables.items():
        rows = [(*row[:-1], f"{row[-1]:.4f}") for row in result.rows(key, _ROWS_SHOWN)]
        note = f"... and {len(table) - len(rows):,} more" if len(rows) < len(table) else ""
        yield Panel(key, [*(column.name for column in table.columns), "value"], rows, note)
    yield Panel("", note=result.headline().partition("\n")[0])
