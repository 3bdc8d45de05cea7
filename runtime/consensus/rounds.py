"""Consensus ADMM between shares, each of which has its own copy of the variables that it shares.

In a round, share `k` minimises `fₖ(x) + λₖ·x + ρₖ(x − z)²/2`. Then `z` moves to the weighted mean of the copies, and
each price `λₖ` by its copy's distance from that. A variable's prices add up to 0, so `Σₖ min (fₖ(x) + λₖ·x)` is a lower
bound on the optimum, however inexact the rounds were and whatever a share has forgotten.
"""

from __future__ import annotations

import itertools
import math
import threading
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from srlc.runtime.admm.arrays import FEASIBLE
from srlc.runtime.admm.duals import Conflict
from srlc.runtime.admm.solver import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE
from srlc.runtime.consensus.share import Names, Share
from srlc.runtime.field import Floats
from srlc.runtime.solution import Solution, Status

RELAXATION = 1.6
FIRST_SCALE = 0.5
FIRST_ITERATIONS, MOST_ITERATIONS = 8, 200  # of a share in a round
INEXACTNESS = 0.1  # a share's error in a round, over the last round's residual
CHECK_EVERY = 3
GAIN, LO, HI, BIAS = 0.3, 1e-4, 1e4, 1


class Crew(Protocol):
    """Runs functions where their arguments are. `map` returns handles, which later calls take as arguments."""

    threads: int

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]: ...

    def gather(self, handles: Sequence[Any]) -> list[Any]: ...

    @staticmethod
    def poll(fraction: float) -> None:
        """Called within long work. It raises if that work is no longer wanted."""


@dataclass(frozen=True)
class SharedSolution(Solution):
    """A conflict's block is `shares · block + share`."""

    rounds: int = 0


@dataclass
class _Agreement:
    centres: Floats  # z, for each copy
    prices: Floats  # λ
    scale: float  # ρ over the stiffness


class ConsensusSolver:
    """Solves as `Solver` does, given a handle on each share's `Fields`."""

    def __init__(self, crew: Crew, fields: Sequence[Any], variable_count: int) -> None:
        self._crew, self._variable_count = crew, variable_count
        names = crew.map(Names.of, fields)
        self._names: list[Names] = crew.gather(names)
        self._holders = np.bincount(np.concatenate([own.split for own in self._names]), minlength=variable_count)
        places = [np.flatnonzero(self._holders[own.split] > 1).astype(np.int32) for own in self._names]
        self._shares = crew.map(Share, fields, names, places, repeat(crew.threads), repeat(crew.poll))
        self._copies = np.concatenate([own.split[shared] for own, shared in zip(self._names, places, strict=True)])
        self._constrained = np.concatenate([n.constrained[own] for n, own in zip(self._names, places, strict=True)])
        self._slots = (np.cumsum(self._holders > 1) - 1)[self._copies]
        self._cuts = np.cumsum([len(own) for own in places])[:-1]
        self._serials, self._lock = itertools.count(), threading.Lock()
        self._last: tuple[Solution, _Agreement] | None = None

    @property
    def copy_count(self) -> int:
        """A round sends one number to each copy of a shared variable, and takes one back."""
        return len(self._copies)

    def solve(
        self,
        weights: Floats,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        start: Solution | Floats | None = None,
        linear: Floats | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> SharedSolution:
        """The split components share one gap, and their iterations add up over the rounds."""
        with self._lock:  # the shares remember one iterate
            agreement = self._start(start)
            own = [None if linear is None else linear[names.whole] for names in self._names]
            parts = self._ask(Share.solve_whole, repeat(weights), own, repeat(tolerance), repeat(max_iterations))
            values = np.zeros(self._variable_count) if linear is None else (linear < 0).astype(float)
            free = self._holders == 0
            for names, part in zip(self._names, parts, strict=True):
                values[names.whole], free[names.whole] = part.values, False
            conflict, rounds = self._conflict([part.conflict for part in parts]), 0
            if not conflict and self._holders.any():
                limit = DEFAULT_MAX_ITERATIONS if max_iterations is None else max_iterations
                split = self._agree(agreement, weights, linear, tolerance or DEFAULT_TOLERANCE, limit, progress)
                values = np.where(self._holders > 0, split.values, values)
                parts, conflict, rounds = [*parts, split], split.conflict, split.rounds
            solution = _combined(parts, values, 0.0 if linear is None else linear[free] @ values[free])
            solution = replace(solution, conflict=conflict, rounds=rounds)
            self._last = None if conflict else (solution, agreement)
            return solution

    def _ask(self, method: Callable[..., Any], *arguments: Iterable[Any]) -> list[Any]:
        return self._crew.gather(self._crew.map(method, self._shares, *arguments))

    def _start(self, start: Solution | Floats | None) -> _Agreement:
        last, self._last = self._last, None
        if last and start is last[0]:
            return last[1]
        values = start.values if isinstance(start, Solution) else start
        if values is None:
            self._ask(Share.start_from, repeat(None), repeat(None))
            return _Agreement(np.zeros(self.copy_count), np.zeros(self.copy_count), FIRST_SCALE)
        self._ask(Share.start_from, [values[n.whole] for n in self._names], [values[n.split] for n in self._names])
        return _Agreement(values[self._copies], np.zeros(self.copy_count), FIRST_SCALE)

    def _agree(
        self,
        state: _Agreement,
        weights: Floats,
        linear: Floats | None,
        tolerance: float,
        limit: int,
        progress: Callable[[float], None] | None,
    ) -> SharedSolution:
        own = [None if linear is None else linear[n.split] / self._holders[n.split] for n in self._names]
        costs = self._crew.map(Share.costs, self._shares, repeat(weights), own)
        stiffnesses, floors = zip(
            *self._crew.gather(self._crew.map(attrgetter("stiffness", "negligible"), costs)), strict=True
        )
        stiffness = np.concatenate(stiffnesses)
        mean = self._averager(stiffness)
        # A copy that hard potentials hold is preferred: where one share has them all, they then hold exactly.
        answer = self._averager(stiffness * np.where(self._constrained, 1, 1e-12))
        iterations = rounds = 0
        residual, violation, anchor = 0.0, math.inf, replace(state)
        while True:
            rounds += 1
            penalties = state.scale * stiffness
            pulls = np.split(state.prices - penalties * state.centres, self._cuts)
            allowed = min(FIRST_ITERATIONS + 2 * rounds, MOST_ITERATIONS, max(limit - iterations, 0))
            error = INEXACTNESS * residual / len(pulls)
            steps = self._ask(Share.step, costs, repeat(state.scale), pulls, repeat(error), repeat(allowed))
            iterations += max(1, *(step.iterations for step in steps))
            if conflict := self._conflict([step.conflict for step in steps]):
                return self._infeasible(max(step.violation for step in steps), iterations, conflict, rounds)
            copies = np.concatenate([step.values for step in steps])
            means = mean(copies)
            strains = penalties * (copies - means)
            prices, residual = state.prices + strains, float(penalties @ (copies - state.centres) ** 2)
            state.prices = state.prices + RELAXATION * strains
            state.centres = state.centres + RELAXATION * (means - state.centres)
            if rounds % CHECK_EVERY and iterations < limit:
                continue

            serial, agreed = next(self._serials), np.split(answer(copies).clip(0, 1), self._cuts)
            checks = self._ask(Share.check, costs, agreed, np.split(prices, self._cuts), repeat(serial))
            cost, bound = sum(check.cost for check in checks), sum(check.bound for check in checks)
            bound = max(bound, 0.0) if linear is None else bound
            gap = abs(cost - bound) / max(abs(cost), abs(bound), sum(floors))
            violation, last_violation = max(check.violation for check in checks), violation
            solved = gap <= tolerance and violation <= FEASIBLE
            if (solved or iterations >= limit) and (values := self._checked_values(serial)) is not None:
                status, error = Status.OPTIMAL if solved else Status.NOT_CONVERGED, abs(cost - bound)
                return SharedSolution(status, values, cost, gap, violation, iterations, error=error, rounds=rounds)
            if violation > max(FEASIBLE, 0.98 * last_violation) and (conflict := self._refutation(strains)):
                return self._infeasible(violation, iterations, conflict, rounds)
            if progress:
                progress(math.log(min(max(gap, tolerance), 1)) / math.log(min(tolerance, 0.5)))
            state.scale, anchor = _rebalanced(state, anchor, stiffness), replace(state)

    def _averager(self, weights: Floats) -> Callable[[Floats], Floats]:
        """From a number for each copy to their weighted mean over the copies of its variable."""
        portions = weights / np.bincount(self._slots, weights)[self._slots]
        return lambda numbers: np.bincount(self._slots, portions * numbers)[self._slots].astype(float, copy=False)

    def _checked_values(self, serial: int) -> Floats | None:
        values = np.zeros(self._variable_count)
        for names, own in zip(self._names, self._ask(Share.checked_values, repeat(serial)), strict=True):
            if own is None:
                return None
            values[names.split] = own
        return values

    def _refutation(self, strains: Floats) -> Conflict:
        """Prices that add up to 0 cost nothing where copies agree. If they must cost more, the copies cannot agree."""
        prices = strains / (np.abs(strains).max(initial=0) or 1)
        bounds, conflicts = zip(*self._ask(Share.refute, np.split(prices, self._cuts)), strict=True)
        return self._conflict(conflicts) if sum(bounds) > FEASIBLE * max(np.abs(prices).sum(), 1) else ()

    def _conflict(self, conflicts: Sequence[Conflict]) -> Conflict:
        """The shares' conflicts as one, with the strongest of each first."""
        count = len(conflicts)
        ranked = (
            (rank, (count * block + share, row))
            for share, conflict in enumerate(conflicts)
            for rank, (block, row) in enumerate(conflict)
        )
        return tuple(place for _, place in sorted(ranked))

    def _infeasible(self, violation: float, iterations: int, conflict: Conflict, rounds: int) -> SharedSolution:
        figures = (math.inf, math.inf, violation, iterations)
        return SharedSolution(Status.INFEASIBLE, np.zeros(self._variable_count), *figures, conflict, rounds=rounds)


def _rebalanced(state: _Agreement, anchor: _Agreement, stiffness: Floats) -> float:
    """Move the scale towards the one at which centres and prices would have come equally far since `anchor`."""
    primal = stiffness @ (state.centres - anchor.centres) ** 2
    dual = ((state.prices - anchor.prices) ** 2 / stiffness).sum()
    if not primal + dual:
        return state.scale
    ratio = math.sqrt(dual / (primal + 1e-300)) / state.scale * BIAS
    return float(np.clip(state.scale * np.clip(ratio, 1 / 8, 8) ** GAIN, LO, HI))


def _combined(parts: Sequence[Solution], values: Floats, free_cost: float) -> SharedSolution:
    """The solution of independent problems together."""
    statuses = {part.status for part in parts}
    status = next(status for status in (Status.INFEASIBLE, Status.NOT_CONVERGED, Status.OPTIMAL) if status in statuses)
    objective, error = float(sum(part.objective for part in parts) + free_cost), sum(part.error for part in parts)
    gap = math.inf
    if status is not Status.INFEASIBLE:
        gap = error / (sum(part.error / part.gap if part.gap else abs(part.objective) for part in parts) or 1)
    violation, iterations = max(part.violation for part in parts), max(part.iterations for part in parts)
    return SharedSolution(status, values, objective, gap, violation, iterations, error=error)
