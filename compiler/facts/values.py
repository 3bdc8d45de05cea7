"""Values as people write them: `0.5`, `0,5`, `50%`, `TRUE`, `no`."""

from __future__ import annotations

import re

from srlc.compiler.facts.sources import Field
from srlc.compiler.sql import literal

_WORDS = {"true": 1, "yes": 1, "false": 0, "no": 0}
_GAPS = ("", "na", "n/a", "#n/a", "nan", "null", "none", r"\n", "-", "?")
_NUMBER = re.compile(r"[+-]?([0-9]+([.,][0-9]*)?|[.,][0-9]+)([eE][+-]?[0-9]+)? ?%?")
_GROUPED = "[+-]?[1-9][0-9]{{0,2}}[{mark}][0-9]{{3}}"


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_value(cell: str) -> bool:
    return is_number(cell) or cell.casefold() in _WORDS


def is_gap(cell: str) -> bool:
    return cell.casefold() in _GAPS


def may_be_grouped(cell: str) -> bool:
    """`1,234` and `1.234` are each a fraction in one country and a thousand in another."""
    return re.fullmatch(_GROUPED.format(mark=".,"), cell) is not None


def number_sql(field: Field, text: str) -> str:
    """SQL for the number that a field's text spells, or NULL if it is none or could be two."""
    plain, with_comma = f"try_cast({text} AS DOUBLE)", f"try_cast(replace({text}, ',', '.') AS DOUBLE)"
    if field.decimal_mark == ",.":
        return f"CASE WHEN NOT regexp_full_match({text}, '{_GROUPED.format(mark='.')}') THEN {with_comma} END"
    if not field.decimal_mark:
        with_comma = f"CASE WHEN NOT regexp_full_match({text}, '{_GROUPED.format(mark=',')}') THEN {with_comma} END"
    return f"coalesce({plain}, {with_comma})"


def value_sql(field: Field) -> str:
    if not field.type.startswith(("VARCHAR", "ENUM")):
        return field.sql
    text = f"({field.sql})::VARCHAR"
    words = " ".join(f"WHEN '{word}' THEN {value}" for word, value in _WORDS.items())
    without_sign = f"rtrim({text}, '% ')"
    percent = f"CASE WHEN suffix({text}, '%') THEN {number_sql(field, without_sign)} / 100 END"
    quick = f"try_cast({field.uncleaned} AS DOUBLE), " if field.uncleaned and field.decimal_mark != ",." else ""
    return f"coalesce({quick}{number_sql(field, text)}, CASE lower(trim({text})) {words} END, {percent})"


def gap_sql(field: Field, is_value_field: bool) -> str:
    """SQL that is true for an empty cell. `NA` is a gap among values, but among constants it may be Namibia."""
    if field.type in ("FLOAT", "DOUBLE"):
        return f"coalesce(isnan({field.sql}), true)"
    if field.type != "VARCHAR":
        return f"({field.sql}) IS NULL"
    if not is_value_field:
        return f"coalesce({field.sql}, '') = ''"
    return f"lower(coalesce({field.sql}, '')) IN ({', '.join(map(literal, _GAPS))})"
