"""A grounded PSL model."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from srlc.compiler.facts.discovery import Data, find_tables
from srlc.compiler.facts.loading import load_facts
from srlc.compiler.monitor import Resources
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.checker import check_filters_are_closed
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.grounding import ground, open_predicates
from srlc.compiler.psl.listing import ground_lines, sql_lines
from srlc.grammar.diagnostics import error, plural
from srlc.inputs import Inputs
from srlc.interface import PathLike, Program
from srlc.psl.kernels import load_solver
from srlc.psl.model import PslModel
from srlc.psl.result import PslResult
from srlc.psl.storage import store
from srlc.runtime.field import Floats
from srlc.text import text_table

if TYPE_CHECKING:
    from srlc.runtime.admm import Solver


@dataclass(eq=False, repr=False)
class PslProgram(Program):
    model: PslModel
    resources: Resources
    inputs: Inputs
    ground: GroundProgram

    @classmethod
    def build(cls, model: PslModel, data: Data | None, resources: Resources) -> PslProgram:
        phase = model.inference
        if data is None and model.stored:
            program = cls(model, resources, model.stored.inputs, model.stored.ground)
        else:
            predicates = phase.rule_set.predicates.values()
            catalog = (phase.catalog or {}) if data is None else find_tables(data, predicates, resources.monitor)
            check_filters_are_closed(phase.rule_set, open_predicates(catalog, phase.options))
            facts = load_facts(predicates, catalog, resources)
            inputs = Inputs.of(data, catalog, model.path, *{Path(text.source.name) for text in phase.texts})
            program = cls(model, resources, inputs, ground(phase.rule_set, facts, phase.options, resources))
        for diagnostic in program.ground.warnings:
            resources.monitor.report(diagnostic)
        return program

    @cached_property
    def solver(self) -> Solver:
        load_solver(self.resources.monitor)
        from srlc.runtime.admm import Solver

        return Solver(self.ground.field, threads=self.resources.threads)

    @property
    def weights(self) -> Floats:
        """The solver's weight vector."""
        written = self.ground.written_weights()
        return np.append(written, self.model.inference.options.relaxed_weight(written.max(initial=0)))

    def infer(
        self, *, tolerance: float | None = None, max_iterations: int | None = None, start: PslResult | None = None
    ) -> PslResult:
        """The most probable values. `tolerance` bounds the relative duality gap; `start` is an earlier result."""
        if tolerance is not None and not 0 < tolerance < math.inf:
            raise error("the tolerance must be a number above 0")
        if max_iterations is not None and max_iterations < 1:
            raise error("the iteration limit must be 1 or more")
        if not self.target_predicates():
            raise error("there is nothing to infer: no predicate has targets", hint="list them in `NAME_targets`")
        if self.model.learns:
            raise error("this config asks for weight learning", hint='set "runtime.learn": false to infer without it')
        solution = self.solver.solve(
            self.weights,
            tolerance=tolerance,
            max_iterations=max_iterations,
            start=start.as_start_of(self) if start else None,
            progress=lambda fraction: self.resources.monitor.progress("Solving", fraction),
        )
        return PslResult.of(self, solution)

    def target_predicates(self) -> list[str]:
        return list(variable_ranges(self.ground.facts))

    @property
    def default_output(self) -> Path | None:
        folder = self.model.inference.options.output
        return Path(folder) if folder else None

    def save(self, path: PathLike) -> None:
        store(self, Path(path))

    def show(self, stage: Literal["sql", "ground"]) -> Iterator[str]:
        if stage == "sql":
            return sql_lines(self.ground, self.model.inference.options)
        return ground_lines(self.ground, self.weights)

    def summary(self) -> dict[str, Any]:
        sizes: Counter[int] = Counter()
        for part in self.ground.groundings:
            sizes[part.rule] += len(part.block)
        summary = self.model.summary()
        for number, rule in enumerate(summary["rules"]):
            rule["potentials"] = sizes[number]
        targets = {key: len(variables) for key, variables in variable_ranges(self.ground.facts).items()}
        return {**summary, "targets": targets, "potentials": sizes.total()}

    def __str__(self) -> str:
        summary = self.summary()
        rows = [(rule["line"], rule["potentials"], rule["text"]) for rule in summary["rules"]]
        totals = (
            f"{plural(summary['potentials'], 'potential')} over {plural(sum(summary['targets'].values()), 'target')}"
        )
        return f"{text_table(['line', 'potentials', 'rule'], rows)}\n\n{totals}"
