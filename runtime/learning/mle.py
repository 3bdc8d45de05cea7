"""Approximate maximum likelihood by the averaged perceptron.

The log-likelihood's gradient is `E[Φ] − Φ(truth)`, and the MAP state stands in for the expectation. Each weight's step
is divided by its number of potentials, and the answer is the mean of all iterates.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from srlc.runtime.field import Floats
from srlc.runtime.learning.problem import Completion, Fit, Predictor, Problem, best_fit

STEPS = 100
STEP_SIZES = (5.0, 1.0)  # in typical starting weights; the one that predicts the truth best is kept
STEP_ITERATIONS = 50  # of the solver, which goes on from there in the next step


def learn(problem: Problem) -> Fit:
    predictor, candidates = Predictor(problem.potentials, problem.threads), []
    for run, size in enumerate(STEP_SIZES):
        total = np.zeros(len(problem.start))
        for step, weights in enumerate(iterates(problem, predictor, size)):
            problem.progress((run + step / STEPS) / len(STEP_SIZES))
            total += weights
        candidates.append(np.where(problem.learnable, total / STEPS, problem.start))
    return best_fit(problem, predictor, candidates, STEPS * len(STEP_SIZES))


def iterates(problem: Problem, predictor: Predictor, size: float) -> Iterator[Floats]:
    features, complete, weights = problem.potentials.features, Completion(problem), problem.start
    rates = size * problem.unit * problem.learnable / np.maximum(problem.counts, 1)
    at_truth = features(complete(weights))
    predictor.afresh(weights)
    for _ in range(STEPS):
        if not problem.known.all():
            at_truth = features(complete(weights))
        weights = np.maximum(weights + rates * (features(predictor(weights, limit=STEP_ITERATIONS)) - at_truth), 0)
        yield weights
