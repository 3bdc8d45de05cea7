"""Finding each predicate's tables in DATA: by name, or as the model declares."""

from __future__ import annotations

import difflib
import os
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from srlc.compiler.facts.computed import Computed
from srlc.compiler.facts.formats import TABLE_SUFFIXES, file_source, object_source, table_suffix
from srlc.compiler.facts.schema import Predicate, Role, predicate_key
from srlc.compiler.facts.sources import Catalog, RowSource
from srlc.compiler.facts.tables import ChosenColumns
from srlc.compiler.memory import usable_memory
from srlc.compiler.monitor import Monitor
from srlc.grammar.declarations import DataDeclaration
from srlc.grammar.diagnostics import Diagnostic, InputError, did_you_mean, error, raise_errors, warning

Data: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""A folder, a `.data` file, a database file or URL, or tables by name: DataFrames, lists of rows or paths."""

Slot: TypeAlias = tuple[str, Role]

UNREAD = "matches no predicate, and is not read"


def is_url(data: object) -> bool:
    """Whether DATA may hold a password, and so must be neither shown nor stored."""
    text = os.fspath(data) if isinstance(data, str | os.PathLike) else ""
    return re.search(r"^[\w+:]{2,}:/|(?i:\bpassword\s*=)", text) is not None


def is_data_file(data: object) -> bool:
    if not isinstance(data, str | os.PathLike) or is_url(data):
        return False
    return Path(data).suffix.lower() == ".data" and not Path(data).is_dir()


def named_tables(data: Data) -> list[tuple[str, RowSource]]:
    """Everything in DATA that could be a table, whether or not the model uses it."""
    if isinstance(data, Mapping):
        return [(str(name), _given_table(str(name), table, data)) for name, table in data.items()]
    if not isinstance(data, str | os.PathLike):
        hint = 'name each table, as in {"Knows": knows, "Trusts_targets": pairs}'
        raise error(f"the data must be a path or a dict of tables, not a {type(data).__name__}", hint=hint)
    if is_url(data):
        from srlc.compiler.facts.postgres import postgres_tables

        return postgres_tables(os.fspath(data))
    path = Path(data)
    try:
        if path.is_file():
            return _tables_of_file(path)
        files = [(file, table_suffix(file)) for file in _visible_files(path)]
    except OSError as failure:
        raise error(f"cannot read the data `{path}`: {failure.strerror}") from None
    return [(file.name[: -len(suffix)], file_source(file)) for file, suffix in files if suffix]


def _visible_files(folder: Path) -> list[Path]:
    return [path for path in sorted(folder.iterdir()) if not path.name.startswith((".", "~$"))]


def _tables_of_file(path: Path) -> list[tuple[str, RowSource]]:
    from srlc.compiler.facts.databases import database_tables

    if suffix := table_suffix(path):  # one wide table can be all of DATA
        return [(path.name[: -len(suffix)], file_source(path))]
    if (tables := database_tables(path)) is None:
        hint = "DATA is a folder of tables, a PSL `.data` file, a DuckDB or SQLite file, or a PostgreSQL URL"
        raise error(f"`{path}` is not a folder or a database", hint=hint)
    return tables


def _given_table(name: str, table: Any, data: Mapping[str, Any]) -> RowSource:
    if not isinstance(table, Computed):
        return object_source(name, table)
    from srlc.compiler.facts.functions import FunctionValues

    domains = []
    for domain in table.over:
        if isinstance(domain, str) and not table_suffix(Path(domain)):
            if domain not in data or isinstance(data[domain], Computed):
                hint = did_you_mean(domain, (str(key) for key in data if not isinstance(data[key], Computed)))
                raise error(f"`{name}` is computed over `{domain}`, which is not a table of the data", hint=hint)
            domains.append(object_source(domain, data[domain]))
        else:
            domains.append(object_source(f"candidates of {name}", domain))
    return FunctionValues(name, table.function, domains)


def table_slots(predicates: Iterable[Predicate]) -> dict[str, Slot]:
    """The predicate and role that each table name stands for. A predicate's own name wins over a suffixed one."""
    names = [predicate.name for predicate in predicates]
    suffixed = {f"{name}_{role}": (predicate_key(name), role) for name in names for role in Role}
    return suffixed | {name: (predicate_key(name), Role.OBSERVED) for name in names}


def find_tables(
    data: Data,
    predicates: Iterable[Predicate],
    monitor: Monitor,
    declarations: Iterable[DataDeclaration] = (),
    optional: Collection[str] = (),
    memory: int | None = None,
) -> Catalog:
    """Match DATA's tables to predicates. All but the `optional` keys need a table, though it may be empty.

    A table that is declared to come from another model is left out: the caller computes it.
    `memory` bounds each query, in bytes.
    """
    predicates, declarations = list(predicates), list(declarations)
    if not isinstance(data, Mapping) and is_data_file(data):
        from srlc.compiler.facts.datafile import read_data_file

        raise_errors(misplaced_declarations(declarations))
        return read_data_file(Path(data)).catalog_for(predicates)
    slots, tables = table_slots(predicates), named_tables(data)
    matcher = _Matcher(slots, tables, memory or usable_memory())
    for declaration in declarations:
        try:
            matcher.declare(declaration)
        except InputError as failure:
            matcher.errors += failure.diagnostics
    unmatched = matcher.match_names()
    if isinstance(data, Mapping):
        domains = [domain for table in data.values() if isinstance(table, Computed) for domain in table.over]
        named = {domain for domain in domains if isinstance(domain, str)}
        unmatched = {name: source for name, source in unmatched.items() if name not in named}
    folder = None if isinstance(data, Mapping) or is_url(data) or not Path(data).is_dir() else Path(data)
    others = list(_other_formats(folder, matcher.by_key, matcher.filled)) if folder else []
    for predicate in predicates:
        if predicate.key not in optional and not any((predicate.key, role) in matcher.filled for role in Role):
            usual = f"add a table named `{predicate.name}`, `{predicate.name}_obs` or `{predicate.name}_targets`"
            hint = did_you_mean(predicate.name, unmatched) or usual
            matcher.errors.append(Diagnostic(f"there is no data for `{predicate.name}`", hint=hint))
    # A database holds much else, and another model may read the rest of a folder.
    expects_others = not (folder or isinstance(data, Mapping)) or any(d.kind == "model" for d in declarations)
    for name, source in unmatched.items():
        is_near = difflib.get_close_matches(predicate_key(name), matcher.by_key, n=1, cutoff=0.8)
        if name.casefold() not in ("readme", "license", "licence") and (is_near or not expects_others):
            others.append(warning(f"{source} {UNREAD}", hint=did_you_mean(name, slots)))
    for diagnostic in others:
        monitor.report(diagnostic)
    raise_errors(matcher.errors)
    return matcher.catalog


def misplaced_declarations(declarations: Iterable[DataDeclaration]) -> Iterable[Diagnostic]:
    """Configs and `.data` files list files for predicates, and have no named tables to choose from."""
    message = "this declaration needs named tables, which a config or `.data` file does not have"
    hint = "give a folder or a database with `--data`"
    return (Diagnostic(message, declaration.span, hint) for declaration in declarations if declaration.kind != "model")


def _other_formats(folder: Path, slots: Mapping[str, Slot], filled: Collection[Slot]) -> Iterator[Diagnostic]:
    for path in _visible_files(folder):
        slot = slots.get(predicate_key(path.name.partition(".")[0]))
        is_project_file = path.suffix.lower() in (".psl", ".rlr", ".json", ".yaml", ".srlc", ".data", ".py", ".md", "")
        if slot and slot not in filled and not table_suffix(path) and not is_project_file:
            yield warning(f"`{path}` is not read", hint=f"save it as one of {', '.join(TABLE_SUFFIXES)}")


class _Matcher:
    def __init__(self, slots: Mapping[str, Slot], tables: list[tuple[str, RowSource]], memory: int) -> None:
        self.slots, self.tables, self.memory = slots, tables, memory
        self.by_key = {predicate_key(name): slot for name, slot in slots.items()}
        self.catalog: dict[Slot, list[RowSource]] = {}
        self.filled: dict[Slot, str] = {}  # and by what
        self.used: set[str] = set()  # keys of the tables that declarations read
        self.errors: list[Diagnostic] = []

    def declare(self, declaration: DataDeclaration) -> None:
        slot = self.by_key.get(predicate_key(declaration.name))
        if slot is None:
            hint = did_you_mean(declaration.name, self.slots)
            raise error(f"`{declaration.name}` is not a predicate of the model", declaration.span, hint)
        if not self._fill(slot, f"the declaration at {declaration.span}") or declaration.kind == "model":
            return
        if declaration.kind == "columns":
            self.catalog[slot] = [ChosenColumns(self._origin(declaration.origin, declaration), declaration)]
            return
        from srlc.compiler.facts.queries import QueryResult, parse_query

        query = parse_query(declaration)
        only_own = query.own - {predicate_key(name) for name, _ in self.tables}
        names = (name for name in query.tables if predicate_key(name) not in only_own)
        origins = {name.lower(): self._origin(name, declaration) for name in names}
        self.catalog[slot] = [QueryResult(declaration, query, origins, self.memory)]

    def _origin(self, name: str, declaration: DataDeclaration) -> RowSource:
        found = [source for known, source in self.tables if predicate_key(known) == predicate_key(name)]
        if not found:
            names = [known for known, _ in self.tables]
            hint = did_you_mean(name, names) or f"its tables are {', '.join(names[:20]) or 'none'}"
            raise error(f"the data has no table `{name}`", declaration.span, hint)
        if len(found) > 1:
            raise error(f"{found[0]} and {found[1]} are both named `{name}`", declaration.span, "keep one of them")
        self.used.add(predicate_key(name))
        return found[0]

    def match_names(self) -> dict[str, RowSource]:
        """Returns the tables that nothing reads."""
        declared, unmatched = set(self.filled), {}
        for name, source in self.tables:
            slot, is_used = self.by_key.get(predicate_key(name)), predicate_key(name) in self.used
            if slot is None and not is_used:
                unmatched[name] = source
            elif slot and not (is_used and slot in declared) and self._fill(slot, str(source)):
                self.catalog[slot] = [source]
        return unmatched

    def _fill(self, slot: Slot, origin: str) -> bool:
        if slot in self.filled:
            message = f"{self.filled[slot]} and {origin} both hold the {slot[1].noun} of `{slot[0]}`"
            self.errors.append(Diagnostic(message, hint="keep one of them"))
            return False
        self.filled[slot] = origin
        return True
