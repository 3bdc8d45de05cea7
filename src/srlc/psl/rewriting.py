"""The user's own model file with new weights. Only what must change is replaced, so comments and layout stay."""

from __future__ import annotations

import dataclasses
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from srlc.compiler.psl.options import FITTED_OPTION
from srlc.compiler.psl.phase import Phase
from srlc.compiler.psl.rules import RuleSet
from srlc.grammar import psl_ast as ast
from srlc.grammar.source import Source, Span
from srlc.grammar.syntax import number_text

if TYPE_CHECKING:
    from srlc.grammar.config_parser import Entry

Edits = dict[Span, str]  # an empty span is an insertion
Refit = Callable[[RuleSet], RuleSet]


def apply(text: Span, edits: Edits) -> str:
    """The text, after those of the edits that lie within it."""
    parts, place, whole = [], text.start, text.source.text
    for span in sorted((span for span in edits if _within(span, text)), key=lambda span: (span.start, span.end)):
        parts += [whole[place : span.start], edits[span]]
        place = span.end
    return "".join([*parts, whole[place : text.end]])


def _within(span: Span, text: Span) -> bool:
    return span.source == text.source and text.start <= span.start and span.end <= text.end


def _at(span: Span, place: int) -> Span:
    return Span(span.source, place, place)


def _weight_edits(phases: Iterable[Phase], refit: Refit) -> tuple[Edits, dict[str, tuple[Span, str]]]:
    """The edits in place and, by name, each new `values` block with the place where its weight is first written."""
    edits: Edits = {}
    blocks: dict[str, tuple[Span, str]] = {}
    for phase in phases:
        rules = phase.rule_set.rules
        for place, (old, new) in enumerate(zip(phase.rule_set.weights, refit(phase.rule_set).weights, strict=True)):
            mentions = [rule.syntax.weight for rule in rules if rule.weight == place and rule.syntax.weight]
            if new.value != old.value:
                for mention in [mention for mention in mentions if mention.value is not None] or mentions[:1]:
                    edits[mention.span] = _before_number(mention) + number_text(new.value)
            if new.learned and old.learned:
                edits[old.learned.span] = str(new.learned)
            elif new.learned:
                blocks.setdefault(new.learned.name, (mentions[0].span, str(new.learned)))
    return edits, blocks


def _before_number(weight: ast.Weight) -> str:
    if weight.value is None:
        return f"{weight.span.text} = "
    named = re.match(r"[^=]*=\s*", weight.span.text)
    return named[0] if named else ""


def rule_texts(phase: Phase, refit: Refit, edits: Edits | None = None) -> tuple[Span, ...]:
    """A phase's texts with new weights. Each still starts on its own line of its own file."""
    changes, blocks = _weight_edits([phase], refit)
    *texts, last = (apply(text, changes | (edits or {})) for text in phase.texts)
    texts.append("\n\n".join([last.rstrip("\n"), *(block for _, block in blocks.values())]) + "\n")
    return tuple(Source(old.source.name, new, old.line).whole for old, new in zip(phase.texts, texts, strict=True))


def rules_text(phase: Phase, refit: Refit = lambda rule_set: rule_set, edits: Edits | None = None) -> str:
    """A phase's rules as a `.psl` file."""
    return "\n".join(text.text for text in rule_texts(phase, refit, edits))


def moved_rules_text(phase: Phase, folder: Path) -> str:
    """The rules as a file in `folder` must read, if they take data from other models."""
    edits = {}
    for line in phase.rule_set.data:
        if (
            line.kind == "model"
            and (path := _moved(line.origin, Path(line.span.source.name).parent, folder)) != line.origin
        ):
            edits[line.span] = str(dataclasses.replace(line, origin=path))
    return rules_text(phase, edits=edits)


def config_text(root: Entry, phases: Sequence[Phase], refit: Refit, folder: Path, mark: str) -> str:
    """A config with new weights. A rules file that would change is left alone, and its rules are listed instead."""
    changes, blocks = _weight_edits(phases, refit)
    edits = _marked_as_fitted(root, _quoted(mark))
    for entry in _rule_lists(root):
        if isinstance(entry.value, str):
            name = str(folder / entry.value)
            texts = [text for phase in phases for text in phase.texts if text.source.name == name][:1]
        else:
            texts = [item.content("a rule") for item in entry.items("`rules`")]
        added = [block for first, block in blocks.values() if any(_within(first, text) for text in texts)]
        if not isinstance(entry.value, str):
            edits |= _edited_list(entry, texts, changes, added)
        elif added or any(_within(span, text) for span in changes for text in texts):
            statements = (apply(span, changes) for span in _statements(phases, texts[0]))
            indent = "\n" + " " * (len(entry.span.line_text) - len(entry.span.line_text.lstrip()) + 2)
            edits[entry.span] = f"[{','.join(indent + _quoted(item) for item in (*statements, *added))}{indent}]"
    return apply(root.span.source.whole, edits)


def moved_config_text(root: Entry, origin: Path, folder: Path) -> str:
    """A config that was read from the folder `origin`, as it must read in `folder`."""
    paths = [entry for entry in _rule_lists(root) if isinstance(entry.value, str)]
    for predicate in _section(root, "predicates").values():
        for role in ("observations", "targets", "truth"):
            paths += _paths(predicate.mapping("a predicate").get(role))
    moved = {entry.span: (entry.value, _moved(str(entry.value), origin, folder)) for entry in paths}
    return apply(root.span.source.whole, {span: _quoted(new) for span, (old, new) in moved.items() if new != old})


def _moved(path: str, origin: Path, folder: Path) -> str:
    if Path(path).is_absolute() or origin.resolve() == folder.resolve():
        return path
    target = (origin / path).resolve()
    return Path(
        os.path.relpath(target, folder.resolve()) if target.drive == folder.resolve().drive else target
    ).as_posix()


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


def _section(entry: Entry, key: str) -> Mapping[str, Entry]:
    found = entry.mapping("a config").get(key)
    return found.mapping(f"`{key}`") if found else {}


def _rule_lists(root: Entry) -> list[Entry]:
    holders = [root.mapping("a config"), _section(root, "learn"), _section(root, "infer")]
    return [holder["rules"] for holder in holders if "rules" in holder]


def _paths(entry: Entry | None) -> Iterator[Entry]:
    """The paths among a role's data. A list within a list is a row."""
    if entry and isinstance(entry.value, dict):
        for of_phase in entry.value.values():
            yield from _paths(of_phase)
    elif entry:
        items = entry.value if isinstance(entry.value, list) else [entry]
        yield from (item for item in items if isinstance(item.value, str))


def _statements(phases: Iterable[Phase], text: Span) -> list[Span]:
    spans: set[Span] = set()
    for rule_set in (phase.rule_set for phase in phases):
        stored = [weight.learned for weight in rule_set.weights if weight.learned]
        spans |= {node.span for node in (*(rule.syntax for rule in rule_set.rules), *rule_set.data, *stored)}
    return sorted((span for span in spans if _within(span, text)), key=lambda span: span.start)


def _edited_list(entry: Entry, texts: Sequence[Span], changes: Edits, added: Sequence[str]) -> Edits:
    items = entry.items("`rules`")
    rewritten = {item.span: (text.text, apply(text, changes)) for item, text in zip(items, texts, strict=True)}
    edits = {span: _quoted(new) for span, (old, new) in rewritten.items() if new != old}
    if added:
        last = items[-1].span
        edits[_at(last, last.end)] = "".join(_separator(entry, last) + _quoted(block) for block in added)
    return edits


def _separator(container: Entry, element: Span) -> str:
    """What goes between two elements of a list or an object, laid out as `element` is."""
    before = element.line_text[: element.column - 1]
    if container.span.text[0] not in "[{":  # YAML's block style
        return f"\n{before}"
    return ", " if before.strip() else f",\n{before}"


def _marked_as_fitted(root: Entry, mark: str) -> Edits:
    """The option that names the training truth, and stops a config from learning again before it infers."""
    pair, options = f'"{FITTED_OPTION}": {mark}', root.mapping("a config").get("options")
    if options and (present := options.mapping("`options`").get(FITTED_OPTION)):
        return {present.span: mark}
    if options and not options.value:
        return {options.span: f"{'' if options.span.text else ' '}{{{pair}}}"}
    holder, pair = (options, pair) if options else (root, f'"options": {{{pair}}}')
    first = next(iter(holder.mapping("a config").values())).key or holder.span
    return {_at(first, first.start): pair + _separator(holder, first)}
