"""Constants spelled almost alike in columns that the rules join: `7.0` and `7`, `007` and `7`, `Ann` and `ann`.

Two spellings of one Unicode text, and a whole column of IDs written as floats, are made to join. The rest stay apart,
and are reported.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from srlc.compiler.facts.rows import find_rows, first_repeat
from srlc.compiler.facts.staging import Part
from srlc.compiler.facts.store import DICTIONARY, Codes, Constants
from srlc.compiler.facts.usage import Argument, Usage
from srlc.compiler.sql import Connection
from srlc.grammar.diagnostics import Diagnostic
from srlc.grammar.source import Span
from srlc.grammar.syntax import quote

_FLOATS = rf"""
    SELECT code, try_cast(text AS INTEGER) AS twin FROM {DICTIONARY}
    WHERE suffix(text, '.0') AND regexp_full_match(text, '(0|[1-9][0-9]*)\.0') AND twin NOTNULL"""
_ACCENTS = f"""
    SELECT odd.code, usual.code AS twin
    FROM (FROM {DICTIONARY} WHERE strlen(text) > length(text) AND nfc_normalize(text) <> text) odd
    JOIN {DICTIONARY} usual ON usual.text = nfc_normalize(odd.text)"""
# Each constant with a twin, and a code that stands for all of its spellings.
_TWINS = rf"""
    WITH keyed AS (
        SELECT code, CASE
            WHEN ascii(text) <= 57 AND regexp_full_match(text, ' *[0-9]+(\.0*)? *')
            THEN coalesce(nullif(ltrim(split_part(trim(text), '.', 1), '0'), ''), '0')
            WHEN suffix(text, ' 00:00:00') THEN text[:-10]
            WHEN strlen(text) = length(text) AND NOT contains(text, ' ') THEN lower(text)
            ELSE lower(nfc_normalize(trim(text))) END AS key
        FROM {DICTIONARY}),
    numbers AS (
        SELECT code, try_cast(key AS INTEGER) AS twin FROM keyed
        WHERE ascii(key) BETWEEN 48 AND 57 AND twin::VARCHAR = key)
    SELECT code, twin FROM numbers UNION SELECT twin, twin FROM numbers UNION
    SELECT code, twin FROM keyed JOIN (SELECT key, min(code) AS twin FROM keyed GROUP BY key HAVING count(*) > 1)
    USING (key) WHERE code NOT IN (SELECT code FROM numbers)"""


@dataclass(frozen=True, eq=False)
class _Column:
    part: Part
    place: int

    @property
    def codes(self) -> Codes:
        return self.part.table.arguments[self.place]

    @property
    def argument(self) -> Argument:
        return self.part.predicate.key, self.place

    def locate(self, code: int) -> Span | str:
        return self.part.locate(int(np.argmax(self.codes == code)))


class _Twins:
    def __init__(self, db: Connection, query: str) -> None:
        found = db.execute(query).fetchnumpy()
        self.codes, self.twins = np.asarray(found["code"], np.int32), np.asarray(found["twin"], np.int32)

    def of(self, codes: Codes) -> Codes:
        """Each code's twin, or itself."""
        rows = find_rows(codes[None], self.codes[None])
        return np.where(rows >= 0, self.twins[rows], codes)


def reconcile_spellings(db: Connection, parts: Sequence[Part], usage: Usage, constants: Constants) -> list[Diagnostic]:
    """Recodes the parts' arguments in place."""
    if not len(constants.texts):
        return []
    columns = [_Column(part, place) for part in parts for place in range(part.predicate.arity) if len(part.table)]
    loose = [column for column in columns if not column.part.source.verbatim]
    if loose and (accents := _Twins(db, _ACCENTS)).codes.size:
        for column in loose:
            column.codes[:] = accents.of(column.codes)
    if loose and (floats := _Twins(db, _FLOATS)).codes.size:
        pending = [column for column in loose if np.isin(column.codes, floats.codes).all()]
        whole = [column for column in columns if column.codes.max() >= 0]
        for other in whole:  # grows as columns join it
            for column in [column for column in pending if usage.meet(column.argument, other.argument)]:
                column.codes[:] = floats.of(column.codes)
                pending.remove(column)
                whole.append(column)
    twins = _Twins(db, _TWINS)
    return list(_mismatches(columns, twins, usage, constants)) if twins.codes.size else []


def _mismatches(columns: Sequence[_Column], twins: _Twins, usage: Usage, constants: Constants) -> Iterator[Diagnostic]:
    held = {column: np.unique(column.codes[np.isin(column.codes, twins.codes)]) for column in columns}
    reported: set[int] = set()
    for one, other in itertools.combinations_with_replacement([column for column in columns if held[column].size], 2):
        if (
            one is other
        ):  # numbers may differ by their zeros on purpose, as may all of the reference's constants by case
            ours = held[one][twins.of(held[one]) < 0]
            ours, theirs = np.split(ours[_repeated_pair(twins.of(ours))], 2)
            if (
                ours.size
                and one.part.source.verbatim
                and len({constants.text(c).lower() for c in (*ours, *theirs)}) < 2
            ):
                continue
        elif usage.meet(one.argument, other.argument):
            ours, theirs = np.setdiff1d(held[one], held[other]), np.setdiff1d(held[other], held[one])
        else:
            continue
        shared, here, there = np.intersect1d(twins.of(ours), twins.of(theirs), return_indices=True)
        if shared.size and shared[0] not in reported:
            reported.add(shared[0])
            yield _mismatch(one, int(ours[here[0]]), other, int(theirs[there[0]]), constants)


def _repeated_pair(codes: Codes) -> list[int]:
    return list(first_repeat(codes[None]) or ())


def _mismatch(one: _Column, ours: int, other: _Column, theirs: int, constants: Constants) -> Diagnostic:
    """An error if a number's type may have changed its spelling, since then the user never wrote it so."""
    texts, columns = (constants.text(ours), constants.text(theirs)), (one, other)
    was_typed = any(column.part.holds_numbers(column.place) for column in columns)
    was_float = any(re.fullmatch(r"[0-9]+\.0*", text) for text in texts)
    is_fatal = was_typed or (was_float and not all(column.part.source.verbatim for column in columns))
    hint = f"{quote(texts[1])} is at {other.locate(theirs)}; if they are one thing, spell them alike"
    if is_fatal:
        hint += "; in pandas, `dtype=str` keeps IDs as they are written"
    message = f"{quote(texts[0])} and {quote(texts[1])} are different constants, so they do not join"
    return Diagnostic(message, one.locate(ours), hint, "error" if is_fatal else "warning")
