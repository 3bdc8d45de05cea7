"""Cuts a field into batches of whole components, so that a huge one need never be presolved all at once."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from srlc.runtime.admm.arrays import Longs
from srlc.runtime.admm.layout import checked_variables
from srlc.runtime.admm.native import Kernel
from srlc.runtime.field import NO_VARIABLE, Field, Indices

_VARIABLE_LOAD = 3  # a variable takes about as much memory as this many potentials


@dataclass(frozen=True)
class Batch:
    field: Field
    variables: Longs  # its variables' numbers in the whole field
    sources: list[tuple[int, Longs]]  # for each of its blocks: the whole field's block, and the rows of it


def find_components(field: Field) -> tuple[Indices, Longs]:
    """For each variable, the one that stands for its component, and counts that add up to its potentials."""
    n = field.variable_count
    roots, loads = np.arange(n, dtype=np.int32), np.zeros(n, np.int64)
    join_variables = Kernel("join_variables")
    for block in field.blocks:
        join_variables(*block.variables.shape, checked_variables(block, n), roots, loads)
    while ((above := roots[roots]) != roots).any():
        roots = above
    return roots, loads


class Batches:
    def __init__(self, field: Field, size: int) -> None:
        """Each batch has about `size` potentials, or more if one component does."""
        n = field.variable_count
        roots, loads = find_components(field)
        loads = np.bincount(roots, loads + _VARIABLE_LOAD, n)
        labels = (np.cumsum(loads) - loads)[roots] // size
        distinct, labels = np.unique(labels, return_inverse=True)
        self._field, self._count = field, len(distinct)
        # Potentials with no variable read the last place, and go in the first batch.
        self._labels = np.append(labels, 0).astype(np.min_scalar_type(self._count))
        self._block_labels = [
            self._labels[block.variables.T.copy().max(axis=0, initial=NO_VARIABLE)] for block in field.blocks
        ]

    def __len__(self) -> int:
        return self._count

    def cut(self, label: int) -> Batch:
        variables = np.flatnonzero(self._labels[:-1] == label)
        numbers = np.full(len(self._labels), NO_VARIABLE, np.int32)
        numbers[variables] = np.arange(len(variables))
        found = ((index, np.flatnonzero(labels == label)) for index, labels in enumerate(self._block_labels))
        sources = [(index, rows) for index, rows in found if rows.size]
        parts = (self._field.blocks[index].take(rows) for index, rows in sources)
        blocks = (replace(part, variables=numbers.take(part.variables)) for part in parts)
        return Batch(Field(len(variables), self._field.weight_count, tuple(blocks)), variables, sources)
