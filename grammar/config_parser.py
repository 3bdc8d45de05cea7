"""JSON text to values that remember where they were written."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from lark import Token, v_args

from srlc.grammar.diagnostics import did_you_mean, error
from srlc.grammar.parsing import Builder, tokenize
from srlc.grammar.source import Source, Span

Scalar: TypeAlias = str | int | float | bool | None


@dataclass(frozen=True)
class Entry:
    """A value in a config, and the key that it stands under, if any."""

    value: Scalar | list[Entry] | dict[str, Entry]
    span: Span
    key: Span | None = None

    def mapping(self, what: str, keys: Collection[str] | None = None) -> dict[str, Entry]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise error(f"{what} must be an object, of keys and values", self.span)
        for key, entry in self.value.items():
            if keys is not None and key not in keys:
                hint = did_you_mean(key, keys) or f"the keys are {', '.join(f'`{known}`' for known in keys)}"
                raise error(f"unknown key `{key}` in {what}", entry.key, hint)
        return self.value

    def items(self, what: str) -> list[Entry]:
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            raise error(f"{what} must be a list", self.span)
        return self.value

    def text(self, what: str) -> str:
        """A scalar, as text."""
        if self.value is None or isinstance(self.value, list | dict):
            hint = "put it in quotes" if isinstance(self.value, dict) and self.span.text[:1] != "{" else None  # YAML
            raise error(f"{what} must be text or a number", self.span, hint)
        return str(self.value).lower() if isinstance(self.value, bool) else str(self.value)

    def path(self, what: str) -> str:
        if "\0" in (text := self.text(what)):
            raise error(f"{what} cannot hold a NUL character", self.span)
        return text

    def content(self, what: str) -> Span:
        """A string's own text, placed in the file as exactly as its escapes allow."""
        text, span = self.text(what), self.span
        offset = span.text.find(text)
        if offset < 0:
            return Source(span.source.name, text, span.line).whole
        return Span(span.source, span.start + offset, span.start + offset + len(text))


def keyed(pairs: Iterable[tuple[Entry, Entry]]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for key, entry in pairs:
        name = key.text("a key")
        if name in entries:
            raise error(f"the key `{name}` is given twice", key.span, f"it is first on line {entries[name].span.line}")
        entries[name] = Entry(entry.value, entry.span, key.span)
    return entries


def parse_config(source: Source, suffix: str) -> Entry:
    if suffix == "json":
        return parse_json(source)
    from srlc.grammar.yaml_parser import parse_yaml

    return parse_yaml(source)


def parse_json(source: Source) -> Entry:
    builder = _JsonBuilder(source)
    return builder.parse(tokenize(builder.grammar, source.whole), "value")


_TOKEN_NAMES = {
    "STRING": "text in quotes",
    "NUMBER": "a number",
    "LSQB": "`[`",
    "LBRACE": "`{`",
    "COLON": "`:`",
    "COMMA": "`,`",
    "RSQB": "`]`",
    "RBRACE": "`}`",
}


@v_args(inline=True)
class _JsonBuilder(Builder):
    grammar_name, start_rules, token_names = "config", ("value",), _TOKEN_NAMES

    def hint(self, tokens: Sequence[Token], place: int, expected: Collection[str]) -> str | None:
        if place < len(tokens) and tokens[place].isalnum() and "STRING" in expected:
            return "put text in quotes; the only bare words are `true`, `false` and `null`"
        return None

    def object(self, opening: Token, *parts: Any) -> Entry:
        return Entry(keyed(parts[:-1]), self.at(opening).to(self.at(parts[-1])))

    def pair(self, key: Token, value: Entry) -> tuple[Entry, Entry]:
        return self.string(key), value

    def array(self, opening: Token, *parts: Any) -> Entry:
        return Entry(list(parts[:-1]), self.at(opening).to(self.at(parts[-1])))

    def string(self, token: Token) -> Entry:
        strict = re.sub(r'\\.|"', lambda match: {"\\'": "'", '"': '\\"'}.get(match[0], match[0]), token[1:-1])
        try:
            text = json.loads(f'"{strict}"', strict=False)
            text.encode()  # refuses half of a surrogate pair
        except ValueError:
            raise error("this text has a bad escape", self.at(token), r"write a backslash as `\\`") from None
        return Entry(text, self.at(token))

    def number(self, sign: Token | None, digits: Token) -> Entry:
        value = int(digits) if digits.isdigit() and len(digits) < 100 else float(digits)
        return Entry(-value if sign == "-" else value, self.at(sign or digits).to(self.at(digits)))

    def keyword(self, token: Token) -> Entry:
        return Entry(json.loads(token), self.at(token))
