"""A grounded PSL model."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from srlc.compiler.facts.discovery import Data, find_tables, misplaced_declarations
from srlc.compiler.facts.loading import load_facts
from srlc.compiler.facts.sources import Catalog
from srlc.compiler.monitor import Resources
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.checker import check_filters_are_closed
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.grounding import ground, open_predicates
from srlc.compiler.psl.listing import ground_lines, ground_rule_rows, sql_lines
from srlc.compiler.psl.phase import Phase
from srlc.compiler.psl.rules import RuleSet
from srlc.compiler.psl.slips import find_slips
from srlc.evaluation import Evaluation
from srlc.grammar.diagnostics import Diagnostic, error, plural, raise_errors
from srlc.grammar.files import replacing
from srlc.inputs import Inputs
from srlc.interface import PathLike, Program, read_settings
from srlc.psl import evaluating
from srlc.psl.kernels import load_solver
from srlc.psl.learning import Learned, Settings, learn_weights, target_truth, with_learned
from srlc.psl.model import PslModel
from srlc.psl.result import PslResult
from srlc.psl.rewriting import rules_text
from srlc.psl.scoring import fingerprints
from srlc.psl.storage import store
from srlc.runtime.field import Floats
from srlc.text import text_table

if TYPE_CHECKING:
    from srlc.naming import AtomName
    from srlc.psl.explaining import PslExplanation
    from srlc.psl.feeding import Feed
    from srlc.runtime.admm import Solver


def check_tolerance(tolerance: float | None) -> None:
    if tolerance is not None and not 0 < tolerance < math.inf:
        raise error("the tolerance must be a number above 0")


@dataclass(eq=False, repr=False)
class PslProgram(Program):
    model: PslModel
    resources: Resources
    inputs: Inputs
    catalog: Catalog | None = None  # the data that was given in place of the model's own
    feeds: tuple[Feed, ...] = ()  # models whose predictions are observations of this one

    @classmethod
    def build(cls, model: PslModel, data: Data | None, resources: Resources) -> PslProgram:
        """A model with a learn phase grounds each phase when it is first needed."""
        predicates = model.inference.rule_set.predicates.values()
        declarations = model.inference.rule_set.data
        if data is None and not model.stored:
            raise_errors(misplaced_declarations(declarations))
        catalog = None
        if data is not None:
            unused = model.inference.rule_set.predicates.keys() - model.used_predicates  # a config may declare more
            catalog = find_tables(data, predicates, resources.monitor, declarations, unused, resources.memory)
        inputs = Inputs.of(data, catalog or {}, model.path) | (model.stored.inputs if model.stored else Inputs())
        for phase in model.phases if not model.stored else ():
            inputs |= Inputs.of(None, phase.catalog or {}, *{Path(text.source.name) for text in phase.texts})
        feeds = []
        for declaration in declarations:
            if declaration.kind == "model" and (data is not None or not model.stored):
                from srlc.psl.feeding import Feed

                feeds.append(Feed.read(declaration, data, resources))
                inputs |= feeds[-1].program.inputs
        program = cls(model, resources, inputs, catalog, tuple(feeds))
        if not model.learning:
            _ = program.ground
        return program

    @cached_property
    def ground(self) -> GroundProgram:
        """What inference solves."""
        stored = self.model.stored
        return self._ground(self.model.inference, self.catalog, stored.ground if stored else None)

    @cached_property
    def learning_ground(self) -> GroundProgram:
        """A config's learn phase over its own data, or `ground` if there is no such phase."""
        phase, stored = self.model.learning, self.model.stored
        return self._ground(phase, None, stored.learning if stored else None) if phase else self.ground

    @cached_property
    def training_ground(self) -> GroundProgram:
        """What `learn` trains on."""
        phase = self.model.learning
        return self._ground(phase, self.catalog, None) if phase and self.catalog is not None else self.learning_ground

    def _ground(self, phase: Phase, given: Catalog | None, stored: GroundProgram | None) -> GroundProgram:
        if stored is None or given is not None:
            catalog = (phase.catalog or {}) if given is None else given
            check_filters_are_closed(phase.rule_set, open_predicates(catalog, phase.options))
            atoms = ([(atom.predicate, atom.arguments) for atom in rule.form.atoms] for rule in phase.rule_set.rules)
            facts = load_facts(phase.rule_set.predicates.values(), catalog, self.resources, atoms)
            for feed in self.feeds:
                facts = feed.added_to(facts)
            for diagnostic in find_slips(phase.rule_set, facts):
                self.resources.monitor.report(diagnostic)
            if self.resources.cluster:
                from srlc.cluster.grounding import ground_on

                stored = ground_on(self.resources.cluster, phase.rule_set, facts, phase.options, self.resources)
            else:
                stored = ground(phase.rule_set, facts, phase.options, self.resources)
        elif self.resources.cluster:
            raise error("a `.srlc` file is already ground, for one process", hint="give the cluster its data too")
        for diagnostic in stored.warnings:
            self.resources.monitor.report(diagnostic)
        return stored

    @cached_property
    def solver(self) -> Solver:
        if not self.resources.cluster:
            load_solver(self.resources.monitor)
        return self.ground.solver(self.resources.threads)

    @property
    def rule_set(self) -> RuleSet:
        """If a config asks to learn before inferring, these rules have the learned weights."""
        rule_set = self.ground.rule_set
        return with_learned(rule_set, self.learning_ground, self.learned_weights) if self.model.learns else rule_set

    @property
    def weights(self) -> Floats:
        """The solver's weight vector, for `rule_set`."""
        return self._weights_of(dataclasses.replace(self.ground, rule_set=self.rule_set))

    def _weights_of(self, ground: GroundProgram) -> Floats:
        written = ground.written_weights()
        return np.append(written, self.model.inference.options.relaxed_weight(written.max(initial=0)))

    def infer(
        self, *, tolerance: float | None = None, max_iterations: int | None = None, start: PslResult | None = None
    ) -> PslResult:
        """The most probable values. `tolerance` bounds the relative duality gap; `start` is an earlier result."""
        check_tolerance(tolerance)
        if max_iterations is not None and max_iterations < 1:
            raise error("the iteration limit must be 1 or more")
        if not self.target_predicates():
            raise error("there is nothing to infer: no predicate has targets", hint="list them in `NAME_targets`")
        solution = self.solver.solve(
            self.weights,
            tolerance=tolerance,
            max_iterations=max_iterations,
            start=start.as_start_of(self) if start else None,
            progress=lambda fraction: self.resources.monitor.progress("Solving", fraction),
        )
        return PslResult.of(self, solution)

    @cached_property
    def result(self) -> PslResult:
        """The solution that a `.srlc` file keeps, or else what `infer` gives by default, found once."""
        stored = self.model.stored
        if stored and stored.solved and stored.ground is self.ground:
            return dataclasses.replace(PslResult.of(self, stored.solved.solution), known_duals=stored.solved.duals)
        return self.infer()

    def explain(self, atom: AtomName, *, depth: int = 1, top: int = 5) -> PslExplanation:
        return self.result.explain(atom, depth=depth, top=top)

    def learn(self, **settings: Any) -> PslModel:
        """The model with weights fitted to the truth. The settings are `method`, `loss` and `seed`."""
        chosen, ground = read_settings(Settings, settings, "learning a PSL model"), self.training_ground
        learned = self._learn(ground, chosen)
        return self.model.refitted(
            lambda rule_set: with_learned(rule_set, ground, learned.weights), learned, fingerprints(ground), self.inputs
        )

    def evaluate(self, **settings: Any) -> Evaluation:
        """Score against the truth or, with `folds`, cross-validate. See `evaluating.Settings`."""
        return evaluating.evaluate(self, read_settings(evaluating.Settings, settings, "evaluating a PSL model"))

    def _learn(self, ground: GroundProgram, settings: Settings) -> Learned:
        options = self.model.training.options
        if options.reference_learner and not settings.method:
            message = f"srlc has no `{options.reference_learner}`, and uses its closest learner, `{options.learner}`"
            self.resources.monitor.report(Diagnostic(message, severity="note"))
        return learn_weights(ground, target_truth(ground), options, settings, self.resources)

    @cached_property
    def learned_weights(self) -> Floats:
        """The outcome of a config's learn phase. A stored solution keeps the weights that it was solved with."""
        if (stored := self.model.stored) and stored.solved and stored.solved.learned is not None:
            return stored.solved.learned
        ground, phase = self.learning_ground, self.model.training
        if path := phase.options.model_output:
            self.inputs.refuse_as_output(Path(path))
        learned = self._learn(ground, Settings())
        self.resources.monitor.report(Diagnostic(f"learned the weights by {learned}", severity="note"))
        if path:
            with replacing(Path(path)) as draft:
                text = rules_text(phase, lambda rule_set: with_learned(rule_set, ground, learned.weights))
                draft.write_text(text, encoding="utf-8")
        return learned.weights

    def target_predicates(self) -> list[str]:
        return list(variable_ranges(self.ground.facts))

    @property
    def default_output(self) -> Path | None:
        folder = self.model.inference.options.output
        return Path(folder) if folder else None

    def write_listings(self) -> None:
        if path := self.model.inference.options.ground_rules_output:
            self.inputs.refuse_as_output(Path(path))
            with replacing(Path(path)) as draft, draft.open("w", encoding="utf-8") as file:
                file.writelines(ground_rule_rows(self.ground, self.weights))

    def save(self, path: PathLike) -> None:
        store(self, Path(path))

    def show(self, stage: Literal["sql", "ground"]) -> Iterator[str]:
        if stage == "sql":
            return sql_lines(self.ground, self.model.inference.options)
        return ground_lines(self.ground, self._weights_of(self.ground))

    def summary(self) -> dict[str, Any]:
        sizes = self.ground.rule_sizes()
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
