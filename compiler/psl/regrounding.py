"""Grounding again only the bindings that mention an edited atom.

Edits never unlist an atom, so a join over the new facts finds every binding that was, or now is, a grounding.
"""

from __future__ import annotations

import bisect
import dataclasses
import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.rows import Places, distinct_rows
from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import Codes
from srlc.compiler.joins.query import Relation, Scan, Test
from srlc.compiler.psl.atoms import UNLISTED
from srlc.compiler.psl.editing import EditableAtoms, Edits, whole_scan
from srlc.compiler.psl.families import Member
from srlc.compiler.psl.ground import NO_WEIGHT, Groundings, GroundProgram, Harvest
from srlc.compiler.psl.ground_arithmetic import LinearGrounder
from srlc.compiler.psl.ground_logic import Selector, always_positive, over_same_atoms
from srlc.compiler.psl.grounding import add_up, number_weights, open_predicates, relax
from srlc.compiler.psl.lookup import Bindings
from srlc.compiler.psl.options import Options
from srlc.compiler.psl.rules import Clause, Linear, RuleSet, summed_names, variable_names
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import Diagnostic
from srlc.runtime.field import NO_VARIABLE, Block


@dataclass(frozen=True, eq=False)
class Layer:
    """Potentials that are numbered from `first`, part after part."""

    parts: tuple[Groundings, ...]
    first: int = 0
    _by_rule: dict[int, Relation] = dataclasses.field(default_factory=dict)

    @cached_property
    def starts(self) -> list[int]:
        return list(itertools.accumulate((len(part.block) for part in self.parts), initial=self.first))

    def bindings(self, rule: int) -> Relation | None:
        """A rule's bindings, with the number of each one's potential."""
        if rule not in self._by_rule and (own := [n for n, part in enumerate(self.parts) if part.rule == rule]):
            codes = np.hstack([self.parts[n].bindings for n in own]) if own[1:] else self.parts[own[0]].bindings
            numbers = np.concatenate([np.arange(*self.starts[n : n + 2], dtype=np.int32) for n in own])
            self._by_rule[rule] = Relation("#potentials", codes, {"potential": numbers})
        return self._by_rule.get(rule)


@dataclass(frozen=True)
class Patch:
    """What some edits do to a ground program."""

    revision: Revision
    stale: Places  # potentials that no longer hold; some may have gone already
    parts: tuple[Groundings, ...]  # those that are added, with no weights yet
    warnings: tuple[Diagnostic, ...]


@dataclass(frozen=True, eq=False)
class Revision:
    """A ground program, and the potentials that edits have added since. Stale ones keep their numbers."""

    rule_set: RuleSet
    options: Options
    atoms: EditableAtoms
    original: Layer
    added: Layer
    sharing: tuple[list[Member], ...]  # clauses that one join serves

    @classmethod
    def of(cls, program: GroundProgram, options: Options) -> Revision:
        atoms = EditableAtoms(program.facts, open_predicates(program.facts.tables, options))
        rules, original = enumerate(program.rule_set.rules), Layer(program.groundings)
        sharing = []
        for group in over_same_atoms(Member(n, r, r.form.violation) for n, r in rules if isinstance(r.form, Clause)):
            binds_all = len(variable_names(always_positive(group))) == len(group[0].rule.variables)
            sharing += [group] if binds_all else [[member] for member in group]
        return cls(program.rule_set, options, atoms, original, Layer((), original.starts[-1]), tuple(sharing))

    def grounding(self, potential: int) -> tuple[int, Codes]:
        """A potential's rule and binding."""
        layer = self.original if potential < self.added.first else self.added
        place = bisect.bisect_right(layer.starts, potential) - 1
        return layer.parts[place].rule, layer.parts[place].bindings[:, potential - layer.starts[place]]

    def linear_grounder(self, number: int) -> LinearGrounder:
        rule = self.rule_set.rules[number]
        assert isinstance(rule.form, Linear)
        return LinearGrounder(number, rule, rule.form, self.atoms, self.atoms.lookup, memory=0)

    def patch(self, atoms: EditableAtoms, edits: Edits) -> Patch:
        """`atoms` are this revision's, after `edits`. Raises `TooManyRowsError` if those touch too much."""
        edited, harvest = dataclasses.replace(self, atoms=atoms), Harvest()
        grown = {key for key in edits if atoms.listed(key) is not self.atoms.listed(key)}
        redone = {**edited._clauses(edits, harvest), **edited._sums(edits, grown, harvest)}
        stale = [np.empty(0, np.int32)]
        for (number, bindings), layer in itertools.product(redone.items(), (self.original, self.added)):
            if (relation := layer.bindings(number)) is not None:
                rows = atoms.lookup.extend(bindings, whole_scan(relation, self.rule_set.rules[number].variables))[2]
                stale.append(relation.payload["potential"][rows])
        parts = tuple(harvest.groundings)
        if self.options.relax:
            parts = tuple(relaxed for part in parts for relaxed in relax(part, self.options))
        edited = dataclasses.replace(edited, added=Layer(self.added.parts + parts, self.added.first))
        return Patch(
            edited, np.concatenate(stale, dtype=np.int64), parts, tuple(add_up(harvest.findings, self.rule_set))
        )

    def order(self, alive: NDArray[np.bool_]) -> Places:
        """The numbers of the potentials of `program`, in its order."""
        return np.concatenate([np.empty(0, int), *(start + rows for _, start, rows in self._living(alive))])

    def _living(self, alive: NDArray[np.bool_]) -> Iterator[tuple[Groundings, int, Places]]:
        """Each part that is left, by rule, with its first number and its rows that are `alive`."""
        parts = (pair for layer in (self.original, self.added) for pair in zip(layer.parts, layer.starts, strict=False))
        for part, start in sorted(parts, key=lambda pair: pair[0].rule):
            if (rows := np.flatnonzero(alive[start : start + len(part.block)])).size:
                yield part, start, rows

    def program(self, alive: NDArray[np.bool_]) -> GroundProgram:
        """The potentials that are `alive`, over consecutive variables again."""
        variables = np.concatenate([np.empty(0, np.int32), *self.atoms.variables.values()])
        places = np.full(len(self.atoms.values), NO_VARIABLE, np.int32)  # NO_VARIABLE reads the last place
        places[variables] = np.arange(len(variables))
        parts = []
        for part, _, rows in self._living(alive):
            block = part.block
            coefficients = block.coefficients[rows] if len(block.coefficients) > 1 else block.coefficients
            kept = Block(block.kind, places[block.variables[rows]], coefficients, block.constants[rows], NO_WEIGHT)
            parts.append(Groundings(part.rule, kept, part.bindings.take(rows, axis=1)))
        return number_weights(self.rule_set, self.atoms.facts, parts)

    def _clauses(self, edits: Edits, harvest: Harvest) -> dict[int, Bindings]:
        redone, selector = {}, Selector(self.atoms, self.options.skip_unlisted)
        for group in self.sharing:
            violation, names = group[0].violation, group[0].rule.variables
            seeds = self._seeds(violation.atoms, edits, names)
            required = always_positive(group)
            bindings = self._joined(seeds, required, names, violation.tests, exact=False)
            bindings, numbers = self._numbered(bindings, required, violation.atoms)
            if bindings.size:
                for member in group:
                    selector.select(member, bindings.columns, numbers, harvest)
                    redone[member.number] = bindings
        return redone

    def _sums(self, edits: Edits, grown: set[str], harvest: Harvest) -> dict[int, Bindings]:
        redone = {}
        for number, rule in enumerate(self.rule_set.rules):
            if not isinstance(form := rule.form, Linear):
                continue
            filtering = (atom for _, options in form.filters for option in options for atom in option.atoms)
            seeds: Iterable[Bindings] = self._seeds((*form.atoms, *filtering), edits, rule.variables)
            closed = {predicate_key(a.predicate) for a in form.atoms if summed_names(a) and not self.atoms.is_open(a)}
            if closed & grown and any(isinstance(node, ast.Cardinality) for node in ast.walk(rule.syntax)):
                seeds = [Bindings()]  # a new constant may add to every grounding's `|V|`
            bindings = self._joined(seeds, form.atoms, rule.variables, form.tests, exact=True)
            if bindings.size:
                grounder = self.linear_grounder(number)
                numbers = self._numbered(bindings, (), grounder.plain)[1]
                found = grounder.harvest(bindings.stacked(rule.variables), numbers, self.atoms.lookup.pairs)
                harvest.groundings += found.groundings
                harvest.findings += found.findings
                redone[number] = bindings
        return redone

    def _seeds(self, atoms: Iterable[ast.Atom], edits: Edits, names: Sequence[str]) -> Iterator[Bindings]:
        """For each of a rule's atoms, the partial bindings under which it is an edited one."""
        for atom in atoms:
            if (table := edits.get(predicate_key(atom.predicate))) is not None:
                scan = Scan(Relation("#edits", table.arguments), self.atoms.scan(atom).terms, "the edits")
                if (seed := self.atoms.lookup.extend(Bindings(), scan)[0]).size:
                    yield seed.projected(names)

    def _joined(
        self,
        seeds: Iterable[Bindings],
        required: Sequence[ast.Atom],
        names: Sequence[str],
        tests: Iterable[Test],
        exact: bool,
    ) -> Bindings:
        lookup = self.atoms.lookup
        found = [lookup.join(seed, map(self.atoms.scan, required), names, exact).stacked(names) for seed in seeds]
        if not found:
            return Bindings(size=0)
        return lookup.passing(Bindings.of(names, distinct_rows(np.hstack(found))), tests)

    def _numbered(
        self, bindings: Bindings, required: Sequence[ast.Atom], atoms: Iterable[ast.Atom]
    ) -> tuple[Bindings, Mapping[ast.Atom, Codes]]:
        """The bindings under which the `required` atoms are listed, and the numbers of all atoms under those."""
        numbers: dict[ast.Atom, Codes] = {}
        for atom in dict.fromkeys((*required, *atoms)) if bindings.size else ():
            found = numbers[atom] = self.atoms.lookup.find(bindings, self.atoms.scan(atom), "atom", UNLISTED)
            if atom in required and len(kept := np.flatnonzero(found != UNLISTED)) < bindings.size:
                bindings, numbers = bindings.take(kept), {other: own[kept] for other, own in numbers.items()}
        return bindings, numbers
