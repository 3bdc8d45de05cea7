"""Learning a ground program's weights: from its truth tables to the runtime's arrays, and back to its rules."""

from __future__ import annotations

import dataclasses
import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.indexed import value_rows
from srlc.compiler.monitor import Resources
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.options import Options
from srlc.compiler.psl.rules import RuleSet
from srlc.grammar.declarations import Values
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, error, plural, warning
from srlc.interface import SolveError
from srlc.psl.kernels import compiling_for
from srlc.runtime.field import Floats
from srlc.runtime.learning.losses import LOSSES

if TYPE_CHECKING:
    from srlc.runtime.learning.problem import Problem

METHODS = ("direct", "mle", "mple", "margin")  # the first is the default
DIGITS = 6  # significant ones, in a fitted model
BROKEN_BY_TRUTH = 1e-3


@dataclass(frozen=True)
class Settings:
    """The keyword arguments of `PslProgram.learn`."""

    method: str | None = None  # by default the config's, or else `direct`
    loss: str | None = None  # what `direct` minimises, and every learner reports; by default `squared`
    seed: int = 0

    def __post_init__(self) -> None:
        for what, chosen, known in (("method", self.method, METHODS), ("loss", self.loss, tuple(LOSSES))):
            if chosen is not None and chosen not in known:
                hint = did_you_mean(str(chosen), known) or f"choose from {', '.join(known)}"
                raise error(f"unknown learning {what} `{chosen}`", hint=hint)
        if not isinstance(self.seed, int | np.integer) or self.seed < 0:
            raise error("the seed must be a whole number, 0 or more")


@dataclass(frozen=True, eq=False)
class Learned:
    weights: Floats  # laid out as `GroundProgram.written_weights` are
    method: str
    loss: str
    loss_before: float  # the mean over the training truth, or over the sample that was used
    loss_after: float
    steps: int
    truth_used: int

    def summary(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "weights"}

    def __str__(self) -> str:
        change = f"mean {self.loss} loss {self.loss_before:.4g} -> {self.loss_after:.4g}"
        return f"{self.method}: {change} on {plural(self.truth_used, 'training target')}, {plural(self.steps, 'step')}"


def target_truth(ground: GroundProgram) -> Floats:
    """The true value of each of the solver's variables, or NaN if the truth tables do not list it."""
    facts, parts = ground.facts, [np.empty(0)]
    for key in variable_ranges(facts):
        truth = facts.table(key, Role.TRUTH)
        parts.append(
            np.append(truth.values, np.nan)[find_rows(facts.table(key, Role.TARGETS).arguments, truth.arguments)]
        )
    return np.concatenate(parts)


def learn_weights(
    ground: GroundProgram, truth: Floats, options: Options, settings: Settings, resources: Resources
) -> Learned:
    """Fit the weights to `truth`, which has a value for each variable. Those that are NaN are latent."""
    from srlc.runtime.learning.problem import InfeasibleError

    method = _method(ground, settings.method or options.learner, resources)
    problem = _problem(ground, truth, options, settings, resources)
    _check(problem, ground, resources)
    problem = problem.sample()
    try:
        with compiling_for(method, resources.monitor):
            fit = importlib.import_module(f"srlc.runtime.learning.{method}").learn(problem)
    except InfeasibleError:
        hint = "`srlc infer` on the same data lists the ground rules that clash; if it finds none, correct the truth"
        raise SolveError(Diagnostic("the hard rules cannot all hold on the training data", hint=hint)) from None

    if np.array_equal(fit.weights, problem.start):
        resources.monitor.report(warning("no weights were found that beat the model's own, so those are kept"))
    elif fit.error_after > fit.error_before and method != METHODS[0]:
        message = (
            f"the weights from `{method}` have a higher {problem.loss} loss on the training truth than the model's own"
        )
        resources.monitor.report(warning(message, hint=f"`{METHODS[0]}` minimises that loss"))
    rounded = np.where(problem.learnable, np.char.mod(f"%.{DIGITS}g", fit.weights).astype(float), problem.start)
    figures = (fit.error_before, fit.error_after, fit.steps, int(problem.known.sum()))
    return Learned(rounded[:-1], method, problem.loss, *figures)


def _method(ground: GroundProgram, asked: str | None, resources: Resources) -> str:
    possible = ground.learners or METHODS
    method = asked or METHODS[0]
    if method in possible:
        return method
    message = f"`{method}` cannot learn from this program, as it is spread over the cluster"
    if asked:
        raise error(message, hint=f"choose from {', '.join(possible)}, or leave out `--scheduler`")
    resources.monitor.report(Diagnostic(f"{message}; using `{possible[0]}`", severity="note"))
    return possible[0]


def _problem(
    ground: GroundProgram, truth: Floats, options: Options, settings: Settings, resources: Resources
) -> Problem:
    if not len(truth):
        raise error("there is nothing to learn from: no predicate has targets", hint="list them in `NAME_targets`")
    if np.isnan(truth).all():
        name = ground.facts.predicates[next(iter(variable_ranges(ground.facts)))].name
        hint = f'list the true values of the targets in `{name}_truth`, or under "truth" in a config'
        raise error("there is nothing to learn from: no target has a true value", hint=hint)

    from srlc.runtime.learning.blocks import completed_truth
    from srlc.runtime.learning.problem import FIXED, Problem

    potentials, written, sizes = ground.potentials(), ground.written_weights(), np.diff(ground.weight_starts)
    return Problem(
        potentials,
        completed_truth(potentials, truth),
        np.append(written, options.relaxed_weight(written.max(initial=0))),
        np.append(np.repeat(np.arange(len(sizes)), sizes), FIXED),
        loss=settings.loss or options.loss or "squared",
        seed=settings.seed,
        threads=resources.threads,
        progress=lambda fraction: resources.monitor.progress("Learning", fraction),
    )


def _check(problem: Problem, ground: GroundProgram, resources: Resources) -> None:
    if not problem.learnable.any():
        cause = "no weighted rule has groundings" if ground.rule_set.weights else "every rule is hard"
        raise error(f"there are no weights to learn: {cause}")
    known, report = problem.truth[problem.known], resources.monitor.report
    if len(known) < len(problem.truth):
        message = f"{plural(len(problem.truth) - len(known), 'target')} without truth will be treated as latent"
        if known.min() == 1:
            report(
                warning(f"every true value is 1, and {message}", hint="list the false targets too, with the value 0")
            )
        else:
            report(Diagnostic(message, severity="note"))
    for block, row, count in ground.broken_rows(problem.truth, BROKEN_BY_TRUTH):
        example = ground.ground_rule(block, row)
        message = f"the truth breaks this hard rule in {plural(count, 'grounding')}, such as `{example}`"
        report(warning(message, ground.origin(block, row)[0].syntax.span))


def with_learned(rule_set: RuleSet, ground: GroundProgram, weights: Floats) -> RuleSet:
    """`rule_set`, with the weights that it shares with `ground` set to `weights`.

    An indexed weight keeps its starting value, for indexes not yet seen, and the members that `ground` lacks.
    """
    starts = ground.weight_starts
    places = {identity: place for place, identity in enumerate(_identities(ground.rule_set))}
    updated = list(rule_set.weights)
    for own, (identity, span) in enumerate(_identities(rule_set).items()):
        if (place := places.get(identity)) is None or ground.rule_set.weights[place].arity != updated[own].arity:
            continue
        weight, members = updated[own], weights[starts[place] : starts[place + 1]]
        if not weight.arity:
            updated[own] = dataclasses.replace(weight, value=float(members[0]))
        elif len(members):
            stored = weight.learned or Values(str(weight.name), {}, span=span)
            keys = ground.weight_keys[place]
            order = np.lexsort(np.where(keys < 0, 2**31 - keys.astype(np.int64), keys)[::-1])  # texts in the order read
            rows = {**stored.rows, **value_rows(keys[:, order], members[order], ground.facts.constants)}
            updated[own] = dataclasses.replace(weight, learned=dataclasses.replace(stored, rows=rows))
    return dataclasses.replace(rule_set, weights=tuple(updated))


def _identities(rule_set: RuleSet) -> dict[Any, Any]:
    """For each weight in order, what it is known by in every phase, and where it is first written."""
    found: dict[Any, Any] = {}
    for rule in rule_set.rules:
        if written := rule.syntax.weight:
            found.setdefault(written.name or rule.syntax.span, written.span)
    return found
