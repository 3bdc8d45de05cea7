"""Scoring predictions, in either language: metrics and folds."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import Codes, Constants
from srlc.grammar.diagnostics import error, plural
from srlc.grammar.files import read_source
from srlc.grammar.source import Source
from srlc.interface import PathLike, Summarised
from srlc.notebook import Panel, score_panel
from srlc.runtime.field import Floats

Metrics: TypeAlias = dict[str, float]
Folds: TypeAlias = int | PathLike
Integers: TypeAlias = NDArray[np.integer]


@dataclass(frozen=True)
class Scores:
    """How well one predicate was predicted. A metric that the labels leave undefined is NaN."""

    predicate: str
    count: int
    metrics: Metrics
    baseline: Metrics = field(default_factory=dict)  # the same metrics for predicting the mean
    folds: tuple[Metrics, ...] = ()


@dataclass(frozen=True, repr=False)
class Evaluation(Summarised):
    """`evaluation["male"]["acll"]` is one figure."""

    protocol: str  # what was scored, in words
    scores: tuple[Scores, ...]
    details: Mapping[str, Any] = field(default_factory=dict)  # further entries of the summary

    def __getitem__(self, predicate: str) -> Metrics:
        return {predicate_key(scores.predicate): scores.metrics for scores in self.scores}[predicate_key(predicate)]

    def summary(self) -> dict[str, Any]:
        scores = {
            s.predicate: {"count": s.count, **s.metrics, "baseline": s.baseline, "folds": list(s.folds)}
            for s in self.scores
        }
        return {"protocol": self.protocol, "scores": scores, **self.details}

    def panels(self) -> Iterator[Panel]:
        return (score_panel(scores, self.protocol) for scores in self.scores)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.panels()))


def binary_metrics(truth: NDArray[np.bool_], probabilities: Floats) -> Metrics:
    """ACLL (the mean log-probability of the true class), accuracy at 0.5, and the two areas."""
    from sklearn.metrics import accuracy_score, log_loss

    return {
        "acll": -float(log_loss(truth, probabilities, labels=[False, True])),
        "accuracy": float(accuracy_score(truth, probabilities >= 0.5)),
        **_areas(truth, probabilities),
    }


def class_metrics(truth: Integers, probabilities: Floats) -> Metrics:
    """The same for a column of probabilities a class. The areas are means over the classes, each against the rest."""
    from sklearn.metrics import accuracy_score, log_loss

    areas = [_areas(truth == label, probabilities[:, label]) for label in np.unique(truth)]
    return {
        "acll": -float(log_loss(truth, probabilities, labels=np.arange(probabilities.shape[1]))),
        "accuracy": float(accuracy_score(truth, probabilities.argmax(axis=1))),
        **{name: float(np.mean([area[name] for area in areas])) for name in areas[0]},
    }


def _areas(truth: NDArray[np.bool_], scores: Floats) -> Metrics:
    """AUC-PR is the average precision, which does not interpolate between tied scores."""
    from sklearn.metrics import average_precision_score, roc_auc_score

    if truth.all() or not truth.any():
        return {"auc_roc": math.nan, "auc_pr": math.nan}
    return {"auc_roc": float(roc_auc_score(truth, scores)), "auc_pr": float(average_precision_score(truth, scores))}


def assign_folds(folds: Folds, keys: Codes, strata: Integers, constants: Constants, seed: int = 0) -> Integers:
    """The fold, counting from 0, of each column of `keys`.

    `folds` is a number of seeded random folds, even in each stratum, or a file of tab-separated rows: a key (or
    only its first arguments, to keep together all that share them), then the name of its fold.
    """
    if isinstance(folds, str) and re.fullmatch(r"[-+]?[0-9]{1,18}", folds):
        folds = int(folds)
    if not isinstance(folds, int):
        return _listed_folds(read_source(Path(folds)), keys, constants)
    if not 2 <= folds <= len(strata):
        raise error(f"cannot make {plural(folds, 'fold')} of {plural(len(strata), 'label')}", hint=_FOLDS_HINT)
    from srlc.runtime.folds import stratified_folds

    return stratified_folds(strata, folds, seed)


_FOLDS_HINT = "there must be at least 2 folds, and a label in each"


def _listed_folds(source: Source, keys: Codes, constants: Constants) -> Integers:
    listed: dict[tuple[str, ...], str] = {}
    for number, line in enumerate(source.text.splitlines(), start=1):
        if not line.strip():
            continue
        *key, fold = line.strip().split("\t")
        where = Source(source.name, line, number).whole
        if not 1 <= len(key) <= len(keys) or len(key) != len(next(iter(listed), key)):
            raise error(f"expected {plural(len(keys), 'argument')} and a fold, separated by tabs", where)
        if listed.setdefault(tuple(key), fold) != fold:
            raise error("this row is in another fold already", where)
    if not listed:
        raise error("this file lists no folds", source.name)
    codes = np.array([list(map(constants.code, texts)) for texts in zip(*listed, strict=True)], np.int32)
    rows = find_rows(keys[: len(codes)], codes)
    if (rows < 0).any():
        first = constants.atom_text("", keys[: len(codes), np.argmin(rows)])
        raise error(f"no fold is given for {plural(int((rows < 0).sum()), 'label')}, such as {first}", source.name)
    names = sorted(set(listed.values()), key=lambda name: (len(name), name))  # so that 10 follows 9
    places = dict(zip(names, range(len(names)), strict=True))
    used, assigned = np.unique(np.array([places[name] for name in listed.values()])[rows], return_inverse=True)
    if len(used) < 2:
        raise error("all labels are in one fold", source.name, _FOLDS_HINT)
    return assigned
