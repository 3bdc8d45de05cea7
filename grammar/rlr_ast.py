"""RLR statements as they were written."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TypeAlias

from srlc.grammar.syntax import Constant, Node, Variable

Term: TypeAlias = Variable | Constant


@dataclass(frozen=True)
class Atom(Node):
    name: str
    terms: tuple[Term, ...]


@dataclass(frozen=True)
class Condition(Node):
    """An atom, perhaps negated, perhaps set against a value as in `occupation(u) = doctor` or `age(u) >= 30`."""

    atom: Atom
    negated: bool = False
    operator: str | None = None
    value: Term | None = None


@dataclass(frozen=True)
class Different(Node):
    left: Term
    right: Term


Conjunction: TypeAlias = tuple[Condition | Different, ...]


@dataclass(frozen=True)
class Aggregate(Node):
    """`aggregator(body | given)`. `true` has an empty body."""

    aggregator: str
    body: Conjunction
    given: Conjunction = ()


@dataclass(frozen=True)
class Weight(Node):
    """Fixed if it has no name."""

    name: str | None
    index: tuple[Variable, ...] = ()
    value: float | None = None


@dataclass(frozen=True)
class WeightedFormula(Node):
    aggregate: Aggregate
    weight: Weight


@dataclass(frozen=True)
class TargetHead(Node):
    atom: Atom
    classes: tuple[Constant, ...] = ()


@dataclass(frozen=True)
class Signature(Node):
    """A `predicate`, `real` or `hidden` line. Its arguments name types, and `category` is the type after `=`."""

    keyword: str
    atom: Atom
    category: str | None = None


@dataclass(frozen=True)
class Candidates(Node):
    body: Conjunction


@dataclass(frozen=True)
class UnlistedNegatives(Node):
    pass


Statement: TypeAlias = TargetHead | Signature | Candidates | UnlistedNegatives | WeightedFormula
