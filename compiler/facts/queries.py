"""`data Likes = sql "SELECT ..."`. A model is not trusted: its query runs on copies, in a database that is sealed."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import duckdb

from srlc.compiler.facts.schema import Predicate, predicate_key
from srlc.compiler.facts.sources import Cells, Field, RowSource, column_name, reading, wrong_width
from srlc.compiler.facts.tables import SAMPLE_ROWS, cells_of, sheet_of
from srlc.compiler.facts.values import gap_sql, number_sql
from srlc.compiler.memory import size_text
from srlc.compiler.sql import Connection, connect, identifier, reason
from srlc.grammar.declarations import DataDeclaration
from srlc.grammar.diagnostics import InputError, error

_TABLE_FUNCTIONS = ("range", "generate_series", "unnest")


@dataclass(frozen=True)
class ParsedQuery:
    tables: tuple[str, ...]
    own: frozenset[str]  # the keys of those that a WITH defines, which DATA may have too
    columns: tuple[str, ...]
    ordered: bool


def parse_query(declaration: DataDeclaration) -> ParsedQuery:
    """Raises unless it is one SELECT over named tables. Nothing is run."""
    with connect(1) as db:
        parsed = db.execute("SELECT json_serialize_sql(?::VARCHAR)", [declaration.origin]).fetchall()[0][0]
    try:
        tree = json.loads(parsed)
        nodes = list(_nodes(tree))
    except RecursionError:
        raise error("this query is nested too deeply", declaration.span) from None
    if tree["error"] and tree["error_type"] == "parser":
        raise error(f"this query does not parse: {tree['error_message'].splitlines()[0]}", declaration.span)
    if tree["error"] or len(tree["statements"]) != 1 or any(_writes(node) for node in nodes):
        raise error("a model's query must be one `SELECT`", declaration.span)
    own = {predicate_key(entry["key"]) for node in nodes for entry in node.get("cte_map", {}).get("map", ())}
    tables = []
    for node in nodes:
        kind = node.get("type")
        if kind == "TABLE_FUNCTION" and (name := node["function"]["function_name"]) not in _TABLE_FUNCTIONS:
            raise error(f"a model's query cannot call `{name}`", declaration.span, "it sees only the tables of DATA")
        if kind == "BASE_TABLE":
            if node["schema_name"]:
                hint = "name a table without its schema or file ending"
                raise error(f"DATA has no table `{node['schema_name']}.{node['table_name']}`", declaration.span, hint)
            tables.append(node["table_name"])
    columns = [name for node in nodes for name in (*node.get("column_names", ())[-1:], *node.get("using_columns", ()))]
    ordered = any(modifier["type"] == "ORDER_MODIFIER" for modifier in tree["statements"][0]["node"]["modifiers"])
    return ParsedQuery(tuple(tables), frozenset(own), tuple(columns), ordered)


def _writes(node: Mapping[str, Any]) -> bool:
    return str(node.get("type")).startswith(("INSERT", "UPDATE", "DELETE", "MERGE", "COPY"))


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    if isinstance(tree, dict | list):
        for child in tree.values() if isinstance(tree, dict) else tree:
            yield from _nodes(child)


def copy_table(db: Connection, source: RowSource, name: str, mentioned: Sequence[str] = ()) -> dict[str, str]:
    """Make `name` a table of the source's rows. A column of text becomes numbers if all of it is plain numbers or gaps.

    Returns, for each column that is mostly numbers but stays text, a cell that is the reason.
    """
    table = identifier("#" + name)

    def copy(source: RowSource) -> tuple[Field, ...]:
        sheet = source.sheet(db)
        cells = ", ".join(f"{field.sql} AS f{place}" for place, field in enumerate(sheet.fields))
        db.execute(f"CREATE OR REPLACE TABLE {table} AS SELECT {cells} FROM {sheet.table}")
        return sheet.fields

    columns, reasons = [], {}
    for place, field in enumerate(reading(source.laid_out(None, mentioned), copy)):
        heading, cell = field.name or column_name(place), f"f{place}"
        if field.untyped:
            cell, reasons[heading] = _typed(db, table, replace(field, sql=cell))
        columns.append(f"{cell} AS {identifier(heading)}")
    db.execute(f"CREATE VIEW {identifier(name)} AS SELECT {', '.join(columns)} FROM {table}")
    return {heading: cell for heading, cell in reasons.items() if cell}


def _typed(db: Connection, table: str, field: Field) -> tuple[str, str]:
    """SQL for the column, and any cell that keeps it from being numbers."""
    cell = field.sql

    def first(test: str) -> str:
        return "".join(db.execute(f"SELECT {cell} FROM {table} WHERE {test} LIMIT 1").fetchone() or ())

    def exception(test: str) -> str:
        return first(f"CASE WHEN {test} THEN false ELSE NOT {gap_sql(field, True)} END")

    if not first(f"regexp_matches({cell}, '^-?[.0-9]')"):
        return cell, ""
    if not exception(f"try_cast({cell} AS BIGINT)::VARCHAR = {cell}"):
        return f"try_cast({cell} AS BIGINT)", ""
    number, pattern = number_sql(field, cell), r"-?((0|[1-9][0-9]{0,14})([.,][0-9]+)?|\.[0-9]+)([eE][+-][0-9]+)?"
    reason = exception(f"regexp_full_match({cell}, '{pattern}') AND {number} NOTNULL")
    if not reason:
        return f"nullif({number}, 'nan')", ""
    sample = f"(FROM {table} LIMIT {SAMPLE_ROWS})"
    ((mostly_numbers,),) = db.execute(f"SELECT 2 * count({number}) >= count({cell}) FROM {sample}").fetchall()
    return cell, reason if mostly_numbers else ""


@dataclass(frozen=True, eq=False)
class QueryResult(RowSource):
    declaration: DataDeclaration
    query: ParsedQuery
    origins: Mapping[str, RowSource]
    memory: int  # the run's budget, in bytes

    verbatim = False
    declared = True

    def __str__(self) -> str:
        return f"the query for `{self.declaration.name}`"

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        ((threads,),) = db.execute("SELECT current_setting('threads')").fetchall()
        with connect(threads) as sealed:
            reasons: dict[str, str] = {}
            for name, origin in self.origins.items():
                reasons |= copy_table(sealed, origin, name, self.query.columns)
            sealed.execute('DETACH DATABASE IF EXISTS "#data"')
            sealed.execute("SET autoload_known_extensions = false; SET enable_external_access = false")
            try:
                sealed.execute(f"SET memory_limit = '{self.memory // 2}B'")  # the other half is for the result's copy
                sealed.execute("SET lock_configuration = true")
                # The limit covers a table, but not rows that are fetched as they come.
                sealed.execute(f'CREATE TABLE "#result" AS {self.declaration.origin}')
                db.register("#source", sealed.table('"#result"').to_arrow_table())
            except duckdb.OutOfMemoryException:
                message = f"this query needs more than the {size_text(self.memory)} of memory that is allowed"
                raise error(message, self.declaration.span, "narrow its joins, or raise `--memory`") from None
            except duckdb.Error as failure:
                raise self._failed(failure, reasons) from None
        # Without an order, rows would come as the threads deliver them.
        sheet = sheet_of(db, '"#source"' if self.query.ordered else '(FROM "#source" ORDER BY ALL)')
        if len(sheet.fields) not in (predicate.arity, predicate.arity + 1):
            raise wrong_width(len(sheet.fields), predicate, self.declaration.span)
        return cells_of(sheet, sheet.fields, predicate, self.declaration.span)

    def locate(self, row: int) -> str:
        return f"{self.declaration.span}, row {row + 1} of the query's result"

    def files(self) -> list[Path]:
        return [path for origin in self.origins.values() for path in origin.files()]

    def _failed(self, failure: duckdb.Error, reasons: Mapping[str, str]) -> InputError:
        hint = "queries are in DuckDB's SQL, whatever DATA is"
        mentioned = {name.casefold() for name in self.query.columns}
        texts = [
            f"`{name}` is text as it holds `{cell}`" for name, cell in reasons.items() if name.casefold() in mentioned
        ]
        if candidate := re.search(r'Candidate bindings:[ :]*"([^"]*)"', str(failure)):
            hint = f"did you mean `{candidate[1]}`?"
        elif texts and "VARCHAR" in str(failure):
            hint = f"{'; '.join(texts)}; correct that, or use `try_cast`"
        elif "explicit" in str(failure):
            hint = "text columns are typed by what they hold; cast one as in `zip::TEXT` or `day::DATE`"
        return error(f"this query fails: {reason(failure)}", self.declaration.span, hint)
