"""An interior-point method for problems whose variables can be ordered so that each row spans only a few of them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from srlc.runtime.field import Floats

_MOST_STEPS = 80
_DAMPING = 1e-6  # of Δy: bounds Θ, whose largest entries would otherwise round the smallest away
_TO_BOUNDARY = 0.9  # the most of any slack or multiplier that one step uses up
_OVERSTEP = 4  # so that the few that would cross a bound are held back, and not the many that would not


@dataclass(frozen=True)
class Saddle:
    """min over x in [0, 1], max over y in [lows, highs], of linear·x + y·(Ax + b) - Σ compliance·y²/2."""

    matrix: sparse.csr_array
    constants: Floats
    linear: Floats
    lows: Floats
    highs: Floats
    compliances: Floats
    typical: Floats  # the size to expect of each y


def solve_banded(problem: Saddle, tolerance: float, floor: float) -> tuple[Floats, Floats]:
    """(x, y) with a gap of at most tolerance·max(|optimum|, floor), or as near as rounding allows.

    With z = (x, y), the optimum has F(z) = (linear + Aᵀy, compliance·y - Ax - b) = λ₀ - λ₁, where the multipliers λ ≥ 0
    vanish unless z is at their bound: λ·slack = 0. Mehrotra's predictor-corrector follows λ·slack = μ towards 0.
    Each Newton step solves (F' + D)·Δz = r with D = Σ λ/slack. Eliminating Δy leaves Dₓ + AᵀΘA, with
    Θ = 1/(compliance + D_y), which is banded.
    """
    a, n = problem.matrix, len(problem.linear)
    products = _band_products(a)
    margins = np.minimum(problem.typical, (problem.highs - problem.lows) / 2)
    z = np.append(np.full(n, 0.5), np.clip(0, problem.lows + margins, problem.highs - margins))
    x, y = z[:n], z[n:]
    slacks = np.array([np.append(x, y - problem.lows), np.append(1 - x, problem.highs - y)])
    multipliers = np.median(problem.typical) / slacks
    rates, targets, growth, change = np.empty((4, *slacks.shape))
    damping = _DAMPING / problem.typical
    sizes = np.append(np.ones(n), problem.typical)

    def direction(right: Floats, solve: Callable[[Floats], Floats]) -> Floats:
        """Δz, in place of r. Leaves Δslack/slack in `growth`."""
        right[n:] *= theta
        right[:n] = solve(right[:n] - a.T @ right[n:])
        right[n:] += theta * (a @ right[:n])
        np.divide(right, slacks, out=growth)
        growth[1] *= -1
        return right

    for _ in range(_MOST_STEPS):
        distances, yielded = a @ x + problem.constants, problem.compliances * y
        gap, value = np.vdot(multipliers, slacks), problem.linear @ x + y @ (distances - yielded / 2)
        descent = np.append(-problem.linear - a.T @ y, distances - yielded)
        allowed = tolerance * max(abs(value), floor)
        if gap <= allowed and gap + sizes @ np.abs(descent + multipliers[0] - multipliers[1]) <= allowed:
            break
        diagonal = np.divide(multipliers, slacks, out=rates).sum(axis=0)
        theta = 1 / (problem.compliances + diagonal[n:] + damping)
        band = (products @ theta).reshape(n, -1).T
        band[0] += diagonal[:n] + 4e-16 * band[0]
        if (solve := _factorised(band)) is None:
            break

        # The predictor aims at μ = 0, so that Δλ/λ = -1 - Δslack/slack. How far it gets sets the corrector's μ.
        direction(descent.copy(), solve)
        reach = min(1, _OVERSTEP / 2 / max(-growth.min(), 1 + growth.max()))
        np.multiply(np.add(growth, 1, out=targets), growth, out=targets)
        targets *= multipliers
        predicted = max(1 - reach - reach**2 * np.vdot(targets, slacks) / gap, 0.0)
        targets += np.divide(predicted**3 * gap / slacks.size, slacks, out=rates)  # (μ - Δλ·Δslack)/slack
        step = direction(descent + targets[0] - targets[1], solve)
        np.subtract(np.divide(targets, multipliers, out=change), growth, out=change)  # Δλ/λ + 1
        length = min(1, _OVERSTEP / max(-growth.min(), 1 - change.min()))
        if not np.isfinite(step.sum()):
            break
        step *= length
        np.multiply(slacks, _TO_BOUNDARY, out=rates)
        np.minimum(np.maximum(step, -rates[0], out=step), rates[1], out=step)
        z += step
        slacks[0] += step
        slacks[1] -= step
        np.add(np.multiply(change, length, out=change), 1 - length, out=change)
        multipliers *= np.maximum(change, 1 - _TO_BOUNDARY, out=change)
    return x, y


def _factorised(band: Floats) -> Callable[[Floats], Floats] | None:
    """A solver for the symmetric matrix with this lower band, unless rounding has left it indefinite."""
    if len(band) == 2:  # several times faster
        diagonal, below, failed = lapack.dpttrf(band[0], band[1, :-1])
        return None if failed else lambda right: lapack.dpttrs(diagonal, below, right, overwrite_b=True)[0]
    factor, failed = lapack.dpbtrf(band, lower=True, overwrite_ab=True)
    return None if failed else lambda right: lapack.dpbtrs(factor, right, lower=True, overwrite_b=True)[0]


def _band_products(a: sparse.csr_array) -> sparse.csc_array:
    """The matrix that takes θ to the lower band of AᵀΘA, column by column."""
    a.sort_indices()
    rows = np.repeat(np.arange(a.shape[0]), np.diff(a.indptr))
    counts = a.indptr[rows + 1] - np.arange(a.nnz)  # each entry pairs with itself and the later ones of its row
    starts = np.append(0, np.cumsum(counts))
    one = np.repeat(np.arange(a.nnz), counts)
    other = one + np.arange(len(one)) - starts[one]
    offsets = a.indices[other] - a.indices[one]
    depth = int(offsets.max(initial=0)) + 1
    entries = a.data[one] * a.data[other], a.indices[one] * np.int64(depth) + offsets, starts[a.indptr]
    return sparse.csc_array(entries, shape=(a.shape[1] * depth, a.shape[0]))
