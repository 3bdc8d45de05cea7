"""Whether the first row of a text table is a header or a fact. With too little evidence, it is neither."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from srlc.compiler.facts.schema import Predicate
from srlc.compiler.facts.sources import RowSource
from srlc.compiler.facts.values import is_gap, is_number, is_value
from srlc.grammar.diagnostics import InputError, error
from srlc.grammar.source import Span

Row = Sequence[str]

# The last words of common headings.
_HEADINGS = frozenset(
    """arg argument column col id key code index name entity item object subject node vertex source src target dst dest
    destination from to left right head tail user person customer member author paper document doc movie product
    label class category type group topic value truth score weight probability prob confidence rating userid itemid
    movieid username uid""".split()  # noqa: SIM905
)
_MANY_ROWS = 20


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", text).casefold())


def heading_words(names: Iterable[str] = ()) -> frozenset[str]:
    """Words that mark a heading: the usual ones, and those of a model's names or of other tables' headers."""
    words = {word for name in names for word in _words(name) if len(word) > 2}
    return _HEADINGS | words | {word.removesuffix("s") for word in words}


def is_heading(cell: str, vocabulary: Collection[str]) -> bool:
    words = _words(cell)
    return bool(words) and words[-1] in vocabulary


def is_numbered_header(row: Row) -> bool:
    """`0,1` is pandas' default header and `user1,user2` a common one, but both are also likely first facts."""
    stem = row[0].rstrip("01")
    start = 1 if stem else 0
    is_numbered = list(row) == [f"{stem}{start + place}" for place in range(len(row))]
    return len(row) > 1 and is_numbered and (not stem or is_heading(stem, _HEADINGS))


def is_second_header(row: Row, others: Sequence[Row]) -> bool:
    """Usual headings only, and none of them a constant of the other rows."""
    constants = {cell for other in others for cell in other}
    return all(is_heading(cell, _HEADINGS) and not re.search("[0-9]", cell) and cell not in constants for cell in row)


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "0", cell)


@dataclass(frozen=True)
class FirstRow:
    cells: Row
    below: Sequence[Row]  # a sample of the other rows
    predicate: Predicate | None
    span: Span
    remedy: str  # how to declare either reading
    as_fact: RowSource  # the row alone
    title: InputError | None = None  # the fault of the lines above it, unless it is a header

    def is_surely_fact(self) -> bool:
        """No other table could show it to be a header."""
        if list(self.cells) == [str(place) for place in range(len(self.cells))] and self.below:
            beyond_values = len(self.cells) > 2 and self._has_value and not (self.predicate and self.predicate.real)
            return not beyond_values and any(map(is_number, (row[0] for row in self.below)))
        if not self._has_value:
            return all(map(is_number, self.cells))
        last = self.cells[-1]  # a faulty value is still a value
        return is_value(last) or is_gap(last) or not re.match(r"[^\W\d]", last) or is_number(last.split()[-1])

    @property
    def _has_value(self) -> bool:
        return self.predicate is not None and len(self.cells) > self.predicate.arity

    def is_header(self, known: Collection[str], vocabulary: Collection[str], familiar: bool = False) -> bool | None:
        """`known` are constants of the model or the data. `familiar`: all constants below it occur in other tables."""
        if all(map(is_number, self.cells)):
            return not self.is_surely_fact()
        count = self.predicate.arity if self.predicate and self._has_value else len(self.cells)
        named = [is_heading(cell, vocabulary) for cell in self.cells]
        columns = [[row[place] for row in self.below if row[place]] for place in range(count)]
        seen = {cell for column in columns for cell in column}
        occurs, constant, odd, styled = [], [], [], []
        for cell, column, is_named in zip(self.cells, columns, named, strict=False):
            occurs.append(cell in known or cell in seen or is_number(cell))
            shapes = set(map(_shape, column))
            constant.append(occurs[-1] or _shape(cell) in shapes)
            has_digits = all("0" in shape for shape in shapes) and (is_named or not re.search("[0-9]", cell))
            odd.append(not constant[-1] and len(column) >= 2 - is_named and (shapes == {"0"} or has_digits))
            styled.append(bool(column) and all(len(cell) == 1 < len(other) for other in column))
        if self._has_value:
            return True if named[-1] or not any(occurs) or any(odd) else False if all(occurs) else None
        if any(constant):
            doubts = any(odd) or any(name and not found for name, found in zip(named, occurs, strict=True))
            return None if doubts else False
        stands_out = any(named) or all(styled) or (count > 1 and len(self.below) >= _MANY_ROWS)
        return True if any(odd) or all(named) or (stands_out and familiar) else None

    def undecided(self) -> InputError:
        return error("cannot tell whether this row is a header or a fact", self.span, self.remedy)
