"""Encoded tables back to the user's constants, as files and DataFrames."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import numpy as np

from srlc.compiler.facts.delimited import FORMULA_START
from srlc.compiler.facts.store import DICTIONARY, Constants, Table, default_columns, text_sql
from srlc.compiler.monitor import Resources
from srlc.compiler.sql import Connection, connect, identifier, literal, reason
from srlc.grammar.diagnostics import error, plural, warning
from srlc.grammar.files import replacing
from srlc.grammar.syntax import quote

if TYPE_CHECKING:
    import pandas as pd

DECIMALS = 9
_OPTIONS = {
    ".txt": "FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false",
    ".csv": "FORMAT csv, HEADER true",
    ".parquet": "FORMAT parquet",
}


def to_frame(table: Table, constants: Constants) -> pd.DataFrame:
    """The arguments, under the names and as the kinds that they came in, then `value`."""
    import pandas as pd

    columns = []
    for column, codes, name in zip(table.columns, table.arguments, _headings(table), strict=True):
        if column.integer and codes.min(initial=0) >= 0:
            columns.append(pd.Series(codes, dtype=np.int64, name=name))
        else:
            texts = pd.Series(constants.decode(codes), dtype=str, name=name)
            columns.append(pd.to_numeric(texts) if column.integer else texts)
    return pd.concat([*columns, pd.Series(table.values, name="value")], axis=1)


def write_tables(tables: Mapping[Path, Table], constants: Constants, resources: Resources) -> None:
    """Write files in the formats of their endings. None replaces an earlier file until all are complete."""
    with ExitStack() as stack:
        db = stack.enter_context(connect(resources.threads))
        constants.register(db)
        for path, table in tables.items():
            if path.suffix == ".txt":
                _refuse_separators(path, table, constants)
            rows = _decoded(db, table, path.suffix)
            if path.suffix == ".csv":
                _report_formulas(db, path, table, resources)
            draft = stack.enter_context(replacing(path))
            try:
                db.execute(f"COPY ({rows}) TO {literal(str(draft))} ({_OPTIONS[path.suffix]}, USE_TMP_FILE false)")
            except duckdb.IOException as failure:
                raise error(f"cannot write `{path}`: {reason(failure).rpartition(': ')[2]}") from None


def _decoded(db: Connection, table: Table, suffix: str) -> str:
    arrays = {f"a{place}": codes for place, codes in enumerate(table.arguments)}
    db.register("#result", {**arrays, "value": table.values.round(DECIMALS), "row": np.arange(len(table))})
    cells, joins = [], []
    for (name, codes), column, heading in zip(arrays.items(), table.columns, _headings(table), strict=True):
        cell, join = text_sql(name, f"{name}_text") if codes.min(initial=0) < 0 else (name, "")
        if suffix == ".parquet":
            fits = (
                not join or not db.execute(f'FROM "#result" {join} WHERE try_cast({cell} AS BIGINT) ISNULL').fetchone()
            )
            cell = f"({cell})::{'BIGINT' if column.integer and fits else 'VARCHAR'}"
        elif suffix == ".csv":
            cell = f"CASE WHEN {_is_formula(cell)} THEN '''' || {cell} ELSE {cell} END" if join else cell
            heading = "'" + heading if re.match(FORMULA_START, heading) else heading
        cells.append(f"{cell} AS {identifier(heading)}")
        joins.append(join)
    order = 'ORDER BY "#result".row' if any(joins) else ""
    return f'SELECT {", ".join(cells)}, "#result".value FROM "#result" {" ".join(joins)} {order}'


def _headings(table: Table) -> list[str]:
    """The arguments' own names, unless one is empty, repeated or `value`."""
    names = [column.name for column in table.columns]
    is_clear = len({"", "value", *map(str.casefold, names)}) == len(names) + 2 and not any(map(str.isdigit, names))
    return names if is_clear else [column.name for column in default_columns(len(names))]


def _is_formula(text: str) -> str:
    """SQL for whether a spreadsheet would run a text. A signed number is only a number."""
    return (
        f"regexp_matches({text}, {literal('^' + FORMULA_START)}) "
        rf"AND NOT regexp_full_match({text}, '[+-][0-9]+(\.[0-9]+)?')"
    )


def _report_formulas(db: Connection, path: Path, table: Table, resources: Resources) -> None:
    used = " OR ".join(f'code IN (SELECT a{place} FROM "#result")' for place in range(len(table.columns)))
    query = f"SELECT count(*), min(text) FROM {DICTIONARY} WHERE {_is_formula('text')} AND ({used})"
    count, example = db.execute(query).fetchall()[0]
    if count:
        message = f"`{path}` has an apostrophe before {plural(count, 'constant')} like {quote(example)}"
        hint = "it stops spreadsheets from running them, and srlc reads past it; for other programs, write Parquet"
        resources.monitor.report(warning(message, hint=hint))


def _refuse_separators(path: Path, table: Table, constants: Constants) -> None:
    used = np.zeros(len(constants.texts), bool)
    used[-1 - table.arguments[table.arguments < 0]] = True
    if re.search("[\t\r\n]", "".join(constants.texts[used])):
        text = next(text for text in constants.texts[used] if re.search("[\t\r\n]", text))
        hint = "CSV and Parquet can hold it: choose one with `--format`"
        raise error(f"cannot write `{path}`: the constant {quote(text)} holds a tab or a line break", hint=hint)
