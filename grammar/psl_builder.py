"""The tokens of one PSL rule to its syntax tree. The methods follow psl.lark."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Collection, Sequence
from typing import Any, Literal

from lark import Token, v_args

from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import error
from srlc.grammar.parsing import Builder
from srlc.grammar.syntax import Constant, Variable, plain_name, unquote

_TESTS: dict[str, Literal["==", "!=", "%"]] = {"SAME": "==", "DIFFERENT": "!=", "MINUS": "!=", "BEFORE": "%"}
_RELATIONS: dict[str, Literal["<=", ">=", "="]] = {"AT_MOST": "<=", "AT_LEAST": ">=", "_EQUALS": "="}
_EXTREMA: dict[str, Literal["Min", "Max"]] = {"@min": "Min", "@max": "Max"}
_TOKEN_NAMES = {
    "NAME": "a name",
    "NUMBER": "a number",
    "STRING": "a quoted constant",
    "LPAR": "`(`",
    "COMMA": "`,`",
    "RPAR": "`)`",
    "RSQB": "`]`",
    "RBRACE": "`}`",
    "COLON": "`:`",
    "_AND": "an operator",
    "SAME": "an operator",
    "LBRACE": "the end of the rule",
}


@v_args(inline=True)
class RuleBuilder(Builder):
    grammar_name, start_rules, token_names = "psl", ("rule", "weight"), _TOKEN_NAMES

    def hint(self, tokens: Sequence[Token], place: int, expected: Collection[str]) -> str | None:
        found = tokens[place] if place < len(tokens) else Token("$END", "")
        before = tokens[place - 1] if place else Token("$START", "")
        nearby = "".join(tokens[max(place - 1, 0) : place + 2])
        if any(arrow in nearby for arrow in ("=>", "<->", ":-")):
            return "the arrows are `->` and `<-`; for both directions, write two rules"
        if "²" in nearby or "**" in nearby:
            return "square a rule with `^2` at its end"
        if found.type in ("POWER", "PERIOD") and before.type == "RBRACE":
            return "filters come last, after the `^2` or the period"
        if found == "%" and before.line != found.line:
            return "a comment starts with `#` or `//`"
        if found == "_":
            return "a name starts with a letter; a variable that occurs once matches anything"
        if found in ("<", ">"):
            return "numbers are compared with `<=`, `>=` or `=`; `A % B` tests that A comes before B"
        if found.type == "SAME":
            return "`==` compares variables and constants; an arithmetic rule uses `=`"
        if found.type == "RPAR" and before.type == "LPAR":
            return "an atom needs at least one argument"
        if found.type == "NUMBER" and before.type in _TESTS and "STRING" in expected:
            return f"quote the constant: '{found}'"
        if re.search(r"[0-9],[0-9]", "".join([before, *tokens[place : place + 3]])):
            return "write decimals with a point, as in `0.5`"
        if found.type == "NUMBER" and "LBRACE" in expected:
            return f"if a new rule starts here, its weight needs a colon: `{found}:`"
        if found.type == "COMMA" or {found.lower(), before.lower()} & {"and", "or", "not"}:
            return "the logical operators are `&`, `|`, `!` and `->`"
        if "SAME" in expected and before.type == "NAME":
            return f"write an atom as `{before}(X)`, or compare terms with `==`, `!=` or `%`"
        if found.type in ("_IMPLIES", "_IMPLIED_BY", *_RELATIONS) and "LBRACE" in expected:
            return "a rule has one arrow or relation; if a new rule starts before this, end the last with ` .`"
        return None

    def parse_rule(self, tokens: Sequence[Token]) -> ast.Rule:
        mark = next((place for place, token in enumerate(tokens) if token in (":", "{", "(")), 0)
        body = mark + 1 if tokens[mark] == ":" else 0
        weight = self.parse(tokens[:body], "weight") if body else None
        if body == len(tokens):
            raise error("expected a rule after this weight", self.at(tokens[-1]))
        expression, power, period, *filters = self.parse(tokens[body:], "rule").children
        span = self.at(tokens[0]).to(self.at(tokens[-1]))
        if weight and period:
            hint = "a soft rule has a weight and a hard rule has a period: remove one"
            raise error("this rule has both a weight and a period", self.at(period), hint)
        if not weight and not period:
            hint = "start a soft rule with a weight, as in `1.0: ...`, or end a hard rule with ` .`"
            raise error("this rule has neither a weight nor a period", span, hint)
        if power and not weight:
            raise error("a hard rule takes no exponent", self.at(power), "remove it, or give the rule a weight")
        exponent = power.lstrip("^ \t") if power else "1"
        if exponent not in ("1", "2"):
            raise error("the exponent must be `^1` or `^2`", self.at(power))
        return ast.Rule(weight, expression, exponent == "2", tuple(filters), span=span)

    def signed(self, sign: Token | None, digits: Token) -> ast.Number:
        value = self.number(digits).value
        negative = sign is not None and sign.type == "MINUS"
        return ast.Number(-value if negative else value, span=self.at(sign or digits).to(self.at(digits)))

    def numeric_weight(self, value: ast.Number) -> ast.Weight:
        return ast.Weight(value.value, span=value.span)

    def named_weight(self, name: Token, index: list[Any] | None, value: ast.Number | None) -> ast.Weight:
        if name.lower() in ("inf", "infinity", "nan") and not value:  # or it would be a name, and start at 1
            raise error("a weight must be finite", self.at(name), "a hard rule has no weight, and ends in ` .`")
        *variables, last = index or [name]
        span = self.at(name).to(value.span if value else self.at(last))
        return ast.Weight(value.value if value else None, plain_name(name), tuple(variables), span=span)

    def index(self, *parts: Any) -> list[Any]:
        return list(parts)

    def filter(self, opening: Token, variable: Variable, formula: ast.Expression, closing: Token) -> ast.Filter:
        return ast.Filter(variable, formula, span=self.at(opening).to(self.at(closing)))

    def implies(self, body: ast.Expression, head: ast.Expression) -> ast.Implies:
        return ast.Implies(body, head, span=body.span.to(head.span))

    def implied_by(self, head: ast.Expression, body: ast.Expression) -> ast.Implies:
        return ast.Implies(body, head, span=head.span.to(body.span))

    def disjunction(self, *operands: ast.Expression) -> ast.Or:
        return ast.Or(operands, span=operands[0].span.to(operands[-1].span))

    def conjunction(self, *operands: ast.Expression) -> ast.And:
        return ast.And(operands, span=operands[0].span.to(operands[-1].span))

    def negated(self, *parts: Any) -> ast.Expression:
        *marks, operand = parts
        return ast.Not(operand, span=self.at(marks[0]).to(operand.span)) if len(marks) % 2 else operand

    def relation(self, token: Token) -> str:
        return _RELATIONS[token.type]

    def comparison(self, left: ast.Expression, relation: Any, right: ast.Expression) -> ast.Comparison:
        return ast.Comparison(relation, left, right, span=left.span.to(right.span))

    def sum(self, *parts: Any) -> ast.Sum:
        operators = tuple("+" if token.type == "PLUS" else "-" for token in parts[1::2])
        return ast.Sum(parts[::2], operators, span=parts[0].span.to(parts[-1].span))

    def product(self, *parts: Any) -> ast.Product:
        operands, operators = [parts[0]], []
        for before, part in itertools.pairwise(parts):
            if isinstance(part, Token):
                continue
            if not isinstance(before, Token) and any(isinstance(n, ast.Atom | ast.TermTest) for n in ast.walk(before)):
                hint = (
                    "join them with an operator such as `&` or `+`; if a new rule starts here, end the last with ` .`"
                )
                raise error(f"expected an operator between `{before}` and `{part}`", part.span, hint)
            operands.append(part)
            operators.append("/" if before == "/" else "*")
        return ast.Product(tuple(operands), tuple(operators), span=parts[0].span.to(parts[-1].span))

    def sign(self, *parts: Any) -> ast.Expression:
        *signs, operand = parts
        if [token.type for token in signs].count("MINUS") % 2 == 0:
            return operand
        return ast.Minus(operand, span=self.at(signs[0]).to(operand.span))

    def number(self, digits: Token) -> ast.Number:
        if math.isinf(float(digits)):
            raise error("this number is too large", self.at(digits))
        return ast.Number(float(digits), span=self.at(digits))

    def cardinality(self, token: Token) -> ast.Cardinality:
        return ast.Cardinality(plain_name(token.strip("|").strip()), span=self.at(token))

    def extremum(self, name: Token, *parts: Any) -> ast.Extremum:
        *_, left, right, closing = parts
        if name.lower() not in _EXTREMA:
            raise error(f"unknown function `{name}`", self.at(name), "the functions are `@Min[a, b]` and `@Max[a, b]`")
        return ast.Extremum(_EXTREMA[name.lower()], left, right, span=self.at(name).to(self.at(closing)))

    def group(self, opening: Token, inner: ast.Expression, closing: Token) -> ast.Group:
        return ast.Group(inner, span=self.at(opening).to(self.at(closing)))

    def atom(self, name: Token, *parts: Any) -> ast.Atom:
        return ast.Atom(plain_name(name), parts[1:-1], span=self.at(name).to(self.at(parts[-1])))

    def summed(self, plus: Token, name: Token) -> ast.Summed:
        return ast.Summed(plain_name(name), span=self.at(plus).to(self.at(name)))

    def bare_constant(self, minus: Token | None, digits: Token) -> Constant:
        return Constant(("-" if minus else "") + digits, span=self.at(minus or digits).to(self.at(digits)))

    def test(self, left: Variable | Constant, operator: Token, right: Variable | Constant) -> ast.TermTest:
        return ast.TermTest(_TESTS[operator.type], left, right, span=left.span.to(right.span))

    def constant(self, token: Token) -> Constant:
        return Constant(unquote(self.at(token)), span=self.at(token))

    def variable(self, name: Token) -> Variable:
        return Variable(plain_name(name), span=self.at(name))
