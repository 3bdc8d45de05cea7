"""Facts in memory: immutable arrays of integer codes, which DuckDB reads in place."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.sql import Connection
from srlc.grammar.syntax import quote
from srlc.runtime.field import Floats

Codes = NDArray[np.int32]

NO_CODE = -(2**31) + 1  # of a constant that no table holds
DICTIONARY = '"#constants"'


@dataclass(frozen=True, eq=False)
class Constants:
    """One code for each constant, whatever table or type it came in.

    A whole number below 2³¹, spelled plainly, is its own code, so most IDs need no dictionary, and `7` in a text
    file meets `7` in a DataFrame. Any other text has the code `-1 - its place in texts`.
    """

    texts: NDArray[np.object_] = field(default_factory=lambda: np.empty(0, object))

    @cached_property
    def _codes(self) -> dict[str, int]:
        return dict(zip(self.texts, range(-1, -1 - len(self.texts), -1), strict=True))

    def code(self, text: str) -> int:
        if re.fullmatch(r"0|[1-9][0-9]{0,9}", text) and int(text) < 2**31:
            return int(text)
        return self._codes.get(text, NO_CODE)

    def including(self, texts: Iterable[str]) -> Constants:
        """A dictionary that has `texts` too. Every code keeps its meaning."""
        new = [text for text in dict.fromkeys(texts) if self.code(text) == NO_CODE]
        return Constants(np.append(self.texts, np.array(new, object))) if new else self

    def text(self, code: int) -> str:
        return str(code) if code >= 0 else self.texts[-1 - code]

    def decode(self, codes: Codes) -> NDArray[np.object_]:
        """The text of each code."""
        texts = np.empty(len(codes), object)
        listed = codes < 0
        texts[listed] = self.texts[-1 - codes[listed]]
        texts[~listed] = codes[~listed].astype(str)
        return texts

    def recode(self, codes: Codes, theirs: Constants) -> Codes:
        """Another dictionary's codes as this one's."""
        if theirs is self:
            return codes
        ours = np.fromiter(map(self._codes.get, theirs.texts, itertools.repeat(NO_CODE)), np.int32, len(theirs.texts))
        recoded = codes.copy()
        recoded[codes < 0] = ours[-1 - codes[codes < 0]]
        return recoded

    def atom_text(self, predicate: str, codes: Iterable[int]) -> str:
        return f"{predicate}({', '.join(quote(self.text(code)) for code in codes)})"

    def register(self, db: Connection) -> None:
        """Make the table `DICTIONARY(code, text)`, for `text_sql`."""
        db.register("#texts", {"code": -1 - np.arange(len(self.texts), dtype=np.int32), "text": self.texts})
        db.execute(f'CREATE TABLE IF NOT EXISTS {DICTIONARY} AS SELECT code, text::VARCHAR AS text FROM "#texts"')


def text_sql(code: str, alias: str, sql_type: str = "VARCHAR") -> tuple[str, str]:
    """An SQL expression for the constant behind `code`, and the join that it needs."""
    expression = f"CASE WHEN {code} >= 0 THEN {code}::{sql_type} ELSE {alias}.text::{sql_type} END"
    return expression, f"LEFT JOIN {DICTIONARY} {alias} ON {alias}.code = {code}"


@dataclass(frozen=True)
class Column:
    """How an argument came in, so that results can go out the same way."""

    name: str
    integer: bool = False


@dataclass(frozen=True, eq=False)
class Table:
    """Distinct atoms of one predicate, in the order in which they were read."""

    arguments: Codes  # (arity, n)
    values: Floats  # (n,)
    columns: tuple[Column, ...]

    @classmethod
    def empty(cls, arity: int) -> Table:
        return cls(np.empty((arity, 0), np.int32), np.empty(0), default_columns(arity))

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: NDArray[np.integer] | NDArray[np.bool_]) -> Table:
        return Table(np.ascontiguousarray(self.arguments[:, rows]), self.values[rows], self.columns)


def default_columns(arity: int) -> tuple[Column, ...]:
    return tuple(Column(f"arg{place + 1}") for place in range(arity))


@dataclass(frozen=True, eq=False)
class Facts:
    """All tables of one problem. Predicates are named by `Predicate.key`."""

    predicates: Mapping[str, Predicate]
    tables: Mapping[tuple[str, Role], Table]  # only those that were given, even if empty
    constants: Constants

    def table(self, key: str, role: Role) -> Table:
        return self.tables[key, role] if (key, role) in self.tables else Table.empty(self.predicates[key].arity)

    def atom_text(self, key: str, role: Role, row: int) -> str:
        return self.constants.atom_text(self.predicates[key].name, self.table(key, role).arguments[:, row])
