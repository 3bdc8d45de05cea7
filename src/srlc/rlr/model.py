"""An RLR model: targets and their weighted formulas, with or without learned values."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from srlc.compiler.monitor import Resources
from srlc.compiler.rlr.checker import check_formulas
from srlc.compiler.rlr.formulas import Feature, Formula, FormulaSet, Target
from srlc.grammar.declarations import DataDeclaration
from srlc.grammar.diagnostics import plural
from srlc.grammar.source import Source
from srlc.grammar.syntax import outline, quote
from srlc.interface import Model
from srlc.text import text_table

if TYPE_CHECKING:
    from srlc.compiler.facts.discovery import Data
    from srlc.rlr.program import RlrProgram
    from srlc.rlr.storage import Stored


@dataclass(eq=False, repr=False)
class RlrModel(Model):
    source: Source
    path: Path | None
    stored: Stored | None = None  # the facts and counts of a `.srlc` file
    fitting: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # fresh from `learn`: how, for each target
    formulas: FormulaSet = field(init=False)

    language = "rlr"

    def __post_init__(self) -> None:
        self.formulas = check_formulas(self.source)
        self.warnings = self.formulas.warnings
        self.has_data = self.stored is not None

    @property
    def data(self) -> tuple[DataDeclaration, ...]:
        return self.formulas.data

    @property
    def weights(self) -> dict[str, Any]:
        """Each learned weight and hidden feature: a number, or numbers by index, with the class last."""
        return {name: values.rows.get((), values.rows) for name, values in self.formulas.values.items()}

    def _compile(self, data: Data | None, resources: Resources) -> RlrProgram:
        from srlc.rlr.program import RlrProgram

        return RlrProgram.build(self, data, resources)

    def show(self, stage: Literal["ast", "rules"]) -> Iterator[str]:
        if stage == "ast":
            yield from map(outline, self.formulas.statements)
            return
        for target in self.formulas.targets:
            classes = f" in {{{', '.join(map(quote, target.classes))}}}" if target.classes else ""
            yield f"target {target.atom}{classes}"
            if target.candidates:
                yield f"    candidates {Feature(target.candidates).text()}"
            if target.unlisted_negative:
                yield "    negatives unlisted"
            yield from (f"    {formula.text(target.variables)}" for formula in target.formulas)

    def _describe(self, target: Target, formula: Formula) -> dict[str, Any]:
        stored = self.formulas.values.get(formula.weight or "")
        blocks = [self.formulas.values.get(name) for name, _ in formula.unknowns()]
        return {
            "line": formula.span and formula.span.line,
            "target": target.name,
            "text": formula.text(target.variables),
            "weight": (stored and stored.rows.get(())) if formula.weight else formula.fixed,
            "values": None if None in blocks else sum(len(block.rows) for block in blocks if block),
        }

    def _rules(self) -> list[dict[str, Any]]:
        return [self._describe(target, formula) for target in self.formulas.targets for formula in target.formulas]

    def summary(self) -> dict[str, Any]:
        predicates = [{"name": p.name, "arity": p.arity} for p in self.formulas.predicates.values()]
        summary = {"language": self.language, "rules": self._rules(), "predicates": predicates}
        fitting = {name: dict(report) for name, report in self.fitting.items()}
        for report in fitting.values():
            if "search" in report:
                report["search"] = [
                    {"round": v.round, "formula": v.feature.text(), "outcome": v.outcome, "weight": v.weight}
                    for v in report["search"]
                ]
        return {**summary, "fitting": fitting} if fitting else summary

    def __str__(self) -> str:
        parts = []
        for target in self.formulas.targets:
            rules = [self._describe(target, formula) for formula in target.formulas]
            table = text_table(["line", "weight", "formula"], [(r["line"], _weight(r), r["text"]) for r in rules])
            parts.append(f"target {target.atom}\n{table if rules else 'no formulas yet'}")
            if report := self.fitting.get(target.name):
                parts.append(_fitting_text(report))
        predicates = self.formulas.predicates.values()
        return "\n\n".join([*parts, f"{plural(len(predicates), 'predicate')}: {', '.join(map(str, predicates))}"])


def _weight(rule: Mapping[str, Any]) -> str:
    if rule["values"] is None:
        return "to learn"
    return plural(rule["values"], "value") if rule["weight"] is None or rule["values"] > 1 else f"{rule['weight']: .4g}"


def _fitting_text(report: Mapping[str, Any]) -> str:
    lines = [f"Fitted on {plural(report['labels'], 'label')}"]
    if report["sampled"] < report["labels"]:
        lines[0] += f", sampled down to {report['sampled']:,}"
    for name, penalty in report["penalties"].items():
        strengths = ", ".join(f"{kind.upper()} {strength:.3g}" for kind, strength in penalty.items() if strength)
        lines.append(f"Penalty on {name}: {strengths or 'none'}")
    return "\n".join(lines)
