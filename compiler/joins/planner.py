"""Choosing the order of a query's joins.

Sizes are estimated by random walks (Li, Wu, Yi and Zhao's wander join): carry a weighted sample of partial
bindings through each join. Unlike column statistics, that sees hubs and closed triangles, which decide the
cost of joins over graphs.
"""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.store import Codes, Constants
from srlc.compiler.joins.query import Query, Relation, Scan
from srlc.grammar.syntax import Constant

SAMPLE_SIZE = 1024
NODE_SAMPLE_SIZE = 250_000
STARTS_TRIED = 6
SHARE_ROWS = 500_000
WASTEFUL = 30  # a plan is worth dividing if it makes this many rows for each that it reads or returns
DIVISIONS = 3  # one within another
_MIXER = np.uint64(0x9E3779B97F4A7C15)
ROW_BITS = np.uint64(0xFFFFFFFF)

Runs = tuple[NDArray[np.uint64] | None, np.ndarray, np.ndarray]  # see `Planner.matches`


@dataclass(frozen=True)
class Step:
    scan: Scan
    rows: float  # estimated bindings after this join
    part: Relation | None = None  # if only some of the atom's rows take part

    @property
    def relation(self) -> Relation:
        return self.scan.relation if self.part is None else self.part


@dataclass(frozen=True)
class JoinPlan:
    """A query's required atoms, in the order in which to join them."""

    query: Query
    steps: tuple[Step, ...]
    sample: Mapping[str, Codes] = field(default_factory=dict, compare=False, repr=False)  # of the join, before tests

    @property
    def rows(self) -> float:
        return self.steps[-1].rows if self.steps else 1.0

    @property
    def cost(self) -> float:
        return sum(step.rows for step in self.steps)

    def shares(self) -> list[slice]:
        """Ranges of the first atom's rows that divide the work, each worth more than the hash tables it rebuilds."""
        if not self.steps:
            return [slice(None)]
        first, *others = self.steps
        rebuilt = sum(len(step.relation) for step in others)
        rebuilt += sum(len(scan.relation) for scan in (*self.query.optional, *self.query.absent))
        count = max(1, min(int(self.cost / max(SHARE_ROWS, rebuilt)), len(first.relation)))
        bounds = [len(first.relation) * share // count for share in range(count + 1)]
        return [slice(*pair) for pair in itertools.pairwise(bounds)] if count > 1 else [slice(None)]


@dataclass(frozen=True)
class _Sample:
    """Bindings drawn evenly from a join of about `rows` rows."""

    bindings: dict[str, Codes]
    rows: float
    size: int


class Planner:
    """Plans queries over one set of constants. The same query always gets the same plan."""

    def __init__(self, constants: Constants) -> None:
        self.constants = constants
        self._indexes: weakref.WeakKeyDictionary[Relation, dict[tuple[int, ...], NDArray[np.uint64]]]
        self._indexes = weakref.WeakKeyDictionary()

    def plan(self, query: Query) -> JoinPlan:
        """The cheapest of the greedy orders that start from the smallest atoms."""
        starts = sorted(query.required, key=lambda scan: len(scan.relation))
        # Two atoms have one join, whichever comes first; the larger streams past a hash table of the smaller.
        starts = starts[-1:] if len(starts) <= 2 else starts[:STARTS_TRIED]
        best = JoinPlan(query, ())
        for start in starts:
            plan = self._greedy(query, start, best.cost if best.steps else np.inf)
            best = plan or best
        return best

    def divide(self, plan: JoinPlan, depth: int = DIVISIONS) -> list[JoinPlan]:
        """Plans that together have the answers of `plan`, each once.

        Around hubs no one order is good: some rows of an atom have few matches on one side, and the rest on another.
        So each row goes with the neighbouring atom that it matches least, and each such part gets its own order.
        For a triangle this is worst-case optimal (Ngo, Porat, Ré and Rudra). Rows with no match are dropped.
        """
        read = sum(len(step.relation) for step in plan.steps)
        if not depth or plan.cost < WASTEFUL * (read + plan.rows):
            return [plan]
        scans = {replace(step.scan, relation=step.relation): step.scan for step in plan.steps}
        best, least = None, plan.cost / 2
        for pivot in scans:
            if len(parts := self._parts(pivot, [scan for scan in scans if scan is not pivot])) > 1:
                plans = [self._plan_part(plan.query, scans, pivot, part) for part in parts if len(part)]
                if (cost := sum(part.cost for part in plans)) < least:
                    best, least = plans, cost
                if least < WASTEFUL * (read + plan.rows) / 4:
                    break
        return [plan] if best is None else [piece for part in best for piece in self.divide(part, depth - 1)]

    def _parts(self, pivot: Scan, others: list[Scan]) -> list[Relation]:
        """For each atom that could extend the pivot, the pivot's rows that it would extend least."""
        known = pivot.variables.keys()
        neighbours = [scan for scan in others if scan.variables.keys() & known and scan.variables.keys() - known]
        if len(neighbours) < 2:
            return []
        bindings = {name: pivot.relation.arguments[place] for name, place in pivot.variables.items()}
        # Collisions never lower a count.
        counts = np.array([self.matches(scan, bindings, len(pivot.relation))[2] for scan in neighbours])
        choices = np.where(counts.all(axis=0), counts.argmin(axis=0), -1)
        return [pivot.relation.take(np.flatnonzero(choices == place)) for place in range(len(neighbours))]

    def _plan_part(self, query: Query, originals: Mapping[Scan, Scan], pivot: Scan, part: Relation) -> JoinPlan:
        start = replace(pivot, relation=part)
        scans = {start if scan is pivot else scan: original for scan, original in originals.items()}
        plan = self._greedy(Query(tuple(scans)), start, np.inf)
        assert plan is not None
        steps = tuple(Step(scans[step.scan], step.rows, step.relation) for step in plan.steps)
        return JoinPlan(query, steps, plan.sample)

    def _greedy(self, query: Query, start: Scan, budget: float) -> JoinPlan | None:
        random = np.random.default_rng(0)
        sample = _Sample({}, 1.0, 1)
        steps: list[Step] = []
        waiting = list(query.required)
        while waiting:
            connected = [scan for scan in waiting if scan.variables.keys() & sample.bindings.keys()]
            checks = [scan for scan in waiting if scan.variables.keys() <= sample.bindings.keys()]
            choices = (checks[:1] or connected or waiting) if steps else [start]
            matches = {scan: self.matches(scan, sample.bindings, sample.size) for scan in choices}
            scan = min(choices, key=lambda choice: matches[choice][2].sum())
            # A hub is a rare row among nodes, though not among links. Missing one matters most if a cycle may follow.
            size = NODE_SAMPLE_SIZE if not steps and len(scan.variables) == 1 and len(waiting) > 3 else SAMPLE_SIZE
            sample = self._extend(sample, scan, *matches[scan], random, size)
            waiting.remove(scan)
            steps.append(Step(scan, sample.rows))
            if (budget := budget - sample.rows) <= 0:
                return None
        return JoinPlan(query, tuple(steps), sample.bindings)

    def matches(self, scan: Scan, bindings: Mapping[str, Codes], size: int) -> Runs:
        """An index of the atom's rows, and for each of `size` bindings the start and length of its run there."""
        known = {
            place: np.full(size, self.constants.code(term.text), np.int32)
            if isinstance(term, Constant)
            else bindings[term.name]
            for place, term in enumerate(scan.terms)
            if isinstance(term, Constant) or term.name in bindings
        }
        if not known:
            return None, np.zeros(size, np.int64), np.full(size, len(scan.relation))
        index = self._index(scan.relation, tuple(known))
        keys = _hash(list(known.values()))
        first = np.searchsorted(index, keys)
        return index, first, np.searchsorted(index, keys | ROW_BITS, side="right") - first

    def _index(self, relation: Relation, places: tuple[int, ...]) -> NDArray[np.uint64]:
        """Sorted words, each a row's hash above its number. The rare collision only blurs an estimate."""
        indexes = self._indexes.setdefault(relation, {})
        if places not in indexes:
            words = _hash([relation.arguments[place] for place in places])
            words |= np.arange(len(relation), dtype=np.uint64)
            words.sort()
            indexes[places] = words
        return indexes[places]

    def _extend(
        self,
        sample: _Sample,
        scan: Scan,
        index: NDArray[np.uint64] | None,
        first: np.ndarray,
        counts: np.ndarray,
        random: np.random.Generator,
        size: int,
    ) -> _Sample:
        ends = np.cumsum(counts)
        total = int(ends[-1]) if sample.size else 0
        drawn = np.arange(total) if total <= size else random.integers(total, size=size)
        parents = np.searchsorted(ends, drawn, side="right")
        rows = first[parents] + drawn - (ends - counts)[parents]
        arguments = scan.relation.arguments[:, rows if index is None else index[rows] & ROW_BITS]
        bindings = {name: codes[parents] for name, codes in sample.bindings.items()}
        keep = np.ones(len(rows), bool)
        for codes, term in zip(arguments, scan.terms, strict=True):
            if not isinstance(term, Constant):
                keep &= bindings.setdefault(term.name, codes) == codes
        estimate = sample.rows * total / sample.size * keep.mean() if total else 0.0
        return _Sample({name: codes[keep] for name, codes in bindings.items()}, float(estimate), int(keep.sum()))


def _hash(columns: list[Codes]) -> NDArray[np.uint64]:
    """32 bits a row, in the upper half of a word."""
    words = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        words ^= column.view(np.uint32)
        words *= _MIXER
    words &= ~ROW_BITS
    return words
