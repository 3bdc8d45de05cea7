"""What a report says about an RLR result."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from srlc.compiler.rlr.labels import as_atoms, one_hot
from srlc.compiler.rlr.task import Task
from srlc.interface import Result
from srlc.notebook import Panel, rule_panels
from srlc.reporting import charts
from srlc.reporting.page import Folded, Section, write_page
from srlc.reporting.sections import distributions, shortened, title_of, training_note, truth_sections
from srlc.rlr.program import RlrProgram
from srlc.rlr.rewriting import SEARCH_MARK
from srlc.rlr.scoring import score_labels

_MOST_BARS = 20
_MOST_FAMILIES = 6


def write_report(result: Result, program: RlrProgram, path: Path) -> None:
    summary = program.summary()
    figures = {
        "formulas": len(summary["rules"]),
        "labels": sum(summary["labels"].values()),
        "predictions": sum(map(len, result.tables.values())),
    }
    sections = [
        Section("Formulas", [shortened(panel) for panel in rule_panels(summary)]),
        Section("Weights", list(_weights(program))),
        Section("Predictions", distributions(result)),
        *(section for task in program.tasks.values() for section in _against_truth(result, program, task)),
        Section("Structure search", list(_search(program))),
    ]
    write_page(path, title_of(program.model), figures, sections)


def _weights(program: RlrProgram) -> Iterator[charts.Chart]:
    """The largest plain weights of each target, and the spread of each indexed weight and hidden feature."""
    values = program.formulas.values
    for target in program.formulas.targets:
        plain = [
            (f"{formula.feature.text(target.variables)}{f' [{label[0]}]' if label else ''}", weight)
            for formula in target.formulas
            if not formula.feature.index
            for label, weight in (values[formula.weight].rows if formula.weight else {(): formula.fixed}).items()
        ]
        if largest := sorted(plain, key=lambda pair: -abs(pair[1]))[:_MOST_BARS]:
            yield charts.bars(f"Largest weights of {target.atom}", [t for t, _ in largest], [w for _, w in largest])
        families = dict.fromkeys(name for formula in target.formulas for name, index in formula.unknowns() if index)
        for name in list(families)[:_MOST_FAMILIES]:
            yield charts.histogram(f"Members of {name}", np.array(list(values[name].rows.values())), "weight", None)


def _against_truth(result: Result, program: RlrProgram, task: Task) -> Iterator[Section]:
    if not (labels := task.truth() or task.labels):
        return
    scores = score_labels(program, task, labels)
    note = training_note(program.model.text, task.target.name, labels, task.facts.constants)
    predicted = program.predictor(task).predict(task.examples(labels.arguments)).probabilities
    truth = as_atoms(task.target, task.facts, labels, one_hot(task.target, labels))
    if task.target.classes:
        note = f"{note} The curves pool the classes, each against the rest.".strip()
    yield from truth_sections(result, scores, note, truth, predicted.ravel())


def _search(program: RlrProgram) -> Iterator[Panel | Folded]:
    """A model's file keeps the formulas that a search found. Only a model fresh from `learn` knows the others."""
    searches = {name: report for name, report in program.model.fitting.items() if "search" in report}
    if not searches and SEARCH_MARK in program.model.text:
        yield Panel("", note="A search chose these formulas. To see its rounds, report with `--structure`.")
    for name, report in searches.items():
        verdicts = report["search"]
        tally = Counter((verdict.round, verdict.outcome) for verdict in verdicts)
        rounds, outcomes = (list(dict.fromkeys(pair[place] for pair in tally)) for place in (0, 1))
        rows = [(number, *(tally[number, outcome] for outcome in outcomes)) for number in rounds]
        note = f"The search stopped at {report['stopped']}." if report["stopped"] else ""
        yield Panel(f"Formulas tried for {name}", ["round", *outcomes], rows, note)
        for number in rounds:
            own = sorted((v for v in verdicts if v.round == number), key=lambda verdict: -abs(verdict.weight or 0))
            lines = [(verdict.weight or None, verdict.outcome, verdict.feature.text()) for verdict in own]
            yield Folded(f"Round {number}", [shortened(Panel("", ["weight", "outcome", "formula"], lines))])
