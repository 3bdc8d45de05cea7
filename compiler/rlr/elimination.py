"""Sums of products by variable elimination: each variable is summed out as soon as the factors that hold it are joined.

A step in which one factor holds all the variables is a sparse matrix times a vector, which is every step of a
tree-shaped formula. Any other step is a query for the join planner, unless it is tiny. Steps are cached by their
inputs, so formulas share their common parts.
"""

from __future__ import annotations

import functools
import itertools
import threading
from collections.abc import Callable, Iterable, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from srlc.compiler.facts.store import Constants
from srlc.compiler.joins.engine import Engine
from srlc.compiler.joins.limits import blow_up, count_text
from srlc.compiler.joins.planner import JoinPlan, Planner
from srlc.compiler.joins.query import Query, Scan, Test
from srlc.compiler.joins.statement import Join
from srlc.compiler.rlr.factors import Factor, Rows, Weighted
from srlc.compiler.rlr.formulas import variable
from srlc.grammar.diagnostics import Diagnostic, InputError
from srlc.grammar.syntax import Constant
from srlc.runtime.field import Floats

SMALL_PAIRS = 1_000_000  # of rows, which can all be compared in about a millisecond


class JoinTooLargeError(InputError):
    """A step's join would pass the limit on rows."""


@dataclass
class Eliminator:
    planner: Planner
    engine: Callable[[], Engine]  # opened only if a step needs it
    cache: MutableMapping[Any, Weighted]
    max_rows: float
    examples: Factor | None = None  # 1 for each example; it binds the target's variables
    maximise: bool = False  # take the largest product instead of the sum; a listed 0 then differs from no row
    statements: list[str] | None = None  # if given, every step runs as SQL, and is listed here
    lock: threading.Lock = field(default_factory=threading.Lock)  # the engine serves one thread at a time

    @property
    def constants(self) -> Constants:
        return self.planner.constants

    def reduce(self, factors: list[Factor], tests: list[Test], free: Sequence[str]) -> tuple[list[Factor], list[Test]]:
        """Factors and tests over `free` alone, with the same sum of products."""
        while bound := [name for name in _variables(factors) if name not in free]:
            listed = tuple(factor.variables for factor in factors if not factor.negated)
            unlisted = (*(f.variables for f in factors if f.negated), *(tuple(test.variables) for test in tests))
            name = _easiest(tuple(bound), listed, unlisted)
            inside = [factor for factor in factors if name in factor.variables]
            outside = [factor for factor in factors if name not in factor.variables]
            checks = [test for test in tests if name in test.variables]
            tests = [test for test in tests if name not in test.variables]
            for needed in _variables(inside, checks):
                if not any(needed in factor.variables and not factor.negated for factor in inside):
                    binders = [factor for factor in outside if needed in factor.variables and not factor.negated]
                    inside.append(outside.pop(outside.index(binders[0])) if binders else self._examples_of([needed]))
            # An atom that closes a cycle goes into the join, which then returns the cycles and not every open path.
            for factor in list(outside):
                holds = set(factor.variables).issubset
                if not factor.negated and holds(_variables(inside)) and not any(holds(f.variables) for f in inside):
                    inside.append(outside.pop(outside.index(factor)))
            wanted = {*free, *_variables(outside, tests)}
            keep = tuple(name for name in _variables(inside) if name in wanted)
            factors = [*outside, self.contract(inside, checks, keep)]
        return factors, tests

    def contract(self, factors: list[Factor], tests: list[Test], keep: tuple[str, ...]) -> Factor:
        """Multiply `factors`, and sum out every variable but `keep`."""
        number = {name: place for place, name in enumerate(_variables(factors))}
        key = (
            tuple((factor.table, tuple(map(number.get, factor.variables)), factor.negated) for factor in factors),
            tuple(tuple(t if isinstance(t, Constant) else number[t.name] for t in (x.left, x.right)) for x in tests),
            tuple(map(number.get, keep)),
            self.maximise,
        )
        if (table := self.cache.get(key)) is None:
            hosts = [factor for factor in factors if len(factor.variables) == len(number) and not factor.negated]
            direct = not self.maximise and self.statements is None
            if direct and hosts:
                table = self._multiply(hosts[0], factors, tests, keep)
            elif direct and (host := self._small_host(factors)):
                table = self._multiply(host, [host, *factors], tests, keep)
            else:
                with self.lock:
                    table, restricted = self._join(factors, tests, keep)
                if restricted:  # it holds for these examples only
                    return Factor(table, keep)
            self.cache[key] = table
        return Factor(table, keep)

    def product(self, rows: Rows, variables: tuple[str, ...], factors: Iterable[Factor], tests: list[Test]) -> Floats:
        """For each of `rows`, whose columns are `variables`, the product of the factors and tests."""
        product = np.ones(len(rows))
        for factor in factors:
            values = rows.look_up(tuple(map(variables.index, factor.variables)), factor.table)
            product *= 1 - values if factor.negated else values
        for test in tests:
            left, right = (
                self.constants.code(term.text) if isinstance(term, Constant) else rows.codes[variables.index(term.name)]
                for term in (test.left, test.right)
            )
            product *= left != right if test.variables else test.left != test.right
        return product

    def _multiply(self, host: Factor, factors: list[Factor], tests: list[Test], keep: tuple[str, ...]) -> Weighted:
        others = list(factors)
        others.remove(host)
        rows, name = host.table.rows, f"sum {len(self.cache)}"
        if keep == host.variables:
            return Weighted(name, rows, host.table.values * self.product(rows, keep, others, tests))
        # Merge the factors as wide as the host first: other formulas are likely to hold the same ones.
        wide = [factor for factor in others if len(factor.variables) == len(host.variables)]
        if wide:
            host = self.contract([host, *wide], [], host.variables)
            others = [factor for factor in others if factor not in wide]
        needed = _variables(others, tests)
        shared = tuple(name for name in host.variables if name in needed)
        vector = self.product(rows.group(host.columns(shared))[0], shared, others, tests)
        sums = host.table.matrix(host.columns(keep), host.columns(shared)) @ vector
        return Weighted(name, rows.group(host.columns(keep))[0], np.atleast_1d(sums))

    def _small_host(self, factors: list[Factor]) -> Factor | None:
        """1 for the matching rows of two factors that hold all the variables, if a query would cost more to start."""
        for first, second in itertools.combinations((factor for factor in factors if not factor.negated), 2):
            left, right, variables = first.table.rows, second.table.rows, tuple(_variables([first, second]))
            if len(variables) < len(_variables(factors)) or len(left) * len(right) > min(SMALL_PAIRS, self.max_rows):
                continue
            key = left, right, tuple(map(variables.index, second.variables))
            if key not in self.cache:
                match = np.ones((len(left), len(right)), bool)
                for name in set(first.variables) & set(second.variables):
                    match &= left.codes[variables.index(name), :, None] == right.codes[second.variables.index(name)]
                rows, others = np.nonzero(match)
                added = right.codes[list(second.columns(variables[len(first.variables) :]))]
                self.cache[key] = Weighted.ones("pairs", Rows(np.vstack([left.codes[:, rows], added[:, others]])))
            return Factor(self.cache[key], variables)
        return None

    def _examples_of(self, variables: Sequence[str]) -> Factor:
        """1 for each combination of `variables` that some example has."""
        assert self.examples is not None
        rows = self.examples.table.rows.group(self.examples.columns(tuple(variables)))[0]
        return Factor(self.cache.setdefault(rows, Weighted.ones("examples", rows)), tuple(variables))

    def _plan(self, factors: list[Factor], tests: list[Test]) -> JoinPlan:
        scans: dict[bool, list[Scan]] = {False: [], True: []}
        for table, variables, negated in factors:
            relation = table.listed if self.maximise else table.nonzero
            label = f"{table.name}({', '.join(variables)})"
            scans[negated].append(Scan(relation, tuple(map(variable, variables)), label))
        return self.planner.plan(Query(tuple(scans[False]), tuple(scans[True]), tests=tuple(tests)))

    def _join(self, factors: list[Factor], tests: list[Test], keep: tuple[str, ...]) -> tuple[Weighted, bool]:
        """The result, and whether it was cheaper to find it for the examples alone."""
        plans = [self._plan(factors, tests)]
        if self.examples and plans[0].cost > len(self.examples.table.rows):
            asked = [name for name in self.examples.variables if name in keep]
            plans += [self._plan([*factors, self._examples_of(asked)], tests)] if asked else []
        plan = plans[-1] if plans[-1].cost < plans[0].cost / 2 else plans[0]
        if (largest := max(step.rows for step in plan.steps)) > self.max_rows:
            message = f"this formula is too large: its join has about {count_text(largest)} rows"
            raise JoinTooLargeError(Diagnostic(message, hint=f"{blow_up(plan)}; narrow it, or raise `--memory`"))
        join = Join(plan, self.constants)
        present = [join.column(scan, "value") for scan in plan.query.required]
        absent = [f"(1 - coalesce({join.column(scan, 'value')}, 0))" for scan in plan.query.optional]
        columns = [f"{join.variables[name]} AS a{place}" for place, name in enumerate(keep)]
        total = f"{'max' if self.maximise else 'sum'}({' * '.join(present + absent)}) AS value"
        ending = "GROUP BY ALL" if keep else "HAVING count(*) > 0"
        statement = join.select([*columns, total], [f"{part} > 0" for part in absent], ending)
        found = self.engine().fetch(statement)
        values = found.pop("value")
        name = f"sum {len(self.cache)}"
        if self.statements is not None:
            name = f"step {len(self.statements) + 1}"
            self.statements.append(f'CREATE TABLE "{name}" AS\n{statement.sql};')
        codes = np.array(list(found.values()), np.int32).reshape(len(keep), len(values))
        return Weighted(name, Rows(codes), np.asarray(values, float)), plan is not plans[0]


def _variables(factors: Iterable[Factor], tests: Iterable[Test] = ()) -> list[str]:
    names = [name for factor in factors for name in factor.variables]
    return list(dict.fromkeys(names + [name for test in tests for name in sorted(test.variables)]))


@functools.lru_cache(maxsize=4096)  # structure search asks about the same few shapes again and again
def _easiest(bound: tuple[str, ...], listed: tuple[tuple[str, ...], ...], unlisted: tuple[tuple[str, ...], ...]) -> str:
    """The variable to sum out next, from the variables of each table, and of each negation and test."""

    def difficulty(name: str) -> tuple[bool, int]:
        """Whether it needs a join, and over how many variables."""
        scope = {other for part in (*listed, *unlisted) if name in part for other in part}
        return not any(map(scope.issubset, listed)), len(scope)

    return min(bound, key=difficulty)
