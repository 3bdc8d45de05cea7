"""Why a query has no answers."""

from __future__ import annotations

from srlc.compiler.joins.engine import Engine
from srlc.compiler.joins.planner import Planner
from srlc.compiler.joins.query import Query, Scan
from srlc.compiler.joins.statement import Join


def explain_emptiness(query: Query, planner: Planner, engine: Engine) -> str | None:
    """The first atom, join or test that comes up empty, or None if the query has answers."""

    def is_empty(part: Query) -> bool:
        statement = Join(planner.plan(part), planner.constants).select(["1 AS found"], ending="LIMIT 1")
        return len(engine.fetch(statement)["found"]) == 0

    if not is_empty(Query(query.required, tests=query.tests)):
        return None
    for scan in query.required:
        if is_empty(Query((scan,))):
            return f"no listed atom matches `{scan.label}`"
    joined: tuple[Scan, ...] = ()
    for step in planner.plan(query).steps:
        if joined and is_empty(Query((*joined, step.scan))):
            return f"no atom of `{step.scan.label}` joins with `{' & '.join(scan.label for scan in joined)}`"
        joined += (step.scan,)
    return f"no match passes `{' & '.join(map(str, query.tests))}`"
