"""The forces on a target: each ground rule's multiplier `y` times the target's coefficient `a` in it, as `−y·a`."""

from __future__ import annotations

import dataclasses
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import Codes
from srlc.compiler.psl.atoms import UNLISTED
from srlc.compiler.psl.rules import summed_names
from srlc.explaining import Explanation
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import plural
from srlc.grammar.syntax import Constant
from srlc.naming import AtomName, coded, read_atom, unknown_atom
from srlc.notebook import Panel
from srlc.psl.scenario import Scenario
from srlc.runtime.incremental.pool import Rows

_AT_BOUND = 1e-6
_NEGLIGIBLE = 1e-9  # of the greatest weight or force: only the solver's rounding


@dataclass(frozen=True)
class Force:
    force: float  # above 0 it pushes the atom up
    line: int
    weight: float | None  # None for a hard rule
    text: str  # the ground rule, with each atom's value in square brackets


@dataclass(frozen=True, kw_only=True, repr=False)
class PslExplanation(Explanation):
    """`forces`, `rest` and `bound` add up to `imbalance`, which is 0 at the exact optimum."""

    observed: bool = False
    forces: tuple[Force, ...] = ()  # strongest first
    rest: float = 0.0  # the sum of the forces that `top` left out
    left_out: int = 0
    idle: int = 0  # ground rules that hold the atom and exert no force
    bound: float = 0.0  # what keeps the value within [0, 1]
    imbalance: float = 0.0
    causes: tuple[PslExplanation, ...] = ()  # the other targets in `forces`, as far as `depth` reaches

    def panels(self, level: int = 0) -> Iterator[Panel]:
        rows = [
            (f"{f.force:+.4g}", str(f.line), "hard" if f.weight is None else f"{f.weight:g}", f.text)
            for f in self.forces
        ]
        if self.left_out:
            rows.append((f"{self.rest:+.4g}", "", "", f"and {plural(self.left_out, 'weaker ground rule')}"))
        if self.bound:
            rows.append((f"{self.bound:+.4g}", "", "hard", f"no value is {'below 0' if self.bound > 0 else 'above 1'}"))
        title = f"{self.atom} = {self.value:.4f}{', as observed' if self.observed else ''}"
        yield Panel(
            title, ["force", "line", "weight", "ground rule"], rows, "" if self.observed else self._note(), level
        )
        for cause in self.causes:
            yield from cause.panels(level + 1)

    def _note(self) -> str:
        if not self.forces:
            if not self.idle:
                return "No ground rule touches it."
            return f"Nothing pushes it: at this value it costs nothing in its {plural(self.idle, 'ground rule')}."
        is_even = abs(self.imbalance) < 1e-6 * abs(self.forces[0].force)
        balance = "The forces balance" if is_even else f"The forces balance to within {abs(self.imbalance):.1e}"
        return (
            f"{balance}; no force comes from {plural(self.idle, 'other ground rule')}." if self.idle else f"{balance}."
        )


def explain(scenario: Scenario, atom: AtomName, depth: int, top: int) -> PslExplanation:
    atoms = scenario.revision.atoms
    constants = atoms.facts.constants
    predicate, texts = read_atom(atom, atoms.facts.predicates)
    codes = coded([texts], constants)
    if (number := int(atoms.find(predicate.key, codes)[0])) == UNLISTED:
        fault = (
            "is neither observed nor a target" if predicate.key in atoms.open else "is not listed, so it counts as 0"
        )
        raise unknown_atom(predicate.name, texts, atoms.listed(predicate.key).arguments, constants, fault)
    name = constants.atom_text(predicate.name, codes[:, 0])
    if not atoms.is_target(np.array([number], np.int32))[0]:
        return PslExplanation(atom=name, value=float(atoms.values[number]), observed=True)

    # Breadth first, so that each atom is explained once, as near to the start as it occurs.
    found: dict[int, tuple[PslExplanation, list[int]]] = {}
    waiting, seen = deque([(number, name, depth)]), {number}
    while waiting:
        variable, name, left = waiting.popleft()
        explanation, neighbours = _explain_variable(scenario, variable, name, top)
        causes = [other for other in neighbours if other not in seen][:top] if left > 1 else []
        seen.update(causes)
        waiting.extend((other, atoms.text(other), left - 1) for other in causes)
        found[variable] = explanation, causes
    for variable, (explanation, causes) in reversed(list(found.items())):
        found[variable] = dataclasses.replace(explanation, causes=tuple(found[other][0] for other in causes)), []
    return found[number][0]


def _explain_variable(scenario: Scenario, variable: int, name: str, top: int) -> tuple[PslExplanation, list[int]]:
    """Also returns the variables of the ground rules that are shown."""
    balance = scenario.balance
    rows, value = balance.rows_of(variable), float(balance.values[variable])
    forces = -balance.duals[rows.numbers] * rows.per_row(rows.coefficients * (rows.variables == variable))
    least = _NEGLIGIBLE * max(np.abs(forces).max(initial=0), rows.weights.max(initial=0))
    order = np.argsort(-np.abs(forces), stable=True)[: np.count_nonzero(np.abs(forces) > least)]
    is_up = forces[order] > 0
    is_shown = np.where(is_up, is_up.cumsum(), (~is_up).cumsum()) <= top
    shown, net = rows.take(order[is_shown], rows.starts()), float(forces[order].sum())
    is_held = abs(net) > least and (value <= _AT_BOUND if net < 0 else value >= 1 - _AT_BOUND)
    explanation = PslExplanation(
        atom=name,
        value=value,
        forces=tuple(
            Force(f, *rule) for f, rule in zip(forces[order[is_shown]].tolist(), describe(scenario, shown), strict=True)
        ),
        rest=float(forces[order[~is_shown]].sum()),
        left_out=int(np.count_nonzero(~is_shown)),
        idle=len(rows) - len(order),
        bound=-net if is_held else 0.0,
        imbalance=0.0 if is_held else net,
    )
    return explanation, list(dict.fromkeys(shown.variables.tolist()))


def describe(scenario: Scenario, rows: Rows) -> Iterator[tuple[int, float | None, str]]:
    """Each potential's line, weight, and ground rule with the values filled in."""
    revision, constants = scenario.revision, scenario.revision.atoms.facts.constants
    groundings = [revision.grounding(potential) for potential in rows.numbers.tolist()]
    expressions = []
    for number, codes in groundings:
        rule = revision.rule_set.rules[number]
        binding = dict(zip(rule.variables, map(constants.text, codes.tolist()), strict=True))
        expressions.append(ast.substitute((rule.syntax.expression, rule.syntax.filters), binding))
    mentioned = [[node for node in ast.walk(expression) if isinstance(node, ast.Atom)] for expression, _ in expressions]
    values = _values(scenario, [atom for atoms in mentioned for atom in atoms if not summed_names(atom)])
    for place, ((number, codes), (expression, filters)) in enumerate(zip(groundings, expressions, strict=True)):
        syntax, done, rest = revision.rule_set.rules[number].syntax, "", str(expression)
        for atom in mentioned[place]:
            value = _sum(scenario, number, codes, atom) if summed_names(atom) else values[atom]
            before, text, rest = rest.partition(str(atom))
            done += f"{before}{text}[{round(value, 3) + 0.0:g}]"
        ending = " ^2" if syntax.squared else "" if syntax.weight else " ."
        weight = None if rows.hard[place] else float(rows.weights[place])
        yield syntax.span.line, weight, " ".join([done + rest + ending, *map(str, filters)])


def _value_of(scenario: Scenario, numbers: Codes) -> np.ndarray:
    atoms = scenario.revision.atoms
    return np.where(atoms.is_target(numbers), scenario.balance.values.take(numbers, mode="clip"), atoms.values[numbers])


def _values(scenario: Scenario, ground_atoms: Sequence[ast.Atom]) -> dict[ast.Atom, float]:
    """One look-up for each predicate."""
    atoms = scenario.revision.atoms
    values: dict[ast.Atom, float] = {}
    for key in {predicate_key(atom.predicate) for atom in ground_atoms}:
        own, types = [a for a in ground_atoms if predicate_key(a.predicate) == key], atoms.facts.predicates[key].types
        texts = [
            [str(kind.canonical(t.text)) for t, kind in zip(a.arguments, types, strict=True) if isinstance(t, Constant)]
            for a in own
        ]
        numbers = atoms.find(key, coded(texts, atoms.facts.constants))
        values.update(zip(own, _value_of(scenario, numbers).tolist(), strict=True))
    return values


def _sum(scenario: Scenario, number: int, codes: Codes, written: ast.Atom) -> float:
    """The total of the terms that pass the filter."""
    grounder, atoms, names = scenario.revision.linear_grounder(number), scenario.revision.atoms, summed_names(written)
    atom = next(atom for atom in grounder.form.atoms if summed_names(atom) == names)
    terms = grounder.filtered(atoms.lookup.pairs, grounder.scan_of(codes[:, None]), atoms.scan(atom), names, "atom")
    return float(_value_of(scenario, np.ascontiguousarray(terms[1])).sum())
