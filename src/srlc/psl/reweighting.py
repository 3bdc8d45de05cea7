"""A model with some weights set by the user."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from numbers import Integral, Real
from typing import TYPE_CHECKING

from srlc.compiler.psl.checker import check_rules
from srlc.compiler.psl.phase import Phase
from srlc.compiler.psl.rules import Rule, RuleSet
from srlc.fingerprints import fingerprints_in, without_fingerprints
from srlc.grammar.declarations import Values
from srlc.grammar.diagnostics import did_you_mean, error, plural
from srlc.grammar.source import Source
from srlc.naming import split_atom
from srlc.psl.evaluating import training_marks
from srlc.psl.model import PslModel
from srlc.psl.rewriting import rule_texts, rules_text

if TYPE_CHECKING:
    from srlc.psl.program import PslProgram

Weights = Mapping[str | int, float]


def reweighted_model(program: PslProgram, weights: Weights) -> PslModel:
    """The weights are written into the rules' text, so that the model can be saved. It has no data of its own."""
    model, rule_set = program.model, program.rule_set
    for which, value in weights.items():
        if not isinstance(value, Real) or not 0 <= value < math.inf:
            raise error(f"the weight for `{which}` must be a number, 0 or more")
        rule_set = _with_weight(rule_set, which, float(value))
    texts = rule_texts(model.inference, lambda _: rule_set)
    phase = Phase(texts, check_rules(texts, rule_set.predicates), model.inference.options)
    # The marks include the truth of a learn phase, as the weights have seen it.
    text = without_fingerprints(rules_text(phase)) + fingerprints_in(training_marks(program))
    return PslModel(Source(model.source.name, text), model.path, phase)


def _with_weight(rule_set: RuleSet, which: str | int, value: float) -> RuleSet:
    name, index = split_atom(which) if isinstance(which, str) and which.endswith("]") else (which, [])
    rule = _rule_named(rule_set, name)
    if rule.weight is None:
        raise error("this rule is hard, and has no weight to change", rule.syntax.span)
    weight = rule_set.weights[rule.weight]
    stored = weight.learned or Values(str(weight.name), {}, span=rule.syntax.span)
    if not index:
        members = dataclasses.replace(stored, rows=dict.fromkeys(stored.rows, value))
        weight = dataclasses.replace(weight, value=value, learned=weight.learned and members)
    elif len(index) == weight.arity:
        weight = dataclasses.replace(
            weight, learned=dataclasses.replace(stored, rows={**stored.rows, tuple(index): value})
        )
    else:
        raise error(f"`{name}` is indexed by {plural(weight.arity, 'constant')}, not {len(index)}")
    weights = (weight if place == rule.weight else other for place, other in enumerate(rule_set.weights))
    return dataclasses.replace(rule_set, weights=tuple(weights))


def _rule_named(rule_set: RuleSet, name: str | int) -> Rule:
    """By its line, its text without the weight, or the name of its weight."""
    named = {rule.syntax.weight.name: rule for rule in rule_set.rules if rule.syntax.weight and rule.syntax.weight.name}
    if isinstance(name, Integral):
        found = [rule for rule in rule_set.rules if rule.syntax.span.line == name]
    elif name in named:
        return named[str(name)]
    else:
        wanted = "".join(str(name).split())
        found = [rule for rule in rule_set.rules if "".join(str(rule.syntax.expression).split()) == wanted]
    if len(found) == 1:
        return found[0]
    usual = "give a weight's name, a rule's line number, or a rule's text without its weight"
    if found:
        raise error(f"`{name}` stands for {len(found)} rules", hint=usual)
    known = [*named, *(str(rule.syntax.expression) for rule in rule_set.rules)]
    missing = f"no rule starts on line {name}" if isinstance(name, Integral) else f"there is no weight or rule `{name}`"
    raise error(missing, hint=did_you_mean(str(name), known) or usual)
