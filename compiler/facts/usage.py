"""What a model's rules say about its data: which arguments are joined, and which words and constants they use."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from srlc.compiler.facts.schema import predicate_key
from srlc.grammar.syntax import Constant

Argument: TypeAlias = tuple[str, int]  # a predicate's key, and a place
Atom: TypeAlias = tuple[str, Sequence[object]]  # a predicate's name, and terms; a bare text is a variable


@dataclass(frozen=True)
class Usage:
    joins: frozenset[tuple[Argument, Argument]]  # arguments that share a variable in some rule, both ways round
    variables: frozenset[str]
    constants: frozenset[str]

    @classmethod
    def of(cls, rules: Iterable[Iterable[Atom]]) -> Usage:
        joins: set[tuple[Argument, Argument]] = set()
        variables, constants = set(), set()
        for atoms in rules:
            places: dict[str, set[Argument]] = {}
            for predicate, terms in atoms:
                for place, term in enumerate(terms):
                    if isinstance(term, Constant):
                        constants.add(term.text)
                    else:
                        places.setdefault(getattr(term, "name", str(term)), set()).add(
                            (predicate_key(predicate), place)
                        )
            variables |= set(places)
            joins.update((one, other) for same in places.values() for one in same for other in same)
        return cls(frozenset(joins), frozenset(variables), frozenset(constants))

    def meet(self, one: Argument, other: Argument) -> bool:
        return one == other or (one, other) in self.joins
