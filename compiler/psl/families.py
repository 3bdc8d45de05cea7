"""Clauses that differ only in their constants, as one clause over a table of those constants."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from srlc.compiler.facts.store import Constants
from srlc.compiler.joins.query import Relation, Scan
from srlc.compiler.psl.rules import Conjunction, Rule
from srlc.grammar.syntax import Constant, Variable

SMALLEST_FAMILY = 12  # fewer rules do as well with a join each, which their constants narrow
RELATIVE = "#relative"  # the variable that holds a place in `Member.relatives`


@dataclass(frozen=True)
class Member:
    """A clause to ground. One that stands for `relatives` has variables for their constants, bound by `table`."""

    number: int
    rule: Rule
    violation: Conjunction
    relatives: tuple[Member, ...] = ()
    table: Scan | None = None


def fold_families(members: Iterable[Member], constants: Constants) -> Iterator[Member]:
    families: dict[object, list[Member]] = {}
    for member in members:
        violation = member.violation
        pattern = tuple(
            (atom.predicate, *(None if isinstance(term, Constant) else term for term in atom.arguments))
            for atom in violation.atoms
        )
        key = pattern, len(violation.positive), violation.tests, member.rule.weight is None
        families.setdefault(key, []).append(member)
    for family in families.values():
        yield from [_folded(family, constants)] if len(family) >= SMALLEST_FAMILY else family


def _folded(family: list[Member], constants: Constants) -> Member:
    first = family[0]
    span = first.rule.syntax.span
    variables: dict[tuple[str, ...], Variable] = {}  # by the constant that each relative has in its place
    atoms = []
    for alike in zip(*(member.violation.atoms for member in family), strict=True):
        terms = []
        for column in zip(*(atom.arguments for atom in alike), strict=True):
            texts = tuple(term.text for term in column if isinstance(term, Constant))
            varies = len(set(texts)) > 1
            terms.append(
                variables.setdefault(texts, Variable(f"#{len(variables)}", span=span)) if varies else column[0]
            )
        atoms.append(replace(alike[0], arguments=tuple(terms)))
    codes = np.array([range(len(family)), *(list(map(constants.code, texts)) for texts in variables)], np.int32)
    table = Scan(Relation("#constants", codes), (Variable(RELATIVE, span=span), *variables.values()), "the constants")
    positives = len(first.violation.positive)
    violation = replace(first.violation, positive=tuple(atoms[:positives]), negative=tuple(atoms[positives:]))
    return Member(first.number, first.rule, violation, tuple(family), table)
