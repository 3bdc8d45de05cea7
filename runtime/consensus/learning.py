"""What the learners ask of their potentials, answered by sums over the shares."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from srlc.runtime.consensus.partition import linked, roots_of
from srlc.runtime.consensus.rounds import ConsensusSolver, Crew
from srlc.runtime.consensus.share import Fields
from srlc.runtime.field import Floats, Indices
from srlc.runtime.learning.blocks import completed_truth, tied_variables
from srlc.runtime.learning.potentials import Mask, Potentials
from srlc.runtime.learning.smooth import SmoothMap, smooth_map


class Held(NamedTuple):
    """A share's potentials, as `Fields` has them."""

    whole: Potentials
    split: Potentials

    @classmethod
    def of(cls, fields: Fields, hard_only: bool) -> Held:
        return cls(*(Potentials.of(field.hard if hard_only else field) for field in fields))

    def given(self, values: Floats) -> Held:
        return Held(*(part.given(values) for part in self))

    def as_fields(self) -> Fields:
        return Fields(*(part.as_field() for part in self))

    def answers(self, question: Callable[[Potentials], Any]) -> list[Any]:
        return list(map(question, self))


@dataclass(frozen=True, eq=False)
class SharedPotentials:
    """Stands in for `Potentials`. Only numbers for each weight or variable ever leave a share."""

    crew: Crew
    held: Sequence[Any]  # a handle on each share's `Held`
    variable_count: int

    def ask(self, question: Callable[[Potentials], Any]) -> list[Any]:
        answers = self.crew.gather(self.crew.map(Held.answers, self.held, repeat(question)))
        return [answer for own in answers for answer in own]

    def __len__(self) -> int:
        return sum(self.ask(len))

    @property
    def kinds(self) -> np.ndarray:
        """Those that occur, in no order."""
        return np.concatenate(self.ask(_distinct_kinds))

    def per_weight(self) -> Floats:
        return np.sum(self.ask(Potentials.per_weight), axis=0)

    def features(self, values: Floats) -> Floats:
        return np.sum(self.ask(partial(Potentials.features, values=values)), axis=0)

    def given(self, values: Floats) -> SharedPotentials:
        held = self.crew.map(Held.given, self.held, repeat(values))
        return replace(self, held=held, variable_count=int(np.isnan(values).sum()))

    def within(self, kept: Mask) -> SharedPotentials:
        return self.given(np.where(kept, np.nan, 0))

    @cached_property
    def components(self) -> Indices:
        return self.labels(attrgetter("components"))

    def labels(self, labelling: Callable[[Potentials], Indices]) -> Indices:
        """Variables have the same label if any share, or a chain of shares, gives them the same."""
        everyone = np.arange(self.variable_count, dtype=np.int32)
        return linked(self.variable_count, ((everyone, roots_of(labels)) for labels in self.ask(labelling)))

    def solver(self, threads: int) -> ConsensusSolver:
        return ConsensusSolver(self.crew, self.crew.map(Held.as_fields, self.held), self.variable_count)


def _distinct_kinds(potentials: Potentials) -> np.ndarray:
    return np.unique(potentials.kinds)


@tied_variables.register
def _tied_across_shares(potentials: SharedPotentials) -> Indices:
    return potentials.labels(_tied)


def _tied(potentials: Potentials) -> Indices:
    return tied_variables(potentials)


@completed_truth.register
def _completed_across_shares(potentials: SharedPotentials, truth: Floats) -> Floats:
    return np.fmax.reduce(potentials.ask(partial(_completed, truth=truth)))


def _completed(potentials: Potentials, truth: Floats) -> Floats:
    return completed_truth(potentials, truth)


class SmoothShare:
    """The smooth map of a share's whole components."""

    def __init__(self, held: Held, threads: int) -> None:
        self.named = np.bincount(held.whole.matrix.indices, minlength=held.whole.variable_count) > 0
        self._map = SmoothMap(held.whole.within(self.named), threads) if self.named.any() else None
        self._solved_for: Floats | None = None

    @property
    def outline(self) -> tuple[np.ndarray, bool]:
        return np.flatnonzero(self.named), self._map is None or self._map.is_exact

    def solve(self, weights: Floats, smoothing: float) -> Floats:
        self._solved_for = weights
        return self._map.solve(weights, smoothing) if self._map else np.empty(0)

    def pull_back(self, weights: Floats, smoothing: float, gradient: Floats) -> Floats:
        if self._map is None:
            return np.zeros((2, len(weights)))
        if not np.array_equal(self._solved_for, weights):  # type: ignore[arg-type]  # it was built again since
            self.solve(weights, smoothing)
        with np.errstate(invalid="ignore"):  # a share with hard potentials alone has no weight to scale them by
            return np.nan_to_num(self._map.pull_back(gradient))


class SharedSmoothMap:
    """Stands in for `SmoothMap`, where no component is split."""

    def __init__(self, potentials: SharedPotentials) -> None:
        self._crew = crew = potentials.crew
        self._shares = crew.map(SmoothShare, potentials.held, repeat(crew.threads))
        self._variables, exact = zip(*crew.gather(crew.map(attrgetter("outline"), self._shares)), strict=True)
        self.is_exact, self._variable_count = all(exact), potentials.variable_count

    def solve(self, weights: Floats, smoothing: float) -> Floats:
        self._point, values = (weights, smoothing), np.full(self._variable_count, 0.5)
        solved = self._crew.gather(self._crew.map(SmoothShare.solve, self._shares, *map(repeat, self._point)))
        values[np.concatenate(self._variables)] = np.concatenate(solved)
        return values

    def pull_back(self, loss_gradient: Floats) -> tuple[Floats, Floats]:
        gradients = [loss_gradient[variables] for variables in self._variables]
        asked = self._crew.map(SmoothShare.pull_back, self._shares, *map(repeat, self._point), gradients)
        sums, squares = np.sum(self._crew.gather(asked), axis=0)
        return sums, squares


@smooth_map.register
def _smooth_across_shares(potentials: SharedPotentials, threads: int) -> SharedSmoothMap:
    return SharedSmoothMap(potentials)
