"""Sources to checked, encoded tables."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import duckdb
import numpy as np

from srlc.compiler.facts.rows import first_repeat
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role
from srlc.compiler.facts.sources import Catalog, Cells, RowSource
from srlc.compiler.facts.store import DICTIONARY, Column, Constants, Facts, Table, default_columns
from srlc.compiler.monitor import Resources
from srlc.compiler.sql import Connection, connect
from srlc.grammar.diagnostics import Diagnostic, InputError, error, raise_errors
from srlc.grammar.source import Span

_TEXT, _UNREADABLE = -1, -2  # staged in place of a code
_Part = tuple[RowSource, Table]


def load_facts(predicates: Iterable[Predicate], catalog: Catalog, resources: Resources) -> Facts:
    """Read every table of `catalog`, and raise the first fault of each."""
    by_key = {predicate.key: predicate for predicate in predicates}
    parts: dict[tuple[str, Role], list[_Part]] = {slot: [] for slot in catalog}
    errors: list[Diagnostic] = []
    with connect(resources.threads) as db:
        db.execute(f"CREATE TABLE {DICTIONARY} (code INTEGER, text VARCHAR)")
        for done, ((key, role), sources) in enumerate(catalog.items()):
            resources.monitor.progress("Reading", done / len(catalog))
            try:
                parts[key, role] = [(source, _read(db, source, by_key[key], role)) for source in sources]
            except InputError as failure:
                errors += failure.diagnostics
        constants = Constants(db.execute(f"SELECT text FROM {DICTIONARY} ORDER BY code DESC").fetchnumpy()["text"])
    for key, predicate in by_key.items():
        for roles in ((Role.OBSERVED, Role.TARGETS), (Role.TRUTH,)):
            listed = [(role, *part) for role in roles for part in parts.get((key, role), ())]
            errors += _repeats(listed, predicate, constants)
    raise_errors(errors)
    tables = {slot: _concatenate([table for _, table in parts[slot]], by_key[slot[0]].arity) for slot in parts}
    return Facts(by_key, tables, constants)


def _read(db: Connection, source: RowSource, predicate: Predicate, role: Role) -> Table:
    try:
        cells = source.cells(db, predicate)
        types = cells.types or ("VARCHAR",) * predicate.arity
        db.execute(f'CREATE OR REPLACE TABLE "#staged" AS {_staging_query(cells, types, predicate)}')
    except duckdb.Error as failure:
        raise source.unreadable(failure) from None
    places = range(predicate.arity)
    staged = db.execute(f'SELECT {", ".join(f"code{place}" for place in places)}, value FROM "#staged"').fetchnumpy()
    values = staged.pop("value")
    arguments = np.stack([staged.pop(f"code{place}") for place in places])

    valid = np.isfinite(values) if predicate.real else (values >= 0) & (values <= 1)
    valid &= arguments.min(axis=0) != _UNREADABLE
    if not valid.all():
        row = int(np.argmin(valid))
        source.check_row(row, predicate)
        raise _bad_row(db, cells, predicate, arguments[:, row].tolist(), row, source.locate(row))

    for place in places:
        if (arguments[place] == _TEXT).any():
            found = _look_up(db, f"text{place}")
            arguments[place, found["row"]] = found["code"]
    names = cells.names or [column.name for column in default_columns(predicate.arity)]
    integer = [
        declared.sql == "BIGINT" or (declared.sql == "VARCHAR" and _is_integer(given))
        for declared, given in zip(predicate.types, types, strict=True)
    ]
    return Table(arguments, values, tuple(map(Column, names, integer)))


def _is_integer(sql_type: str) -> bool:
    return sql_type.endswith(("INT", "INTEGER"))


def _staging_query(cells: Cells, types: Sequence[str], predicate: Predicate) -> str:
    """For each argument, its code if it is its own code, and otherwise its canonical text."""
    raw = [f"{cell} AS cell{place}" for place, cell in enumerate(cells.arguments)]
    numbers, staged = [], []
    for place, (given, declared) in enumerate(zip(types, predicate.types, strict=True)):
        cell, number = f"cell{place}", f"number{place}"
        plain = _plain_number_test(cell, number, given, declared)
        numbers.append(f"try_cast({cell} AS INTEGER) AS {number}")
        staged.append(f"CASE WHEN {plain} THEN NULL ELSE {_canonical_text(cell, given, declared)} END AS text{place}")
        respelled = f"try_cast(text{place} AS INTEGER)"
        staged.append(
            f"CASE WHEN text{place} IS NULL THEN CASE WHEN {plain} THEN {number} ELSE {_UNREADABLE} END "
            f"WHEN {respelled} >= 0 AND {respelled}::VARCHAR = text{place} THEN {respelled} "
            f"ELSE {_TEXT} END AS code{place}"
        )
    return (
        f"SELECT {', '.join(staged)}, coalesce(try_cast(given AS DOUBLE), 'nan') AS value FROM ("
        f"SELECT *, {', '.join(numbers)} FROM (SELECT {', '.join(raw)}, {cells.value} AS given FROM {cells.table}))"
    )


def _plain_number_test(cell: str, number: str, given: str, declared: ArgumentType) -> str:
    if declared.sql == "DOUBLE":
        return "false"
    return f"{number} >= 0" if _is_integer(given) else f"{number} >= 0 AND {number}::VARCHAR = {cell}::VARCHAR"


def _canonical_text(cell: str, given: str, declared: ArgumentType) -> str:
    """SQL for `ArgumentType.canonical`."""
    text = f"{cell}::VARCHAR"
    if declared.sql == "DOUBLE":
        return f"CASE WHEN isfinite(try_cast({text} AS DOUBLE)) THEN try_cast({text} AS DOUBLE)::VARCHAR END"
    if given.startswith(("FLOAT", "DOUBLE", "DECIMAL")):  # pandas turns integer IDs into floats at the first gap
        whole = f"try_cast({cell} AS HUGEINT)"
        text = f"CASE WHEN {whole} = {cell} THEN {whole}::VARCHAR WHEN isfinite({cell}) THEN {text} END"
    if declared.sql == "BIGINT":
        return f"CASE WHEN regexp_full_match({text}, ' *[+-]?[0-9]+ *') THEN try_cast({text} AS BIGINT)::VARCHAR END"
    return text


def _look_up(db: Connection, column: str) -> dict[str, np.ndarray]:
    """The codes of a staged column's texts, adding new ones to the dictionary."""
    pending = f'(SELECT rowid AS row, {column} AS text FROM "#staged" WHERE {column.replace("text", "code")} = {_TEXT})'
    db.execute(f"""
        INSERT INTO {DICTIONARY}
        SELECT -(SELECT count(*) FROM {DICTIONARY}) - row_number() OVER (ORDER BY first_row), text
        FROM (SELECT text, min(row) AS first_row FROM {pending} GROUP BY text) ANTI JOIN {DICTIONARY} USING (text)""")
    return db.execute(f"SELECT row, code FROM {pending} JOIN {DICTIONARY} USING (text)").fetchnumpy()


def _bad_row(
    db: Connection, cells: Cells, predicate: Predicate, codes: list[int], row: int, where: Span | str
) -> InputError:
    texts = ", ".join(f"({cell})::VARCHAR" for cell in (*cells.arguments, cells.value))
    *arguments, value = db.execute(f"SELECT {texts} FROM {cells.table} LIMIT 1 OFFSET {row}").fetchall()[0]
    header = "this table takes no header row" if row == 0 and not cells.names else None
    if _UNREADABLE in codes:
        place = codes.index(_UNREADABLE)
        argument = f"argument {place + 1} of `{predicate.name}`"
        if arguments[place] in (None, "nan"):
            return error(f"{argument} is missing", where)
        return error(f"{argument} has the type {predicate.types[place]}, but is `{arguments[place]}`", where, header)
    if value is None:
        return error(f"the value of `{predicate.name}` is missing", where, "give it a value, or leave the row out")
    wanted = "a finite number" if predicate.real else "a number from 0 to 1"
    hint = f"`{predicate.name}` takes {predicate.arity} column(s) of arguments, so the last column is its value"
    return error(f"the value `{value}` is not {wanted}", where, header if value.isalpha() and header else hint)


def _repeats(
    parts: list[tuple[Role, RowSource, Table]], predicate: Predicate, constants: Constants
) -> list[Diagnostic]:
    if not parts:
        return []
    arguments = np.hstack([table.arguments for _, _, table in parts])
    if (rows := first_repeat(arguments)) is None:
        return []
    starts = np.cumsum([0, *(len(table) for _, _, table in parts)])
    found = [int(np.searchsorted(starts, row, side="right")) - 1 for row in rows]
    (role, here), (first_role, there) = (
        (parts[part][0], parts[part][1].locate(row - int(starts[part]))) for part, row in zip(found, rows, strict=True)
    )
    atom = constants.atom_text(predicate.name, arguments[:, rows[0]])
    if role is first_role:
        return [Diagnostic(f"`{atom}` is listed twice in the {role.noun}", here, f"it is first at {there}")]
    return [Diagnostic(f"`{atom}` is both observed and a target", here, f"it is observed at {there}")]


def _concatenate(tables: list[Table], arity: int) -> Table:
    if len(tables) <= 1:
        return tables[0] if tables else Table.empty(arity)
    columns = tuple(
        Column(same[0].name, all(column.integer for column in same))
        for same in zip(*(table.columns for table in tables), strict=True)
    )
    return Table(np.hstack([t.arguments for t in tables]), np.concatenate([t.values for t in tables]), columns)
