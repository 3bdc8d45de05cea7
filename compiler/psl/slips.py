"""Warnings for rules that are valid, but that the data shows to be probably mistyped."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.facts.store import NO_CODE
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import Diagnostic, warning
from srlc.grammar.syntax import Constant, Variable, quote

if TYPE_CHECKING:
    from srlc.compiler.facts.store import Constants, Facts
    from srlc.compiler.psl.rules import RuleSet
    from srlc.grammar.source import Span


def find_slips(rule_set: RuleSet, facts: Facts) -> Iterator[Diagnostic]:
    known = {key for key, _ in facts.tables}
    unknown: dict[str, Span] = {}
    for rule in rule_set.rules:
        nodes = list(ast.walk(rule.syntax))
        yield from _lone_variables([node for node in nodes if isinstance(node, Variable)], facts.constants)
        for node in nodes:
            if isinstance(node, Constant) and facts.constants.code(node.text) == NO_CODE:
                unknown.setdefault(node.text, node.span)
            elif isinstance(node, ast.Atom) and (key := predicate_key(node.predicate)) not in known:
                known.add(key)
                yield warning(f"there is no data for `{node.predicate}`", node.span, "none of its atoms is listed")
    texts = facts.constants.texts if unknown else ()
    spellings = dict(zip(map(str.casefold, texts), texts, strict=True))
    for text, span in unknown.items():
        if near := spellings.get(text.strip().casefold()):
            yield warning(f"no table has the constant {quote(text)}", span, f"did you mean {quote(near)}?")


def _lone_variables(variables: list[Variable], constants: Constants) -> Iterator[Diagnostic]:
    """A variable that occurs once matches anything, so a slip in its name raises no error."""
    counts = Counter(variable.name for variable in variables)
    for variable in variables:
        if counts[name := variable.name] > 1:
            continue
        message = f"`{name}` is a variable that occurs once, so it matches anything"
        if twins := [other for other in counts if other != name and other.casefold() == name.casefold()]:
            yield warning(message, variable.span, f"case counts; did you mean `{twins[0]}`?")
        # Names such as `C` and `P1` are too often both a variable and a label.
        elif len(name) > 1 and not name[-1].isdigit() and constants.code(name) != NO_CODE:
            yield warning(message, variable.span, f"for the constant, write {quote(name)}")
