"""Seeded random PSL programs, in the terms of the naive grounder."""

import itertools
import random

from oracles.naive import Arithmetic, Logical, World

ARITIES = {"A": 1, "R": 2, "Sure": 2, "T": 1, "U": 2}
CLOSED, OPEN = ["A", "R", "Sure"], ["T", "U"]
CONSTANTS = ["10", "9", "B", "a"]


def random_world(rng):
    world = World(CONSTANTS, {}, [], set(OPEN))
    open_coverage = rng.choice([1, 1, 1, 0.8])
    for predicate, arity in ARITIES.items():
        for arguments in itertools.product(CONSTANTS, repeat=arity):
            if rng.random() > (open_coverage if predicate in OPEN else 0.6):
                continue
            if predicate in OPEN and rng.random() < 0.65:
                world.targets.append((predicate, arguments))
            else:
                world.observed[predicate, arguments] = (
                    1 if predicate == "Sure" else rng.choice([0, 0.25, 0.5, 0.875, 1])
                )
    return world


def random_atom(rng, predicates, variables):
    predicate = rng.choice(predicates)
    terms = (
        rng.choice(variables) if rng.random() < 0.88 else f"'{rng.choice(CONSTANTS)}'"
        for _ in range(ARITIES[predicate])
    )
    return predicate, tuple(terms)


def random_test(rng, variables):
    return rng.choice(variables), rng.choice(["==", "!=", "!=", "%"]), rng.choice([*variables, "'9'", "'Z'"])


def random_weight(rng):
    return None if rng.random() < 0.15 else rng.choice([0.1, 0.5, 1, 3])


def random_logical(rng):
    variables = []
    while not variables:
        positive = [random_atom(rng, list(ARITIES), "XYZ") for _ in range(rng.randint(1, 3))]
        variables = sorted({term for _, terms in positive for term in terms if term[0] != "'"})
    body = [(True, atom) for atom in positive]
    body += [(False, random_atom(rng, list(ARITIES), variables)) for _ in range(rng.random() < 0.3)]
    head = [(rng.random() < 0.75, random_atom(rng, OPEN, variables)) for _ in range(rng.choice([1, 1, 2]))]
    tests = [random_test(rng, variables) for _ in range(rng.random() < 0.4)]
    return Logical(random_weight(rng), rng.random() < 0.5, body, head, tests)


def with_head_flipped(rule):
    """A rule over the same atoms, which the grounder may serve from the same join."""
    (sign, atom), *rest = rule.head
    return Logical(rule.weight, rule.squared, rule.body, [(not sign, atom), *rest], rule.tests)


def random_arithmetic(rng):
    fresh, terms = iter("JKLMNO"), []
    for predicates in [OPEN, *[list(ARITIES)] * rng.randint(0, 2)]:
        predicate, arguments = random_atom(rng, predicates, "XY")
        atom = predicate, tuple(f"+{next(fresh)}" if rng.random() < 0.35 else term for term in arguments)
        terms.append((rng.choice([1, 1, 2, -1, -0.5]), atom, bool(Arithmetic.summed(atom)) and rng.random() < 0.5))
    ordinary = sorted({term for _, atom, _ in terms for term in atom[1] if term[0] not in "'+"})

    def literal(name):
        variables = [name, name, *ordinary]
        return rng.random() < 0.7, random_atom(rng, CLOSED, variables) if rng.random() < 0.75 else random_test(
            rng, variables
        )

    filters = {
        name: [[literal(name) for _ in range(rng.randint(1, 2))] for _ in range(rng.randint(1, 2))]
        for _, atom, _ in terms
        for name in Arithmetic.summed(atom)
        if rng.random() < 0.5
    }
    relation, bound = rng.choice(["<=", ">=", "="]), rng.choice([0, 0.5, 1])
    return Arithmetic(random_weight(rng), rng.random() < 0.5, terms, relation, bound, filters)


def random_program(seed):
    rng = random.Random(seed)
    rules = [rng.choice([random_logical, random_arithmetic])(rng) for _ in range(rng.randint(1, 3))]
    rules += [with_head_flipped(rule) for rule in rules if isinstance(rule, Logical) and rng.random() < 0.4]
    return rules, random_world(rng)


def as_config(rules, world):
    predicates = {}
    for name, arity in ARITIES.items():
        rows = [[*arguments, value] for (predicate, arguments), value in world.observed.items() if predicate == name]
        predicates[f"{name}/{arity}"] = {"observations": rows}
        if name in OPEN:
            targets = [list(arguments) for predicate, arguments in world.targets if predicate == name]
            predicates[f"{name}/{arity}"] |= {"targets": targets, "force-open": True}
    return {"rules": list(map(str, rules)), "predicates": predicates}
