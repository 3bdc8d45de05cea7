"""What a solve returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import StrEnum

from srlc.runtime.field import Floats


class Status(StrEnum):
    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    NOT_CONVERGED = "not converged"


@dataclass(frozen=True)
class Multipliers:
    """The dual side of a solution in the solver's own terms, for warm starts and `Solver.duals`."""

    rows: Floats  # one for each presolved row
    scales: Floats  # of each component's penalties
    unit: float  # of `rows` and `weights`
    weights: Floats
    linear: Floats | None


@dataclass(frozen=True)
class Solution:
    status: Status
    values: Floats
    objective: float  # of `values`: every soft potential's weighted cost, constant ones included, plus any linear cost
    gap: float  # relative duality gap
    violation: float  # the worst of any hard potential
    iterations: int  # the most that any component took
    conflict: tuple[tuple[int, int], ...] = ()  # if infeasible: (block, row) of hard potentials that clash
    multipliers: Multipliers | tuple[Multipliers, ...] | None = field(default=None, repr=False)  # a tuple by batch
    error: float = 0.0  # the absolute gap: the optimum is at least `objective - error`
