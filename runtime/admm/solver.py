"""The solver's interface."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from srlc.runtime.admm.batches import Batch, Batches
from srlc.runtime.admm.presolved import Accuracy, Presolved
from srlc.runtime.field import Field, Floats
from srlc.runtime.solution import Multipliers, Solution, Status

DEFAULT_TOLERANCE = 1e-4
DEFAULT_MAX_ITERATIONS = 1_000_000
LARGEST_WHOLE = 20_000_000  # potentials; beyond that, memory matters more than presolving only once
BATCH_SIZE = 3_000_000


class Solver:
    """Finds the most probable values of a field. It never changes once built, so threads may share it."""

    def __init__(self, field: Field, threads: int = 1, batched: bool = True) -> None:
        """Unless `batched` is off, a huge field saves memory by being presolved again, in parts, in each solve."""
        if threads < 1:
            raise ValueError("the number of threads must be at least 1")
        self.field, self._threads = field, threads
        batches = Batches(field, BATCH_SIZE) if batched and len(field) > LARGEST_WHOLE else None
        self._parts = batches if batches and len(batches) > 1 else Presolved(field, threads)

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
        With `resume`, the costs are near those of `start`, so its multipliers are not rescaled with the weights.
        """
        n, parts = self.field.variable_count, self._parts
        weights = _vector("weights", weights, self.field.weight_count)
        if (weights < 0).any():
            raise ValueError("weights must not be negative")
        if tolerance is not None and not tolerance > 0:
            raise ValueError("the tolerance must be above 0")
        if max_iterations is not None and max_iterations < 0:
            raise ValueError("the iteration limit must not be negative")
        linear = None if linear is None else _vector("linear costs", linear, n)
        earlier = start.multipliers if isinstance(start, Solution) else None
        start = start.values if isinstance(start, Solution) else start
        start = None if start is None else _vector("starting values", start, n)
        limit = DEFAULT_MAX_ITERATIONS if max_iterations is None else int(max_iterations)
        accuracy = Accuracy(float(tolerance or DEFAULT_TOLERANCE), limit, eager=tolerance is None)
        report = progress or (lambda fraction: None)
        if isinstance(parts, Presolved):
            own = earlier if isinstance(earlier, Multipliers) else None
            return parts.solve(weights, accuracy, start, own, resume, linear, report)

        values = np.zeros(n)

        def solve_batch(label: int) -> Solution:
            batch = parts.cut(label)
            solution = Presolved(batch.field, self._threads).solve(
                weights,
                accuracy,
                None if start is None else start[batch.variables],
                earlier[label] if isinstance(earlier, tuple) and len(earlier) == len(parts) else None,
                resume,
                None if linear is None else linear[batch.variables],
                lambda fraction: report((label + fraction) / len(parts)),
            )
            values[batch.variables] = solution.values
            return replace(solution, values=values, conflict=_in_whole_field(batch, solution.conflict))

        solutions = []
        for label in range(len(parts)):
            solutions.append(solve_batch(label))
            if solutions[-1].status is Status.INFEASIBLE:
                return solutions[-1]
        return combined(solutions)

    def duals(self, solution: Solution) -> list[Floats]:
        """Each potential's multiplier y, by block: the derivative of its cost by its distance `a·x + b`.

        At the optimum, a variable's force `linear + Σ y·a` is 0, or presses it against 0 or 1.
        """
        parts, found = self._parts, solution.multipliers
        if isinstance(parts, Presolved):
            return parts.duals(solution.values, found if isinstance(found, Multipliers) else None)
        duals = [np.zeros(len(block)) for block in self.field.blocks]
        for label in range(len(parts)):
            batch = parts.cut(label)
            own = found[label] if isinstance(found, tuple) and len(found) == len(parts) else None
            blocks = Presolved(batch.field, self._threads).duals(solution.values[batch.variables], own)
            for (index, rows), y in zip(batch.sources, blocks, strict=True):
                duals[index][rows] = y
        return duals

    def state_of(self, values: Floats, duals: Floats, weights: Floats) -> Solution:
        """A start from all blocks' multipliers, end to end, for weights of mean 1. Batches take only the values."""
        multipliers = self._parts.multipliers(duals, weights) if isinstance(self._parts, Presolved) else None
        return Solution(Status.NOT_CONVERGED, values, np.inf, np.inf, np.inf, 0, multipliers=multipliers)


def _in_whole_field(batch: Batch, places: tuple[tuple[int, int], ...]) -> tuple[tuple[int, int], ...]:
    return tuple((batch.sources[block][0], int(batch.sources[block][1][row])) for block, row in places)


def combined(solutions: list[Solution]) -> Solution:
    return Solution(
        Status.OPTIMAL if all(part.status is Status.OPTIMAL for part in solutions) else Status.NOT_CONVERGED,
        solutions[0].values,
        sum(part.objective for part in solutions),
        max(part.gap for part in solutions),
        max(part.violation for part in solutions),
        max(part.iterations for part in solutions),
        multipliers=tuple(part.multipliers for part in solutions if isinstance(part.multipliers, Multipliers)),
        error=sum(part.error for part in solutions),
    )


def _vector(name: str, numbers: Floats, length: int) -> Floats:
    vector = np.array(numbers, np.float64)
    if vector.shape != (length,) or not np.isfinite(vector).all():
        raise ValueError(f"the {name} must be {length} finite numbers")
    return vector
