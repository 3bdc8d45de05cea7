"""Sources with named columns, and which of their columns a predicate gets."""

from __future__ import annotations

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from srlc.compiler.facts.schema import Predicate
from srlc.compiler.facts.sources import Cells, Field, RowSource, Sheet, file_literal, wrong_width
from srlc.compiler.facts.values import gap_sql, is_number, value_sql
from srlc.compiler.sql import Connection, identifier, reason
from srlc.grammar.declarations import DataDeclaration
from srlc.grammar.diagnostics import InputError, did_you_mean, error, plural
from srlc.grammar.source import Span
from srlc.grammar.syntax import quote

SAMPLE_ROWS = 200
_ROW_LABELS = re.compile(r"|Unnamed: 0|__index_level_0__")  # what pandas and R call the index that they write


def sheet_of(db: Connection, table: str) -> Sheet:
    """A table that DuckDB knows the columns of."""
    found = db.sql(f"FROM {table}")
    pairs = zip(found.columns, found.types, strict=True)
    return Sheet(table, tuple(Field(name, identifier(name), str(sql_type)) for name, sql_type in pairs))


def declaration_text(predicate: str, table: str, columns: Sequence[str]) -> str:
    """A declaration as one would write it, for hints."""
    table, *columns = (word if re.fullmatch(r"\w+", word) else quote(word) for word in (table, *columns))
    return f"`data {predicate} = {table}({', '.join(columns)})`"


def cells_of(sheet: Sheet, fields: Sequence[Field], predicate: Predicate, where: Span | str) -> Cells:
    """The arguments, then the value if there is one more field."""
    arguments, value = fields[: predicate.arity], fields[-1] if len(fields) > predicate.arity else None
    for field in fields:
        if field.type.endswith("]") or field.type.startswith(("STRUCT", "MAP", "UNION")):
            hint = "give each constant a row of its own; a `data ... = sql` declaration can `unnest` a list"
            raise error(f"the column `{field.name}` holds {field.type}, not single constants or values", where, hint)
    return Cells(
        sheet.table,
        tuple(field.sql for field in arguments),
        value_sql(value) if value else "1",
        tuple(field.type for field in arguments),
        tuple(field.name for field in arguments) if sheet.headed else (),
        uncleaned=tuple(field.uncleaned or field.sql for field in arguments),
        written_value=value.sql if value else None,
    )


class Tabular(RowSource):
    """Columns count by position, except that one headed `value` is the value, and row labels are left out."""

    verbatim = False

    @abstractmethod
    def sheet(self, db: Connection) -> Sheet: ...

    @abstractmethod
    def heading(self) -> tuple[str, Span | str]:
        """The table's name in DATA, and the place to show for a fault of its columns."""

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        sheet, (name, where) = self.sheet(db), self.heading()
        fields, arity = list(sheet.fields), predicate.arity

        def choose(among: Sequence[Field]) -> str:
            columns = [field.name if sheet.headed else str(sheet.fields.index(field) + 1) for field in among]
            return declaration_text(name if name.isidentifier() else predicate.name, name, columns)

        if sheet.headed and _ROW_LABELS.fullmatch(fields[0].name) and len(fields) > arity:
            if len(fields) > arity + 1 or not _may_be_values(_sample(db, sheet, fields[-1]), predicate):
                fields = fields[1:]
            elif _sample(db, sheet, fields[0])[:2] == ["0", "1"] and fields[-1].name.casefold() != "value":
                hint = f"name it if it holds an argument; otherwise declare {choose(fields[1:])}"
                raise error("the first column has no heading, and may only number the rows", where, hint)
        if len(fields) not in (arity, arity + 1):
            hint = f"its columns are {', '.join(field.name for field in fields)}" if sheet.headed else ""
            if len(fields) > arity:
                hint = f"choose columns in the model, as in {choose(fields[:arity])}{hint and '; '}{hint}"
            raise wrong_width(len(fields), predicate, where, hint or None)
        values = [field for field in fields if field.name.casefold() == "value"]
        if values and len(fields) > arity and values[0] is not fields[-1]:
            named, last = (_may_be_values(_sample(db, sheet, field), predicate) for field in (values[0], fields[-1]))
            if named or not last:
                fields.sort(key=lambda field: field is values[0])
        elif len(fields) == arity and (
            stray := _stray_values(db, sheet, values[0] if values else fields[-1], predicate)
        ):
            message = f"`{predicate.name}` takes {plural(arity, 'argument')}, but there are {arity - 1} and `{stray}`"
            hint = f"add the missing column, or name the index that holds it; if `{stray}` is an argument, declare "
            raise error(message, where, hint + choose(fields))
        return cells_of(sheet, fields, predicate, where)


def _sample(db: Connection, sheet: Sheet, field: Field) -> list[str]:
    query = f"SELECT coalesce(({field.sql})::VARCHAR, '') FROM {sheet.table} LIMIT {SAMPLE_ROWS}"
    return [cell for (cell,) in db.execute(query).fetchall()]


def _may_be_values(cells: Sequence[str], predicate: Predicate) -> bool:
    unit = r"(?i)0?[.,][0-9]+|[01]([.,]0*)?|.*[0-9] ?%|.*[0-9]e[-+]?[0-9]+|true|false|yes|no"
    return all(re.fullmatch(unit, cell) or (predicate.real and is_number(cell)) for cell in cells)


def _stray_values(db: Connection, sheet: Sheet, field: Field, predicate: Predicate) -> str | None:
    """The name of a column that stands in an argument's place, but by its heading or type holds values."""
    is_named = field.name.casefold() == "value"
    if not is_named and (field.type not in ("FLOAT", "DOUBLE") or predicate.types[-1].sql == "DOUBLE"):
        return None
    cells = _sample(db, sheet, field)
    has_fractions = any(re.fullmatch(r"0?[.,][0-9]*[1-9][0-9]*", cell) for cell in cells)
    return field.name if has_fractions and (is_named or _may_be_values(cells, replace(predicate, real=False))) else None


@dataclass(frozen=True, eq=False)
class Frame(Tabular):
    """A pandas, Polars or Arrow table."""

    frame: Any
    name: str

    def __str__(self) -> str:
        return f"the table `{self.name}`"

    def sheet(self, db: Connection) -> Sheet:
        try:
            db.register("#source", self.frame)
        except (duckdb.InvalidInputException, TypeError) as failure:
            if isinstance(failure, duckdb.Error) and hasattr(self.frame, "columns"):
                raise self.unreadable(failure) from None
            hint = "pass a pandas, Polars or Arrow table, a list of rows, or a path"
            raise error(f"`{self.name}` is a {type(self.frame).__name__}, not a table", hint=hint) from None
        return sheet_of(db, '"#source"')

    def unreadable(self, failure: duckdb.Error) -> InputError:
        hint = "convert that column with `astype(str)`" if "Data type" in str(failure) else None
        return error(f"cannot read {self}: {reason(failure)}", hint=hint)

    def heading(self) -> tuple[str, Span | str]:
        return self.name, f"table `{self.name}`"

    def locate(self, row: int) -> str:
        return f"table `{self.name}`, row {row} (counting from 0)"


@dataclass(frozen=True)
class ParquetFile(Tabular):
    path: Path

    def __str__(self) -> str:
        return f"`{self.path}`"

    def sheet(self, db: Connection) -> Sheet:
        sheet = sheet_of(db, f"read_parquet({file_literal(self.path)}, hive_partitioning = false)")
        return replace(sheet, fields=tuple(field for field in sheet.fields if not _ROW_LABELS.fullmatch(field.name)))

    def heading(self) -> tuple[str, Span | str]:
        return self.path.stem, str(self.path)

    def locate(self, row: int) -> str:
        return f"{self.path}, row {row + 1}"


@dataclass(frozen=True)
class ChosenColumns(RowSource):
    """`data Action = movies(movie, action)`. A row with a gap states no fact, and equal rows state one."""

    origin: RowSource
    declaration: DataDeclaration

    verbatim = False
    declared = True

    def __str__(self) -> str:
        return str(self.origin)

    def laid_out(self, predicate: Predicate | None, mentioned: Sequence[str] = ()) -> RowSource:
        return replace(self, origin=self.origin.laid_out(None, self.declaration.columns))

    def tolerant(self) -> RowSource | None:
        slower = self.origin.tolerant()
        return replace(self, origin=slower) if slower else None

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        columns, where = self.declaration.columns, self.declaration.span
        if len(columns) not in (predicate.arity, predicate.arity + 1):
            raise wrong_width(len(columns), predicate, where)
        sheet = self.origin.sheet(db)
        fields = [self._field(sheet, column) for column in columns]
        gaps = (gap_sql(field, place == predicate.arity) for place, field in enumerate(fields))
        return replace(cells_of(sheet, fields, predicate, where), gap=" OR ".join(gaps))

    def _field(self, sheet: Sheet, column: str) -> Field:
        named = [field for field in sheet.fields if field.name.casefold() == column.casefold()]
        if len(named) > 1:
            raise error(f"{self} has {len(named)} columns named `{column}`", self.declaration.span, "rename one")
        if named:
            return named[0]
        if column.isdecimal() and len(column) < 9 and 1 <= int(column) <= len(sheet.fields):
            return sheet.fields[int(column) - 1]
        names = [field.name for field in sheet.fields]
        usual = f"its columns are {', '.join(names)}" if sheet.headed else f"number them from 1 to {len(names)}"
        hint = (did_you_mean(column, names) if sheet.headed else None) or usual
        raise error(f"{self} has no column `{column}`", self.declaration.span, hint)

    def locate(self, row: int) -> Span | str:
        return self.origin.locate(row)

    def files(self) -> list[Path]:
        return self.origin.files()

    def unreadable(self, failure: duckdb.Error) -> InputError:
        return self.origin.unreadable(failure)
