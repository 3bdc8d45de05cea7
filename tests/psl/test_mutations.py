"""Damaged models and configs give a result or a diagnostic, and nothing else."""

import json
import random
import re

import pytest
from support import Recorder

import srlc

RULES = """\
w[Y] = 0.5: R(X, Y) & !A(Y) & X != Y -> T(X) | T(Y) ^2  # a comment
2: 2 T(X) - U(X, +Y) / @Max[1, |Y|] >= 0.5 * A(X) {Y: A(Y) | !R(X, Y) & Y % 'b'}
U(X, +Y) = 1 .
λ: ~T(X) ^2
values w {
    'a': 2.5
}
"""
DATA = {
    "A": [("a", 0.5), ("b", 0.25)],
    "R": [("a", "b"), ("b", "a")],
    "T_targets": ["a", "b"],
    "U_targets": [("a", "a"), ("a", "b"), ("b", "b")],
}
CONFIG = json.dumps(
    {
        "rules": ["1: A(X) & X % '2' -> T(X) ^2", "T(+X) <= 1 ."],
        "options": {"runtime.db.intids": True, "inference.relax": True, "inference.relax.multiplier": 2},
        "predicates": {
            "A/1": {"observations": {"all": [[1, 0.5]], "infer": [[2]]}, "types": ["UniqueIntID"]},
            "T": {"arity": 1, "targets": [[1], [2]], "truth": [[1, 1]], "evaluations": ["DiscreteEvaluator"]},
        },
        "infer": {"rules": ["1: !T(X)"], "options": {"pam.throw": False}},
    }
)
ODD = [
    "0",
    "-1",
    "1e308",
    "1e999",
    "null",
    "[]",
    "{}",
    '""',
    "\\",
    "'",
    "\0",
    "é",
    "\n",
    "true",
    "/*",
    "+X",
    "|X|",
    "²",
]


def mutate(text, rng):
    pieces = re.findall(r'"[\w./]*"|\w+|\s+|.', text)
    for _ in range(rng.choice([1, 1, 2, 3])):
        place = rng.randrange(len(pieces))
        other = rng.choice(rng.choice([pieces, pieces, ODD]))
        pieces[place : place + 1] = rng.choice([[], [other], [other], [other, pieces[place]]])
    return "".join(pieces)


def outcome(text, language):
    try:
        program = srlc.parse(text, language).compile(DATA if language == "psl" else None, monitor=Recorder(), threads=1)
        return program.infer().status
    except srlc.SrlcError as failure:
        assert str(failure).startswith("error: ")
        return "diagnostic"


@pytest.mark.parametrize(("text", "language"), [(RULES, "psl"), (CONFIG, "json")], ids=["rules", "config"])
def test_mutations(text, language):
    assert outcome(text, language) == "optimal"
    outcomes = {outcome(mutate(text, random.Random(seed)), language) for seed in range(300)}
    assert {"optimal", "diagnostic"} <= outcomes <= {"optimal", "diagnostic", "infeasible"}
