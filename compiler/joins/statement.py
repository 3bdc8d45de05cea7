"""A join plan as SQL."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from srlc.compiler.facts.store import Constants, text_sql
from srlc.compiler.joins.planner import JoinPlan
from srlc.compiler.joins.query import Relation, Scan, Term, Test
from srlc.compiler.sql import identifier, literal
from srlc.grammar.syntax import Constant


@dataclass(frozen=True)
class Statement:
    """SQL, and the relations that it reads, by the names that it gives them."""

    sql: str
    relations: Mapping[str, Relation]
    decodes: bool = False  # it reads the dictionary of constants


class Join:
    """A plan's FROM and WHERE clauses. Callers choose what to select from them, and how to aggregate it."""

    def __init__(self, plan: JoinPlan, constants: Constants, share: slice = slice(None)) -> None:
        """`share` keeps only some rows of the first atom: see `JoinPlan.shares`."""
        self._constants = constants
        self._aliases: dict[Scan, str] = {}
        self._names: dict[Relation, str] = {}
        self._decoded: list[str] = []
        self._conditions: list[str] = []
        self.variables: dict[str, str] = {}  # each variable's column

        self._from, rows = "(SELECT 1)", 1.0
        portion = (share.stop - share.start) / len(plan.steps[0].relation) if share.stop else 1.0
        for step in plan.steps:
            first = not self._aliases
            relation = step.relation
            table, matches = self._scan(step.scan, relation.take(share) if first and share.stop else relation)
            on = " AND ".join(matches) or "true"
            if first:
                self._from = table
                self._conditions += matches
            elif rows < len(relation) / 2:  # the right side becomes the hash table
                self._from = f"{table} JOIN {self._from if len(self._aliases) == 2 else f'({self._from})'} ON {on}"
            else:
                self._from += f"\n  JOIN {table} ON {on}"
            rows = step.rows * portion
        self._conditions += map(self._test, plan.query.tests)
        for kind, scans in (("ANTI", plan.query.absent), ("LEFT", plan.query.optional)):
            for scan in scans:
                table, matches = self._scan(scan, scan.relation)
                self._from += f"\n  {kind} JOIN {table} ON {' AND '.join(matches) or 'true'}"

    def column(self, scan: Scan, payload: str) -> str:
        return f"{self._aliases[scan]}.{payload}"

    def select(self, columns: Iterable[str], where: Iterable[str] = (), ending: str = "") -> Statement:
        lines = [f"SELECT {', '.join(columns)}", f"FROM {self._from}", *(f"  {join}" for join in self._decoded)]
        if conditions := [*self._conditions, *where]:
            lines.append(f"WHERE {' AND '.join(conditions)}")
        relations = {name: relation for relation, name in self._names.items()}
        return Statement("\n".join([*lines, ending]).strip(), relations, bool(self._decoded))

    def _scan(self, scan: Scan, relation: Relation) -> tuple[str, list[str]]:
        """The aliased table, and the conditions that tie it to constants and to the variables bound so far."""
        if relation not in self._names:
            name = relation.name
            taken = name.casefold() in map(str.casefold, self._names.values())
            self._names[relation] = f"{name} #{len(self._names)}" if taken else name
        alias = self._aliases[scan] = f"t{len(self._aliases)}"
        matches = []
        for place, term in enumerate(scan.terms):
            column = f"{alias}.a{place}"
            if isinstance(term, Constant) or self.variables.setdefault(term.name, column) != column:
                matches.append(f"{column} = {self._code(term)}")
        return f"{identifier(self._names[relation])} {alias}", matches

    def _code(self, term: Term) -> str:
        return str(self._constants.code(term.text)) if isinstance(term, Constant) else self.variables[term.name]

    def _test(self, test: Test) -> str:
        by_code = test.operator == "=" and test.variables
        left, right = (
            self._code(term) if by_code else self._text(term, test.order) for term in (test.left, test.right)
        )
        return f"{left} {test.operator if test.holds else {'=': '<>', '<': '>='}[test.operator]} {right}"

    def _text(self, term: Term, sql_type: str) -> str:
        if isinstance(term, Constant):
            return f"({literal(term.text)})::{sql_type}"
        expression, join = text_sql(self.variables[term.name], f"c{len(self._decoded)}", sql_type)
        self._decoded.append(join)
        return expression
