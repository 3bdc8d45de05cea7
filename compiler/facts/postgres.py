"""The tables of a PostgreSQL database, through ADBC. Sessions are read-only, and no message shows the password."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from srlc.compiler.facts.databases import DatabaseTable, fetched_sheet
from srlc.compiler.facts.sources import RowSource, Sheet
from srlc.compiler.sql import Connection, identifier
from srlc.grammar.diagnostics import error

_HOST = r"(?:\[[^\]@]*\]|[^:@/?,]*)(?::[0-9]*)?"
_URL = re.compile(
    r"(?i:postgres(?:ql)?(?:\+\w+)?)://(?:(?P<user>[^:@/?]*)(?::[^@/]*)?@)?"
    rf"(?P<place>{_HOST}(?:,{_HOST})*(?:/[^@?]*)?)(?:\?[^@]*)?"
)
_MALFORMED = "the database URL is malformed"
_FORM = "write `postgresql://USER:PASSWORD@HOST:PORT/DATABASE`, with `@ / % &` in a password as `%40 %2F %25 %26`"
_COLUMNS = """
    SELECT n.nspname::text, c.relname::text, a.attname::text, t.typname::text
    FROM pg_catalog.pg_class c
    JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
    JOIN pg_catalog.pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
    JOIN pg_catalog.pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname <> 'pg_catalog'
      AND pg_catalog.pg_table_is_visible(c.oid)
    ORDER BY c.relname, a.attnum"""
# ADBC would hand any other type over as bytes, so the server spells it out.
_ARROW_TYPES = re.compile(r"_?(bool|int[248]|float[48]|text|varchar)|date|timestamp(tz)?")


@dataclass(frozen=True)
class Server:
    shown: str
    url: str = field(repr=False)

    @classmethod
    def at(cls, url: str) -> Server:
        if not re.match(r"(?i)postgres(ql)?(\+\w+)?:", url):
            hint = "a URL starts with `postgresql://`; give DuckDB and SQLite files by their path"
            raise error("DATA looks like a connection string, but not one that srlc reads", hint=hint)
        # libpq quotes the part of a URL that it cannot parse, and would take half of a password for the host.
        match = _URL.fullmatch(url)
        if not match or re.search("%(?![0-9a-fA-F]{2})|%00", url):
            raise error(_MALFORMED, hint=_FORM)
        user = f"{match['user']}@" if match["user"] else ""
        return cls(f"postgresql://{user}{match['place']}", "postgresql:" + url.partition(":")[2])

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        try:
            from adbc_driver_postgresql import dbapi
        except ImportError:
            hint = "install srlc with its `postgres` extra, or run `pip install adbc-driver-postgresql`"
            raise error("reading PostgreSQL needs the ADBC driver", hint=hint) from None
        try:
            with dbapi.connect(self.url, autocommit=True) as connection, connection.cursor() as cursor:
                cursor.execute("SET default_transaction_read_only = on")
                yield cursor
            return
        except (dbapi.Error, OSError) as failure:
            cause = str(failure).splitlines()[0].rpartition("[libpq] ")[2]
        # Raised out here, so that the driver's exception is not even attached.
        if re.search("URI|percent|spaces", cause):
            raise error(_MALFORMED, hint=_FORM)
        raise error(f"cannot read `{self.shown}`: {cause}")


def postgres_tables(url: str) -> list[tuple[str, RowSource]]:
    """The tables and views on the search path."""
    server = Server.at(url)
    with server.cursor() as cursor:
        cursor.execute(_COLUMNS)
        listed = cursor.fetchall()
    tables: dict[tuple[str, str], dict[str, str]] = {}
    for schema, table, column, kind in listed:
        tables.setdefault((schema, table), {})[column] = kind
    return [
        (name, PostgresTable(server.shown, name, server, schema, types)) for (schema, name), types in tables.items()
    ]


@dataclass(frozen=True, eq=False)
class PostgresTable(DatabaseTable):
    server: Server
    schema: str
    types: dict[str, str]  # by column

    def sheet(self, db: Connection) -> Sheet:
        return fetched_sheet(db, self._rows, {name for name, kind in self.types.items() if kind == "numeric"})

    @cached_property
    def _rows(self) -> Any:
        cells = []
        for name, kind in self.types.items():
            cell = f"trim_scale({identifier(name)})" if kind == "numeric" else identifier(name)
            cells.append(cell if _ARROW_TYPES.fullmatch(kind) else f"{cell}::text AS {identifier(name)}")
        with self.server.cursor() as cursor:
            cursor.execute(f"SELECT {', '.join(cells)} FROM {identifier(self.schema)}.{identifier(self.name)}")
            return cursor.fetch_arrow_table()
