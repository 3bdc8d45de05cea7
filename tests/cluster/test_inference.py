"""PSL grounding and inference on worker processes, against one process."""

import json

import numpy as np
import pytest
from cluster_support import assert_matches, both, dedupe, labels, problem, ratings, trust
from oracles.programs import as_config, random_program
from support import Recorder, compile_model

import srlc
from srlc.cluster.grounding import _ground_lot
from srlc.compiler.psl.ground import GroundProgram


@pytest.mark.parametrize("power", [2, 1])
@pytest.mark.parametrize("family", [labels, trust, ratings, dedupe])
def test_every_family_reaches_the_local_objective(client, splitting, family, power):
    local, spread = both(*problem(family, power), client)
    result = spread.infer(tolerance=(tolerance := 1e-4 if power == 2 else 1e-2))  # linear hinges take many more rounds
    assert spread.summary() == local.summary()
    assert_matches(result, local, tolerance)
    # Ratings are one small component for each user, and the others are connected.
    assert (result.solution.rounds == 0) == (family is ratings)
    loads = np.sum(spread.ground.loads, axis=1)
    assert loads.max() <= 1.25 * loads.mean()


def test_a_small_program_stays_whole_and_gets_the_local_values(client):
    local, spread = both(*problem(labels), client)
    result = spread.infer()
    assert result.solution.rounds == 0
    assert result["Label"].value.values == pytest.approx(local.infer()["Label"].value.values, abs=1e-4)


@pytest.mark.parametrize("seed", range(6))
def test_random_programs_have_the_same_sizes_warnings_and_outcome(client, seed):
    config = as_config(*random_program(seed))
    try:
        local, recorder = compile_model(config)
    except srlc.InputError:
        with pytest.raises(srlc.InputError):
            srlc.parse(json.dumps(config), "json").compile(client=client)
        return
    spread = local.model.compile(client=client, monitor=(heard := Recorder()))
    assert spread.summary() == local.summary()
    assert [(d.where, d.message[:24]) for d in heard.diagnostics] == [
        (d.where, d.message[:24]) for d in recorder.diagnostics
    ]
    result, expected = spread.infer(), local.infer()
    assert (result.status, result.objective) == (expected.status, pytest.approx(expected.objective, abs=1e-5))


def test_skewed_data_is_ground_and_held_evenly(client, splitting):
    """The first few rows of `Member` make nearly all of the join."""
    model = srlc.parse("1: Member(A, G) & Member(B, G) & On(A) & (A != B) -> On(B) ^2\n1: Seed(A) -> On(A) ^2")
    members = [(a, 0 if a < 150 else a // 2) for a in range(3000)]
    tables = {"Member": members, "Seed": [0], "On_targets": list(range(3000))}
    local, spread = both(model, tables, client)
    source = GroundProgram(local.ground.rule_set, local.ground.facts, (), ())
    lots = [client.submit(_ground_lot, source, model.inference.options, n, 3, (1, 2**30)) for n in range(3)]
    ground = np.array([len(lot.field) for lot in client.gather(lots)])
    held = np.sum(spread.ground.loads, axis=1)
    assert ground.sum() == held.sum() == len(local.ground.field)
    assert ground.max() <= 1.2 * ground.mean() and held.max() <= 1.1 * held.mean()


def test_a_conflict_that_no_one_worker_can_see_is_proved_and_named(client, splitting):
    model = srlc.parse("Next(A, B) & On(A) -> On(B) .\n1: !On(A) ^2")
    tables = {"Next": [(a, a + 1) for a in range(6)], "On": [(0, 1.0), (6, 0.0)], "On_targets": [1, 2, 3, 4, 5]}
    result = model.compile(tables, client=client, monitor=Recorder()).infer()
    assert result.status == "infeasible" and result.solution.rounds > 1
    assert all(f"Next('{a}', '{a + 1}')" in result.problem.message for a in range(6))


def test_an_iteration_limit_and_a_warm_start(client, splitting):
    local, spread = both(*problem(trust), client)
    early = spread.infer(max_iterations=10)
    assert early.status == "not converged" and early.iterations == 10
    assert early.objective * (1 - early.gap) <= local.infer().objective <= early.objective
    assert_matches(spread.infer(start=early, tolerance=1e-2), local, 1e-2)


def test_what_needs_the_whole_program_is_refused(client, tmp_path):
    local, spread = both(*problem(trust), client)
    for needs_all in (lambda: spread.save(tmp_path / "x.srlc"), lambda: list(spread.show("ground"))):
        with pytest.raises(srlc.InputError, match="spread over a cluster"):
            needs_all()
    assert not list(tmp_path.iterdir())
    local.save(tmp_path / "x.srlc")
    with pytest.raises(srlc.InputError, match="already ground"):
        srlc.load(tmp_path / "x.srlc").compile(client=client)
