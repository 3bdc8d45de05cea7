"""Refusing, before it runs, a join that would not fit in memory or would never end."""

from __future__ import annotations

from srlc.compiler.joins.planner import JoinPlan
from srlc.compiler.memory import size_text
from srlc.grammar.diagnostics import InputError, error
from srlc.grammar.source import Span

MAX_JOIN_ROWS = 1e12  # many hours of work


def count_text(count: float) -> str:
    return f"{float(f'{count:.2g}'):,.0f}" if count < 1e13 else f"{count:.1e}"


def blow_up(plan: JoinPlan) -> str:
    """The last of the joins that multiply the rows most."""
    if len(plan.steps) < 2:
        return "it has one grounding for each listed atom"
    growth = [plan.steps[place].rows - plan.steps[place - 1].rows for place in range(1, len(plan.steps))]
    place = 1 + growth.index(max(growth))
    before, step = plan.steps[:place], plan.steps[place]
    shares_variable = any(step.scan.variables.keys() & earlier.scan.variables.keys() for earlier in before)
    return (
        f"joining `{step.scan.label}` to `{' & '.join(earlier.scan.label for earlier in before)}`"
        f"{'' if shares_variable else ', with which it shares no variable,'} takes "
        f"{count_text(before[-1].rows)} rows to {count_text(step.rows)}"
    )


def too_large(plan: JoinPlan, size: str, needed: float, budget: int, span: Span) -> InputError:
    """`size` says what the rule would make; `needed` is in bytes."""
    message = f"this rule is too large: {size} would take {size_text(needed)}, and the budget is {size_text(budget)}"
    return error(message, span, f"{blow_up(plan)}; narrow it with another atom, or raise `--memory`")


def check_work(plan: JoinPlan, span: Span) -> None:
    if plan.cost > MAX_JOIN_ROWS:
        message = f"this rule is too large: its join has about {count_text(max(step.rows for step in plan.steps))} rows"
        raise error(message, span, f"{blow_up(plan)}; narrow it with another atom")
