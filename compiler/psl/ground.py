"""The ground program: potentials that remember the rule and the binding that they came from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Constants, Facts
from srlc.compiler.indexed import look_up_values
from srlc.compiler.joins.engine import Engine
from srlc.compiler.joins.planner import JoinPlan
from srlc.compiler.joins.statement import Statement
from srlc.compiler.psl.rules import Rule, RuleSet
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import Diagnostic, plural
from srlc.runtime.field import Block, Field, Floats, Kind

if TYPE_CHECKING:
    from srlc.runtime.admm import Solver
    from srlc.runtime.learning.potentials import Potentials

BROKEN = 1e-6  # a hard rule is broken beyond this distance
NO_WEIGHT = np.zeros(1, np.int32)  # until the weights are numbered


@dataclass(frozen=True)
class Groundings:
    """Some of a rule's potentials. `bindings[v, j]` is the value of the rule's variable `v` in potential `j`."""

    rule: int
    block: Block
    bindings: Codes


@dataclass(frozen=True)
class GroundProgram:
    rule_set: RuleSet
    facts: Facts
    groundings: tuple[Groundings, ...]  # one for each block of `field`
    weight_keys: tuple[Codes, ...]  # for each of the rule set's weights, the index values of its members
    warnings: tuple[Diagnostic, ...] = ()

    @property
    def weight_starts(self) -> list[int]:
        """Where each weight's members begin in the weight vector. Its last place is for relaxed hard rules."""
        return np.cumsum([0, *(keys.shape[1] for keys in self.weight_keys)]).tolist()

    @property
    def variable_count(self) -> int:
        return sum(len(table) for (_, role), table in self.facts.tables.items() if role is Role.TARGETS)

    @property
    def field(self) -> Field:
        return Field(self.variable_count, self.weight_starts[-1] + 1, tuple(part.block for part in self.groundings))

    @property
    def learners(self) -> tuple[str, ...] | None:
        """The methods that can learn from it, if not all. The first is the default."""
        return None

    def solver(self, threads: int) -> Solver:
        from srlc.runtime.admm import Solver

        return Solver(self.field, threads)

    def potentials(self, hard_only: bool = False) -> Potentials:
        """In the learners' form."""
        from srlc.runtime.learning.potentials import Potentials

        return Potentials.of(self.field.hard if hard_only else self.field)

    def rule_sizes(self) -> Counter[int]:
        """The number of potentials of each rule that has some."""
        sizes: Counter[int] = Counter()
        for part in self.groundings:
            sizes[part.rule] += len(part.block)
        return sizes

    def written_weights(self) -> Floats:
        """The weights as the model gives them, without the last place."""
        pairs = zip(self.rule_set.weights, self.weight_keys, strict=True)
        members = (look_up_values(weight.learned, keys, self.facts.constants, weight.value) for weight, keys in pairs)
        return np.concatenate([np.empty(0), *members])

    def origin(self, block: int, row: int) -> tuple[Rule, Codes]:
        """The rule and the binding behind a potential."""
        part = self.groundings[block]
        return self.rule_set.rules[part.rule], part.bindings[:, row]

    def ground_rule(self, block: int, row: int) -> str:
        return ground_text(*self.origin(block, row), self.facts.constants)

    def broken_rows(self, values: Floats, beyond: float) -> list[tuple[int, int, int]]:
        return broken_rows(self.groundings, values, beyond)


def broken_rows(parts: Sequence[Groundings], values: Floats, beyond: float) -> list[tuple[int, int, int]]:
    """For each hard block that `values` break: its number, the first broken row, and how many there are."""
    hard = ((number, part.block) for number, part in enumerate(parts) if part.block.kind.hard)
    broken = ((number, np.flatnonzero(block.losses(values) > beyond)) for number, block in hard)
    return [(number, int(rows[0]), rows.size) for number, rows in broken if rows.size]


def ground_text(rule: Rule, codes: Codes, constants: Constants, node: Any = None) -> str:
    """A rule's expression, or one node of it, under a binding."""
    binding = dict(zip(rule.variables, map(constants.text, codes), strict=True))
    return str(ast.substitute(node or rule.syntax.expression, binding))


def soft_kind(rule: Rule) -> Kind:
    return Kind.SQUARED if rule.syntax.squared else Kind.LINEAR


@dataclass(frozen=True)
class Finding:
    """Groundings of a rule that the user should hear of. Findings with the same `message` are added up."""

    rule: int
    message: str  # with `{count}` and `{example}` to fill in
    count: int
    example: str
    hint: str | None = None
    is_total: bool = False  # `count` is of the whole rule, whichever share found it

    def diagnostic(self, rule: Rule, count: int) -> Diagnostic:
        text = self.message.format(count=plural(count, "grounding"), example=self.example)
        return Diagnostic(text, rule.syntax.span, self.hint, "warning")


def broken_by_observations(number: int, rule: Rule, bindings: Codes, constants: Constants) -> list[Finding]:
    if not bindings.shape[1]:
        return []
    message = "the observations alone break this hard rule in {count}, such as `{example}`"
    hint = "no target is involved, so the answer does not change"
    return [Finding(number, message, bindings.shape[1], ground_text(rule, bindings[:, 0], constants), hint)]


@dataclass
class Harvest:
    """What one job produced."""

    groundings: list[Groundings] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)


class Share(NamedTuple):
    """A piece of a grounder's work that depends on no other."""

    plan: JoinPlan
    rows: slice  # of the plan's first atom


class Grounder(Protocol):
    """Grounds the rules that share one join."""

    numbers: tuple[int, ...]

    @property
    def plan(self) -> JoinPlan: ...

    @property
    def parts(self) -> list[JoinPlan]:
        """What is run: `plan`, or the plans that it divides into."""

    def statement(self) -> Statement: ...

    def shares(self) -> list[Share]: ...

    def run(self, engine: Engine, share: Share) -> Harvest: ...

    def potentials_per_row(self, engine: Engine) -> float:
        """An estimate, for each row of the plan."""
