"""Grounding arithmetic rules: one join finds the groundings, and one more for each sum finds its terms."""

from __future__ import annotations

import functools
import itertools
import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.rows import distinct_rows, find_rows
from srlc.compiler.facts.store import Codes
from srlc.compiler.joins.engine import Engine
from srlc.compiler.joins.limits import check_work, count_text, too_large
from srlc.compiler.joins.planner import JoinPlan, Planner
from srlc.compiler.joins.query import Query, Relation, Scan
from srlc.compiler.joins.statement import Join, Statement
from srlc.compiler.psl.atoms import Atoms
from srlc.compiler.psl.differences import DIFFERS
from srlc.compiler.psl.ground import (
    BROKEN,
    NO_WEIGHT,
    Finding,
    Groundings,
    Harvest,
    Share,
    broken_by_observations,
    ground_text,
    soft_kind,
)
from srlc.compiler.psl.lowering import OPERATORS, evaluate
from srlc.compiler.psl.rules import Conjunction, Linear, Rule, summed_names, variable_names
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import error
from srlc.grammar.syntax import Variable
from srlc.runtime.field import NO_VARIABLE, Block, Floats, Indices, Kind

TERM_BYTES = 80  # at the peak of laying a sum out

# For each answer of a query: the `row` of its first atom, above the named column of its second.
Pairs = Callable[[Query, str], Codes]


def linear_query(form: Linear, atoms: Atoms) -> Query:
    """Every atom binds. A sum only has to have a listed term."""
    scans = (
        atoms.project(atom, variable_names([atom])) if summed_names(atom) else atoms.scan(atom) for atom in form.atoms
    )
    return Query(tuple(scans), tests=form.tests)


@dataclass(frozen=True)
class _Entries:
    """The targets of all groundings, as a sparse matrix in coordinate form."""

    rows: Indices
    variables: Indices
    coefficients: Floats


class LinearGrounder:
    def __init__(self, number: int, rule: Rule, form: Linear, atoms: Atoms, planner: Planner, memory: int) -> None:
        self.number, self.rule, self.form, self.atoms, self.planner = number, rule, form, atoms, planner
        self.numbers: tuple[int, ...] = (number,)
        self.memory = memory
        self.constants = atoms.facts.constants
        self.plain = [atom for atom in form.atoms if not summed_names(atom)]

    @functools.cached_property
    def plan(self) -> JoinPlan:
        return self.planner.plan(linear_query(self.form, self.atoms))

    @functools.cached_property
    def parts(self) -> list[JoinPlan]:
        return [self.plan]

    @functools.cached_property
    def scans(self) -> dict[ast.Atom, Scan]:
        return dict(zip(self.form.atoms, self.plan.query.required, strict=True))

    def statement(self) -> Statement:
        return self._statement(self.plan, slice(None))

    def _statement(self, plan: JoinPlan, rows: slice) -> Statement:
        join = Join(plan, self.constants, rows)
        columns = [f"{join.variables[name]} AS v{place}" for place, name in enumerate(self.rule.variables)]
        columns += [f"{join.column(self.scans[atom], 'atom')} AS atom{place}" for place, atom in enumerate(self.plain)]
        return join.select(columns or ["1 AS found"])

    def shares(self) -> list[Share]:
        return [Share(self.plan, slice(None))]

    def potentials_per_row(self, engine: Engine) -> float:
        return 2 if self.form.equality and self.rule.weight is not None else 1

    def run(self, engine: Engine, share: Share) -> Harvest:
        columns = engine.fetch(self._statement(*share))
        size = len(next(iter(columns.values())))
        if not size:
            return Harvest()
        names = self.rule.variables
        bindings = np.array([columns[f"v{place}"] for place in range(len(names))], np.int32).reshape(-1, size)
        numbers = {atom: columns[f"atom{place}"] for place, atom in enumerate(self.plain)}
        harvest = self.harvest(bindings, numbers, functools.partial(self._pairs, engine))
        harvest.findings += self._suppressed(engine)
        return harvest

    def scan_of(self, bindings: Codes) -> Scan:
        relation = Relation("#groundings", bindings, {"row": np.arange(bindings.shape[1], dtype=np.int32)})
        variables = tuple(Variable(name, span=self.rule.syntax.span) for name in self.rule.variables)
        return Scan(relation, variables, "the rule's groundings")

    def harvest(self, bindings: Codes, numbers: Mapping[ast.Atom, Indices], pairs: Pairs) -> Harvest:
        """The potentials of some groundings. `numbers` are those of their atoms that are not summed."""
        found, size, harvest = self.scan_of(bindings), bindings.shape[1], Harvest()
        terms = {atom: np.stack([found.relation.payload["row"], numbers[atom]]) for atom in self.plain}
        sizes = dict.fromkeys(self.plain, np.ones(size))
        for atom in self.form.atoms:
            if summed_names(atom):
                terms[atom] = self.filtered(pairs, found, self.atoms.scan(atom), summed_names(atom), "atom")
                sizes[atom] = self._count(pairs, found, atom, np.bincount(terms[atom][0], minlength=size), harvest)
        atom_counts = sum(sizes.values(), np.zeros(size))
        entries, offsets = self._multiply_out(terms, sizes, atom_counts, bindings)
        self._emit(entries, offsets, atom_counts, bindings, harvest)
        return harvest

    def _suppressed(self, engine: Engine) -> Iterator[Finding]:
        """In `T(X) <= A(X)`, an unlisted `A('b')` is not 0: it leaves `T('b')` free, to many users' surprise."""
        whole = (
            a for a in self.plain if self.atoms.is_open(a) and len(variable_names([a])) == len(self.rule.variables)
        )
        if (target := next(whole, None)) is None:
            return
        for closed in (atom for atom in self.plain if not self.atoms.is_open(atom)):
            query = Query((self.scans[target],), absent=(self.scans[closed],), tests=self.form.tests)
            join = Join(self.planner.plan(query), self.constants)
            is_target = f"{join.column(self.scans[target], 'atom')} < {self.atoms.variable_count}"
            columns = [f"{join.variables[name]} AS v{place}" for place, name in enumerate(self.rule.variables)]
            missed = np.array(list(engine.fetch(join.select(columns or ["0"], [is_target])).values()), np.int32)
            if missed.size:
                free, absent = (
                    ground_text(self.rule, missed[: len(columns), 0], self.constants, a) for a in (target, closed)
                )
                message = (
                    f"an unlisted `{closed.predicate}` leaves out {{count}}: the rule says nothing about {{example}}"
                )
                hint = (
                    "in an arithmetic rule an unlisted atom does not count as 0; list it with the value 0 if it should"
                )
                example = f"`{free}`, as `{absent}` is not listed"
                yield Finding(self.number, message, missed.shape[1], example, hint, is_total=True)

    def filtered(self, pairs: Pairs, found: Scan, scan: Scan, summed: Sequence[str], column: str) -> Codes:
        """Pairs of a grounding and a column of `scan`, where the filters of the summed variables pass."""
        filters = [options for name, options in self.form.filters if name in summed]
        parts = []
        for chosen in itertools.product(*filters):
            option = functools.reduce(operator.and_, chosen, Conjunction())
            present, absent = (
                tuple(self.atoms.scan(a, 0.0) for a in side) for side in (option.positive, option.negative)
            )
            parts.append(pairs(Query((found, scan, *present), absent=absent, tests=option.tests), column))
        return parts[0] if len(parts) == 1 else distinct_rows(np.hstack(parts))

    def _pairs(self, engine: Engine, query: Query, column: str) -> Codes:
        plan = self.planner.plan(query)
        if (needed := plan.rows * TERM_BYTES) > self.memory:
            size = f"about {count_text(plan.rows)} terms of sums"
            raise too_large(plan, size, needed, self.memory, self.rule.syntax.span)
        check_work(plan, self.rule.syntax.span)
        join, (found, scan) = Join(plan, self.constants), query.required[:2]
        matches = engine.fetch(join.select([join.column(found, "row"), f"{join.column(scan, column)} AS term"]))
        return np.stack([matches["row"], matches["term"]])

    def _count(self, pairs: Pairs, found: Scan, atom: ast.Atom, listed: np.ndarray, harvest: Harvest) -> Floats:
        """`|V|`. Over a closed predicate it counts every candidate that passes the filter, listed or not."""
        names = summed_names(atom)
        used = (node.name for node in ast.walk(self.rule.syntax) if isinstance(node, ast.Cardinality))
        if self.atoms.is_open(atom) or not set(names).intersection(used):
            return listed.astype(float)
        counts = np.ones(len(listed))
        for name in names:
            candidates = self.atoms.project(atom, [name])
            if name in dict(self.form.filters):
                counts *= np.bincount(self.filtered(pairs, found, candidates, [name], "a0")[0], minlength=len(listed))
            else:
                counts *= len(candidates.relation)
        hint = f"to count only the listed ones, add the filter `{{{names[0]}: {str(atom).replace('+', '')}}}`"
        message = f"`|{names[0]}|` also counts unlisted atoms of the closed predicate `{atom.predicate}`,"
        self._note(harvest, counts != listed, found.relation.arguments, message, hint)
        return counts

    def _multiply_out(
        self, terms: dict[ast.Atom, Codes], sizes: dict[ast.Atom, Floats], atom_counts: Floats, bindings: Codes
    ) -> tuple[_Entries, Floats]:
        """The targets' coefficients, and each grounding's constant."""
        counts = {name: sizes[atom] for atom in sizes for name in summed_names(atom)}
        offsets = np.zeros(len(atom_counts))
        parts = []
        for summand in self.form.summands:
            scale = np.full(len(offsets), summand.scale)
            for how, factor in summand.factors:
                try:
                    with np.errstate(all="ignore"):
                        scale = OPERATORS[how](scale, evaluate(factor, counts, np.minimum, np.maximum))
                except ZeroDivisionError:
                    raise error("division by zero", factor.span) from None
                if (undefined := ~np.isfinite(scale) & (atom_counts > 0)).any():
                    example = ground_text(self.rule, bindings[:, np.argmax(undefined)], self.constants)
                    raise error(
                        f"division by zero in `{example}`", factor.span, "guard an empty sum with `@Max[1, |V|]`"
                    )
            if summand.atom is None:
                offsets += scale
                continue
            rows, numbers = terms[summand.atom]
            offsets += np.bincount(rows, scale[rows] * self.atoms.values[numbers], len(offsets))
            is_target = self.atoms.is_target(numbers)
            parts.append((rows[is_target], numbers[is_target], scale[rows[is_target]]))
        rows, variables, coefficients = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(rows, kind="stable")
        return _Entries(rows[order], variables[order], coefficients[order]), offsets

    def _emit(self, entries: _Entries, offsets: Floats, atom_counts: Floats, bindings: Codes, harvest: Harvest) -> None:
        widths = np.bincount(entries.rows, minlength=len(offsets))
        is_hard, equality = self.rule.weight is None, self.form.equality
        if is_hard:
            broken = (widths == 0) & ((np.abs(offsets) if equality else offsets) > BROKEN)
            harvest.findings += broken_by_observations(self.number, self.rule, bindings[:, broken], self.constants)
        else:
            message = f"{DIFFERS} drops a ground rule in which a target has both signs, as"
            self._note(harvest, self._has_both_signs(entries, len(offsets)), bindings, message, "srlc adds them up")
        kind = (Kind.EQUAL if equality else Kind.AT_MOST) if is_hard else soft_kind(self.rule)
        totals = np.bincount(entries.rows, entries.coefficients, len(offsets))
        for sign in (1.0, -1.0) if equality and not is_hard else (1.0,):
            keep = widths > 0
            if kind is not Kind.EQUAL:
                lone = keep & (atom_counts == 1)
                keep &= ~lone | (np.maximum(sign * totals, 0) + sign * offsets > 0)  # can it bind within [0, 1]?
                missed = lone & keep & ((sign * totals > 0) + sign * offsets <= 0)
                message = f"{DIFFERS} overlooks the coefficient of a lone atom and drops the rule, as"
                self._note(harvest, missed, bindings, message)
            for rows, variables, coefficients in _pad(entries, widths, keep):
                block = Block(kind, variables, sign * coefficients, sign * offsets[rows], NO_WEIGHT)
                harvest.groundings.append(Groundings(self.number, block, bindings[:, rows].copy()))

    def _has_both_signs(self, entries: _Entries, size: int) -> NDArray[np.bool_]:
        found = np.zeros(size, bool)
        predicates = [summand.atom.predicate for summand in self.form.summands if summand.atom]
        if len(set(predicates)) < len(predicates):
            pairs = np.stack([entries.rows, entries.variables])
            up, down = pairs[:, entries.coefficients > 0], pairs[:, entries.coefficients < 0]
            found[up[0, find_rows(up, down) >= 0]] = True
        return found

    def _note(
        self, harvest: Harvest, affected: NDArray[np.bool_], bindings: Codes, message: str, hint: str | None = None
    ) -> None:
        if affected.any():
            example = ground_text(self.rule, bindings[:, np.argmax(affected)], self.constants)
            text = message + " in {count} such as `{example}`"
            harvest.findings.append(Finding(self.number, text, int(affected.sum()), example, hint))


def _pad(
    entries: _Entries, widths: np.ndarray, keep: NDArray[np.bool_]
) -> Iterator[tuple[np.ndarray, Indices, Floats]]:
    """Lay the kept rows out as rectangles. Rows within a factor of two in width share one, which bounds the padding."""
    starts = np.cumsum(widths) - widths
    classes = np.where(keep, np.frexp(widths - 1)[1], -1)
    for width_class in np.flatnonzero(np.bincount(classes[keep])):
        rows = np.flatnonzero(classes == width_class)
        slots = np.arange(widths[rows].max())
        filled = slots < widths[rows, None]
        places = np.where(filled, starts[rows, None] + slots, 0)
        coefficients = entries.coefficients[places]
        shared = coefficients[[np.argmax(widths[rows])]]
        is_shared = ((coefficients == shared) | ~filled).all()
        yield (
            rows,
            np.where(filled, entries.variables[places], NO_VARIABLE),
            shared if is_shared else coefficients * filled,
        )
