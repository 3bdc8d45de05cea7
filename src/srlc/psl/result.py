"""A solution, in the user's terms."""

from __future__ import annotations

import dataclasses
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.ground import GroundProgram
from srlc.grammar.diagnostics import Diagnostic, plural
from srlc.interface import Result
from srlc.runtime.field import Floats
from srlc.runtime.solution import Solution, Status

if TYPE_CHECKING:
    from srlc.evaluation import Evaluation
    from srlc.psl.program import PslProgram

CONFLICTS_SHOWN = 6


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PslResult(Result):
    program: PslProgram
    solution: Solution

    @classmethod
    def of(cls, program: PslProgram, solution: Solution) -> PslResult:
        facts = program.ground.facts
        tables = {
            key: dataclasses.replace(facts.table(key, Role.TARGETS), values=solution.values[places.start : places.stop])
            for key, places in variable_ranges(facts).items()
        }
        problem = _problem(program.ground, solution)
        if problem:
            program.resources.monitor.unsolved(problem)
        return cls(
            program=program,
            tables=tables,
            constants=facts.constants,
            status=solution.status.value,
            problem=problem,
            solution=solution,
        )

    @property
    def objective(self) -> float:
        """The weighted cost of all soft potentials, with the weights as written."""
        return self.solution.objective

    @property
    def gap(self) -> float:
        """The relative duality gap: the optimum is at most this far below the objective."""
        return self.solution.gap

    @property
    def violation(self) -> float:
        """How far the worst hard ground rule is from holding."""
        return self.solution.violation

    @property
    def iterations(self) -> int:
        return self.solution.iterations

    @cached_property
    def evaluation(self) -> Evaluation | None:
        """The scores of the config's evaluators, if it has any, and truth for them."""
        from srlc.psl.evaluating import score

        evaluators = self.program.model.inference.options.evaluators
        if not evaluators or self.status == Status.INFEASIBLE:
            return None
        evaluation = score(self.program, self.solution.values, evaluators, "scored against the truth")
        return evaluation if evaluation.scores else None

    def as_start_of(self, program: PslProgram) -> Solution | Floats:
        """The solver's whole state for the same program; for another, the values of the targets that both have."""
        if program is self.program:
            return self.solution
        facts, values = program.ground.facts, np.zeros(program.ground.field.variable_count)
        for key, places in variable_ranges(facts).items():
            targets = facts.table(key, Role.TARGETS)
            if key in self.tables and len(self.tables[key].arguments) == len(targets.arguments):
                rows = find_rows(targets.arguments, facts.constants.recode(self.tables[key].arguments, self.constants))
                values[places.start : places.stop] = np.append(self.tables[key].values, 0)[rows]
        return values

    def summary(self) -> dict[str, Any]:
        figures = {name: getattr(self, name) for name in ("objective", "gap", "violation", "iterations")}
        if self.evaluation:
            figures["scores"] = self.evaluation.summary()["scores"]
        return {**super().summary(), **figures, "potentials": len(self.program.ground.field)}

    def headline(self) -> str:
        figures = f"objective {self.objective:.7g}, gap {self.gap:.1e}, worst violation {self.violation:.1e}"
        scores = f"\n\n{self.evaluation}" if self.evaluation else ""
        return f"{self.status}: {figures}, {plural(self.iterations, 'iteration')}{scores}"


def _problem(ground: GroundProgram, solution: Solution) -> Diagnostic | None:
    if solution.status is Status.OPTIMAL:
        return None
    if solution.status is Status.NOT_CONVERGED:
        figures = f"the gap is {solution.gap:.1e} and the worst violation {solution.violation:.1e}"
        hint = "raise `--max-iterations`, or loosen `--tolerance`"
        return Diagnostic(f"not converged after {plural(solution.iterations, 'iteration')}: {figures}", hint=hint)
    shown = solution.conflict[:CONFLICTS_SHOWN]
    spans = [ground.rule_set.rules[ground.groundings[block].rule].syntax.span for block, _ in shown]
    lines = [f"\n  line {span.line}: {ground.ground_rule(*place)}" for span, place in zip(spans, shown, strict=True)]
    if rest := len(solution.conflict) - len(shown):
        lines.append(f"\n  and {rest:,} more")
    hint = "correct the observations, or give one of these rules a weight so that it may be broken"
    return Diagnostic(f"the hard rules cannot all hold:{''.join(lines)}", spans[0] if spans else None, hint)
