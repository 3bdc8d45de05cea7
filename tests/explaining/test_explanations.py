"""PSL forces balance, and RLR shares add up."""

import json
import math

import pytest
from click.testing import CliRunner
from oracles.programs import as_config, random_program
from support import compile_model

import srlc
from srlc.cli import app
from srlc.naming import split_atom
from srlc.runtime.admm import Solver


@pytest.mark.parametrize("seed", range(40))
def test_the_forces_on_every_target_balance(seed):
    result = compile_model(as_config(*random_program(seed)) | {"options": {"pam.throw": False}})[0].infer()
    for _ in range(2):
        if result.problem:
            return
        for key in result:
            for *arguments, value in result.rows(key):
                found = result.explain((key, *arguments), top=2)
                forces = [force.force for force in found.forces]
                assert found.value == value
                assert sum(forces) + found.rest + found.bound == pytest.approx(0, abs=1e-4)
                assert forces == sorted(forces, key=abs, reverse=True)
                assert found.bound == 0 or value == pytest.approx(float(found.bound < 0), abs=1e-6)
        result = result.what_if({"R(a, B)": 0.4, "T(9)": 0.5})


def test_forces_are_the_derivatives_of_the_rules_costs():
    rules = "2: Hint(X) -> T(X) ^2\n0.5: !T(X)\nT(+X) <= 0.25 . {X: Capped(X)}"
    data = {"Hint": [("a", 0.8), ("b", 0)], "Capped": ["a"], "T_targets": ["a", "b"]}
    program = compile_model(rules, data)[0]
    assert [(round(f.force, 6), f.line, f.weight, f.text) for f in program.explain("T(a)").forces] == [
        (2.2, 1, 2, "Hint('a')[0.8] -> T('a')[0.25] ^2"),
        (-1.7, 3, None, "T(+X)[0.25] <= 0.25 . {X: Capped(X)}"),
        (-0.5, 2, 0.5, "!T('a')[0.25]"),
    ]
    assert program.explain("Hint(a)").observed


def test_a_bound_takes_up_what_the_rules_leave():
    found = compile_model("3: 2 * Hint(X) <= T(X)", {"Hint": ["a"], "T_targets": ["a"]})[0].explain("T(a)")
    assert (found.value, found.forces[0].force, found.bound) == pytest.approx((1, 3, -3))
    assert "no value is above 1" in str(found)


def test_depth_follows_inferred_atoms_back_to_evidence():
    data = {"Next": [("a", "b"), ("b", "c"), ("c", "d")], "T": [("a", 1)], "T_targets": ["b", "c", "d"]}
    program = compile_model("5: Next(X, Y) & T(X) -> T(Y) ^2\n1: !T(X) ^2", data)[0]
    (middle,) = program.explain("T(d)", depth=9).causes
    (first,) = middle.causes
    assert (middle.atom, first.atom, first.causes) == ("T('c')", "T('b')", ())
    assert "T('a')[1]" in first.forces[0].text
    assert program.explain("T(d)", depth=2).causes[0].causes == ()


def test_an_unknown_atom_gets_the_nearest_matches():
    program = compile_model("1: !T(X, Y)", {"T_targets": [("carol", "x"), ("alice", "y"), ("alice", "x")]})[0]
    with pytest.raises(srlc.InputError, match=r"the nearest are `T\('alice', 'x'\)`"):
        program.explain("T(Alise, x)")


def test_atoms_are_read_with_or_without_quotes():
    assert split_atom(r""" P( new york , 'a, \'b\')', "it's",7) """) == ("P", ["new york", "a, 'b')", "it's", "7"])
    for text in ("P", "P()", "P(a,)", "P('a)", "P(a) & Q(b)", 7):
        with pytest.raises(srlc.InputError, match="cannot read"):
            split_atom(text)


def test_the_command_line_explains_a_stored_solution_without_solving(tmp_path, monkeypatch):
    model, stored = srlc.copy_example("karate", tmp_path / "karate"), str(tmp_path / "karate.srlc")
    run = CliRunner().invoke
    assert run(app, ["compile", str(model), "-d", str(model.parent / "data"), "-o", stored, "--solve"]).exit_code == 0
    expected = srlc.load(model).compile(model.parent / "data").explain("Side(8, officer)")
    monkeypatch.delattr(Solver, "solve")
    printed = json.loads(run(app, ["explain", stored, "Side(8, officer)", "--json"]).stdout)
    assert (printed["value"], printed["forces"][0]["text"]) == (expected.value, expected.forces[0].text)
    assert run(app, ["explain", stored, "Side(80, officer)"]).exit_code == 2


MOVIES = {
    "likes": [("u1", "m1"), ("u1", "m2"), ("u2", "m2"), ("u2", "m3"), ("u3", "m1"), ("u3", "m2"), ("u3", "m3")],
    "action": [("m1", 1), ("m2", 0.5)],
    "job": [("u1", "cook"), ("u2", "pilot"), ("u3", "cook")],
}
FORMULAS = """
true: w0
likes(u, m) & action(m): w1
log(likes(u, m) & !action(m)): w2
mean(action(m) | likes(u, m)): w3
job(u, j): w4[j]
"""


def fitted(text, data):
    return srlc.parse(text, "rlr").compile(data).learn(l2=0.5).compile(data)


def test_rlr_shares_add_up_to_the_log_odds_and_list_what_was_counted():
    text = f"target male(u)\n{FORMULAS}likes(u, m) & likes(v, m) & male(v): w5"
    program = fitted(text, MOVIES | {"male": [("u1", 1), ("u2", 0)]})
    found, ((_, chance),) = program.explain("male(u3)"), program.infer().rows("male")
    assert found.value == pytest.approx(chance)
    assert sum(share.share for share in found.shares) == pytest.approx(math.log(chance / (1 - chance)))
    by_line = {share.line: share for share in found.shares}
    assert [(fact.text, fact.value) for fact in by_line[4].facts] == [
        ("likes('u3', 'm1') & action('m1')", 1),
        ("likes('u3', 'm2') & action('m2')", 0.5),
    ]
    assert by_line[4].share == pytest.approx(1.5 * program.model.weights["w1"])
    for line in (4, 7, 8):
        assert sum(fact.value * fact.weight for fact in by_line[line].facts) == pytest.approx(by_line[line].share)
    assert "male('u1')" not in str(program.explain("male(u1)")).partition("\n")[2]
    with pytest.raises(srlc.InputError, match="the nearest are"):
        program.explain("male(u33)")


def test_a_class_is_explained_against_its_best_rival():
    program = fitted(
        f"target age(u) in {{young, middle, old}}\n{FORMULAS}", MOVIES | {"age": [("u1", "young"), ("u2", "old")]}
    )
    chances = {f"age('u3', '{label}')": chance for _, label, chance in program.infer().rows("age")}
    assert program.explain("age(u3)").atom == max(chances, key=chances.get)
    for atom, chance in chances.items():
        found = program.explain(atom)
        assert sum(share.share for share in found.shares) == pytest.approx(math.log(chance / chances[found.rival]))
