"""Scoring the targets' values against a truth table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

import numpy as np

from srlc.compiler.facts.rows import find_rows, row_keys
from srlc.compiler.facts.schema import Role, predicate_key
from srlc.compiler.facts.store import Codes, Facts, Table
from srlc.compiler.psl.atoms import variable_ranges
from srlc.compiler.psl.evaluators import Evaluator
from srlc.compiler.psl.ground import GroundProgram
from srlc.compiler.psl.rules import Linear, RuleSet
from srlc.evaluation import Metrics
from srlc.fingerprints import fingerprint
from srlc.grammar import psl_ast as ast
from srlc.runtime import metrics
from srlc.runtime.field import Floats

DECIMALS = 6  # differences below this are the solver's rounding, and must not break a tie or cross a threshold


def among(truth: Table, *tables: Table) -> Table:
    return truth.take(find_rows(truth.arguments, np.hstack([table.arguments for table in tables])) >= 0)


def true_targets(facts: Facts) -> dict[str, Table]:
    """The truth rows that are targets, by the predicate's name."""
    tables = {
        key: among(facts.table(key, Role.TRUTH), facts.table(key, Role.TARGETS)) for key in variable_ranges(facts)
    }
    return {facts.predicates[key].name: table for key, table in tables.items() if len(table)}


def fingerprints(ground: GroundProgram) -> str:
    """The lines by which a model fitted on this program notices its training truth."""
    return "".join(
        fingerprint(name, truth, ground.facts.constants) for name, truth in true_targets(ground.facts).items()
    )


def label_places(rule_set: RuleSet, key: str) -> tuple[int, ...]:
    """The summed arguments of a rule such as `Label(D, +C) = 1`, which makes a predicate categorical."""
    for rule in rule_set.rules:
        if isinstance(form := rule.form, Linear) and form.equality and len(form.atoms) == 1:
            sums_to_one = sum(part.scale for part in form.summands) == 0 and not any(p.factors for p in form.summands)
            places = tuple(n for n, term in enumerate(form.atoms[0].arguments) if isinstance(term, ast.Summed))
            if predicate_key(form.atoms[0].predicate) == key and sums_to_one and places:
                return places
    return ()


def suitable_kinds(truth: Table, is_categorical: bool) -> tuple[str, ...]:
    if not np.isin(truth.values, (0, 1)).all():
        return ("continuous",)
    return ("categorical", "continuous") if is_categorical else ("discrete", "auc", "continuous")


def measure(evaluators: Iterable[Evaluator], predicted: Table, truth: Table, observed: Table) -> Metrics:
    """The metrics of one predicate. A second evaluator of one kind has its metrics numbered."""
    found: Metrics = {}
    for number, evaluator in enumerate(evaluators, start=1):
        arguments, values = predicted.arguments, predicted.values.round(DECIMALS)
        if evaluator.include_observed:
            arguments, values = np.hstack([arguments, observed.arguments]), np.append(values, observed.values)
        if evaluator.kind == "categorical":
            own = _categorical(evaluator.categories, arguments, values, truth)
        else:
            actual = np.append(truth.values, np.nan)[find_rows(arguments, truth.arguments)]
            if evaluator.close_truth:
                actual[: len(predicted)] = np.nan_to_num(actual[: len(predicted)])
            own = _paired(evaluator, actual[~np.isnan(actual)], values[~np.isnan(actual)])
        found |= {f"{name}_{number}" if name in found else name: value for name, value in own.items()}
    return found


def _paired(evaluator: Evaluator, actual: Floats, values: Floats) -> Metrics:
    if not len(actual):
        return {}
    if evaluator.kind == "discrete":
        return metrics.discrete(actual >= evaluator.threshold, values >= evaluator.threshold)
    if evaluator.kind == "auc":
        return metrics.ranking(actual > evaluator.threshold, values)
    return metrics.continuous(actual, values)


def _categorical(categories: Sequence[int], arguments: Codes, values: Floats, truth: Table) -> Metrics:
    """The share of the truth's 1s that are the highest of their item."""
    if not (truth.values == 1).any():
        return {}
    items = np.unique(row_keys(np.delete(arguments, categories, axis=0)), return_inverse=True)[1]
    wins = np.append(metrics.chance_of_winning(items, values), 0)
    return {"categorical_accuracy": float(wins[find_rows(truth.arguments[:, truth.values == 1], arguments)].mean())}


def mean_prediction(facts: Facts, key: str, categories: Sequence[int]) -> Floats:
    """For each target, the mean of the observations (of its category), or of the truth if none is observed."""
    targets, known = facts.table(key, Role.TARGETS), facts.table(key, Role.OBSERVED)
    known = known if len(known) else facts.table(key, Role.TRUTH)
    both = np.hstack([targets.arguments, known.arguments])[list(categories)]
    wanted, groups = np.split(np.unique(row_keys(both), return_inverse=True)[1], [len(targets)])
    sums, counts = (np.bincount(groups, part, both.shape[1]) for part in (known.values, None))
    # Tables of labels often list only the 1s, so a category's mean is its share of all that is known.
    return sums[wanted] / (max(sums.sum(), 1) if categories else np.maximum(counts[wanted], 1))
