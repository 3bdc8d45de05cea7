"""PSL and RLR learning on worker processes, against one process."""

import numpy as np
import pytest
from cluster_support import both, labels, problem, ratings, trust
from support import Recorder

import srlc
from srlc.runtime.learning import margin, mle
from srlc.runtime.learning.smooth import smooth_map

TASTES = """target male(u)
predicate likes(user, movie)
predicate action(movie)
predicate knows(user, user)
true: w0
likes(u, m) & action(m): w1
likes(u, m): w2[m]
knows(u, v) & male(v): w3
"""


def tastes():
    rng = np.random.default_rng(0)
    likes = rng.random((90, 12)) < 0.3
    male = likes[:, :5].sum(axis=1) + rng.normal(0, 0.5, 90) > 1.5
    return {
        "likes": np.argwhere(likes).tolist(),
        "action": list(range(5)),
        "knows": np.argwhere(rng.random((90, 90)) < 0.04).tolist(),
        "male": [(user, float(male[user])) for user in range(70)],
        "male_targets": list(range(70, 90)),
    }


def test_direct_learns_over_whole_components(client):
    model, tables = problem(ratings)
    model = srlc.parse(model.text.replace("w[U] = 1", "0.1") + "\n0.1: !Rates(U, I) ^2")
    programs, weights = both(model, tables, client), np.array([2, 0.3, 0.3, 1])
    here, there = (smooth_map(program.ground.potentials(), 1) for program in programs)
    values = here.solve(weights, 0.1)
    assert there.solve(weights, 0.1) == pytest.approx(values, abs=1e-3)
    assert np.array(there.pull_back(values)) == pytest.approx(np.array(here.pull_back(values)), rel=0.05)
    local, spread = (program.learn().learned for program in programs)
    assert spread.method == "direct" and spread.loss_after < spread.loss_before
    assert spread.loss_after == pytest.approx(local.loss_after, rel=0.005)


def test_mle_stands_in_for_direct_on_a_split_component_with_latent_targets(client, splitting, monkeypatch):
    monkeypatch.setattr(mle, "STEPS", 2)
    monkeypatch.setattr(mle, "STEP_SIZES", (1.0,))
    model, tables = problem(trust)
    tables["Trusts_truth"] = tables["Trusts_truth"][20:]
    local, spread = both(model, tables, client, heard := Recorder())
    assert_same_weights(spread.learn(), local.learn(method="mle"), local)
    assert any("using `mle`" in note.message for note in heard.diagnostics)
    for method in ("direct", "mple"):
        with pytest.raises(srlc.InputError, match=f"`{method}` cannot learn"):
            spread.learn(method=method)


def test_margin_on_a_split_component(client, splitting, monkeypatch):
    monkeypatch.setattr(margin, "MAX_PLANES", 2)
    local, spread = both(*problem(trust), client)
    assert_same_weights(spread.learn(method="margin"), local.learn(method="margin"), local)


def assert_same_weights(found, expected, unfitted):
    assert found.learned.weights == pytest.approx(expected.learned.weights, rel=0.03, abs=2e-3)
    assert found.learned.weights != pytest.approx(unfitted.weights[:-1], rel=0.05)


def test_psl_folds_keep_sums_together(client, monkeypatch):
    monkeypatch.setattr(mle, "STEPS", 1)
    monkeypatch.setattr(mle, "STEP_SIZES", (1.0,))
    model, tables = problem(labels, nodes=30)
    tables["Label_truth"] = [row for row in tables["Label_truth"] if row[2]]  # the sums give the zeros
    programs = both(model, tables, client)
    local, spread = (program.evaluate(folds=2, method="mle", evaluator="continuous") for program in programs)
    assert spread["Label"] == pytest.approx(local["Label"], abs=1e-3)


def test_rlr_counts_weights_and_predictions(client):
    local, spread = both(srlc.parse(TASTES, "rlr"), tastes(), client)
    assert spread.features().equals(local.features())
    assert not spread.task().counter._cache  # nothing was counted here
    fitted, expected = spread.learn(l2=0.1), local.learn(l2=0.1)
    assert fitted.weights["w1"] == pytest.approx(expected.weights["w1"])
    here, there = (program.infer()["male"].value.values for program in both(fitted, tastes(), client))
    assert there == pytest.approx(here)


def test_rlr_folds_and_structure_search(client):
    local, spread = both(srlc.parse(TASTES, "rlr"), tastes(), client)
    assert spread.evaluate(folds=3, l2=0.1)["male"] == pytest.approx(local.evaluate(folds=3, l2=0.1)["male"])
    programs = both(srlc.parse(TASTES.split("true")[0], "rlr"), tastes(), client)
    expected, found = (program.learn(structure=True, max_chain=1, l1=2.0) for program in programs)
    assert found.weights == pytest.approx(expected.weights, abs=1e-4)
    assert "likes(u, m) & action(m)" in found.text
