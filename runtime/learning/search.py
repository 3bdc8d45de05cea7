"""Minimising a negative log-likelihood over the logarithms of the weights, under a Gaussian prior.

A weight is `start · exp(level + deviation)`. A plain weight has its own level; the members of an indexed weight share
one, and each has a deviation from it.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from srlc.runtime.field import Floats
from srlc.runtime.learning.problem import Problem

LEVEL_PRECISION = 0.25  # of the prior: a level is expected within a factor of e² of its start
REVIVED = 0.1  # of a typical weight: where one that is written as 0 starts
LONGEST_STEP = 1.5  # in any one logarithm
LONGEST_LEAP = 1000.0  # a factor
MEMORY = 20
RETREATS = 3
PATIENCE = 3


class Evaluation(NamedTuple):
    value: float
    gradient: Floats  # in the logarithms
    curvature: Floats  # a rough estimate of the Hessian's diagonal


Objective = Callable[[Floats], Evaluation]


class Search:
    """Its points list the levels, and then the deviations."""

    def __init__(self, problem: Problem) -> None:
        self._learnable = problem.learnable
        self._start = np.where(problem.learnable & (problem.start == 0), REVIVED * problem.unit, problem.start)
        _, self._levels, sizes = np.unique(problem.families[problem.learnable], return_inverse=True, return_counts=True)
        self._sizes, self._members = sizes, np.flatnonzero(sizes[self._levels] > 1)
        self.origin = np.zeros(len(sizes) + len(self._members))
        self.evaluations = 0

    @property
    def has_members(self) -> bool:
        return len(self._members) > 0

    def weights(self, point: Floats) -> Floats:
        logarithms = point[self._levels]
        logarithms[self._members] += point[len(self._sizes) :]
        weights = self._start.copy()
        weights[self._learnable] *= np.exp(logarithms)
        return weights

    def recentred(self, point: Floats) -> Floats:
        """The same weights up to a common factor, with the indexed ones' levels on average where they started."""
        levels, deviations = np.split(point, [len(self._sizes)])
        return np.append(levels - levels[self._sizes > 1].mean(), deviations) if self.has_members else point

    def minimise(self, objective: Objective, point: Floats, shrinkage: float, steps: int, enough: float) -> Floats:
        """`shrinkage` is the precision of the deviations' prior. If it is infinite, they stay as they are."""
        is_level = np.arange(len(point)) < len(self._sizes)
        moves = is_level | math.isfinite(shrinkage)
        precisions = np.where(is_level | ~moves, LEVEL_PRECISION, shrinkage)

        def posterior(point: Floats) -> Evaluation:
            self.evaluations += 1
            value, gradient, curvature = objective(self.weights(point))
            gradient, curvature = gradient[self._learnable], curvature[self._learnable]
            level_gradient, level_curvature = (self._per_level(numbers) for numbers in (gradient, curvature))
            # One member's estimate is noisy, so it is averaged with its family's.
            member_curvature = (curvature + (level_curvature / self._sizes)[self._levels])[self._members] / 2
            return Evaluation(
                value + float(precisions @ point**2) / 2,
                (np.append(level_gradient, gradient[self._members]) + precisions * point) * moves,
                np.append(level_curvature, member_curvature) + precisions,
            )

        point, end = descend(posterior, point, posterior(point), steps, enough)
        # In logarithms, a weight that is far too small lies on a plateau. Try the Newton step of the weight itself.
        pull, curvature = precisions * point - end.gradient, end.curvature - precisions
        on_plateau = is_level & (curvature < precisions) & (pull > curvature)
        if on_plateau.any():
            leap = point + on_plateau * np.log1p((pull / (curvature + 1e-12)).clip(0, LONGEST_LEAP))
            if (there := posterior(leap)).value < end.value - enough:
                point, _ = descend(posterior, leap, there, steps, enough)
        return point

    def pull_on_members(self, objective: Objective, point: Floats) -> float:
        """The root mean square of the objective's gradient in the deviations."""
        gradient = objective(self.weights(point)).gradient[self._learnable]
        return math.sqrt(np.mean(gradient[self._members] ** 2))

    def _per_level(self, numbers: Floats) -> Floats:
        return np.bincount(self._levels, numbers).astype(float)


def descend(
    objective: Objective, point: Floats, here: Evaluation, steps: int, enough: float
) -> tuple[Floats, Evaluation]:
    """L-BFGS, until `PATIENCE` steps together gain less than `enough`.

    Values and gradients come from loose inner solves and have kinks, which a Wolfe line search would spend its
    evaluations on. This one only backtracks, and learns curvature from the steps that it rejects too.
    """
    history: deque[tuple[Floats, Floats]] = deque(maxlen=MEMORY)
    values, reach, failures = [here.value], LONGEST_STEP, 0
    for _ in range(steps):
        step = -_inverse_hessian_times(here.gradient, history, here.curvature)
        if (longest := np.abs(step).max()) < 1e-6:
            break
        clipped = step.clip(-reach, reach)
        step *= min(1, reach / longest)
        if clipped @ here.gradient < step @ here.gradient and not history:
            step = clipped
        there = objective(point + step)
        change = there.gradient - here.gradient
        if step @ change > 1e-8 * np.linalg.norm(step) * np.linalg.norm(change):
            history.append((step, change))
        if there.value < here.value:
            point, here, reach, failures = point + step, there, min(2 * reach, LONGEST_STEP), 0
            values.append(here.value)
            if len(values) > PATIENCE and values[-PATIENCE - 1] - here.value < enough:
                break
        else:
            reach, failures = np.abs(step).max() / 3, failures + 1
            if failures > RETREATS or -(step @ here.gradient) < enough / 10:
                break
    return point, here


def _inverse_hessian_times(gradient: Floats, history: deque[tuple[Floats, Floats]], diagonal: Floats) -> Floats:
    """The two-loop recursion, starting from a multiple of `1 / diagonal`."""
    vector, shares = gradient.copy(), []
    for step, change in reversed(history):
        shares.append(step @ vector / (step @ change))
        vector -= shares[-1] * change
    vector /= diagonal
    if history:
        step, change = history[-1]
        vector *= step @ change / (change @ (change / diagonal))
    for (step, change), share in zip(history, reversed(shares), strict=True):
        vector += (share - change @ vector / (step @ change)) * step
    return vector
