"""A grounder that tries every substitution. It shares no code with srlc, and never sees a rule's text.

An atom is `(predicate, terms)`. A term is a variable `"X"`, a summation variable `"+X"` or a constant `"'a'"`.
A potential is `(kind, weight, {target: coefficient}, constant)`.
"""

import itertools
from collections import defaultdict
from dataclasses import dataclass, field


class Rejected(Exception):
    pass


@dataclass
class World:
    constants: list
    observed: dict  # (predicate, arguments) -> value
    targets: list  # of (predicate, arguments)
    open: set

    def listed(self, atom):
        return atom in self.observed or atom in self.targets


def show(atom):
    return f"{atom[0]}({', '.join(atom[1])})"


def value_of(term, binding):
    return term.strip("'") if term[0] == "'" else binding[term.lstrip("+")]


def ground(atom, binding):
    return atom[0], tuple(value_of(term, binding) for term in atom[1])


def passes(test, binding):
    left, operator, right = value_of(test[0], binding), test[1], value_of(test[2], binding)
    return {"==": left == right, "!=": left != right, "%": left < right}[operator]


def substitutions(names, world):
    names = sorted(set(names))
    return (dict(zip(names, values, strict=True)) for values in itertools.product(world.constants, repeat=len(names)))


def dressed(expression, weight, squared):
    return f"{expression} ." if weight is None else f"{weight}: {expression}{' ^2' if squared else ''}"


def kind_of(weight, squared):
    return "AT_MOST" if weight is None else "SQUARED" if squared else "LINEAR"


@dataclass
class Logical:
    weight: float | None
    squared: bool
    body: list  # of (is positive, atom)
    head: list
    tests: list = field(default_factory=list)

    def __str__(self):
        body, head = ([("" if sign else "!") + show(atom) for sign, atom in side] for side in (self.body, self.head))
        body += [f"({' '.join(test)})" for test in self.tests]
        return dressed(f"{' & '.join(body)} -> {' | '.join(head)}", self.weight, self.squared)

    def potentials(self, world):
        literals = {*self.body, *((not sign, atom) for sign, atom in self.head)}
        for binding in substitutions((t for _, atom in literals for t in atom[1] if t[0] != "'"), world):
            positive, negative = (
                [ground(a, binding) for sign, a in literals if sign == side] for side in (True, False)
            )
            if not all(map(world.listed, positive)) or not all(passes(test, binding) for test in self.tests):
                continue
            if any(world.observed.get(a) == 0 for a in positive) or any(world.observed.get(a) == 1 for a in negative):
                continue
            if any(atom[0] in world.open and not world.listed(atom) for atom in negative):
                raise Rejected
            if set(positive) & set(negative) & set(world.targets):
                continue
            terms, constant = defaultdict(float), 1.0 - len(positive)
            for sign, atom in [*((1, atom) for atom in positive), *((-1, atom) for atom in negative)]:
                if atom in world.targets:
                    terms[atom] += sign
                else:
                    constant += sign * world.observed.get(atom, 0)
            if terms:
                yield kind_of(self.weight, self.squared), self.weight, dict(terms), constant


@dataclass
class Arithmetic:
    weight: float | None
    squared: bool
    terms: list  # of (coefficient, atom, whether to divide by the guarded count of its sum)
    relation: str
    bound: float
    filters: dict = field(default_factory=dict)  # variable -> alternatives, each a list of (is positive, atom or test)

    def __str__(self):
        def term(coefficient, atom, averaged):
            return f"{coefficient} * {show(atom)}" + (f" / @Max[1, |{self.summed(atom)[0]}|]" if averaged else "")

        def literal(sign, part):
            return ("" if sign else "!") + (f"({' '.join(part)})" if len(part) == 3 else show(part))

        left = " + ".join(f"({term(*parts)})" for parts in self.terms)
        filters = (
            f" {{{name}: {' | '.join(' & '.join(literal(*part) for part in option) for option in options)}}}"
            for name, options in self.filters.items()
        )
        return dressed(f"{left} {self.relation} {self.bound}", self.weight, self.squared) + "".join(filters)

    @staticmethod
    def summed(atom):
        return [term[1:] for term in atom[1] if term[0] == "+"]

    def summands(self, atom, binding, world):
        """The ground atoms of a sum, or None if it has no listed match."""
        names = self.summed(atom)
        if not any(world.listed(ground(atom, binding | inner)) for inner in substitutions(names, world)):
            return None
        similar = [
            arguments
            for predicate, arguments in (*world.observed, *world.targets)
            if predicate == atom[0]
            and all(t[0] != "'" or t.strip("'") == a for t, a in zip(atom[1], arguments, strict=True))
        ]
        found = []
        for inner in substitutions(names, world):
            full = binding | inner
            is_candidate = all(inner[name] in {row[atom[1].index(f"+{name}")] for row in similar} for name in names)
            is_kept = atom[0] not in world.open or world.listed(ground(atom, full))
            if is_candidate and is_kept and all(self.allows(name, full, world) for name in names):
                found.append(ground(atom, full))
        return found

    def allows(self, name, binding, world):
        def holds(part):
            return passes(part, binding) if len(part) == 3 else world.observed.get(ground(part, binding), 0) > 0

        return any(all(holds(part) == sign for sign, part in option) for option in self.filters.get(name, [[]]))

    def potentials(self, world):
        for binding in substitutions((t for _, atom, _ in self.terms for t in atom[1] if t[0] not in "'+"), world):
            sums = [self.summands(atom, binding, world) for _, atom, _ in self.terms]
            if None in sums:
                continue
            terms, constant = defaultdict(float), -self.bound
            for (coefficient, _, averaged), atoms in zip(self.terms, sums, strict=True):
                scale = coefficient / max(1, len(atoms)) if averaged else coefficient
                for atom in atoms:
                    if atom in world.targets:
                        terms[atom] += scale
                    else:
                        constant += scale * world.observed.get(atom, 0)
            if not terms:
                continue
            if self.weight is None and self.relation == "=":
                yield "EQUAL", None, dict(terms), constant
                continue
            for sign in {"<=": [1], ">=": [-1], "=": [1, -1]}[self.relation]:
                signed = {atom: sign * coefficient for atom, coefficient in terms.items()}
                yield kind_of(self.weight, self.squared), self.weight, signed, sign * constant
