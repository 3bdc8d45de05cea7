"""Resolving names: each atom gets its predicate, each variable its type, and each constant its stored spelling."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable, Mapping

from srlc.compiler.facts.schema import ArgumentType, Predicate, predicate_key
from srlc.compiler.joins.query import Term, Test
from srlc.grammar import psl_ast as ast
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, plural
from srlc.grammar.syntax import Constant, Variable


def implied_predicates(rules: Iterable[ast.Rule]) -> dict[str, Predicate]:
    """A rules file declares nothing: each predicate is as its first use shows it."""
    predicates: dict[str, Predicate] = {}
    for rule in rules:
        for atom in ast.walk(rule):
            if isinstance(atom, ast.Atom):
                predicate = Predicate.untyped(atom.predicate, len(atom.arguments))
                predicates.setdefault(predicate.key, predicate)
    return predicates


class Scope:
    """The names of one rule. Faults are added to `errors`."""

    def __init__(self, rule: ast.Rule, predicates: Mapping[str, Predicate]) -> None:
        self.errors: list[Diagnostic] = []
        self.types: dict[str, ArgumentType] = {}
        self._atoms: dict[ast.Atom, ast.Atom] = {}
        for node in ast.walk(rule):
            if isinstance(node, ast.Atom):
                self._atoms[node] = self._resolve(node, predicates)

    def atom(self, atom: ast.Atom) -> ast.Atom:
        """The atom, spelled so that equal atoms compare equal."""
        resolved = self._atoms[atom]
        pairs = zip(atom.arguments, resolved.arguments, strict=True)
        arguments = tuple(dataclasses.replace(known, span=written.span) for written, known in pairs)
        return ast.Atom(resolved.predicate, arguments, span=atom.span)

    def test(self, test: ast.TermTest, holds: bool) -> Test:
        """A constant takes the type of the variable that it is compared with."""
        terms = (test.left, test.right)
        types = [self.types[term.name] for term in terms if isinstance(term, Variable) and term.name in self.types]
        if len(set(types)) > 1:
            self.fail(f"this test compares a {types[0]} with a {types[1]}", test)
        common = types[0] if types else ArgumentType.STRING_ID
        left, right = (self._typed(term, common) for term in terms)
        return Test("<" if test.operator == "%" else "=", left, right, holds != (test.operator == "!="), common.sql)

    def fail(self, message: str, node: ast.Node, hint: str | None = None) -> None:
        self.errors.append(Diagnostic(message, node.span, hint))

    def _resolve(self, atom: ast.Atom, predicates: Mapping[str, Predicate]) -> ast.Atom:
        predicate = predicates.get(predicate_key(atom.predicate))
        if predicate is None:
            hint = did_you_mean(atom.predicate, (known.name for known in predicates.values()))
            usual = f'declare it under "predicates" as "{atom.predicate}/{len(atom.arguments)}"'
            self.fail(f"unknown predicate `{atom.predicate}`", atom, hint or usual)
            return atom
        if predicate.arity != len(atom.arguments):
            message = (
                f"`{predicate.name}` takes {plural(predicate.arity, 'argument')}, but has {len(atom.arguments)} here"
            )
            self.fail(message, atom, "a predicate has the same number of arguments everywhere")
            return atom
        arguments: list[Variable | Constant | ast.Summed] = []
        for term, expected in zip(atom.arguments, predicate.types, strict=True):
            if not isinstance(term, Constant) and self.types.setdefault(term.name, expected) != expected:
                message = (
                    f"variable `{term.name}` is a {expected} here, but a {self.types[term.name]} earlier in the rule"
                )
                self.fail(message, term, "give both arguments the same type")
            arguments.append(term if isinstance(term, ast.Summed) else self._typed(term, expected))
        return ast.Atom(predicate.name, tuple(arguments), span=atom.span)

    def _typed(self, term: Term, expected: ArgumentType) -> Term:
        if isinstance(term, Variable):
            return term
        text = expected.canonical(term.text)
        if text is None:
            self.fail(f"the constant {term} is not a {expected}", term)
        return Constant(term.text if text is None else text, span=term.span)
