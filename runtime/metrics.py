"""The measures of the reference PSL's evaluators. Ties score their expectation, so names and order never matter."""

from __future__ import annotations

import math

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.field import Floats

Flags = NDArray[np.bool_]


def continuous(truth: Floats, predicted: Floats) -> dict[str, float]:
    squared = float(np.mean((predicted - truth) ** 2))
    return {"mae": float(np.mean(np.abs(predicted - truth))), "mse": squared, "rmse": math.sqrt(squared)}


def discrete(truth: Flags, predicted: Flags) -> dict[str, float]:
    """A ratio with nothing to count is 0."""

    def ratio(part: Flags, whole: Flags) -> float:
        return float(part.sum() / max(whole.sum(), 1))

    hits, rejections = truth & predicted, ~truth & ~predicted
    return {
        "accuracy": float(np.mean(truth == predicted)),
        "f1": float(2 * hits.sum() / max(truth.sum() + predicted.sum(), 1)),
        "precision": ratio(hits, predicted),
        "recall": ratio(hits, truth),
        "negative_precision": ratio(rejections, ~predicted),
        "negative_recall": ratio(rejections, ~truth),
    }


def found_so_far(truth: Flags, scores: Floats) -> Floats:
    """The expected positives among the 0, 1, ..., n highest scores, with each run of ties in random order."""
    _, run, sizes = np.unique(-scores, return_inverse=True, return_counts=True)
    ends, positives = np.append(0, sizes.cumsum()), np.append(0, np.bincount(run, truth).cumsum())
    return np.interp(np.arange(len(truth) + 1), ends, positives)


def ranking(truth: Flags, scores: Floats) -> dict[str, float]:
    """Areas by trapezoids, an atom at a time. The negative class is ranked by rising score."""
    if truth.all() or not truth.any():
        return dict.fromkeys(("auc_roc", "auc_pr", "negative_auc_pr"), math.nan)
    found = found_so_far(truth, scores)
    false_alarms = np.arange(len(found)) - found
    return {
        "auc_roc": float(np.trapezoid(found / found[-1], false_alarms / false_alarms[-1])),
        "auc_pr": _precision_recall_area(found),
        "negative_auc_pr": _precision_recall_area(found_so_far(~truth, -scores)),
    }


def _precision_recall_area(found: Floats) -> float:
    precision = np.append(1.0, found[1:] / np.arange(1, len(found)))
    return float(np.trapezoid(precision, found / found[-1]))


def chance_of_winning(items: NDArray[np.integer], scores: Floats) -> Floats:
    """For each score, the chance that it is picked as its item's highest. `items` count from 0."""
    highest = np.full(items.max(initial=0) + 1, -np.inf)
    np.maximum.at(highest, items, scores)
    wins = scores == highest[items]
    return wins / np.bincount(items, wins)[items]
