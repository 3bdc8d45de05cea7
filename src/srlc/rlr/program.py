"""An RLR model over its facts."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from srlc.compiler.facts.discovery import Data
from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import Facts
from srlc.compiler.monitor import Resources
from srlc.compiler.rlr.counting import Counter
from srlc.compiler.rlr.formulas import FormulaSet
from srlc.compiler.rlr.labels import as_atoms
from srlc.compiler.rlr.listing import FeatureTable, empty_atoms, sql_lines
from srlc.compiler.rlr.reading import read_facts
from srlc.compiler.rlr.task import Examples, Task
from srlc.compiler.rlr.weights import missing_values
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, error, plural, raise_errors, warning
from srlc.grammar.source import Source
from srlc.inputs import Inputs
from srlc.interface import PathLike, Program, Result, read_settings
from srlc.rlr.model import RlrModel
from srlc.rlr.predictor import Prediction, Predictor
from srlc.rlr.settings import Learning
from srlc.text import text_table

if TYPE_CHECKING:
    import pandas as pd

    from srlc.evaluation import Evaluation
    from srlc.naming import AtomName
    from srlc.rlr.explaining import RlrExplanation


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RlrResult(Result):
    """Probabilities. A target with classes has a row for each."""

    program: RlrProgram
    unseen: Mapping[str, int] = dataclasses.field(default_factory=dict)

    def summary(self) -> dict[str, Any]:
        return {**super().summary(), "unseen": dict(self.unseen)}

    def headline(self) -> str:
        return plural(sum(map(len, self.tables.values())), "prediction")

    def _report(self, path: Path) -> None:
        from srlc.rlr.reporting import write_report

        write_report(self, self.program, path)


class RlrProgram(Program):
    """Formulas are counted when they are first needed, and once."""

    model: RlrModel

    def __init__(
        self,
        model: RlrModel,
        facts: Facts,
        resources: Resources,
        inputs: Inputs | None = None,
        formulas: FormulaSet | None = None,
    ) -> None:
        """`formulas` are the model's, with any declarations that the data brought."""
        self.model, self.resources, self.inputs = model, resources, inputs or Inputs()
        self.formulas = formulas or model.formulas
        classes = [label for target in self.formulas.targets for label in target.classes]
        self.facts = replace(facts, constants=facts.constants.including(classes))
        counter = Counter(self.facts)
        kind = Task
        if resources.cluster:
            from srlc.cluster.rlr import ClusterTask

            kind = ClusterTask
        self.tasks = {target.key: kind(target, self.formulas, counter, resources) for target in self.formulas.targets}

    @classmethod
    def build(cls, model: RlrModel, data: Data | None, resources: Resources) -> RlrProgram:
        if data is None:
            assert model.stored is not None
            return model.stored.program(model, resources)
        formulas, facts, catalog, files = read_facts(model.formulas, data, resources)
        program = cls(model, facts, resources, Inputs.of(data, catalog, model.path, *files), formulas)
        for diagnostic in empty_atoms(formulas, facts):
            resources.monitor.report(diagnostic)
        return program

    def task(self, target: str | None = None) -> Task:
        """A target's examples and counts. A model with one target needs no name."""
        names = [task.target.name for task in self.tasks.values()]
        key = predicate_key(target or (names[0] if len(names) == 1 else ""))
        if key not in self.tasks:
            hint = did_you_mean(target or "", names) or f"choose from {', '.join(names)}"
            raise error(f"`{target}` is not a target" if target else "this model has several targets", hint=hint)
        return self.tasks[key]

    def predictor(self, task: Task) -> Predictor:
        """With the values that the model holds."""
        raise_errors(missing_values(task.target, self.formulas.values))
        return Predictor(task, task.target.formulas, self.formulas.values)

    def predict(self, predictor: Predictor, examples: Examples) -> Prediction:
        """Predict, and report what training never met."""
        prediction = predictor.predict(examples)
        for name, count in prediction.unseen.items():
            message = f"`{name}` has no learned value for {plural(count, 'constant')}, which count as 0"
            self.resources.monitor.report(Diagnostic(message, severity="note"))
        return prediction

    def infer(self, *, tolerance: float | None = None, max_iterations: int | None = None) -> RlrResult:
        """The probabilities of the targets. They are exact, so the two limits have no effect."""
        tables = {}
        unseen: dict[str, int] = {}
        for key, task in self.tasks.items():
            prediction = self.predict(self.predictor(task), task.asked)
            tables[key] = as_atoms(task.target, self.facts, task.queries, prediction.probabilities)
            unseen |= prediction.unseen
            if not prediction.size:
                hint = f"list what to predict in `{task.target.name}_targets`, or add entities without a label"
                self.resources.monitor.report(warning(f"`{task.target.name}` has nothing to predict", hint=hint))
        return RlrResult(program=self, tables=tables, constants=self.facts.constants, unseen=unseen)

    def explain(self, atom: AtomName, *, depth: int = 1, top: int = 5) -> RlrExplanation:
        """Only this example is counted. Formulas count nothing but evidence, so `depth` has no effect."""
        from srlc.explaining import check_limits
        from srlc.rlr.explaining import explain

        check_limits(depth, top)
        return explain(self, atom, top)

    def learn(self, **settings: Any) -> RlrModel:
        """Fit the weights from scratch, on the observed labels. `Learning` lists the settings."""
        from srlc.rlr.learning import fit_target

        chosen = read_settings(Learning, settings, "learning an RLR model")
        return self.fitted_model([fit_target(task, chosen) for task in self.tasks.values()])

    def fitted_model(self, predictors: Sequence[Predictor]) -> RlrModel:
        """The model, with the formulas and values of `predictors` written into it."""
        from srlc.rlr.rewriting import fitted_text

        source = Source(self.model.source.name, fitted_text(self.model.source, self.formulas, predictors))
        return RlrModel(source, self.model.path, fitting={p.task.target.name: p.report for p in predictors})

    def evaluate(self, **settings: Any) -> Evaluation:
        from srlc.rlr.scoring import Scoring, evaluate

        return evaluate(self, read_settings(Scoring, settings, "evaluating an RLR model"))

    def features(self, target: str | None = None) -> pd.DataFrame:
        """The feature table: a row for each example, a named column for each count, and the label or NaN last."""
        return FeatureTable.of(self.task(target)).frame()

    def target_predicates(self) -> list[str]:
        return list(self.tasks)

    def save(self, path: PathLike) -> None:
        from srlc.rlr.storage import store

        store(self, Path(path))

    def show(self, stage: Literal["sql", "ground"]) -> Iterator[str]:
        for task in self.tasks.values():
            yield from sql_lines(task) if stage == "sql" else text_table(*FeatureTable.of(task).cells()).splitlines()

    def summary(self) -> dict[str, Any]:
        summary, sizes = self.model.summary(), []
        for task in self.tasks.values():
            sizes += np.sum([[len(c.values) for c in counts] for _, counts in task.ground()], axis=0).tolist()
        for rule, size in zip(summary["rules"], sizes, strict=True):
            rule["counts"] = size
        labels = {key: len(task.labels) for key, task in self.tasks.items()}
        targets = {key: len(task.queries) for key, task in self.tasks.items() if task.lists_queries}
        return {**summary, "labels": labels, "targets": targets}

    def __str__(self) -> str:
        summary = self.summary()
        rows = [(rule["line"], rule["counts"], rule["text"]) for rule in summary["rules"]]
        totals = (
            f"{plural(sum(summary['labels'].values()), 'label')}, {plural(sum(summary['targets'].values()), 'target')}"
        )
        return f"{text_table(['line', 'counts', 'formula'], rows)}\n\n{totals}"
