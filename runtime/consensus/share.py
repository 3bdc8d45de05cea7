"""One process's part in a solve. All its iterations are those of an ordinary `Solver`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.admm import Solver
from srlc.runtime.admm.duals import Conflict, strongest
from srlc.runtime.field import NO_VARIABLE, Block, Field, Floats, Indices, Kind
from srlc.runtime.solution import Solution, Status

_HARD_STIFFNESS = 4.0  # in mean weights
_LEAST_STIFFNESS = 1e-3
_REFUTING_ITERATIONS = 500


@dataclass(frozen=True)
class Fields:
    """A share's potentials, over the variables of the whole field. Its blocks are numbered in this order."""

    whole: Field  # components that no other share has a part of
    split: Field

    def __iter__(self) -> Iterator[Field]:
        return iter((self.whole, self.split))


class Names(NamedTuple):
    """The variables that a share's fields name."""

    whole: Indices
    split: Indices
    constrained: NDArray[np.bool_]  # for each of `split`: a hard potential names it

    @classmethod
    def of(cls, fields: Fields) -> Names:
        whole, split = (np.flatnonzero(field.touched()).astype(np.int32) for field in fields)
        return cls(whole, split, fields.split.hard.touched()[split])


@dataclass(frozen=True)
class Costs:
    """What one solve asks of a share's split field."""

    weights: Floats
    linear: Floats
    stiffness: Floats  # for each shared variable, the weight of the potentials that name it here
    negligible: float  # a cost that counts as 0


class Check(NamedTuple):
    """A share's terms of the duality gap."""

    cost: float
    bound: float
    violation: float


class Share:
    """It remembers its last iterate, but only as a start: a share that is built again gives equally valid answers."""

    def __init__(
        self, fields: Fields, names: Names, shared: Indices, threads: int, poll: Callable[[float], None]
    ) -> None:
        """`shared` are the places in `names.split` that other shares name too. `poll` may raise to end a solve."""
        self.shared, self._poll = shared, poll
        self.whole = Solver(_renumbered(fields.whole, names.whole), threads)
        self._field = field = _renumbered(fields.split, names.split)
        # ρx²/2 for each shared variable. With a linear cost, that is a spring to any centre.
        ids = field.weight_count + np.arange(len(shared), dtype=np.int32)
        springs = Block(Kind.SQUARED, shared[:, None], np.ones((1, 1)), np.zeros(len(shared)), ids)
        sprung = Field(len(names.split), field.weight_count + len(ids), (*field.blocks, springs))
        self.split = Solver(sprung, threads, batched=False)
        self._last_whole: Solution | Floats | None = None
        self._last: Solution | Floats | None = None
        self._checked: tuple[int, Floats] | None = None

    def start_from(self, whole: Floats | None, split: Floats | None) -> None:
        self._last_whole, self._last = whole, split

    def solve_whole(
        self, weights: Floats, linear: Floats | None, tolerance: float | None, max_iterations: int | None
    ) -> Solution:
        self._last_whole = self.whole.solve(
            weights,
            tolerance=tolerance,
            max_iterations=max_iterations,
            start=self._last_whole,
            linear=linear,
            progress=self._poll,
        )
        return replace(self._last_whole, multipliers=None)

    def costs(self, weights: Floats, linear: Floats | None) -> Costs:
        n, typical = self._field.variable_count, float(weights.mean()) or 1.0
        stiffness, count, reciprocals = np.full(n + 1, _LEAST_STIFFNESS * typical), 0, 0.0
        for block in self._field.blocks:
            own = np.full(1, _HARD_STIFFNESS * typical) if block.kind.hard else weights[block.weight_ids]
            slots = own[0] if len(own) == 1 else np.repeat(own, block.variables.shape[1])
            np.add.at(stiffness, block.variables.ravel(), slots)
            repeats = len(block) // max(len(own), 1)
            count += repeats * int(np.count_nonzero(own))
            reciprocals += repeats * (1 / own[own > 1e-100 * typical]).sum()
        negligible = 1e-6 * count**2 / reciprocals if reciprocals else 1e-6 * typical
        return Costs(weights, np.zeros(n) if linear is None else linear, stiffness[self.shared], negligible)

    def step(self, costs: Costs, scale: float, pulls: Floats, error: float, limit: int) -> Solution:
        """Minimise the cost plus `pulls·x + ρx²/2`, to within about `error`. Returns only the shared values."""
        size = abs(self._last.objective) if isinstance(self._last, Solution) else 0.0
        tolerance = min(max(error / size, 1e-15), 0.1) if 0 < size < np.inf else 1e-15
        self._last = self._solve(costs, scale * costs.stiffness / 2, pulls, self._last, limit, tolerance)
        conflict = self._after_whole(self._last.conflict)
        return replace(self._last, values=self._last.values[self.shared], conflict=conflict, multipliers=None)

    def check(self, costs: Costs, agreed: Floats, prices: Floats, serial: int) -> Check:
        """The cost with the shared variables at `agreed`, and a lower bound on the least `cost + prices·x`."""
        last = self._last
        values = np.zeros(len(costs.linear)) if last is None else np.array(getattr(last, "values", last))
        values[self.shared] = agreed
        start = replace(last, values=values) if isinstance(last, Solution) else values
        found = self._solve(costs, np.zeros(len(agreed)), prices, start, 0, 1.0)
        values = found.values.copy()
        values[self.shared] = agreed  # the solver moves those that are outside their bounds
        self._checked = serial, values
        violation = max((block.losses(values).max(initial=0) for block in self._field.hard.blocks), default=0.0)
        cost = found.objective - prices @ found.values[self.shared]
        return Check(float(cost), found.objective - found.error, float(violation))

    def checked_values(self, serial: int) -> Floats | None:
        """The values behind one check, unless they were lost since."""
        return self._checked[1] if self._checked and self._checked[0] == serial else None

    def refute(self, prices: Floats) -> tuple[float, Conflict]:
        """A lower bound on `prices·x` wherever the hard potentials hold, and those that do most to raise it."""
        linear, field = np.zeros(self._field.variable_count), self.split.field
        linear[self.shared] = prices
        found = self.split.solve(
            np.zeros(field.weight_count), linear=linear, tolerance=1e-7, max_iterations=_REFUTING_ITERATIONS
        )
        if found.status is Status.INFEASIBLE:
            return np.inf, self._after_whole(found.conflict)
        return found.objective - found.error, self._after_whole(strongest(field, self.split.duals(found)))

    def _solve(
        self, costs: Costs, springs: Floats, pulls: Floats, start: Solution | Floats | None, limit: int, gap: float
    ) -> Solution:
        linear = costs.linear.copy()
        linear[self.shared] += pulls
        return self.split.solve(
            np.append(costs.weights, springs),
            tolerance=gap,
            max_iterations=limit,
            start=start,
            linear=linear,
            progress=self._poll,
            resume=True,
        )

    def _after_whole(self, conflict: Conflict) -> Conflict:
        return tuple((len(self.whole.field.blocks) + block, row) for block, row in conflict)


def _renumbered(field: Field, variables: Indices) -> Field:
    """The field over `variables` alone."""
    if len(variables) == field.variable_count:
        return field
    numbers = np.full(field.variable_count + 1, NO_VARIABLE, np.int32)
    numbers[variables] = np.arange(len(variables))
    blocks = tuple(replace(block, variables=numbers[block.variables]) for block in field.blocks)
    return Field(len(variables), field.weight_count, blocks)
