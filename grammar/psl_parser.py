"""PSL text to rules. PSL gives newlines no meaning, so the boundaries between rules are settled here.

A rule starts at a weight, and ends at a period or exponent and the filters after it. That leaves one open case:
a soft rule with no exponent, followed by a hard rule. `_soft_then_hard` decides it.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from lark import Token

from srlc.grammar.diagnostics import Diagnostic, InputError, error
from srlc.grammar.parsing import tokenize
from srlc.grammar.psl_ast import Comparison, Implies, Not, Or, Rule, without_brackets
from srlc.grammar.psl_builder import RuleBuilder
from srlc.grammar.source import Span

MAX_RULE_TOKENS = 100_000
_MAX_CUTS_TRIED = 100

# One letter a token, so that a pattern can describe a run of tokens.
_LETTERS = {"NUMBER": "1", "NAME": "w", "MINUS": "-", "POWER": "^", "PERIOD": ".", "_EQUALS": "="}
_PUNCTUATION = frozenset(":[],{}+")
_WEIGHT = r"(?:w(?:\[[w,]*\])?(?:=[-+]?1)?|[-+]?1):"
_FILTER = r"\{[^{}]*\}"
# A weight is never looked for inside a filter, nor in the `1,5:` of a decimal comma.
_RULE = re.compile(rf"(?:{_WEIGHT})?(?:{_FILTER}|1,1:|(?!{_WEIGHT})[^.^])*\^?\.?(?:{_FILTER})*")
_OPERAND_ENDS = frozenset({"RPAR", "RSQB", "RBRACE", "NUMBER", "CARDINALITY", "NAME", "STRING"})
_RULE_STARTS = frozenset({"NAME", "NUMBER", "STRING", "NOT", "MINUS", "LPAR", "CARDINALITY", "EXTREMUM"})


def parse_rules(span: Span, skipped: Sequence[Span] = ()) -> tuple[list[Rule], list[Diagnostic]]:
    """The rules that parse, and an error for each that does not."""
    builder = RuleBuilder(span.source)
    rules: list[Rule] = []
    errors: list[Diagnostic] = []
    for tokens in _segments(tokenize(builder.grammar, span, skipped)):
        try:
            if len(tokens) > MAX_RULE_TOKENS:
                raise error(f"this rule has more than {MAX_RULE_TOKENS:,} symbols", builder.at(tokens[0]))
            rules += _soft_then_hard(builder, tokens) or [builder.parse_rule(tokens)]
        except InputError as failure:
            errors += failure.diagnostics
    return rules, errors


def _letters(tokens: Sequence[Token]) -> str:
    return "".join(token if token in _PUNCTUATION else _LETTERS.get(token.type, "?") for token in tokens)


def _segments(tokens: list[Token]) -> Iterator[list[Token]]:
    for match in _RULE.finditer(_letters(tokens)):
        if match[0]:
            yield tokens[match.start() : match.end()]


def _soft_then_hard(builder: RuleBuilder, tokens: list[Token]) -> list[Rule]:
    """Cut a run with both a weight and a period into two rules, or return nothing if it is not two.

    A cut must leave two whole rules. One at the start of a line wins over any within a line.
    """
    letters = _letters(tokens)
    if not re.match(_WEIGHT, letters) or "." not in letters or "^" in letters:
        return []
    cuts = list(_possible_cuts(tokens))[:_MAX_CUTS_TRIED]
    line_starts = [cut for cut in cuts if tokens[cut].line != tokens[cut - 1].line]
    for candidates in (line_starts, cuts):
        readings = {cut: rules for cut in candidates if (rules := _read_as_two(builder, tokens, cut))}
        if len(readings) > 1:
            hint = "end the soft rule with `^1`"
            raise error("cannot tell where one rule ends and the next begins", builder.at(tokens[min(readings)]), hint)
        if readings:
            return readings.popitem()[1]
    return []


def _possible_cuts(tokens: list[Token]) -> Iterator[int]:
    depth = 0
    for place, token in enumerate(tokens):
        if place and not depth and tokens[place - 1].type in _OPERAND_ENDS and token.type in _RULE_STARTS:
            opens_atom = (
                token.type == "LPAR" and tokens[place - 1].type == "NAME" and token.line == tokens[place - 1].line
            )
            if not opens_atom:
                yield place
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))


def _read_as_two(builder: RuleBuilder, tokens: list[Token], cut: int) -> list[Rule]:
    try:
        rules = [builder.parse_rule(tokens[:cut]), builder.parse_rule(tokens[cut:])]
    except InputError:
        return []
    return rules if all(map(_could_stand_alone, rules)) else []


def _could_stand_alone(rule: Rule) -> bool:
    """A bare atom, number or sum parses as an expression, but is never a rule."""
    return isinstance(without_brackets(rule.expression), Implies | Or | Not | Comparison)
