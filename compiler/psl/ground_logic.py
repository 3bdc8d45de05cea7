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
from srlc.compiler.psl.ground import (
    BROKEN,
    NO_WEIGHT,
    Finding,
    Grounder,
    Groundings,
    Harvest,
    broken_by_observations,
    ground_text,
    soft_kind,
)
from srlc.compiler.psl.rules import Conjunction, Rule, variable_names
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import error
from srlc.grammar.syntax import Variable
from srlc.runtime.field import NO_VARIABLE, Block, Indices, Kind

SETTLED = 1e-4  # an observation this near 0 or 1 satisfies a clause outright, as in the reference


@dataclass(frozen=True)
class Member:
    number: int
    rule: Rule
    violation: Conjunction


def clause_query(violation: Conjunction, atoms: Atoms) -> Query:
    return Query(tuple(atoms.scan(atom, SETTLED) for atom in violation.positive), tests=violation.tests)


def clause_grounders(
    members: Iterable[Member], atoms: Atoms, planner: Planner, skip_unlisted: bool
) -> Iterator[Grounder]:
    groups: dict[object, list[Member]] = {}
    for member in members:
        key = frozenset(member.violation.atoms), frozenset(member.violation.tests), member.rule.weight is None
        groups.setdefault(key, []).append(member)
    for group in groups.values():
        for sharing in [group] if _worth_sharing(group, atoms) else [[member] for member in group]:
            yield _SharedJoin(sharing, atoms, planner, skip_unlisted)


def _always_positive(group: list[Member]) -> list[ast.Atom]:
    return [atom for atom in group[0].violation.positive if all(atom in other.violation.positive for other in group)]


def _worth_sharing(group: list[Member], atoms: Atoms) -> bool:
    """The shared join leaves out atoms that only some rules require. None of those may narrow it by much."""
    common = _always_positive(group)
    return all(
        any(
            set(variable_names([atom])) <= set(variable_names([cover]))
            and 4 * len(atoms.scan(atom, SETTLED).relation) >= len(atoms.scan(cover, SETTLED).relation)
            for cover in common
        )
        for member in group
        for atom in member.violation.positive
    )


class _SharedJoin:
    def __init__(self, members: list[Member], atoms: Atoms, planner: Planner, skip_unlisted: bool) -> None:
        self.members, self.atoms, self.skip_unlisted = members, atoms, skip_unlisted
        self.numbers = tuple(member.number for member in members)
        first = members[0].violation
        required = {atom: atoms.scan(atom, SETTLED) for atom in _always_positive(members)}
        optional = {atom: atoms.scan(atom) for atom in first.atoms if atom not in required}
        # A required atom that is always 1 adds nothing to the distance, so it is not fetched.
        self.fetched: dict[ast.Atom, Scan] = {a: scan for a, scan in required.items() if not atoms.is_certain(a)}
        self.fetched |= optional
        self.variables = members[0].rule.variables
        self.plan: JoinPlan = planner.plan(Query(tuple(required.values()), tuple(optional.values()), tests=first.tests))

    def shares(self) -> list[slice]:
        return self.plan.shares()

    def statement(self) -> Statement:
        return self._statement(self.plan, slice(None))

    def run(self, engine: Engine, share: slice) -> Harvest:
        return self._harvest(engine.fetch(self._statement(self.plan, share)))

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
        numbers = {atom: f"coalesce({join.column(scan, 'atom')}, {UNLISTED})" for atom, scan in self.fetched.items()}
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
            self._select(member, bindings, numbers, harvest)
        return harvest

    def _select(
        self, member: Member, bindings: Mapping[str, Codes], numbers: Mapping[ast.Atom, Indices], harvest: Harvest
    ) -> None:
        """Add the rows of the join that are groundings of one rule."""
        atoms, (number, rule, violation) = self.atoms, (member.number, member.rule, member.violation)
        constants = atoms.facts.constants

        def bindings_of(rows: np.ndarray) -> Codes:
            return np.stack([bindings[name][rows] for name in rule.variables])

        size = len(bindings[rule.variables[0]])
        offsets, live = np.ones(size), np.ones(size, bool)
        literals = [(atom, 1.0) for atom in violation.positive] + [(atom, -1.0) for atom in violation.negative]
        for atom, sign in literals:
            if atom not in numbers:
                live &= sign > 0
                continue
            values = atoms.values[numbers[atom]]
            if sign > 0:
                live &= (values > SETTLED) | atoms.is_target(numbers[atom])
                offsets += values - 1
            else:
                live &= values < 1 - SETTLED
                offsets -= values

        slots = [(atom, sign) for atom, sign in literals if atom in numbers and atoms.is_open(atom)]
        for atom, sign in slots:
            if sign < 0 and (unlisted := np.flatnonzero(live & (numbers[atom] == UNLISTED))).size:
                example = ground_text(rule, bindings_of(unlisted[:1])[:, 0], constants, atom)
                harvest.findings.append(self._unlisted(member, atom, example, unlisted.size))
                live[unlisted] = False
        for (up, sign), (down, other) in itertools.combinations(slots, 2):
            if sign != other and up.predicate == down.predicate:  # one target on both sides always satisfies a clause
                live &= (numbers[up] != numbers[down]) | ~atoms.is_target(numbers[up])

        has_target = np.zeros(size, bool)
        for atom, _ in slots:
            has_target |= atoms.is_target(numbers[atom])
        if rule.weight is None:
            broken = bindings_of(np.flatnonzero(live & ~has_target & (offsets > BROKEN)))
            harvest.findings += broken_by_observations(number, rule, broken, constants)
        if (rows := np.flatnonzero(live & has_target)).size:
            variables = np.stack([numbers[atom][rows] for atom, _ in slots], axis=1)
            variables = np.where(atoms.is_target(variables), variables, NO_VARIABLE)
            kind = Kind.AT_MOST if rule.weight is None else soft_kind(rule)
            block = Block(kind, variables, np.array([[sign for _, sign in slots]]), offsets[rows], NO_WEIGHT)
            harvest.groundings.append(Groundings(number, block, bindings_of(rows)))

    def _unlisted(self, member: Member, atom: ast.Atom, example: str, count: int) -> Finding:
        if not self.skip_unlisted:
            hint = (
                f"add it to the targets of `{atom.predicate}`, or narrow the rule's body to the atoms that are listed"
            )
            raise error(f"this rule needs `{example}`, which is neither observed nor a target", atom.span, hint)
        message = "dropped {count} with an atom that is neither observed nor a target, such as `{example}`"
        return Finding(member.number, message, count, example)
