"""A field as one sparse matrix, which is the form that the learners select from and multiply by."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from srlc.runtime.admm import Solver
from srlc.runtime.field import NO_VARIABLE, Block, Field, Floats, Indices, Kind

Mask = NDArray[np.bool_]
Places = NDArray[np.integer[Any]]

NEGLIGIBLE = 1e-12  # a distance that is only rounding


@dataclass(frozen=True, eq=False)
class Potentials:
    """Row `j` has the distance `matrix[j]·x + constants[j]`. A row names a variable at most once."""

    matrix: sparse.csr_array
    constants: Floats
    kinds: NDArray[np.int8]
    weight_ids: Indices  # hard rows have `weight_count`
    weight_count: int

    @classmethod
    def of(cls, field: Field) -> Potentials:
        """The potentials that have a variable and that some assignment violates."""
        blocks, count = field.blocks, field.weight_count

        def joined(parts: Any, dtype: Any) -> Any:
            return np.concatenate([np.empty(0, dtype), *(part.ravel() for part in parts)], dtype=dtype)

        slots = joined((np.full(len(block), block.variables.shape[1]) for block in blocks), np.int64)
        columns = joined((block.variables for block in blocks), np.int32)
        entries = joined((np.broadcast_to(block.coefficients, block.variables.shape) for block in blocks), float)
        entries[columns == NO_VARIABLE] = 0
        starts = np.append(0, slots.cumsum()).astype(sparse.get_index_dtype(maxval=len(columns)))
        matrix = sparse.csr_array((entries, np.maximum(columns, 0), starts), (len(slots), field.variable_count))
        matrix.eliminate_zeros()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
        ids = (np.broadcast_to(count if block.kind.hard else block.weight_ids, len(block)) for block in blocks)
        kinds = joined((np.full(len(block), block.kind, np.int8) for block in blocks), np.int8)
        constants = joined((block.constants for block in blocks), float)
        return cls(matrix, constants, kinds, joined(ids, np.int32), count).without_idle_rows()

    def __len__(self) -> int:
        return len(self.constants)

    @property
    def variable_count(self) -> int:
        return self.matrix.shape[1]

    @property
    def arities(self) -> Places:
        return np.diff(self.matrix.indptr)

    @property
    def first_variables(self) -> Indices:
        return self.matrix.indices[self.matrix.indptr[:-1]]

    @property
    def hard(self) -> Mask:
        return self.kinds >= Kind.AT_MOST

    def per_row(self, reduction: np.ufunc, entries: NDArray[Any]) -> NDArray[Any]:
        """Reduce a number for each entry of the matrix to one for each row."""
        return reduction.reduceat(entries, self.matrix.indptr[:-1])

    def per_weight(self, numbers: Floats | None = None) -> Floats:
        """Add up a number for each row, or count rows, by weight."""
        return np.bincount(self.weight_ids, numbers, self.weight_count + 1)[:-1].astype(float)

    def rows(self, chosen: Mask | Places) -> Potentials:
        places = np.flatnonzero(chosen) if chosen.dtype == bool else chosen
        parts = (self.matrix[places], self.constants[places], self.kinds[places], self.weight_ids[places])
        return Potentials(*parts, self.weight_count)

    def without_idle_rows(self) -> Potentials:
        rising = sparse.csr_array(
            (self.matrix.data.clip(0), self.matrix.indices, self.matrix.indptr), self.matrix.shape
        )
        greatest = rising @ np.ones(self.variable_count) + self.constants
        live = (self.arities > 0) & ((greatest > NEGLIGIBLE) | (self.kinds == Kind.EQUAL))
        return self if live.all() else self.rows(live)

    def given(self, values: Floats) -> Potentials:
        """The potentials over the variables whose value is NaN, with the others fixed at theirs."""
        matrix = self.matrix[:, np.flatnonzero(np.isnan(values))]
        return replace(self, matrix=matrix, constants=self.distances(np.nan_to_num(values))).without_idle_rows()

    def within(self, kept: Mask) -> Potentials:
        """The potentials of some whole components, over their variables alone."""
        return self.rows(kept[self.first_variables]).given(np.where(kept, np.nan, 0))

    def distances(self, values: Floats) -> Floats:
        return self.matrix @ values + self.constants

    def features(self, values: Floats) -> Floats:
        """`Φ(x)`: each weight's total cost before weighting, so that the energy is `w·Φ(x)`."""
        hinges = np.maximum(self.distances(values), 0)
        return self.per_weight(np.multiply(hinges, hinges, out=hinges, where=self.kinds == Kind.SQUARED))

    @cached_property
    def components(self) -> Indices:
        """A label for each variable, from 0 up, that it shares with those that a chain of potentials joins it to."""
        firsts, columns = np.repeat(self.first_variables, self.arities), self.matrix.indices
        others = firsts != columns
        links = (np.ones(np.count_nonzero(others), bool), (firsts[others], columns[others]))
        return connected_components(sparse.coo_array(links, (self.variable_count,) * 2), directed=False)[1]

    def solver(self, threads: int) -> Solver:
        return Solver(self.as_field(), threads)

    def as_field(self) -> Field:
        shapes = self.arities * len(Kind) + self.kinds
        blocks = []
        for shape in np.flatnonzero(np.bincount(shapes)):
            part, (arity, kind) = self.rows(shapes == shape), divmod(int(shape), len(Kind))
            slots = (part.matrix.indices.astype(np.int32).reshape(-1, arity), part.matrix.data.reshape(-1, arity))
            blocks.append(Block(Kind(kind), *slots, part.constants, np.where(part.hard, 0, part.weight_ids)))
        return Field(self.variable_count, self.weight_count, tuple(blocks))
