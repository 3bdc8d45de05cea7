"""Kernels that minimise a smoothed energy by projected Newton steps, and differentiate through its minimiser.

A linear hinge `max(0, d)` is smoothed to `√(max(0, d)² + μ²) − μ`. Hard potentials are stiff squared ones, except for
simplices, onto which each step projects exactly. Newton systems are solved by conjugate gradients.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.field import Floats, Kind
from srlc.runtime.learning.kernel import kernel

Unsigned = NDArray[np.uint32]  # indexing by these skips the test for negative places

LINEAR, EQUAL = int(Kind.LINEAR), int(Kind.EQUAL)
MAX_NEWTON_STEPS = 40
MAX_GRADIENT_STEPS = 300
LEAST_DAMPING = 1e-6
AT_BOUND = 1e-10


class Piece(NamedTuple):
    """Some whole components, as compressed rows. Rows over the same two variables are adjacent."""

    starts: Unsigned
    columns: Unsigned
    entries: Floats
    constants: Floats
    kinds: NDArray[np.int8]
    weight_ids: Unsigned
    edges: Unsigned  # simplex `s` is the variables from `edges[s]` up to `edges[s + 1]`; the first is 0
    totals: Floats


class Expansion(NamedTuple):
    """The energy's gradient and Hessian at a point."""

    gradient: Floats
    diagonal: Floats
    sizes: NDArray[np.int64]  # how many pairs and long rows are in use
    pairs: Unsigned  # off the diagonal, from rows with two variables
    couplings: Floats
    long_rows: Unsigned
    curvatures: Floats  # of the long rows
    long_diagonal: Floats  # their part of `diagonal`


@kernel
def _workspace(piece: Piece, n: int) -> Expansion:
    m = len(piece.constants)
    pairs, long_rows = np.empty((m, 2), np.uint32), np.empty(m, np.uint32)
    sizes = np.zeros(2, np.int64)
    return Expansion(np.empty(n), np.empty(n), sizes, pairs, np.empty(m), long_rows, np.empty(m), np.empty(n))


@kernel
def _hinge(kind: int, distance: float, smoothing: float, damping: float) -> tuple[float, float, float]:
    """A violated potential's cost, slope and curvature. Damping keeps a smoothed hinge's curvature from vanishing."""
    if kind != LINEAR:
        return distance * distance, 2 * distance, 2.0
    root = np.sqrt(distance * distance + smoothing * smoothing)
    inverse = 1 / root
    return root - smoothing, distance * inverse, inverse * max((smoothing * inverse) ** 2, damping)


@kernel
def _expand(piece: Piece, weights: Floats, smoothing: float, damping: float, x: Floats, at: Expansion) -> float:
    """Fill in the expansion at `x`, and return the energy."""
    starts, columns, entries, constants, kinds, weight_ids, _, _ = piece
    gradient, diagonal, sizes, pairs, couplings, long_rows, curvatures, long_diagonal = at
    for i in range(len(x)):
        gradient[i] = diagonal[i] = long_diagonal[i] = 0.0
    energy, pair_count, long_count = 0.0, 0, 0
    for row in range(len(constants)):
        first, end = starts[row], starts[row + 1]
        distance = constants[row]
        for k in range(first, end):
            distance += entries[k] * x[columns[k]]
        if distance <= 0 and kinds[row] != EQUAL:
            continue
        weight = weights[weight_ids[row]]
        cost, slope, curvature = _hinge(kinds[row], distance, smoothing, damping)
        energy += weight * cost
        slope *= weight
        curvature *= weight
        for k in range(first, end):
            gradient[columns[k]] += slope * entries[k]
            diagonal[columns[k]] += curvature * entries[k] ** 2
        if end - first == 2:
            left, right = columns[first], columns[first + 1]
            if pair_count == 0 or pairs[pair_count - 1, 0] != left or pairs[pair_count - 1, 1] != right:
                pairs[pair_count, 0], pairs[pair_count, 1], couplings[pair_count] = left, right, 0.0
                pair_count += 1
            couplings[pair_count - 1] += curvature * entries[first] * entries[first + 1]
        elif end - first > 2:
            long_rows[long_count], curvatures[long_count] = row, curvature
            long_count += 1
            for k in range(first, end):
                long_diagonal[columns[k]] += curvature * entries[k] ** 2
    sizes[0], sizes[1] = pair_count, long_count
    return energy


@kernel
def _stiffness(piece: Piece, weights: Floats, n: int) -> Floats:
    """Each variable's curvature if all its soft potentials were violated: the scale of its damping."""
    stiffness = np.zeros(n)
    for row in range(len(piece.constants)):
        if piece.weight_ids[row] < len(weights) - 1:
            for k in range(piece.starts[row], piece.starts[row + 1]):
                stiffness[piece.columns[k]] += weights[piece.weight_ids[row]] * piece.entries[k] ** 2
    for i in range(n):
        stiffness[i] += 1e-6 * weights[-1]
    return stiffness


@kernel
def _dot(left: Floats, right: Floats) -> float:
    total = 0.0
    for i in range(len(left)):
        total += left[i] * right[i]
    return total


@kernel
def _multiply(piece: Piece, at: Expansion, vector: Floats, product: Floats) -> None:
    """The Hessian times a vector."""
    starts, columns, entries = piece.starts, piece.columns, piece.entries
    _, diagonal, sizes, pairs, couplings, long_rows, curvatures, long_diagonal = at
    for i in range(len(vector)):
        product[i] = (diagonal[i] - long_diagonal[i]) * vector[i]
    for p in range(sizes[0]):
        left, right = pairs[p, 0], pairs[p, 1]
        product[left] += couplings[p] * vector[right]
        product[right] += couplings[p] * vector[left]
    for p in range(sizes[1]):
        first, end, along = starts[long_rows[p]], starts[long_rows[p] + 1], 0.0
        for k in range(first, end):
            along += entries[k] * vector[columns[k]]
        for k in range(first, end):
            product[columns[k]] += curvatures[p] * along * entries[k]


@kernel
def _project(piece: Piece, mobility: Floats, x: Floats) -> None:
    """Move `x` to the nearest point of the box and the simplices, in the metric `1 / mobility`."""
    edges = piece.edges
    for s in range(len(piece.totals)):
        level, count = -1e300, edges[s + 1] - edges[s] + 1
        while True:  # Michelot's method: the level rises until no more variables drop to 0
            excess, give, above = -piece.totals[s], 0.0, 0
            for i in range(edges[s], edges[s + 1]):
                if x[i] > max(level * mobility[i], -1e300):
                    excess, give, above = excess + x[i], give + mobility[i], above + 1
            if above == 0 or above >= count:
                break
            level, count = excess / give, above
        for i in range(edges[s], edges[s + 1]):
            x[i] -= level * mobility[i]
    for i in range(len(x)):
        x[i] = min(max(x[i], 0.0), 1.0)


@kernel
def _precondition(piece: Piece, mobility: Floats, residual: Floats, direction: Floats) -> float:
    """Scale a residual into a direction that keeps each simplex's sum, and return their product."""
    edges = piece.edges
    for s in range(len(piece.totals)):
        push, give = 0.0, 1e-300
        for i in range(edges[s], edges[s + 1]):
            push, give = push + mobility[i] * residual[i], give + mobility[i]
        for i in range(edges[s], edges[s + 1]):
            residual[i] -= push / give
    for i in range(len(residual)):
        direction[i] = mobility[i] * residual[i]
    return _dot(residual, direction)


@kernel
def _conjugate_gradients(
    piece: Piece, at: Expansion, mobility: Floats, target: Floats, solution: Floats, tolerance: float
) -> None:
    """Improve `solution` of `Hessian · solution = target`. Variables with no mobility stay as they are."""
    n = len(target)
    residual, direction, scaled, product = target.copy(), np.empty(n), np.empty(n), np.empty(n)
    goal = tolerance**2 * _precondition(piece, mobility, residual, scaled)
    _multiply(piece, at, solution, product)
    for i in range(n):
        residual[i] -= product[i]
    size = _precondition(piece, mobility, residual, direction)
    for _ in range(MAX_GRADIENT_STEPS):
        if size <= goal:
            break
        _multiply(piece, at, direction, product)
        curvature = _dot(direction, product)
        if curvature <= 1e-200:
            break
        for i in range(n):
            solution[i] += size / curvature * direction[i]
            residual[i] -= size / curvature * product[i]
        previous, size = size, _precondition(piece, mobility, residual, scaled)
        for i in range(n):
            direction[i] = scaled[i] + size / previous * direction[i]


@kernel
def _diagonal_step(piece: Piece, at: Expansion, x: Floats, mobility: Floats, end: Floats, free: Floats) -> None:
    """Take a projected step with the Hessian's diagonal alone. `free` is the mobility of what ends off its bounds."""
    for i in range(len(x)):
        mobility[i] = 1 / at.diagonal[i]
        end[i] = x[i] - mobility[i] * at.gradient[i]
    _project(piece, mobility, end)
    for i in range(len(x)):
        free[i] = mobility[i] if AT_BOUND < end[i] < 1 - AT_BOUND else 0.0


@kernel
def minimise(piece: Piece, weights: Floats, smoothing: float, tolerance: float, x: Floats) -> None:
    """Move `x`, which is feasible, to the minimum: until a step's root mean square is below `tolerance`."""
    n = len(x)
    at, stiffness = _workspace(piece, n), _stiffness(piece, weights, n)
    mobility, free, downhill = np.empty(n), np.empty(n), np.empty(n)
    origin, plain, step = np.empty(n), np.empty(n), np.empty(n)
    damping = 1e-3
    energy = _expand(piece, weights, smoothing, np.sqrt(damping), x, at)
    for _ in range(MAX_NEWTON_STEPS):
        for i in range(n):
            at.diagonal[i] += damping * stiffness[i]
        _diagonal_step(piece, at, x, mobility, plain, free)
        for i in range(n):
            origin[i], downhill[i], step[i] = x[i], -at.gradient[i], plain[i] - x[i]
        _conjugate_gradients(piece, at, free, downhill, step, 0.05)

        length, moved, trial = 1.0, 0.0, energy
        for attempt in range(16):
            if attempt == 4:  # unlike the projected Newton step, the diagonal one is sure to descend
                length = 0.5
                for i in range(n):
                    step[i] = plain[i] - origin[i]
            for i in range(n):
                x[i] = origin[i] + length * step[i]
            _project(piece, mobility, x)
            moved = 0.0
            for i in range(n):
                moved += (x[i] - origin[i]) ** 2
            if moved <= n * (length * tolerance) ** 2:
                return
            trial = _expand(piece, weights, smoothing, np.sqrt(damping), x, at)
            if trial <= energy:
                break
            length *= 0.4
        energy = trial
        damping = max(damping / 10, LEAST_DAMPING) if length == 1 else min(damping * 4, 0.1)


@kernel
def differentiate(
    piece: Piece,
    weights: Floats,
    smoothing: float,
    tolerance: float,
    x: Floats,
    loss_gradient: Floats,
    adjoint: Floats,
    sensitivities: Floats,
) -> None:
    """The derivative of a loss at the minimum `x` in the logarithm of each row's weight.

    It is `−slope_j · a_j·u`, where the adjoint `u` solves `Hessian · u = ∇loss` among the variables off their bounds.
    `adjoint` holds the last one, as a start.
    """
    n = len(x)
    at, stiffness = _workspace(piece, n), _stiffness(piece, weights, n)
    _expand(piece, weights, smoothing, 0.0, x, at)
    free, product = np.empty(n), np.empty(n)
    for i in range(n):
        at.diagonal[i] += LEAST_DAMPING * stiffness[i]
        product[i] = adjoint[i] * at.diagonal[i]
    _diagonal_step(piece, at, x, np.empty(n), np.empty(n), free)
    _precondition(piece, free, product, adjoint)
    _multiply(piece, at, adjoint, product)
    best_multiple = _dot(adjoint, loss_gradient) / (_dot(adjoint, product) + 1e-300)
    for i in range(n):
        adjoint[i] *= best_multiple
    _conjugate_gradients(piece, at, free, loss_gradient, adjoint, tolerance)

    starts, columns, entries, constants, kinds, weight_ids, _, _ = piece
    for row in range(len(constants)):
        distance, along = constants[row], 0.0
        for k in range(starts[row], starts[row + 1]):
            distance += entries[k] * x[columns[k]]
            along += entries[k] * adjoint[columns[k]]
        hinge = distance if kinds[row] == EQUAL else max(distance, 0.0)
        sensitivities[row] = -weights[weight_ids[row]] * _hinge(kinds[row], hinge, smoothing, 0.0)[1] * along


@kernel
def moments(labels: NDArray[np.int32], numbers: Floats, count: int) -> tuple[Floats, Floats]:
    """The sum and the sum of squares of the numbers with each label."""
    sums, squares = np.zeros(count), np.zeros(count)
    for row in range(len(labels)):
        sums[labels[row]] += numbers[row]
        squares[labels[row]] += numbers[row] ** 2
    return sums, squares
