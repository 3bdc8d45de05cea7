"""A solution with its multipliers, and what becomes of it when some potentials are replaced.

Only a region of variables is solved again, with the rest held fixed. The multipliers `y` of the potentials that
touch the region change, and with them the force `G = Aᵀy` on the fixed variables at its edge, by `Δ`. The duality gap
is a sum of one term for each potential and variable. That of an edge variable grows by at most

    min(slack(Δ), slack(G + Δ))        where slack(g) = g·x − min(0, g)

so the gap of the whole is at most the old one, plus the region's, plus these. The region grows until the edge is in
balance and that bound meets the tolerance.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from srlc.runtime.admm.solver import DEFAULT_TOLERANCE, Solver
from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.incremental.pool import Pool, Rows, distinct
from srlc.runtime.learning.potentials import Mask, Places, Potentials
from srlc.runtime.solution import Solution, Status

SMALL = 20_000  # potentials. In a smaller field, whole components are solved, as accurately as the solver's default
LARGEST_SHARE = 0.4  # of the potentials. A larger region is no cheaper than the whole
_FIRST_SHARE = 0.01
_FIRST_STEPS = 3
_MOST_STEPS = 30  # in one round, so that a long chain is not followed to its end for nothing
_IMBALANCE = 10.0  # what the edge may be left with, in units of the tolerance times the mean weight
_FLOOR = 1e-6  # times the total weight: the least objective that a gap is relative to
_FEASIBLE = 1e-6


@dataclass(frozen=True, eq=False)
class Balance:
    pool: Pool
    alive: Mask  # by potential
    duals: Floats
    values: Floats  # by variable
    forces: Floats
    objective: float
    error: float  # the absolute duality gap, or a bound on it
    violation: float
    iterations: int = 0
    region: int = 0  # how many variables the last change solved again

    @classmethod
    def of(cls, field: Field, weights: Floats, solution: Solution, duals: Floats) -> Balance:
        pool, forces = Pool.of(field, weights), np.zeros(field.variable_count)
        pool.original.push(forces, duals)
        error = solution.gap * max(solution.objective, _FLOOR * pool.total_weight)
        figures = (solution.objective, error, solution.violation)
        return cls(pool, np.ones(len(pool), bool), duals, solution.values, forces, *figures)

    @property
    def size(self) -> float:
        return max(self.objective, _FLOOR * self.pool.total_weight) or 1.0

    @property
    def gap(self) -> float:
        return self.error / self.size

    def rows_of(self, variable: int) -> Rows:
        numbers = distinct(self.pool.touching(np.array([variable])))
        return self.pool.rows(numbers[self.alive[numbers]])

    def replacing(self, stale: Places, added: Rows, variable_count: int) -> tuple[Balance, Places]:
        """The same values with other potentials, and the variables that this disturbs."""
        gone = self.pool.rows(distinct(stale[self.alive[stale]]))
        room = (0, max(variable_count - len(self.values), 0))
        values, forces = np.pad(self.values, room), np.pad(self.forces, room)
        alive, duals = np.append(self.alive, np.ones(len(added), bool)), np.append(self.duals, np.zeros(len(added)))
        gone.push(forces, -duals[gone.numbers])
        alive[gone.numbers] = False
        objective = self.objective + float(added.costs(values).sum() - gone.costs(values).sum())
        disturbed = distinct(np.append(gone.variables, added.variables))
        changed = Balance(
            self.pool.including(added), alive, duals, values, forces, objective, self.error, self.violation
        )
        return changed, disturbed


def settle(balance: Balance, disturbed: Places, tolerance: float | None, threads: int) -> Balance | None:
    """Solve around the `disturbed` variables, or return None if only solving the whole will do.

    `balance` comes fresh from `replacing`, and its arrays are overwritten.
    """
    added = balance.pool.added
    broken = np.where(added.kinds == Kind.EQUAL, np.abs(added.constants), added.constants) > _FEASIBLE
    if (broken & added.hard & (added.arities == 0) & balance.alive[added.numbers]).any():
        return None
    region, bound = _Region(balance), tolerance or DEFAULT_TOLERANCE
    is_small = len(balance.pool) < SMALL
    if is_small:
        while len(disturbed):
            disturbed = region.step(disturbed)
    seeds, wanted = disturbed, _FIRST_SHARE * len(balance.pool)
    while True:
        region.widen(seeds, wanted)
        if not is_small and region.size > LARGEST_SHARE * len(balance.pool):
            return None
        wanted = 2 * region.size
        part = _Part(region)
        if not part.solve(tolerance if is_small else bound / 2, threads):
            if not len(seeds := part.edge):
                return None
            continue
        slacks, imbalances, error = part.residuals()
        objective = max(balance.objective + region.change(), 0.0)
        settled = replace(balance, objective=objective, error=balance.error + error + float(slacks.sum()))
        uneven = imbalances > _IMBALANCE * bound * part.unit
        if (excess := settled.error - bound * settled.size) > slacks.sum():
            return None
        if excess <= 0 and not uneven.any():
            violation = max(balance.violation, part.solution.violation)
            return replace(settled, violation=violation, iterations=region.iterations, region=len(part.variables))
        seeds = part.edge[uneven | (slacks >= slacks.mean())]


class _Region:
    """The variables that are solved again, and the potentials that touch them."""

    def __init__(self, balance: Balance) -> None:
        self.balance = balance
        self.inside, self._waiting = np.zeros(len(balance.values), bool), balance.alive.copy()
        self.parts = [balance.pool.rows(np.empty(0, int))]
        self.old_duals = [np.empty(0)]
        self.size = self.iterations = 0
        self._old_cost = self.cost = 0.0

    def change(self) -> float:
        """How much the objective has changed since the region was empty."""
        return self.cost - self._old_cost

    def widen(self, variables: Places, wanted: float) -> None:
        for steps in range(_MOST_STEPS):
            if not len(variables) or (steps >= _FIRST_STEPS and self.size >= wanted):
                return
            if self.size > LARGEST_SHARE * len(self.balance.pool):
                return
            variables = self.step(variables)

    def step(self, variables: Places) -> Places:
        """Take in `variables`, and those that a hard potential ties to them. Returns their neighbours outside."""
        rows = self._absorb(variables)
        reached = rows.variables
        if rows.hard.any():
            reached = np.append(reached, self._absorb(self._outside(reached[rows.per_entry(rows.hard)])).variables)
        return self._outside(reached)

    def _outside(self, variables: Places) -> Places:
        return distinct(variables[~self.inside[variables]])

    def _absorb(self, variables: Places) -> Rows:
        self.inside[variables] = True
        numbers = self.balance.pool.touching(variables)
        rows = self.balance.pool.rows(distinct(numbers[self._waiting[numbers]]))
        self._waiting[rows.numbers] = False
        self.parts.append(rows)
        self.old_duals.append(self.balance.duals[rows.numbers])
        self.size += len(rows)
        self._old_cost += float(rows.costs(self.balance.values).sum())  # none of their variables has moved yet
        return rows


class _Part:
    """A region as a field of its own."""

    solution: Solution

    def __init__(self, region: _Region) -> None:
        self.region, self.balance, self.rows = region, region.balance, Rows.stacked(region.parts)
        self.variables = np.flatnonzero(region.inside)
        self._is_fixed = ~region.inside[self.rows.variables]
        self.edge = distinct(self.rows.variables[self._is_fixed])
        self.unit = float(self.rows.weights.sum() / max(len(self.rows), 1)) or 1.0

    @cached_property
    def _fixed_counts(self) -> Places:
        return self.rows.per_row(self._is_fixed).astype(np.int32) if len(self.edge) else np.zeros(1, np.int32)

    def solve(self, tolerance: float | None, threads: int) -> bool:
        """Put the optimum into the balance, if there is one with the edge held fixed."""
        rows, balance, potentials = self.rows, self.balance, self._potentials()
        order = np.argsort((potentials.arities * len(Kind) + rows.kinds), kind="stable")  # that of `as_field`
        solver, weights = Solver(potentials.as_field(), threads), np.append(rows.weights, self.unit) / self.unit
        before = balance.duals[rows.numbers]
        start = solver.state_of(balance.values[self.variables], before[order] / self.unit, weights)
        self.solution = solver.solve(weights, tolerance=tolerance, start=start)
        self.region.iterations += self.solution.iterations
        if self.solution.status is not Status.OPTIMAL:
            return False
        duals = np.empty(len(rows))
        duals[order] = self.unit * np.concatenate([np.empty(0), *solver.duals(self.solution)])
        rows.push(balance.forces, duals - before)
        balance.duals[rows.numbers], balance.values[self.variables] = duals, self.solution.values
        self.region.cost = self.unit * self.solution.objective
        return True

    def _potentials(self) -> Potentials:
        rows, fixed = self.rows, self._is_fixed
        places = np.empty(len(self.region.inside), np.int32)
        places[self.variables] = np.arange(len(self.variables))
        constants, coefficients, variables = rows.constants, rows.coefficients, rows.variables
        if len(self.edge):
            constants = constants + rows.per_row(self.balance.values[variables] * coefficients * fixed)
            coefficients, variables = coefficients[~fixed], variables[~fixed]
        starts = np.append(0, np.cumsum(rows.arities - self._fixed_counts)).astype(np.int32)
        matrix = sparse.csr_array((coefficients, places[variables], starts), (len(rows), len(self.variables)))
        return Potentials(matrix, constants, rows.kinds, np.arange(len(rows), dtype=np.int32), len(rows) + 1)

    def residuals(self) -> tuple[Floats, Floats, float]:
        """For each edge variable, its addition to the gap and the new force left on it; and the region's own gap."""
        rows, values, forces = self.rows, self.balance.values, self.balance.forces
        error = self.solution.gap * max(self.region.cost, _FLOOR * rows.weights.sum())
        if not len(self.edge):
            return np.empty(0), np.empty(0), error
        moved = rows.per_entry(self.balance.duals[rows.numbers] - np.concatenate(self.region.old_duals))
        at = np.searchsorted(self.edge, rows.variables[self._is_fixed])
        change, x, total = (
            np.bincount(at, (moved * rows.coefficients)[self._is_fixed]).astype(float),
            values[self.edge],
            forces[self.edge],
        )
        slacks = np.minimum(_slack(change, x), _slack(total, x))
        # The solver bounds a potential with one free variable exactly, which its multiplier alone does not.
        rim = distinct(rows.variables[rows.per_entry(self._fixed_counts > 0) & ~self._is_fixed])
        imbalances = np.minimum(np.abs(change), np.abs(total)) * (slacks > 0)
        return slacks, imbalances, error + float(_slack(forces[rim], values[rim]).sum())


def _slack(forces: Floats, values: Floats) -> Floats:
    """How far `forces·x` is above its least over [0, 1]."""
    return forces * values - np.minimum(forces, 0)
