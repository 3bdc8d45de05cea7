"""Kernels for the distribution of one block of variables, given the truth of all the others.

A block's terms are the potentials that touch it. Each kernel returns the sum of its blocks' `log Z`, and writes each
term's expected cost before weighting.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.field import Floats
from srlc.runtime.learning.kernel import kernel

Integers = NDArray[np.int64]
Mask = NDArray[np.bool_]

NODES, NODE_WEIGHTS = np.polynomial.legendre.leggauss(8)
PANEL_RISE = 3.0  # of the energy across one panel of the quadrature
CUTOFF = 25.0  # an energy this far above the least has no mass to speak of


@kernel
def _add_moments(a: float, b: float, c: float, start: float, end: float, moments: Floats) -> None:
    """Add the integrals of `tᵏ·exp(−(at² + bt + c))` for k = 0, 1, 2, over a range where the exponent only falls."""
    side, place = (1.0 if end > start else -1.0), start
    while side * (end - place) > 1e-15 and (a * place + b) * place + c < CUTOFF:
        slope = max(side * (2 * a * place + b), 0.0)
        width = min(side * (end - place), 2 * PANEL_RISE / (slope + np.sqrt(slope**2 + 4 * a * PANEL_RISE) + 1e-300))
        for k in range(len(NODES)):
            t = place + side * width * (NODES[k] + 1) / 2
            mass = NODE_WEIGHTS[k] * width / 2 * np.exp(-((a * t + b) * t + c))
            moments[0] += mass
            moments[1] += mass * t
            moments[2] += mass * t * t
        place += side * max(width, 1e-15)


@kernel
def integrate_lines(
    starts: Integers, slopes: Floats, offsets: Floats, squared: Mask, weights: Floats, expected: Floats
) -> float:
    """Blocks that are a line `0 ≤ t ≤ 1`, with terms `max(0, slope·t + offset)` in the order of their kinks.

    Between kinks the energy is a quadratic, and Gauss-Legendre panels integrate it to about nine digits.
    """
    total = 0.0
    longest = np.diff(starts).max()
    edges, lowest = np.empty(longest + 2), np.empty(longest + 1)
    quadratics, below = np.empty((longest + 1, 3)), np.empty((longest + 2, 3))
    for line in range(len(starts) - 1):
        first, count = starts[line], starts[line + 1] - starts[line]
        # A rising term is in force after its kink, and a falling one before it.
        edges[0], edges[count + 1] = 0.0, 1.0
        quadratics[: count + 1] = 0.0
        for k in range(count):
            slope, offset, weight = slopes[first + k], offsets[first + k], weights[first + k]
            edges[k + 1] = min(max(-offset / slope, 0.0), 1.0)
            terms = (slope**2, 2 * slope * offset, offset**2) if squared[first + k] else (0.0, slope, offset)
            for power in range(3):
                quadratics[k + 1, power] += np.sign(slope) * weight * terms[power]
                quadratics[0, power] += (slope < 0) * weight * terms[power]
        least = 1e300
        for k in range(count + 1):
            for power in range(3 if k else 0):
                quadratics[k, power] += quadratics[k - 1, power]
            a, b, c = max(quadratics[k, 0], 0.0), quadratics[k, 1], quadratics[k, 2]
            lowest[k] = min(max(-b / (2 * a + 1e-100), edges[k]), edges[k + 1])
            if edges[k + 1] > edges[k]:
                least = min(least, (a * lowest[k] + b) * lowest[k] + c)

        below[0] = 0.0  # the moments up to each edge
        for k in range(count + 1):
            for power in range(3):
                below[k + 1, power] = below[k, power]
            if edges[k + 1] > edges[k]:
                a, b, c = max(quadratics[k, 0], 0.0), quadratics[k, 1], quadratics[k, 2] - least
                _add_moments(a, b, c, lowest[k], edges[k], below[k + 1])
                _add_moments(a, b, c, lowest[k], edges[k + 1], below[k + 1])
        partition = below[count + 1, 0] + 1e-300
        total += np.log(partition) - least
        for k in range(count):
            slope, offset, cost = slopes[first + k], offsets[first + k], 0.0
            terms = (offset**2, 2 * slope * offset, slope**2) if squared[first + k] else (offset, slope, 0.0)
            for power in range(3):
                moment = below[count + 1, power] - below[k + 1, power] if slope > 0 else below[k + 1, power]
                cost += terms[power] * moment
            expected[first + k] = cost / partition
    return total


@kernel
def _distances(
    entry_starts: Integers,
    places: Integers,
    entries: Floats,
    offset: float,
    term: int,
    points: Floats,
    distances: Floats,
) -> None:
    for s in range(len(distances)):
        distances[s] = offset
    for k in range(entry_starts[term], entry_starts[term + 1]):
        entry, coordinates = entries[k], points[places[k]]
        for s in range(len(distances)):
            distances[s] += entry * coordinates[s]


@kernel
def average_simplices(
    starts: Integers,
    entry_starts: Integers,
    places: Integers,
    entries: Floats,
    offsets: Floats,
    squared: Mask,
    weights: Floats,
    truths: Floats,
    samples: Floats,
    expected: Floats,
) -> float:
    """Blocks that are the unit simplex, averaged over uniform `samples` of it, a column each.

    A block's truth stands in for the first sample, which keeps the estimated likelihood bounded.
    """
    total, points, count = 0.0, samples.copy(), samples.shape[1]
    energies, distances = np.empty(count), np.empty(count)
    for block in range(len(starts) - 1):
        for place in range(len(points)):
            points[place, 0] = truths[block, place]
        energies[:] = 0.0
        for term in range(starts[block], starts[block + 1]):
            _distances(entry_starts, places, entries, offsets[term], term, points, distances)
            weight, is_squared = weights[term], squared[term]
            for s in range(count):
                hinge = max(distances[s], 0.0)
                energies[s] += weight * hinge * (hinge if is_squared else 1.0)
        least, partition = energies.min(), 0.0
        for s in range(count):
            energies[s] = np.exp(least - energies[s])
            partition += energies[s]
        total += np.log(partition / count) - least
        for term in range(starts[block], starts[block + 1]):
            _distances(entry_starts, places, entries, offsets[term], term, points, distances)
            cost, is_squared = 0.0, squared[term]
            for s in range(count):
                hinge = max(distances[s], 0.0)
                cost += energies[s] * hinge * (hinge if is_squared else 1.0)
            expected[term] = cost / partition
    return total
