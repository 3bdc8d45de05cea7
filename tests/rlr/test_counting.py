"""Counts against the poster, and against brute force."""

import itertools
import math
import random

import numpy as np
import pandas as pd
import pytest

import srlc
from srlc.compiler.rlr.elimination import Eliminator

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")

ENTITIES = ["0", "1", "a", "b"]
ARITIES = {"p": 1, "q": 1, "r": 2, "s": 2, "t": 3, "x": 2}  # `x` is real


def test_the_posters_feature_table(tmp_path):
    program = srlc.load(srlc.copy_example("poster", tmp_path / "p")).compile(tmp_path / "p" / "data")
    table = program.features()
    assert list(table.columns) == [
        "true",
        "likes(u, m) & action(m)",
        "likes(u, m) & drama(m)",
        "occupation(u) = doctor",
        "male(u)",
    ]
    assert table.loc["u1"].tolist() == [1, 1, 2, 0, False]
    assert table.loc["u2"].tolist() == [1, 2, 0, 1, True]
    assert list(program.show("ground"))[1].split() == ["u1", "1", "1", "2", "0", "false"]


def random_world(rng):
    def value(name):
        return rng.choice([-2, 0, 0.5, 3] if name == "x" else [0, 0.25, 1, 1])

    return {
        name: {atom: value(name) for atom in itertools.product(ENTITIES, repeat=arity) if rng.random() < 0.6}
        for name, arity in ARITIES.items()
    }


def random_literals(rng, own):
    """Each is (name, terms, form), and connects to those before it."""
    bound, literals = list(own), []
    for _ in range(rng.randint(1, 4)):
        name = rng.choice([*ARITIES, "r", "s", "!="])
        if name == "!=":
            literals.append((name, (rng.choice(bound), rng.choice([*bound, "'a'"])), ""))
            continue
        form = rng.choice(["", ">="] if name == "x" else ["", "", "!"])
        choices = [*bound, "'a'"] if form == "!" else [*bound, "m", "n", "k", "'a'"]
        terms = [rng.choice(bound), *rng.choices(choices, k=ARITIES[name] - 1)]
        rng.shuffle(terms)
        bound += [term for term in dict.fromkeys(terms) if term not in bound and term != "'a'"]
        literals.append((name, tuple(terms), form))
    return literals, bound


def text_of(literals):
    return " & ".join(
        " != ".join(terms)
        if name == "!="
        else f"{'!' * (form == '!')}{name}({', '.join(terms)}){' >= 0' * (form == '>=')}"
        for name, terms, form in literals
    )


def products(world, literals, fixed):
    """The product of each grounding in which every literal holds at all."""
    names = sorted({term for _, terms, _ in literals for term in terms} - {"'a'", *fixed})
    for values in itertools.product(ENTITIES, repeat=len(names)):
        binding, product = {**fixed, "'a'": "a", **dict(zip(names, values, strict=True))}, 1.0
        for name, terms, form in literals:
            atom = tuple(binding[term] for term in terms)
            if name == "!=":
                value = float(atom[0] != atom[1])
            elif form:
                value = 1 - world[name].get(atom, 0) if form == "!" else float(world[name].get(atom, -1) >= 0)
            else:
                value = world[name].get(atom, 0)
            if not value and not (name == "x" and not form and atom in world[name]):
                break
            product *= value
        else:
            yield product


def brute_force(world, aggregator, literals, given, fixed):
    found = list(products(world, literals, fixed))
    total = sum(found)
    if aggregator == "mean":
        size = sum(products(world, given, fixed))
        return total / size if size else 0
    return {
        "sum": total,
        "log": math.copysign(math.log1p(abs(total)), total),
        "sqrt": math.copysign(math.sqrt(abs(total)), total),
        "exists": float(any(found)),
        "max": max(found, default=0),
    }[aggregator]


@pytest.mark.parametrize("seed", range(8))
def test_random_formulas_agree_with_brute_force(seed):
    rng = random.Random(seed)
    world, own = random_world(rng), ["u", "v"][: 1 + seed % 2]
    examples = rng.sample(list(itertools.product(ENTITIES, repeat=len(own))), 3 * len(own))
    cases, lines = [], []
    for number in range(40):
        literals, bound = random_literals(rng, own)
        aggregator = rng.choice(["sum", "sum", "log", "sqrt", "exists", "max", "mean"][: 6 + (len(literals) > 1)])
        index = rng.choice(bound[len(own) :]) if len(bound) > len(own) and rng.random() < 0.3 else None
        given = literals[: rng.randint(1, len(literals) - 1)] if aggregator == "mean" else []
        body = text_of(literals[len(given) :]) + (f" | {text_of(given)}" if given else "")
        lines.append(f"{aggregator}({body}): w{number}{f'[{index}]' if index else ''}")
        cases.append((aggregator, literals, given, index))
    tables = {name: [(*atom, value) for atom, value in atoms.items()] for name, atoms in world.items()}
    model = srlc.parse("\n".join([f"target y({', '.join(own)})", "real x(a, b)", *lines]), "rlr")
    task = model.compile({**tables, "y": examples}).task()
    for statements in (None, []):  # as arrays where possible, and all as SQL
        with task.session(statements) as session:
            for line, formula, (aggregator, literals, given, index) in zip(
                lines, task.target.formulas, cases, strict=True
            ):
                counts = session.count(formula.feature, task.labelled.factor)
                keys = task.facts.constants.decode(counts.keys[0]) if index else [None] * len(counts.values)
                found = dict(zip(zip(counts.examples, keys, strict=True), counts.values, strict=True))
                for (row, example), key in itertools.product(enumerate(examples), ENTITIES if index else [None]):
                    fixed = {**dict(zip(own, example, strict=True)), index: key}
                    expected = brute_force(world, aggregator, literals, given, fixed)
                    assert found.get((row, key), 0) == pytest.approx(expected, abs=1e-9), line


def test_chains_need_no_join_and_share_their_parts(monkeypatch):
    """The first formula has 400 million groundings."""
    steps = []
    multiply = Eliminator._multiply
    monkeypatch.setattr(Eliminator, "_join", None)
    monkeypatch.setattr(Eliminator, "_multiply", lambda *given: steps.append(1) or multiply(*given))
    model = """target y(u)
        likes(u, m) & likes(v, m) & old(v) & u != v: w1
        log(likes(u, a) & likes(b, a) & old(b)): w2
        old(v) & !likes(u, v): w3"""
    users = np.arange(20_000)
    likes = pd.DataFrame({"u": users, "m": 0})
    table = srlc.parse(model, "rlr").compile({"likes": likes, "old": likes[["u"]], "y": [(0, 1)]}).features()
    assert table.iloc[-1, :3].tolist() == pytest.approx([19_999, math.log(20_001), 19_999])
    assert len(steps) == 6  # four, none new, and two


def test_a_join_too_large_is_refused_at_its_line():
    model = srlc.parse("target y(u)\nr(u, m) & r(v, m) & r(v, n) & r(u, n): w", "rlr")
    program = model.compile({"r": [(user, 0) for user in range(3000)], "y": [(0, 1)]}, memory="10M")
    with pytest.raises(srlc.InputError, match=r"(?s)too large.*:2:1"):
        program.features()


def test_sql_is_shown_for_each_formula():
    program = srlc.parse("target y(u)\nr(u, m) & p(m): w", "rlr").compile({"r": [(1, 2)], "p": [2], "y": [1]})
    assert "\n".join(program.show("sql")).startswith('-- r(u, m) & p(m): w\nCREATE TABLE "step 1" AS\nSELECT')
