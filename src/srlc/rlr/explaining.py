"""An example's log-odds, formula by formula, with the facts that each one counted."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import Predicate, predicate_key
from srlc.compiler.facts.store import Codes
from srlc.compiler.rlr.counting import Counts
from srlc.compiler.rlr.elimination import JoinTooLargeError
from srlc.compiler.rlr.formulas import NOWHERE, Feature, Formula
from srlc.compiler.rlr.task import Task
from srlc.explaining import Explanation
from srlc.grammar.diagnostics import did_you_mean, error
from srlc.grammar.syntax import Constant
from srlc.naming import AtomName, coded, read_atom, split_atom, unknown_atom
from srlc.notebook import Panel
from srlc.runtime.field import Floats
from srlc.runtime.logistic.design import Term

if TYPE_CHECKING:
    from srlc.rlr.program import RlrProgram

_MAX_JOINED = 5_000_000  # rows, to list one formula's groundings; counting them needs far fewer


@dataclass(frozen=True)
class Fact:
    """One grounding of a formula."""

    text: str
    value: float  # the product of its atoms
    weight: float


@dataclass(frozen=True)
class Share:
    share: float  # of the log-odds
    count: float
    weight: float | None  # None if it differs between groundings, by an index or a hidden feature
    line: int | None
    formula: str
    facts: tuple[Fact, ...]  # the strongest first
    left_out: int | None  # how many more there are; None if they are too many to list


@dataclass(frozen=True, kw_only=True, repr=False)
class RlrExplanation(Explanation):
    """The shares add up to `log_odds`. With classes, those are the odds against `rival`, the best other class."""

    log_odds: float
    rival: str | None
    shares: tuple[Share, ...]  # the largest first

    def panels(self) -> Iterator[Panel]:
        rows = []
        for share in self.shares:
            weight = "varies" if share.weight is None else f"{share.weight:.4g}"
            rows.append((f"{share.share:+.4f}", f"{share.count:.4g}", weight, share.formula))
            for fact in share.facts:
                own = f"{fact.weight:.4g}" if share.weight is None else ""
                rows.append(("", "" if fact.value == 1 else f"{fact.value:.4g}", own, f"· {fact.text}"))
            if share.left_out != 0:
                rows.append(("", "", "", f"· and {share.left_out:,} more" if share.left_out else "· too many to list"))
        against = f" against {self.rival}" if self.rival else ""
        note = f"The shares add up to the log-odds{against}, {self.log_odds:+.4f}."
        headings = ["share", "count", "weight", "formula, and the facts counted"]
        yield Panel(f"P({self.atom}) = {self.value:.4f}", headings, rows, note)


def explain(program: RlrProgram, atom: AtomName, top: int) -> RlrExplanation:
    task, codes, label = _example(program, atom)
    target, constants, example = task.target, task.facts.constants, task.examples(codes)
    prediction = program.predict(program.predictor(task), example)
    chances, contrast, rival = prediction.probabilities[0], np.ones(1), None
    place, name = 0, constants.atom_text(target.name, codes[:, 0])
    if target.classes:
        place = int(chances.argmax()) if label is None else target.classes.index(label)
        other = int(np.where(np.arange(target.width) == place, -1, chances).argmax())
        contrast = np.eye(target.width)[place] - np.eye(target.width)[other]
        name, rival = (
            constants.atom_text(target.name, [*codes[:, 0], constants.code(target.classes[at])])
            for at in (place, other)
        )
    with task.session() as session:
        counted = task.model_counts(session, [formula.feature for formula in target.formulas], example)
    shares = []
    for number, (formula, counts, term) in enumerate(zip(target.formulas, counted, prediction.terms, strict=True)):
        weights = _weights(formula, term, prediction.theta, len(counts.values)) @ contrast
        weight = None if formula.feature.keys else float(_weights(formula, term, prediction.theta, 1)[0] @ contrast)
        share, count = float(prediction.share(number)[0] @ contrast) + 0.0, float(counts.values.sum())
        written = (formula.span.line if formula.span else None, formula.text(target.variables))
        shares.append(Share(share, count, weight, *written, *_facts(task, formula, codes, counts, weights, top)))
    shares.sort(key=lambda share: -abs(share.share))
    log_odds = sum(share.share for share in shares)
    return RlrExplanation(atom=name, value=float(chances[place]), log_odds=log_odds, rival=rival, shares=tuple(shares))


def _example(program: RlrProgram, atom: AtomName) -> tuple[Task, Codes, str | None]:
    """The target, the example's arguments, and the class if one is named."""
    name, texts = split_atom(atom)
    task = program.task(name)
    target, label = task.target, None
    if target.classes and len(texts) == len(target.variables) + 1 and (label := texts.pop()) not in target.classes:
        hint = did_you_mean(str(label), target.classes) or f"choose from {', '.join(target.classes)}"
        raise error(f"`{label}` is not a class of `{target.name}`", hint=hint)
    types = task.facts.predicates[target.key].types[: len(target.variables)]
    _, texts = read_atom((name, *texts), {predicate_key(name): Predicate(target.name, types)})
    codes, truth = coded([texts], task.facts.constants), task.truth()
    known = np.hstack([task.labels.arguments, *([truth.arguments] if truth else [])])
    if find_rows(codes, known)[0] < 0 and find_rows(codes, task.queries.arguments)[0] < 0:
        listed = np.hstack([task.queries.arguments, task.labels.arguments])
        raise unknown_atom(target.name, texts, listed, task.facts.constants, "is neither labelled nor to be predicted")
    return task, codes, label


def _weights(formula: Formula, term: Term, theta: Floats, size: int) -> Floats:
    """What each of the term's counts is multiplied by."""
    return Term(np.arange(size), term.factors, np.full(size, formula.fixed)).log_odds(theta, size)


def _facts(
    task: Task, formula: Formula, codes: Codes, counts: Counts, weights: Floats, top: int
) -> tuple[tuple[Fact, ...], int | None]:
    """Count again with every variable kept apart, which lists the groundings, and hides the same labels."""
    feature, own = formula.feature, task.target.variables
    whole = feature.body & feature.given
    if not whole.literals or not len(counts.values):
        return (), 0
    names = tuple(dict.fromkeys([*feature.keys, *(name for name in whole.variables if name not in own)]))
    try:
        with task.counter.session(min(task.max_rows, _MAX_JOINED), statements=[]) as session:
            (found,) = task.count(session, [Feature(whole, index=names)], task.examples(codes))
    except JoinTooLargeError:
        return (), None
    each = np.append(weights, 0)[find_rows(found.keys[: len(feature.keys)], counts.keys)]
    facts = []
    for row in np.argsort(-np.abs(found.values * each), stable=True)[:top]:
        pairs = zip((*own, *names), (*codes[:, 0], *found.keys[:, row]), strict=True)
        binding = {name: Constant(task.facts.constants.text(code), span=NOWHERE) for name, code in pairs}
        literals = (literal.rename(binding).text() for literal in whole.literals)
        facts.append(Fact(" & ".join(dict.fromkeys(literals)), float(found.values[row]), float(each[row])))
    return tuple(facts), len(found.values) - len(facts)
