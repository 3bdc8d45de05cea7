"""A PSL config to its phases: the rules, data and options of inference, and of learning if it asks for that."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from srlc.compiler.facts.entries import ROLES, declare_predicate, java_predicate, listed_sources
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role
from srlc.compiler.facts.sources import RowSource
from srlc.compiler.psl.checker import check_rules
from srlc.compiler.psl.evaluators import default_evaluators, read_evaluators
from srlc.compiler.psl.known_options import review_options
from srlc.compiler.psl.options import FITTED_OPTION, flag, read_options
from srlc.compiler.psl.phase import Phase
from srlc.grammar.config_parser import Entry
from srlc.grammar.files import read_source
from srlc.grammar.source import Span

_SECTIONS = ("rules", "predicates", "options", "learn", "infer", "validation")
_DATA_PHASES = ("all", "learn", "infer", "validation")
_PREDICATE_KEYS = (*ROLES, "arity", "types", "force-open", "evaluations", "function", "type", "options", "name")


@dataclass(frozen=True)
class Config:
    inference: Phase
    learning: Phase | None  # if the config has rules, data or options for it
    learns: bool  # it asks to learn before inferring


def read_config(root: Entry, folder: Path) -> Config:
    """`folder` is where the config's paths start from."""
    reader = _Reader(root.mapping("a config", _SECTIONS), folder)
    remarks = review_options(*reader.option_maps())
    has_learning = reader.mentions("learn")
    learns = flag(reader.options, "runtime.learn", has_learning)
    learning = reader.phase("learn", ["learn"]) if learns or has_learning else None
    # Inference inherits the rules that learning added.
    inherits = learns and not flag(reader.phase_options("infer"), "runtime.inference.clearrules", False)
    # A config with data for learning only is inferred on that data.
    data = "learn" if learns and not reader.has_targets("infer") else "infer"
    inference = reader.phase("infer", ["learn", "infer"] if inherits else ["infer"], data)
    rule_set = replace(inference.rule_set, warnings=(*inference.rule_set.warnings, *remarks))
    inference = replace(inference, rule_set=rule_set)
    # A fitted config holds what its learn phase would find.
    return Config(inference, learning, learns and FITTED_OPTION not in reader.options)


class _Reader:
    def __init__(self, sections: Mapping[str, Entry], folder: Path) -> None:
        self.sections, self.folder = sections, folder
        self.options = sections["options"].mapping("`options`") if "options" in sections else {}
        self.phases = {
            name: sections[name].mapping(f"`{name}`", ("rules", "options")) if name in sections else {}
            for name in ("learn", "infer", "validation")
        }
        self.predicates: dict[str, Predicate] = {}
        self.forced_open: list[str] = []
        self.evaluations: list[tuple[Entry, Predicate]] = []
        self.data: dict[tuple[str, Role], dict[str, list[RowSource]]] = {}
        declared = sections["predicates"].mapping("`predicates`") if "predicates" in sections else {}
        for heading, entry in declared.items():
            self._declare(heading, entry)

    def mentions(self, phase: str) -> bool:
        has_data = any(sources.get(phase) for sources in self.data.values())
        return has_data or any(entry.value for entry in self.phases[phase].values())

    def has_targets(self, phase: str) -> bool:
        return any(role is Role.TARGETS for _, role in self._catalog(phase))

    def option_maps(self) -> list[dict[str, Entry]]:
        """All options that are written anywhere."""
        evaluations = (item.value for entry, _ in self.evaluations for item in entry.items("`evaluations`"))
        holders = [*self.phases.values(), *(keys for keys in evaluations if isinstance(keys, dict))]
        return [self.options, *(holder["options"].mapping("`options`") for holder in holders if "options" in holder)]

    def phase_options(self, phase: str) -> dict[str, Entry]:
        own = self.phases[phase].get("options")
        return self.options | (own.mapping("`options`") if own else {})

    def phase(self, name: str, rules_of: list[str], data: str | None = None) -> Phase:
        holders = [self.sections, *(self.phases[phase] for phase in rules_of)]
        texts = tuple(text for holder in holders if "rules" in holder for text in self._rules(holder["rules"]))
        options = read_options(self.phase_options(name), tuple(self.forced_open))
        evaluators = (one for given in self.evaluations for one in read_evaluators(*given, self.phase_options(name)))
        scored = (predicate for key, predicate in self.predicates.items() if (key, Role.TARGETS) in self.data)
        defaults = default_evaluators(scored, self.phase_options(name))
        options = replace(options, evaluators=tuple(evaluators), default_evaluators=tuple(defaults))
        return Phase(texts, check_rules(texts, self.predicates), options, self._catalog(data or name))

    def _catalog(self, phase: str) -> dict[tuple[str, Role], list[RowSource]]:
        chosen = {slot: [*sources.get("all", ()), *sources.get(phase, ())] for slot, sources in self.data.items()}
        return {slot: sources for slot, sources in chosen.items() if sources}

    def _rules(self, entry: Entry) -> list[Span]:
        if isinstance(entry.value, str):
            return [read_source(self.folder / entry.path("`rules`"), entry.span).whole]
        return [rule.content("a rule") for rule in entry.items("`rules`, unless it is the path of a file,")]

    def _declare(self, heading: str, entry: Entry) -> None:
        keys = entry.mapping(f"the predicate `{heading}`", _PREDICATE_KEYS)
        for key in ("function", "type"):
            if key in keys and not (key == "type" and keys[key].text("`type`").endswith("StandardPredicate")):
                raise java_predicate(heading, keys[key].span)
        default = ArgumentType.INT_ID if flag(self.options, "runtime.db.intids", False) else ArgumentType.STRING_ID
        predicate = declare_predicate(self.predicates, heading, entry, keys, default)
        if "evaluations" in keys:
            self.evaluations.append((keys["evaluations"], predicate))
        if flag(keys, "force-open", False):
            self.forced_open.append(predicate.key)
        for key, role in ROLES.items():
            if key in keys:
                is_split = isinstance(keys[key].value, dict)
                phases = keys[key].mapping(f"`{key}`", _DATA_PHASES) if is_split else {"all": keys[key]}
                sources = {phase: listed_sources(rows, key, self.folder) for phase, rows in phases.items()}
                self.data[predicate.key, role] = sources
