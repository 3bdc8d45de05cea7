"""Users' text, and places in it."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Source:
    """A file's text, or an excerpt of it that begins on `first_line`."""

    name: str
    text: str = field(repr=False)
    first_line: int = 1

    @property
    def whole(self) -> Span:
        return Span(self, 0, len(self.text))


@dataclass(frozen=True)
class Span:
    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.first_line + self.source.text.count("\n", 0, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    @property
    def line_text(self) -> str:
        """The whole of the line on which the span starts."""
        begin = self.start - self.column + 1
        end = self.source.text.find("\n", begin)
        return self.source.text[begin : end if end >= 0 else None]

    def to(self, last: Span) -> Span:
        return Span(self.source, self.start, last.end)

    def __str__(self) -> str:
        return f"{self.source.name}:{self.line}:{self.column}"
