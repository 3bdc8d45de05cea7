"""Large-margin estimation by one-slack cutting planes.

It minimises `½‖w‖² + C·ξ` over `w ≥ 0`, subject to `w·(Φ(x) − Φ(truth)) ≥ ‖x − truth‖₁ − ξ` for every state `x`. Each
round adds the plane of the state that breaks this most, which is a MAP problem with a linear cost.
"""

from __future__ import annotations

import numpy as np

from srlc.runtime.field import Floats
from srlc.runtime.learning.problem import Completion, Fit, Predictor, Problem, best_fit

SLACK_COST = 0.1  # C
MAX_PLANES = 500
PRECISION = 1e-3  # of the objective, relative
SIGN_ROUNDS = 5
LATENT_ROUNDS = 3
IDLE_ROUNDS = 30  # a plane that has not been binding for this long is dropped
ORACLE_GAP = 1e-4


def learn(problem: Problem) -> Fit:
    predictor, complete = Predictor(problem.potentials, problem.threads), Completion(problem)
    weights, steps = problem.start, 0
    for _ in range(1 if problem.known.all() else LATENT_ROUNDS):
        weights, planes = cutting_planes(problem, predictor, complete(weights))
        steps += planes
    return best_fit(problem, predictor, [weights], steps)


def cutting_planes(problem: Problem, predictor: Predictor, truth: Floats) -> tuple[Floats, int]:
    """The best weights met, and the number of planes that it took."""
    features, free = problem.potentials.features, problem.learnable
    at_truth, weights = features(truth), problem.start.copy()
    planes, losses, idle = np.empty((0, free.sum())), np.empty(0), np.empty(0)
    best, upper, lower = problem.start, np.inf, 0.0
    signs = np.where(truth < 0.5, 1.0, -1.0) * problem.known
    for count in range(1, MAX_PLANES + 1):
        state, signs = most_violating(problem, predictor, weights, signs)
        plane = features(state) - at_truth
        loss = np.abs(state - truth)[problem.known].sum() - plane[~free] @ weights[~free]
        planes, losses = np.vstack([planes, plane[free]]), np.append(losses, loss)
        objective = _objective(planes, losses, weights[free])
        if objective < upper:
            best, upper = weights.copy(), objective
        gap = (upper - lower) / max(upper, 1e-12)
        if gap <= PRECISION:
            break
        problem.progress(max(count / MAX_PLANES, np.log(gap) / np.log(PRECISION)))

        optimum, multipliers = solve_planes(planes, losses)
        lower = _objective(planes, losses, optimum)
        weights[free] = optimum
        idle = np.where(multipliers > 1e-6 * SLACK_COST, 0, np.append(idle, 0) + 1)
        planes, losses, idle = (array[idle < IDLE_ROUNDS] for array in (planes, losses, idle))
    return best, count


def _objective(planes: Floats, losses: Floats, weights: Floats) -> float:
    return float(weights @ weights / 2 + SLACK_COST * (losses - planes @ weights).max(initial=0))


def most_violating(problem: Problem, predictor: Predictor, weights: Floats, signs: Floats) -> tuple[Floats, Floats]:
    """A minimiser of `energy − ‖x − truth‖₁`, and the signs of its errors.

    The norm is linear where the truth is 0 or 1. Elsewhere the problem is not convex, so the signs are guessed, and
    corrected until they agree with the answer.
    """
    inside = (problem.truth > 0) & (problem.truth < 1)
    for _ in range(SIGN_ROUNDS):
        state = predictor(weights, linear=-signs, gap=ORACLE_GAP)
        wrong = inside & (signs * (state - problem.truth) < 0)
        if not wrong.any():
            break
        signs = np.where(wrong, -signs, signs)
    return state, signs


def solve_planes(planes: Floats, losses: Floats) -> tuple[Floats, Floats]:
    """Minimise `½‖w‖² + C·ξ` over `w, ξ ≥ 0` with `planes·w + ξ ≥ losses`. Returns `w` and the planes' multipliers.

    A primal-dual interior-point method, whose linear systems have a row for each plane however many weights there are.
    """
    scale = max(1.0, np.abs(losses).max())
    rows, limits = np.hstack([planes / scale, np.ones((len(losses), 1))]), losses / scale
    curvature, cost = np.append(np.ones(planes.shape[1]), 0), np.append(np.zeros(planes.shape[1]), SLACK_COST * scale)
    size = len(cost)
    # The variables and then the planes' slacks; and the multipliers of each being non-negative.
    primal, dual = np.ones(size + len(losses)), np.full(size + len(losses), SLACK_COST * scale)
    for _ in range(100):
        (point, slacks), (bounds, multipliers) = np.split(primal, [size]), np.split(dual, [size])
        shortfall = limits + slacks - rows @ point
        if primal @ dual < 1e-9 * (1 + cost @ point) and np.abs(shortfall).max() < 1e-8:
            break
        barrier = 0.2 * (primal @ dual) / len(primal)
        give = 1 / (curvature + bounds / point)
        force = rows.T @ multipliers + barrier / point - curvature * point - cost
        system = (rows * give) @ rows.T + np.diag(slacks / multipliers)
        system[np.diag_indices(len(losses))] *= 1 + 1e-13  # repeated planes would make it singular
        change = np.linalg.solve(system, shortfall + barrier / multipliers - slacks - rows @ (give * force))
        move = give * (force + rows.T @ change)
        primal_step = np.append(move, (barrier - slacks * change) / multipliers - slacks)
        dual_step = np.append((barrier - bounds * move) / point - bounds, change)
        length = 0.99 / max(0.99, (-primal_step / primal).max(), (-dual_step / dual).max())
        primal, dual = primal + length * primal_step, dual + length * dual_step
    return np.where(primal[: size - 1] < 1e-7 * dual[: size - 1], 0, primal[: size - 1]), dual[size:] / scale
