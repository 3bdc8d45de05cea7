"""Grounding logical rules. Rules over the same atoms share one join, and each picks its rows from it."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from srlc.compiler.facts.store import Codes
from srlc.compiler.joins.engine import Columns, Engine
from srlc.compiler.joins.planner import JoinPlan, Planner, Step
from srlc.compiler.joins.query import Query, Relation, Scan
from srlc.compiler.joins.statement import Join, Statement
from srlc.compiler.psl.atoms import UNLISTED, Atoms
from srlc.compiler.psl.families import RELATIVE, Member, fold_families
from srlc.compiler.psl.ground import (
    BROKEN,
    NO_WEIGHT,
    Finding,
    Grounder,
    Groundings,
    Harvest,
    Share,
    broken_by_observations,
    ground_text,
    soft_kind,
)
from srlc.compiler.psl.rules import Conjunction, variable_names
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import error
from srlc.grammar.syntax import Variable
from srlc.runtime.field import NO_VARIABLE, Block, Indices, Kind

SETTLED = 1e-4  # an observation this near 0 or 1 satisfies a clause outright, as in the reference
PAIRED_ROWS = 10_000  # with fewer, a hash table costs nothing


def clause_query(violation: Conjunction, atoms: Atoms) -> Query:
    return Query(tuple(atoms.scan(atom, SETTLED) for atom in violation.positive), tests=violation.tests)


def clause_grounders(
    members: Iterable[Member], atoms: Atoms, planner: Planner, skip_unlisted: bool
) -> Iterator[Grounder]:
    for group in over_same_atoms(fold_families(members, planner.constants)):
        for sharing in [group] if _worth_sharing(group, atoms) else [[member] for member in group]:
            yield _SharedJoin(sharing, atoms, planner, skip_unlisted)


def over_same_atoms(members: Iterable[Member]) -> Iterable[list[Member]]:
    groups: dict[object, list[Member]] = {}
    for member in members:
        violation = member.violation
        key = frozenset(violation.atoms), frozenset(violation.tests), member.rule.weight is None, member.table
        groups.setdefault(key, []).append(member)
    return groups.values()


def always_positive(group: list[Member]) -> list[ast.Atom]:
    return [atom for atom in group[0].violation.positive if all(atom in other.violation.positive for other in group)]


def _worth_sharing(group: list[Member], atoms: Atoms) -> bool:
    """The shared join leaves out atoms that only some rules require. None of those may narrow it by much."""
    common = always_positive(group)
    return all(
        any(
            set(variable_names([atom])) <= set(variable_names([cover]))
            and 4 * len(atoms.scan(atom, SETTLED).relation) >= len(atoms.scan(cover, SETTLED).relation)
            for cover in common
        )
        for member in group
        for atom in member.violation.positive
    )


def _partners(required: Mapping[ast.Atom, Scan], optional: Mapping[ast.Atom, Scan]) -> dict[ast.Atom, ast.Atom]:
    """Optional atoms that have the terms of a required one, as `Trusts(A, B)` has those of `Knows(A, B)`.

    Looking them up once, for all joins, saves a hash table in each. That pays only if there are several.
    """
    partners: dict[ast.Atom, ast.Atom] = {}
    for atom, scan in optional.items():
        for partner, own in required.items():
            if (
                set(own.terms) == set(scan.terms)
                and len(own.relation) >= PAIRED_ROWS
                and partner not in partners.values()
            ):
                partners.setdefault(atom, partner)
    return partners if len(partners) > 1 else {}


def _by_rule(member: Member, bindings: Mapping[str, Codes], chosen: np.ndarray) -> Iterator[tuple[Member, np.ndarray]]:
    """The numbers of the chosen rows, for each rule that has some."""
    rows = np.flatnonzero(chosen)
    if rows.size and not member.relatives:
        yield member, rows
    elif rows.size:
        places = bindings[RELATIVE][rows]
        rows = rows[np.argsort(places.astype(np.min_scalar_type(len(member.relatives))), kind="stable")]
        counts = np.bincount(places)
        ends = np.cumsum(counts)
        for place in np.flatnonzero(counts):
            yield member.relatives[place], rows[ends[place] - counts[place] : ends[place]]


class _SharedJoin:
    def __init__(self, members: list[Member], atoms: Atoms, planner: Planner, skip_unlisted: bool) -> None:
        self.members, self.atoms, self._selector = members, atoms, Selector(atoms, skip_unlisted)
        self.numbers = tuple(own.number for member in members for own in member.relatives or [member])
        first = members[0].violation
        required = {atom: atoms.scan(atom, SETTLED) for atom in always_positive(members)}
        optional = {atom: atoms.scan(atom) for atom in first.atoms if atom not in required}
        partners = _partners(required, optional)
        for atom, partner in partners.items():
            required[partner] = atoms.paired(required[partner], optional.pop(atom))
        # A required atom that is always 1 adds nothing to the distance, so it is not fetched.
        self.fetched = {atom: (scan, "atom") for atom, scan in required.items() if not atoms.is_certain(atom)}
        self.fetched |= {atom: (scan, "atom") for atom, scan in optional.items()}
        self.fetched |= {atom: (required[partner], "other") for atom, partner in partners.items()}
        self.variables, scans = members[0].rule.variables, tuple(required.values())
        if table := members[0].table:
            self.variables, scans = (*self.variables, RELATIVE), (*scans, table)
        self.plan: JoinPlan = planner.plan(Query(scans, tuple(optional.values()), tests=first.tests))
        self.parts = planner.divide(self.plan)

    def shares(self) -> list[Share]:
        return [Share(plan, rows) for plan in self.parts for rows in plan.shares()]

    def statement(self) -> Statement:
        return self._statement(self.plan, slice(None))

    def run(self, engine: Engine, share: Share) -> Harvest:
        return self._harvest(engine.fetch(self._statement(*share)))

    def potentials_per_row(self, engine: Engine) -> float:
        """Ground the planner's sample, to see how much of it is pruned."""
        sample = Relation("#sample", np.stack([self.plan.sample[name] for name in self.variables]))
        terms = tuple(Variable(name, span=self.members[0].rule.syntax.span) for name in self.variables)
        query = self.plan.query
        steps = (Step(scan, len(sample)) for scan in (Scan(sample, terms, "a sample"), *query.required))
        harvest = self._harvest(engine.fetch(self._statement(JoinPlan(query, tuple(steps)), slice(None))))
        return sum(len(part.block) for part in harvest.groundings) / max(len(sample), 1)

    def _statement(self, plan: JoinPlan, share: slice) -> Statement:
        join = Join(plan, self.atoms.facts.constants, share)
        numbers = {atom: f"coalesce({join.column(*source)}, {UNLISTED})" for atom, source in self.fetched.items()}
        columns = [f"{join.variables[name]} AS v{place}" for place, name in enumerate(self.variables)]
        columns += [f"{number} AS atom{place}" for place, number in enumerate(numbers.values())]
        unknown = [f"{numbers[atom]} < {self.atoms.variable_count}" for atom in numbers if self.atoms.is_open(atom)]
        # A hard rule is also checked where it has no target.
        is_hard = self.members[0].rule.weight is None
        return join.select(columns, [] if is_hard else [f"({' OR '.join(unknown) or 'false'})"])

    def _harvest(self, columns: Columns) -> Harvest:
        bindings = {name: columns[f"v{place}"] for place, name in enumerate(self.variables)}
        numbers = {atom: columns[f"atom{place}"] for place, atom in enumerate(self.fetched)}
        harvest = Harvest()
        for member in self.members:
            self._selector.select(member, bindings, numbers, harvest)
        return harvest


@dataclass(frozen=True)
class Selector:
    """Turns bindings, with the numbers of their atoms, into potentials."""

    atoms: Atoms
    skip_unlisted: bool

    def select(
        self, member: Member, bindings: Mapping[str, Codes], numbers: Mapping[ast.Atom, Indices], harvest: Harvest
    ) -> None:
        """Add the rows of the join that are groundings of one rule."""
        atoms, rule, violation = self.atoms, member.rule, member.violation
        constants, names = atoms.facts.constants, rule.variables

        def bindings_of(rows: np.ndarray) -> Codes:
            chosen = np.empty((len(names), len(rows)), np.int32)
            for name, codes in zip(names, chosen, strict=True):
                bindings[name].take(rows, out=codes, mode="clip")  # with a mode, `out` needs no buffer
            return chosen

        size = len(bindings[rule.variables[0]])
        offsets, live = np.ones(size), np.ones(size, bool)
        literals = [(atom, 1.0) for atom in violation.positive] + [(atom, -1.0) for atom in violation.negative]
        for atom, sign in literals:
            if atom not in numbers:
                live &= sign > 0
                continue
            values = atoms.values.take(numbers[atom])
            if sign > 0:
                live &= (values > SETTLED) | atoms.is_target(numbers[atom])
                offsets += values - 1
            else:
                live &= values < 1 - SETTLED
                offsets -= values

        slots = [(atom, sign) for atom, sign in literals if atom in numbers and atoms.is_open(atom)]
        for atom, sign in slots:
            for own, unlisted in _by_rule(member, bindings, live & (numbers[atom] == UNLISTED)) if sign < 0 else ():
                written = own.violation.negative[violation.negative.index(atom)]
                example = ground_text(own.rule, bindings_of(unlisted[:1])[:, 0], constants, written)
                harvest.findings.append(self._unlisted(own, written, example, unlisted.size))
                live[unlisted] = False
        for (up, sign), (down, other) in itertools.combinations(slots, 2):
            if sign != other and up.predicate == down.predicate:  # one target on both sides always satisfies a clause
                live &= (numbers[up] != numbers[down]) | ~atoms.is_target(numbers[up])

        has_target = np.zeros(size, bool)
        for atom, _ in slots:
            has_target |= atoms.is_target(numbers[atom])
        if rule.weight is None:
            for own, rows in _by_rule(member, bindings, live & ~has_target & (offsets > BROKEN)):
                harvest.findings += broken_by_observations(own.number, own.rule, bindings_of(rows), constants)
        for own, rows in _by_rule(member, bindings, live & has_target):
            variables = np.stack([numbers[atom].take(rows) for atom, _ in slots], axis=1)
            np.putmask(variables, ~atoms.is_target(variables), NO_VARIABLE)
            kind = Kind.AT_MOST if rule.weight is None else soft_kind(own.rule)
            block = Block(kind, variables, np.array([[sign for _, sign in slots]]), offsets[rows], NO_WEIGHT)
            harvest.groundings.append(Groundings(own.number, block, bindings_of(rows)))

    def _unlisted(self, member: Member, atom: ast.Atom, example: str, count: int) -> Finding:
        if not self.skip_unlisted:
            hint = (
                f"add it to the targets of `{atom.predicate}`, or narrow the rule's body to the atoms that are listed"
            )
            raise error(f"this rule needs `{example}`, which is neither observed nor a target", atom.span, hint)
        message = "dropped {count} with an atom that is neither observed nor a target, such as `{example}`"
        return Finding(member.number, message, count, example)
