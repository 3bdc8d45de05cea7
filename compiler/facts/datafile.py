"""The `.data` files of PSL 2.3 and older: YAML that declares predicates and names their files."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from srlc.compiler.facts.entries import ROLES, declare_predicate, java_predicate, listed_sources
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role, predicate_key
from srlc.compiler.facts.sources import Catalog, RowSource
from srlc.grammar.config_parser import Entry
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, error, plural, raise_errors
from srlc.grammar.files import read_source
from srlc.grammar.yaml_parser import parse_yaml

_WORDS = ("open", "closed", "block")


@dataclass(frozen=True)
class DataFile:
    path: Path
    predicates: Mapping[str, Predicate]  # by key
    open: tuple[str, ...]
    catalog: Catalog

    def catalog_for(self, predicates: Collection[Predicate]) -> Catalog:
        """The tables of a model's predicates, each of which the file must declare."""
        errors = []
        for predicate in predicates:
            declared = self.predicates.get(predicate.key)
            if declared is None:
                hint = did_you_mean(predicate.name, (known.name for known in self.predicates.values()))
                errors.append(Diagnostic(f"the model's `{predicate}` is not declared", str(self.path), hint))
            elif declared.arity != predicate.arity:
                message = f"`{declared}` is declared, but the model gives it {plural(predicate.arity, 'argument')}"
                errors.append(Diagnostic(message, str(self.path)))
        raise_errors(errors)
        keys = {predicate.key for predicate in predicates}
        return {slot: sources for slot, sources in self.catalog.items() if slot[0] in keys}


def read_data_file(path: Path) -> DataFile:
    root = parse_yaml(read_source(path))
    sections = root.mapping("a `.data` file", ("predicates", *ROLES))
    if "predicates" not in sections:
        raise error("this file declares no predicates", str(path), "list them under `predicates:`, as `Knows/2: open`")
    predicates: dict[str, Predicate] = {}
    opened = []
    for heading, entry in sections["predicates"].mapping("`predicates`").items():
        words, keys = _properties(heading, entry)
        predicate = declare_predicate(predicates, heading, entry, keys, ArgumentType.STRING_ID)
        if ("open" in words) == ("closed" in words):
            raise error(f"`{predicate.name}` must be either `open` or `closed`", entry.key)
        if "open" in words:
            opened.append(predicate.key)
    catalog: dict[tuple[str, Role], list[RowSource]] = {}
    for section, role in ROLES.items():
        for name, entry in (sections[section].mapping(f"`{section}`") if section in sections else {}).items():
            key = predicate_key(name.strip())
            if key not in predicates:
                hint = did_you_mean(name, (known.name for known in predicates.values()))
                raise error(f"`{name}` is not declared under `predicates`", entry.key, hint)
            if role is Role.TARGETS and key not in opened:
                raise error(f"`{name}` is closed, so it cannot have targets", entry.key, "declare it `open`")
            if not (sources := listed_sources(entry, name, path.parent)):
                raise error(f"`{name}` is given no file", entry.key, "name a file, or remove the line")
            catalog.setdefault((key, role), []).extend(sources)
    return DataFile(path, predicates, tuple(opened), catalog)


def _properties(heading: str, entry: Entry) -> tuple[set[str], dict[str, Entry]]:
    """The bare words, and the entries such as `types:`."""
    words: set[str] = set()
    keys: dict[str, Entry] = {}
    for item in entry.value if isinstance(entry.value, list) else [entry]:
        if isinstance(item.value, dict):
            keys |= item.mapping(f"the predicate `{heading}`", ("types", "implementation"))
        elif item.value is not None:
            word = item.text("a property")
            if word.lower() not in _WORDS:
                hint = did_you_mean(word, _WORDS) or "write `open` or `closed`"
                raise error(f"unknown property `{word}`", item.span, hint)
            words.add(word.lower())
    if "implementation" in keys:
        raise java_predicate(heading, keys["implementation"].span)
    return words, keys
