"""Keeping a ground program within the memory budget."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from srlc.compiler.facts.store import Constants
from srlc.compiler.joins.engine import open_engine
from srlc.compiler.joins.limits import check_work, count_text, too_large
from srlc.compiler.psl.atoms import Atoms
from srlc.compiler.psl.ground import Grounder, Harvest
from srlc.compiler.psl.rules import Rule, RuleSet
from srlc.grammar.diagnostics import InputError
from srlc.runtime.field import Block, Field

_SOLVER_BYTES = 32  # for each potential that is presolved
_MOST_PRESOLVED = 20_000_000  # beyond this, the solver takes components in batches


def _solver_bytes(count: float) -> float:
    return _SOLVER_BYTES * min(count, _MOST_PRESOLVED)


class Sizes:
    def __init__(self, rule_set: RuleSet, atoms: Atoms, budget: int) -> None:
        self._rules, self._atoms, self._budget = rule_set.rules, atoms, budget
        self._made: dict[Grounder, float] = defaultdict(float)
        self._made_count, self._made_bytes = 0, 0

    def check_estimates(self, grounders: Sequence[Grounder], constants: Constants) -> None:
        """Refuse before any work is done. Pruning is estimated only if the joins alone look too large."""
        counts = {grounder: 2 * len(grounder.numbers) * grounder.plan.rows for grounder in grounders}
        if self._bytes(counts) > self._budget:
            with open_engine(constants) as engine:
                counts = {grounder: grounder.plan.rows * grounder.potentials_per_row(engine) for grounder in grounders}
            if self._bytes(counts) > self._budget:
                raise self._refusal(counts, "about")
        for grounder in grounders:
            for plan in grounder.parts:
                check_work(plan, self._rule(grounder).syntax.span)

    def add(self, grounder: Grounder, harvest: Harvest) -> None:
        """Count what was really made, in case the estimate was low."""
        count = sum(len(part.block) for part in harvest.groundings)
        self._made[grounder] += count
        self._made_count += count
        self._made_bytes += count * self._potential_bytes(grounder)
        if self._made_bytes + _solver_bytes(self._made_count) > self._budget:
            raise self._refusal(self._made, "at least")

    def check_components(self, blocks: Sequence[Block]) -> None:
        """The solver cannot take a connected component in batches, and its size shows only after grounding."""
        if self._made_bytes + _SOLVER_BYTES * self._made_count <= self._budget:
            return
        from srlc.runtime.admm.batches import find_components

        largest = np.bincount(*find_components(Field(self._atoms.variable_count, 1, tuple(blocks)))).max()
        if (needed := self._made_bytes + _SOLVER_BYTES * largest) > self._budget:
            grounder = max(self._made, key=self._made.__getitem__)
            size = f"the model's {count_text(largest)} connected potentials, which must be solved together,"
            raise too_large(grounder.plan, size, needed, self._budget, self._rule(grounder).syntax.span)

    def _rule(self, grounder: Grounder) -> Rule:
        return self._rules[grounder.numbers[0]]

    def _bytes(self, counts: Mapping[Grounder, float]) -> float:
        kept = sum(count * self._potential_bytes(grounder) for grounder, count in counts.items())
        return kept + _solver_bytes(sum(counts.values()))

    def _potential_bytes(self, grounder: Grounder) -> int:
        """Its constant, multiplier, binding and variables, leaving out the terms of sums."""
        rule = self._rule(grounder)
        return 16 + 4 * len(rule.variables) + 4 * sum(map(self._atoms.is_open, rule.form.atoms))

    def _refusal(self, counts: Mapping[Grounder, float], how_near: str) -> InputError:
        largest = max(counts, key=counts.__getitem__)
        others = ", with those of the other rules," if len(counts) > 1 else ""
        size = f"{how_near} {count_text(counts[largest])} potentials{others}"
        return too_large(largest.plan, size, self._bytes(counts), self._budget, self._rule(largest).syntax.span)
