"""MAP inference as a differentiable function of the weights."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import singledispatch
from typing import Any

import numpy as np
from scipy import sparse

from srlc.runtime.field import Floats, Kind
from srlc.runtime.learning import newton
from srlc.runtime.learning.blocks import Simplices
from srlc.runtime.learning.potentials import Potentials

PIECE_POTENTIALS = 10_000  # components are solved together until they have about this many
HARDNESS = 100.0  # a hard potential's weight, over the total soft weight on an average variable


class SmoothMap:
    """The minimiser of the smoothed energy. Each call starts from the last one's answer.

    The division into pieces does not depend on the number of threads, so the results do not either.
    """

    def __init__(self, potentials: Potentials, threads: int = 1, tolerance: float = 1e-3) -> None:
        self._threads, self._tolerance = threads, tolerance
        simplices, components, n = Simplices.of(potentials), potentials.components, potentials.variable_count
        sizes = np.bincount(components[potentials.first_variables], minlength=components.max() + 1)
        pieces = np.unique((sizes.cumsum() - sizes) // PIECE_POTENTIALS, return_inverse=True)[1][components]

        # Variables go by piece and, within it, simplex by simplex before the rest.
        self._order = np.lexsort((components, np.where(simplices.members, simplices.owners, n), pieces))
        self._places = np.argsort(self._order).astype(np.int32)
        self._rows = rows = _sorted_rows(potentials, self._places, simplices)
        owners = simplices.owners[self._order]
        variable_edges = np.append(0, np.bincount(pieces).cumsum())
        row_edges = np.searchsorted(rows.first_variables, variable_edges)
        self._pieces = []
        for variables, own in zip(_slices(variable_edges), _slices(row_edges), strict=True):
            piece = _piece(rows, own, variables.start, owners[variables], simplices.totals)
            self._pieces.append((piece, variables, own))

        even_shares = simplices.totals / simplices.sums(np.ones(n))
        self._values, self._adjoint = np.append(even_shares, 0.5)[owners], np.zeros(n)
        self._sensitivities = np.empty(len(rows))
        self._hardness = HARDNESS * rows.per_weight(rows.arities.astype(float)) / n
        self._weights, self._smoothing = np.empty(0), 1.0

    @property
    def is_exact(self) -> bool:
        """Nothing is smoothed, so the answer is the MAP solution itself."""
        return bool((self._rows.kinds == Kind.SQUARED).all())

    def solve(self, weights: Floats, smoothing: float) -> Floats:
        self._weights, self._smoothing = np.append(weights, self._hardness @ weights), smoothing

        def minimise(piece: newton.Piece, variables: slice, rows: slice) -> None:
            newton.minimise(piece, self._weights, smoothing, self._tolerance, self._values[variables])

        self._on_each_piece(minimise)
        return self._values[self._places]

    def pull_back(self, loss_gradient: Floats) -> tuple[Floats, Floats]:
        """From a loss's gradient in the last solve's values, its gradient in the logarithms of the weights.

        Also each weight's sum of squares over its potentials, which estimates the curvature of a log-likelihood.
        """
        gradient, settings = loss_gradient[self._order], (self._weights, self._smoothing, 5 * self._tolerance)

        def differentiate(piece: newton.Piece, variables: slice, rows: slice) -> None:
            vectors = (self._values[variables], gradient[variables], self._adjoint[variables])
            newton.differentiate(piece, *settings, *vectors, self._sensitivities[rows])

        self._on_each_piece(differentiate)
        sums, squares = newton.moments(self._rows.weight_ids, self._sensitivities, len(self._weights))
        through_hard_rows = sums[-1] * self._hardness * self._weights[:-1] / self._weights[-1]
        return sums[:-1] + through_hard_rows, squares[:-1]

    def _on_each_piece(self, work: Callable[[newton.Piece, slice, slice], None]) -> None:
        with ThreadPoolExecutor(self._threads) as pool:
            list(pool.map(lambda parts: work(*parts), self._pieces))


@singledispatch
def smooth_map(potentials: Any, threads: int) -> Any:
    """A `SmoothMap`, or its like for potentials that are held elsewhere."""
    return SmoothMap(potentials, threads)


def _slices(edges: np.ndarray) -> list[slice]:
    return list(itertools.starmap(slice, itertools.pairwise(edges.tolist())))


def _sorted_rows(potentials: Potentials, places: np.ndarray, simplices: Simplices) -> Potentials:
    """With variables moved to `places`, in the order of first and last variable, and without the simplices' rows."""
    old = potentials.matrix
    matrix = sparse.csr_array((old.data.copy(), places[old.indices], old.indptr), old.shape)
    matrix.sort_indices()
    moved = replace(potentials, matrix=matrix)
    keys = moved.first_variables.astype(np.int64) * len(places) + matrix.indices[matrix.indptr[1:] - 1]
    keys[simplices.rows] = -1
    return moved.rows(np.argsort(keys)[len(simplices.rows) :])


def _piece(rows: Potentials, own: slice, offset: int, owners: np.ndarray, totals: Floats) -> newton.Piece:
    starts = rows.matrix.indptr[own.start : own.stop + 1]
    entries = slice(starts[0], starts[-1])
    simplices, sizes = np.unique(owners[owners >= 0], return_counts=True)
    return newton.Piece(
        (starts - starts[0]).astype(np.uint32),
        (rows.matrix.indices[entries] - offset).astype(np.uint32),
        rows.matrix.data[entries],
        rows.constants[own],
        rows.kinds[own],
        rows.weight_ids[own].view(np.uint32),
        np.append(0, sizes.cumsum()).astype(np.uint32),
        totals[simplices],
    )
