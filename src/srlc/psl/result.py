"""A solution, in the user's terms."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.ground import GroundProgram
from srlc.grammar.diagnostics import Diagnostic, error, plural
from srlc.interface import PathLike, Result, SolveError
from srlc.runtime.field import Floats
from srlc.runtime.solution import Solution, Status

if TYPE_CHECKING:
    from srlc.evaluation import Evaluation
    from srlc.naming import AtomName
    from srlc.psl.explaining import PslExplanation
    from srlc.psl.program import PslProgram
    from srlc.psl.reweighting import Weights
    from srlc.psl.scenario import Scenario

CONFLICTS_SHOWN = 6


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class PslResult(Result):
    program: PslProgram
    solution: Solution
    known_duals: Floats | None = None  # if it was not the program's solver that found `solution`
    indexed: Scenario | None = None  # if what-if found it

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
        from srlc.fingerprints import was_fitted_on
        from srlc.psl.evaluating import score, training_marks
        from srlc.psl.scoring import true_targets

        evaluators = self.program.model.inference.options.evaluators
        if not evaluators or self.status == Status.INFEASIBLE:
            return None
        marks, truths = training_marks(self.program), true_targets(self.program.ground.facts)
        was_seen = any(was_fitted_on(marks, name, truth, self.constants) for name, truth in truths.items())
        protocol = f"scored against the truth{' that the weights were fitted to' if was_seen else ''}"
        evaluation = score(self.program, self.solution.values, evaluators, protocol)
        return evaluation if evaluation.scores else None

    @property
    def duals(self) -> Floats:
        """The multiplier of each of the program's potentials, block after block."""
        self._usable_tables()
        self._refuse_cluster()
        if self.indexed:
            balance = self.indexed.balance
            return balance.duals[self.indexed.revision.order(balance.alive)]
        if self.known_duals is not None:
            return self.known_duals
        return np.concatenate([np.empty(0), *self.program.solver.duals(self.solution)])

    @cached_property
    def scenario(self) -> Scenario:
        """The indexes behind `explain` and `what_if`. The first call of either builds them."""
        from srlc.psl.scenario import Scenario

        self._refuse_cluster()
        return self.indexed or Scenario.of(self)

    def _refuse_cluster(self) -> None:
        if self.program.resources.cluster:
            raise error("this needs every potential in one process", hint="compile the model without a cluster")

    def explain(self, atom: AtomName, *, depth: int = 1, top: int = 5) -> PslExplanation:
        from srlc.explaining import check_limits
        from srlc.psl.explaining import explain

        check_limits(depth, top)
        return explain(self.scenario, atom, depth, top)

    def what_if(
        self,
        observe: Mapping[AtomName, float] | None = None,
        *,
        targets: Iterable[AtomName] = (),
        weights: Weights | None = None,
        tolerance: float | None = None,
    ) -> PslResult:
        """The result of a changed program, solved from this one. This result and its program stay as they are.

        `observe` changes or adds evidence, or pins targets. `targets` adds targets, or frees observed atoms.
        `weights` are given by name, as `"w"` or `"w[biology]"`, or by their rule's line or text.
        """
        from srlc.psl.what_if import what_if

        self._refuse_cluster()
        return what_if(self, {} if observe is None else observe, targets, {} if weights is None else weights, tolerance)

    def save(self, path: PathLike) -> None:
        """Store the program with this solution, which `program.result` and `srlc explain` then use."""
        from srlc.psl.storage import Solved, store

        if self.problem:
            raise SolveError(self.problem)
        learned = self.program.learned_weights if self.program.model.learns else None
        store(self.program, Path(path), Solved(self.solution, self.duals, learned))

    def _report(self, path: Path) -> None:
        from srlc.psl.reporting import write_report

        self._refuse_cluster()
        write_report(self, path)

    def as_start_of(self, program: PslProgram) -> Solution | Floats:
        """The solver's whole state for the same program; for another, the values of the targets that both have."""
        if program is self.program:
            return self.solution
        facts, values = program.ground.facts, np.zeros(program.ground.variable_count)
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
        return {**super().summary(), **figures, "potentials": self.program.ground.rule_sizes().total()}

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
    spans = [ground.origin(*place)[0].syntax.span for place in shown]
    lines = [f"\n  line {span.line}: {ground.ground_rule(*place)}" for span, place in zip(spans, shown, strict=True)]
    if rest := len(solution.conflict) - len(shown):
        lines.append(f"\n  and {rest:,} more")
    hint = "correct the observations, or give one of these rules a weight so that it may be broken"
    return Diagnostic(f"the hard rules cannot all hold:{''.join(lines)}", spans[0] if spans else None, hint)
