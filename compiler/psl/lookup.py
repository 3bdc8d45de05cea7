"""Joins that start from a few bindings. They follow the planner's indexes, since starting a query would cost more."""

from __future__ import annotations

import copy
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from srlc.compiler.facts.rows import Places, distinct_rows
from srlc.compiler.facts.store import Codes, Constants
from srlc.compiler.joins.planner import ROW_BITS, Planner, Runs
from srlc.compiler.joins.query import Query, Scan, Term, Test
from srlc.grammar.syntax import Constant

MAX_ROWS = 2_000_000  # beyond this, a planned join on DuckDB is faster and leaner
_ORDERS = {"VARCHAR": object, "BIGINT": np.int64, "DOUBLE": np.float64}


class TooManyRowsError(Exception):
    """The bindings are not few after all."""


@dataclass(frozen=True)
class Bindings:
    """`size` assignments to some variables. By default, the one that assigns nothing."""

    columns: dict[str, Codes] = field(default_factory=dict)
    size: int = 1

    @classmethod
    def of(cls, names: Iterable[str], codes: Codes) -> Bindings:
        return cls(dict(zip(names, codes, strict=True)), codes.shape[1])

    def take(self, rows: Places) -> Bindings:
        return Bindings({name: codes[rows] for name, codes in self.columns.items()}, len(rows))

    def stacked(self, names: Sequence[str]) -> Codes:
        return np.array([self.columns[name] for name in names], np.int32).reshape(len(names), self.size)

    def projected(self, names: Collection[str]) -> Bindings:
        """The distinct assignments to those of `names` that are bound."""
        kept = [name for name in self.columns if name in names]
        return self if len(kept) == len(self.columns) else Bindings.of(kept, distinct_rows(self.stacked(kept)))


class Lookup(Planner):
    """Each index is built when it is first used, and lasts as long as its relation."""

    def having(self, constants: Constants) -> Lookup:
        """The same indexes, under a dictionary that has grown."""
        other = copy.copy(self)
        other.constants = constants
        return other

    def extend(self, bindings: Bindings, scan: Scan) -> tuple[Bindings, Places, Places]:
        """Join an atom. Also returns, for each new binding, its place in `bindings` and its row of the relation."""
        return self._follow(bindings, scan, self._runs(bindings, scan))

    def _follow(self, bindings: Bindings, scan: Scan, runs: Runs) -> tuple[Bindings, Places, Places]:
        index, first, counts = runs
        if (total := int(counts.sum())) > max(MAX_ROWS, 2 * bindings.size):
            raise TooManyRowsError
        parents = np.repeat(np.arange(bindings.size), counts)
        rows = np.arange(total) + (first - counts.cumsum() + counts)[parents]
        if index is not None:
            rows = (index[rows] & ROW_BITS).view(np.int64)
        joined, agrees = bindings.take(parents), np.ones(total, bool)
        for term, column in zip(scan.terms, scan.relation.arguments, strict=True):  # the index holds only hashes
            if isinstance(term, Constant) or term.name in joined.columns:
                agrees &= column[rows] == self._codes(term, joined)
            else:
                joined.columns[term.name] = column[rows]
        if agrees.all():
            return joined, parents, rows
        kept = np.flatnonzero(agrees)
        return joined.take(kept), parents[kept], rows[kept]

    def find(self, bindings: Bindings, scan: Scan, payload: str, missing: int) -> Codes:
        """A column of an atom whose variables are all bound."""
        _, parents, rows = self.extend(bindings, scan)
        found = np.full(bindings.size, missing, np.int32)
        found[parents] = scan.relation.payload[payload][rows]
        return found

    def join(self, bindings: Bindings, scans: Iterable[Scan], names: Collection[str], exact: bool = True) -> Bindings:
        """The ways to bind `names`. Unless `exact`, atoms that bind nothing new may be left unchecked."""
        waiting = list(scans)
        while waiting and bindings.size:
            unbound = sum(name not in bindings.columns for name in names)
            checks = [scan for scan in waiting if scan.variables.keys() <= bindings.columns.keys()]
            if not exact and not unbound:
                break
            choices = checks[:1] if checks and (exact or unbound > 1) else [s for s in waiting if s not in checks]
            scan, runs = min(((s, self._runs(bindings, s)) for s in choices), key=lambda choice: choice[1][2].sum())
            waiting.remove(scan)
            bindings = self._follow(bindings, scan, runs)[0].projected(names)
        return bindings if bindings.size else Bindings.of(names, np.empty((len(names), 0), np.int32))

    def passing(self, bindings: Bindings, tests: Iterable[Test]) -> Bindings:
        for test in tests:
            if test.operator == "=" and test.variables:
                holds = self._codes(test.left, bindings) == self._codes(test.right, bindings)
            else:
                left, right = (self._ordered(term, bindings, test.order) for term in (test.left, test.right))
                holds = left == right if test.operator == "=" else left < right
            bindings = bindings.take(np.flatnonzero(holds == test.holds))
        return bindings

    def pairs(self, query: Query, column: str) -> Codes:
        """See `ground_arithmetic.Pairs`. The first two atoms bind every variable."""
        found, scan, *present = query.required
        bindings, parents, rows = self.extend(Bindings.of(found.variables, found.relation.arguments), scan)
        terms = scan.relation.arguments[0] if column == "a0" else scan.relation.payload[column]
        bindings.columns.update({"#row": parents.astype(np.int32), "#term": terms[rows]})
        for check in present:
            bindings = self.extend(bindings, check)[0]
        for check in query.absent:
            bindings = bindings.take(np.flatnonzero(self.find(bindings, check, "atom", -1) < 0))
        return self.passing(bindings, query.tests).stacked(["#row", "#term"])

    def _runs(self, bindings: Bindings, scan: Scan) -> Runs:
        return self.matches(scan, bindings.columns, bindings.size)

    def _codes(self, term: Term, bindings: Bindings) -> Codes | int:
        return self.constants.code(term.text) if isinstance(term, Constant) else bindings.columns[term.name]

    def _ordered(self, term: Term, bindings: Bindings, order: str) -> np.ndarray:
        if isinstance(term, Constant):
            return np.full(bindings.size, term.text, object).astype(_ORDERS[order])
        return self.constants.decode(bindings.columns[term.name]).astype(_ORDERS[order])
