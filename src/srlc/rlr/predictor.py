"""Formulas with their values, applied to examples."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srlc.compiler.facts.rows import Places
from srlc.compiler.rlr.formulas import Formula
from srlc.compiler.rlr.layout import Layout
from srlc.compiler.rlr.task import Examples, Task
from srlc.grammar.declarations import Values
from srlc.runtime.field import Floats
from srlc.runtime.logistic.design import Term, probabilities


@dataclass(frozen=True, eq=False)
class Prediction:
    terms: tuple[Term, ...]  # one for each formula
    theta: Floats
    size: int
    unseen: Mapping[str, int]  # for each indexed weight and hidden feature, the indexes that training never met

    def share(self, formula: int) -> Floats:
        """What one formula adds to the log-odds: `(examples, classes)`, with one column for a binary target."""
        return self.terms[formula].log_odds(self.theta, self.size)

    @property
    def probabilities(self) -> Floats:
        return probabilities(sum(map(self.share, range(len(self.terms))), np.zeros((self.size, self.theta.shape[1]))))


@dataclass(frozen=True, eq=False)
class Predictor:
    task: Task
    formulas: tuple[Formula, ...]
    values: Mapping[str, Values]
    visible: Places | None = None  # the rows of the task's labels that formulas may count; all by default
    report: Mapping[str, Any] = field(default_factory=dict)  # how it was fitted
    delicate: bool = False  # large terms cancel, so the values must not be rounded

    def predict(self, examples: Examples) -> Prediction:
        features = [formula.feature for formula in self.formulas]
        with self.task.session() as session:
            counts = self.task.model_counts(session, features, examples, self.visible)
        layout = Layout(self.formulas, counts, self.task.target.classes, self.task.facts.constants)
        theta = layout.read(self.values)
        unseen = {name: int(np.isnan(theta[layout.rows[name], 0]).sum()) for name in layout.keys}
        terms = tuple(map(layout.term, self.formulas, counts))
        return Prediction(terms, np.nan_to_num(theta), len(examples), {name: n for name, n in unseen.items() if n})
