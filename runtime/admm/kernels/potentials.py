"""The potentials' side of an iteration: passes over the pairs, triples and wide rows."""

import numpy as np

from srlc.runtime.admm.arrays import HARD, LINEAR, SQUARED, Costs, Rows, State, Working
from srlc.runtime.admm.kernels.common import clip, inlined, kernel, prefetch, signed
from srlc.runtime.field import Floats

_LEASE = 2  # epochs
_CLEAR_OF_BEND = 1e-3
_SETTLED_PENALTY = 0.05
_LOOKAHEAD = 48  # rows
_CACHED = 20_000  # a pass over fewer rows finds its variables in the cache


@inlined
def _sign(literal: int) -> float:
    return 1.0 - 2.0 * (literal & 1)


@inlined
def _fetch(rows: Rows, j: int, x: Floats, forces: Floats, offset: int) -> None:
    """Prefetch for a row to come. Rows are in the order of their first variable, so only the others are far away."""
    if j < rows.first_wide:
        prefetch(x, rows.cells[3 * j + 1] >> 1)
        prefetch(forces, offset + (rows.cells[3 * j + 1] >> 1))
        if j >= rows.first_triple:
            prefetch(x, rows.cells[3 * j + 2] >> 1)
            prefetch(forces, offset + (rows.cells[3 * j + 2] >> 1))


@inlined
def _distance(rows: Rows, j: int, x: Floats) -> float:
    """a·x + b."""
    first, second, third = rows.cells[3 * j], rows.cells[3 * j + 1], rows.cells[3 * j + 2]
    distance = rows.constants[j]
    if j < rows.first_wide:
        distance += x[first >> 1] + _sign(second) * x[second >> 1]
        return distance if j < rows.first_triple else distance + _sign(third) * x[third >> 1]
    for entry in range(signed(first), signed(first + second)):
        distance += rows.entry_coefficients[entry] * x[rows.entry_variables[entry]]
    return distance


@inlined
def spread(rows: Rows, j: int, y: float, forces: Floats, offset: int) -> None:
    """forces[offset:] += y·a."""
    first, second, third = rows.cells[3 * j], rows.cells[3 * j + 1], rows.cells[3 * j + 2]
    if j < rows.first_wide:
        forces[offset + (first >> 1)] += y
        forces[offset + (second >> 1)] += _sign(second) * y
        if j >= rows.first_triple:
            forces[offset + (third >> 1)] += _sign(third) * y
    else:
        for entry in range(signed(first), signed(first + second)):
            forces[offset + rows.entry_variables[entry]] += rows.entry_coefficients[entry] * y


@inlined
def _add_inertia(rows: Rows, j: int, penalty: float, inertia: Floats, offset: int) -> float:
    """Add the penalty ρ to each variable of row j, and return its step σ = ρ/|a|².

    With other coefficients than ±1, variable i gets ρ·|aᵢ|/max|a| and σ = ρ/(max|a|·Σ|a|), which keeps σ·aaᵀ below
    the inertia. A soft row's ρ is first brought to the weight that it would have if max|a| were 1.
    """
    first, second, third = rows.cells[3 * j], rows.cells[3 * j + 1], rows.cells[3 * j + 2]
    if j < rows.first_wide:
        inertia[offset + (first >> 1)] += penalty
        inertia[offset + (second >> 1)] += penalty
        if j < rows.first_triple:
            return penalty / 2
        inertia[offset + (third >> 1)] += penalty
        return penalty * (1 / 3)
    added = most = 0.0
    for entry in range(signed(first), signed(first + second)):
        added += abs(rows.entry_coefficients[entry])
        most = max(most, abs(rows.entry_coefficients[entry]))
    if rows.kinds[j] != HARD:
        penalty *= most if rows.kinds[j] == LINEAR else most * most
    for entry in range(signed(first), signed(first + second)):
        inertia[offset + rows.entry_variables[entry]] += penalty / most * abs(rows.entry_coefficients[entry])
    return penalty / (most * added)


@inlined
def _respond(kind: int, above: float, below: float, step: float, trial: float) -> float:
    """The proximal step of the potential's conjugate, from `trial`."""
    if kind == LINEAR:
        return clip(trial, -below, above)
    if kind == SQUARED:
        rising = clip(trial, 0.0, np.inf)
        return rising * (above / (above + step / 2)) + (trial - rising) * (below / (below + step / 2))
    return clip(trial, -np.inf if below else 0.0, np.inf if above else 0.0)


@inlined
def _is_settled(kind: int, above: float, below: float, distance: float, y: float) -> bool:
    """Whether the row is clear of its bend, and y about at the slope of that side. Its penalty then only drags."""
    weight, pull = (above, y) if distance > 0 else (below, -y)
    agrees = (pull > 0.9 * weight) & (kind == LINEAR) if weight else y == 0
    return agrees & (abs(distance) > _CLEAR_OF_BEND) & (kind != SQUARED)


@kernel
def step_rows(
    rows: Rows, costs: Costs, state: State, working: Working, count: int, offset: int, scale: float, blend: float
) -> None:
    """y⁺ = prox(y + σ·(a·(2x⁺ - x) + b)) on the working set, then y is blended as x was, and Aᵀy accumulated."""
    ahead, behind, anchored = (2 * blend, -blend, 1 - blend) if blend else (1.0, 0.0, 0.0)
    fetched = count - _LOOKAHEAD if count > _CACHED else 0
    for k in range(count):
        if k < fetched:
            _fetch(rows, signed(working.rows[k + _LOOKAHEAD]), state.reflected, state.forces, offset)
        j = signed(working.rows[k])
        y, step = state.y[j], scale * working.steps[k]
        trial = y + step * _distance(rows, j, state.reflected)
        moved = _respond(rows.kinds[j], costs.above[j], costs.below[j], step, trial)
        state.y[j] = y = ahead * moved + (behind * y + anchored * working.anchors[k])
        spread(rows, j, y, state.forces, offset)


@kernel
def open_rows(rows: Rows, costs: Costs, state: State, first: int, end: int, offset: int) -> tuple[float, float, float]:
    """Make y feasible for the present weights, and mark in `inertia` the variables that these rows touch.

    Returns the number, the sum and the sum of reciprocals of the soft rows' weights.
    """
    count = added = reciprocals = 0.0
    for j in range(first, end):
        above, below, kind = costs.above[j], costs.below[j], rows.kinds[j]
        if state.y[j]:
            state.y[j] = _respond(np.uint8(HARD) if kind == SQUARED else kind, above, below, 0.0, state.y[j])
        if above + below > 0:
            _add_inertia(rows, j, 1.0, state.inertia, offset)
            if kind != HARD:
                count, added, reciprocals = count + 1, added + above + below, reciprocals + 1 / (above + below)
    return count, added, reciprocals


@kernel
def restart_rows(
    rows: Rows,
    costs: Costs,
    state: State,
    working: Working,
    count: int,
    first: int,
    end: int,
    offset: int,
    margin: float,
    unit: float,
) -> tuple[int, float, float, float, float, float]:
    """Measure rows at (x, y), and append to the working set those that pull, lately did, or are within `margin` of it.

    Returns the set's new size; the rows' cost; their part b·y - Σ y²/4w of the lower bound; Σ|y|·violation;
    the worst violation; and the cost of the rows that had been left out.
    """
    primal = dual = unpaid = worst = missed = 0.0
    fetched = end - _LOOKAHEAD if end - first > _CACHED else 0
    for j in range(first, end):
        if j < fetched:
            _fetch(rows, j + _LOOKAHEAD, state.x, state.forces, offset)
        distance, y, above, below = _distance(rows, j, state.x), state.y[j], costs.above[j], costs.below[j]
        near = ((above > 0) & (distance > -margin)) | ((below > 0) & (distance < margin))
        lease = state.leases[j]
        if not (near | (y != 0) | (lease > 1)):
            state.leases[j] = 0
            continue
        state.leases[j] = _LEASE if near | (y != 0) else lease - 1

        kind, rising = rows.kinds[j], clip(distance, 0.0, np.inf)
        falling, penalty = rising - distance, above + below
        dual += rows.constants[j] * y
        if kind == HARD:
            violation = rising * (above > 0) + falling * (below > 0)
            unpaid, worst = unpaid + abs(y) * violation, max(worst, violation)
            penalty, cost = 4 * unit, unit * violation
        else:
            cost = above * rising + below * falling
            if kind == SQUARED:
                cost *= abs(distance)
                dual -= y * y / (4 * (above * (y > 0) + below * (y < 0)) + 1e-300)
            primal += cost
            penalty = min(penalty, unit + 8 * abs(y))  # a great weight that hardly pulls must not freeze its variables
        if _is_settled(kind, above, below, distance, y):
            penalty *= _SETTLED_PENALTY
        missed += cost * (lease == 0)

        working.rows[count], working.anchors[count] = j, y
        working.steps[count] = _add_inertia(rows, j, penalty, state.inertia, offset)
        spread(rows, j, y, state.forces, offset)
        count += 1
    return count, primal, dual, unpaid, worst, missed
