"""One rule's expression to its normal form, with the checks that belong to that form."""

from __future__ import annotations

import functools
import itertools
import math
import operator
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from srlc.compiler.joins.query import Test
from srlc.compiler.psl.resolution import Scope
from srlc.compiler.psl.rules import Clause, Conjunction, Linear, Summand, variable_names
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import did_you_mean, error
from srlc.grammar.syntax import Variable

MAX_FILTER_OPTIONS = 256
MAX_RULE_ATOMS = 200
OPERATORS: Mapping[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def lower(rule: ast.Rule, scope: Scope) -> Clause | Linear:
    """Raises if the rule has no normal form; lesser faults are added to the scope."""
    if sum(isinstance(node, ast.Atom | ast.TermTest) for node in ast.walk(rule)) > MAX_RULE_ATOMS:
        advice = "a summation variable, as in `P(+X)`, adds up any number of atoms"
        raise error(f"this rule has more than {MAX_RULE_ATOMS} atoms", rule.span, advice)
    expression = ast.without_brackets(rule.expression)
    form = _linear(rule, expression, scope) if isinstance(expression, ast.Comparison) else _clause(rule, scope)
    for variable in rule.weight.index if rule.weight else ():
        if variable.name not in (names := variable_names(form.atoms)):
            hint = did_you_mean(variable.name, names)
            scope.fail(f"the weight's index `{variable}` is not an ordinary variable of the rule", variable, hint)
    return form


def _clause(rule: ast.Rule, scope: Scope) -> Clause:
    head, parts = ast.without_brackets(rule.expression), []
    if isinstance(head, ast.Implies):
        parts = [_literal(operand, True, scope, "body") for operand in _operands(head.body, ast.And)]
        head = head.head
    parts += [_literal(operand, False, scope, "head") for operand in _operands(head, ast.Or)]
    violation = functools.reduce(operator.and_, parts)

    for node in (*rule.filters, *(node for node in ast.walk(rule.expression) if isinstance(node, ast.Summed))):
        hint = "sums belong to arithmetic rules, such as `Label(X, +L) = 1 .`"
        raise error("a logical rule cannot have summation variables or filters", node.span, hint)
    bound = variable_names(violation.positive)
    for variable in _variables_outside(rule.expression, bound):
        prior = (
            f"`!{head}` pulls it to 0 and `{head} = 1` to 1" if isinstance(head, ast.Atom) and len(parts) == 1 else None
        )
        usual = "add an atom to the body that lists its values"
        if len(bound) > len(in_head := set(bound) & set(variable_names(violation.negative))):
            usual = f"did you mean `{next(name for name in bound if name not in in_head)}`? Otherwise {usual}"
        hint = did_you_mean(variable.name, bound) or prior or usual
        scope.fail(f"variable `{variable}` is not bound by any un-negated atom in the rule's body", variable, hint)
    if not any(isinstance(node, Variable) for node in ast.walk(rule.expression)):
        hint = "an arithmetic rule needs none: write `A('a') -> B('a')` as `A('a') <= B('a')`"
        scope.fail("a logical rule needs at least one variable", rule.expression, hint)
    return Clause(violation)


def _operands(expression: ast.Expression, connective: type[ast.And | ast.Or]) -> Iterator[ast.Expression]:
    inner = ast.without_brackets(expression)
    if isinstance(inner, connective):
        for operand in inner.operands:
            yield from _operands(operand, connective)
    else:
        yield inner


def _literal(expression: ast.Expression, holds: bool, scope: Scope, place: str) -> Conjunction:
    match ast.without_brackets(expression):
        case ast.Atom() as atom:
            return Conjunction(positive=(scope.atom(atom),)) if holds else Conjunction(negative=(scope.atom(atom),))
        case ast.TermTest() as test:
            return Conjunction(tests=(scope.test(test, holds),))
        case ast.Not(operand):
            if isinstance(ast.without_brackets(operand), ast.And | ast.Or | ast.Implies):
                hint = "negate each atom: `!(A & B)` is `!A | !B`, and `!(A | B)` is `!A & !B`"
                raise error("`!` applies to one atom or test, not to a group", expression.span, hint)
            return _literal(operand, not holds, scope, place)
        case ast.And():
            hint = "write one rule for each part; a rule with no arrow is all head"
            raise error("a rule's head cannot have `&`", expression.span, hint)
        case ast.Or():
            raise error("a rule's body cannot have `|`", expression.span, "write one rule for each alternative")
        case ast.Implies():
            raise error(f"an arrow cannot stand inside a rule's {place}", expression.span)
        case _:
            hint = "a rule is either logical, or two sums joined by `<=`, `>=` or `=`"
            raise error(f"expected an atom or a term test in the {place}, found arithmetic", expression.span, hint)


def _variables_outside(node: ast.Node, known: Collection[str]) -> list[Variable]:
    """The first mention of each variable that is not known."""
    return list(dict.fromkeys(v for v in ast.walk(node) if isinstance(v, Variable) and v.name not in known))


def _linear(rule: ast.Rule, comparison: ast.Comparison, scope: Scope) -> Linear:
    tests: list[Test] = []
    sign = -1.0 if comparison.relation == ">=" else 1.0
    summands = (
        *_summands(comparison.left, Summand(sign), tests, scope),
        *_summands(comparison.right, Summand(-sign), tests, scope),
    )
    atoms = [summand.atom for summand in summands if summand.atom]
    if not atoms:
        raise error("an arithmetic rule needs at least one atom", comparison.span)
    ordinary = variable_names(atoms)
    summed = _check_sums(comparison, ordinary, scope)

    filters: dict[str, tuple[Conjunction, ...]] = {}
    for written in rule.filters:
        name = written.variable.name
        if name not in summed:
            hint = did_you_mean(name, summed) or f"mark it in an atom, as `+{name}`"
            scope.fail(f"a filter is for a summation variable, and `{name}` is not one", written.variable, hint)
        for variable in _variables_outside(written.formula, (*ordinary, name)):
            hint = f"this filter may use {', '.join(f'`{allowed}`' for allowed in (name, *ordinary))} and constants"
            scope.fail(f"variable `{variable}` cannot be used in the filter of `{name}`", variable, hint)
        for node in ast.walk(written.formula):
            if isinstance(node, ast.Summed):
                raise error("a filter cannot have a summation variable", node.span, "remove the `+`")
        filters[name] = _both(filters.get(name, (Conjunction(),)), _options(written.formula, scope), written)
    return Linear(summands, comparison.relation == "=", tuple(dict.fromkeys(tests)), tuple(filters.items()))


def _check_sums(comparison: ast.Comparison, ordinary: Collection[str], scope: Scope) -> list[str]:
    """Check the uses of the summation variables, and return their names."""
    summed: list[str] = []
    for node in ast.walk(comparison):
        if isinstance(node, ast.Summed):
            if node.name in summed or node.name in ordinary:
                scope.fail(f"summation variable `{node.name}` is used more than once", node, "give each sum its own")
            summed.append(node.name)
    for node in ast.walk(comparison):
        if isinstance(node, ast.Cardinality) and node.name not in summed:
            advice = did_you_mean(node.name, summed) or f"mark it in an atom, as `+{node.name}`"
            scope.fail(f"`{node}` counts a summation variable, and `{node.name}` is not one", node, advice)
    for variable in _variables_outside(comparison, ordinary):
        in_filter = f"test it in a filter, as in `{{{variable}: ...}}`" if variable.name in summed else None
        hint = in_filter or did_you_mean(variable.name, ordinary)
        scope.fail(f"variable `{variable}` is not an ordinary variable of any atom in the rule", variable, hint)
    return summed


def _summands(expression: ast.Expression, outer: Summand, tests: list[Test], scope: Scope) -> Iterator[Summand]:
    """Multiply out `outer * expression`."""
    if _is_coefficient(expression):
        yield _scaled(outer, "*", expression)
        return
    match expression:
        case ast.Atom():
            yield Summand(outer.scale, outer.factors, scope.atom(expression))
        case ast.TermTest():
            tests.append(scope.test(expression, True))
        case ast.Group(inner):
            yield from _summands(inner, outer, tests, scope)
        case ast.Minus(operand):
            yield from _summands(operand, Summand(-outer.scale, outer.factors), tests, scope)
        case ast.Sum():
            for sign, operand in expression.steps("+"):
                scale = outer.scale if sign == "+" else -outer.scale
                yield from _summands(operand, Summand(scale, outer.factors), tests, scope)
        case ast.Product():
            varying = None
            for how, operand in expression.steps("*"):
                if _is_coefficient(operand):
                    outer = _scaled(outer, how, operand)
                elif varying or how == "/":
                    message = "cannot divide by an atom" if how == "/" else "cannot multiply two atoms"
                    raise error(message, operand.span, "a rule is linear: atoms are only scaled and added")
                else:
                    varying = operand
            yield from _summands(varying or expression, outer, tests, scope)
        case ast.Extremum():
            raise error(f"`@{expression.function}` takes numbers and `|V|`, not atoms", expression.span)
        case _:
            hint = "in arithmetic, write `!P(X)` as `(1 - P(X))`; conditions on a sum go in a filter"
            raise error("an arithmetic rule cannot have logical operators or a second relation", expression.span, hint)


def _is_coefficient(expression: ast.Expression) -> bool:
    plain = ast.Number | ast.Cardinality | ast.Extremum | ast.Minus | ast.Chain | ast.Group
    return all(isinstance(node, plain) for node in ast.walk(expression))


def _scaled(summand: Summand, how: str, coefficient: ast.Expression) -> Summand:
    """Numbers are folded into the scale now; a factor with a `|V|` waits for the data."""
    if any(isinstance(node, ast.Cardinality) for node in ast.walk(coefficient)):
        bracketed = ast.Group(coefficient, span=coefficient.span) if isinstance(coefficient, ast.Chain) else coefficient
        return Summand(summand.scale, (*summand.factors, (how, bracketed)))
    try:
        scale = OPERATORS[how](summand.scale, evaluate(coefficient, {}, min, max))
    except ZeroDivisionError:
        raise error("division by zero", coefficient.span) from None
    if not math.isfinite(scale):
        raise error("this coefficient is too large", coefficient.span)
    return Summand(scale, summand.factors)


def evaluate(coefficient: ast.Expression, counts: Mapping[str, Any], least: Any, greatest: Any) -> Any:
    """A coefficient's value: a number, or an array if the counts of the summation variables are arrays."""

    def value(node: ast.Expression) -> Any:
        match node:
            case ast.Number():
                return node.value
            case ast.Cardinality():
                return counts[node.name]
            case ast.Extremum():
                return (least if node.function == "Min" else greatest)(value(node.left), value(node.right))
            case ast.Minus():
                return -value(node.operand)
            case ast.Group():
                return value(node.inner)
            case ast.Chain():
                total = value(node.operands[0])
                for how, operand in zip(node.operators, node.operands[1:], strict=True):
                    total = OPERATORS[how](total, value(operand))
                return total
        raise TypeError(f"not a coefficient: {node}")

    return value(coefficient)


def _options(formula: ast.Expression, scope: Scope) -> tuple[Conjunction, ...]:
    """A filter's formula in disjunctive normal form."""
    inner = ast.without_brackets(formula)
    if isinstance(inner, ast.Or):
        return tuple(option for operand in inner.operands for option in _options(operand, scope))
    if isinstance(inner, ast.And):
        parts = (_options(operand, scope) for operand in inner.operands)
        return functools.reduce(lambda left, right: _both(left, right, inner), parts)
    return (_literal(inner, True, scope, "filter"),)


def _both(left: tuple[Conjunction, ...], right: tuple[Conjunction, ...], node: ast.Node) -> tuple[Conjunction, ...]:
    if len(left) * len(right) > MAX_FILTER_OPTIONS:
        raise error(f"this filter multiplies out to more than {MAX_FILTER_OPTIONS} alternatives", node.span)
    return tuple(first & second for first, second in itertools.product(left, right))
