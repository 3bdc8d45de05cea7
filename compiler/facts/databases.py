"""The tables of DuckDB and SQLite files, which are only ever opened for reading."""

from __future__ import annotations

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import duckdb

from srlc.compiler.facts.sources import RowSource, Sheet
from srlc.compiler.facts.tables import Tabular, sheet_of
from srlc.compiler.sql import Connection, connect, identifier, literal, reason
from srlc.grammar.diagnostics import error
from srlc.grammar.source import Span


@dataclass(frozen=True, eq=False)
class DatabaseTable(Tabular):
    database: Path | str  # as it may be shown
    name: str

    def __str__(self) -> str:
        return f"the table `{self.name}` of `{self.database}`"

    def heading(self) -> tuple[str, Span | str]:
        return self.name, f"{self.database}, table `{self.name}`"

    def locate(self, row: int) -> str:
        return f"{self.database}, table `{self.name}`, row {row + 1}"

    def files(self) -> list[Path]:
        return [self.database] if isinstance(self.database, Path) else []


def fetched_sheet(db: Connection, rows: Any, untyped: set[str]) -> Sheet:
    """An Arrow table that came from another database. Its `untyped` columns are text that may hold numbers."""
    db.register("#source", rows)
    sheet = sheet_of(db, '"#source"')
    return replace(sheet, fields=tuple(replace(field, untyped=field.name in untyped) for field in sheet.fields))


def database_tables(path: Path) -> list[tuple[str, RowSource]] | None:
    """The tables and views of a database file, or None for any other file. Both kinds are often named `.db`."""
    with path.open("rb") as file:
        magic = file.read(16)
    if magic == b"SQLite format 3\0":
        with _sqlite(path) as connection:
            query = "SELECT name FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"
            return [(name, SqliteTable(path, name)) for (name,) in sorted(connection.execute(query))]
    if magic[8:12] == b"DUCK":
        with connect(1) as db:
            _attach(db, path)
            query = "SELECT table_name FROM information_schema.tables WHERE (table_catalog, table_schema) = (?, 'main')"
            return [(name, DuckTable(path, name)) for (name,) in sorted(db.execute(query, ["#data"]).fetchall())]
    return None


def _attach(db: Connection, path: Path) -> None:
    try:
        db.execute(f'ATTACH IF NOT EXISTS {literal(str(path.absolute()))} AS "#data" (TYPE duckdb, READ_ONLY)')
    except duckdb.Error as failure:
        hint = "close the connection that has it open" if re.search("lock|conflict", str(failure)) else None
        raise error(f"cannot open `{path}`: {reason(failure)}", hint=hint) from None


class DuckTable(DatabaseTable):
    def sheet(self, db: Connection) -> Sheet:
        _attach(db, Path(self.database))
        return sheet_of(db, f'"#data".main.{identifier(self.name)}')


@contextmanager
def _sqlite(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro", uri=True)) as connection:
            yield connection
    except sqlite3.Error as failure:
        raise error(f"cannot read `{path}`: {failure}") from None


class SqliteTable(DatabaseTable):
    def sheet(self, db: Connection) -> Sheet:
        return fetched_sheet(db, *self._rows)

    @cached_property
    def _rows(self) -> tuple[Any, set[str]]:
        """Each cell has a type of its own in SQLite, so a column's type is found from what it holds."""
        import pyarrow as pa

        table = identifier(self.name)
        with _sqlite(Path(self.database)) as connection:
            names = [column[0] for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
            kinds = ", ".join(f"group_concat(DISTINCT nullif(typeof({identifier(name)}), 'null'))" for name in names)
            held = connection.execute(f"SELECT {kinds} FROM {table}").fetchone()
            types = [{"integer": pa.int64(), "real": pa.float64()}.get(kind, pa.string()) for kind in held]
            schema = pa.schema(zip(names, types, strict=True))
            cells = (identifier(field.name) if field.type != pa.string() else _text(field.name) for field in schema)
            cursor, batches = connection.execute(f"SELECT {', '.join(cells)} FROM {table}"), []
            while rows := cursor.fetchmany(100_000):
                batches.append(pa.record_batch(list(zip(*rows, strict=True)), schema))
        return pa.Table.from_batches(batches, schema), {field.name for field in schema if field.type == pa.string()}


def _text(column: str) -> str:
    cell = identifier(column)
    whole = f"typeof({cell}) = 'real' AND {cell} = CAST({cell} AS INTEGER)"
    return (
        f"CASE WHEN typeof({cell}) = 'blob' THEN lower(hex({cell})) "
        f"WHEN {whole} THEN CAST(CAST({cell} AS INTEGER) AS TEXT) ELSE CAST({cell} AS TEXT) END"
    )
