"""What the language accepts, and what it refuses without any data."""

import random
import subprocess
import sys

import pytest

import srlc

TOUR = """target male(u)
true: w0                       # a comment
likes(u, m) ∧ action(m): w_1   // another
likes(u, m) and not drama(m): w₂ = -0.03
occupation(u) = doctor: 0.4
occupation(u) ≠ 'film critic' & ~(occupation(u) = none): w1
occupation(u, o): w3[o]
real stars(user, movie)
likes(u, m) & stars(u, m) ≥ 3.5 & m != 'm1': w4
log(likes(u, m) & ¬horror(m)): w5
mean(action(m) | likes(u, m)): w6
hidden H(m)
likes(u, m) & H(m): 1
predicate likes(user, movie)
target group(u) in {young, 'not so', 3}
predicate group(user)
candidates likes(u, m)
max(u) & target(u): w7
"""


def test_every_form_prints_and_parses_again():
    lines = list(srlc.parse(TOUR, "rlr").show("rules"))
    assert lines[2:6] == [
        "    likes(u, m) & action(m): w1",
        "    likes(u, m) & !drama(m): w2",
        "    occupation(u) = doctor: 0.4",
        "    occupation(u) != 'film critic' & occupation(u) != none: w1",
    ]
    again = srlc.parse("\n".join(["real stars(a, b)", "hidden H(m)", *lines]), "rlr")
    assert list(again.show("rules")) == lines


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("!likes(u, m): w", r"(?s)nothing binds the variable `m` of a negated atom.*`movie\(m\)`"),
        ("likes(u, movie) & action(moive): w", r"(?s)does not connect to the target.*did you mean `movie`"),
        ("p(u) & q(v) & u != v: w", "does not connect"),
        ("hidden H(u)\nH(u): 1", "only memorise the labels"),
        ("true: w[u]", "only memorise the labels"),
        ("male(u): w", "label being predicted"),
        ("hidden H(m)\nlog(likes(u, m) & H(m)): w", "can only multiply a count"),
        ("hidden H(m)\nH(m): w", "nothing binds the variable `m`"),
        ("real age(user)\n!age(u): w", "cannot be negated"),
        ("age(u) > 3: w", "is not real"),
        ("real age(user)\nage(u) = old: w", "expected a number"),
        ("likes(u, m) & favourite(u) = m: w", "is a variable of this formula"),
        ("likes(u, m): w[k]", "nothing binds the variable `k`"),
        ("likes(u, m) & likes(m): w", "1 argument here"),
        ("likes(u, m)", "end the formula with a weight"),
        ("0.5: likes(u, m)", "weight follows the formula"),
        ("mean(likes(u, m)): w", "needs a condition"),
        ("lg(likes(u, m)): w", "did you mean `log`"),
        ("hiden H(m)", "did you mean `hidden`"),
        ("p(u): w = 1\nq(u): w = 2", "another value"),
        ("p(u): w\ntarget b(u)\np(u): w", "belongs to the target `male`"),
        ("target g(u) in {a, b}\np(u): 2", "changes nothing"),
        ("candidates male(u)", "cannot depend on labels"),
        ("job(u, j): w[j]\nvalues w { 'a', 'b': 1 }", "have 2 constants, but its formula needs 1"),
        ("job(u, j): w[j]\nvalues v { 'a': 1 }", "no formula uses `v`"),
        ("job(u, j): w[j]\nvalues w { 'a': 1", "never closed"),
        ("target g(u) in {a, b}\ntrue: w\nvalues w { 'a': 1 }", "one row for each class"),
    ],
)
def test_faults_are_named(lines, message):
    with pytest.raises(srlc.InputError, match=message):
        srlc.parse(f"target male(u)\n{lines}", "rlr")


def test_all_faults_come_at_once_with_their_lines():
    with pytest.raises(srlc.InputError) as failure:
        srlc.parse("target y(u)\n!r(u, m): w\np(u): w2\np(v): w3", "rlr")
    assert [diagnostic.where.line for diagnostic in failure.value.diagnostics] == [2, 4]


def test_mutated_models_give_a_model_or_a_diagnostic():
    rng, refused = random.Random(0), 0
    for _ in range(400):
        at = rng.randrange(len(TOUR))
        text = TOUR[:at] + rng.choice(["", *"(),:=!|[]{}'\n 1u", " true ", "H(m)"]) + TOUR[at + rng.randrange(4) :]
        try:
            str(srlc.parse(text, "rlr"))
        except srlc.InputError:
            refused += 1
    assert 100 < refused < 400


def test_small_runs_import_nothing_heavy(tmp_path):
    path = srlc.copy_example("poster", tmp_path / "p")
    script = f"""
import sys, srlc
model = srlc.load({str(path)!r})
assert "numpy" not in sys.modules
model.compile({str(path.parent / "data")!r}).infer()
assert not {{"sklearn", "numba", "scipy.optimize"}} & set(sys.modules)"""
    subprocess.run([sys.executable, "-c", script], check=True)
