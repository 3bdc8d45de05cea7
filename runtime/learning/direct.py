"""Minimising the loss of the MAP values, by differentiating through them.

The objective is `n/2 · log(mean loss)` over `n` independent predictions. For the squared loss that is the negative
log-likelihood of Gaussian errors of unknown variance, which puts it on the same scale as the prior of `search`.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from srlc.runtime.field import Floats, Kind
from srlc.runtime.learning.blocks import tied_variables
from srlc.runtime.learning.losses import LOSSES
from srlc.runtime.learning.potentials import Mask
from srlc.runtime.learning.problem import Fit, Predictor, Problem, best_fit
from srlc.runtime.learning.search import Evaluation, Search
from srlc.runtime.learning.smooth import SmoothMap, smooth_map

SMOOTHINGS = (0.3, 0.1)  # of linear hinges, in turn
FIRST_DEVIATION = 0.05  # about how far members move under the first prior that is tried
LOOSENING, LEAST_SHRINKAGE, MAX_TRIALS = 3.0, 0.1, 12
HELD_OUT = 0.2
LEVEL_STEPS, TRIAL_STEPS, FINAL_STEPS = 60, 15, 40
PRECISION = 5e-4  # a relative fall in the loss that is not worth more steps
PERFECT = 1e-6  # keeps the logarithm of the loss finite


@dataclass(frozen=True, eq=False)
class PredictionLoss:
    """The objective over the `scored` variables, as a function of the weights."""

    problem: Problem
    smooth: SmoothMap
    smoothing: float
    scored: Mask
    count: int  # of the blocks that they fall in

    @classmethod
    def of(cls, problem: Problem, smooth: SmoothMap, smoothing: float, scored: Mask) -> PredictionLoss:
        blocks = tied_variables(problem.potentials)[scored]
        return cls(problem, smooth, smoothing, scored, int(np.count_nonzero(np.bincount(blocks))))

    def losses(self, weights: Floats) -> tuple[Floats, Floats]:
        values = self.smooth.solve(weights, self.smoothing)
        return LOSSES[self.problem.loss](values[self.scored], self.problem.truth[self.scored])

    def mean(self, weights: Floats) -> float:
        return float(self.losses(weights)[0].mean())

    def __call__(self, weights: Floats) -> Evaluation:
        losses, slopes = self.losses(weights)
        mean, gradient = losses.mean() + PERFECT, np.zeros(len(self.scored))
        gradient[self.scored] = self.count / 2 * slopes / (mean * len(losses))
        return Evaluation(self.count / 2 * math.log(mean), *self.smooth.pull_back(gradient))

    def minimise(self, search: Search, point: Floats, shrinkage: float, steps: int) -> Floats:
        return search.minimise(self, point, shrinkage, steps, PRECISION * self.count / 2)


def learn(problem: Problem) -> Fit:
    """The starting weights come back if nothing beats them on the training truth."""
    smooth, search = smooth_map(problem.potentials, problem.threads), Search(problem)
    has_linear = (problem.potentials.kinds == Kind.LINEAR).any()
    smoothings = SMOOTHINGS if has_linear else SMOOTHINGS[:1]
    stages = [PredictionLoss.of(problem, smooth, smoothing, problem.known) for smoothing in smoothings]
    before = stages[0].mean(problem.start) if smooth.is_exact else math.nan

    point, points = search.origin, []
    for done, objective in enumerate(stages):
        problem.progress(done / (len(stages) + MAX_TRIALS * search.has_members))
        point = objective.minimise(search, point, math.inf, LEVEL_STEPS)
        points.append(point)
    if search.has_members:
        point, shrinkage = _choose_shrinkage(stages[-1], search, point)
        if math.isfinite(shrinkage):
            points.append(stages[-1].minimise(search, point, shrinkage, FINAL_STEPS))
    # A common factor leaves the MAP values alone. This one suits the starting weight that an unseen index gets.
    is_scale_free = not problem.counts[~problem.learnable].any()
    candidates = [search.weights(search.recentred(point) if is_scale_free else point) for point in points]

    if smooth.is_exact:
        fit = Fit(candidates[-1], before, stages[-1].mean(candidates[-1]), search.evaluations)
    else:
        fit = best_fit(problem, Predictor(problem.potentials, problem.threads), candidates, search.evaluations)
    return (
        fit if fit.error_after < fit.error_before else replace(fit, weights=problem.start, error_after=fit.error_before)
    )


def _choose_shrinkage(whole: PredictionLoss, search: Search, point: Floats) -> tuple[Floats, float]:
    """Loosen the members' prior for as long as that helps on truth that is held out."""
    problem = whole.problem
    held = hold_out(problem)
    if not held.any():
        return point, 1.0
    training, validation = (
        PredictionLoss.of(problem, whole.smooth, whole.smoothing, scored) for scored in (problem.known & ~held, held)
    )
    best, point = (point, math.inf), training.minimise(search, point, math.inf, TRIAL_STEPS)
    least = validation.mean(search.weights(point))
    shrinkages = search.pull_on_members(training, point) / FIRST_DEVIATION / LOOSENING ** np.arange(MAX_TRIALS)
    for done, shrinkage in enumerate(shrinkages[shrinkages >= LEAST_SHRINKAGE], start=1):
        problem.progress(done / (MAX_TRIALS + 1))
        point = training.minimise(search, point, shrinkage, TRIAL_STEPS)
        error = validation.mean(search.weights(point))
        if error < least:
            best, least = (point, shrinkage), error
        elif error > least * (1 + 4 * PRECISION):
            break
    return best


def hold_out(problem: Problem) -> Mask:
    """A random share of the truth: whole components if they are small, and otherwise whole sum-constraint blocks."""
    groups = problem.potentials.components if problem.has_small_components else tied_variables(problem.potentials)
    scored = np.random.default_rng(problem.seed).permutation(np.unique(groups[problem.known]))
    return problem.known & np.isin(groups, scored[: int(HELD_OUT * len(scored))])
