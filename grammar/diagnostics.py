"""Errors and warnings: what is wrong, where, and what to do about it."""

from __future__ import annotations

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from srlc.grammar.source import Span

EXCERPT_WIDTH = 140


@dataclass(frozen=True)
class Diagnostic:
    message: str
    where: Span | str | None = None  # text for places without lines, such as a DataFrame's row
    hint: str | None = None
    severity: Literal["error", "warning", "note"] = "error"

    def __str__(self) -> str:
        gutter = " " * (len(str(self.where.line)) + 1 if isinstance(self.where, Span) else 2)
        lines = [f"{self.severity}: {self.message}"]
        if self.where is not None:
            lines.append(f"{gutter}--> {self.where}")
        if isinstance(self.where, Span):
            text, carets = _excerpt(self.where)
            lines += [f"{gutter} |", f" {self.where.line} | {text}".rstrip(), f"{gutter} | {carets}"]
        if self.hint:
            lines.append(f"{gutter} = help: {self.hint}")
        return "\n".join(lines)

    def as_json(self) -> dict[str, Any]:
        place: dict[str, Any] = {"where": self.where}
        if isinstance(self.where, Span):
            place = {"file": self.where.source.name, "line": self.where.line, "column": self.where.column}
        return {"severity": self.severity, "message": self.message, **place, "help": self.hint}


def _excerpt(span: Span) -> tuple[str, str]:
    """The span's line, cut to a readable width, and the carets to put under it."""
    skipped = max(0, span.column - 1 - EXCERPT_WIDTH + 40)
    shown = span.line_text[skipped : skipped + EXCERPT_WIDTH]
    start = span.column - 1 - skipped
    shown = "".join(c if c.isprintable() or c == "\t" else " " for c in shown)
    indent, end = (len(shown[:n].expandtabs(4)) for n in (start, start + span.end - span.start))
    return shown.expandtabs(4), " " * indent + "^" * max(1, end - indent)


def warning(message: str, where: Span | str | None = None, hint: str | None = None) -> Diagnostic:
    return Diagnostic(message, where, hint, "warning")


def in_reading_order(diagnostics: Iterable[Diagnostic]) -> tuple[Diagnostic, ...]:
    def place(diagnostic: Diagnostic) -> tuple[str, int, int]:
        span = diagnostic.where
        return (span.source.name, span.line, span.column) if isinstance(span, Span) else ("", 0, 0)

    return tuple(sorted(dict.fromkeys(diagnostics), key=place))


class SrlcError(Exception):
    """A failure that the user can act on. Its text is its diagnostics."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        self.diagnostics = in_reading_order(diagnostics)
        super().__init__(*self.diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(map(str, self.diagnostics))


class InputError(SrlcError, ValueError):
    """A model, config, table or argument is wrong."""


def error(message: str, where: Span | str | None = None, hint: str | None = None) -> InputError:
    return InputError(Diagnostic(message, where, hint))


def raise_errors(diagnostics: Iterable[Diagnostic]) -> None:
    """Raise the errors among `diagnostics`, if there are any, all at once."""
    if errors := [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]:
        raise InputError(*errors)


def did_you_mean(word: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    return f"did you mean `{by_folded[nearest[0]]}`?" if nearest else None


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
