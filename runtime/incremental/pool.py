"""Potentials by number and by variable. Adding some copies only those that were added before."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse

from srlc.runtime.admm.batches import find_components
from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.learning.potentials import Places, Potentials


class _AllPotentials(Potentials):
    def without_idle_rows(self) -> Potentials:
        """They stay, so that each row keeps the number of its potential."""
        return self


@dataclass(frozen=True, eq=False)
class Rows:
    """Some potentials, in the form of a CSR matrix, with their numbers and weights. Hard ones weigh 0."""

    numbers: Places
    kinds: Any
    weights: Floats
    constants: Floats
    arities: Places
    variables: Places
    coefficients: Floats

    @classmethod
    def of(cls, field: Field, weights: Floats, first: int = 0) -> Rows:
        flat = _AllPotentials.of(field)
        numbers, own = np.arange(first, first + len(flat), dtype=np.int32), np.append(weights, 0)[flat.weight_ids]
        return cls(numbers, flat.kinds, own, flat.constants, flat.arities, flat.matrix.indices, flat.matrix.data)

    @classmethod
    def stacked(cls, parts: Sequence[Rows]) -> Rows:
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__dataclass_fields__))

    def __len__(self) -> int:
        return len(self.numbers)

    @property
    def hard(self) -> Any:
        return self.kinds >= Kind.AT_MOST

    def starts(self) -> Places:
        return np.append(0, self.arities.cumsum())

    def take(self, rows: Places, starts: Places) -> Rows:
        arities = self.arities[rows]
        entries = _runs(starts[rows], arities)
        own = (self.numbers[rows], self.kinds[rows], self.weights[rows], self.constants[rows], arities)
        return Rows(*own, self.variables[entries], self.coefficients[entries])

    def per_entry(self, numbers: Any) -> Any:
        return np.repeat(numbers, self.arities)

    def per_row(self, numbers: Any) -> Floats:
        """Add up a number for each entry."""
        return np.bincount(self.per_entry(np.arange(len(self))), numbers, len(self)).astype(float, copy=False)

    def distances(self, values: Floats) -> Floats:
        return self.per_row(values[self.variables] * self.coefficients) + self.constants

    def costs_and_slacks(self, values: Floats, duals: Floats) -> tuple[Floats, Floats]:
        """Each potential's cost `φ(d)`, and its term of the duality gap, `φ(d) + φ*(y) − y·d`."""
        distances, is_squared = self.distances(values), self.kinds == Kind.SQUARED
        hinges = np.maximum(distances, 0)
        costs = self.weights * hinges * np.where(is_squared, hinges, 1)
        conjugates = np.divide(
            duals**2, 4 * self.weights, out=np.zeros(len(self)), where=is_squared & (self.weights > 0)
        )
        return costs, np.abs(costs + conjugates - duals * distances)

    def without(self, entries: Any, values: Floats) -> Rows:
        """With the variables of the marked entries held at their values."""
        constants = self.constants + self.per_row(values[self.variables] * self.coefficients * entries)
        arities = self.arities - self.per_row(entries).astype(self.arities.dtype)
        kept = (self.variables[~entries], self.coefficients[~entries])
        return Rows(self.numbers, self.kinds, self.weights, constants, arities, *kept)


def _runs(starts: Places, lengths: Places) -> Places:
    """The ranges with these starts and lengths, one after another."""
    places = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    places += np.arange(len(places))
    return places


def distinct(numbers: Places) -> Places:
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered


def _components(field: Field) -> tuple[Places, Places]:
    """Each variable's component, and the number of potentials in each."""
    roots, loads = find_components(field)
    return roots, np.bincount(roots, loads, field.variable_count).astype(np.int64)


@dataclass(frozen=True, eq=False)
class Pool:
    original: Rows
    starts: Places  # of the original rows' entries
    by_variable: tuple[Places, Places]  # where each variable's run starts, and the original rows in those runs
    added: Rows
    total_weight: float
    _components: Callable[[], tuple[Places, Places]]  # found when first asked for, and shared with later pools

    @classmethod
    def of(cls, field: Field, weights: Floats) -> Pool:
        rows = Rows.of(field, weights)
        starts = rows.starts().astype(rows.variables.dtype)
        marks = np.ones(len(rows.variables), bool)
        columns = sparse.csr_array((marks, rows.variables, starts), (len(rows), field.variable_count)).tocsc()
        components = cache(partial(_components, field))
        nothing = rows.take(np.empty(0, int), starts)
        return cls(rows, starts, (columns.indptr, columns.indices), nothing, float(rows.weights.sum()), components)

    def __len__(self) -> int:
        return len(self.original) + len(self.added)

    @property
    def mean_degree(self) -> float:
        return len(self.original.variables) / max(len(self.by_variable[0]) - 1, 1)

    def degrees(self, variables: Places) -> Places:
        """How many original potentials hold each variable."""
        starts = self.by_variable[0]
        return starts.take(variables + 1, mode="clip") - starts.take(variables, mode="clip")

    def companions(self, variables: Places, most_potentials: float) -> Places:
        """The variables of those original components of `variables` that are small enough."""
        labels, sizes = self._components()
        chosen = np.zeros(len(sizes), bool)
        chosen[labels[variables[variables < len(labels)]]] = True
        return np.flatnonzero((chosen & (sizes <= most_potentials))[labels])

    def including(self, rows: Rows) -> Pool:
        return replace(self, added=Rows.stacked([self.added, rows]))

    def rows(self, numbers: Places) -> Rows:
        """`numbers` are in rising order."""
        split = int(np.searchsorted(numbers, len(self.original)))
        found = self.original.take(numbers[:split], self.starts)
        if split == len(numbers):
            return found
        return Rows.stacked([found, self.added.take(numbers[split:] - len(self.original), self.added.starts())])

    def touching(self, variables: Places) -> Places:
        """The numbers of the potentials that hold any of `variables`, with repeats."""
        starts, rows = self.by_variable
        old = variables[variables < len(starts) - 1]
        added = self.added.per_entry(self.added.numbers)[np.isin(self.added.variables, variables)]
        return np.append(rows[_runs(starts[old], starts[old + 1] - starts[old])], added)
