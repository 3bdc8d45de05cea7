"""Checked rules: what is left of PSL once names are resolved and every rule is in one of two normal forms."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from srlc.compiler.facts.schema import Predicate
from srlc.compiler.joins.query import Test
from srlc.grammar import psl_ast as ast
from srlc.grammar.declarations import DataDeclaration, Values
from srlc.grammar.diagnostics import Diagnostic
from srlc.grammar.syntax import Variable


@dataclass(frozen=True)
class Conjunction:
    """All `positive` atoms, no `negative` atom, and all tests."""

    positive: tuple[ast.Atom, ...] = ()
    negative: tuple[ast.Atom, ...] = ()
    tests: tuple[Test, ...] = ()

    @property
    def atoms(self) -> tuple[ast.Atom, ...]:
        return self.positive + self.negative

    def __and__(self, other: Conjunction) -> Conjunction:
        pairs = (self.positive + other.positive, self.negative + other.negative)
        positive, negative = (tuple(dict.fromkeys(atoms)) for atoms in pairs)
        return Conjunction(positive, negative, tuple(dict.fromkeys(self.tests + other.tests)))

    def __str__(self) -> str:
        return " & ".join([*map(str, self.positive), *(f"!{atom}" for atom in self.negative), *map(str, self.tests)])


@dataclass(frozen=True)
class Clause:
    """A logical rule, as the conjunction that violates it: its distance is `1 - Σ_positive (1 - v) - Σ_negative v`."""

    violation: Conjunction

    @property
    def atoms(self) -> tuple[ast.Atom, ...]:
        return self.violation.atoms

    def __str__(self) -> str:
        distance = [" + ".join(map(str, self.violation.positive)), *map(str, self.violation.negative)]
        if len(self.violation.positive) > 1:
            distance.append(str(len(self.violation.positive) - 1))
        return f"{' - '.join(distance)} <= 0{_where(self.violation.tests)}"


@dataclass(frozen=True)
class Summand:
    """`scale`, times or over each factor that depends on a `|V|`, times the atom if there is one."""

    scale: float
    factors: tuple[tuple[str, ast.Expression], ...] = ()
    atom: ast.Atom | None = None

    def __str__(self) -> str:
        factors = "".join(f" {operator} {factor}" for operator, factor in self.factors)
        return f"{self.scale:g}{factors}{f' * {self.atom}' if self.atom else ''}"


@dataclass(frozen=True)
class Linear:
    """An arithmetic rule, as `Σ summands <= 0` or `= 0`. A summed variable passes any one of its filter's options."""

    summands: tuple[Summand, ...]
    equality: bool
    tests: tuple[Test, ...]
    filters: tuple[tuple[str, tuple[Conjunction, ...]], ...]

    @property
    def atoms(self) -> tuple[ast.Atom, ...]:
        return tuple(dict.fromkeys(summand.atom for summand in self.summands if summand.atom))

    def __str__(self) -> str:
        filters = "".join(f" {{{name}: {' | '.join(map(str, options))}}}" for name, options in self.filters)
        total = " + ".join(map(str, self.summands)).replace("+ -", "- ")
        return f"{total} {'=' if self.equality else '<='} 0{_where(self.tests)}{filters}"


def _where(tests: tuple[Test, ...]) -> str:
    return f" where {' & '.join(map(str, tests))}" if tests else ""


def variable_names(atoms: Iterable[ast.Atom]) -> tuple[str, ...]:
    """The ordinary variables of some atoms, in order of appearance."""
    return tuple(dict.fromkeys(term.name for atom in atoms for term in atom.arguments if isinstance(term, Variable)))


def summed_names(atom: ast.Atom) -> tuple[str, ...]:
    return tuple(term.name for term in atom.arguments if isinstance(term, ast.Summed))


@dataclass(frozen=True)
class Weight:
    """One weight, or with `arity` above 0 a family of them, shared by all rules that name it."""

    name: str | None
    value: float
    arity: int = 0
    learned: Values | None = None  # members that have left `value`


@dataclass(frozen=True)
class Rule:
    syntax: ast.Rule
    form: Clause | Linear
    weight: int | None  # a place in `RuleSet.weights`; None if the rule is hard

    @property
    def variables(self) -> tuple[str, ...]:
        """Their values identify a grounding."""
        return variable_names(self.form.atoms)

    @property
    def kind(self) -> str:
        return "hard" if self.weight is None else "squared" if self.syntax.squared else "linear"


@dataclass(frozen=True)
class RuleSet:
    rules: tuple[Rule, ...]
    weights: tuple[Weight, ...]
    predicates: Mapping[str, Predicate]  # by key
    data: tuple[DataDeclaration, ...]
    warnings: tuple[Diagnostic, ...]
