"""Sequences of changes against compiling the changed program afresh."""

import copy
import random

import numpy as np
import pytest
from oracles.programs import ARITIES, CLOSED, CONSTANTS, OPEN, as_config, random_program
from support import compile_model, values_of

import srlc
from srlc.compiler.psl import lookup
from srlc.runtime.incremental import settling

SMOKERS = """
spread = 3: Knows(A, B) & Smokes(A) -> Smokes(B) ^2
1: !Smokes(A) ^2
"""
FRIENDS = {"Knows": [("ann", "bob"), ("bob", "cat")], "Smokes": [("ann", 1.0)], "Smokes_targets": ["bob", "cat"]}


@pytest.fixture
def smokers():
    return compile_model(SMOKERS, FRIENDS)[0].infer()


def random_change(rng, rules, world):
    """The arguments of `what_if`, after making the same change to the oracle's rules and world."""
    observe, targets, weights = {}, [], {}
    drawn = (rng.choice(CLOSED + OPEN) for _ in range(rng.randint(1, 3)))
    constants = CONSTANTS + ["new"] * (rng.random() < 0.2)
    for atom in dict.fromkeys((name, tuple(rng.choices(constants, k=ARITIES[name]))) for name in drawn):
        world.observed.pop(atom, None)
        world.targets = [other for other in world.targets if other != atom]
        if atom[0] in OPEN and rng.random() < 0.4:
            world.targets.append(atom)
            targets.append((atom[0], *atom[1]))
        else:
            world.observed[atom] = observe[atom[0], *atom[1]] = rng.choice([0, 0.3, 0.6, 1])
    if (rule := rng.choice(rules)).weight is not None and rng.random() < 0.25:
        rule.weight = weights[str(srlc.parse(str(rule)).inference.rule_set.rules[0].syntax.expression)] = rng.random()
    return {"observe": observe, "targets": targets, "weights": weights}


@pytest.mark.parametrize("seed", range(36))
def test_any_sequence_of_changes_reaches_the_objective_of_a_fresh_compile(seed, monkeypatch):
    if seed % 2:  # grow neighbourhoods, as in a large program
        for name, limit in {"SMALL": 0, "_WHOLE_COMPONENT": 0, "_FIRST_REGION": 0, "_LARGEST_REGION": 1}.items():
            monkeypatch.setattr(settling, name, limit)
    rng, (rules, world) = random.Random(seed), random_program(seed)
    options = {"options": {"pam.throw": False, "inference.relax": seed % 7 == 0}}
    program, warnings = compile_model(as_config(rules, world) | options)
    if "repeats the one" in warnings.text:
        return
    result = program.infer()
    for _ in range(3):
        result = result.what_if(**random_change(rng, rules, world))
        fresh = compile_model(as_config(rules, world) | options)[0].infer()
        assert result.status == fresh.status
        assert len(result.program.ground.field) == len(fresh.program.ground.field)
        if fresh.status == "optimal":
            assert result.objective == pytest.approx(fresh.objective, rel=2e-4, abs=1e-5)
            assert values_of(result).keys() == values_of(fresh).keys()
            assert result.violation <= 1e-5


def labels(power, nodes=6000):
    rng = np.random.default_rng(power)
    links = np.unique(
        np.column_stack([np.arange(nodes), (np.arange(nodes) + rng.integers(1, 9, nodes)) % nodes]), axis=0
    )
    links = np.vstack([links, np.column_stack([np.arange(nodes), (np.arange(nodes) + 10) % nodes])])
    known = rng.random(nodes) < 0.4
    classes = rng.integers(3, size=nodes)
    rules = f"""
        w[C] = 1: Link(A, B) & Label(A, C) -> Label(B, C) ^{power}
        0.7: Link(B, A) & Label(A, C) -> Label(B, C) ^{power}
        0.05: !Label(A, C) ^2
        Label(A, +C) = 1 .
        values w {{ '1': 1.3 }}
    """
    return rules, {
        "Link": {(*link,): 1.0 for link in links.tolist()},
        "Label": {(n, c): float(classes[n] == c) for n in np.flatnonzero(known).tolist() for c in range(3)},
        "Label_targets": [(n, c) for n in np.flatnonzero(~known).tolist() for c in range(3)],
    }


def compiled(rules, data):
    tables = {
        name: [(*atom, v) for atom, v in rows.items()] if isinstance(rows, dict) else rows
        for name, rows in data.items()
    }
    return compile_model(rules, tables)[0]


@pytest.mark.parametrize("power", [1, 2])
def test_a_large_component_is_solved_only_near_a_change_and_the_gap_is_a_true_bound(power):
    rules, data = labels(power)
    result, rng = compiled(rules, data).infer(tolerance=1e-5), random.Random(0)
    for _ in range(4):
        link, label = rng.choice(list(data["Link"])), rng.choice(list(data["Label"]))
        pinned = data["Label_targets"].pop(rng.randrange(len(data["Label_targets"])))
        changes = {
            ("Link", *link): 0.0,
            ("Link", link[0], pinned[0]): 0.8,
            ("Label", *label): 0.5,
            ("Label", *pinned): 0.2,
        }
        for (name, *atom), value in changes.items():
            data[name][*atom,] = value
        result = result.what_if(changes)
        assert 0 < result.scenario.balance.region < len(result.solution.values) / 3
    best, ground = compiled(rules, data).infer(tolerance=1e-9), result.program.ground
    costs = (
        result.program.weights[b.weight_ids] * b.losses(result.solution.values)
        for b in ground.field.blocks
        if not b.kind.hard
    )
    assert result.objective == pytest.approx(sum(cost.sum() for cost in costs), rel=1e-8)
    assert -1e-7 <= (result.objective - best.objective) / result.objective <= result.gap <= 1e-4
    why = result.explain(("Label", *min(data["Label_targets"], key=lambda atom: abs(atom[0] - pinned[0]))))
    assert why.forces
    assert abs(why.imbalance) < 1e-2
    if power == 2:
        assert np.abs(result.solution.values - best.solution.values).max() < 5e-3


@pytest.mark.parametrize("module, limit", [(lookup, "MAX_ROWS"), (settling, "SMALL")])
def test_a_change_too_large_to_treat_locally_is_solved_whole(module, limit, monkeypatch):
    monkeypatch.setattr(module, limit, 0)
    changes = {("Knows", "ann", "cat"): 0.5, ("Knows", "cat", "bob"): 1, ("Knows", "bob", "bob"): 1}
    result = compile_model(SMOKERS, FRIENDS)[0].infer().what_if(changes)
    knows = [(*pair, 1) for pair in FRIENDS["Knows"]] + [(*atom[1:], value) for atom, value in changes.items()]
    assert result.indexed is None
    assert result.objective == pytest.approx(
        compile_model(SMOKERS, FRIENDS | {"Knows": knows})[0].infer().objective, rel=1e-4
    )


def test_the_earlier_result_is_left_as_it_was(smokers):
    before, explained = copy.deepcopy(values_of(smokers)), smokers.explain("Smokes(cat)")
    pinned = smokers.what_if({"Smokes(bob)": 0})
    assert values_of(pinned) == pytest.approx({"SMOKES(cat)": 0}, abs=1e-6)
    assert values_of(smokers) == before == values_of(smokers.program.infer())
    assert smokers.explain("Smokes(cat)") == explained
    assert values_of(pinned.what_if(targets=["Smokes(bob)"])) == pytest.approx(before, abs=1e-6)


def test_a_changed_program_can_be_stored_with_its_weights_and_solution(smokers, tmp_path):
    changed = smokers.what_if(weights={"spread": 9, 3: 2}).what_if({"Knows(cat, dan)": 1}, targets=["Smokes(dan)"])
    changed.save(tmp_path / "changed.srlc")
    again = srlc.load(tmp_path / "changed.srlc").compile()
    assert "spread = 9" in again.model.text
    assert again.explain("Smokes(cat)") == changed.explain("Smokes(cat)")
    assert values_of(again.infer()) == pytest.approx(values_of(changed), abs=1e-6)


def test_one_member_of_an_indexed_weight_can_change():
    data = {"Hint": [("a", 1), ("b", 1)], "T_targets": ["a", "b"]}
    result = compile_model("w[X] = 1: Hint(X) -> T(X) ^2\n1: !T(X) ^2", data)[0].infer().what_if(weights={"w[b]": 3})
    assert values_of(result) == pytest.approx({"T(a)": 0.5, "T(b)": 0.75}, abs=1e-6)
    assert values_of(result.what_if(weights={"w": 4})) == pytest.approx({"T(a)": 0.8, "T(b)": 0.8}, abs=1e-6)


def test_a_closed_predicate_can_be_opened(smokers):
    assert "Knows" in smokers.what_if(targets=["Knows(ann, bob)"])


def test_constants_take_their_declared_type():
    config = {
        "rules": ["1: A(X) -> T(X) ^2", "1: !T(X) ^2"],
        "predicates": {
            name: {"types": ["Integer"]} | rows
            for name, rows in (("A", {"observations": [[7, 1]]}), ("T", {"targets": [[7]]}))
        },
    }
    result = compile_model(config)[0].infer()
    assert values_of(result.what_if({"A(007)": 0.5})) == pytest.approx({"T(7)": 0.25}, abs=1e-6)
    with pytest.raises(srlc.InputError, match="'x' of `A` is not a Integer"):
        result.what_if({"A(x)": 1})


@pytest.mark.parametrize(
    "change, message",
    [
        ({"observe": {"Knows(ann, dan)": 1}}, r"needs `Smokes\('dan'\)`"),
        ({"observe": {"Know(ann, bob)": 1}}, "did you mean `Knows`"),
        ({"observe": {"Knows(ann)": 1}}, "takes 2 arguments"),
        ({"observe": {"Smokes(bob)": float("nan")}}, "from 0 to 1"),
        ({"observe": {"Smokes(bob)": 1}, "targets": ["smokes('bob')"]}, "changed twice"),
        ({"targets": "Smokes(bob)"}, "in a list"),
        ({"weights": {"spred": 1}}, "did you mean `spread`"),
        ({"weights": {9: 1}}, "no rule starts on line 9"),
        ({"weights": {"spread": -1}}, "0 or more"),
        ({"tolerance": 0}, "above 0"),
    ],
)
def test_a_bad_change_is_refused(smokers, change, message):
    with pytest.raises(srlc.InputError, match=message):
        smokers.what_if(**change)


def test_an_id_may_be_a_float_as_in_a_row_of_a_frame():
    program, _ = compile_model(SMOKERS, {"Knows": [(1, 2)], "Smokes": [1], "Smokes_targets": [2]})
    assert values_of(program.infer().what_if({("Knows", 1.0, 2.0): 0})) == pytest.approx({"SMOKES(2)": 0}, abs=1e-3)


def test_a_mistyped_constant_does_not_pass_in_silence():
    program, recorder = compile_model(SMOKERS, FRIENDS)
    program.result.what_if({"Knows(cat, dan)": 1}, targets=["Smokes(dan)"])
    assert not recorder.text
    program.result.what_if({"Smokes(bobb)": 1})
    assert "did you mean `bob`" in recorder.text
