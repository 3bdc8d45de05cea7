"""Minimising  Σ_i weight_i · loss_i(θ) + Σ_j l1_j·|θ_j| + ½ Σ_j l2_j·θ_j².

With the signs of θ fixed, the L1 term is linear and the problem is smooth within bounds. So an outer loop chooses a
working set and its signs from the optimality conditions, and SciPy solves that part: by non-negative least squares on
Newton's model where it is small, binary and linear, and by L-BFGS-B otherwise.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np
from scipy import optimize
from scipy.linalg import lapack

from srlc.runtime.field import Floats
from srlc.runtime.logistic.design import Design, losses

NEWTON_COLUMNS = 200
NEWTON_CELLS = 50_000_000
_MAX_ROUNDS, _MAX_NEWTON_STEPS, _MAX_LBFGS_STEPS = 200, 100, 10_000
_AT_LIMIT = 1  # a status of L-BFGS-B


Solution: TypeAlias = tuple[Floats, bool]  # the parameters, and whether they settled before a limit on steps


@dataclass(frozen=True, eq=False)
class Problem:
    design: Design
    labels: Floats  # (examples, 1), or one column a class
    weights: Floats  # 0 leaves an example out
    l1: Floats  # (parameters, 1)
    l2: Floats
    intercept: int | None = None  # a parameter whose column is all 1

    def smooth(self, theta: Floats) -> tuple[float, Floats, Floats]:
        """The objective without its L1 term, the gradient of that, and the probabilities."""
        loss, predicted = losses(self.design.log_odds(theta), self.labels)
        shrink = self.l2 * theta
        gradient = self.design.gradient(theta, self.weights[:, None] * (predicted - self.labels)) + shrink
        return float(self.weights @ loss + np.vdot(shrink, theta) / 2), gradient, predicted


def minimise(problem: Problem, start: Floats, tolerance: float) -> Solution:
    """Stop once a step would gain less than about `tolerance`, in the units of the summed loss."""
    theta, free = start.copy(), np.broadcast_to(problem.l1 == 0, start.shape)
    if free.all():
        return _solve_part(problem, theta, free, np.zeros_like(theta), tolerance)
    previous, slack = np.inf, np.sqrt(tolerance) / 4
    for _ in range(_MAX_ROUNDS):
        value, gradient, _ = problem.smooth(theta)
        value += float((problem.l1 * np.abs(theta)).sum())
        active = free | (theta != 0)
        pull = np.where(active, 0, np.abs(gradient) / np.where(free, 1, problem.l1))
        entering = pull > 1 + slack
        # L-BFGS-B can stall short of its tolerance, and a fresh start gets it going again.
        stalled = (np.abs(gradient + problem.l1 * np.sign(theta)) > slack * problem.l1)[active & ~free]
        if previous < np.inf and (not (entering.any() or stalled.any()) or previous - value < tolerance / 100):
            return theta, True
        if entering.sum() > (room := max(20, int((active & ~free).sum()))):
            entering &= pull >= np.partition(pull, -room, axis=None)[-room]
        signs = np.where(free, 0, np.sign(np.where(theta != 0, theta, -gradient)))
        theta, previous = _solve_part(problem, theta, active | entering, signs, tolerance)[0], value
    return theta, False


def _solve_part(problem: Problem, theta: Floats, active: np.ndarray, signs: Floats, tolerance: float) -> Solution:
    """Move only the `active` entries, each keeping its sign; those of sign 0 are unbounded."""
    kept = np.flatnonzero(active.any(axis=1))
    if not len(kept):
        return theta, True
    if problem.design.products:
        return _lbfgs(problem, theta, active, signs, tolerance)
    small = theta.shape[1] == 1 and len(kept) <= NEWTON_COLUMNS and len(kept) * len(problem.labels) <= NEWTON_CELLS
    intercept = None if problem.intercept is None else int(np.searchsorted(kept, problem.intercept))
    design = problem.design.columns(kept, dense=small)
    part = replace(problem, design=design, l1=problem.l1[kept], l2=problem.l2[kept], intercept=intercept)
    theta = theta.copy()
    if small:
        theta[kept], settled = _newton(part, theta[kept], signs[kept], tolerance)
    else:
        theta[kept], settled = _lbfgs(part, theta[kept], active[kept], signs[kept], tolerance)
    return theta, settled


def _newton(problem: Problem, theta: Floats, signs: Floats, tolerance: float) -> Solution:
    slope = problem.l1 * signs
    value, gradient, predicted = problem.smooth(theta)
    for _ in range(_MAX_NEWTON_STEPS):
        scaled = problem.design.matrix * np.sqrt(problem.weights[:, None] * predicted * (1 - predicted))
        hessian = scaled.T @ scaled + np.diag(problem.l2[:, 0])
        step = _bounded_step(hessian, (gradient + slope)[:, 0], theta[:, 0], signs[:, 0])[:, None]
        gain = -float(np.vdot(gradient + slope, step))
        if gain < tolerance:
            return theta + step, True
        for length in 0.5 ** np.arange(60):
            trial = problem.smooth(theta + length * step)
            if trial[0] + length * np.vdot(slope, step) <= value - 1e-4 * length * gain:
                break
        else:
            return theta, True  # rounding hides any further gain
        theta, (value, gradient, predicted) = theta + length * step, trial
    return theta, False


def _bounded_step(hessian: Floats, gradient: Floats, theta: Floats, signs: Floats) -> Floats:
    """The minimum of the quadratic model within the signs.

    With the unbounded entries first, the last rows of the Cholesky factor hold the bounded ones alone.
    """
    order = np.argsort(signs != 0, kind="stable")
    free = int((signs == 0).sum())
    unit = np.where(signs == 0, 1, signs)[order] / np.sqrt(hessian.diagonal()[order] + 1e-12)
    # The small diagonal keeps collinear columns solvable.
    factor = np.linalg.cholesky(hessian[np.ix_(order, order)] * np.outer(unit, unit) + 1e-11 * np.eye(len(order))).T
    wanted = -lapack.dtrtrs(factor, gradient[order] * unit, trans=1)[0]
    step = np.zeros(len(order))
    if free < len(order):
        corner, now = factor[free:, free:], (theta[order] / unit)[free:]
        bounded = optimize.nnls(corner, wanted[free:] + corner @ now, maxiter=50 * len(order))[0]
        step[free:] = bounded * unit[free:] - theta[order[free:]]  # so that a 0 is exact
    if free:
        rest = wanted[:free] - factor[:free, free:] @ (step / unit)[free:]
        step[:free] = lapack.dtrtrs(factor[:free, :free], rest)[0] * unit[:free]
    return step[np.argsort(order)]


def _lbfgs(problem: Problem, theta: Floats, active: np.ndarray, signs: Floats, tolerance: float) -> Solution:
    """In variables centred and scaled to about unit curvature, which spares most of the iterations."""
    share = problem.weights @ problem.labels / problem.weights.sum()
    curvature = problem.weights.sum() * max(float(np.mean(share * (1 - share))), 1e-3)
    mean, variance = problem.design.moments(problem.weights / problem.weights.sum())
    centre = np.zeros(len(theta))
    if problem.intercept is not None:
        centre = mean.copy()
        centre[problem.intercept] = 0
    spread = curvature * (variance + (mean - centre) ** 2)[:, None] + problem.l2
    unit = np.broadcast_to(1 / np.sqrt(np.where(spread > 0, spread, 1)), theta.shape)[active]
    slope, anchor = problem.l1 * signs, problem.intercept or 0

    def parameters(point: Floats) -> Floats:
        moved = np.zeros_like(theta)
        moved[active] = point * unit
        moved[anchor] -= centre @ moved
        return moved

    def objective(point: Floats) -> tuple[float, Floats]:
        moved = parameters(point)
        value, gradient, _ = problem.smooth(moved)
        gradient += slope - np.outer(centre, gradient[anchor])
        return value + float(np.vdot(slope, moved)), gradient[active] * unit

    start = theta.copy()
    start[anchor] += centre @ theta
    bounds = optimize.Bounds(np.where(signs[active] > 0, 0, -np.inf), np.where(signs[active] < 0, 0, np.inf))
    limits = {"maxiter": _MAX_LBFGS_STEPS, "ftol": 1e-14, "gtol": np.sqrt(tolerance / active.sum())}
    found = optimize.minimize(
        objective,
        start[active] / unit,
        jac=True,
        method="L-BFGS-B",
        bounds=bounds if signs.any() else None,
        options=limits,
    )
    return parameters(found.x), found.status != _AT_LIMIT
