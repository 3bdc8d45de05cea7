"""A target's examples: those with labels, those to predict, and those to score."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from srlc.compiler.facts.rows import distinct_rows, find_rows, first_repeat, group_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Column, Facts, Table
from srlc.compiler.rlr.formulas import Signature, Target
from srlc.grammar.diagnostics import did_you_mean, error

MAX_UNLISTED = 50_000_000


def read_labels(target: Target, facts: Facts, role: Role) -> Table:
    """A row for each labelled example. Its value is 0 or 1, or the place of its class."""
    table = facts.table(target.key, role)
    if (soft := (table.values != 0) & (table.values != 1)).any():
        atom, value = facts.atom_text(target.key, role, int(soft.argmax())), table.values[soft.argmax()]
        raise error(f"`{atom}` is {value:g} in the {role.noun}, but a label is 1 or 0", target.span)
    if not target.classes:
        return table
    table = table.take(table.values == 1)
    places = find_rows(table.arguments[-1:], _class_codes(target, facts)[None])
    if (places < 0).any():
        text = facts.constants.text(table.arguments[-1, places.argmin()])
        hint = did_you_mean(text, target.classes) or "add it to the list"
        raise error(f"the {role.noun} of `{target.name}` hold the unlisted class `{text}`", target.span, hint)
    if repeat := first_repeat(table.arguments[:-1]):
        atom = facts.constants.atom_text(target.name, table.arguments[:-1, repeat[0]])
        raise error(f"`{atom}` has more than one class in the {role.noun}", target.span)
    return Table(table.arguments[:-1], places.astype(float), table.columns[:-1])


def _class_codes(target: Target, facts: Facts) -> Codes:
    return np.array(list(map(facts.constants.code, target.classes)), np.int32)


def one_hot(target: Target, labels: Table) -> np.ndarray:
    """A column for each class, or the one column of a binary target."""
    return np.eye(target.width)[labels.values.astype(int)] if target.classes else labels.values[:, None]


def as_atoms(target: Target, facts: Facts, examples: Table, values: np.ndarray) -> Table:
    """`values`, which has the shape of `one_hot`, as the target's atoms: with classes, one for each."""
    if not target.classes:
        return replace(examples, values=values[:, 0])
    classes = np.tile(_class_codes(target, facts), len(examples))
    arguments = np.vstack([np.repeat(examples.arguments, target.width, axis=1), classes])
    return Table(arguments, values.ravel(), (*examples.columns, Column("class")))


def with_negatives(labels: Table, candidates: Codes) -> Table:
    """`labels`, and a 0 for each other candidate."""
    others = without(candidates, labels.arguments)
    values = np.append(labels.values, np.zeros(others.shape[1]))
    return Table(np.hstack([labels.arguments, others]), values, labels.columns)


def without(codes: Codes, removed: Codes) -> Codes:
    return codes[:, find_rows(codes, removed) < 0]


def all_combinations(target: Target, facts: Facts, signatures: Mapping[str, Signature]) -> Codes:
    """Every combination of the entities that the facts list where the target's variables, or their types, stand."""
    domains = []
    for place, name in enumerate(target.variables):
        literals = [literal for formula in target.formulas for literal in formula.feature.literals]
        columns = {(target.key, place)}
        columns |= {(lit.key, at) for lit in literals for at, term in enumerate(lit.terms) if str(term) == name}
        typed = {(key, at): kind for key, signature in signatures.items() for at, kind in enumerate(signature.types)}
        kinds = {typed[column] for column in columns if column in typed}
        columns |= {column for column, kind in typed.items() if kind in kinds and column[0] in facts.predicates}
        listed = [facts.table(key, Role.OBSERVED).arguments[at] for key, at in columns]
        entities = group_rows(np.hstack([group_rows(codes[None])[0] for codes in listed]))[0][0]
        domains.append(np.append(entities[entities >= 0], entities[entities < 0][::-1]))  # texts as they were read
    if (size := math.prod(map(len, domains))) > MAX_UNLISTED:
        hint = f"name fewer with a `candidates` line, or list them in `{target.name}_targets`"
        raise error(f"`{target.name}` has {size:,} candidates, which is too many", target.span, hint)
    return np.stack([grid.ravel() for grid in np.meshgrid(*domains, indexing="ij")])


def listed_targets(target: Target, facts: Facts) -> Table | None:
    """The examples of the targets table, which may list each once or once for each class."""
    table = facts.tables.get((target.key, Role.TARGETS))
    if table is None or len(table.arguments) == len(target.variables):
        return table
    examples = distinct_rows(table.arguments[:-1])
    return Table(examples, np.zeros(examples.shape[1]), table.columns[:-1])
