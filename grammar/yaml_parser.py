"""YAML text to the same entries as JSON. Plain words stay text, so that `007` and `no` can be constants."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import yaml

from srlc.grammar.config_parser import Entry, Scalar, keyed
from srlc.grammar.diagnostics import error
from srlc.grammar.parsing import MAX_NESTING
from srlc.grammar.source import Source, Span

MAX_ALIASED = 1_000_000  # aliases of aliases multiply
_KEYWORDS: dict[str, Scalar] = {"": None, "~": None, "null": None, "true": True, "false": False}


def parse_yaml(source: Source) -> Entry:
    """Only events are read, so no tag can make an object."""
    reader = _Reader(source)
    try:
        starts = (event for event in reader.events if isinstance(event, yaml.DocumentStartEvent))
        documents = [reader.entry(next(reader.events), 0) for _ in starts]
    except yaml.MarkedYAMLError as failure:
        span = reader.at(failure.problem_mark, failure.problem_mark)
        raise error(f"this is not valid YAML: {failure.problem}", span, _hint(span)) from None
    except yaml.reader.ReaderError as failure:
        place = max(source.text.find(chr(failure.character)), 0) if failure.character > 0 else source.text.find("\0")
        raise error("YAML does not allow this control character", Span(source, place, place + 1)) from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) > 1:
        raise error("this is a second YAML document", documents[1].span, "remove the `---` above it")
    return documents[0] if documents else Entry(None, source.whole)


def _hint(span: Span) -> str:
    line = span.line_text
    if "\t" in line[: len(line) - len(line.lstrip())]:
        return "indent with spaces, not tabs"
    if "\u00a0" in span.source.text:
        return "the file has no-break spaces, which YAML does not take for spaces"
    return "check the indentation, and put rules and other text with `:`, `#`, `!` or `&` in quotes"


class _Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.events: Iterator[Any] = yaml.parse(source.text, yaml.CSafeLoader)  # unlike the Python one, it allows tabs
        self.anchors: dict[str, tuple[Entry, int]] = {}  # with their sizes
        self.size = self.aliased = 0

    def at(self, start: Any, end: Any) -> Span:
        return Span(self.source, start.index, end.index)

    def entry(self, event: Any, depth: int) -> Entry:
        span, before = self.at(event.start_mark, event.end_mark), self.size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise error(f"`*{event.anchor}` refers to nothing above it", span, _hint(span))
            entry, size = self.anchors[event.anchor]
            self.size, self.aliased = self.size + size, self.aliased + size
            if self.aliased > MAX_ALIASED:
                raise error(f"aliases may repeat at most {MAX_ALIASED:,} values", span)
            return entry
        if event.tag and not event.tag.startswith("tag:yaml.org,2002:"):
            raise error("YAML takes this `!` for a tag", span, "put the text in quotes")
        if depth > MAX_NESTING:
            raise error(f"values are nested more than {MAX_NESTING} deep", span)
        self.size += 1
        if isinstance(event, yaml.ScalarEvent):
            span = Span(self.source, span.start, span.start + len(span.text.rstrip()))  # a block takes its line end
            is_plain = not event.style and not event.tag
            entry = Entry(_KEYWORDS.get(event.value, event.value) if is_plain else event.value, span)
        else:
            items = []
            while not isinstance(last := next(self.events), yaml.CollectionEndEvent):
                items.append(self.entry(last, depth + 1))
            is_list = isinstance(event, yaml.SequenceStartEvent)
            value = items if is_list else keyed(zip(items[::2], items[1::2], strict=True))
            entry = Entry(value, self.at(event.start_mark, last.end_mark))
        if event.anchor:
            self.anchors[event.anchor] = entry, self.size - before
        return entry
