"""The variables' side of an iteration. Singles, bounds, the linear cost and disjoint sums are handled exactly here.

f(x) stands for the cost of one variable's singles plus its linear cost: convex, and quadratic on each piece.
"""

import numpy as np

from srlc.runtime.admm.arrays import HARD, LINEAR, Costs, Pieces, Rows, Share, State
from srlc.runtime.admm.kernels.common import clip, inlined, kernel, signed
from srlc.runtime.field import Floats

_WEIGHTLESS = 1e-200  # an inertia that only keeps 0/0 away


@inlined
def _polynomial(rows: Rows, j: int, weight: float, side: float) -> tuple[float, float, float]:
    """Single j's cost on one side of its bend, as (offset, slope, curvature)."""
    a, b = rows.entry_coefficients[rows.cells[3 * j + 1]], rows.constants[j]
    if rows.kinds[j] == HARD:
        return 0.0, 0.0, 0.0
    if rows.kinds[j] == LINEAR:
        return side * weight * b, side * weight * a, 0.0
    return weight * b * b, 2 * weight * a * b, 2 * weight * a * a


@inlined
def _bend(rows: Rows, j: int) -> float:
    return -rows.constants[j] / rows.entry_coefficients[rows.cells[3 * j + 1]]


@kernel
def fold(rows: Rows, pieces: Pieces, costs: Costs, first: int, end: int) -> tuple[float, float, float]:
    """Write f on each piece: singles that bend to its left pay `above`, and the others `below`.

    Returns the number, the sum and the sum of reciprocals of the weights met.
    """
    count = added = reciprocals = 0.0
    for i in range(first, end):
        first_single, end_single = signed(pieces.single_starts[i]), signed(pieces.single_starts[i + 1])
        first_piece, end_piece = signed(pieces.starts[i]), signed(pieces.starts[i + 1])
        k, offset, slope, curvature = first_single, 0.0, costs.linear[i], 0.0
        for piece in range(first_piece, end_piece):
            while k < end_single and _bend(rows, pieces.singles[k]) <= pieces.lefts[piece]:
                terms = _polynomial(rows, pieces.singles[k], costs.above[pieces.singles[k]], 1.0)
                k, offset, slope, curvature = k + 1, offset + terms[0], slope + terms[1], curvature + terms[2]
            costs.offsets[piece], costs.slopes[piece], costs.curvatures[piece] = offset, slope, curvature
        k, offset, slope, curvature = end_single - 1, 0.0, 0.0, 0.0
        for piece in range(end_piece - 1, first_piece - 1, -1):
            while k >= first_single and _bend(rows, pieces.singles[k]) > pieces.lefts[piece]:
                terms = _polynomial(rows, pieces.singles[k], costs.below[pieces.singles[k]], -1.0)
                k, offset, slope, curvature = k - 1, offset + terms[0], slope + terms[1], curvature + terms[2]
            costs.offsets[piece] += offset
            costs.slopes[piece] += slope
            costs.curvatures[piece] += curvature

        weight = abs(costs.linear[i])
        for k in range(first_single, end_single):
            j = pieces.singles[k]
            weight += 0.0 if rows.kinds[j] == HARD else costs.above[j] + costs.below[j]
        if weight > 0:
            count, added, reciprocals = count + 1, added + weight, reciprocals + 1 / weight
    return count, added, reciprocals


@inlined
def _minimise(
    pieces: Pieces, costs: Costs, i: int, piece: int, inertia: float, pull: float
) -> tuple[float, int, float]:
    """The x that minimises f(x) + inertia·x²/2 - pull·x, searched from `piece`; its piece; and dx/dpull inside it."""
    slopes, curvatures = costs.slopes, costs.curvatures
    first, last = signed(pieces.starts[i]), pieces.starts[i + 1] - 1
    if first != last:
        # `&` makes each test one branch, rarely taken. The arrays have a spare place at the end.
        while (piece < last) & (pull > slopes[piece + 1] + (curvatures[piece + 1] + inertia) * pieces.rights[piece]):
            piece += 1
        before = max(piece - 1, first)
        while (piece > first) & (pull < slopes[before] + (curvatures[before] + inertia) * pieces.lefts[piece]):
            piece, before = before, max(before - 1, first)
    give = 1 / (curvatures[piece] + inertia)
    return clip((pull - slopes[piece]) * give, pieces.lefts[piece], pieces.rights[piece]), piece, give


@inlined
def _cost(costs: Costs, piece: int, x: float) -> float:
    return costs.offsets[piece] + x * (costs.slopes[piece] + x * costs.curvatures[piece] / 2)


@kernel
def settle(pieces: Pieces, costs: Costs, state: State, i: int, keep: bool) -> None:
    """Start variable i at the minimum of f or, with `keep`, at the nearest feasible value to its own."""
    piece = signed(pieces.starts[i])
    if keep:
        x = clip(state.x[i], pieces.lefts[piece], pieces.rights[pieces.starts[i + 1] - 1])
        while x > pieces.rights[piece]:
            piece += 1
    else:
        x, piece, _ = _minimise(pieces, costs, i, piece, _WEIGHTLESS, 0.0)
    state.x[i], state.cursors[i] = x, piece


@inlined
def collect(state: State, threads: int, parts: Floats, i: int) -> float:
    """Add up the threads' parts for variable i, and clear them."""
    added = parts[i]
    parts[i] = 0.0
    place = i
    while threads > 1:
        threads, place = threads - 1, place + state.variable_count
        added += parts[place]
        parts[place] = 0.0
    return added


@inlined
def _advance(state: State, i: int, moved: float, blend: float) -> None:
    reflected = 2 * moved - state.x[i]
    state.reflected[i] = reflected
    state.x[i] = moved if blend == 0 else blend * reflected + (1 - blend) * state.anchors[i]


@inlined
def _balance(rows: Rows, pieces: Pieces, costs: Costs, state: State, j: int, scale: float) -> None:
    """Find the multiplier y of sum j at which its variables, each pulled by `forces` - y, meet the limit.

    Their total is piecewise linear and falling in y, so Newton's method from the last y mostly needs one step.
    It is kept within a bracket. The variables' values are left in `reflected`.
    """
    first = signed(rows.cells[3 * j])
    end = first + rows.cells[3 * j + 1]
    least, greatest = -np.inf if costs.below[j] else 0.0, np.inf if costs.above[j] else 0.0
    y, low, high, stride = state.y[j], -np.inf, np.inf, 1.0
    for _ in range(100):
        excess, free_give, all_give = rows.constants[j], 0.0, 0.0
        for i in range(first, end):
            inertia = scale * state.inertia[i]
            x, piece, give = _minimise(pieces, costs, i, signed(state.cursors[i]), inertia, state.forces[i] - y)
            state.reflected[i], state.cursors[i] = x, piece
            excess += x
            all_give += give
            free_give += give * ((pieces.lefts[piece] < x) & (x < pieces.rights[piece]))
        state.y[j] = y
        if abs(excess) <= 1e-13 * (end - first):
            return
        low, high = (y, high) if excess > 0 else (low, y)
        stride *= 1 if free_give else 4
        y += excess / free_give if free_give else stride * excess / all_give
        if y != state.y[j] and not low < y < high:
            y = (low + high) / 2
        y = clip(y, least, greatest)
        if y == state.y[j]:
            return


@kernel
def step_variables(
    rows: Rows, pieces: Pieces, costs: Costs, state: State, share: Share, threads: int, scale: float, blend: float
) -> None:
    """x⁺ = argmin f(z) + (Aᵀy)·z + Σρ·(z - x)²/2, within the bounds and sums.

    Then x ← blend·(2x⁺ - x) + (1 - blend)·anchor, or x⁺ itself if `blend` is 0.
    """
    for i in range(share.first, share.end):
        inertia = scale * state.inertia[i]
        pull = inertia * state.x[i] - collect(state, threads, state.forces, i)
        moved, state.cursors[i], _ = _minimise(pieces, costs, i, signed(state.cursors[i]), inertia, pull)
        _advance(state, i, moved, blend)
    for j in range(share.first_sum, share.end_sum):
        first = signed(rows.cells[3 * j])
        end = first + rows.cells[3 * j + 1]
        for i in range(first, end):
            state.forces[i] = scale * state.inertia[i] * state.x[i] - collect(state, threads, state.forces, i)
        _balance(rows, pieces, costs, state, j, scale)
        for i in range(first, end):
            state.forces[i] = 0.0
            _advance(state, i, state.reflected[i], blend)


@kernel
def restart_variables(
    pieces: Pieces, costs: Costs, state: State, threads: int, first: int, end: int, multiplier: float
) -> tuple[float, float, float, float]:
    """Anchor variables at x, and total their inertia. `multiplier` is that of the sum that they are in.

    Returns Σf(x), their part Σ min f(z) + (Aᵀy)·z of the lower bound, Σx, and the lag: the part of the
    gap that comes from x missing those minima.
    """
    primal = dual = added = work = 0.0
    for i in range(first, end):
        x, piece = state.x[i], signed(state.cursors[i])
        force = collect(state, threads, state.forces, i)
        state.forces[i], state.anchors[i] = force, x
        state.inertia[i] = collect(state, threads, state.inertia, i)
        best, best_piece, _ = _minimise(pieces, costs, i, piece, _WEIGHTLESS, -force - multiplier)
        primal += _cost(costs, piece, x)
        dual += _cost(costs, best_piece, best) + (force + multiplier) * best
        added, work = added + x, work + (force + multiplier) * x
    return primal, dual, added, primal + work - dual
