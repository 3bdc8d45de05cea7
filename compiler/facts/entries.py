"""Predicates and their data, as PSL configs and `.data` files both write them."""

from __future__ import annotations

import re
from collections.abc import Mapping
from pathlib import Path

from srlc.compiler.facts.formats import configured_source
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role
from srlc.compiler.facts.sources import InlineRows, RowSource
from srlc.grammar.config_parser import Entry
from srlc.grammar.diagnostics import InputError, did_you_mean, error
from srlc.grammar.source import Span

MAX_ARITY = 64
ROLES = {"observations": Role.OBSERVED, "targets": Role.TARGETS, "truth": Role.TRUTH}


def declare_predicate(
    predicates: dict[str, Predicate], heading: str, entry: Entry, keys: Mapping[str, Entry], default: ArgumentType
) -> Predicate:
    """Add the predicate `Name/arity`, whose `keys` may give its `types` and `arity`."""
    name, slash, suffix = (part.strip() for part in heading.partition("/"))
    if not re.fullmatch(r"[^\W\d_]\w*", name):
        raise error(f"`{name}` is not a predicate name", entry.key, "use a letter, then letters, digits or `_`")
    types = tuple(map(_argument_type, keys["types"].items("`types`"))) if "types" in keys else ()
    arities = {suffix} if slash else set()
    arities |= {keys["arity"].text("`arity`")} if "arity" in keys else set()
    arities |= {str(len(types))} if types else set()
    if len(arities) != 1:
        problem = f"is given as {' and '.join(sorted(arities))}" if arities else "is not given"
        raise error(f"the arity of `{name}` {problem}", entry.key, f'write it once, as in "{name}/2"')
    arity = arities.pop()
    if not re.fullmatch("[0-9]{1,3}", arity) or not 1 <= int(arity) <= MAX_ARITY:
        raise error(f"the arity of `{name}` must be a whole number from 1 to {MAX_ARITY}", entry.key)
    predicate = Predicate(name, types or (default,) * int(arity))
    if predicates.setdefault(predicate.key, predicate) is not predicate:
        raise error(f"`{name}` is declared twice", entry.key, "predicate names ignore case")
    return predicate


def _argument_type(entry: Entry) -> ArgumentType:
    text = entry.text("a type")
    if text not in list(ArgumentType):
        raise error(f"unknown type `{text}`", entry.span, did_you_mean(text, ArgumentType) or ", ".join(ArgumentType))
    return ArgumentType(text)


def java_predicate(heading: str, where: Span) -> InputError:
    hint = "list its values as observations, or compute them in Python with `srlc.Computed(function, over=candidates)`"
    return error(f"`{heading}` is defined by a Java class or a deep model, which srlc does not run", where, hint)


def listed_sources(entry: Entry, key: str, folder: Path) -> list[RowSource]:
    """A path, or a list of paths and rows."""
    items = [entry] if isinstance(entry.value, str) else entry.items(f"`{key}`")
    rows = [item for item in items if isinstance(item.value, list)]
    paths = [item for item in items if not isinstance(item.value, list)]
    sources = [configured_source(folder / item.path("a path"), item.span) for item in paths]
    if rows:
        cells = [[cell.text("a cell") for cell in row.items("a row")] for row in rows]
        sources.append(InlineRows(cells, [row.span for row in rows]))
    return sources
