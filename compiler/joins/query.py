"""The query core that both languages lower to: a conjunction of atoms and term tests."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, TypeAlias

from srlc.grammar.syntax import Constant, Variable

if TYPE_CHECKING:  # checking a model needs no arrays, and starts faster without them
    import numpy as np

    from srlc.compiler.facts.store import Codes

Term: TypeAlias = Variable | Constant


@dataclass(frozen=True, eq=False)
class Relation:
    """Rows that a query can join: a predicate's atoms, or anything derived from them."""

    name: str
    arguments: Codes  # (arity, n)
    payload: Mapping[str, np.ndarray] = field(default_factory=dict)  # further columns, such as values

    def __len__(self) -> int:
        return self.arguments.shape[1]

    def take(self, rows: slice | np.ndarray, name: str | None = None) -> Relation:
        payload = {column: values[rows] for column, values in self.payload.items()}
        return Relation(name or self.name, self.arguments[:, rows].copy(), payload)


@dataclass(frozen=True, eq=False)
class Scan:
    """An atom: a relation, and the term that each of its arguments must match."""

    relation: Relation
    terms: tuple[Term, ...]
    label: str  # the atom as the user wrote it

    @property
    def variables(self) -> dict[str, int]:
        """Each variable, and the first argument that holds it."""
        places: dict[str, int] = {}
        for place, term in enumerate(self.terms):
            if isinstance(term, Variable):
                places.setdefault(term.name, place)
        return places


@dataclass(frozen=True)
class Test:
    """`left = right` or `left < right`, or the opposite. `order` is the SQL type by which `<` compares."""

    operator: str
    left: Term
    right: Term
    holds: bool = True
    order: str = "VARCHAR"

    @property
    def variables(self) -> set[str]:
        return {term.name for term in (self.left, self.right) if isinstance(term, Variable)}

    def __str__(self) -> str:
        if self.operator == "=":
            return f"{self.left} {'==' if self.holds else '!='} {self.right}"
        return f"{'' if self.holds else '!'}({self.left} % {self.right})"


@dataclass(frozen=True)
class Query:
    """The bindings that match all `required` atoms, pass all tests and match no `absent` atom.

    The required atoms bind every variable. `optional` ones are looked up, and their payload is NULL where unlisted.
    """

    required: tuple[Scan, ...]
    optional: tuple[Scan, ...] = ()
    absent: tuple[Scan, ...] = ()
    tests: tuple[Test, ...] = ()
