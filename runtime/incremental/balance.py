"""A solution with its multipliers and a bound on its duality gap, over potentials that can be replaced."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.incremental.pool import Pool, Rows, distinct
from srlc.runtime.learning.potentials import Mask, Places
from srlc.runtime.solution import Solution

_FLOOR = 1e-6  # times the total weight: the least objective that a gap is relative to
_FEASIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Balance:
    pool: Pool
    alive: Mask  # by potential
    duals: Floats
    values: Floats  # by variable
    objective: float
    error: float  # the absolute duality gap, or a bound on it
    violation: float
    iterations: int = 0
    region: int = 0  # how many variables the last change solved again

    @classmethod
    def of(cls, field: Field, weights: Floats, solution: Solution, duals: Floats) -> Balance:
        pool = Pool.of(field, weights)
        figures = (solution.objective, solution.error, solution.violation)
        return cls(pool, np.ones(len(pool), bool), duals, solution.values, *figures)

    @property
    def size(self) -> float:
        return max(self.objective, _FLOOR * self.pool.total_weight) or 1.0

    @property
    def gap(self) -> float:
        return self.error / self.size

    @property
    def is_impossible(self) -> bool:
        """Whether an added hard potential fails, and has no variable left to mend it."""
        added = self.pool.added
        broken = np.where(added.kinds == Kind.EQUAL, np.abs(added.constants), added.constants) > _FEASIBLE
        return bool((broken & added.hard & (added.arities == 0) & self.alive[added.numbers]).any())

    def rows_of(self, variable: int) -> Rows:
        numbers = distinct(self.pool.touching(np.array([variable])))
        return self.pool.rows(numbers[self.alive[numbers]])

    def shares(self, rows: Rows) -> tuple[float, float]:
        """What some potentials add to the objective, and at least add to the gap.

        The gap is a sum of terms that are not negative. A potential with one variable has no term of its own.
        """
        costs, slacks = rows.costs_and_slacks(self.values, self.duals[rows.numbers])
        return float(costs.sum()), float(slacks[(rows.arities > 1) & ~rows.hard].sum())

    def replacing(self, stale: Places, added: Rows, variable_count: int) -> tuple[Balance, Places]:
        """The same values with other potentials, and the variables that this disturbs.

        The gap leaves out the terms of those variables, until they are solved again.
        """
        gone = self.pool.rows(distinct(stale[self.alive[stale]]))
        values = np.pad(self.values, (0, max(variable_count - len(self.values), 0)))
        alive, duals = np.append(self.alive, np.ones(len(added), bool)), np.append(self.duals, np.zeros(len(added)))
        alive[gone.numbers] = False
        changed = replace(self, pool=self.pool.including(added), alive=alive, duals=duals, values=values)
        cost, error = np.subtract(changed.shares(added), changed.shares(gone)).tolist()
        disturbed = distinct(np.append(gone.variables, added.variables))
        return replace(changed, objective=self.objective + cost, error=self.error + error), disturbed
