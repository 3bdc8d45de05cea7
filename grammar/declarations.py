"""Statements that both languages share. Each starts a line with two bare words, which no rule or formula does.

    data Likes = sql "SELECT user, movie FROM ratings"     where a table comes from
    data Action = movies(movie, action)
    data Prior = model "prior.rlr"
    values w {                                             the learned members of an indexed weight
        'a', 'b': 0.4
    }

They are lifted out by pattern, not by the language's parser: a block of values may have a million rows.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from srlc.grammar.diagnostics import Diagnostic, InputError, error, plural
from srlc.grammar.source import Span
from srlc.grammar.syntax import Node, number_text, plain_name, quote, unquote

_NAME = r"[^\W\d_]\w*"
_STRING = r"""(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_COMMENT = r"(?:(?:#|//)[^\n]*|/\*[\s\S]*?\*/)"
_GAP = rf"(?:\s|{_COMMENT})*+"
_HEAD = re.compile(rf"[^\S\n]*(?P<word>data|values)[^\S\n]+(?P<name>{_NAME})")
_START = re.compile(rf"{_COMMENT}|{_STRING}|(?m:^){_HEAD.pattern}")
_COLUMN = rf"(?:\w+|{_STRING})"
_QUOTED_DATA = re.compile(rf'\s*=\s*(?P<kind>sql|model)\s+(?:"""(?P<long>[\s\S]*?)"""|(?P<short>{_STRING}))')
_COLUMN_DATA = re.compile(rf"\s*=\s*{_COLUMN}\s*\(\s*{_COLUMN}(?:\s*,\s*{_COLUMN})*\s*\)")
_ROW = re.compile(
    rf"{_GAP}(?P<key>{_STRING}(?:\s*,\s*{_STRING})*)\s*:\s*(?P<value>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
)
_OPEN, _CLOSE, _SKIP = re.compile(r"\s*\{"), re.compile(rf"{_GAP}\}}"), re.compile(_GAP)
_STRINGS, _COLUMNS = re.compile(_STRING), re.compile(_COLUMN)


@dataclass(frozen=True)
class DataDeclaration(Node):
    """The table `name` is the result of a query, some columns of another table, or another model's predictions."""

    name: str
    kind: Literal["sql", "columns", "model"]
    origin: str  # the query, the table's name, or the model's path
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.kind == "columns":
            return f"data {self.name} = {quote(self.origin)}({', '.join(map(quote, self.columns))})"
        return f"data {self.name} = {self.kind} {quote(self.origin)}"


@dataclass(frozen=True)
class Values(Node):
    """A number for each index of the weight or hidden feature `name`."""

    name: str
    rows: Mapping[tuple[str, ...], float] = field(hash=False, repr=False)

    def __str__(self) -> str:
        return values_text(self.name, self.rows.items())


@dataclass(frozen=True)
class Declarations:
    data: tuple[DataDeclaration, ...] = ()
    values: tuple[Values, ...] = ()
    errors: tuple[Diagnostic, ...] = ()
    spans: tuple[Span, ...] = ()  # what the language's parser must skip, faulty statements included


def values_text(name: str, rows: Iterable[tuple[Iterable[str], float]]) -> str:
    lines = "".join(f"    {', '.join(map(quote, key))}: {number_text(value)}\n" for key, value in rows)
    return f"values {name} {{\n{lines}}}"


def find_declarations(span: Span) -> Declarations:
    text, found, spans = span.source.text, [], []
    errors: list[Diagnostic] = []
    place = span.start
    # A span may begin within a line, as a string in a config does.
    while match := (place == span.start and _HEAD.match(text, place, span.end)) or _START.search(text, place, span.end):
        place = match.end()
        if not match["word"]:
            continue
        head = Span(span.source, match.start("word"), place)
        try:
            found.append((_data if match["word"] == "data" else _values)(plain_name(match["name"]), head, span.end))
            place = found[-1].span.end
        except InputError as failure:
            errors += failure.diagnostics
            end = text.find("}" if match["word"] == "values" else "\n", place, span.end)
            place = end + 1 if end >= 0 else span.end
        spans.append(Span(span.source, head.start, place))
    first: dict[tuple[type, str], Node] = {}
    for node in found:
        earlier = first.setdefault((type(node), node.name if isinstance(node, Values) else node.name.upper()), node)
        if earlier is not node:
            errors.append(Diagnostic(f"`{node.name}` is declared twice", node.span, f"it is first at {earlier.span}"))
    data = tuple(node for node in found if isinstance(node, DataDeclaration))
    return Declarations(data, tuple(node for node in found if isinstance(node, Values)), tuple(errors), tuple(spans))


def _words(pattern: re.Pattern[str], within: Span) -> tuple[str, ...]:
    """The words and quoted texts in a span."""
    return tuple(
        unquote(Span(within.source, *word.span())) if word[0][0] in "'\"" else word[0]
        for word in pattern.finditer(within.source.text, within.start, within.end)
    )


def _data(name: str, head: Span, end: int) -> DataDeclaration | Values:
    source = head.source
    if match := _QUOTED_DATA.match(source.text, head.end, end):
        origin = match["long"] if match["short"] is None else unquote(Span(source, *match.span("short")))
        kind: Literal["sql", "model"] = "sql" if match["kind"] == "sql" else "model"
        return DataDeclaration(name, kind, origin, span=Span(source, head.start, match.end()))
    if match := _COLUMN_DATA.match(source.text, head.end, end):
        table, *columns = _words(_COLUMNS, Span(source, *match.span()))
        return DataDeclaration(name, "columns", table, tuple(columns), span=Span(source, head.start, match.end()))
    hint = f'write `data {name} = table(column, ...)`, `data {name} = sql "SELECT ..."` or `data {name} = model "FILE"`'
    if re.search("[‘’“”„]", head.line_text):
        hint = "use straight quotes: ' or \""
    raise error(f"cannot tell where `{name}` comes from", head, hint)


def _values(name: str, head: Span, end: int) -> DataDeclaration | Values:
    source = head.source
    if not (opening := _OPEN.match(source.text, head.end, end)):
        raise error("expected `{` and the values next", head)
    rows: dict[tuple[str, ...], float] = {}
    place = opening.end()
    while match := _ROW.match(source.text, place, end):
        where = Span(source, *match.span("key"))
        key, place = _words(_STRINGS, where), match.end()
        if key in rows:
            raise error(f"this index of `{name}` has a value already", where)
        if len(key) != len(first := next(iter(rows), key)):
            raise error(f"this row has {plural(len(key), 'constant')}, but the first has {len(first)}", where)
        rows[key] = float(match["value"])
        if math.isinf(rows[key]):
            raise error("this number is too large", Span(source, *match.span("value")))
    if not (closing := _CLOSE.match(source.text, place, end)):
        stop = gap.end() if (gap := _SKIP.match(source.text, place, end)) else place
        if stop == end:
            raise error(f"the values of `{name}` are never closed with `}}`", head, "the file may have been cut short")
        raise error("expected a row such as `'a', 'b': 0.4`, or `}`", Span(source, stop, stop + 1))
    return Values(name, rows, span=Span(source, head.start, closing.end()))
