"""Random programs against a naive grounder and an independent QP solver."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from oracles.naive import Rejected
from oracles.programs import as_config, random_program
from oracles.qp import solve_qp
from support import compile_model

import srlc
from srlc.compiler.facts.schema import Role
from srlc.compiler.joins import planner
from srlc.runtime.field import Block, Field, Kind


def canonical(potentials):
    """A multiset, without the inequalities that cannot bind, which a grounder may leave out."""
    found = Counter()
    for kind, weight, terms, constant in potentials:
        if kind == "EQUAL" or constant + sum(max(a, 0) for a in terms.values()) > 1e-9:
            rounded = frozenset((atom, round(a, 7)) for atom, a in terms.items() if abs(a) > 1e-9)
            found[kind, weight, rounded, round(constant, 7)] += 1
    return found


def potentials_of(program):
    facts = program.ground.facts
    atoms = [
        (facts.predicates[key].name, tuple(map(facts.constants.text, codes)))
        for key in program.target_predicates()
        for codes in facts.table(key, Role.TARGETS).arguments.T
    ]
    for block in program.ground.field.blocks:
        weight = None if block.kind.hard else program.weights[block.weight_ids[0]]
        for row, coefficients in enumerate(np.broadcast_to(block.coefficients, block.variables.shape)):
            terms = defaultdict(float)
            for variable, coefficient in zip(block.variables[row], coefficients, strict=True):
                if variable >= 0:
                    terms[atoms[variable]] += coefficient
            yield block.kind.name, weight, terms, block.constants[row]


def optimum(potentials, targets):
    blocks = tuple(
        Block(
            Kind[kind],
            np.array([list(map(targets.index, terms))], np.int32),
            np.array([list(terms.values())]),
            np.array([constant]),
            np.array([place], np.int32),
        )
        for place, (kind, _, terms, constant) in enumerate(potentials)
    )
    weights = np.array([weight or 0.0 for _, weight, _, _ in potentials])
    return solve_qp(Field(len(targets), len(weights), blocks), weights)


def compiled_both_ways(seed):
    rules, world = random_program(seed)
    try:
        expected = [potential for rule in rules for potential in rule.potentials(world)]
    except Rejected:
        with pytest.raises(srlc.InputError, match="neither observed nor a target"):
            compile_model(as_config(rules, world))
        return None
    program, warnings = compile_model(as_config(rules, world))
    if "repeats the one" in warnings.text:
        return None
    assert canonical(potentials_of(program)) == canonical(expected)
    return program, expected, world


@pytest.mark.parametrize("seed", range(150))
def test_ground_program_and_optimum_match_the_oracles(seed):
    if not (compiled := compiled_both_ways(seed)) or not compiled[1]:
        return
    program, expected, world = compiled
    result, best = program.infer(), optimum(expected, world.targets)
    if best is None:
        assert result.status == "infeasible"
    else:
        assert result.status == "optimal"
        assert result.objective == pytest.approx(best[1], rel=1e-4, abs=1e-5)
        assert result.violation <= 1e-5


def test_a_join_done_in_shares_gives_the_same_potentials(monkeypatch):
    def one_row_each(plan):
        return [slice(row, row + 1) for row in range(len(plan.steps[0].scan.relation))]

    monkeypatch.setattr(planner.JoinPlan, "shares", one_row_each)
    assert sum(compiled_both_ways(seed) is not None for seed in range(1000, 1015)) >= 10
