"""Atoms that can be looked up, observed and added, without any of them changing its number."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Collection, Mapping

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Column, Constants, Facts, Table
from srlc.compiler.joins.query import Relation, Scan
from srlc.compiler.psl.atoms import UNLISTED, Atoms, variable_ranges
from srlc.compiler.psl.lookup import Bindings, Lookup
from srlc.grammar.source import Source
from srlc.grammar.syntax import Variable
from srlc.runtime.field import Indices

Edits = Mapping[str, Table]  # by predicate key, the atoms' new values; NaN makes a target
_NOWHERE = Source("", "").whole


def whole_scan(relation: Relation, names: Collection[str]) -> Scan:
    return Scan(relation, tuple(Variable(name, span=_NOWHERE) for name in names), relation.name)


class EditableAtoms(Atoms):
    """A target's number is its variable, so after an edit the variables need not be consecutive."""

    def __init__(self, facts: Facts, open_predicates: Collection[str]) -> None:
        super().__init__(facts, open_predicates)
        self.lookup = Lookup(facts.constants)
        self._is_target = np.arange(len(self.values)) < self.variable_count
        self._numbers = {}  # of each table's rows
        for key, relation in self._listed.items():
            split = np.split(relation.payload["atom"], [len(facts.table(key, Role.TARGETS))])
            self._numbers[key, Role.TARGETS], self._numbers[key, Role.OBSERVED] = split

    def is_target(self, numbers: Indices) -> NDArray[np.bool_]:
        return self._is_target[numbers]

    def listed(self, key: str) -> Relation:
        return self._listed[key]

    @property
    def variables(self) -> dict[str, Indices]:
        """The numbers of the rows of each targets table, in the order of the solver's variables."""
        return {key: self._numbers[key, Role.TARGETS] for key in variable_ranges(self.facts)}

    def find(self, key: str, codes: Codes) -> Indices:
        """The numbers of some atoms, or `UNLISTED`."""
        names = list(map(str, range(len(codes))))
        return self.lookup.find(Bindings.of(names, codes), whole_scan(self._listed[key], names), "atom", UNLISTED)

    def text(self, number: int) -> str:
        """The atom with this number."""
        relation = next(relation for relation in self._listed.values() if number in relation.payload["atom"])
        row = np.argmax(relation.payload["atom"] == number)
        return self.facts.constants.atom_text(relation.name, relation.arguments[:, row])

    def edited(self, edits: Edits, constants: Constants) -> EditableAtoms:
        """`constants` extends the dictionary by any new ones in `edits`."""
        new = copy.copy(self)
        new.lookup, new._listed, new._numbers = self.lookup.having(constants), dict(self._listed), dict(self._numbers)
        new._above = {slot: relation for slot, relation in self._above.items() if slot[0] not in edits}
        numbers = {key: self.find(key, table.arguments) for key, table in edits.items()}
        room = sum(int((found == UNLISTED).sum()) for found in numbers.values())
        new.values, new._is_target = np.pad(self.values, (0, room)), np.pad(self._is_target, (0, room))
        tables, count = dict(self.facts.tables), len(self.values) - 1
        for key, table in edits.items():
            own, targets = numbers[key], np.isnan(table.values)
            added = own == UNLISTED
            moved = added.any() or (self.is_target(own) != targets).any()
            if added.any():
                own[added] = np.arange(count, count := count + int(added.sum()))
                new._append(key, table.arguments[:, added], own[added])
            new.values[own], new._is_target[own] = np.nan_to_num(table.values), targets
            if targets.any():
                new.open |= {key}
            for role in (Role.OBSERVED, Role.TARGETS) if key in new.open else (Role.OBSERVED,):
                if moved:
                    tables[key, role] = new._relisted(key, role, table.arguments)
                elif role is Role.OBSERVED:
                    values = new.values[new._numbers[key, role]]
                    tables[key, role] = dataclasses.replace(self.facts.table(key, role), values=values)
        new.facts = Facts(self.facts.predicates, tables, constants)
        return new

    def _append(self, key: str, codes: Codes, numbers: Indices) -> None:
        old = self._listed[key]
        payload = {"atom": np.append(old.payload["atom"], numbers)}
        self._listed[key] = Relation(old.name, np.hstack([old.arguments, codes]), payload)

    def _relisted(self, key: str, role: Role, edited: Codes) -> Table:
        relation = self._listed[key]
        kept = self.is_target(relation.payload["atom"]) == (role is Role.TARGETS)
        numbers = self._numbers[key, role] = relation.payload["atom"][kept]
        columns = (
            Column(column.name, column.integer and bool(codes.min() >= 0))
            for column, codes in zip(self.facts.table(key, role).columns, edited, strict=True)
        )
        return Table(relation.arguments.compress(kept, axis=1), self.values[numbers], tuple(columns))
