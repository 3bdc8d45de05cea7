"""One run of a PSL model, before any data is read."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from srlc.compiler.psl.options import Options
from srlc.compiler.psl.rules import RuleSet
from srlc.grammar.source import Span

if TYPE_CHECKING:
    from srlc.compiler.facts.sources import Catalog


@dataclass(frozen=True)
class Phase:
    texts: tuple[Span, ...]  # where the rules are written
    rule_set: RuleSet
    options: Options = field(default_factory=Options)
    catalog: Catalog | None = None  # if the model names its own data
