"""CSV and TSV files as people save them. A sample settles the layout, and DuckDB reads the rows."""

from __future__ import annotations

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from srlc.compiler.facts.headers import FirstRow, heading_words, is_numbered_header, is_second_header
from srlc.compiler.facts.schema import Predicate
from srlc.compiler.facts.sources import Cells, Field, RowSource, Sheet, column_name, scan_text, text_lines
from srlc.compiler.facts.tables import SAMPLE_ROWS, Tabular, declaration_text
from srlc.compiler.sql import Connection, literal
from srlc.grammar.diagnostics import Diagnostic, InputError, error, plural, warning
from srlc.grammar.source import Source, Span

FORMULA_START = r"'*[=+\-@\t\r]"  # such text is written after an apostrophe, so that no spreadsheet runs it
_SEPARATORS = "\t;,|"  # of two that fit, the earlier: `a;0,5` has a decimal comma
_BLANKS = " \t\r\n\u00a0"
_TITLE_ROWS = 20
_BATCH_ROWS = 100_000


class Record(NamedTuple):
    number: int  # of records before it, blank ones included
    line: int
    text: str
    cells: list[str]

    @property
    def filled(self) -> int:
        """Its width without empty cells at the end."""
        return max((place + 1 for place, cell in enumerate(self.cells) if cell), default=0)

    def padded(self, width: int) -> list[str]:
        return (self.cells + [""] * width)[:width]


def _records(path: Path, lines: Iterable[str], separator: str) -> Iterator[Record]:
    """The rows that are not blank, with their cells trimmed."""
    lines, copies = itertools.tee(lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    done = 0
    try:
        for number, row in enumerate(reader):
            text = "".join(itertools.islice(copies, reader.line_num - done))
            if any(cells := [cell.strip(_BLANKS) for cell in row]):
                yield Record(number, done + 1, text.rstrip("\r\n"), cells)
            done = reader.line_num
    except csv.Error:
        raise _bad_quote(path, Record(0, done + 1, next(copies).rstrip("\r\n"), [])) from None


def _span(path: Path, record: Record) -> Span:
    return Source(str(path), record.text, record.line).whole


def _bad_quote(path: Path, record: Record) -> InputError:
    hint = 'a cell that starts with `"` must end with it, and double it inside; `.txt` files have no quoting'
    return error("a quote in this row is not closed where its cell ends", _span(path, record), hint)


def _uneven(path: Path, record: Record, width: int, hint: str | None = None) -> InputError:
    found = len(record.cells) if len(record.cells) < width else record.filled
    hint = hint or ("put a cell that holds the separator in double quotes" if found > width else None)
    return error(f"this row has {plural(found, 'column')}, but the table has {width}", _span(path, record), hint)


def _clean_sql(cell: str) -> str:
    """Trimming is slow, so cells that need none are told apart first."""
    trimmed = f"trim({cell}, {literal(_BLANKS)})"
    unguarded = f"regexp_replace({trimmed}, {literal(f'^{chr(39)}({FORMULA_START})')}, '\\1')"
    plain = f"ascii({cell}) BETWEEN 40 AND 126 AND NOT suffix({cell}, ' ') AND NOT suffix({cell}, '\t')"
    return f"CASE WHEN {plain} AND NOT suffix({cell}, '\u00a0') THEN {cell} ELSE nullif({unguarded}, '') END"


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    skip: int = 0  # records above the first fact
    header: Record | None = None
    decimal_mark: str = ""
    limit: int | None = None
    by_row: bool = False  # split in Python, for what DuckDB refuses: mixed line endings, lines of spaces
    first_row: FirstRow | None = None
    remarks: tuple[Diagnostic, ...] = ()


@dataclass(frozen=True)
class DelimitedFile(Tabular):
    path: Path
    mentioned_at: Span | None = None
    layout: Layout = Layout(",", 1)

    def __str__(self) -> str:
        return f"`{self.path}`"

    @property
    def name(self) -> str:
        return self.path.name.partition(".")[0]

    def laid_out(self, predicate: Predicate | None, mentioned: Sequence[str] = ()) -> RowSource:
        layout, rows = self._sample(predicate)
        if not rows:
            remarks = (warning(f"{self} is empty"),)
            return replace(self, layout=replace(layout, width=predicate.arity if predicate else 1, remarks=remarks))
        wanted, places = {name.casefold() for name in mentioned}, range(layout.width)
        if wanted and wanted <= {str(place + 1) for place in places}:
            return replace(self, layout=layout)
        matches = [len(wanted.intersection(map(str.casefold, row.cells))) for row in rows[:_TITLE_ROWS]]
        if max(matches):
            header = rows[matches.index(max(matches))]
            layout = replace(layout, width=max(header.filled, layout.width), skip=header.number + 1, header=header)
        elif wanted.isdisjoint(map(column_name, places)):
            layout = self._guess(layout, rows, predicate)
        return replace(self, layout=layout)

    def _sample(self, predicate: Predicate | None) -> tuple[Layout, list[Record]]:
        lines = list(itertools.islice(text_lines(self.path, self.mentioned_at), SAMPLE_ROWS))
        stated = re.fullmatch(r'"?sep=(.)"?\s*', lines[0]) if lines else None
        readings = []
        for separator in stated[1] if stated and stated[1] in _SEPARATORS else _SEPARATORS:
            rows = list(_records(self.path, lines, separator))[bool(stated) :]
            lengths = Counter(len(row.cells) for row in rows)
            # Titles are above, so on a tie the lower rows win.
            length = max((len(row.cells) for row in reversed(rows)), key=lengths.__getitem__, default=1)
            width = max((row.filled for row in rows if len(row.cells) == length), default=1)
            share = lengths[length] / max(len(rows), 1)
            splits = length > 1 and (separator != "|" or share == 1)
            fits = predicate is not None and width - predicate.arity in (0, 1)
            own = separator == ("\t" if ".tsv" in self.path.name.lower() else ",")
            readings.append(((splits, share, fits) if splits else (splits, own, False), separator, width, rows))
        _, separator, width, rows = max(readings, key=lambda reading: reading[0])
        has_commas = any(re.fullmatch(r"[+-]?[0-9]+,[0-9]+", cell) for row in rows for cell in row.cells)
        mark = ("," + "." * has_commas) if separator == ";" else ""
        spaced_quotes = any('  "' in line for line in lines)  # DuckDB allows one space before a quote
        return Layout(separator, width, int(bool(stated)), decimal_mark=mark, by_row=spaced_quotes), rows

    def _guess(self, layout: Layout, rows: list[Record], predicate: Predicate | None) -> Layout:
        """The first row of full width is a header or a fact. Only a header may have titles above it."""
        width = layout.width
        start = next((place for place, row in enumerate(rows[:_TITLE_ROWS]) if row.filled == width), 0)
        first, below = rows[start], [row.padded(width) for row in rows[start + 1 :]]
        cells, span = first.padded(width), _span(self.path, first)
        title = _uneven(self.path, rows[0], width, "a title needs a header under it") if start else None
        if len(rows[0].cells) >= width >= rows[0].filled:
            title = None  # as a fact, it has an empty cell, which loading reports
        name = self.name if self.name.isidentifier() or not predicate else predicate.name
        by_names, by_numbers = (
            declaration_text(name, self.name, columns) for columns in (cells, [str(n + 1) for n in range(width)])
        )
        remedy = f"for a header, declare {by_names} in the model; for a fact, {by_numbers}, or add a header"
        if predicate is None:
            remedy = f"name a column by its heading or, if there is no header, as `{column_name(0)}`"
        elif self.mentioned_at:  # a config or `.data` file, where nothing can be declared
            remedy = f"give the file the header `{layout.separator.join(f'arg{n + 1}' for n in range(width))}`"
        alone = replace(self, layout=replace(layout, limit=start + 1))
        row = FirstRow(cells, below, predicate, span, remedy, alone, title)
        for place, other in enumerate(below[:_TITLE_ROWS]):
            if is_second_header(other, below[:place] + below[place + 1 :]):
                hint = f"keep one header, with nothing as wide above it; if the row is a fact, declare {by_numbers}"
                raise error(
                    "this row looks like a header, but is not the first",
                    _span(self.path, rows[start + 1 + place]),
                    hint,
                )

        headed = replace(layout, skip=first.number + 1, header=first)
        if start:
            headed = replace(headed, remarks=(Diagnostic("read as a title", _span(self.path, rows[0]), None, "note"),))
        if predicate and width - predicate.arity in (0, 1) and not row.is_surely_fact():
            return replace(headed, first_row=row)
        is_header = False if predicate and row.is_surely_fact() else row.is_header((), heading_words())
        if is_header or (is_header is None and predicate):  # of a wrong width, which is reported with the names
            return headed
        if is_header is None:
            raise row.undecided()
        if title:
            raise title
        if is_numbered_header(cells):
            return replace(layout, remarks=(warning("this row may be a header, but is read as a fact", span, remedy),))
        return layout

    def heading(self) -> tuple[str, Span | str]:
        return self.name, _span(self.path, self.layout.header) if self.layout.header else self.locate(0)

    def cells(self, db: Connection, predicate: Predicate) -> Cells:
        return replace(super().cells(db, predicate), first_row=self.layout.first_row, remarks=self.layout.remarks)

    def sheet(self, db: Connection) -> Sheet:
        layout, places = self.layout, range(self.layout.width)
        if layout.by_row:
            table = self._register_rows(db)
        else:
            options = f"""delim = {literal(layout.separator)}, quote = '"', escape = '"', skip = {layout.skip}"""
            table = scan_text(self.path, layout.width, options)
        cleaned = [_clean_sql(f"c{place}") for place in places]
        is_filled = f"CASE WHEN ascii(c0) BETWEEN 33 AND 126 THEN true ELSE coalesce({', '.join(cleaned)}) NOTNULL END"
        limit = "" if layout.limit is None else f" LIMIT {layout.limit}"
        names = layout.header.padded(layout.width) if layout.header else list(map(column_name, places))
        fields = (
            Field(names[place], cleaned[place], "VARCHAR", True, f"c{place}", layout.decimal_mark) for place in places
        )
        return Sheet(f"(FROM {table} WHERE {is_filled}{limit})", tuple(fields), layout.header is not None)

    def tolerant(self) -> RowSource | None:
        return None if self.layout.by_row else replace(self, layout=replace(self.layout, by_row=True))

    def _facts(self) -> Iterator[Record]:
        records = _records(self.path, text_lines(self.path, self.mentioned_at), self.layout.separator)
        return itertools.islice((record for record in records if record.number >= self.layout.skip), self.layout.limit)

    def _checked_rows(self) -> Iterator[list[str]]:
        width, separator = self.layout.width, re.escape(self.layout.separator)
        cell = rf' *+(?:"(?:[^"]|"")*+" *|(?!")[^{separator}]*)'
        well_quoted = re.compile(f"{cell}(?:{separator}{cell})*")
        for record in self._facts():
            if '"' in record.text and not well_quoted.fullmatch(record.text):
                raise _bad_quote(self.path, record)
            if len(record.cells) < width or any(record.cells[width:]):
                raise _uneven(self.path, record, width)
            yield record.cells

    def _register_rows(self, db: Connection) -> str:
        import pyarrow as pa

        schema = pa.schema((f"c{place}", pa.string()) for place in range(self.layout.width))
        rows, batches = self._checked_rows(), []
        while batch := list(itertools.islice(rows, _BATCH_ROWS)):
            batches.append(pa.record_batch(list(zip(*batch, strict=False))[: len(schema)], schema))
        db.register("#source", pa.Table.from_batches(batches, schema))
        return '"#source"'

    def locate(self, row: int) -> Span | str:
        record = next(itertools.islice(self._facts(), row, None), None)
        return _span(self.path, record) if record else str(self.path)
