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
from srlc.runtime.admm.solver import DEFAULT_MAX_ITERATIONS, DEFAULT_TOLERANCE, combined
from srlc.runtime.consensus.share import Names, Share
from srlc.runtime.field import Floats
from srlc.runtime.solution import Solution, Status

OPENING_SCALE, FIRST_SCALE = 0.01, 0.5
ROUND_ITERATIONS = 8  # the most that a share takes in a round
EASY_ROUNDS = 40  # after these, it takes twice as many
INEXACTNESS = 0.1  # a share's error in a round, over the last round's residual
SHORTEST_EPOCH = 3.0  # in rounds
PLAIN_EPOCH, RELAXATION = 8, 1.8  # epochs stay this short while the gap falls fast, and then need no anchor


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
    is_cold: bool = False


@dataclass
class _Spent:
    limit: int
    iterations: int = 0
    rounds: int = 0
    residual: float = 0.0  # of the last round

    @property
    def left(self) -> int:
        return max(self.limit - self.iterations, 0)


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
            solution = SharedSolution(**vars(combined(parts)), rounds=rounds)
            unheld = 0.0 if linear is None else float(linear[free] @ values[free])
            status = Status.INFEASIBLE if conflict else solution.status
            objective = solution.objective + unheld
            solution = replace(solution, status=status, values=values, objective=objective, conflict=conflict)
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
            return _Agreement(np.zeros(self.copy_count), np.zeros(self.copy_count), FIRST_SCALE, is_cold=True)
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
        outlines = self._crew.gather(self._crew.map(attrgetter("stiffness", "negligible"), costs))
        stiffness, floor = np.concatenate([own[0] for own in outlines]), sum(own[1] for own in outlines)
        # A copy that hard potentials hold is preferred: where one share has them all, they then hold exactly.
        answer = self._averager(stiffness * np.where(self._constrained, 1, 1e-12))
        spent, length, gap, violation = _Spent(limit), SHORTEST_EPOCH, math.inf, math.inf
        if state.is_cold:
            # Springs to arbitrary centres would mislead, so the first round has hardly any.
            state.scale = OPENING_SCALE
            self._epoch(state, costs, stiffness, 1, spent)
            state.scale, state.is_cold = FIRST_SCALE, False
        while True:
            anchor = replace(state)
            steps = self._epoch(state, costs, stiffness, int(length), spent)
            if conflict := self._conflict([step.conflict for step in steps]):
                return self._infeasible(max(step.violation for step in steps), spent, conflict)

            serial, agreed = next(self._serials), answer(np.concatenate([step.values for step in steps])).clip(0, 1)
            checks = self._ask(Share.check, costs, self._dealt(agreed), self._dealt(state.prices), repeat(serial))
            cost, bound = sum(check.cost for check in checks), sum(check.bound for check in checks)
            bound = max(bound, 0.0) if linear is None else bound
            gap, last_gap = abs(cost - bound) / max(abs(cost), abs(bound), floor), gap
            violation, last_violation = max(check.violation for check in checks), violation
            solved = gap <= tolerance and violation <= FEASIBLE
            if (solved or not spent.left) and (values := self._checked_values(serial)) is not None:
                status = Status.OPTIMAL if solved else Status.NOT_CONVERGED
                figures = (cost, gap, violation, spent.iterations)
                return SharedSolution(status, values, *figures, error=abs(cost - bound), rounds=spent.rounds)
            if violation > max(FEASIBLE, 0.98 * last_violation) and (conflict := self._refutation(state, anchor)):
                return self._infeasible(violation, spent, conflict)

            if progress:
                progress(min(math.log(min(max(gap, tolerance), 1)) / math.log(min(tolerance, 0.5)), 1))
            if gap > last_gap / 2:
                length = min(1.3 * length, max(0.4 * spent.rounds, SHORTEST_EPOCH))
            state.scale = _rebalanced(state, anchor, stiffness)

    def _epoch(
        self, state: _Agreement, costs: Sequence[Any], stiffness: Floats, length: int, spent: _Spent
    ) -> list[Solution]:
        """Over-relaxed rounds or, in a long epoch, reflected Halpern ones. The last is plain. Returns its steps."""
        anchor, penalties, mean = replace(state), state.scale * stiffness, self._averager(stiffness)
        age = 0
        while True:
            pulls, error = state.prices - penalties * state.centres, INEXACTNESS * spent.residual / len(costs)
            limit = min(ROUND_ITERATIONS * (1 + (spent.rounds >= EASY_ROUNDS)), spent.left)
            steps = self._ask(Share.step, costs, repeat(state.scale), self._dealt(pulls), repeat(error), repeat(limit))
            copies = np.concatenate([step.values for step in steps])
            means = mean(copies)
            strains, age = penalties * (copies - means), age + 1
            spent.rounds += 1
            spent.iterations += max(1, *(step.iterations for step in steps))
            spent.residual = float(penalties @ (copies - state.centres) ** 2)
            if age == length or not spent.left or any(step.conflict for step in steps):
                state.centres, state.prices = means, state.prices + strains
                return steps
            reach, pull = (RELAXATION, 0.0) if length <= PLAIN_EPOCH else (2.0, 1 / (age + 1))
            state.centres = (1 - pull) * (state.centres + reach * (means - state.centres)) + pull * anchor.centres
            state.prices = (1 - pull) * (state.prices + reach * strains) + pull * anchor.prices

    def _dealt(self, numbers: Floats) -> list[Floats]:
        """From a number for each copy to those of each share."""
        return np.split(numbers, self._cuts)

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

    def _refutation(self, state: _Agreement, anchor: _Agreement) -> Conflict:
        """Prices that add up to 0 cost nothing where copies agree. If they must cost more, the copies cannot agree."""
        prices = state.prices - anchor.prices  # in a conflict, they grow without limit
        prices /= np.abs(prices).max(initial=0) or 1
        bounds, conflicts = zip(*self._ask(Share.refute, self._dealt(prices)), strict=True)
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

    def _infeasible(self, violation: float, spent: _Spent, conflict: Conflict) -> SharedSolution:
        figures = (math.inf, math.inf, violation, spent.iterations, conflict)
        return SharedSolution(Status.INFEASIBLE, np.zeros(self._variable_count), *figures, rounds=spent.rounds)


def _rebalanced(state: _Agreement, anchor: _Agreement, stiffness: Floats) -> float:
    """Move the scale towards the one at which centres and prices would have come equally far since `anchor`."""
    primal = stiffness @ (state.centres - anchor.centres) ** 2
    dual = ((state.prices - anchor.prices) ** 2 / stiffness).sum()
    if not primal + dual:
        return state.scale
    ratio = math.sqrt(dual / (primal + 1e-300)) / state.scale
    return float(np.clip(state.scale * np.clip(ratio, 1 / 8, 8) ** 0.3, 1e-4, 1e4))
