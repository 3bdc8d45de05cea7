"""Which of the reference PSL's four evaluators to run on which predicate, and with what options."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from srlc.compiler.facts.schema import Predicate
from srlc.compiler.psl.options import flag, number
from srlc.grammar.diagnostics import InputError, did_you_mean, error
from srlc.grammar.source import Span

if TYPE_CHECKING:
    from srlc.grammar.config_parser import Entry

KINDS = ("continuous", "discrete", "auc", "categorical")


@dataclass(frozen=True)
class Evaluator:
    kind: str
    predicate: str  # its key
    threshold: float = 0.5
    categories: tuple[int, ...] = (-1,)  # the arguments that hold the label; the others identify the item
    include_observed: bool = False
    close_truth: bool = False  # a target with no truth row counts as 0
    targets_only: bool = False  # the reference's categorical evaluator counts truth without a target as a miss


def evaluator_kind(name: str, span: Span | None = None) -> str:
    """`auc` for `AUCEvaluator`, with or without its Java package."""
    kind = name.rpartition(".")[2].lower().removesuffix("evaluator")
    if kind not in KINDS:
        raise error(f"unknown evaluator `{name}`", span, did_you_mean(kind, KINDS) or f"choose from {', '.join(KINDS)}")
    return kind


def read_evaluators(entry: Entry, predicate: Predicate, options: Mapping[str, Entry]) -> Iterator[Evaluator]:
    """A predicate's `evaluations`. An evaluator's own options override those of the phase."""
    for item in entry.items("`evaluations`"):
        is_object = isinstance(item.value, dict)
        keys = item.mapping("an evaluation", ("evaluator", "options", "primary")) if is_object else {"evaluator": item}
        if "evaluator" not in keys:
            raise error("this evaluation names no `evaluator`", item.span)
        kind = evaluator_kind(keys["evaluator"].text("an evaluator"), keys["evaluator"].span)
        own = {**options, **(keys["options"].mapping("`options`") if "options" in keys else {})}
        yield _evaluator(kind, predicate, own)


def default_evaluators(predicates: Iterable[Predicate], options: Mapping[str, Entry]) -> Iterator[Evaluator]:
    """Every kind for every predicate, as the phase's options set it."""
    for predicate, kind in itertools.product(predicates, KINDS):
        try:
            yield replace(_evaluator(kind, predicate, options, unless_given=()), targets_only=True)
        except InputError:  # the category indexes may be meant for another predicate
            if kind != "categorical":
                raise


def _evaluator(
    kind: str, predicate: Predicate, options: Mapping[str, Entry], unless_given: tuple[int, ...] = Evaluator.categories
) -> Evaluator:
    places = options.get("categoricalevaluator.categoryindexes") if kind == "categorical" else None
    return Evaluator(
        kind,
        predicate.key,
        number(options, f"{kind}evaluator.threshold", Evaluator.threshold),
        _categories(places, predicate) if places else unless_given,
        flag(options, "eval.includeobs", False),
        flag(options, "eval.closetruth", False),
    )


def _categories(entry: Entry, predicate: Predicate) -> tuple[int, ...]:
    texts = entry.text("the category indexes").split(":")
    if not all(
        re.fullmatch(r"-?[0-9]{1,3}", text) and -predicate.arity <= int(text) < predicate.arity for text in texts
    ):
        hint = "count from 0, and separate several with `:`"
        raise error(f"the category indexes must be arguments of `{predicate}`", entry.span, hint)
    return tuple(map(int, texts))
