"""Checked RLR formulas. They compare by content, so that counts can be cached under them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from srlc.compiler.facts.schema import Predicate, predicate_key
from srlc.compiler.joins.query import Term, Test
from srlc.grammar import rlr_ast as ast
from srlc.grammar.declarations import DataDeclaration, Values
from srlc.grammar.diagnostics import Diagnostic
from srlc.grammar.source import Source, Span
from srlc.grammar.syntax import Constant, Variable, number_text

NOWHERE = Source("<generated>", "").whole


def variable(name: str) -> Variable:
    return Variable(name, span=NOWHERE)


def renamed(terms: Iterable[Term], names: Mapping[str, Term]) -> tuple[Term, ...]:
    return tuple(names.get(term.name, term) if isinstance(term, Variable) else term for term in terms)


@dataclass(frozen=True)
class Literal:
    """An atom's value, one minus it, or whether it passes a comparison."""

    name: str
    terms: tuple[Term, ...]
    negated: bool = False
    comparison: tuple[str, float] | None = None
    category: bool = field(default=False, compare=False)  # written `f(x) = v`
    span: Span = field(default=NOWHERE, compare=False, repr=False)

    @cached_property
    def key(self) -> str:
        return predicate_key(self.name)

    @cached_property
    def pattern(self) -> tuple[str | int, ...]:
        """Its constants, and a number for each variable: the same however the variables are named."""
        return tuple(t.text if isinstance(t, Constant) else self.variables.index(t.name) for t in self.terms)

    def __hash__(self) -> int:
        """Plain strings hash much faster than terms, and structure search hashes each literal thousands of times."""
        return hash((self.name, self.variables, self.pattern, self.negated))

    @cached_property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(term.name for term in self.terms if isinstance(term, Variable)))

    def rename(self, names: Mapping[str, Term]) -> Literal:
        return replace(self, terms=renamed(self.terms, names))

    def text(self, variables: Iterable[str] = ()) -> str:
        """`variables` are those of the formula, which a bare constant must not be taken for."""
        last = self.terms[-1]
        if self.category and isinstance(last, Constant):
            bare = re.fullmatch(r"[A-Za-z][A-Za-z0-9_]*", last.text) and last.text not in (*variables, "and", "not")
            atom = f"{self.name}({', '.join(map(str, self.terms[:-1]))})"
            return f"{atom} {'!=' if self.negated else '='} {last.text if bare else last}"
        compared = f" {self.comparison[0]} {number_text(self.comparison[1])}" if self.comparison else ""
        return f"{'!' if self.negated else ''}{self.name}({', '.join(map(str, self.terms))}){compared}"


@dataclass(frozen=True)
class Conjunction:
    literals: tuple[Literal, ...] = ()
    tests: tuple[Test, ...] = ()  # all are `!=`

    @property
    def variables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for literal in self.literals for name in literal.variables))

    def __and__(self, other: Conjunction) -> Conjunction:
        return Conjunction(self.literals + other.literals, self.tests + other.tests)

    def parts(self, variables: Iterable[str]) -> list[str]:
        return [*(literal.text(variables) for literal in self.literals), *map(str, self.tests)]


@dataclass(frozen=True)
class Feature:
    """What a formula counts: one number for each example and each value of `index` and of the hidden atoms."""

    body: Conjunction = Conjunction()
    aggregator: str = "sum"
    given: Conjunction = Conjunction()
    hidden: tuple[Literal, ...] = ()
    index: tuple[str, ...] = ()

    @property
    def literals(self) -> tuple[Literal, ...]:
        return self.body.literals + self.given.literals

    @cached_property
    def predicates(self) -> frozenset[str]:
        return frozenset(literal.key for literal in self.literals)

    @cached_property
    def keys(self) -> tuple[str, ...]:
        """The variables by which counts are kept apart, besides the example."""
        return tuple(dict.fromkeys([*self.index, *(name for atom in self.hidden for name in atom.variables)]))

    def text(self, target_variables: Iterable[str] = ()) -> str:
        variables = (*target_variables, *(self.body & self.given).variables)
        body = " & ".join((self.body & Conjunction(self.hidden)).parts(variables)) or "true"
        given = f" | {' & '.join(self.given.parts(variables))}" if self.aggregator == "mean" else ""
        return body if self.aggregator == "sum" else f"{self.aggregator}({body}{given})"


@dataclass(frozen=True)
class Formula:
    feature: Feature
    weight: str | None  # its name, if it is learned
    fixed: float = 1.0  # what multiplies the feature otherwise
    syntax: ast.WeightedFormula | None = field(default=None, compare=False, repr=False)

    @property
    def span(self) -> Span | None:
        return self.syntax.span if self.syntax else None

    def unknowns(self) -> Iterator[tuple[str, tuple[str, ...]]]:
        """The learned numbers that multiply each count: their names, and the variables that index them."""
        if self.weight:
            yield self.weight, self.feature.index
        for atom in self.feature.hidden:
            yield atom.name, tuple(map(str, atom.terms))

    def text(self, target_variables: Iterable[str] = ()) -> str:
        index = f"[{', '.join(self.feature.index)}]" if self.feature.index else ""
        return f"{self.feature.text(target_variables)}: {self.weight or number_text(self.fixed)}{index}"


@dataclass(frozen=True)
class Target:
    name: str
    variables: tuple[str, ...]
    classes: tuple[str, ...]  # empty for a binary target
    span: Span
    formulas: tuple[Formula, ...] = ()
    candidates: Conjunction | None = None
    unlisted_negative: bool = False
    end: int = 0  # where its last statement ends

    @property
    def key(self) -> str:
        return predicate_key(self.name)

    @property
    def width(self) -> int:
        """How many numbers each weight has."""
        return len(self.classes) or 1

    @property
    def atom(self) -> str:
        return f"{self.name}({', '.join(self.variables)})"


@dataclass(frozen=True)
class Signature:
    """A predicate's argument types, for structure search."""

    name: str
    types: tuple[str, ...]
    categories: frozenset[int] = frozenset()  # the arguments that hold category values


@dataclass(frozen=True)
class FormulaSet:
    targets: tuple[Target, ...]
    predicates: Mapping[str, Predicate]  # those that need data, by key
    signatures: Mapping[str, Signature]
    values: Mapping[str, Values]  # of each weight and hidden feature that has been learned; a class comes last in a key
    data: tuple[DataDeclaration, ...]
    statements: tuple[ast.Statement, ...]
    blocks: tuple[Span, ...]  # the `values` blocks
    warnings: tuple[Diagnostic, ...] = ()
