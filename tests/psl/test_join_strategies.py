"""Folded families and divided joins give what a plain join for each rule gives."""

import itertools
import re

import numpy as np
import pandas as pd
import pytest
from oracles.programs import CONSTANTS, as_config, random_program
from support import compile_model

import srlc
from srlc.compiler.joins import planner
from srlc.compiler.psl import families, ground_logic


def outcome(model, data=None):
    try:
        program, warnings = compile_model(model, data)
    except srlc.InputError as failure:
        return "neither observed nor a target" in str(failure)
    return sorted(program.show("ground")), re.sub(r"such as .*", "", warnings.text)


@pytest.mark.parametrize("seed", range(25))
def test_a_family_grounds_as_its_rules_do(seed, monkeypatch):
    config = as_config(*random_program(seed))
    config["rules"] = [
        re.sub(r"\bY\b", f"'{one}'", re.sub(r"\bZ\b", f"'{other}'", rule))
        for rule in config["rules"]
        if "->" in rule and re.search(r"\bX\b", rule)
        for one, other in itertools.product([*CONSTANTS[:2], "unseen"], CONSTANTS[1:3])
    ] + ["1: !T(X)"]
    plain = outcome(config)
    monkeypatch.setattr(families, "SMALLEST_FAMILY", 2)
    assert outcome(config) == plain


def test_atoms_looked_up_ahead_are_those_that_the_join_finds(monkeypatch):
    rng = np.random.default_rng(0)
    knows = pd.DataFrame(rng.integers(12, size=(90, 2))).drop_duplicates()
    listed = pd.concat([knows, knows.rename(columns={0: 1, 1: 0})]).drop_duplicates()
    data = {"K": knows, "T": listed[::2].assign(value=0.5), "T_targets": listed[1::2], "C": knows[::3]}
    model = "1: K(A, B) & K(B, C) & K(A, C) & !T(B, A) & !C(B, C) -> T(A, C)"
    plain = outcome(model, data)
    monkeypatch.setattr(ground_logic, "PAIRED_ROWS", 0)
    assert outcome(model, data) == plain and plain[0]
    assert "LEFT JOIN" not in "".join(compile_model(model, data)[0].show("sql"))


def test_many_rules_take_one_join():
    rules = "\n".join(f"{word + 1}: Has(A, '{word}') -> T(A, '{word % 3}')" for word in range(30))
    targets = pd.DataFrame(itertools.product(range(5), range(3)))
    program, _ = compile_model(rules, {"Has": pd.DataFrame([(0, 7), (4, 29)]), "T_targets": targets})
    assert sum("SELECT" in line for line in program.show("sql")) == 1
    assert [rule["line"] for rule in program.summary()["rules"] if rule["potentials"]] == [8, 30]


@pytest.mark.parametrize("body", ["L(A, B) & L(B, C) & L(C, A)", "L(A, B) & L(B, C) & L(C, D) & L(D, A) & (A != C)"])
def test_a_join_around_hubs_is_divided_and_loses_nothing(body, monkeypatch):
    rng, fans = np.random.default_rng(0), np.arange(2, 400)
    ends = np.r_[fans * 0, fans[:200] + 400, rng.integers(600, size=500)]
    other = np.r_[fans, fans[:200] * 0, rng.integers(600, size=500)]
    data = {"L": pd.DataFrame({"a": ends, "b": other}).drop_duplicates(), "T_targets": pd.DataFrame(range(610))}
    model, counts, divide = f"1: {body} & T(A) -> T(C)", [], planner.Planner.divide
    monkeypatch.setattr(planner, "WASTEFUL", np.inf)
    whole = outcome(model, data)
    monkeypatch.setattr(planner, "WASTEFUL", 1)
    monkeypatch.setattr(planner.Planner, "divide", lambda *given: counts.append(parts := divide(*given)) or parts)
    assert outcome(model, data) == whole and whole[0]
    assert max(map(len, counts)) > 1


def test_only_the_first_rules_without_groundings_get_a_cause():
    rules = "\n".join(f"1: Has(A, 'w{word}') -> T(A)" for word in range(60))
    _, warnings = compile_model(rules, {"Has": [("a", "w0")], "T_targets": ["a"]})
    assert (warnings.text.count("has no groundings"), warnings.text.count("no listed atom matches")) == (59, 50)
