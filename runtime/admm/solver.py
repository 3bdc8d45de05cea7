"""The solver's interface: presolve once, then solve for any weights."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from srlc.runtime.admm import arrays
from srlc.runtime.admm.arrays import Costs, Goal, State
from srlc.runtime.admm.duals import certified_conflict, plain_conflict, potential_duals
from srlc.runtime.admm.layout import lay_out, weigh
from srlc.runtime.admm.native import Kernel
from srlc.runtime.admm.schedule import Schedule
from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.solution import Multipliers, Solution, Status

DEFAULT_TOLERANCE = 1e-4
DEFAULT_MAX_ITERATIONS = 1_000_000
_SPARE_WORK = 10_000_000  # row visits that go unnoticed, spent on accuracy beyond the default tolerance
_MOST_SPARE_ITERATIONS = 50_000


class Solver:
    """Finds the most probable values of a field. It never changes once built, so threads may share it."""

    def __init__(self, field: Field, threads: int = 1) -> None:
        if threads < 1:
            raise ValueError("the number of threads must be at least 1")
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
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        start: Solution | Floats | None = None,
        linear: Floats | None = None,
        progress: Callable[[float], None] | None = None,
        resume: bool = False,
    ) -> Solution:
        """Minimise Σ w·loss + linear·x over [0, 1], subject to the hard potentials.

        `tolerance` bounds each component's relative duality gap. Without it the bound is `DEFAULT_TOLERANCE`, and
        small problems go on to near machine precision. `start` is an earlier solution, or just values.
        `progress` is called from this thread with an estimate, from 0 to 1, of the work done.
        With `resume`, the costs are near those of `start`, so its multipliers and penalties are kept as they are.
        """
        layout, n = self._layout, self.field.variable_count
        weights = _vector("weights", weights, self.field.weight_count)
        if (weights < 0).any():
            raise ValueError("weights must not be negative")
        linear = None if linear is None else _vector("linear costs", linear, n)
        goal = self._goal(tolerance, max_iterations, start is not None)

        # The kernels work in units of the mean weight, so that a warm start survives rescaling all the weights.
        unit = float(weights.mean() if weights.any() else 0 if linear is None else np.abs(linear).max(initial=0)) or 1.0
        resumed = start.multipliers if resume and isinstance(start, Solution) else None
        unit = resumed.unit if resumed else unit
        scaled = np.where(weights > 1e-100 * unit, weights / unit, 0)
        costs = Costs(*weigh(self.field, layout, scaled), np.zeros(n), *np.zeros((3, len(layout.pieces.lefts) + 1)))
        if linear is not None:
            costs.linear[layout.numbers] = linear / unit
        state = self._state(start)
        if resumed:
            state.reports[:, arrays.SCALE] = resumed.scales
        if self._conflict:
            return self._infeasible(np.zeros(n), 0, self._conflict)

        solve = partial(Kernel("solve_components"), layout.rows, layout.pieces, layout.components, costs, state)
        done = 0.0

        def poll() -> None:
            nonlocal done
            if progress:
                progress(done := max(done, self._fraction_done(state.reports, goal.tolerance)))

        self._schedule.run(lambda working, team, first, end: solve(working, team, goal, first, end), poll)

        values, reports = state.x[layout.numbers], state.reports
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

    def duals(self, solution: Solution) -> list[Floats]:
        """Each potential's multiplier y, by block: the derivative of its cost by its distance `a·x + b`.

        At the optimum, a variable's force `linear + Σ y·a` is 0, or presses it against 0 or 1.
        """
        found = solution.multipliers
        if found is None or not self._fits(found):
            raise ValueError("only a feasible solution of this solver has duals")
        linear = np.zeros(self.field.variable_count) if found.linear is None else found.linear / found.unit
        duals = potential_duals(self.field, self._layout, found.weights, solution.values, found.rows, linear)
        return [found.unit * y for y in duals]

    def _goal(self, tolerance: float | None, max_iterations: int | None, has_start: bool) -> Goal:
        if tolerance is not None and not tolerance > 0:
            raise ValueError("the tolerance must be above 0")
        if max_iterations is not None and max_iterations < 0:
            raise ValueError("the iteration limit must not be negative")
        limit = DEFAULT_MAX_ITERATIONS if max_iterations is None else int(max_iterations)
        spare = 0 if tolerance else min(_SPARE_WORK // (self._schedule.total_work + 1), _MOST_SPARE_ITERATIONS)
        return Goal(float(tolerance or DEFAULT_TOLERANCE), limit, spare, int(has_start))

    def _fits(self, multipliers: Multipliers) -> bool:
        return (len(multipliers.rows), len(multipliers.scales)) == (
            len(self._layout.rows.kinds),
            len(self._schedule.work),
        )

    def _state(self, start: Solution | Floats | None) -> State:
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
            values = start.values if isinstance(start, Solution) else start
            state.x[self._layout.numbers] = _vector("starting values", values, n)
        if isinstance(start, Solution) and start.multipliers and self._fits(start.multipliers):
            solved = self._layout.table(arrays.SUMS).stop
            state.y[:solved] = start.multipliers.rows[:solved]
            # The last scale suited the last digits. New weights undo those, so go halfway back.
            state.reports[:, arrays.SCALE] = np.clip(np.sqrt(start.multipliers.scales), 1e-2, 1e2)
        return state

    def _fraction_done(self, reports: Floats, tolerance: float) -> float:
        """Gaps fall about geometrically, so each component counts by the digits that it has gained."""
        errors, sizes = reports[:, arrays.ERROR], reports[:, arrays.SIZE]
        gaps = np.divide(errors, sizes, out=np.ones(len(sizes)), where=sizes > 0)
        tolerance = min(tolerance, 0.5)
        fractions = np.log(np.clip(gaps, tolerance, 1)) / math.log(tolerance)
        return min(float(np.average(fractions, weights=self._schedule.work)), 1.0)

    def _infeasible(self, values: Floats, iterations: int, conflict: tuple[tuple[int, int], ...]) -> Solution:
        violation = max(block.losses(values).max(initial=0) for block in self.field.blocks if block.kind.hard)
        return Solution(Status.INFEASIBLE, values, math.inf, math.inf, float(violation), iterations, conflict)


def _vector(name: str, numbers: Floats, length: int) -> Floats:
    vector = np.array(numbers, np.float64)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise ValueError(f"the {name} must be {length} finite numbers")
    return vector
