"""One source's rows to codes and values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from srlc.compiler.facts.rows import Places, row_keys
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role
from srlc.compiler.facts.sources import Cells, RowSource, reading
from srlc.compiler.facts.store import DICTIONARY, Column, Table, default_columns
from srlc.compiler.facts.values import is_gap, is_number, may_be_grouped
from srlc.compiler.sql import Connection
from srlc.grammar.diagnostics import InputError, error
from srlc.grammar.source import Span

_TEXT, _UNREADABLE = -1, -2  # staged in place of a code
NO_HEADER = "PSL's format has no header row: remove it, or use a `.csv` file, or a `.tsv` in a data folder"
_ROUNDING = 1e-6  # a computed value, such as a cosine, may lie this far outside [0, 1]


@dataclass(frozen=True, eq=False)
class Part:
    """What one source gives to a predicate's table."""

    predicate: Predicate
    role: Role
    source: RowSource
    cells: Cells
    table: Table
    rows: Places | None = None  # of the source, if some are left out

    def locate(self, row: int) -> Span | str:
        return self.source.locate(row if self.rows is None else int(self.rows[row]))

    def holds_numbers(self, place: int) -> bool:
        """Whether an argument came as numbers, which have no leading zeros to keep."""
        return bool(self.cells.types) and (_is_integer(self.cells.types[place]) or _is_float(self.cells.types[place]))


def read_part(db: Connection, source: RowSource, predicate: Predicate, role: Role) -> Part:
    """Raises the source's first fault. New constants are added to `DICTIONARY`."""
    return reading(source, lambda source: _read(db, source, predicate, role))


def _read(db: Connection, source: RowSource, predicate: Predicate, role: Role) -> Part:
    cells = source.cells(db, predicate)
    if role is Role.TARGETS and not source.verbatim and cells.value != "1":  # a value to infer may well be blank
        written = cells.written_value or cells.value
        value = f"CASE WHEN ({written}) IS NULL THEN '1' ELSE ({cells.value})::VARCHAR END"
        cells = replace(cells, value=value, written_value=written)
    types = cells.types or ("VARCHAR",) * predicate.arity
    db.execute(f'CREATE OR REPLACE TABLE "#staged" AS {_staging_query(cells, types, predicate)}')
    places = range(predicate.arity)
    staged = db.execute("SELECT COLUMNS('code|value|gap') FROM \"#staged\"").fetchnumpy()
    values = staged.pop("value")
    arguments = np.stack([staged.pop(f"code{place}") for place in places])

    valid = np.isfinite(values) if predicate.real else (values >= -_ROUNDING) & (values <= 1 + _ROUNDING)
    valid &= arguments.min(axis=0) != _UNREADABLE
    if cells.gap:
        valid |= staged["gap"]
    if not valid.all():
        row = int(np.argmin(valid))
        source.check_row(row, predicate)
        raise _bad_row(db, source, cells, predicate, arguments[:, row].tolist(), row)

    values = values if predicate.real else values.clip(0, 1)
    for place in places:
        if (arguments[place] == _TEXT).any():
            found = _look_up(db, place)
            arguments[place, found["row"]] = found["code"]
    names = cells.names or [column.name for column in default_columns(predicate.arity)]
    integer = [
        declared.sql == "BIGINT" or (declared.sql == "VARCHAR" and _is_integer(given))
        for declared, given in zip(predicate.types, types, strict=True)
    ]
    part = Part(predicate, role, source, cells, Table(arguments, values, tuple(map(Column, names, integer))))
    return _distinct_facts(part, np.flatnonzero(~staged["gap"])) if cells.gap else part


def _distinct_facts(part: Part, rows: Places) -> Part:
    """Of equal rows, the first. An atom with two different values stays twice, and is reported."""
    table = part.table.take(rows)
    _, first, group = np.unique(row_keys(table.arguments), return_index=True, return_inverse=True)
    keep = table.values != table.values[first][group]
    keep[first] = True
    return replace(part, table=table.take(keep), rows=rows[keep])


def _is_integer(sql_type: str) -> bool:
    return sql_type.endswith(("INT", "INTEGER"))


def _is_float(sql_type: str) -> bool:
    return sql_type.startswith(("FLOAT", "DOUBLE", "DECIMAL"))


def _staging_query(cells: Cells, types: Sequence[str], predicate: Predicate) -> str:
    """For each argument, its code if it is its own code, and otherwise its canonical text.

    Most IDs are plain numbers, so all other work is behind a test for that. Each step is a subquery, to run once.
    """
    parsed, numbers, texts, staged = [], [], [], []
    for place, (given, declared) in enumerate(zip(types, predicate.types, strict=True)):
        cell, quick = f"({cells.arguments[place]})", f"({(cells.uncleaned or cells.arguments)[place]})"
        guess, number, text = (f'"#{name}{place}"' for name in ("guess", "number", "text"))
        is_text = given == "VARCHAR"
        may_be_plain = declared.sql != "DOUBLE" and (is_text or _is_integer(given))
        parsed.append(f"{_parsed(quick, is_text) if may_be_plain else 'NULL::INTEGER'} AS {guess}")
        numbers.append(f"{_if_spelled(guess, quick) if is_text else guess} AS {number}")
        texts.append(f"CASE WHEN {number} IS NULL THEN {_canonical_text(cell, given, declared)} END AS {text}")
        other = f"CASE WHEN {text} IS NULL THEN {_UNREADABLE} ELSE {_TEXT} END"
        staged.append(f"coalesce({number}, {_if_spelled(_parsed(text, True), text)}, {other}) AS code{place}")
        staged.append(f"{text} AS text{place}")
    staged.append(f"coalesce(try_cast({cells.value} AS DOUBLE), 'nan') AS value")
    if cells.gap:
        staged.append(f"{cells.gap} AS gap")
    table = cells.table
    for added in (parsed, numbers, texts):
        table = f"(SELECT *, {', '.join(added)} FROM {table})"
    return f"SELECT {', '.join(staged)} FROM {table}"


def _parsed(cell: str, is_text: bool) -> str:
    """A cast that fails is slow, so text must start with a digit."""
    test = f"ascii({cell}) BETWEEN 48 AND 57" if is_text else f"{cell} >= 0"
    return f"CASE WHEN {test} THEN try_cast({cell} AS INTEGER) END"


def _if_spelled(number: str, text: str) -> str:
    return f"CASE WHEN ({number})::VARCHAR = {text} THEN {number} END"


def _canonical_text(cell: str, given: str, declared: ArgumentType) -> str:
    """SQL for `ArgumentType.canonical`."""
    text = f"{cell}::VARCHAR"
    if declared.sql == "DOUBLE":
        return f"CASE WHEN isfinite(try_cast({text} AS DOUBLE)) THEN try_cast({text} AS DOUBLE)::VARCHAR END"
    if _is_float(given):  # pandas turns integer IDs into floats at the first gap
        whole = f"try_cast({cell} AS HUGEINT)"
        text = f"CASE WHEN {whole} = {cell} THEN {whole}::VARCHAR WHEN isfinite({cell}) THEN {text} END"
    if declared.sql == "BIGINT":
        pattern = r" *[+-]?[0-9]+(\.0*)? *"
        return f"CASE WHEN regexp_full_match({text}, '{pattern}') THEN try_cast({text} AS BIGINT)::VARCHAR END"
    return text


def _look_up(db: Connection, place: int) -> dict[str, np.ndarray]:
    """The codes of a staged column's texts, adding new ones to the dictionary."""
    pending = f'(SELECT rowid AS row, text{place} AS text FROM "#staged" WHERE code{place} = {_TEXT})'
    db.execute(f"""
        INSERT INTO {DICTIONARY}
        SELECT -(SELECT count(*) FROM {DICTIONARY}) - row_number() OVER (ORDER BY first_row), text
        FROM (SELECT text, min(row) AS first_row FROM {pending} GROUP BY text) ANTI JOIN {DICTIONARY} USING (text)""")
    db.execute(f'CREATE OR REPLACE TABLE "#found" AS SELECT row, code FROM {pending} JOIN {DICTIONARY} USING (text)')
    return db.execute('FROM "#found"').fetchnumpy()


def _bad_row(
    db: Connection, source: RowSource, cells: Cells, predicate: Predicate, codes: list[int], row: int
) -> InputError:
    texts = ", ".join(f"({cell})::VARCHAR" for cell in (*cells.arguments, cells.written_value or cells.value))
    *arguments, value = db.execute(f"SELECT {texts} FROM {cells.table} LIMIT 1 OFFSET {row}").fetchall()[0]
    where = source.locate(row)
    if not isinstance(where, Span):  # so the row is not shown
        where += f": {', '.join(map(str, [*arguments, value] if cells.value != '1' else arguments))}"
    header = NO_HEADER if row == 0 and source.verbatim else None
    if _UNREADABLE in codes:
        place = codes.index(_UNREADABLE)
        argument = f"argument {place + 1} of `{predicate.name}`"
        if arguments[place] in (None, "nan"):
            return error(f"{argument} is missing", where, "fill it in, or leave the row out")
        return error(f"{argument} has the type {predicate.types[place]}, but is `{arguments[place]}`", where, header)
    if value is None:
        return error(f"the value of `{predicate.name}` is missing", where, "give it a value, or leave the row out")
    if predicate.real and may_be_grouped(value):
        hint = "write numbers without separators between thousands, and fractions with a point throughout"
        return error(f"the value `{value}` could be a fraction or thousands", where, hint)
    wanted = "a finite number" if predicate.real else "a number from 0 to 1"
    hint = f"`{predicate.name}` takes {predicate.arity} column(s) of arguments, so the last column is its value"
    if not (source.verbatim or source.declared or is_number(value) or is_gap(value)):
        hint += f"; to leave a column out, declare `data {predicate.name} = TABLE(COLUMN, ...)`"
    is_word = value.isalpha() and not is_gap(value)
    return error(f"the value `{value}` is not {wanted}", where, header if is_word and header else hint)
