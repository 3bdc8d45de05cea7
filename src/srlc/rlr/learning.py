"""Learning one target, and cross-validating that whole procedure."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from srlc.compiler.facts.rows import Places
from srlc.compiler.rlr.task import Task
from srlc.compiler.rlr.weights import missing_formulas
from srlc.grammar.diagnostics import raise_errors
from srlc.rlr.predictor import Predictor
from srlc.rlr.search import Search
from srlc.rlr.settings import Learning
from srlc.rlr.training import Training
from srlc.runtime.field import Floats


def fit_target(task: Task, settings: Learning, rows: Places | None = None) -> Predictor:
    """Learn from scratch on some `rows` of the task's labels, by default all. The others stay unseen."""
    report: dict[str, Any] = {}
    with task.session() as session:
        training = Training(task, session, rows, settings)
        if settings.structure:
            search = Search(training)
            formulas, fit = search.run()
            training = search.training
            report |= {"search": tuple(search.verdicts), "stopped": search.stopped}
        else:
            raise_errors(missing_formulas(task.target))
            task.resources.monitor.progress("Fitting", 0)
            formulas = list(task.target.formulas)
            fit = training.fit(formulas)
    values = fit.values(formulas)
    used = {fit.groups.get(name, name) for name in values}
    report |= {
        "labels": len(training.visible),
        "sampled": len(training.rows),
        "penalties": {
            name: {"l1": penalty.l1, "l2": penalty.l2} for name, penalty in fit.penalties.items() if name in used
        },
        "inner_acll": None if fit.held_out_loss is None else -fit.held_out_loss,
    }
    return Predictor(task, tuple(formulas), values, rows, report, fit.delicate)


def cross_predict(task: Task, settings: Learning, folds: Places) -> Floats:
    """For each label, the probabilities from a model that saw no label of its fold."""
    predicted = np.empty((len(folds), task.target.width))
    helds = [folds == fold for fold in np.unique(folds)]
    for held, probabilities in zip(helds, task.each(partial(_predict_held_out, settings), helds), strict=True):
        predicted[held] = probabilities
    return predicted


def _predict_held_out(settings: Learning, task: Task, held: np.ndarray) -> Floats:
    predictor = fit_target(task, settings, np.flatnonzero(~held))
    return predictor.predict(task.examples(task.labels.arguments[:, held])).probabilities
