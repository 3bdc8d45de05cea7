"""The grounder's stages as text, for `compile --show`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from srlc.compiler.facts.schema import Role
from srlc.compiler.joins.limits import count_text
from srlc.compiler.joins.planner import Planner
from srlc.compiler.memory import usable_memory
from srlc.compiler.psl.atoms import Atoms, variable_ranges
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.grounding import open_predicates, plan_grounders
from srlc.compiler.psl.options import Options
from srlc.runtime.field import NO_VARIABLE, Floats, Kind

_FORMS = {
    Kind.LINEAR: "{weight:g} * max(0, {distance})",
    Kind.SQUARED: "{weight:g} * max(0, {distance})^2",
    Kind.AT_MOST: "{distance} <= 0",
    Kind.EQUAL: "{distance} = 0",
}


def sql_lines(program: GroundProgram, options: Options) -> Iterator[str]:
    """The join that finds each rule's groundings."""
    atoms = Atoms(program.facts, open_predicates(program.facts.tables, options))
    grounders = plan_grounders(program.rule_set, atoms, Planner(program.facts.constants), options, usable_memory())
    for grounder in sorted(grounders, key=lambda grounder: grounder.numbers):
        yield from (f"-- {program.rule_set.rules[number].syntax}" for number in grounder.numbers)
        yield f"-- about {' -> '.join(count_text(step.rows) for step in grounder.plan.steps)} rows"
        yield f"{grounder.statement().sql};\n"


def ground_lines(program: GroundProgram, weights: Floats) -> Iterator[str]:
    """Each potential as the solver sees it, and the ground rule that it stands for."""
    ranges = variable_ranges(program.facts)

    def name(variable: int) -> str:
        key = next(key for key, places in ranges.items() if variable in places)
        return program.facts.atom_text(key, Role.TARGETS, variable - ranges[key].start)

    for number, part in enumerate(program.groundings):
        block = part.block
        coefficients = np.broadcast_to(block.coefficients, block.variables.shape)
        weight_ids = np.broadcast_to(block.weight_ids, len(block))
        for row, variables in enumerate(block.variables.tolist()):
            terms = [f"{a:g} {name(x)}" for a, x in zip(coefficients[row], variables, strict=True) if x != NO_VARIABLE]
            distance = " + ".join([*terms, f"{block.constants[row] + 0.0:g}"]).replace(" + -", " - ")
            potential = _FORMS[block.kind].format(weight=weights[weight_ids[row]], distance=distance)
            yield f"{potential}    # {program.ground_rule(number, row)}"


def ground_rule_rows(program: GroundProgram, weights: Floats) -> Iterator[str]:
    """The reference PSL's table of ground rules, with each rule in the user's own syntax."""
    yield "Weight\tSquared?\tRule\n"
    for number, part in enumerate(program.groundings):
        block = part.block
        squared = str(block.kind is Kind.SQUARED).lower()
        for row, weight in enumerate(np.broadcast_to(weights[block.weight_ids], len(block)).tolist()):
            yield f"{'.' if block.kind.hard else weight}\t{squared}\t{program.ground_rule(number, row)}\n"
