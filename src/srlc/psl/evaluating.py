"""`srlc eval` for PSL: choosing the evaluators, and cross-validating the weights."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Table
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.checker import STARTING_WEIGHT
from srlc.compiler.psl.evaluators import Evaluator, evaluator_kind
from srlc.compiler.psl.ground import GroundProgram
from srlc.evaluation import Evaluation, Folds, Integers, Scores, assign_folds
from srlc.fingerprints import fingerprints_in, refuse_training_labels
from srlc.grammar.diagnostics import error, plural, warning
from srlc.interface import SolveError
from srlc.psl import learning
from srlc.psl.result import PslResult
from srlc.psl.scoring import among, fingerprints, label_places, mean_prediction, measure, suitable_kinds, true_targets
from srlc.runtime.field import Floats

if TYPE_CHECKING:
    from srlc.psl.program import PslProgram


@dataclass(frozen=True)
class Settings(learning.Settings):
    """The keyword arguments of `PslProgram.evaluate`. Those of learning apply with `folds`."""

    folds: Folds | None = None
    training_score: bool = False
    evaluator: str | None = None  # several are separated by commas; by default the config's, or what suits the truth
    threshold: float | None = None
    include_observed: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.threshold is not None and not 0 <= self.threshold <= 1:
            raise error("the threshold must be a number from 0 to 1")


def evaluate(program: PslProgram, settings: Settings) -> Evaluation:
    ground = program.ground
    if np.isnan(truth := learning.target_truth(ground)).all():
        hint = 'list the true values of the targets in `NAME_truth`, or under "truth" in a config'
        raise error("there is nothing to score: no target has a true value", hint=hint)
    evaluators = list(chosen_evaluators(program, settings))
    if settings.folds is not None:
        values, folds = _cross_validate(program, truth, settings, settings.folds)
        return score(program, values, evaluators, f"cross-validated in {plural(folds.max() + 1, 'fold')}", folds)
    if settings.method or settings.loss:
        raise error("`--method` and `--loss` apply only with `--folds`", hint="without folds, nothing is learned")
    if not settings.training_score:
        marks = training_marks(program)
        for name, labels in true_targets(ground.facts).items():
            refuse_training_labels(marks, name, labels, ground.facts.constants)
    return score(program, _solved(program.infer()), evaluators, "scored against the truth")


def training_marks(program: PslProgram) -> str:
    """Text with the fingerprints of all the truth that the program's weights have seen."""
    return program.model.text + (f"\n{fingerprints(program.learning_ground)}" if program.model.learns else "")


def _solved(result: PslResult) -> Floats:
    if result.problem:
        raise SolveError(result.problem)
    return result.solution.values


def chosen_evaluators(program: PslProgram, settings: Settings) -> Iterator[Evaluator]:
    facts, options = program.ground.facts, program.model.inference.options
    configured = [evaluator for evaluator in options.evaluators if evaluator.predicate in variable_ranges(facts)]
    for key in variable_ranges(facts):
        own = [evaluator for evaluator in configured if evaluator.predicate == key]
        if settings.evaluator or not configured:
            places = label_places(program.ground.rule_set, key)
            names = settings.evaluator.replace(",", " ").split() if settings.evaluator else ()
            kinds = [*map(evaluator_kind, names)] or suitable_kinds(facts.table(key, Role.TRUTH), bool(places))
            known = {e.kind: e for e in (*options.default_evaluators, *own) if e.predicate == key}
            own = [known.get(kind) or Evaluator(kind, key, categories=(), targets_only=True) for kind in kinds]
            own = [dataclasses.replace(e, categories=e.categories or places or Evaluator.categories) for e in own]
        for evaluator in own:
            threshold = evaluator.threshold if settings.threshold is None else settings.threshold
            include_observed = evaluator.include_observed or settings.include_observed
            yield dataclasses.replace(evaluator, threshold=threshold, include_observed=include_observed)


def score(
    program: PslProgram, values: Floats, evaluators: Sequence[Evaluator], protocol: str, folds: Integers | None = None
) -> Evaluation:
    """Score a value for each of the solver's variables. `folds` gives each one's fold, or -1."""
    facts, scores = program.ground.facts, []
    for key, places in variable_ranges(facts).items():
        own = [evaluator for evaluator in evaluators if evaluator.predicate == key]
        targets, truth, observed = (facts.table(key, role) for role in (Role.TARGETS, Role.TRUTH, Role.OBSERVED))
        if not own or not len(truth):
            continue
        truth = _scored_truth(program, key, own)
        predicted = dataclasses.replace(targets, values=values[places.start : places.stop])
        categories = next((evaluator.categories for evaluator in own if evaluator.kind == "categorical"), ())
        baseline = dataclasses.replace(targets, values=mean_prediction(facts, key, categories))
        by_fold = []
        for fold in range(0 if folds is None else folds.max() + 1):
            part = predicted.take(np.asarray(folds)[places.start : places.stop] == fold)
            by_fold.append(measure(own, part, among(truth, part), observed.take(np.empty(0, int))))
        overall, plain = (measure(own, table, truth, observed) for table in (predicted, baseline))
        scores.append(Scores(facts.predicates[key].name, len(truth), overall, plain, tuple(by_fold)))
    return Evaluation(protocol, tuple(scores))


def _scored_truth(program: PslProgram, key: str, evaluators: Sequence[Evaluator]) -> Table:
    """The truth rows that count. A config's categorical evaluator counts them all, as the reference's does."""
    facts = program.ground.facts
    truth, targets, observed = (facts.table(key, role) for role in (Role.TRUTH, Role.TARGETS, Role.OBSERVED))
    scored = among(truth, targets, *[observed] * any(evaluator.include_observed for evaluator in evaluators))
    counts_all = any(evaluator.kind == "categorical" and not evaluator.targets_only for evaluator in evaluators)
    if left_out := len(truth) - len(scored if counts_all else among(truth, targets, observed)):
        outcome = "count as misses of the categorical evaluator" if counts_all else "are not scored"
        hint = 'set "eval.includeobs" to score observed atoms too' if counts_all else None
        name = facts.predicates[key].name
        program.resources.monitor.report(
            warning(f"{left_out:,} truth rows of `{name}` have no target, and {outcome}", hint=hint)
        )
    is_complete = any(evaluator.kind == "categorical" or evaluator.close_truth for evaluator in evaluators)
    if not is_complete and len(scored) and scored.values.min() == 1 and len(among(truth, targets)) < len(targets):
        message = f"every true value of `{facts.predicates[key].name}` is 1, and targets without truth are not scored"
        program.resources.monitor.report(warning(message, hint="list the false targets too, with the value 0"))
    return truth if counts_all else scored


def _cross_validate(program: PslProgram, truth: Floats, settings: Settings, given: Folds) -> tuple[Floats, Integers]:
    """Each target's value under weights learned without the truth of its fold. Those targets are latent meanwhile."""
    ground, options = program.ground, program.model.inference.options
    if fingerprints_in(program.model.text):  # its weights may have seen any of the truth
        weights = (dataclasses.replace(w, value=STARTING_WEIGHT, learned=None) for w in ground.rule_set.weights)
        ground = dataclasses.replace(ground, rule_set=dataclasses.replace(ground.rule_set, weights=tuple(weights)))
    folds = _folds(ground, truth, given, settings.seed)
    values = np.zeros(len(truth))
    for fold in range(folds.max() + 1):
        training = np.where(folds == fold, np.nan, truth)
        learned = learning.learn_weights(ground, training, options, settings, program.resources).weights
        solution = program.solver.solve(np.append(learned, options.relaxed_weight(learned.max(initial=0))))
        # Targets with no truth anywhere in their block are in no fold; any fold's values serve them.
        held_out = (folds == fold) | (folds < 0)
        values[held_out] = _solved(PslResult.of(program, solution))[held_out]
    return values, folds


def _folds(ground: GroundProgram, truth: Floats, given: Folds, seed: int) -> Integers:
    """Each variable's fold. Variables tied by a sum constraint share one, since each gives the others away."""
    from srlc.runtime.learning.blocks import tied_variables

    blocks = tied_variables(ground.potentials(hard_only=True))
    block_folds = np.full(blocks.max() + 1, -1)
    for key, places in variable_ranges(ground.facts).items():
        own = np.arange(places.start, places.stop)
        own = own[~np.isnan(truth[own]) & (block_folds[blocks[own]] < 0)]
        if not len(own):
            continue
        _, first, block_of = np.unique(blocks[own], return_index=True, return_inverse=True)
        keys = ground.facts.table(key, Role.TARGETS).arguments[:, own - places.start]
        if str(given).lstrip("+-").isdigit():
            chosen = assign_folds(
                given, keys[:, first], truth[own[first]].round().astype(int), ground.facts.constants, seed
            )
        else:
            listed = assign_folds(given, keys, np.zeros(len(own), int), ground.facts.constants)
            chosen = listed[first]
            if (split := listed != chosen[block_of]).any():
                atom = ground.facts.atom_text(key, Role.TARGETS, int(own[np.argmax(split)]) - places.start)
                raise error(f"`{atom}` is not in the fold of the atoms that it is summed with", str(given))
        block_folds[blocks[own[first]]] = chosen
    return block_folds[blocks]
