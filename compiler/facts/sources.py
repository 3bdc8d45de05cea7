"""The places that rows come from. Each shows its rows to DuckDB, and can say where any of them was written."""

from __future__ import annotations

import glob
import gzip
import itertools
import re
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar, TypeAlias, TypeVar

import duckdb
import numpy as np

from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.sql import Connection, literal, reason
from srlc.grammar.diagnostics import Diagnostic, InputError, error, plural
from srlc.grammar.source import Source, Span

if TYPE_CHECKING:
    from srlc.compiler.facts.headers import FirstRow

Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Cells:
    """A source's rows, in order, as SQL. A row that cannot be read has a NULL among its expressions."""

    table: str  # what follows FROM
    arguments: tuple[str, ...]
    value: str  # text or a number
    types: tuple[str, ...] = ()  # the arguments' SQL types; text if left out
    names: tuple[str, ...] = ()  # the arguments' headings, if there are any
    uncleaned: tuple[str, ...] = ()  # cheaper SQL for the arguments, which is right wherever it gives plain digits
    written_value: str | None = None  # the cell that `value` interprets
    gap: str | None = None  # for some columns of a wider table: true where a row states no fact
    first_row: FirstRow | None = None  # held back until it is known whether it is a header
    remarks: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class Field:
    """A column of a table, before any predicate gives it a meaning."""

    name: str
    sql: str
    type: str = "VARCHAR"
    untyped: bool = False  # text that may stand for numbers
    uncleaned: str | None = None  # cheaper SQL, which is right wherever it gives a number
    decimal_mark: str = ""  # "," if a comma is surely the decimal mark; ",." if points surely group digits, too


@dataclass(frozen=True)
class Sheet:
    table: str  # what follows FROM
    fields: tuple[Field, ...]
    headed: bool = True  # the user named the fields


def column_name(place: int) -> str:
    """What a query calls a column that has no heading."""
    return f"column{place + 1}"


class RowSource(ABC):
    verbatim: ClassVar[bool] = True  # its constants are read exactly as the reference PSL reads them
    declared: ClassVar[bool] = False  # the model says which column is which

    @abstractmethod
    def cells(self, db: Connection, predicate: Predicate) -> Cells: ...

    @abstractmethod
    def locate(self, row: int) -> Span | str:
        """Where a row was written. Only errors ask, so this may be slow."""

    def sheet(self, db: Connection) -> Sheet:
        """All its columns, for a declaration to choose from."""
        raise error(f"{self} has no columns to choose from")

    def laid_out(self, predicate: Predicate | None, mentioned: Sequence[str] = ()) -> RowSource:
        """The source, once it knows where its rows start: as a predicate's table, or with `mentioned` columns."""
        return self

    def tolerant(self) -> RowSource | None:
        """A slower way to read the source, for when the quick one fails."""
        return None

    def files(self) -> list[Path]:
        return [path] if (path := getattr(self, "path", None)) else []

    def check_row(self, row: int, predicate: Predicate) -> None:
        """Raise an error if a row that could not be read has a fault that only this source can see."""
        return

    def unreadable(self, failure: duckdb.Error) -> InputError:
        return error(f"cannot read {self}: {reason(failure)}")


Catalog: TypeAlias = Mapping[tuple[str, Role], Sequence[RowSource]]


def reading(source: RowSource, work: Callable[[RowSource], Outcome]) -> Outcome:
    """Do `work` on a source, and again the slow way if DuckDB finds its rows irregular."""
    try:
        return work(source)
    except duckdb.Error as failure:
        if (slower := source.tolerant()) is None:
            raise source.unreadable(failure) from None
    return reading(slower, work)


def wrong_width(found: int, predicate: Predicate, where: Span | str, hint: str | None = None) -> InputError:
    needed = f"{plural(predicate.arity, 'argument')} and an optional value"
    return error(f"found {plural(found, 'column')}, but `{predicate.name}` takes {needed}", where, hint)


def file_literal(path: Path) -> str:
    """A path as SQL, so that DuckDB takes no part of it for a pattern."""
    return literal(glob.escape(str(path.absolute())))


def _is_gzip(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def scan_text(path: Path, width: int, options: str) -> str:
    """SQL for a text file's columns `c0`, `c1`..., with nothing left to DuckDB's guessing."""
    columns = ", ".join(f"c{place}: 'VARCHAR'" for place in range(width))
    return (
        f"read_csv({file_literal(path)}, columns = {{{columns}}}, header = false, auto_detect = false, "
        f"hive_partitioning = false, compression = '{'gzip' if _is_gzip(path) else 'none'}', {options})"
    )


def text_lines(path: Path, mentioned_at: Span | None = None) -> Iterator[str]:
    """The lines of a plain or gzipped file, with their endings."""
    try:
        with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8-sig", newline="") as lines:
            yield from lines
    except (OSError, EOFError, zlib.error) as failure:
        raise error(f"cannot read `{path}`: {getattr(failure, 'strerror', None) or failure}", mentioned_at) from None
    except UnicodeDecodeError:
        with (gzip.open if _is_gzip(path) else open)(path, "rt", encoding="utf-8", errors="replace") as lines:
            line = next((number for number, text in enumerate(lines, start=1) if "\ufffd" in text), 1)
        raise error("this file is not UTF-8 text", f"{path}:{line}", "save it with the UTF-8 encoding") from None


_BLANKS = " \t\r"
_UNQUOTED = "quote = '', escape = ''"
# Trimming is slow, and few lines need it.
_STRIPPED = (
    "CASE WHEN ascii(c0) > 32 AND NOT suffix(c0, ' ') AND NOT suffix(c0, '\t') THEN c0 "
    f"ELSE trim(c0, {literal(_BLANKS)}) END"
)
_FRACTION = r"(0|1|0?\.[0-9]+|1\.0+|[0-9.]+[eE]-[0-9]+)"


@dataclass(frozen=True)
class TextFile(RowSource):
    """The reference PSL's format: tabs, with no header, quoting or comments. Each line is stripped at both ends."""

    path: Path
    mentioned_at: Span | None = None
    by_line: bool = False  # split lines after stripping them, which takes twice as long as DuckDB's own splitting

    def __str__(self) -> str:
        return f"`{self.path}`"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        arity, width = predicate.arity, self._width(predicate.arity)
        if width not in (arity, arity + 1):
            self.check_row(0, predicate)
        if width == 1:
            self._refuse_lookalikes(db, predicate)
        elif not self.by_line:
            return self._regular_cells(arity, width)
        value = f"CASE WHEN len(cell) = {width} THEN {f'cell[{width}]' if width > arity else '1'} END"
        return Cells(self._split_lines(), tuple(f"nullif(cell[{place + 1}], '')" for place in range(arity)), value)

    def _regular_cells(self, arity: int, width: int) -> Cells:
        """For files that stripping would not change. Any other makes the query fail, and is read by line."""
        irregular = "error('irregular line')"
        cells = [f"c{place}" for place in range(width)]
        uncleaned = tuple(cells[:arity])
        cells[0] = f"CASE WHEN ascii(c0) > 32 THEN c0 ELSE {irregular} END"
        if width == arity:
            cells[-1] = f"CASE WHEN NOT suffix({cells[-1]}, ' ') THEN {cells[-1]} ELSE {irregular} END"
        table = scan_text(self.path, width, f"delim = '\t', {_UNQUOTED}")
        return Cells(table, tuple(cells[:arity]), cells[-1] if width > arity else "1", uncleaned=uncleaned)

    def sheet(self, db: Connection) -> Sheet:
        width = self._width(1)
        rows = f"SELECT CASE WHEN len(cell) = {width} THEN cell ELSE error('its rows differ in length') END AS cell"
        fields = (Field(column_name(place), f"nullif(cell[{place + 1}], '')", untyped=True) for place in range(width))
        return Sheet(f"({rows} FROM {self._split_lines()})", tuple(fields), headed=False)

    def tolerant(self) -> RowSource | None:
        return None if self.by_line else replace(self, by_line=True)

    def _width(self, if_empty: int) -> int:
        first = next(self._lines(), None)
        return first.text.count("\t") + 1 if first else if_empty

    def _stripped_lines(self) -> str:
        whole = scan_text(self.path, 1, f"delim = '', {_UNQUOTED}, strict_mode = false")
        return f"(SELECT line FROM (SELECT {_STRIPPED} AS line FROM {whole}) WHERE line <> '')"

    def _split_lines(self) -> str:
        return f"(SELECT string_split(line, '\t') AS cell FROM {self._stripped_lines()})"

    def _refuse_lookalikes(self, db: Connection, predicate: Predicate) -> None:
        """In a one-column file, a comment or a value after a space would pass for a constant."""
        query = f"""
            SELECT bool_and(regexp_full_match(line, '\\S+ +{_FRACTION}|.+[,;] *{_FRACTION}')),
                   bool_or(starts_with(line, '# ')), bool_or(starts_with(line, '#')), bool_and(starts_with(line, '#'))
            FROM {self._stripped_lines()}"""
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
        for number, line in enumerate(text_lines(self.path, self.mentioned_at), start=1):
            if stripped := line.strip(_BLANKS + "\n"):
                yield Source(str(self.path), stripped, number).whole

    def locate(self, row: int) -> Span:
        return next(itertools.islice(self._lines(), row, None))

    def check_row(self, row: int, predicate: Predicate) -> None:
        line = self.locate(row)
        width, first_width = (span.text.count("\t") + 1 for span in (line, self.locate(0)))
        hint = None
        if line.text.startswith("#"):
            hint = "data files cannot have comments"
        elif width == 1 and re.search("[ ,;]", line.text):
            hint = "columns are separated by tabs; commas and semicolons need a name that ends in `.csv`"
        if width not in (predicate.arity, predicate.arity + 1):
            raise wrong_width(width, predicate, line, hint)
        if width != first_width:
            message = f"this row has {plural(width, 'column')}, but the first has {first_width}"
            raise error(message, line, hint or "give a value on every row or on none")

    def unreadable(self, failure: duckdb.Error) -> InputError:
        for _ in self._lines():  # raises a better error if the text cannot be decoded
            pass
        return super().unreadable(failure)


@dataclass(frozen=True)
class InlineRows(RowSource):
    """Rows written in a config or passed as lists. Each decides by its length whether it has a value."""

    rows: Sequence[Sequence[str | None]]
    places: Sequence[Span] | str  # each row's span, or the name of the list

    def __str__(self) -> str:
        return f"the {self.places}" if isinstance(self.places, str) else "the rows in the config"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        arity = predicate.arity
        for place, row in enumerate(self.rows):
            if len(row) not in (arity, arity + 1):
                raise wrong_width(len(row), predicate, self.locate(place))
        *arguments, value = self._register(db, arity + 1, "1")
        return Cells('"#source"', tuple(arguments), value)

    def sheet(self, db: Connection) -> Sheet:
        cells = self._register(db, max(map(len, self.rows), default=1), None)
        fields = (Field(column_name(place), cell, untyped=True) for place, cell in enumerate(cells))
        return Sheet('"#source"', tuple(fields), headed=False)

    def _register(self, db: Connection, width: int, padding: str | None) -> list[str]:
        grid = np.full((len(self.rows), width), padding, object)
        for place, row in enumerate(self.rows):
            grid[place, : len(row)] = row
        db.register("#source", {f"c{place}": column.copy() for place, column in enumerate(grid.T)})
        return [f"c{place}::VARCHAR" for place in range(width)]

    def locate(self, row: int) -> Span | str:
        return f"{self.places}, row {row} (counting from 0)" if isinstance(self.places, str) else self.places[row]
