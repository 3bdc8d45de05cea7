"""A feature's counts over some examples."""

from __future__ import annotations

import functools
import operator
from collections import ChainMap
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from srlc.compiler.facts.rows import find_rows, group_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Facts, Table
from srlc.compiler.joins.engine import open_engine
from srlc.compiler.joins.planner import Planner
from srlc.compiler.joins.query import Test
from srlc.compiler.rlr.elimination import Eliminator
from srlc.compiler.rlr.factors import Factor, Rows, Weighted
from srlc.compiler.rlr.formulas import Conjunction, Feature, Literal, renamed
from srlc.grammar.syntax import Constant, Variable
from srlc.runtime.field import Floats

MAX_EXPANSIONS = 4
_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    "!=": operator.ne,
    ">=": operator.ge,
    ">": operator.gt,
}


@dataclass(frozen=True, eq=False)
class Counts:
    """The counts that are not 0: each has an example's number, and a code for each of `Feature.keys`."""

    examples: Codes
    keys: Codes
    values: Floats

    @classmethod
    def of(cls, examples: np.ndarray, keys: Codes, values: Floats) -> Counts:
        kept = np.flatnonzero(values)
        return cls(examples[kept].astype(np.int32, copy=False), keys[:, kept], values[kept])

    @classmethod
    def concatenate(cls, parts: Sequence[Counts]) -> Counts:
        return cls(*(np.hstack([getattr(part, name) for part in parts]) for name in ("examples", "keys", "values")))

    def scaled(self, factors: Floats, aggregator: str) -> Counts:
        """As if each example had its factor times as many groundings."""
        each = factors[self.examples]
        if aggregator == "log":
            return replace(self, values=np.copysign(np.log1p(np.expm1(np.abs(self.values)) * each), self.values))
        return replace(self, values=self.values * each ** {"sqrt": 0.5, "exists": 0, "max": 0}.get(aggregator, 1))

    def dense(self, size: int) -> Floats:
        """Each example's total."""
        return np.bincount(self.examples, self.values, size).astype(float, copy=False)


class Counter:
    """Counts features over one set of facts, and keeps the partial sums for later features."""

    def __init__(self, facts: Facts) -> None:
        self.facts = facts
        self.labels: dict[str, Table] = {}  # in place of the targets' tables; negating a label counts its listed 0s
        self._planner = Planner(facts.constants)
        self._cache: dict[Any, Weighted] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy works its partial sums out again."""
        return Counter, (self.facts,), {"labels": self.labels}

    @contextmanager
    def session(self, max_rows: float, statements: list[str] | None = None) -> Iterator[Session]:
        """See `Eliminator` for the arguments."""
        with ExitStack() as stack:
            engine = functools.cache(lambda: stack.enter_context(open_engine(self.facts.constants)))
            cache = self._cache if statements is None else {}
            eliminator = Eliminator(self._planner, engine, cache, max_rows, statements=statements)
            yield Session(self.facts, self.labels, eliminator)


@dataclass(frozen=True)
class Session:
    """A counter with an open connection."""

    facts: Facts
    labels: Mapping[str, Table]
    eliminator: Eliminator

    def seeing(self, key: str, labels: Table) -> Session:
        """The same, with only these labels of one target visible. What it works out is forgotten with it."""
        cache: MutableMapping[Any, Weighted] = ChainMap({}, self.eliminator.cache)
        return Session(self.facts, {**self.labels, key: labels}, replace(self.eliminator, cache=cache))

    def count(self, feature: Feature, examples: Factor) -> Counts:
        """`examples` has a 1 for each example, under the target's variables."""
        whole, kind = feature.body & feature.given, feature.aggregator
        if kind == "max":
            return self._largest(whole, feature.keys, examples)
        counts = self._total(whole, feature.keys, examples, as_flags=kind == "exists")
        if kind == "mean":
            shared = tuple(name for name in feature.index if name in feature.given.variables)
            sizes = self._total(feature.given, shared, examples)
            keys = counts.keys[[feature.keys.index(name) for name in shared]]
            rows = find_rows(np.vstack([counts.examples, keys]), np.vstack([sizes.examples, sizes.keys]))
            return Counts.of(counts.examples, counts.keys, counts.values / np.append(sizes.values, np.inf)[rows])
        if kind == "sum":
            return counts
        # Real values can make a sum negative, so `log` and `sqrt` are extended as odd functions.
        shrink = {"log": np.log1p, "sqrt": np.sqrt, "exists": np.sign}[kind]
        return replace(counts, values=np.copysign(shrink(np.abs(counts.values)), counts.values))

    def answers(self, conjunction: Conjunction, variables: tuple[str, ...]) -> Codes:
        """The values of `variables` for which some grounding is not 0."""
        factors = [self.factor(literal, as_flags=True) for literal in conjunction.literals]
        table = self.eliminator.contract(
            *self.eliminator.reduce(factors, list(conjunction.tests), variables), variables
        )
        return group_rows(table.table.nonzero.arguments)[0]

    def _total(self, whole: Conjunction, keys: tuple[str, ...], examples: Factor, as_flags: bool = False) -> Counts:
        eliminator = replace(self.eliminator, examples=examples)
        parts = []
        for sign, part in self._expand(whole, examples.variables, keys, MAX_EXPANSIONS):
            factors = [self.factor(literal, as_flags) for literal in part.literals]
            counts = _finish(eliminator, *eliminator.reduce(factors, list(part.tests), examples.variables + keys), keys)
            parts.append(counts if sign > 0 else replace(counts, values=-counts.values))
        if len(parts) == 1:
            return parts[0]
        terms = Counts.concatenate(parts)
        distinct, place = group_rows(np.vstack([terms.examples, terms.keys]))
        sums, sizes = np.bincount(place, terms.values), np.bincount(place, np.abs(terms.values))
        return Counts.of(distinct[0], distinct[1:], np.where(np.abs(sums) > 1e-13 * sizes, sums, 0.0))

    def _largest(self, whole: Conjunction, keys: tuple[str, ...], examples: Factor) -> Counts:
        eliminator = replace(self.eliminator, examples=examples, maximise=True)
        factors, tests = [self.factor(literal, compact=True) for literal in whole.literals], list(whole.tests)
        if all(factor.table.values.min(initial=0) >= 0 for factor in factors):  # or a product may reverse the order
            factors, tests = eliminator.reduce(factors, tests, examples.variables + keys)
        return _finish(eliminator, factors, tests, keys)

    def _expand(
        self, whole: Conjunction, own: tuple[str, ...], keys: tuple[str, ...], budget: int
    ) -> Iterator[tuple[int, Conjunction]]:
        """Signed conjunctions with the same sum, without the negations and tests that would force a join.

        `φ & u != v` is `φ` less `φ` with `u` for `v`, and `φ & !r` is `φ` less `φ & r`.
        """
        scopes = [own, *(literal.variables for literal in whole.literals if not self._is_complement(literal))]
        parts: list[Test | Literal] = [*whole.tests, *filter(self._is_complement, whole.literals)]
        for part in parts if budget else ():
            names = set(part.variables)
            if any(names.issubset(scope) for scope in scopes):
                continue
            if isinstance(part, Literal):
                rest = replace(whole, literals=_without(whole.literals, part))
                overlap = rest & Conjunction((replace(part, negated=False),))
            elif summed := sorted(names.difference(own, keys)):
                rest = replace(whole, tests=_without(whole.tests, part))
                same = {summed[0]: part.right if str(part.left) == summed[0] else part.left}
                sides = (renamed((test.left, test.right), same) for test in rest.tests)
                tests = (Test("=", left, right, holds=False) for left, right in sides)
                overlap = Conjunction(tuple(literal.rename(same) for literal in rest.literals), tuple(tests))
            else:
                continue
            yield from self._expand(rest, own, keys, budget - 1)
            yield from ((-sign, term) for sign, term in self._expand(overlap, own, keys, budget - 1))
            return
        yield 1, whole

    def _is_complement(self, literal: Literal) -> bool:
        return literal.negated and literal.key not in self.labels

    def factor(self, literal: Literal, as_flags: bool = False, compact: bool = False) -> Factor:
        """`as_flags` keeps only whether the literal is 0. `compact` drops 0s, but for those of real atoms."""
        key, negated = literal.key, self._is_complement(literal)
        source = self.labels[key] if key in self.labels else self.facts.tables.get((key, Role.OBSERVED))
        pattern = literal.pattern
        cache, form = self.eliminator.cache, (literal.negated, literal.comparison, as_flags, compact)
        if (table := cache.get((source, pattern, form))) is None:
            if (atoms := cache.get((source, pattern))) is None:
                atoms = cache[source, pattern] = self._matching(literal, source or self.facts.table(key, Role.OBSERVED))
            values = 1 - atoms.values if literal.negated and not negated else atoms.values
            if literal.comparison:
                values = _COMPARISONS[literal.comparison[0]](values, literal.comparison[1]).astype(float)
            if as_flags:
                values = (values == 1 if negated else values != 0).astype(float)
            table = atoms if values is atoms.values else Weighted(atoms.name, atoms.rows, values)
            if compact and (literal.comparison or not self.facts.predicates[key].real):
                table = Weighted(table.name, Rows(table.nonzero.arguments), table.nonzero.payload["value"])
            cache[source, pattern, form] = table
        return Factor(table, literal.variables, negated)

    def _matching(self, literal: Literal, table: Table) -> Weighted:
        """The atoms that match the literal's constants and repeated variables, with a column for each variable."""
        if len(literal.variables) == len(literal.terms):
            return Weighted(literal.name, Rows(table.arguments), table.values)
        columns: dict[str, Codes] = {}
        matches = np.ones(len(table), bool)
        for term, codes in zip(literal.terms, table.arguments, strict=True):
            is_variable = isinstance(term, Variable)
            matches &= codes == (columns.setdefault(str(term), codes) if is_variable else self._code(term))
        codes = np.array([codes[matches] for codes in columns.values()], np.int32).reshape(len(columns), matches.sum())
        constants = ", ".join(str(term) for term in literal.terms if isinstance(term, Constant))
        return Weighted(f"{literal.name}[{constants}]", Rows(codes), table.values[matches])

    def _code(self, term: Any) -> int:
        return self.facts.constants.code(term.text)


def _without(parts: tuple[Any, ...], part: Any) -> tuple[Any, ...]:
    place = parts.index(part)
    return parts[:place] + parts[place + 1 :]


def _finish(eliminator: Eliminator, factors: list[Factor], tests: list[Test], keys: tuple[str, ...]) -> Counts:
    """Match the remaining factors with the examples."""
    assert eliminator.examples is not None
    rows, own = eliminator.examples.table.rows, eliminator.examples.variables
    variables = tuple(dict.fromkeys(own + keys))
    numbers: np.ndarray
    if variables == own and not eliminator.maximise and eliminator.statements is None:
        codes, numbers, values = rows.codes, np.arange(len(rows)), eliminator.product(rows, own, factors, tests)
    else:
        table = eliminator.contract([*factors, eliminator.examples], tests, variables).table
        codes, values = table.rows.codes, table.values
        numbers = table.rows.look_up(tuple(range(len(own))), Weighted("", rows, np.arange(len(rows), dtype=float)))
    return Counts.of(numbers, codes[[variables.index(name) for name in keys]], values)
