"""Solving a region of variables again, with a bound on the gap of the whole.

A potential is *inner* if all its variables are in the region, and *crossing* if only some are. The new values `x`
come from solving the region with all other variables held fixed. The new multipliers come from minimising

    Q(z) = Σ_inner cost(z) + Σ_crossing y·a·z

in which the crossing potentials keep their multipliers `y`. So no term of the duality gap outside the region changes,
and those within it add up to `Q(x) − min Q`, plus each crossing potential's slack. The region grows until the whole
meets the tolerance. With no crossing potentials, the two problems are one.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse

from srlc.runtime.admm.solver import DEFAULT_TOLERANCE, Solver
from srlc.runtime.field import Floats, Kind
from srlc.runtime.incremental.balance import Balance
from srlc.runtime.incremental.pool import Rows, distinct
from srlc.runtime.learning.potentials import Places, Potentials
from srlc.runtime.solution import Solution, Status

SMALL = 20_000  # potentials. In a smaller field, whole components are solved, as accurately as the solver's default
# Shares of all potentials:
_WHOLE_COMPONENT = 0.15  # a smaller component is taken in whole
_FIRST_REGION = 0.015
_LARGEST_REGION = 0.4  # a larger one is no cheaper than the whole

_MOST_STEPS = 30  # in one round, so that a long chain is not followed to its end for nothing
_HUB = 3  # times the mean number of potentials. Such a variable costs much to take in, and moves little


def settle(balance: Balance, disturbed: Places, tolerance: float | None, threads: int) -> Balance | None:
    """Solve around the `disturbed` variables, or return None if only solving the whole will do.

    `balance` comes fresh from `replacing`, and its arrays are overwritten.
    """
    if balance.is_impossible:
        return None
    pool, region, bound = balance.pool, _Region(balance), tolerance or DEFAULT_TOLERANCE
    if is_small := len(pool) < SMALL:
        while len(disturbed):
            disturbed = region.step(disturbed)
    else:
        companions = pool.companions(disturbed, _WHOLE_COMPONENT * len(pool))
        edge = region.step(distinct(np.append(disturbed, companions)))
        region.widen(edge, region.size + _FIRST_REGION * len(pool), _HUB * pool.mean_degree)
    while is_small or region.size <= _LARGEST_REGION * len(pool):
        settled, edge = region.solve(tolerance if is_small else bound * region.strictness, threads)
        if settled and settled.gap <= bound:
            return settled
        if not len(edge) or balance.error - region.old_error > bound * balance.size:
            break
        region.widen(edge, 2 * region.size)
    return None


class _Region:
    """The variables that are solved again, and the potentials that touch them."""

    def __init__(self, balance: Balance) -> None:
        self.balance = balance
        self.inside, self._waiting = np.zeros(len(balance.values), bool), balance.alive.copy()
        self._parts = [balance.pool.rows(np.empty(0, int))]
        self.size = self._iterations = 0
        self._old_cost = self.old_error = 0.0  # what its potentials added to the balance's figures

    @property
    def strictness(self) -> float:
        """The share of the tolerance to solve to. Further digits are cheap unless there are linear hinges."""
        return 0.5 if any((part.kinds == Kind.LINEAR).any() for part in self._parts) else 0.01

    def widen(self, variables: Places, wanted: float, most_potentials: float = np.inf) -> None:
        for _ in range(_MOST_STEPS):
            variables = variables[self.balance.pool.degrees(variables) <= most_potentials]
            if not len(variables) or self.size >= wanted:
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
        self._parts.append(rows)
        cost, error = self.balance.shares(rows)  # none of their variables has moved yet
        self.size, self._old_cost, self.old_error = self.size + len(rows), self._old_cost + cost, self.old_error + error
        return rows

    def solve(self, tolerance: float | None, threads: int) -> tuple[Balance | None, Places]:
        """None if there is no optimum with the rest held fixed. Also returns the fixed neighbours."""
        balance, rows, variables = self.balance, Rows.stacked(self._parts), np.flatnonzero(self.inside)
        is_fixed = ~self.inside[rows.variables]
        edge, held = distinct(rows.variables[is_fixed]), rows
        if len(edge):
            held = rows.without(is_fixed, balance.values)
        problem = _Problem(held, variables, balance, threads)
        primal = problem.solve(tolerance)
        self._iterations += primal.iterations
        if primal.status is not Status.OPTIMAL:
            return None, edge
        balance.values[variables] = primal.values
        dual, error = primal, primal.error
        if len(edge):
            is_crossing, starts = rows.per_row(is_fixed) > 0, rows.starts()
            crossing, inner = (rows.take(np.flatnonzero(chosen), starts) for chosen in (is_crossing, ~is_crossing))
            kept = balance.duals[crossing.numbers]
            linear = np.bincount(crossing.variables, crossing.per_entry(kept) * crossing.coefficients, len(self.inside))
            problem, linear = _Problem(inner, variables, balance, threads), linear[variables]
            if (dual := problem.solve(tolerance, linear.astype(float))).status is not Status.OPTIMAL:
                return None, edge
            costs, slacks = crossing.costs_and_slacks(balance.values, kept)
            least = dual.objective - dual.error
            error = primal.objective - costs.sum() + linear @ primal.values - least + slacks.sum()
        balance.duals[problem.rows.numbers] = problem.duals(dual)
        settled = replace(
            balance,
            objective=max(balance.objective - self._old_cost + primal.objective, 0.0),
            error=max(balance.error - self.old_error, 0.0) + max(float(error), 0.0),
            violation=max(balance.violation, primal.violation),
            iterations=self._iterations,
            region=len(variables),
        )
        return settled, edge


class _Problem:
    """Some potentials as a field of their own, started from the balance's values and multipliers."""

    def __init__(self, rows: Rows, variables: Places, balance: Balance, threads: int) -> None:
        places = np.empty(len(balance.values), np.int32)
        places[variables] = np.arange(len(variables))
        entries = rows.coefficients, places[rows.variables], rows.starts().astype(np.int32)
        matrix = sparse.csr_array(entries, (len(rows), len(variables)))
        potentials = Potentials(matrix, rows.constants, rows.kinds, np.arange(len(rows), dtype=np.int32), len(rows) + 1)
        self.rows, self._order = rows, np.argsort(rows.arities * len(Kind) + rows.kinds, stable=True)  # of `as_field`
        self._solver = Solver(potentials.as_field(), threads if len(rows) > SMALL else 1)
        self._weights = np.append(rows.weights, rows.weights.max(initial=0) or 1.0)
        duals, unit = balance.duals[rows.numbers[self._order]], self._weights.mean()
        self._start = self._solver.state_of(balance.values[variables], duals / unit, self._weights / unit)

    def solve(self, tolerance: float | None, linear: Floats | None = None) -> Solution:
        return self._solver.solve(self._weights, tolerance=tolerance, start=self._start, linear=linear)

    def duals(self, solution: Solution) -> Floats:
        duals = np.empty(len(self.rows))
        duals[self._order] = np.concatenate([np.empty(0), *self._solver.duals(solution)])
        return duals
