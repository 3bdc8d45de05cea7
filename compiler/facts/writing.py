"""Encoded tables back to the user's constants, as files and DataFrames."""

from __future__ import annotations

import re
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import duckdb
import numpy as np

from srlc.compiler.facts.store import Constants, Table, text_sql
from srlc.compiler.sql import Connection, connect, literal, reason
from srlc.grammar.diagnostics import error
from srlc.grammar.files import replacing
from srlc.grammar.syntax import quote

if TYPE_CHECKING:
    import pandas as pd

DECIMALS = 9


def to_frame(table: Table, constants: Constants) -> pd.DataFrame:
    """The arguments, under the names and as the kinds that they came in, then `value`."""
    import pandas as pd

    columns = []
    for column, codes in zip(table.columns, table.arguments, strict=True):
        if column.integer and codes.min(initial=0) >= 0:
            columns.append(pd.Series(codes, dtype=np.int64, name=column.name))
        else:
            texts = pd.Series(constants.decode(codes), dtype=str, name=column.name)
            columns.append(pd.to_numeric(texts) if column.integer else texts)
    return pd.concat([*columns, pd.Series(table.values, name="value")], axis=1)


def write_tables(tables: Mapping[Path, Table], constants: Constants, threads: int) -> None:
    """Write tab-separated files. None replaces an earlier file until all are complete."""
    with ExitStack() as stack:
        db = stack.enter_context(connect(threads))
        constants.register(db)
        for path, table in tables.items():
            _refuse_separators(path, table, constants)
            draft = stack.enter_context(replacing(path))
            options = "FORMAT csv, DELIMITER '\t', QUOTE '', ESCAPE '', HEADER false, USE_TMP_FILE false"
            try:
                db.execute(f"COPY ({_decoded(db, table)}) TO {literal(str(draft))} ({options})")
            except duckdb.IOException as failure:
                raise error(f"cannot write `{path}`: {reason(failure).rpartition(': ')[2]}") from None


def _decoded(db: Connection, table: Table) -> str:
    arrays = {f"a{place}": codes for place, codes in enumerate(table.arguments)}
    db.register("#result", {**arrays, "value": table.values.round(DECIMALS), "row": np.arange(len(table))})
    cells, joins = [], []
    for name, codes in arrays.items():
        cell, join = text_sql(name, f"{name}_text") if codes.min(initial=0) < 0 else (name, "")
        cells.append(cell)
        joins.append(join)
    return f'SELECT {", ".join(cells)}, value FROM "#result" {" ".join(joins)} {"ORDER BY row" if any(joins) else ""}'


def _refuse_separators(path: Path, table: Table, constants: Constants) -> None:
    used = np.zeros(len(constants.texts), bool)
    used[-1 - table.arguments[table.arguments < 0]] = True
    if re.search("[\t\r\n]", "".join(constants.texts[used])):
        text = next(text for text in constants.texts[used] if re.search("[\t\r\n]", text))
        raise error(f"cannot write `{path}`: the constant {quote(text)} holds a tab or a line break")
