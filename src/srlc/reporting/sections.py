"""The sections that both languages have."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from srlc.compiler.facts.store import Constants, Table
from srlc.evaluation import Scores
from srlc.fingerprints import was_fitted_on
from srlc.interface import Model, Result
from srlc.notebook import Panel, score_panel
from srlc.reporting import charts
from srlc.reporting.page import Folded, Section
from srlc.runtime.field import Floats

MOST_ROWS = 200  # of any table
_MISTAKES = 10
_MOST_CHARTS = 12


def training_note(marks: str, predicate: str, labels: Table, constants: Constants) -> str:
    """A caution, if `marks` show that the model was fitted on `labels`."""
    is_flattered = was_fitted_on(marks, predicate, labels, constants)
    return "The model was fitted on these labels, which flatters it." if is_flattered else ""


def title_of(model: Model) -> str:
    return model.path.name if model.path else f"{model.language.upper()} model"


def shortened(panel: Panel) -> Panel:
    if len(panel.rows) <= MOST_ROWS:
        return panel
    note = f"... and {len(panel.rows) - MOST_ROWS:,} more. {panel.note}"
    return dataclasses.replace(panel, rows=panel.rows[:MOST_ROWS], note=note)


def distributions(result: Result) -> list[charts.Chart]:
    tables = [(key, table) for key, table in result.tables.items() if len(table)][:_MOST_CHARTS]
    return [charts.histogram(f"Values of {key}", table.values) for key, table in tables]


def truth_sections(result: Result, scores: Scores, note: str, truth: Table, values: Floats) -> Iterator[Section]:
    """`values` are those predicted for the atoms of `truth`."""
    name, errors = scores.predicate, np.abs(values - truth.values)
    curves = [*charts.ranking_curves(truth.values > 0.5, values), charts.calibration(truth.values, values)]
    if not np.isin(truth.values, (0, 1)).all():
        note = f"{note} The ROC and precision-recall curves take true values above 0.5 as positive.".strip()
    yield Section(f"{name} against the truth", [dataclasses.replace(score_panel(scores, ""), note=note), *curves])
    mistakes: list[Folded] = []
    for row in np.argsort(-errors, stable=True)[: min(_MISTAKES, np.count_nonzero(errors))]:
        explanation = result.explain((name, *result.constants.decode(truth.arguments[:, row])), top=3)
        summary = f"{explanation.atom} is {truth.values[row]:g}, and was predicted as {values[row]:.3f}"
        panels = [dataclasses.replace(panel, title="") for panel in explanation.panels()]
        mistakes.append(Folded(summary, panels, is_open=not mistakes))
    yield Section(f"Worst mistakes in {name}", mistakes)
