"""Checks on a formula's variables: each is bound, connects to the target, and cannot give the label away."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from srlc.compiler.rlr.formulas import Conjunction, Feature, Literal, Target
from srlc.grammar import rlr_ast as ast
from srlc.grammar.diagnostics import did_you_mean, error
from srlc.grammar.source import Span
from srlc.grammar.syntax import Variable

_MEMORISES = "would have one number for each example, and only memorise the labels"


def check_feature(feature: Feature, target: Target, labelled: Collection[str], syntax: ast.WeightedFormula) -> None:
    """`labelled` are the keys of all targets. Their negations are listed, as 0s, so they bind variables."""
    own = set(target.variables)
    _check_bound(feature.given, own, labelled)
    bound = _check_bound(feature.body & feature.given, own, labelled)
    for atom in feature.hidden:
        if own <= set(atom.variables):
            raise error(f"`{atom.text()}` {_MEMORISES}", atom.span, "put it on a related entity: `likes(u, m) & H(m)`")
        _require(atom.terms, bound, "of a hidden atom", "add an atom that lists its values")
    _require(syntax.weight.index, bound, "of the weight's index", "index it by a variable of the formula")
    if own <= set(feature.index):
        raise error(f"`{syntax.weight.span.text}` {_MEMORISES}", syntax.weight.span)
    for literal in feature.literals:
        if literal.key == target.key and tuple(map(str, literal.terms[: len(own)])) == target.variables:
            raise error("this is the label being predicted, which never counts", literal.span)
    _check_connected(feature.literals, target)


def check_candidates(target: Target, forbidden: Collection[str], span: Span) -> None:
    candidates = target.candidates or Conjunction()
    for literal in candidates.literals:
        if literal.key in forbidden:
            raise error("candidates cannot depend on labels or hidden features", literal.span)
    bound = _check_bound(candidates, set(), ())
    if missing := [name for name in target.variables if name not in bound]:
        raise error(f"the candidates do not list the values of `{missing[0]}`", span, "add an atom that does")
    _check_connected(candidates.literals, target)


def _check_bound(conjunction: Conjunction, given: set[str], labelled: Collection[str]) -> set[str]:
    listed = [literal for literal in conjunction.literals if not literal.negated or literal.key in labelled]
    bound = given | set(Conjunction(tuple(listed)).variables)
    population = "add an atom that lists its values: a population such as `movie({})`"
    for literal in conjunction.literals:
        _require(literal.terms, bound, "of a negated atom", population)
    for test in conjunction.tests:
        _require((test.left, test.right), bound, "of `!=`", population + ", or quote it if it is a constant")
    return bound


def _require(terms: Iterable[ast.Term], bound: set[str], whose: str, hint: str) -> None:
    for term in terms:
        if isinstance(term, Variable) and term.name not in bound:
            advice = filter(None, [did_you_mean(term.name, sorted(bound)), hint.format(term)])
            raise error(f"nothing binds the variable `{term}` {whose}", term.span, " Otherwise ".join(advice))


def _check_connected(literals: Iterable[Literal], target: Target) -> None:
    reached, waiting = set(target.variables), list(literals)
    while joined := [literal for literal in waiting if reached.intersection(literal.variables)]:
        reached.update(*(literal.variables for literal in joined))
        waiting = [literal for literal in waiting if literal not in joined]
    if waiting:
        guesses = (did_you_mean(name, sorted(reached)) for name in waiting[0].variables)
        hint = next(filter(None, guesses), f"the variables that do are {', '.join(sorted(reached))}")
        raise error(f"`{waiting[0].text()}` does not connect to the target `{target.atom}`", waiting[0].span, hint)
