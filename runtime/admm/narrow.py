"""A short cut for long, thin components, such as sequences, along which ADMM moves values one potential per step.

The interior-point method only supplies ADMM with a new start. ADMM measures the gap, and closes what is left of it.
"""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from srlc.runtime.admm.arrays import HARD, LINEAR, PAIRS, SINGLES, SQUARED, SUMS, TRIPLES, WIDE, Costs, Longs, State
from srlc.runtime.admm.interior import Saddle, solve_banded
from srlc.runtime.admm.layout import Layout
from srlc.runtime.field import Floats, Indices

WIDEST_BAND = 32
_MOST_VARIABLES = 4_000_000  # each takes about a kilobyte here
_WIDTHS = {SINGLES: 1, PAIRS: 2, TRIPLES: 3}
_HARD_LIMIT = 1e3  # times the sum of the weights: stands in for an unbounded multiplier


def leap(layout: Layout, costs: Costs, state: State, stalled: NDArray[np.bool_], tolerance: float) -> None:
    """Move those of the stalled components that are narrow to near their optimum."""
    sizes = np.diff(layout.components.variables)
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    stalled = stalled & (sizes <= _MOST_VARIABLES)
    groups = np.cumsum(sizes * stalled) // (_MOST_VARIABLES // 4)
    for group in np.unique(groups[stalled]):
        with np.errstate(all="ignore"):  # a step that overflows is not taken
            _leap(layout, costs, state, stalled & (groups == group), owners, tolerance)


def _leap(
    layout: Layout, costs: Costs, state: State, narrow: NDArray[np.bool_], owners: Indices, tolerance: float
) -> None:
    rows, matrix = _matrix(layout, narrow)
    starts = matrix.indptr[:-1]
    row_owners = owners[matrix.indices[starts]]
    # Wide rows and hubs rule a component out at once. Ordering them would take quadratic time.
    narrow[row_owners[np.diff(matrix.indptr) > WIDEST_BAND]] = False
    links = abs(matrix[narrow[row_owners]])
    graph = sparse.csr_array(links.T @ links)
    narrow[owners[np.diff(graph.indptr) > 2 * WIDEST_BAND + 1]] = False
    order = np.flatnonzero(narrow[owners])
    if not order.size:
        return
    order = order[reverse_cuthill_mckee(graph[order][:, order], symmetric_mode=True)]
    places = np.zeros(len(owners), np.int32)
    places[order] = np.arange(len(order))
    places = places[matrix.indices]
    narrow[row_owners[np.maximum.reduceat(places, starts) - np.minimum.reduceat(places, starts) > WIDEST_BAND]] = False
    kept = np.flatnonzero(narrow[row_owners] & (costs.above[rows] + costs.below[rows] > 0))
    if not kept.size:
        return
    variables = order[narrow[owners[order]]]
    rows, problem = _saddle(layout, costs, rows[kept], matrix[kept][:, variables], costs.linear[variables])
    floor = 1e-6 * len(rows) / (1 / problem.typical).mean()
    state.x[variables], y = solve_banded(problem, tolerance / (1 if narrow.sum() == 1 else 100), floor)
    state.y[rows] = 0
    np.add.at(state.y, rows, y)


def _saddle(
    layout: Layout, costs: Costs, rows: Longs, matrix: sparse.csr_array, linear: Floats
) -> tuple[Longs, Saddle]:
    """A potential is the greatest y·d - compliance·y²/2 over a range of y. Each side of a squared one needs its own."""
    kinds, above, below = layout.rows.kinds[rows], costs.above[rows], costs.below[rows]
    double = (kinds == SQUARED) & (above > 0) & (below > 0)
    picks = np.append(np.arange(len(rows)), np.flatnonzero(double))
    above, below = np.append(above, np.zeros(double.sum())), np.append(below * ~double, below[double])
    rows, kinds, matrix = rows[picks], kinds[picks], matrix[picks]
    constants, weights = layout.rows.constants[rows], above + below
    soft = np.append(weights[kinds != HARD], np.abs(linear[linear != 0]))
    soft = soft if soft.size else np.ones(1)
    farthest = abs(matrix).sum(axis=1) + np.abs(constants)
    reach = np.select([kinds == LINEAR, kinds == SQUARED], [1, 4 * farthest], _HARD_LIMIT * soft.sum())
    compliances = np.select([kinds == LINEAR, kinds == SQUARED], [0, 0.5 / weights], 1e-10 / soft.max())
    typical = np.where(kinds == HARD, soft.mean(), weights)
    return rows, Saddle(matrix, constants, linear, -below * reach, above * reach, compliances, typical)


def _matrix(layout: Layout, chosen: NDArray[np.bool_]) -> tuple[Longs, sparse.csr_array]:
    """The numbers of the chosen components' rows, and their coefficients."""
    numbers, parts, stored = [], [], layout.rows
    for table in (PAIRS, TRIPLES, WIDE, SUMS, SINGLES):
        rows = layout.table(table).start + np.flatnonzero(np.repeat(chosen, np.diff(layout.components.rows[:, table])))
        cells = stored.cells[rows].astype(np.int64)
        widths = np.full(len(rows), _WIDTHS[table]) if table in _WIDTHS else cells[:, 1]
        starts = np.append(0, np.cumsum(widths))
        if table in (PAIRS, TRIPLES):
            literals = cells[:, : _WIDTHS[table]].ravel()
            entries = 1.0 - 2 * (literals & 1), literals >> 1
        elif table == SINGLES:
            entries = stored.entry_coefficients[cells[:, 1]], cells[:, 0]
        else:
            runs = np.repeat(cells[:, 0] - starts[:-1], widths) + np.arange(starts[-1])
            entries = np.ones(len(runs)), runs
            if table == WIDE:
                entries = stored.entry_coefficients[runs], stored.entry_variables[runs]
        numbers.append(rows)
        parts.append(sparse.csr_array((*entries, starts), shape=(len(rows), len(layout.numbers))))
    return np.concatenate(numbers), sparse.vstack(parts, format="csr")
