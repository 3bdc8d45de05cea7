"""The places that rows come from. Each shows its rows to DuckDB, and can say where any of them was written."""

from __future__ import annotations

import glob
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import duckdb
import numpy as np

from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.sql import Connection, identifier, literal, reason
from srlc.grammar.diagnostics import InputError, error, plural
from srlc.grammar.files import read_source
from srlc.grammar.source import Source, Span


@dataclass(frozen=True)
class Cells:
    """A source's rows, in order, as SQL. A row that cannot be read has a NULL among its expressions."""

    table: str  # what follows FROM
    arguments: tuple[str, ...]
    value: str  # text or a number
    types: tuple[str, ...] = ()  # the arguments' SQL types; text if left out
    names: tuple[str, ...] = ()  # the arguments' headings, if there are any


class RowSource(ABC):
    @abstractmethod
    def cells(self, db: Connection, predicate: Predicate) -> Cells: ...

    @abstractmethod
    def locate(self, row: int) -> Span | str:
        """Where a row was written. Only errors ask, so this may be slow."""

    def check_row(self, row: int, predicate: Predicate) -> None:
        """Raise an error if a row that could not be read has a fault that only this source can see."""
        return

    def unreadable(self, failure: duckdb.Error) -> InputError:
        return error(f"cannot read {self}: {reason(failure)}")


Catalog: TypeAlias = Mapping[tuple[str, Role], Sequence[RowSource]]


def wrong_width(found: int, predicate: Predicate, where: Span | str, hint: str | None = None) -> InputError:
    needed = f"{plural(predicate.arity, 'argument')} and an optional value"
    return error(f"found {plural(found, 'column')}, but `{predicate.name}` takes {needed}", where, hint)


_BLANKS = " \t\r"
# Trimming is slow, and few lines need it.
_STRIPPED = (
    "CASE WHEN ascii(line) > 32 AND NOT suffix(line, ' ') AND NOT suffix(line, '\t') THEN line "
    f"ELSE trim(line, {literal(_BLANKS)}) END"
)
_WHOLE_LINES = (
    "columns = {line: 'VARCHAR'}, delim = '', quote = '', escape = '', header = false, auto_detect = false, "
    "strict_mode = false, hive_partitioning = false"
)
_FRACTION = r"(0|1|0?\.[0-9]+|1\.0+|[0-9.]+[eE]-[0-9]+)"


@dataclass(frozen=True)
class TextFile(RowSource):
    """The reference PSL's format: tabs, with no header, quoting or comments."""

    path: Path
    mentioned_at: Span | None = None

    def __str__(self) -> str:
        return f"`{self.path}`"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        arity = predicate.arity
        first = next(self._lines(), None)
        width = first.text.count("\t") + 1 if first else arity
        if first and width not in (arity, arity + 1):
            self.check_row(0, predicate)
        # Whole lines, split afterwards: the format strips each line before it looks for tabs.
        path = literal(glob.escape(str(self.path.absolute())))
        lines = f"(SELECT {_STRIPPED} AS line FROM read_csv({path}, {_WHOLE_LINES}))"
        if width == 1:
            self._refuse_lookalikes(db, lines, predicate)
        table = f"(SELECT string_split(line, '\t') AS cell FROM {lines} WHERE line <> '')"
        value = f"CASE WHEN len(cell) = {width} THEN {f'cell[{width}]' if width > arity else '1'} END"
        return Cells(table, tuple(f"nullif(cell[{place + 1}], '')" for place in range(arity)), value)

    def _refuse_lookalikes(self, db: Connection, lines: str, predicate: Predicate) -> None:
        """In a one-column file, a comment or a value after a space would pass for a constant."""
        query = f"""
            SELECT bool_and(regexp_full_match(line, '\\S+ +{_FRACTION}|.+[,;] *{_FRACTION}')),
                   bool_or(starts_with(line, '# ')), bool_or(starts_with(line, '#')), bool_and(starts_with(line, '#'))
            FROM {lines} WHERE line <> ''"""
        valued, commented, any_hash, all_hash = db.execute(query).fetchall()[0]
        if_meant = "if it is a constant, add a tab and a value to each line"
        if valued:
            message = f"every line looks like an argument of `{predicate.name}` and a value, but has no tab"
            raise error(message, self.locate(0), f"separate them with a tab; {if_meant}")
        if commented or (any_hash and not all_hash):
            comment = next(line for line in self._lines() if line.text.startswith("#"))
            raise error(
                "this line looks like a comment, which data files cannot have", comment, f"remove it; {if_meant}"
            )

    def _lines(self) -> Iterator[Span]:
        try:
            with self.path.open(encoding="utf-8-sig") as lines:
                for number, line in enumerate(lines, start=1):
                    if stripped := line.strip(_BLANKS + "\n"):
                        yield Source(str(self.path), stripped, number).whole
        except (OSError, UnicodeDecodeError):
            read_source(self.path, self.mentioned_at)  # fails too, and says why
            raise

    def locate(self, row: int) -> Span:
        return next(itertools.islice(self._lines(), row, None))

    def check_row(self, row: int, predicate: Predicate) -> None:
        line = self.locate(row)
        width, first_width = (span.text.count("\t") + 1 for span in (line, self.locate(0)))
        hint = None
        if line.text.startswith("#"):
            hint = "data files cannot have comments"
        elif width == 1 and re.search("[ ,;]", line.text):
            hint = "columns are separated by tabs"
        if width not in (predicate.arity, predicate.arity + 1):
            raise wrong_width(width, predicate, line, hint)
        if width != first_width:
            message = f"this row has {plural(width, 'column')}, but the first has {first_width}"
            raise error(message, line, hint or "give a value on every row or on none")

    def unreadable(self, failure: duckdb.Error) -> InputError:
        read_source(self.path, self.mentioned_at)
        return super().unreadable(failure)


@dataclass(frozen=True)
class InlineRows(RowSource):
    """Rows written in a config or passed as lists. Each decides by its length whether it has a value."""

    rows: Sequence[Sequence[str | None]]
    places: Sequence[Span] | str  # each row's span, or the name of the list

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        arity = predicate.arity
        grid = np.full((len(self.rows), arity + 1), "1", object)
        for place, row in enumerate(self.rows):
            if len(row) not in (arity, arity + 1):
                raise wrong_width(len(row), predicate, self.locate(place))
            grid[place, : len(row)] = row
        db.register("#source", {f"c{place}": column.copy() for place, column in enumerate(grid.T)})
        return Cells('"#source"', tuple(f"c{place}::VARCHAR" for place in range(arity)), f"c{arity}::VARCHAR")

    def locate(self, row: int) -> Span | str:
        return f"{self.places}, row {row} (counting from 0)" if isinstance(self.places, str) else self.places[row]


@dataclass(frozen=True, eq=False)
class Frame(RowSource):
    """A pandas, Polars or Arrow table. Columns count by position."""

    frame: Any
    name: str

    def __str__(self) -> str:
        return f"the table `{self.name}`"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        db.register("#source", self.frame)
        table = db.table('"#source"')
        names, arity = table.columns, predicate.arity
        if len(names) not in (arity, arity + 1):
            raise wrong_width(len(names), predicate, f"table `{self.name}`", f"its columns are {', '.join(names)}")
        columns = tuple(map(identifier, names))
        value = columns[arity] if len(names) > arity else "1"
        return Cells('"#source"', columns[:arity], value, tuple(map(str, table.types[:arity])), tuple(names[:arity]))

    def locate(self, row: int) -> str:
        return f"table `{self.name}`, row {row} (counting from 0)"
