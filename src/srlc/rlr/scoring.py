"""`evaluate` for RLR: a fitted model against the truth, or the learning procedure by cross-validation."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from srlc.compiler.facts.store import Table
from srlc.compiler.rlr.labels import one_hot
from srlc.compiler.rlr.task import Task
from srlc.evaluation import (
    Evaluation,
    Folds,
    Metrics,
    Scores,
    assign_folds,
    binary_metrics,
    class_metrics,
)
from srlc.fingerprints import refuse_training_labels
from srlc.grammar.diagnostics import error, warning
from srlc.rlr.rewriting import SEARCH_MARK
from srlc.rlr.settings import Learning
from srlc.runtime.field import Floats

if TYPE_CHECKING:
    from srlc.rlr.program import RlrProgram


@dataclass(frozen=True)
class Scoring(Learning):
    folds: Folds | None = None
    training_score: bool = False


def evaluate(program: RlrProgram, settings: Scoring) -> Evaluation:
    tasks = program.tasks.values()
    if settings.folds is None:
        if settings != Scoring(training_score=settings.training_score):
            raise error("without `--folds` nothing is learned, so the settings of `learn` do not apply")
        protocol = "training score" if settings.training_score else "with the model's own weights"
        return Evaluation(protocol, tuple(_score_fitted(program, task, settings.training_score) for task in tasks))
    if settings.training_score:
        raise error("`--folds` scores held-out labels, so it cannot go with `--training-score`")
    if SEARCH_MARK in program.model.text:
        hint = "cross-validate the original model with `--structure`, which searches within each fold"
        message = "a search chose these formulas; if it saw these labels, the scores are too good"
        program.resources.monitor.report(warning(message, hint=hint))
    return Evaluation("cross-validated", tuple(_cross_validate(task, settings, settings.folds) for task in tasks))


def _score_fitted(program: RlrProgram, task: Task, training_score: bool) -> Scores:
    """Without a truth table, the observed labels are scored: they may be new to the model."""
    program.predictor(task)  # missing weights are the first thing to hear of
    truth = None if training_score else task.truth()
    if truth is None:
        truth = task.labels if len(task.labels) else task.truth()
    if not truth:
        hint = f"add a table named `{task.target.name}_truth`"
        raise error(f"there are no labels of `{task.target.name}` to score against", hint=hint)
    if not training_score:
        refuse_training_labels(program.model.text, task.target.name, truth, task.facts.constants)
    return score_labels(program, task, truth)


def score_labels(program: RlrProgram, task: Task, truth: Table) -> Scores:
    predicted = program.predict(program.predictor(task), task.examples(truth.arguments)).probabilities
    mean = one_hot(task.target, task.labels or truth).mean(axis=0)
    baseline = _metrics(truth.values, np.tile(mean, (len(truth), 1)))
    return Scores(task.target.name, len(truth), _metrics(truth.values, predicted), baseline)


def _cross_validate(task: Task, settings: Scoring, given: Folds) -> Scores:
    from srlc.rlr.learning import cross_predict

    truth, labels = task.labels.values, one_hot(task.target, task.labels)
    folds = assign_folds(given, task.labels.arguments, truth.astype(int), task.facts.constants, settings.seed)
    predicted = cross_predict(task, settings, folds.astype(np.int64))
    held = [folds == fold for fold in range(folds.max() + 1)]
    baseline = _metrics(truth, np.array([labels[~rows].mean(axis=0) for rows in held])[folds])
    # The means of the folds differ a little, which would rank examples by accident.
    baseline |= {
        name: value for name, value in _metrics(truth, labels * 0 + labels.mean(axis=0)).items() if "auc" in name
    }
    each = tuple(_metrics(truth[rows], predicted[rows]) for rows in held)
    return Scores(task.target.name, len(truth), _metrics(truth, predicted), baseline, each)


def _metrics(truth: Floats, predicted: Floats) -> Metrics:
    if predicted.shape[1] == 1:
        return binary_metrics(truth == 1, predicted[:, 0])
    return class_metrics(truth.astype(int), predicted)
