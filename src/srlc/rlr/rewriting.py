"""The user's own file, with learned values in it. Comments and layout stay as they were."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from srlc.compiler.rlr.formulas import FormulaSet, Target
from srlc.compiler.rlr.weights import block_text
from srlc.fingerprints import fingerprint, replace_fingerprints
from srlc.grammar.source import Source
from srlc.grammar.syntax import number_text
from srlc.rlr.predictor import Predictor

SEARCH_MARK = "# Found by structure search"
DIGITS = 7


def fitted_text(source: Source, model: FormulaSet, predictors: Sequence[Predictor]) -> str:
    taken = {name for target in model.targets for formula in target.formulas for name, _ in formula.unknowns()}
    fresh = (f"w{number}" for number in itertools.count() if f"w{number}" not in taken)
    refitted = [model.values[name].span for p in predictors for name in p.values.keys() & model.values.keys()]
    edits = [(span.start, span.end, "") for span in refitted if span in model.blocks]
    blocks, fingerprints = [], []
    for predictor in predictors:
        task = predictor.task
        names = {name: next(fresh) if name.startswith("#") else name for name in predictor.values}
        edits += _edits(source.text, task.target, predictor, names)
        blocks += [
            block_text(names[name], {key: _rounded(value, predictor) for key, value in values.rows.items()})
            for name, values in predictor.values.items()
            if () not in values.rows
        ]
        fingerprints.append(fingerprint(task.target.name, task.labels, task.facts.constants))
    pieces, place = [], 0
    for start, end, text in sorted(edits):
        pieces += [source.text[place:start], text]
        place = end
    return replace_fingerprints("".join([*pieces, source.text[place:]]), "".join(fingerprints), blocks)


def _edits(text: str, target: Target, predictor: Predictor, names: Mapping[str, str]) -> Iterator[tuple[int, int, str]]:
    found = []
    for formula in predictor.formulas:
        number = _assignment(predictor, formula.weight) if formula.weight else ""
        if formula.syntax is None:
            found.append(replace(formula, weight=names[str(formula.weight)]).text(target.variables) + number)
        elif number:
            span = formula.syntax.weight.span
            yield span.start, span.end, span.text.partition("=")[0].rstrip() + number
    if found:
        end = (text + "\n").index("\n", target.end)
        if "/*" in text[target.end : end]:  # a comment that may run on over the next lines
            end = target.end
        yield end, end, "\n".join(["", "", SEARCH_MARK, *found])


def _assignment(predictor: Predictor, name: str) -> str:
    rows = predictor.values[name].rows
    return f" = {number_text(_rounded(rows[()], predictor))}" if () in rows else ""


def _rounded(value: float, predictor: Predictor) -> float:
    return (value if predictor.delicate else float(f"{value:.{DIGITS}g}")) + 0.0
