"""Calling the function of a `Computed` table."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from srlc.compiler.facts.queries import copy_table
from srlc.compiler.facts.schema import Predicate
from srlc.compiler.facts.sources import Cells, RowSource
from srlc.compiler.facts.tables import sheet_of
from srlc.compiler.sql import Connection, connect, identifier
from srlc.grammar.diagnostics import error, plural

MAX_ATOMS = 200_000_000


@dataclass(frozen=True, eq=False)
class FunctionValues(RowSource):
    name: str
    function: Callable[..., Any]
    domains: Sequence[RowSource]  # one for all arguments, or one for each

    verbatim = False
    declared = True

    def __str__(self) -> str:
        return f"the function for `{self.name}`"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        if len(self.domains) not in (1, predicate.arity):
            message = f"{self} is computed over {plural(len(self.domains), 'table')}"
            raise error(message, hint=f"give one table, or one for each of its {plural(predicate.arity, 'argument')}")
        parts = [self._candidates(domain, predicate.arity // len(self.domains)) for domain in self.domains]
        sizes = [len(columns[0]) for columns in parts]
        if math.prod(sizes) > MAX_ATOMS:
            hint = "list the combinations that matter in one table of candidates"
            raise error(f"{self} would be computed for {math.prod(sizes):,} atoms", hint=hint)
        rows = np.indices(sizes).reshape(len(sizes), -1)
        arguments = [column[own] for columns, own in zip(parts, rows, strict=True) for column in columns]
        values = np.asarray(self.function(*(column.copy() for column in arguments)) if all(sizes) else [])
        if values.shape != arguments[0].shape or values.dtype.kind not in "biuf":
            message = (
                f"{self} returned {values.dtype} values of shape {values.shape} for {plural(rows.shape[1], 'atom')}"
            )
            raise error(message, hint="it must return one number for each; `numpy.vectorize` adapts a scalar function")
        db.register("#source", {**{f"a{n}": column for n, column in enumerate(arguments)}, "value": values * 1.0})
        fields = sheet_of(db, '"#source"').fields[:-1]
        return Cells('"#source"', tuple(field.sql for field in fields), "value", tuple(field.type for field in fields))

    def _candidates(self, domain: RowSource, count: int) -> list[np.ndarray]:
        """The distinct rows of a table's first columns."""
        with connect(1) as db:
            copy_table(db, domain, "candidates")
            columns = [identifier(field.name) for field in sheet_of(db, "candidates").fields[:count]]
            if len(columns) < count:
                raise error(f"{self} needs {count} columns of candidates, but {domain} has {len(columns)}")
            filled = " AND ".join(f"{column} NOTNULL" for column in columns)
            query = f"SELECT DISTINCT {', '.join(columns)} FROM candidates WHERE {filled} ORDER BY ALL"
            return list(map(np.asarray, db.execute(query).fetchnumpy().values()))

    def locate(self, row: int) -> str:
        return f"{self}, result {row} (counting from 0)"

    def files(self) -> list[Path]:
        return [path for domain in self.domains for path in domain.files()]
