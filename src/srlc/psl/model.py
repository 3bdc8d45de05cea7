"""A PSL model: a rules file, or a config with its phases."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.monitor import Monitor, Resources
from srlc.compiler.psl.checker import check_rules
from srlc.compiler.psl.phase import Phase
from srlc.grammar import psl_ast as ast
from srlc.grammar.declarations import Values
from srlc.grammar.diagnostics import error, plural
from srlc.grammar.source import Source
from srlc.grammar.syntax import outline
from srlc.interface import Model, PathLike
from srlc.psl import rewriting
from srlc.text import text_table

if TYPE_CHECKING:
    from srlc.compiler.facts.discovery import Data
    from srlc.grammar.config_parser import Entry
    from srlc.inputs import Inputs
    from srlc.psl.learning import Learned
    from srlc.psl.program import PslProgram
    from srlc.psl.storage import Stored


@dataclass(eq=False, repr=False)
class PslModel(Model):
    source: Source
    path: Path | None
    inference: Phase
    learning: Phase | None = None
    learns: bool = False  # its config asks to learn before inferring
    stored: Stored | None = None  # the ground program of a `.srlc` file
    config: Entry | None = None  # if it is a config
    format: str = "psl"  # the ending of its text's file
    learned: Learned | None = None  # how it was fitted, if `learn` made it
    inputs: Inputs | None = None  # and from which files

    language = "psl"

    def __post_init__(self) -> None:
        if not self.inference.rule_set.rules:
            raise error("this model has no rules", self.source.name)
        self.warnings = self.inference.rule_set.warnings
        self.has_data = self.inference.catalog is not None or self.stored is not None

    @classmethod
    def from_rules(cls, source: Source, path: Path | None) -> PslModel:
        return cls(source, path, Phase((source.whole,), check_rules([source.whole])))

    @classmethod
    def from_config(cls, source: Source, language: str, path: Path | None) -> PslModel:
        from srlc.compiler.psl.config import read_config
        from srlc.grammar.config_parser import parse_config

        root = parse_config(source, language)
        config = read_config(root, path.parent if path else Path())
        return cls(source, path, config.inference, config.learning, config.learns, config=root, format=language)

    @property
    def training(self) -> Phase:
        """The phase whose weights are learned."""
        return self.learning or self.inference

    @property
    def phases(self) -> list[Phase]:
        return [self.learning, self.inference] if self.learning else [self.inference]

    @property
    def used_predicates(self) -> set[str]:
        """The keys of those that some rule mentions."""
        nodes = (node for phase in self.phases for rule in phase.rule_set.rules for node in ast.walk(rule.syntax))
        return {predicate_key(node.predicate) for node in nodes if isinstance(node, ast.Atom)}

    def refitted(self, refit: rewriting.Refit, learned: Learned, fingerprints: str, inputs: Inputs) -> PslModel:
        """This model, rewritten with the weights that `refit` gives its rules, and marked with its training truth."""
        from srlc.fingerprints import as_option, replace_fingerprints

        if self.config:
            text = rewriting.config_text(self.config, self.phases, refit, self._folder, as_option(fingerprints))
            fitted = PslModel.from_config(Source(self.source.name, text), self.format, self.path)
        else:
            text = replace_fingerprints(rewriting.rules_text(self.inference, refit), fingerprints)
            fitted = PslModel.from_rules(Source(self.source.name, text), self.path)
        fitted.learned, fitted.inputs = learned, inputs
        return fitted

    @property
    def _folder(self) -> Path:
        return self.path.parent if self.path else Path()

    def check_output(self, path: PathLike, overwrite: bool = False) -> None:
        super().check_output(path, overwrite)
        if self.inputs and not overwrite:
            self.inputs.refuse_as_output(Path(path))

    def _endings(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys([self.format, self.language]))

    def _text_for(self, path: Path) -> str:
        """A config saved under a `.psl` name leaves only the rules that it infers with."""
        if self.config and path.suffix.lower() != ".psl":
            return rewriting.moved_config_text(self.config, self._folder, path.parent)
        from srlc.fingerprints import fingerprints_in, without_fingerprints

        rules, marks = rewriting.moved_rules_text(self.inference, path.parent), fingerprints_in(self.text)
        return rules if fingerprints_in(rules) == marks else without_fingerprints(rules) + marks

    def prepare(self, monitor: Monitor | None = None) -> None:
        def load() -> None:
            from srlc.psl.kernels import load_solver

            load_solver(monitor or Monitor())

        threading.Thread(target=load, daemon=True).start()

    def _compile(self, data: Data | None, resources: Resources) -> PslProgram:
        from srlc.compiler.facts.discovery import is_data_file
        from srlc.psl.program import PslProgram

        return PslProgram.build(self._declared_by(Path(str(data))) if is_data_file(data) else self, data, resources)

    def _declared_by(self, path: Path) -> PslModel:
        """A `.data` file says what types the predicates have, and which are open."""
        from srlc.compiler.facts.datafile import read_data_file

        declared, used = read_data_file(path), self.used_predicates

        def typed(phase: Phase) -> Phase:
            needed = [predicate for key, predicate in phase.rule_set.predicates.items() if key in used]
            declared.catalog_for(needed)  # raises mismatches
            predicates = {predicate.key: declared.predicates[predicate.key] for predicate in needed}
            options = replace(phase.options, forced_open=declared.open)
            return replace(phase, rule_set=check_rules(phase.texts, predicates), options=options)

        return replace(self, inference=typed(self.inference), learning=self.learning and typed(self.learning))

    def show(self, stage: Literal["ast", "rules"]) -> Iterator[str]:
        for rule in self.inference.rule_set.rules:
            yield outline(rule.syntax) if stage == "ast" else f"{rule.syntax}\n    {rule.kind}: {rule.form}"

    def summary(self) -> dict[str, Any]:
        rule_set = self.inference.rule_set
        rules = [
            {
                "line": rule.syntax.span.line,
                "text": str(rule.syntax),
                "kind": rule.kind,
                "weight": None if rule.weight is None else rule_set.weights[rule.weight].value,
            }
            for rule in rule_set.rules
        ]
        predicates = [{"name": predicate.name, "arity": predicate.arity} for predicate in rule_set.predicates.values()]
        learning = {"learning": self.learned.summary()} if self.learned else {}
        return {"language": self.language, "rules": rules, "predicates": predicates, **learning}

    def __str__(self) -> str:
        rule_set = self.inference.rule_set
        rules = text_table(["line", "rule"], [(rule.syntax.span.line, rule.syntax) for rule in rule_set.rules])
        if self.learned:
            stored = [weight.learned for weight in rule_set.weights if weight.learned]
            return "\n\n".join([rules, *map(_spread, stored), str(self.learned)])
        predicates = ", ".join(map(str, rule_set.predicates.values()))
        return f"{rules}\n\n{plural(len(rule_set.predicates), 'predicate')}: {predicates}"


def _spread(values: Values) -> str:
    numbers = values.rows.values()
    extent = f", from {min(numbers):g} to {max(numbers):g}" if numbers else ""
    return f"{values.name} has {plural(len(numbers), 'value')}{extent}"
