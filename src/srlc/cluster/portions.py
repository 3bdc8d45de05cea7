"""One worker's portion of a join."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from srlc.compiler.facts.rows import find_rows, row_keys
from srlc.compiler.joins.planner import JoinPlan, Step

_HEAVIEST_ROW = 0.25  # of a portion: an atom with a row that makes more of the answers cannot be cut evenly
_CHANCE = 4.0  # standard deviations by which an even cut may look uneven in the sample


def portion(plan: JoinPlan, number: int, count: int) -> JoinPlan | None:
    """The plan over a range of one atom's rows. The `count` portions have each answer once, in like numbers."""
    if count == 1 or not plan.steps or not all(len(step.relation) for step in plan.steps):
        return None if number else plan
    sources = [_source_rows(plan, step) for step in plan.steps]
    heaviest = [
        np.unique(rows, return_counts=True)[1].max() / len(rows) if len(rows) else 1 / len(step.relation)
        for rows, step in zip(sources, plan.steps, strict=True)
    ]
    # The earlier the atom, the less of the join is repeated by every worker.
    place = int(np.argmin(np.maximum(heaviest, _HEAVIEST_ROW / count)))
    relation = plan.steps[place].relation
    # Ranges go by the arguments, not the table's order, so that all rules give a worker much the same entities.
    order = np.argsort(row_keys(relation.arguments), kind="stable")
    sampled = np.bincount(sources[place].clip(0), minlength=len(order))[order]
    first, end = _bounds(np.repeat(np.arange(len(order)), sampled), len(order), count)[number : number + 2]
    if first == end:
        return None
    steps = [replace(step, rows=step.rows / count) if at >= place else step for at, step in enumerate(plan.steps)]
    steps[place] = replace(steps[place], part=relation.take(np.sort(order[first:end])))
    return replace(plan, steps=tuple(steps))


def _source_rows(plan: JoinPlan, step: Step) -> np.ndarray:
    """For each of the planner's sampled answers, a row of the atom that it could come from."""
    places = step.scan.variables
    if not places or not places.keys() <= plan.sample.keys():
        return np.empty(0, int)
    sampled = np.stack([plan.sample[name] for name in places])
    return find_rows(sampled, step.relation.arguments[list(places.values())])


def _bounds(sources: np.ndarray, size: int, count: int) -> np.ndarray:
    """Equal ranges, unless the sample shows them to be skewed."""
    even = size * np.arange(count + 1) // count
    expected = len(sources) / count
    if np.diff(np.searchsorted(sources, even)).max() <= expected + _CHANCE * np.sqrt(expected * (1 - 1 / count)):
        return even
    return np.r_[0, sources[len(sources) * np.arange(1, count) // count], size]
