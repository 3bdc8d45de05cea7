"""Changing a solved program, and solving again only what the change touches."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterable, Mapping
from numbers import Real

import numpy as np

from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Constants, Facts, Table, default_columns
from srlc.compiler.psl.checker import check_filters_are_closed
from srlc.compiler.psl.editing import EditableAtoms, Edits
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.grounding import ground, open_predicates
from srlc.compiler.psl.lookup import TooManyRowsError
from srlc.grammar.diagnostics import did_you_mean, error, warning
from srlc.grammar.syntax import quote
from srlc.naming import MAX_COMPARED, AtomName, coded, read_atom
from srlc.psl.model import PslModel
from srlc.psl.program import PslProgram, check_tolerance
from srlc.psl.result import PslResult
from srlc.psl.reweighting import Weights, reweighted_model
from srlc.psl.scenario import EditedProgram, Scenario, inference_model
from srlc.psl.storage import Stored
from srlc.runtime.incremental import settling
from srlc.runtime.solution import Solution, Status

_MOST_PARTS = 2000  # added since the last whole solve; each one slows the next change a little


def what_if(
    result: PslResult,
    observe: Mapping[AtomName, float],
    targets: Iterable[AtomName],
    weights: Weights,
    tolerance: float | None,
) -> PslResult:
    check_tolerance(tolerance)
    if not isinstance(observe, Mapping) or not isinstance(weights, Mapping) or isinstance(targets, str):
        hint = 'as in `what_if({"Knows(ann, bob)": 0.5}, targets=["Smokes(dan)"], weights={"prior": 2})`'
        raise error("observations and weights go in dicts, and targets in a list", hint=hint)
    model = reweighted_model(result.program, weights) if weights else None
    for atom, value in observe.items():
        if not isinstance(value, Real | np.bool_) or not 0 <= value <= 1:
            raise error(f"the value of `{atom}` must be a number from 0 to 1, not {value!r}")
    if values := [*observe.items(), *((atom, math.nan) for atom in targets)]:
        result = _edited(result, values, tolerance)
    if model is None:
        return result
    rule_set = model.inference.rule_set
    program = _program(
        result.program, model, dataclasses.replace(result.program.ground, rule_set=rule_set, warnings=())
    )
    program.solver = result.program.solver  # it knows nothing of the weights
    return program.infer(tolerance=tolerance, start=dataclasses.replace(result, program=program))


def _edited(result: PslResult, values: list[tuple[AtomName, float]], tolerance: float | None) -> PslResult:
    earlier = result.program
    scenario = None if result.problem else result.scenario
    model = scenario.model if scenario else inference_model(earlier)
    rule_set, options = model.inference.rule_set, model.inference.options
    if scenario:
        before = scenario.revision.atoms
    else:
        before = EditableAtoms(earlier.ground.facts, open_predicates(earlier.ground.facts.tables, options))
    edits, constants = _read_edits(values, before.facts)
    atoms = before.edited(edits, constants)
    # Opening a predicate changes what all its unlisted atoms mean. A new index may change the weight of relaxed rules.
    is_local = atoms.open == before.open and not (options.relax and any(weight.arity for weight in rule_set.weights))
    if scenario and is_local and (solved := _locally(result, scenario, atoms, edits, tolerance)):
        return solved
    check_filters_are_closed(rule_set, atoms.open)
    program = _program(earlier, model, ground(rule_set, atoms.facts, options, earlier.resources))
    return program.infer(tolerance=tolerance, start=result)


def _locally(
    result: PslResult, scenario: Scenario, atoms: EditableAtoms, edits: Edits, tolerance: float | None
) -> PslResult | None:
    """None if the edits touch too many groundings."""
    try:
        patch = scenario.revision.patch(atoms, edits)
    except TooManyRowsError:
        return None
    resources = result.program.resources
    for diagnostic in patch.warnings:
        resources.monitor.report(diagnostic)
    new = atoms.facts.constants.texts[len(result.constants.texts) :]
    if len(new) and not len(patch.stale) and not any(len(part.block) for part in patch.parts):
        hint = did_you_mean(new[0], result.constants.texts[:MAX_COMPARED])
        resources.monitor.report(
            warning(f"{quote(new[0])} is a new constant, and the change affects no rule", hint=hint)
        )
    scenario, disturbed = scenario.patched(patch)
    revision, alive = scenario.revision, scenario.balance.alive
    program = EditedProgram(scenario.model, resources, result.program.inputs, revision=revision, alive=alive)
    is_lean = len(revision.added.parts) <= _MOST_PARTS
    settled = settling.settle(scenario.balance, disturbed, tolerance, resources.threads) if is_lean else None
    if settled is None:
        # Half the tolerance leaves room for the next changes to be local again.
        is_small = len(scenario.balance.pool) < settling.SMALL
        return program.infer(
            tolerance=tolerance if is_small else (tolerance or settling.DEFAULT_TOLERANCE) / 2, start=result
        )
    variables = atoms.variables
    values = np.concatenate([np.empty(0), *(settled.values[numbers] for numbers in variables.values())])
    figures = (settled.objective, settled.gap, settled.violation, settled.iterations)
    solution = Solution(Status.OPTIMAL, values, *figures, error=settled.error)
    columns = np.split(values, np.cumsum([len(numbers) for numbers in variables.values()]))
    tables = {
        key: dataclasses.replace(atoms.facts.table(key, Role.TARGETS), values=own)
        for key, own in zip(variables, columns, strict=False)
    }
    return PslResult(
        program=program,
        tables=tables,
        constants=atoms.facts.constants,
        solution=solution,
        indexed=dataclasses.replace(scenario, balance=settled),
    )


def _program(earlier: PslProgram, model: PslModel, grounded: GroundProgram) -> PslProgram:
    return PslProgram(
        dataclasses.replace(model, stored=Stored(grounded, earlier.inputs)), earlier.resources, earlier.inputs
    )


def _read_edits(values: Iterable[tuple[AtomName, float]], facts: Facts) -> tuple[Edits, Constants]:
    by_key: dict[str, dict[tuple[str, ...], float]] = {}
    for atom, value in values:
        predicate, texts = read_atom(atom, facts.predicates)
        if tuple(texts) in (own := by_key.setdefault(predicate.key, {})):
            raise error(f"`{atom}` is changed twice", hint="name each atom once")
        own[tuple(texts)] = value
    constants = facts.constants.including(text for own in by_key.values() for texts in own for text in texts)
    edits = {
        key: Table(
            coded(list(own), constants), np.array(list(own.values()), float), default_columns(len(next(iter(own))))
        )
        for key, own in by_key.items()
    }
    return edits, constants
