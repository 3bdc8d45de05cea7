"""What a report says about a PSL result."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.schema import predicate_key
from srlc.notebook import Panel
from srlc.psl import evaluating
from srlc.psl.explaining import describe
from srlc.psl.result import PslResult
from srlc.psl.scoring import DECIMALS, true_targets
from srlc.reporting import charts
from srlc.reporting.page import Section, write_page
from srlc.reporting.sections import distributions, shortened, title_of, training_note, truth_sections

_MOST_VIOLATED = 10
_CHECKPOINTS = 6
_VIOLATED = 1e-6  # a smaller distance is the solver's rounding


def write_report(result: PslResult, path: Path) -> None:
    figures = {
        "status": result.status,
        "targets": len(result.solution.values),
        "potentials": len(result.program.ground.field),
        "objective": result.objective,
        "duality gap": f"{result.gap:.1e}",
        "worst hard violation": f"{result.violation:.1e}",
    }
    sections = [
        Section("Rules", [_rules(result)]),
        Section("Solution", [*distributions(result), *_convergence(result)]),
        *_against_truth(result),
        Section("Most violated ground rules", [_most_violated(result)]),
        Section("Warnings", [Panel("", note=warning.message) for warning in result.program.ground.warnings[:20]]),
    ]
    write_page(path, title_of(result.program.model), figures, sections)


def _rules(result: PslResult) -> Panel:
    ground, weights, values = result.program.ground, result.program.weights, result.solution.values
    rules = ground.rule_set.rules
    sizes, violated, losses = np.zeros(len(rules), int), np.zeros(len(rules), int), np.zeros(len(rules))
    for part in ground.groundings:
        block, own = part.block, part.block.losses(values)
        sizes[part.rule] += len(block)
        violated[part.rule] += np.count_nonzero(own > _VIOLATED ** (2 if rules[part.rule].syntax.squared else 1))
        losses[part.rule] += 0 if block.kind.hard else (own * weights[block.weight_ids]).sum()
    rows, starts = [], ground.weight_starts
    for rule, size, broken, loss in zip(rules, sizes.tolist(), violated.tolist(), losses.tolist(), strict=True):
        members = weights[:0] if rule.weight is None else weights[starts[rule.weight] : starts[rule.weight + 1]]
        extent = dict.fromkeys(f"{weight:.4g}" for weight in (members.min(), members.max())) if len(members) else []
        weight = "hard" if rule.weight is None else " to ".join(extent)
        rows.append(
            (rule.syntax.span.line, weight, size, broken, loss, f"{loss / (losses.sum() or 1):.0%}", rule.syntax)
        )
    return shortened(Panel("", ["line", "weight", "potentials", "violated", "loss", "share", "rule"], rows))


def _most_violated(result: PslResult) -> Panel:
    balance = result.scenario.balance
    numbers, costs = [], []
    for rows in (balance.pool.original, balance.pool.added):
        own = rows.costs_and_slacks(balance.values, balance.duals[rows.numbers])[0] * balance.alive[rows.numbers]
        top = np.argpartition(-own, _MOST_VIOLATED)[:_MOST_VIOLATED] if len(own) > _MOST_VIOLATED else slice(None)
        numbers.append(rows.numbers[top])
        costs.append(own[top])
    order = np.argsort(np.concatenate(numbers))
    worst = balance.pool.rows(np.concatenate(numbers)[order])
    found = zip(np.concatenate(costs)[order].tolist(), worst.distances(balance.values).tolist(), strict=True)
    lines = [(*figures, *rule) for figures, rule in zip(found, describe(result.scenario, worst), strict=True)]
    shown = sorted((line for line in lines if line[0] and line[1] > _VIOLATED), key=lambda line: -line[0])
    note = "Each atom's value follows it in square brackets." if shown else "Every ground rule is satisfied."
    return Panel("", ["loss", "distance", "line", "weight", "ground rule"], shown[:_MOST_VIOLATED], note)


def _convergence(result: PslResult) -> list[charts.Chart]:
    """The solver keeps no history, but it is deterministic: so solve again, stopping earlier each time."""
    solver, weights = result.program.solver, result.program.weights
    last = solver.solve(weights)
    limits = np.unique(np.geomspace(1, max(last.iterations // 2, 1), _CHECKPOINTS).astype(int))
    stops = [*(solver.solve(weights, max_iterations=limit) for limit in limits), last]
    series = {"relative duality gap": [stop.gap for stop in stops]}
    if any(block.kind.hard for block in solver.field.blocks):
        series["worst hard violation"] = [stop.violation for stop in stops]
    return [charts.convergence([stop.iterations for stop in stops], series)]


def _against_truth(result: PslResult) -> Iterator[Section]:
    program = result.program
    if not (truths := true_targets(program.ground.facts)):
        return
    evaluators = list(evaluating.chosen_evaluators(program, evaluating.Settings()))
    marks = evaluating.training_marks(program)
    for scores in evaluating.score(program, result.solution.values, evaluators, "").scores:
        if (truth := truths.get(scores.predicate)) is None:
            continue
        note = training_note(marks, scores.predicate, truth, result.constants)
        table = result.tables[predicate_key(scores.predicate)]
        values = table.values[find_rows(truth.arguments, table.arguments)].round(DECIMALS)
        yield from truth_sections(result, scores, note, truth, values)
