"""Variables that hard rules tie together, so that one's value gives the others' away."""

from __future__ import annotations

from dataclasses import dataclass
from functools import singledispatch
from typing import Any

import numpy as np

from srlc.runtime.field import Floats, Indices, Kind
from srlc.runtime.learning.potentials import Mask, Places, Potentials

ROUNDING = 1e-6


@singledispatch
def completed_truth(potentials: Any, truth: Floats) -> Floats:
    return Simplices.of(potentials).completed(truth)


@singledispatch
def tied_variables(potentials: Any) -> Indices:
    """A label for each variable, from 0 up. Variables share one if hard equalities or bounds on sums join them."""
    hard = potentials.rows(potentials.hard)
    is_sum = hard.per_row(np.minimum, hard.matrix.data) > 0
    return hard.rows(is_sum | (hard.kinds == Kind.EQUAL)).components


@dataclass(frozen=True, eq=False)
class Simplices:
    """Disjoint sets of variables, each of which must add up to a total between 0 and 1."""

    rows: Places  # the potentials that say so
    totals: Floats
    owners: Places  # each variable's simplex, or -1

    @classmethod
    def of(cls, potentials: Potentials) -> Simplices:
        """Where sums overlap, a variable goes to the first, and only sums that keep all their variables count."""
        rows = np.flatnonzero(potentials.kinds == Kind.EQUAL)
        equal = potentials.rows(rows)
        least, most = (equal.per_row(extreme, equal.matrix.data) for extreme in (np.minimum, np.maximum))
        totals = -equal.constants / most
        plain = (least == most) & (totals > -ROUNDING) & (totals < 1 + ROUNDING)

        row_of_entry, columns = np.repeat(np.arange(len(rows)), equal.arities), equal.matrix.indices
        claims = np.full(potentials.variable_count, len(rows))
        np.minimum.at(claims, columns, np.where(plain[row_of_entry], row_of_entry, len(rows)))
        kept = equal.per_row(np.logical_and, claims[columns] == row_of_entry)
        numbers = np.append(np.where(kept, kept.cumsum() - 1, -1), -1)
        return cls(rows[kept], totals[kept].clip(0, 1), numbers[claims])

    @property
    def members(self) -> Mask:
        return self.owners >= 0

    def sums(self, numbers: Floats | Mask) -> Floats:
        """Add up a number for each variable by simplex."""
        return np.bincount(self.owners + 1, numbers, len(self.totals) + 1)[1:].astype(float)

    def completed(self, values: Floats) -> Floats:
        """Fill in the NaNs that the sums decide: a simplex's only one, and all of one whose total is used up."""
        unknown = np.isnan(values)
        left = (self.totals - self.sums(np.nan_to_num(values))).clip(0)
        decided = np.where((left < ROUNDING) | (self.sums(unknown) == 1), left, np.nan)
        return np.where(unknown, np.append(decided, np.nan)[self.owners], values)
