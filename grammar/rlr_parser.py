"""RLR text to statements, a line at a time."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any, ClassVar

from lark import Token, v_args

from srlc.grammar import rlr_ast as ast
from srlc.grammar.diagnostics import Diagnostic, InputError, did_you_mean, error
from srlc.grammar.parsing import Builder, tokenize
from srlc.grammar.source import Span
from srlc.grammar.syntax import Constant, Variable, plain_name, unquote

AGGREGATORS = ("sum", "log", "sqrt", "mean", "exists", "max")
MAX_LINE_TOKENS = 100_000
_KEYWORDS = ("target", "predicate", "real", "hidden", "candidates", "negatives")
_OPERATORS = {"==": "=", "~=": "!=", "≠": "!=", "≤": "<=", "≥": ">="}


def weight_name(written: str) -> str:
    """`w1`, `w_1` and `w₁` are one name."""
    return re.sub(r"_([0-9]+)$", r"\1", plain_name(written))


def parse_statements(span: Span, skipped: Sequence[Span] = ()) -> tuple[list[ast.Statement], list[Diagnostic]]:
    """The lines that parse, and an error for each that does not."""
    builder = _LineBuilder(span.source)
    statements: list[ast.Statement] = []
    errors: list[Diagnostic] = []
    for is_end, line in itertools.groupby(tokenize(builder.grammar, span, skipped), lambda t: t.type == "NEWLINE"):
        try:
            statements += [] if is_end else [builder.statement(list(line))]
        except InputError as failure:
            errors += failure.diagnostics
    return statements, errors


@v_args(inline=True)
class _LineBuilder(Builder):
    grammar_name = "rlr"
    start_rules = ("formula", "target", "signature", "candidates", "line_end")
    token_names: ClassVar = {  # type: ignore[misc]
        "NAME": "a name",
        "NUMBER": "a number",
        "STRING": "a quoted constant",
        "LPAR": "`(`",
        "COMMA": "`,`",
        "RPAR": "`)`",
        "RSQB": "`]`",
        "LBRACE": "`{`",
        "RBRACE": "`}`",
        "_AND": "`&`",
        "COLON": "`:`",
    }

    def statement(self, tokens: list[Token]) -> ast.Statement:
        word, whole = tokens[0], self.at(tokens[0]).to(self.at(tokens[-1]))
        if len(tokens) > MAX_LINE_TOKENS:
            raise error(f"this line has more than {MAX_LINE_TOKENS:,} symbols", whole)
        if word.type != "NAME" or len(tokens) == 1 or tokens[1].type not in ("NAME", "NOT"):
            return self.parse(tokens, "formula")
        if word not in _KEYWORDS:
            hint = did_you_mean(word, _KEYWORDS) or f"a line is a formula, or starts with one of {', '.join(_KEYWORDS)}"
            raise error(f"unknown statement `{word}`", self.at(word), hint)
        if word == "negatives":
            if tokens[1:] != ["unlisted"]:
                raise error("expected `negatives unlisted`", whole)
            return ast.UnlistedNegatives(span=whole)
        if word in ("target", "candidates"):
            return replace(self.parse(tokens[1:], str(word)), span=whole)
        return ast.Signature(str(word), *self.parse(tokens[1:], "signature"), span=whole)

    def hint(self, tokens: Sequence[Token], place: int, expected: Collection[str]) -> str | None:
        if tokens[0].type in ("NUMBER", "SIGN") or (tokens[1:2] == [":"] and "(" in tokens):
            return "the weight follows the formula, as in `likes(u, m) & action(m): w1`"
        if place == len(tokens):
            return "end the formula with a weight, such as `: w1`" if "COLON" in expected else "a line ends a formula"
        if tokens[place] in ("|", "∨", "or"):
            return "write each alternative as its own formula; giving both the same weight name ties them"
        return None

    def target(self, atom: ast.Atom, word: Token | None, *rest: Any) -> ast.TargetHead:
        if word not in (None, "in"):
            raise error(f"expected `in`, found `{word}`", self.at(word))
        classes = [Constant(c.span.text, span=c.span) if isinstance(c, Variable) else c for c in rest[:-1] if c]
        return ast.TargetHead(atom, tuple(classes), span=atom.span)

    def signature(self, atom: ast.Atom, _: Token | None, category: Token | None) -> tuple[ast.Atom, str | None]:
        return atom, category and str(category)

    def candidates(self, body: ast.Conjunction) -> ast.Candidates:
        return ast.Candidates(body, span=body[0].span)

    def formula(self, aggregate: ast.Aggregate, weight: ast.Weight) -> ast.WeightedFormula:
        return ast.WeightedFormula(aggregate, weight, span=aggregate.span.to(weight.span))

    def always(self, word: Token) -> ast.Aggregate:
        if word.lower() != "true":
            hint = f"write `{word}(u)`, or `true` for the intercept; the weight follows the colon"
            raise error(f"`{word}` has no arguments", self.at(word), hint)
        return ast.Aggregate("sum", (), span=self.at(word))

    def summed(self, body: ast.Conjunction) -> ast.Aggregate:
        return ast.Aggregate("sum", body, span=body[0].span.to(body[-1].span))

    def aggregated(
        self, word: Token, _: Token, body: ast.Conjunction, given: ast.Conjunction | None, end: Token
    ) -> ast.Aggregate:
        span = self.at(word).to(self.at(end))
        if word not in AGGREGATORS:
            hint = did_you_mean(word, AGGREGATORS) or f"choose from {', '.join(AGGREGATORS)}"
            raise error(f"unknown aggregator `{word}`", self.at(word), hint)
        if (word == "mean") != bool(given):
            message = "only `mean` takes a condition" if given else "`mean` needs a condition: what to average over"
            raise error(message, span, "write it as in `mean(action(m) | likes(u, m))`")
        return ast.Aggregate(str(word), body, given or (), span=span)

    def conjunction(self, *conditions: ast.Condition | ast.Different) -> ast.Conjunction:
        return conditions

    def negated(self, sign: Token, *rest: Any) -> ast.Condition:
        literal, end = (rest[0], rest[0].span) if len(rest) == 1 else (rest[1], self.at(rest[2]))
        return replace(literal, negated=True, span=self.at(sign).to(end))

    def different(self, left: ast.Term, _: Token, right: ast.Term) -> ast.Different:
        return ast.Different(left, right, span=left.span.to(right.span))

    def literal(self, atom: ast.Atom, operator: Token | None, value: ast.Term | None) -> ast.Condition:
        spelled = operator and _OPERATORS.get(operator, str(operator))
        return ast.Condition(atom, False, spelled, value, span=atom.span.to((value or atom).span))

    def atom(self, name: Token, _: Token, *rest: Any) -> ast.Atom:
        return ast.Atom(plain_name(str(name)), rest[:-1], span=self.at(name).to(self.at(rest[-1])))

    def variable(self, name: Token) -> Variable:
        return Variable(plain_name(str(name)), span=self.at(name))

    def constant(self, written: Token | Constant) -> Constant:
        return written if isinstance(written, Constant) else Constant(unquote(self.at(written)), span=self.at(written))

    def signed(self, sign: Token | None, digits: Token) -> Constant:
        text = ("-" if sign in ("-", "−") else "") + str(digits)
        return Constant(text, span=self.at(sign or digits).to(self.at(digits)))

    def fixed_weight(self, number: Constant) -> ast.Weight:
        return ast.Weight(None, (), number_value(number), span=number.span)

    def named_weight(self, name: Token, index: Any, _: Token | None, number: Constant | None) -> ast.Weight:
        variables, end = index or ((), self.at(name))
        span = self.at(name).to(number.span if number else end)
        return ast.Weight(weight_name(str(name)), variables, number_value(number) if number else None, span=span)

    def index(self, *parts: Any) -> tuple[tuple[Variable, ...], Span]:
        return parts[:-1], self.at(parts[-1])


def number_value(term: ast.Term) -> float:
    try:
        value = float(term.text) if isinstance(term, Constant) else math.nan
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise error("this number is too large" if math.isinf(value) else "expected a number", term.span)
    return value
