"""A presolved field, to be solved for any weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from srlc.runtime.admm import arrays
from srlc.runtime.admm.arrays import Costs, Goal, State
from srlc.runtime.admm.duals import certified_conflict, plain_conflict, potential_duals
from srlc.runtime.admm.layout import lay_out, weigh
from srlc.runtime.admm.native import Kernel
from srlc.runtime.admm.schedule import Schedule
from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.solution import Multipliers, Solution, Status

_SPARE_WORK = 10_000_000  # row visits that go unnoticed, spent on accuracy beyond the default tolerance
_MOST_SPARE_ITERATIONS = 50_000
_LEAST_PATIENCE = 150  # iterations
_PATIENT_WORK = 30_000_000  # row visits that take about as long as importing SciPy


class Accuracy(NamedTuple):
    tolerance: float
    max_iterations: int
    eager: bool  # go beyond the tolerance while that costs little


class Presolved:
    """Does the work of `Solver`, which has checked the arguments."""

    def __init__(self, field: Field, threads: int) -> None:
        self.field = field
        self._layout = lay_out(field, threads)
        self._schedule = Schedule(self._layout, threads)
        self._constant_losses = np.zeros(field.weight_count)  # by weight, of the potentials with no variable
        for block, slots in zip(field.blocks, self._layout.slots, strict=True):
            if len(block) and not block.kind.hard:
                ids = block.weight_ids
                if not 0 <= ids.min() <= ids.max() < field.weight_count:
                    raise ValueError("a potential names a weight that the field lacks")
                constant = np.flatnonzero(slots == arrays.CONSTANT)
                losses = block.constants[constant] ** (2 if block.kind is Kind.SQUARED else 1)
                np.add.at(self._constant_losses, np.broadcast_to(ids, len(block))[constant], losses)
        self._conflict = plain_conflict(field, self._layout)

    def solve(
        self,
        weights: Floats,
        accuracy: Accuracy,
        start: Floats | None,
        earlier: Multipliers | None,
        resume: bool,
        linear: Floats | None,
        progress: Callable[[float], None],
    ) -> Solution:
        layout, n = self._layout, self.field.variable_count
        goal = self._goal(accuracy, start is not None)

        # The kernels work in units of the mean weight, so that a warm start survives rescaling all the weights.
        unit = float(weights.mean() if weights.any() else 0 if linear is None else np.abs(linear).max(initial=0)) or 1.0
        resumed = earlier if resume else None
        unit = resumed.unit if resumed else unit
        scaled = np.where(weights > 1e-100 * unit, weights / unit, 0)
        sides = weigh(self.field, layout, scaled, self._schedule.threads)
        costs = Costs(*sides, np.zeros(n), *np.zeros((3, len(layout.pieces.lefts) + 1)))
        if linear is not None:
            costs.linear[layout.numbers] = linear / unit
        state = self._state(start, earlier)
        if self._conflict:
            return self._infeasible(np.zeros(n), 0, self._conflict)

        solve = partial(Kernel("solve_components"), layout.rows, layout.pieces, layout.components, costs, state)
        done = 0.0

        def poll() -> None:
            nonlocal done
            progress(done := max(done, self._fraction_done(state.reports, goal.tolerance)))

        def iterate(goal: Goal) -> None:
            self._schedule.run(lambda working, team, first, end: solve(working, team, goal, first, end), poll)

        iterate(goal)
        stalled = state.reports[:, arrays.STATUS] == arrays.STALLED
        if (stalled := stalled & (state.reports[:, arrays.ITERATIONS] < goal.max_iterations)).any():
            from srlc.runtime.admm.narrow import leap

            leap(layout, costs, state, stalled, goal.tolerance)
            state.inertia[:] = 0
            iterate(goal._replace(has_start=1, patience=0))

        values, reports = state.x[layout.numbers], state.reports
        values += 0.0  # a bound can be -0.0, which would be written with its sign
        iterations = int(reports[:, arrays.ITERATIONS].max(initial=0))
        if (refuted := reports[:, arrays.STATUS] == arrays.REFUTED).any():
            proof = np.zeros_like(state.y)
            for first, end in layout.components.rows[np.argmax(refuted) :][:2].T:
                proof[first:end] = state.y[first:end]
            return self._infeasible(values, iterations, certified_conflict(self.field, layout, proof))
        objective = float(unit * reports[:, arrays.OBJECTIVE].sum() + (weights * self._constant_losses).sum())
        return Solution(
            Status.OPTIMAL if (reports[:, arrays.STATUS] == arrays.SOLVED).all() else Status.NOT_CONVERGED,
            values,
            max(objective, 0.0) if linear is None else objective,
            float(reports[:, arrays.ERROR].sum() / (reports[:, arrays.SIZE].sum() or 1)),
            float(reports[:, arrays.VIOLATION].max(initial=layout.excess)),
            iterations,
            multipliers=Multipliers(state.y, reports[:, arrays.SCALE].copy(), unit, scaled, linear),
            error=float(unit * reports[:, arrays.ERROR].sum()),
        )

    def duals(self, values: Floats, found: Multipliers | None) -> list[Floats]:
        if found is None or not self._fits(found):
            raise ValueError("only a feasible solution of this solver has duals")
        linear = np.zeros(self.field.variable_count) if found.linear is None else found.linear / found.unit
        duals = potential_duals(self.field, self._layout, found.weights, values, found.rows, linear)
        return [found.unit * y for y in duals]

    def multipliers(self, duals: Floats, weights: Floats) -> Multipliers:
        slots, count = np.concatenate([np.empty(0, np.int32), *self._layout.slots]), len(self._layout.rows.kinds)
        sides = np.bincount(np.where(slots < 0, 2 * count, slots), duals, 2 * count + 1).astype(float)
        return Multipliers(sides[0:-1:2] - sides[1::2], np.ones(len(self._schedule.work)), 1.0, weights, None)

    def _goal(self, accuracy: Accuracy, has_start: bool) -> Goal:
        spare = min(_SPARE_WORK // (self._schedule.total_work + 1), _MOST_SPARE_ITERATIONS) if accuracy.eager else 0
        patience = max(_LEAST_PATIENCE, _PATIENT_WORK // (self._schedule.total_work + 1))
        return Goal(accuracy.tolerance, accuracy.max_iterations, spare, int(has_start), patience)

    def _fits(self, multipliers: Multipliers) -> bool:
        return (len(multipliers.rows), len(multipliers.scales)) == (
            len(self._layout.rows.kinds),
            len(self._schedule.work),
        )

    def _state(self, start: Floats | None, earlier: Multipliers | None) -> State:
        n, rows, threads = self.field.variable_count, len(self._layout.rows.kinds), self._schedule.largest_team
        state = State(
            variable_count=n,
            x=np.zeros(n),
            y=np.zeros(rows),
            reflected=np.empty(n),
            anchors=np.empty(n),
            cursors=np.empty(n, np.uint32),
            forces=np.zeros((threads, n)),
            inertia=np.zeros((threads, n)),
            leases=np.zeros(rows, np.uint8),
            reports=np.zeros((len(self._schedule.work), arrays.REPORT_WIDTH)),
        )
        state.reports[:, arrays.SCALE] = 1
        if start is not None:
            state.x[self._layout.numbers] = start
        if earlier and self._fits(earlier):
            solved = self._layout.table(arrays.SUMS).stop
            state.y[:solved] = earlier.rows[:solved]
            # The last scale suited the last digits. New weights undo those, so go halfway back.
            state.reports[:, arrays.SCALE] = np.clip(np.sqrt(earlier.scales), 1e-2, 1e2)
        return state

    def _fraction_done(self, reports: Floats, tolerance: float) -> float:
        """Gaps fall about geometrically, so each component counts by the digits that it has gained."""
        errors, sizes = reports[self._schedule.sample][:, [arrays.ERROR, arrays.SIZE]].T
        gaps = np.divide(errors, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        tolerance = min(tolerance, 0.5)
        fractions = np.log(np.clip(gaps, tolerance, 1)) / math.log(tolerance)
        return min(float(fractions.mean()), 1.0)

    def _infeasible(self, values: Floats, iterations: int, conflict: tuple[tuple[int, int], ...]) -> Solution:
        violation = max(block.losses(values).max(initial=0) for block in self.field.blocks if block.kind.hard)
        return Solution(Status.INFEASIBLE, values, math.inf, math.inf, float(violation), iterations, conflict)
