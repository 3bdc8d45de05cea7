"""What every learner is given and returns, and the inference that they share."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from srlc.runtime.field import Floats
from srlc.runtime.learning.losses import LOSSES
from srlc.runtime.learning.potentials import Mask, Places, Potentials
from srlc.runtime.solution import Solution, Status

FIXED = -1  # the family of a weight that is not learned

SAMPLE_POTENTIALS = 100_000
SAMPLE_POTENTIALS_PER_WEIGHT = 2_000
SAMPLE_TRUTH = 5_000
SAMPLE_TRUTH_PER_COMPONENT = 1_000  # on average, at most: larger ones are too few in a sample to stand for the rest
SMALL_COMPONENT = 0.1  # of all variables

LOOSE_GAP = 1e-3
LOOSE_ITERATIONS = 500


class InfeasibleError(Exception):
    """The hard potentials cannot all hold."""


@dataclass(frozen=True, eq=False)
class Problem:
    potentials: Potentials
    truth: Floats  # NaN for latent variables
    start: Floats  # the weights to start from
    families: Places  # for each weight, a number that the members of one indexed weight share, or FIXED
    loss: str = "squared"
    seed: int = 0
    threads: int = 1
    progress: Callable[[float], None] = lambda fraction: None

    @cached_property
    def known(self) -> Mask:
        return ~np.isnan(self.truth)

    @cached_property
    def counts(self) -> Floats:
        """Each weight's number of potentials."""
        return self.potentials.per_weight()

    @cached_property
    def learnable(self) -> Mask:
        return (self.families != FIXED) & (self.counts > 0)

    @cached_property
    def unit(self) -> float:
        """The size of a typical starting weight."""
        return float(self.start[self.learnable].sum() / max(1, self.learnable.sum())) or 1.0

    @property
    def has_small_components(self) -> bool:
        sizes = np.bincount(self.potentials.components)
        return bool(sizes.max() <= SMALL_COMPONENT * sizes.sum())

    def error(self, values: Floats) -> float:
        """The mean loss of predictions."""
        return float(LOSSES[self.loss](values[self.known], self.truth[self.known])[0].mean())

    def sample(self) -> Problem:
        """Random whole components, if there are many and a share of them is plenty for every weight."""
        share = max(
            SAMPLE_POTENTIALS / len(self.potentials),
            SAMPLE_POTENTIALS_PER_WEIGHT / self.counts[self.learnable].min(),
            SAMPLE_TRUTH / self.known.sum(),
        )
        if share > 0.5 or not self.has_small_components:
            return self
        components = self.potentials.components
        if self.known.sum() > SAMPLE_TRUTH_PER_COMPONENT * np.count_nonzero(np.bincount(components[self.known])):
            return self
        order = np.random.default_rng(self.seed).permutation(components.max() + 1)
        enough = np.searchsorted(np.bincount(components, self.known)[order].cumsum(), share * self.known.sum())
        kept = np.isin(components, order[: enough + 1])
        return replace(self, potentials=self.potentials.within(kept), truth=self.truth[kept])


@dataclass(frozen=True, eq=False)
class Fit:
    weights: Floats
    error_before: float  # the mean loss of the MAP values against the training truth
    error_after: float
    steps: int


class Predictor:
    """MAP inference to a loose tolerance, each solve starting where the last one ended."""

    def __init__(self, potentials: Potentials, threads: int) -> None:
        self._solver = potentials.solver(threads)
        self._last: Solution | None = None

    def __call__(
        self, weights: Floats, linear: Floats | None = None, gap: float = LOOSE_GAP, limit: int = LOOSE_ITERATIONS
    ) -> Floats:
        self._last = self._solver.solve(weights, tolerance=gap, max_iterations=limit, start=self._last, linear=linear)
        if self._last.status is Status.INFEASIBLE:
            raise InfeasibleError
        return self._last.values

    def afresh(self, weights: Floats) -> Floats:
        """As inference would: where the optimum is not unique, a warm start changes the answer."""
        self._last = None
        return self(weights)


class Completion:
    """The truth, with latent variables at their most probable values given the rest."""

    def __init__(self, problem: Problem) -> None:
        self._problem = problem
        self._latent = (
            None if problem.known.all() else Predictor(problem.potentials.given(problem.truth), problem.threads)
        )

    def __call__(self, weights: Floats) -> Floats:
        values = self._problem.truth.copy()
        if self._latent:
            values[~self._problem.known] = self._latent(weights)
        return values


def best_fit(problem: Problem, predictor: Predictor, candidates: list[Floats], steps: int) -> Fit:
    """The candidate whose MAP values are nearest the truth."""
    before = problem.error(predictor.afresh(problem.start))
    errors = [problem.error(predictor.afresh(weights)) for weights in candidates]
    return Fit(candidates[int(np.argmin(errors))], before, min(errors), steps)
