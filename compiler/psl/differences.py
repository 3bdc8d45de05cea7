"""Warnings for rules that the reference PSL reads otherwise than they say. srlc does what they say."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator, Mapping

from srlc.compiler.facts.schema import ArgumentType
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import Diagnostic, warning
from srlc.grammar.source import Span
from srlc.grammar.syntax import Constant, Variable

DIFFERS = "the reference PSL gives another answer here: it"


def reference_differs(how: str, span: Span | None, hint: str | None = None) -> Diagnostic:
    return warning(f"{DIFFERS} {how}", span, hint)


def find_differences(rule: ast.Rule, types: Mapping[str, ArgumentType]) -> Iterator[Diagnostic]:
    filtered = set()
    for written in rule.filters:
        if written.variable in filtered:
            yield reference_differs("keeps only the last filter of a variable", written.span, "srlc applies them all")
        filtered.add(written.variable)
        if any(isinstance(node, ast.Or) for node in ast.walk(written)):
            hint = "srlc makes one rule, over everything that passes either"
            yield reference_differs("makes a separate rule of each alternative in a filter", written.span, hint)
    for node in ast.walk(rule):
        if isinstance(node, ast.Chain) and _swallows_a_number(node):
            hint = "srlc follows the usual order of operations; brackets make both agree"
            yield reference_differs("merges neighbouring numbers into one coefficient", node.span, hint)
        elif isinstance(node, ast.TermTest) and node.operator != "%" and _compares_id_with_constant(node, types):
            yield reference_differs("never finds an integer ID equal to a constant", node.span)
        elif isinstance(node, Constant) and re.search(r"\\[ntr]", node.text):
            yield reference_differs("takes the letter after this escaped backslash for another escape", node.span)


def _compares_id_with_constant(test: ast.TermTest, types: Mapping[str, ArgumentType]) -> bool:
    variables = [term for term in (test.left, test.right) if isinstance(term, Variable)]
    return len(variables) == 1 and types.get(variables[0].name) is ArgumentType.INT_ID


def _has_atom(node: ast.Node) -> bool:
    return any(isinstance(part, ast.Atom | ast.TermTest) for part in ast.walk(node))


def _swallows_a_number(chain: ast.Chain) -> bool:
    """The reference lets a coefficient run on as far as there are numbers, whatever the operators between them."""
    if not _has_atom(chain):
        return False
    if isinstance(chain, ast.Product):  # `T / 2 * 4`
        after_atom = list(itertools.dropwhile(lambda step: not _has_atom(step[1]), chain.steps("*")))[1:]
        return len(after_atom) > 1 and after_atom[0][0] == "/"
    for (sign, left), (_, right) in itertools.pairwise(chain.steps("+")):
        ends_in_number = not _has_atom(left.operands[-1] if isinstance(left, ast.Product) else left)
        starts_with_number = not _has_atom(right.operands[0] if isinstance(right, ast.Product) else right)
        if ends_in_number and starts_with_number and (_has_atom(left) or _has_atom(right) or sign == "-"):
            return True  # `T / 2 + 0.1`, `1 - 0.5 * T`, `T - 0.5 + 0.25`
    return False
