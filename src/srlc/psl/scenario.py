"""A solved program, indexed for explanations and what-if."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from srlc.compiler.indexed import look_up_values
from srlc.compiler.psl.ground import Groundings, GroundProgram
from srlc.compiler.psl.grounding import weight_index
from srlc.compiler.psl.regrounding import Patch, Revision
from srlc.psl.model import PslModel
from srlc.psl.program import PslProgram
from srlc.psl.reweighting import reweighted_model
from srlc.runtime.field import Field
from srlc.runtime.incremental.balance import Balance
from srlc.runtime.incremental.pool import Rows
from srlc.runtime.learning.potentials import Mask, Places

if TYPE_CHECKING:
    from srlc.psl.result import PslResult


@dataclass(frozen=True, eq=False)
class Scenario:
    """The potentials have the same numbers in `revision` and `balance`."""

    model: PslModel
    revision: Revision
    balance: Balance
    relaxed_weight: float

    @classmethod
    def of(cls, result: PslResult) -> Scenario:
        program = result.program
        model, weights = inference_model(program), program.weights
        ground = dataclasses.replace(program.ground, rule_set=model.inference.rule_set)
        balance = Balance.of(ground.field, weights, result.solution, result.duals)
        return cls(model, Revision.of(ground, model.inference.options), balance, float(weights[-1]))

    def patched(self, patch: Patch) -> tuple[Scenario, Places]:
        """Not solved yet. Also returns the variables that the patch disturbs."""
        atoms = patch.revision.atoms
        count = 1 + max((int(numbers.max(initial=-1)) for numbers in atoms.variables.values()), default=-1)
        added = self._rows(patch.revision, patch.parts, max(count, len(self.balance.values)))
        balance, touched = self.balance.replacing(patch.stale, added, count)
        scenario = dataclasses.replace(self, revision=patch.revision, balance=balance)
        return scenario, touched[atoms.is_target(touched.astype(np.int32))]

    def _rows(self, revision: Revision, parts: Sequence[Groundings], variable_count: int) -> Rows:
        rule_set, weights = revision.rule_set, [np.empty(0)]
        for part in parts:
            if (owner := rule_set.rules[part.rule].weight) is None:
                weights.append(np.full(len(part.block), 0.0 if part.block.kind.hard else self.relaxed_weight))
            else:
                weight, index = rule_set.weights[owner], weight_index(rule_set, part)
                weights.append(look_up_values(weight.learned, index, revision.atoms.facts.constants, weight.value))
        field = Field(variable_count, 1, tuple(part.block for part in parts))
        rows = Rows.of(field, np.zeros(1), first=len(self.balance.pool))
        return dataclasses.replace(rows, weights=np.concatenate(weights))


def inference_model(program: PslProgram) -> PslModel:
    """The model with the weights that it infers with, and no learn phase to change them again."""
    model = program.model
    if model.learns:
        return reweighted_model(program, {})
    return dataclasses.replace(model, learning=None) if model.learning else model


@dataclass(eq=False, repr=False, kw_only=True)
class EditedProgram(PslProgram):
    """Its potentials are put together only for those who need them all."""

    revision: Revision
    alive: Mask

    @cached_property
    def ground(self) -> GroundProgram:
        return self.revision.program(self.alive)
