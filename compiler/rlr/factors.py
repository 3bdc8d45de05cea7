"""Tables of numbers over coded rows, with the indexes that make repeated sums and look-ups cheap."""

from __future__ import annotations

import weakref
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from srlc.compiler.facts.rows import Places, find_rows, group_rows
from srlc.compiler.facts.store import Codes
from srlc.compiler.joins.query import Relation
from srlc.runtime.field import Floats


class Rows:
    """Distinct rows. Many tables share one `Rows`, and with it every index built on it."""

    def __init__(self, codes: Codes) -> None:
        self.codes = codes
        self._groups: dict[tuple[int, ...], tuple[Rows, Codes]] = {}
        self._places: weakref.WeakKeyDictionary[Rows, dict[tuple[int, ...], Places]] = weakref.WeakKeyDictionary()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy, as scikit-learn makes of a fitted estimator, builds its own indexes."""
        return Rows, (self.codes,)

    def __len__(self) -> int:
        return self.codes.shape[1]

    def _is_whole(self, columns: tuple[int, ...]) -> bool:
        return columns == tuple(range(len(self.codes)))

    def group(self, columns: tuple[int, ...]) -> tuple[Rows, Codes]:
        """The distinct rows of some columns, and each row's place among them."""
        if self._is_whole(columns):
            return self, np.arange(len(self), dtype=np.int32)
        if columns not in self._groups:
            chosen = (
                self.codes[columns[0], None] if len(columns) == 1 else self.codes[list(columns)]
            )  # a view if possible
            distinct, inverse = group_rows(chosen)
            self._groups[columns] = Rows(distinct), inverse
        return self._groups[columns]

    def look_up(self, columns: tuple[int, ...], table: Weighted) -> Floats:
        """For each row, the value that `table` gives to some of its columns, or 0."""
        if table.rows is self and self._is_whole(columns):
            return table.values
        known = self._places.setdefault(table.rows, {})
        if columns not in known:
            distinct, inverse = self.group(columns)
            known[columns] = find_rows(distinct.codes, table.rows.codes)[inverse]
        return np.append(table.values, 0.0)[known[columns]]


@dataclass(frozen=True, eq=False)
class Weighted:
    """A number for each row. Rows that are not listed have 0."""

    name: str
    rows: Rows
    values: Floats
    _matrices: dict[Any, Any] = field(default_factory=dict, repr=False)

    @classmethod
    def ones(cls, name: str, rows: Rows) -> Weighted:
        return cls(name, rows, np.ones(len(rows)))

    def matrix(self, down: tuple[int, ...], across: tuple[int, ...]) -> Any:
        """The values as a sparse matrix from the groups of `across` to those of `down`."""
        if (down, across) not in self._matrices:
            (rows, row), (columns, column) = self.rows.group(down), self.rows.group(across)
            shape = len(rows), len(columns)
            self._matrices[down, across] = sparse.coo_matrix((self.values, (row, column)), shape=shape)
        return self._matrices[down, across]

    @cached_property
    def listed(self) -> Relation:
        return Relation(self.name, self.rows.codes, {"value": self.values})

    @cached_property
    def nonzero(self) -> Relation:
        return self.listed if self.values.all() else self.listed.take(self.values != 0)


class Factor(NamedTuple):
    """A table with a variable for each column. A negated factor is one minus its table, and binds nothing."""

    table: Weighted
    variables: tuple[str, ...]
    negated: bool = False

    def columns(self, variables: tuple[str, ...]) -> tuple[int, ...]:
        return tuple(map(self.variables.index, variables))
