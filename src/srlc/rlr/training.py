"""Fitting one target's formulas to some of its labels."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlc.compiler.facts.rows import Places
from srlc.compiler.rlr.counting import Counts, Session
from srlc.compiler.rlr.formulas import Feature, Formula
from srlc.compiler.rlr.labels import one_hot
from srlc.compiler.rlr.layout import Layout
from srlc.compiler.rlr.task import Task
from srlc.grammar.declarations import Values
from srlc.grammar.diagnostics import Diagnostic, error
from srlc.interface import SolveError
from srlc.rlr.settings import Learning
from srlc.runtime.field import Floats
from srlc.runtime.folds import stratified_folds
from srlc.runtime.logistic.design import Design, Term
from srlc.runtime.logistic.fitting import Fold, Penalty, Regression, usual_penalty

INNER_FOLDS = 5
SEARCH_NEGATIVES, FEWEST_SAMPLED = 20, 2000  # the search's default sample: for each positive, and in all
WIDER = 10  # times as many, for the fit that follows the search
PLAIN = "plain weights"  # they share one penalty; each indexed weight and hidden feature has its own


@dataclass(frozen=True, eq=False)
class Fit:
    layout: Layout
    theta: Floats
    penalties: Mapping[str, Penalty]
    groups: Mapping[str, str]  # the penalty that each plain weight is under
    held_out_loss: float | None  # per example, if the penalties were tuned
    delicate: bool  # large terms cancel, so the values must not be rounded

    def values(self, formulas: Iterable[Formula]) -> dict[str, Values]:
        names = dict.fromkeys(name for formula in formulas for name, _ in formula.unknowns())
        return {name: self.layout.values(name, self.theta) for name in names}

    def weight(self, name: str) -> float:
        """A plain weight; of those of several classes, the largest."""
        return float(max(self.theta[self.layout.rows[name].start], key=abs))


class Training:
    """The labelled `rows` of a task, by default all. No other label of the target is seen, in any way."""

    def __init__(self, task: Task, session: Session, rows: Places | None, settings: Learning) -> None:
        self.task, self.session, self.settings = task, session, settings
        self.visible = np.arange(len(task.labels)) if rows is None else rows
        _check_classes(task, task.labels.values[self.visible])
        self.rows, self.offset = self._sample()
        table = task.labels.take(self.rows)
        whole = rows is None and len(self.rows) == len(task.labels)
        self.examples = task.labelled if whole else task.examples(table.arguments)
        self.labels, self.classes = one_hot(task.target, table), table.values.astype(int)
        # Each fold must leave two classes to train on.
        count = min(INNER_FOLDS, int(np.sort(np.bincount(self.classes))[-2]))
        folds = stratified_folds(self.classes, count, settings.seed)
        self._held = [folds == number for number in range(count)] if count > 1 else []
        self._cross_fitted: dict[tuple[Feature, int | None], Counts] = {}

    def _sample(self) -> tuple[Places, float]:
        """Keeping a share of the negatives raises the log-odds by `-ln(share)`, which an offset takes up in the fit."""
        positive = self.task.labels.values[self.visible] == 1
        negatives = np.flatnonzero(~positive)
        wanted = math.inf
        if self.settings.negatives:
            if self.task.target.classes:
                raise error("`--negatives` applies to targets without classes", self.task.target.span)
            wanted = self.settings.negatives * positive.sum()
        elif self.settings.structure and not self.task.target.classes:
            wanted = max(SEARCH_NEGATIVES * positive.sum(), FEWEST_SAMPLED)
        if wanted >= len(negatives):
            return self.visible, 0.0
        positive[np.random.default_rng(self.settings.seed).choice(negatives, int(wanted), replace=False)] = True
        return self.visible[positive], math.log(len(negatives) / int(wanted))

    def widened(self) -> Training | None:
        """The same with more negatives, if they were sampled by default."""
        if self.settings.negatives or len(self.rows) == len(self.visible):
            return None
        ratio = WIDER * np.mean(self.classes == 0) / np.mean(self.classes == 1)
        return Training(self.task, self.session, self.visible, replace(self.settings, negatives=ratio))

    def counts(self, features: Sequence[Feature], fold: int | None = None) -> list[Counts]:
        """Within an inner fold, the labels that it holds out are hidden too."""
        known, task = self._cross_fitted, self.task
        if new := [f for f in features if task.uses_labels(f) and (f, fold) not in known]:
            visible = self.visible if fold is None else np.setdiff1d(self.visible, self.rows[self._held[fold]])
            found = task.model_counts(self.session, new, self.examples, visible, fitting=True)
            known |= {(feature, fold): counts for feature, counts in zip(new, found, strict=True)}
        plain = iter(task.count(self.session, [f for f in features if not task.uses_labels(f)], self.examples))
        return [known[feature, fold] if task.uses_labels(feature) else next(plain) for feature in features]

    def fit(
        self,
        formulas: Sequence[Formula],
        earlier: Fit | None = None,
        groups: Mapping[str, str] | None = None,
        floors: Mapping[str, float] | None = None,
        proceed: Callable[[], bool] = lambda: True,
    ) -> Fit:
        """`groups` names the penalty of plain weights. An `earlier` fit keeps its penalties; new ones are on trial.

        `floors` are least L1 strengths of new penalties. Tuning ends early unless `proceed()`.
        """
        features = [formula.feature for formula in formulas]
        counts = self.counts(features)
        layout = Layout(formulas, counts, self.task.target.classes, self.task.facts.constants)
        hidden = {atom.name for formula in formulas for atom in formula.feature.hidden}
        groups = {name: (groups or {}).get(name, PLAIN) for name in layout.rows if name not in layout.keys}
        regression = self._regression(layout, self._design(layout, counts), groups)
        if origins := regression.far_origins():
            regression = self._regression(layout, self._design(layout, counts, origins), groups)
        start = self._start(layout, hidden, regression)
        penalties = {name: self._penalty(name in hidden, name in layout.keys) for name in regression.groups}
        penalties |= {name: replace(penalties[name], least_l1=floor) for name, floor in (floors or {}).items()}
        if earlier:
            penalties = {name: earlier.penalties.get(name, replace(p, on_trial=True)) for name, p in penalties.items()}
            for name in () if regression.design.products else layout.rows.keys() & earlier.layout.rows.keys():
                if len(layout.rows[name]) == len(earlier.layout.rows[name]):  # another sample may meet other indexes
                    start[layout.rows[name]] = earlier.theta[earlier.layout.rows[name]]
        regression.shift(start, origins, 1)
        loss = None
        if self._held and any(penalty.tuned for penalty in penalties.values()):
            apart = any(map(self.task.uses_labels, features))
            folds = [
                Fold(self._design(layout, self.counts(features, number), origins) if apart else regression.design, held)
                for number, held in enumerate(self._held)
            ]
            penalties, loss, start = regression.tune(penalties, start, folds, proceed)
        theta, settled = regression.fit(penalties, start)
        if not settled:
            target, hint = self.task.target, "set stronger penalties, with `--l2` or `--hidden-strength`"
            raise SolveError(Diagnostic(f"the fit of `{target.name}` did not converge", target.span, hint))
        regression.shift(theta, origins, -1)
        return Fit(layout, theta, penalties, groups, loss, delicate=bool(origins))

    def _design(self, layout: Layout, counts: Sequence[Counts], origins: Mapping[int, float] | None = None) -> Design:
        size, terms = len(self.rows), list(map(layout.term, layout.formulas, counts))
        terms += [Term(np.arange(size), (column,), np.full(size, -at)) for column, at in (origins or {}).items()]
        return Design.of(terms, size, layout.size, self.offset)

    def _regression(self, layout: Layout, design: Design, groups: Mapping[str, str]) -> Regression:
        always = Feature()
        constant = [formula.weight for formula in layout.formulas if formula.weight and formula.feature == always]
        # A name that other formulas share is no intercept, but is still free of the penalty.
        alone = [name for name in constant if sum(formula.weight == name for formula in layout.formulas) == 1]
        members: dict[str, list[int]] = {}
        for name, rows in layout.rows.items():
            if name not in constant:
                members.setdefault(groups.get(name, name), []).extend(rows)
        places = {name: np.array(rows, int) for name, rows in members.items()}
        intercept = layout.rows[alone[0]].start if alone else None
        return Regression(design, self.labels, places, [places[name] for name in layout.keys], intercept)

    def _start(self, layout: Layout, hidden: set[str], regression: Regression) -> Floats:
        """A product of numbers that are all 0 cannot move, so hidden values start at random and their weights at 1."""
        theta = np.zeros((layout.size, self.labels.shape[1]))
        random = np.random.default_rng(self.settings.seed)
        for formula in layout.formulas:
            names = [name for name, _ in formula.unknowns()]
            for name in names if len(names) > 1 else ():
                rows = layout.rows[name]
                theta[rows] = random.normal(0, 0.1, theta[rows].shape) if name in hidden else 1
        if regression.intercept is not None and not self.task.target.classes:
            theta[regression.intercept] = math.log(self.labels.mean() / (1 - self.labels.mean())) - self.offset
        return theta

    def _penalty(self, hidden: bool, indexed: bool) -> Penalty:
        settings = self.settings
        if hidden:
            kind, strength = settings.hidden_penalty, settings.hidden_strength
            if strength is not None:
                return Penalty(strength * (kind != "l2"), strength * (kind != "l1"))
        elif settings.has_strengths:
            return Penalty(settings.l1 or 0.0, settings.l2 or 0.0)
        else:
            kind = settings.penalty or ("l1" if settings.structure and not indexed else "l2")
        return usual_penalty(kind, self.labels)


def _check_classes(task: Task, values: Floats) -> None:
    target = task.target
    if not len(values):
        hint = f"list them in `{target.name}` or `{target.name}_obs`; a truth table is only for scoring"
        raise error(f"`{target.name}` has no observed labels to learn from", target.span, hint)
    if values.min() < values.max():
        return
    label = target.classes[int(values[0])] if target.classes else f"{values[0]:g}"
    hint = "learning needs examples of at least two classes"
    if not target.classes and values[0]:
        hint = "list negatives with the value 0, or add the line `negatives unlisted` below the target"
    raise error(f"every training label of `{target.name}` is {label}", target.span, hint)
