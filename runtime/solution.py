"""What a solve returns."""

from __future__ import annotations

from dataclasses import dataclass
from enum import StrEnum

from srlc.runtime.field import Floats


class Status(StrEnum):
    OPTIMAL = "optimal"
    INFEASIBLE = "infeasible"
    NOT_CONVERGED = "not converged"


@dataclass(frozen=True)
class Solution:
    status: Status
    values: Floats
    objective: float  # of `values`: every soft potential's weighted cost, constant ones included
    gap: float  # relative duality gap
    violation: float  # the worst of any hard potential
    iterations: int  # the most that any component took
    conflict: tuple[tuple[int, int], ...] = ()  # if infeasible: (block, row) of hard potentials that clash
