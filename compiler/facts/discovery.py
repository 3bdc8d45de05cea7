"""Finding each predicate's tables in DATA, by name."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from srlc.compiler.facts.schema import Predicate, Role, predicate_key
from srlc.compiler.facts.sources import Catalog, Frame, InlineRows, RowSource, TextFile
from srlc.compiler.monitor import Monitor
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, error, raise_errors, warning

Data: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A folder, or tables by name: DataFrames, Arrow tables, lists of rows or paths."""

TABLE_SUFFIXES = (".txt",)


def named_tables(data: Data) -> list[tuple[str, RowSource]]:
    """Everything in DATA that could be a table, whether or not the model uses it."""
    if isinstance(data, Mapping):
        return [(str(name), _source_of(str(name), table)) for name, table in data.items()]
    if not isinstance(data, str | os.PathLike):
        hint = 'name each table, as in {"Knows": knows, "Trusts_targets": pairs}'
        raise error(f"the data must be a path or a dict of tables, not a {type(data).__name__}", hint=hint)
    folder = Path(data)
    try:
        paths = sorted(folder.iterdir())
    except OSError as failure:
        raise error(f"cannot read the data folder `{folder}`: {failure.strerror}") from None
    visible = [path for path in paths if not path.name.startswith(".")]
    return [(path.stem, TextFile(path)) for path in visible if path.suffix.lower() in TABLE_SUFFIXES]


def _source_of(name: str, table: Any) -> RowSource:
    if isinstance(table, str | os.PathLike):
        return TextFile(Path(table))
    if isinstance(table, list | tuple):
        rows = [row if isinstance(row, list | tuple) else [row] for row in table]
        return InlineRows([[None if cell is None else str(cell) for cell in row] for row in rows], f"table `{name}`")
    return Frame(table.to_frame() if hasattr(table, "to_frame") else table, name)


def table_slots(predicates: Iterable[Predicate]) -> dict[str, tuple[str, Role]]:
    """The predicate and role that each table name stands for. A predicate's own name wins over a suffixed one."""
    names = [predicate.name for predicate in predicates]
    suffixed = {f"{name}_{role}": (predicate_key(name), role) for name in names for role in Role}
    return suffixed | {name: (predicate_key(name), Role.OBSERVED) for name in names}


def find_tables(data: Data, predicates: Iterable[Predicate], monitor: Monitor) -> Catalog:
    """Match DATA's tables to predicates. Every predicate needs a table, though it may be empty."""
    predicates = list(predicates)
    slots = table_slots(predicates)
    by_key = {predicate_key(name): slot for name, slot in slots.items()}
    catalog: dict[tuple[str, Role], list[RowSource]] = {}
    unmatched: dict[str, RowSource] = {}
    errors = []
    for name, source in named_tables(data):
        slot = by_key.get(predicate_key(name))
        if slot is None:
            unmatched[name] = source
        elif slot in catalog:
            message = f"{catalog[slot][0]} and {source} both hold the {slot[1].noun} of `{slot[0]}`"
            errors.append(Diagnostic(message, hint="keep one of them"))
        else:
            catalog[slot] = [source]
    for predicate in predicates:
        if not any((predicate.key, role) in catalog for role in Role):
            usual = f"add a table named `{predicate.name}`, `{predicate.name}_obs` or `{predicate.name}_targets`"
            hint = did_you_mean(predicate.name, unmatched) or usual
            errors.append(Diagnostic(f"there is no data for `{predicate.name}`", hint=hint))
    for name, source in unmatched.items():
        if name.casefold() not in ("readme", "license", "licence"):
            monitor.report(warning(f"{source} matches no predicate, and is not read", hint=did_you_mean(name, slots)))
    raise_errors(errors)
    return catalog
