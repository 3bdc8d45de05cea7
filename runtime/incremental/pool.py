"""Potentials by number and by variable. Adding some copies only those that were added before."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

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

    def costs(self, values: Floats) -> Floats:
        hinges = np.maximum(self.distances(values), 0)
        return self.weights * hinges * np.where(self.kinds == Kind.SQUARED, hinges, 1)

    def push(self, forces: Floats, duals: Floats) -> None:
        """Add `Aᵀy` to `forces`."""
        np.add.at(forces, self.variables, self.per_entry(duals) * self.coefficients)


def _runs(starts: Places, lengths: Places) -> Places:
    """The ranges with these starts and lengths, one after another."""
    places = np.repeat(starts - lengths.cumsum() + lengths, lengths)
    places += np.arange(len(places))
    return places


def distinct(numbers: Places) -> Places:
    ordered = np.sort(numbers)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])] if len(ordered) else ordered


@dataclass(frozen=True, eq=False)
class Pool:
    original: Rows
    starts: Places  # of the original rows' entries
    by_variable: tuple[Places, Places]  # where each variable's run starts, and the original rows in those runs
    added: Rows
    total_weight: float

    @classmethod
    def of(cls, field: Field, weights: Floats) -> Pool:
        rows = Rows.of(field, weights)
        starts = rows.starts().astype(rows.variables.dtype)
        marks = np.ones(len(rows.variables), bool)
        columns = sparse.csr_array((marks, rows.variables, starts), (len(rows), field.variable_count)).tocsc()
        nothing = rows.take(np.empty(0, int), starts)
        return cls(rows, starts, (columns.indptr, columns.indices), nothing, float(rows.weights.sum()))

    def __len__(self) -> int:
        return len(self.original) + len(self.added)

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
