"""`data Prior = model "prior.rlr"`: an RLR model's predictions as a PSL model's observations.

No prediction comes from weights that saw its label. Otherwise PSL would learn to trust the model more than it deserves.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from srlc.compiler.facts.discovery import UNREAD, Data
from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import Predicate, Role, predicate_key
from srlc.compiler.facts.store import Facts, Table
from srlc.compiler.monitor import Monitor, Resources
from srlc.compiler.rlr.labels import as_atoms
from srlc.compiler.rlr.task import Task
from srlc.compiler.rlr.weights import missing_values
from srlc.fingerprints import was_fitted_on
from srlc.grammar.declarations import DataDeclaration
from srlc.grammar.diagnostics import Diagnostic, error, plural
from srlc.grammar.files import read_source
from srlc.rlr.learning import cross_predict, fit_target
from srlc.rlr.model import RlrModel
from srlc.rlr.program import RlrProgram
from srlc.rlr.settings import Learning
from srlc.runtime.field import Floats
from srlc.runtime.folds import stratified_folds

CROSS_FIT_FOLDS = 5


@dataclass(frozen=True)
class Feed:
    declaration: DataDeclaration
    program: RlrProgram

    @classmethod
    def read(cls, declaration: DataDeclaration, data: Data | None, resources: Resources) -> Feed:
        span = declaration.span
        path = Path(span.source.name).parent / declaration.origin
        if path.suffix.lower() != ".rlr":
            raise error(f"`{declaration.origin}` is not a `.rlr` model", span)
        if data is None:
            raise error("this model needs named tables, which a config does not have", span, "give them with `--data`")
        model = RlrModel(read_source(path, span), path)
        for diagnostic in model.warnings:
            resources.monitor.report(diagnostic)
        return cls(declaration, RlrProgram.build(model, data, replace(resources, monitor=_Sharing(resources.monitor))))

    def added_to(self, facts: Facts) -> Facts:
        predicate = facts.predicates.get(predicate_key(self.declaration.name))
        if predicate is None:
            raise error("a model's predictions can only be observations", self.declaration.span, "remove the suffix")
        task = self._task(predicate)
        examples = np.hstack([task.labels.arguments, task.queries.arguments])
        predicted = self._predict(task, facts)
        table = as_atoms(task.target, task.facts, Table(examples, predicted[:, 0], task.queries.columns), predicted)
        constants = facts.constants.including(task.facts.constants.texts)
        table = replace(table, arguments=constants.recode(table.arguments, task.facts.constants))
        table = table.take(find_rows(table.arguments, facts.table(predicate.key, Role.TARGETS).arguments) < 0)
        return Facts(facts.predicates, {**facts.tables, (predicate.key, Role.OBSERVED): table}, constants)

    def _task(self, predicate: Predicate) -> Task:
        tasks, span = self.program.tasks, self.declaration.span
        if len(tasks) > 1 and predicate.key not in tasks:
            hint = f"name the predicate as one of them: {', '.join(task.target.name for task in tasks.values())}"
            raise error(f"`{self.declaration.origin}` has several targets", span, hint)
        task = tasks.get(predicate.key) or self.program.task()
        if (arity := len(task.target.variables) + bool(task.target.classes)) != predicate.arity:
            message = f"`{task.target.name}` gives {plural(arity, 'argument')}, but the rules use `{predicate}`"
            raise error(message, span)
        return task

    def _predict(self, task: Task, facts: Facts) -> Floats:
        """Probabilities for the labelled examples, then for the queries."""
        if not missing_values(task.target, self.program.formulas.values) and not self._has_seen(task, facts):
            predictor = self.program.predictor(task)
            return np.vstack(
                [self.program.predict(predictor, part).probabilities for part in (task.labelled, task.asked)]
            )
        if len(task.labels) < CROSS_FIT_FOLDS:
            message = f"`{self.declaration.origin}` must be fitted on this data, which has too few labels"
            raise error(message, self.declaration.span, "observe some, or fit it on other data with `srlc learn`")
        folds = stratified_folds(task.labels.values.astype(int), CROSS_FIT_FOLDS, seed=0).astype(np.int64)
        asked = self.program.predict(fit_target(task, Learning()), task.asked).probabilities
        return np.vstack([cross_predict(task, Learning(), folds), asked])

    def _has_seen(self, task: Task, facts: Facts) -> bool:
        """Whether the stored weights were fitted on any label in this data, observed or true."""
        own = [(table, task.facts.constants) for table in (task.labels, task.truth()) if table]
        truth = [(table, facts.constants) for (_, role), table in facts.tables.items() if role is Role.TRUTH]
        return any(was_fitted_on(self.program.model.text, task.target.name, *labels) for labels in (*own, *truth))


class _Sharing(Monitor):
    """The two models share one DATA, so each finds tables that it does not read."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def report(self, diagnostic: Diagnostic) -> None:
        if UNREAD not in diagnostic.message:
            self._monitor.report(diagnostic)

    def progress(self, stage: str, fraction: float) -> None:
        self._monitor.progress(stage, fraction)
