"""The atoms that structure search may use, from the declared types and the values in the facts."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from srlc.compiler.facts.rows import distinct_rows, first_repeat
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Facts, Table
from srlc.compiler.rlr.formulas import NOWHERE, Literal, Signature, Target, variable
from srlc.grammar.diagnostics import error
from srlc.grammar.syntax import Constant

MAX_GUESSED_CATEGORIES = 50
QUANTILES = (0.25, 0.5, 0.75)


@dataclass(frozen=True)
class Template:
    """A literal, and the types of its variables, in order."""

    literal: Literal
    types: tuple[str, ...]

    def on(self, *names: str) -> Literal:
        return self.literal.rename(dict(zip(self.literal.variables, map(variable, names), strict=True)))


@dataclass(frozen=True)
class Vocabulary:
    own: Mapping[str, str]  # the type of each of the target's variables
    unary: tuple[Template, ...]
    relational: tuple[Template, ...]
    label: str | None = None  # the target's key, which may describe other entities only
    identities: frozenset[str] = frozenset()  # relations such as `sameperson`, which lead nowhere new


def read_vocabulary(target: Target, signatures: Mapping[str, Signature], facts: Facts) -> Vocabulary:
    own = _target_types(target, signatures)
    uses = Counter([*own.values(), *(kind for signature in signatures.values() for kind in signature.types)])
    templates: list[Template] = []
    identities = set()
    for key, signature in signatures.items():
        if key != target.key:
            table = facts.table(key, Role.OBSERVED)
            signature = replace(signature, categories=signature.categories or _guess_category(signature, table, uses))
            templates += _templates(signature, table, facts, facts.predicates[key].real)
            if signature.types == signature.types[:1] * 2 and np.array_equal(*table.arguments):
                identities.add(key)
    if not templates:
        hint = "declare what it may use, as in `predicate likes(user, movie)`"
        raise error("structure search has no predicates to work with", target.span, hint)
    if len(own) == 1:
        types = (*own.values(), *["class"] * bool(target.classes))
        signature = Signature(target.name, types, frozenset(range(1, len(types))))
        templates += _templates(signature, facts.table(target.key, Role.OBSERVED), facts, real=False)
    unary, relational = (tuple(t for t in templates if (len(t.types) == 1) == wanted) for wanted in (True, False))
    return Vocabulary(own, unary, relational, target.key, frozenset(identities))


def _target_types(target: Target, signatures: Mapping[str, Signature]) -> dict[str, str]:
    """From its declaration, or else its formulas, or else the one type that starts with the variable's name."""
    if target.key in signatures:
        return dict(zip(target.variables, signatures[target.key].types, strict=False))
    literals = [lit for formula in target.formulas for lit in formula.feature.literals if lit.key in signatures]
    known = {kind for signature in signatures.values() for kind in signature.types}
    types = {}
    for name in target.variables:
        used = {signatures[lit.key].types[at] for lit in literals for at, t in enumerate(lit.terms) if str(t) == name}
        found = used or known & {name} or {kind for kind in known if kind.startswith(name)}
        if len(found) != 1:
            hint = f"declare the target and what it may use, as in `predicate {target.name}(user)`, one a line"
            raise error(f"structure search needs the type of `{name}`", target.span, hint)
        types[name] = found.pop()
    return types


def _guess_category(signature: Signature, table: Table, uses: Mapping[str, int]) -> frozenset[int]:
    """The last argument is a category if nothing else has its type, and the others settle which of a few it is."""
    last = len(signature.types) - 1
    if not last or uses[signature.types[last]] > 1 or len(np.unique(table.arguments[last])) > MAX_GUESSED_CATEGORIES:
        return frozenset()
    return frozenset([] if first_repeat(table.arguments[:last, table.values != 0]) else [last])


def _templates(signature: Signature, table: Table, facts: Facts, real: bool) -> Iterator[Template]:
    places = sorted(signature.categories)
    types = tuple(kind for place, kind in enumerate(signature.types) if place not in places)
    if not types or not len(table):
        return
    for texts in sorted(tuple(facts.constants.decode(codes)) for codes in distinct_rows(table.arguments[places]).T):
        constants = {place: Constant(text, span=NOWHERE) for place, text in zip(places, texts, strict=True)}
        terms = tuple(constants.get(place) or variable(f"x{place}") for place in range(len(signature.types)))
        literal = Literal(signature.name, terms, category=len(terms) - 1 in places)
        forms = [literal]
        if real:
            cuts = np.unique(np.quantile(table.values, QUANTILES, method="lower")).tolist()
            forms += [replace(literal, comparison=test) for test in itertools.product([">=", "<"], cuts)]
        elif len(terms) == 1:
            forms.append(replace(literal, negated=True))
        yield from (Template(form, types) for form in forms)
