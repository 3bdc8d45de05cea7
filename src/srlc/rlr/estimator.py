"""An RLR model as a scikit-learn classifier."""

from __future__ import annotations

import dataclasses
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_consistent_length, check_is_fitted, column_or_1d

from srlc.compiler.facts.rows import first_repeat, group_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Constants, Table, default_columns
from srlc.compiler.rlr.formulas import Target
from srlc.compiler.rlr.labels import as_atoms, one_hot
from srlc.grammar.diagnostics import error, plural
from srlc.interface import Model
from srlc.loading import load
from srlc.rlr.learning import fit_target
from srlc.rlr.program import RlrProgram
from srlc.rlr.settings import Learning


class RlrClassifier(ClassifierMixin, BaseEstimator):
    """`X` has a row of IDs for each example, a column for each argument of the target, and `y` holds the labels.

    `model` is a path or a `Model`, and `data` holds the facts. Only `y` is learned from: any labels of the target in
    `data` are ignored, so that none of a held-out fold is seen. The other parameters are those of `learn`.
    After `fit`, `model_` is the fitted model.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        *,
        target: str | None = None,
        penalty: str | None = None,
        l1: float | None = None,
        l2: float | None = None,
        hidden_penalty: str = Learning.hidden_penalty,
        hidden_strength: float | None = None,
        negatives: float | None = None,
        structure: bool = False,
        max_chain: int = Learning.max_chain,
        max_unary: int = Learning.max_unary,
        aggregator: str = Learning.aggregator,
        time_limit: float | None = None,
        seed: int = Learning.seed,
    ) -> None:
        self.model, self.data, self.target = model, data, target
        self.penalty, self.l1, self.l2 = penalty, l1, l2
        self.hidden_penalty, self.hidden_strength, self.negatives = hidden_penalty, hidden_strength, negatives
        self.structure, self.max_chain, self.max_unary = structure, max_chain, max_unary
        self.aggregator, self.time_limit, self.seed = aggregator, time_limit, seed

    def __sklearn_clone__(self) -> RlrClassifier:
        """The model and the facts are never changed, so clones share them."""
        return type(self)(**self.get_params(deep=False))

    def fit(self, X: Any, y: Any) -> RlrClassifier:
        check_consistent_length(X, y)
        given = self.get_params(deep=False)
        settings = Learning(**{name: given[name] for name in given.keys() - {"model", "data", "target"}})
        whole = (self.model if isinstance(self.model, Model) else load(self.model)).compile(self.data)
        if not isinstance(whole, RlrProgram):
            raise error("this estimator takes an RLR model")
        target = dataclasses.replace(whole.task(self.target).target, unlisted_negative=False)
        self.classes_, numbers = np.unique(column_or_1d(y), return_inverse=True)
        self._columns = _class_columns(target, self.classes_)
        texts = _texts(X, target)
        facts = dataclasses.replace(whole.facts, constants=whole.facts.constants.including(np.unique(texts)))
        labels = Table(_codes(texts, facts.constants), self._columns[numbers] * 1.0, default_columns(len(texts)))
        if repeat := first_repeat(labels.arguments):
            raise error(f"rows {repeat[1]} and {repeat[0]} of `X` are the same example")
        tables = {slot: table for slot, table in facts.tables.items() if slot[0] != target.key}
        tables[target.key, Role.OBSERVED] = as_atoms(target, facts, labels, one_hot(target, labels))
        targets = tuple(target if other.key == target.key else other for other in whole.formulas.targets)
        formulas = dataclasses.replace(whole.formulas, targets=targets)
        program = RlrProgram(whole.model, dataclasses.replace(facts, tables=tables), whole.resources, formulas=formulas)
        self._predictor = fit_target(program.task(target.name), settings)
        self.model_ = program.fitted_model([self._predictor])
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        task = self._predictor.task
        distinct, places = group_rows(_codes(_texts(X, task.target), task.facts.constants))
        predicted = self._predictor.predict(task.examples(distinct)).probabilities[places]
        predicted = (predicted if task.target.classes else np.hstack([1 - predicted, predicted]))[:, self._columns]
        return predicted / predicted.sum(axis=1, keepdims=True)  # `y` may have lacked a class

    def predict(self, X: Any) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


def _class_columns(target: Target, labels: np.ndarray) -> np.ndarray:
    """For each of scikit-learn's classes, its place among the target's. Of two, the later is true."""
    if not target.classes:
        if len(labels) != 2:
            raise error(f"`{target.name}` is true or false, but `y` has {plural(len(labels), 'distinct value')}")
        return np.arange(2)
    for label in map(str, labels):
        if label not in target.classes:
            raise error(f"`y` holds `{label}`, which is not a class of `{target.name}`")
    return np.array([target.classes.index(str(label)) for label in labels])


def _texts(examples: Any, target: Target) -> np.ndarray:
    """`(arguments, examples)`. An ID that became `7.0` is `7` again."""
    frame = pd.DataFrame(examples if isinstance(examples, pd.DataFrame) else np.asarray(examples)).convert_dtypes()
    if frame.shape[1] != len(target.variables) or frame.isna().any(axis=None):
        raise error(f"`X` needs {plural(len(target.variables), 'column')} of IDs for `{target.atom}`, with no gaps")
    return frame.astype(str).to_numpy(object).T


def _codes(texts: np.ndarray, constants: Constants) -> Codes:
    places, distinct = pd.factorize(texts.ravel())
    return np.array(list(map(constants.code, distinct)), np.int32)[places].reshape(texts.shape)
