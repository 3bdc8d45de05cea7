"""Syntax-tree nodes that both languages share."""

from __future__ import annotations

import re
from dataclasses import dataclass, field, fields
from decimal import Decimal
from typing import Any

from srlc.grammar.diagnostics import error
from srlc.grammar.source import Span

_UNESCAPED = {"\\": "\\", "'": "'", '"': '"', "t": "\t", "n": "\n", "r": "\r"}
_ESCAPED = str.maketrans({plain: "\\" + letter for letter, plain in _UNESCAPED.items() if letter != '"'})
_SUBSCRIPTS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789")


@dataclass(frozen=True)
class Node:
    """Nodes compare by content, wherever they were written."""

    span: Span = field(compare=False, repr=False, kw_only=True)


@dataclass(frozen=True)
class Variable(Node):
    name: str

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Constant(Node):
    text: str

    def __str__(self) -> str:
        return quote(self.text)


def quote(text: str) -> str:
    """A constant as it is written in a model."""
    return f"'{text.translate(_ESCAPED)}'"


def unquote(span: Span) -> str:
    def unescape(match: re.Match[str]) -> str:
        if match[1] not in _UNESCAPED:
            place = Span(span.source, span.start + 1 + match.start(), span.start + 1 + match.end())
            raise error(f"unknown escape `{match[0]}`", place, r"write a backslash as `\\`")
        return _UNESCAPED[match[1]]

    return re.sub(r"\\(.)", unescape, span.text[1:-1])


def plain_name(name: str) -> str:
    """`D₁` and `D1` are one name."""
    return name.translate(_SUBSCRIPTS)


def number_text(value: float) -> str:
    """The shortest text that reads back as `value`, in a form that the reference PSL accepts too."""
    text = repr(float(value)).removesuffix(".0")
    return format(Decimal(text), "f") if "e+" in text else text


def outline(node: Any, label: str = "", depth: int = 0) -> str:
    """A tree as indented text, a node a line."""
    indent = "  " * depth
    if isinstance(node, tuple):
        return "\n".join(outline(item, label, depth) for item in node)
    if not isinstance(node, Node):
        return f"{indent}{label}{node}"
    parts = {part.name: getattr(node, part.name) for part in fields(node) if part.name != "span"}
    children = {name: value for name, value in parts.items() if isinstance(value, Node | tuple)}
    plain = [f"{name}={value}" for name, value in parts.items() if name not in children and value is not None]
    head = f"{indent}{label}{' '.join([type(node).__name__, *plain])}  @{node.span.line}:{node.span.column}"
    return "\n".join([head, *(outline(child, f"{name}: ", depth + 1) for name, child in children.items() if child)])
