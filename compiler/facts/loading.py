"""Sources to checked, encoded tables."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from srlc.compiler.facts.headers import heading_words, is_numbered_header, is_second_header
from srlc.compiler.facts.rows import first_repeat
from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.facts.sources import Catalog, TextFile
from srlc.compiler.facts.spellings import reconcile_spellings
from srlc.compiler.facts.staging import NO_HEADER, Part, read_part
from srlc.compiler.facts.store import DICTIONARY, Column, Constants, Facts, Table
from srlc.compiler.facts.tables import SAMPLE_ROWS
from srlc.compiler.facts.usage import Atom, Usage
from srlc.compiler.monitor import Resources
from srlc.compiler.sql import Connection, connect, literal
from srlc.grammar.diagnostics import Diagnostic, InputError, raise_errors, warning

_TOTALS = f"SELECT code FROM {DICTIONARY} WHERE rtrim(lower(text), 's:') IN ('total', 'grand total')"


def load_facts(
    predicates: Iterable[Predicate], catalog: Catalog, resources: Resources, rules: Iterable[Iterable[Atom]] = ()
) -> Facts:
    """Read every table of `catalog`, and raise the first fault of each.

    `rules` are the atoms of each rule or formula. They help to tell headers from facts, and show which columns join.
    """
    by_key, usage = {predicate.key: predicate for predicate in predicates}, Usage.of(rules)
    parts: list[Part] = []
    found: list[Diagnostic] = []
    with connect(resources.threads) as db:
        db.execute(f"CREATE TABLE {DICTIONARY} (code INTEGER, text VARCHAR)")
        for done, ((key, role), sources) in enumerate(catalog.items()):
            resources.monitor.progress("Reading", done / len(catalog))
            try:
                parts += [read_part(db, source.laid_out(by_key[key]), by_key[key], role) for source in sources]
            except InputError as failure:
                found += failure.diagnostics
        if not found:  # the evidence would be incomplete
            parts = _settle_first_rows(db, parts, usage, found)
        constants = Constants(db.execute(f"SELECT text FROM {DICTIONARY} ORDER BY code DESC").fetchnumpy()["text"])
        found += reconcile_spellings(db, parts, usage, constants)
        totals = [code for (code,) in db.execute(_TOTALS).fetchall()]
    by_slot: dict[tuple[str, Role], list[Part]] = {(key, role): [] for key in by_key for role in Role}
    for part in parts:
        by_slot[part.predicate.key, part.role].append(part)
        found += [*part.cells.remarks, *_stray_rows(part, constants, totals)]
    for key in by_key:
        listed, truth = by_slot[key, Role.OBSERVED] + by_slot[key, Role.TARGETS], by_slot[key, Role.TRUTH]
        found += [*_reordered(listed + truth), *_repeats(listed, constants), *_repeats(truth, constants)]
    raise_errors(found)
    for diagnostic in dict.fromkeys(found):
        resources.monitor.report(diagnostic)
    tables = {slot: _concatenate([part.table for part in by_slot[slot]], by_key[slot[0]].arity) for slot in catalog}
    return Facts(by_key, tables, constants)


def _settle_first_rows(db: Connection, parts: list[Part], usage: Usage, found: list[Diagnostic]) -> list[Part]:
    """Add the first rows that are facts. Each one that is settled is evidence about the others."""
    pending = {part: row for part in parts if (row := part.cells.first_row)}
    if not pending:
        return parts
    cells = ", ".join({literal(cell) for row in pending.values() for cell in row.cells})
    known = {text for (text,) in db.execute(f"SELECT text FROM {DICTIONARY} WHERE text IN ({cells})").fetchall()}
    known |= usage.constants
    names = [*usage.variables, *(part.predicate.name for part in parts)]
    names += [name for part in parts if part not in pending for name in part.cells.names]
    settled = list(parts)
    while pending:
        vocabulary = heading_words(names)
        verdicts = {part: row.is_header(known, vocabulary) for part, row in pending.items()}
        if set(verdicts.values()) == {None}:
            verdicts = {part: pending[part].is_header(known, vocabulary, _familiar(part, parts)) for part in pending}
        if set(verdicts.values()) == {None}:
            break
        for part in [part for part in pending if verdicts[part] is False] or [p for p in pending if verdicts[p]]:
            row = pending.pop(part)
            if verdicts[part]:
                names += row.cells
                continue
            if row.title:
                raise row.title
            known.update(row.cells)
            settled.insert(settled.index(part), read_part(db, row.as_fact, part.predicate, part.role))
            if is_numbered_header(row.cells):
                found.append(warning("this row may be a header, but is read as a fact", row.span, row.remedy))
    found += [diagnostic for row in pending.values() for diagnostic in row.undecided().diagnostics]
    return settled


def _familiar(part: Part, parts: Sequence[Part]) -> bool:
    """Whether each of the first rows has a constant that is also in another row or table."""
    sample = part.table.arguments[:, :SAMPLE_ROWS]
    codes, counts = np.unique(part.table.arguments, return_counts=True)
    elsewhere = np.isin(sample, codes[counts > 1])
    for other in parts:
        if other is not part:
            elsewhere |= np.isin(sample, other.table.arguments)
    return bool(sample.size and elsewhere.any(axis=0).all())


def _stray_rows(part: Part, constants: Constants, totals: list[int]) -> Iterator[Diagnostic]:
    """Rows that were read as facts, as their format demands, but are probably none."""
    if len(part.table) < 2:
        return
    if isinstance(part.source, TextFile) and part.cells.value == "1" and part.table.arguments[:, 0].max() < 0:
        first, *others = (list(map(constants.text, row)) for row in part.table.arguments[:, :SAMPLE_ROWS].T)
        if is_second_header(first, others):
            yield warning("this row looks like a header, but is read as a fact", part.locate(0), NO_HEADER)
    if totals and not part.source.verbatim:
        rows = np.flatnonzero(np.isin(part.table.arguments[0], totals))
        if len(rows) == 1 and (part.source.declared or rows[0] == len(part.table) - 1):
            hint = "remove it if it is one"
            yield warning("this row looks like a total, but is read as a fact", part.locate(int(rows[0])), hint)


def _reordered(parts: Sequence[Part]) -> Iterator[Diagnostic]:
    headed = [part for part in parts if part.cells.names and not part.source.declared]
    for part in headed[1:]:
        ours, theirs = ([name.casefold() for name in one.cells.names] for one in (part, headed[0]))
        if ours != theirs and sorted(ours) == sorted(theirs):
            message = f"{part.source} has the columns {', '.join(ours)}, but {headed[0].source} has {', '.join(theirs)}"
            yield Diagnostic(message, hint="arguments count by position, so put the columns in one order")


def _repeats(parts: Sequence[Part], constants: Constants) -> list[Diagnostic]:
    if not parts:
        return []
    arguments = np.hstack([part.table.arguments for part in parts]) if len(parts) > 1 else parts[0].table.arguments
    if (rows := first_repeat(arguments)) is None:
        return []
    starts = np.cumsum([0, *(len(part.table) for part in parts)])
    found = [int(np.searchsorted(starts, row, side="right")) - 1 for row in rows]
    (role, here), (first_role, there) = (
        (parts[part].role, parts[part].locate(row - int(starts[part]))) for part, row in zip(found, rows, strict=True)
    )
    atom = constants.atom_text(parts[0].predicate.name, arguments[:, rows[0]])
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
