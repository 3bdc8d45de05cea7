"""Numbering a problem's atoms, and offering them to the join planner."""

from __future__ import annotations

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.rows import distinct_rows, find_rows
from srlc.compiler.facts.schema import Role, predicate_key
from srlc.compiler.facts.store import Facts
from srlc.compiler.joins.query import Relation, Scan
from srlc.grammar import psl_ast as ast
from srlc.grammar.syntax import Constant, Variable
from srlc.runtime.field import Indices

UNLISTED = -1


def variable_ranges(facts: Facts) -> dict[str, range]:
    """The solver's variables are the targets, predicate by predicate, in the order of their tables."""
    ranges, start = {}, 0
    for key in facts.predicates:
        if (key, Role.TARGETS) in facts.tables:
            ranges[key] = range(start, start := start + len(facts.tables[key, Role.TARGETS]))
    return ranges


class Atoms:
    """Targets are numbered first, as the solver's variables, and observations after them."""

    def __init__(self, facts: Facts, open_predicates: Collection[str]) -> None:
        self.facts = facts
        self.open = frozenset(open_predicates)
        variables = variable_ranges(facts)
        self.variable_count = start = sum(map(len, variables.values()))
        self._listed: dict[str, Relation] = {}
        self._above: dict[tuple[str, float], Relation] = {}
        self._paired: dict[tuple[Relation, Relation, tuple[int, ...]], Relation] = {}
        self._certain = set()
        values = [np.zeros(start)]
        for key, predicate in facts.predicates.items():
            targets, observed = facts.table(key, Role.TARGETS), facts.table(key, Role.OBSERVED)
            own = variables.get(key, range(0))
            numbers = np.r_[own.start : own.stop, start : start + len(observed)].astype(np.int32)
            arguments = np.hstack([targets.arguments, observed.arguments]) if own else observed.arguments
            self._listed[key] = Relation(predicate.name, arguments, {"atom": numbers})
            if not own and (observed.values == 1).all():
                self._certain.add(key)
            values.append(observed.values)
            start += len(observed)
        self.values = np.concatenate([*values, [0.0]])  # 0 for targets and, in the last place, for UNLISTED

    def is_open(self, atom: ast.Atom) -> bool:
        return predicate_key(atom.predicate) in self.open

    def is_certain(self, atom: ast.Atom) -> bool:
        """Every listed atom of its predicate is observed to be 1."""
        return predicate_key(atom.predicate) in self._certain

    def is_target(self, numbers: Indices) -> NDArray[np.bool_]:
        return numbers.view(np.uint32) < self.variable_count

    def scan(self, atom: ast.Atom, above: float | None = None) -> Scan:
        """The listed atoms or, with `above`, only targets and observations over that value. Sums range freely."""
        key = predicate_key(atom.predicate)
        relation = self._listed[key]
        if above is not None:
            if (key, above) not in self._above:
                numbers = relation.payload["atom"]
                keep = self.is_target(numbers) | (self.values[numbers] > above)
                self._above[key, above] = relation if keep.all() else relation.take(keep, f"{relation.name} > 0")
            relation = self._above[key, above]
        terms = (Variable(t.name, span=t.span) if isinstance(t, ast.Summed) else t for t in atom.arguments)
        return Scan(relation, tuple(terms), str(atom))

    def paired(self, scan: Scan, other: Scan) -> Scan:
        """`scan` with a column `other`: the number of the atom of `other` that has its variables, or UNLISTED."""
        places = tuple(map(scan.terms.index, other.terms))
        key = own, listed, _ = scan.relation, other.relation, places
        if key not in self._paired:
            rows = find_rows(own.arguments[list(places)], listed.arguments)
            numbers = np.append(listed.payload["atom"], np.int32(UNLISTED))[rows]
            self._paired[key] = Relation(
                f"{own.name} with {listed.name}", own.arguments, {**own.payload, "other": numbers}
            )
        return Scan(self._paired[key], scan.terms, scan.label)

    def project(self, atom: ast.Atom, names: Collection[str]) -> Scan:
        """The distinct values that some of an atom's variables take among the listed atoms with its constants."""
        scan = self.scan(atom)
        matches = np.ones(len(scan.relation), bool)
        kept = {}
        for place, term in enumerate(scan.terms):
            if isinstance(term, Constant):
                matches &= scan.relation.arguments[place] == self.facts.constants.code(term.text)
            elif term.name in names:
                kept[place] = term
        arguments = scan.relation.arguments[list(kept)]
        arguments = distinct_rows(arguments if matches.all() else arguments.compress(matches, axis=1))
        return Scan(Relation(f"distinct {', '.join(names)} of {atom}", arguments), tuple(kept.values()), scan.label)
