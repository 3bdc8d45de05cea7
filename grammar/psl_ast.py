"""PSL's syntax tree. Printing a node gives text that parses back to an equal node."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, TypeAlias

from srlc.grammar.syntax import Constant, Node, Variable, number_text


@dataclass(frozen=True)
class Summed(Node):
    """`+V` in an atom."""

    name: str

    def __str__(self) -> str:
        return f"+{self.name}"


@dataclass(frozen=True)
class Atom(Node):
    predicate: str
    arguments: tuple[Variable | Constant | Summed, ...]

    def __str__(self) -> str:
        return f"{self.predicate}({', '.join(map(str, self.arguments))})"


@dataclass(frozen=True)
class TermTest(Node):
    operator: Literal["==", "!=", "%"]
    left: Variable | Constant
    right: Variable | Constant

    def __str__(self) -> str:
        return f"{self.left} {self.operator} {self.right}"


@dataclass(frozen=True)
class Group(Node):
    """Brackets are kept, because the reference reads some arithmetic differently without them."""

    inner: Expression

    def __str__(self) -> str:
        return f"({self.inner})"


@dataclass(frozen=True)
class Not(Node):
    operand: Expression

    def __str__(self) -> str:
        return f"!{self.operand}"


@dataclass(frozen=True)
class And(Node):
    operands: tuple[Expression, ...]

    def __str__(self) -> str:
        return " & ".join(map(str, self.operands))


@dataclass(frozen=True)
class Or(Node):
    operands: tuple[Expression, ...]

    def __str__(self) -> str:
        return " | ".join(map(str, self.operands))


@dataclass(frozen=True)
class Implies(Node):
    body: Expression
    head: Expression

    def __str__(self) -> str:
        return f"{self.body} -> {self.head}"


@dataclass(frozen=True)
class Number(Node):
    value: float

    def __str__(self) -> str:
        return number_text(self.value)


@dataclass(frozen=True)
class Cardinality(Node):
    name: str

    def __str__(self) -> str:
        return f"|{self.name}|"


@dataclass(frozen=True)
class Extremum(Node):
    function: Literal["Min", "Max"]
    left: Expression
    right: Expression

    def __str__(self) -> str:
        return f"@{self.function}[{self.left}, {self.right}]"


@dataclass(frozen=True)
class Minus(Node):
    operand: Expression

    def __str__(self) -> str:
        return f"-{self.operand}"


@dataclass(frozen=True)
class Chain(Node):
    """Operands with an operator between each two, applied from the left."""

    operands: tuple[Expression, ...]
    operators: tuple[str, ...]

    def steps(self, first: str) -> Iterator[tuple[str, Expression]]:
        """Each operand with the operator before it; `first` stands before the first."""
        return zip((first, *self.operators), self.operands, strict=True)

    def __str__(self) -> str:
        return " ".join(f"{operator} {operand}" for operator, operand in self.steps("")).lstrip()


class Sum(Chain):
    """Operators are `+` and `-`."""


class Product(Chain):
    """Operators are `*` and `/`."""


@dataclass(frozen=True)
class Comparison(Node):
    relation: Literal["<=", ">=", "="]
    left: Expression
    right: Expression

    def __str__(self) -> str:
        return f"{self.left} {self.relation} {self.right}"


Expression: TypeAlias = (
    Atom | TermTest | Group | Not | And | Or | Implies | Number | Cardinality | Extremum | Minus | Chain | Comparison
)


@dataclass(frozen=True)
class Weight(Node):
    """`0.5`, `λ`, `λ = 0.5` or `w[C] = 0.5`."""

    value: float | None
    name: str | None = None
    index: tuple[Variable, ...] = ()

    def __str__(self) -> str:
        index = f"[{', '.join(map(str, self.index))}]" if self.index else ""
        parts = [self.name and self.name + index, None if self.value is None else number_text(self.value)]
        return " = ".join(filter(None, parts))


@dataclass(frozen=True)
class Filter(Node):
    variable: Variable
    formula: Expression

    def __str__(self) -> str:
        return f"{{{self.variable}: {self.formula}}}"


@dataclass(frozen=True)
class Rule(Node):
    weight: Weight | None  # None for a hard rule
    expression: Expression
    squared: bool
    filters: tuple[Filter, ...]

    def __str__(self) -> str:
        soft = f"{self.weight}: {self.expression}{' ^2' if self.squared else ''}"
        return " ".join([soft if self.weight else f"{self.expression} .", *map(str, self.filters)])


def walk(node: Node) -> Iterator[Node]:
    """The node and all nodes below it, in the order of their fields."""
    yield node
    for part in fields(node):
        value = getattr(node, part.name)
        for child in value if isinstance(value, tuple) else (value,):
            if isinstance(child, Node):
                yield from walk(child)


def substitute(node: Any, binding: Mapping[str, str]) -> Any:
    """The node with constants in place of the variables that `binding` names."""
    if isinstance(node, tuple):
        return tuple(substitute(item, binding) for item in node)
    if isinstance(node, Variable) and node.name in binding:
        return Constant(binding[node.name], span=node.span)
    if isinstance(node, Node):
        return replace(node, **{part.name: substitute(getattr(node, part.name), binding) for part in fields(node)})
    return node


def without_brackets(expression: Expression) -> Expression:
    while isinstance(expression, Group):
        expression = expression.inner
    return expression
