"""Opening DuckDB, and putting users' text into SQL as text."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

Connection = duckdb.DuckDBPyConnection


@contextmanager
def connect(threads: int) -> Iterator[Connection]:
    """A private in-memory database that downloads nothing, prints nothing and leaves no files."""
    settings: dict[str, str | bool | int | float | list[str]] = {
        "threads": threads,
        "autoinstall_known_extensions": False,
        "python_enable_replacements": False,
        "temp_directory": "",
    }
    with duckdb.connect(":memory:", config=settings) as db:
        db.execute("SET enable_progress_bar = false")
        yield db


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: str) -> str:
    return " || chr(0) || ".join("'" + part.replace("'", "''") + "'" for part in text.split("\0"))


def reason(failure: duckdb.Error) -> str:
    """The first line of DuckDB's message, without its class."""
    return str(failure).splitlines()[0].partition("Error: ")[2] or str(failure)
