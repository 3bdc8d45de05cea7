"""A ground hinge-loss Markov random field, as flat arrays with the weights kept apart."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]

NO_VARIABLE = -1


class Kind(IntEnum):
    """What a potential makes of its distance `d = a·x + b`."""

    LINEAR = 0  # costs w·max(0, d)
    SQUARED = 1  # costs w·max(0, d)²
    AT_MOST = 2  # requires d ≤ 0
    EQUAL = 3  # requires d = 0

    @property
    def hard(self) -> bool:
        return self >= Kind.AT_MOST


@dataclass(frozen=True)
class Block:
    """`n` potentials of one kind, each with `k` slots for variables. All arrays are C-contiguous.

    A slot may hold `NO_VARIABLE`, and a variable may fill several slots of a row: its coefficients then add up,
    possibly to 0. An array that would repeat one row `n` times has that row only.
    """

    kind: Kind
    variables: Indices  # (n, k)
    coefficients: Floats  # (n, k) or (1, k)
    constants: Floats  # (n,)
    weight_ids: Indices  # (n,) or (1,): places in the weight vector; not read for hard kinds

    def __len__(self) -> int:
        return len(self.constants)

    def take(self, rows: slice | NDArray[np.integer]) -> Block:
        coefficients = self.coefficients if len(self.coefficients) == 1 else self.coefficients[rows]
        ids = self.weight_ids if len(self.weight_ids) == 1 else self.weight_ids[rows]
        return Block(self.kind, self.variables[rows], coefficients, self.constants[rows], ids)

    def distances(self, values: Floats) -> Floats:
        """`a·x + b` for each potential."""
        padded = np.append(values, 0.0)  # NO_VARIABLE reads the last place
        return (padded[self.variables] * self.coefficients).sum(axis=1) + self.constants

    def losses(self, values: Floats) -> Floats:
        """Each potential's cost before weighting or, for hard kinds, its violation."""
        distances = self.distances(values)
        if self.kind is Kind.EQUAL:
            return np.abs(distances)
        hinges = np.maximum(distances, 0.0)
        return hinges**2 if self.kind is Kind.SQUARED else hinges


@dataclass(frozen=True)
class Field:
    """Potentials over `variable_count` variables in [0, 1], using a vector of `weight_count` weights."""

    variable_count: int
    weight_count: int
    blocks: tuple[Block, ...]

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def touched(self) -> NDArray[np.bool_]:
        """The variables that some potential names."""
        named = np.zeros(self.variable_count + 1, bool)  # NO_VARIABLE marks the last place
        for block in self.blocks:
            named[block.variables] = True
        return named[:-1]

    @property
    def hard(self) -> Field:
        """Its hard potentials alone."""
        return Field(self.variable_count, self.weight_count, tuple(block for block in self.blocks if block.kind.hard))
