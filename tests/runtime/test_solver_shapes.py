"""The solver on awkward shapes, across threads, and from warm starts."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracles.qp import solve_qp

from srlc.runtime.admm import Solver, presolved
from srlc.runtime.admm import solver as solver_module
from srlc.runtime.field import Block, Field, Kind
from srlc.runtime.solution import Status


def rule(kind, columns, coefficients, constants=0.0):
    variables = np.column_stack(columns).astype(np.int32)
    return kind, variables, np.array(coefficients, float, ndmin=2), np.zeros(len(variables)) + constants


def evidence(rng, kind, variables):
    values = rng.random(len(variables))
    return [rule(kind, [variables], -1, values), rule(kind, [variables], 1, -values)]


def agree(kind, one, other):
    return [rule(kind, [one, other], [1, -1]), rule(kind, [one, other], [-1, 1])]


def chain(rng, n, kind):
    i = np.arange(n)
    return [*agree(kind, i[1:], i[:-1]), *evidence(rng, kind, i[::100])]


def implications(rng, n, kind):
    i = np.arange(n)
    steps = rule(kind, [i[:-2], i[1:-1], i[2:]], [1, 1, -1], -1)
    return [steps, rule(kind, [i[i % 200 < 2]], -1, 1), rule(Kind.SQUARED, [i], 0.01, 0.001)]


def grid(rng, n, kind):
    i = np.arange(int(n**0.5) ** 2).reshape(int(n**0.5), -1)
    links = agree(kind, i[1:].ravel(), i[:-1].ravel()) + agree(kind, i[:, 1:].ravel(), i[:, :-1].ravel())
    return links + evidence(rng, kind, np.flatnonzero(rng.random(i.size) < 0.1))


def hub(rng, n, kind):
    return agree(kind, np.zeros(n - 1), np.arange(1, n)) + evidence(rng, kind, np.arange(1, n))


def inequalities(rng, n, kind):
    order = rule(Kind.AT_MOST, list(np.sort(rng.integers(n, size=(2, 2 * n)), axis=0)), [1, -1])
    exclusion = rule(Kind.AT_MOST, list(rng.integers(n, size=(3, n))), [1, 1, 1], -1.5)
    return [order, exclusion, *evidence(rng, kind, np.arange(n))]


def long_sums(rng, n, kind):
    i, some = np.arange(n), rng.integers(n, size=(n // 2, 4))
    limits = [rule(Kind.EQUAL, [i.reshape(2, -1)], np.ones(n // 2), -n / 20)]
    limits += [rule(Kind.AT_MOST, [some.T], rng.random((4, n // 2)), -n / 50)]
    return [*limits, rule(kind, [some.T[:, ::2]], -np.ones(n // 4), n / 20), *evidence(rng, kind, i)]


def assignment(rng, n, kind):
    side = int(n**0.5)
    i = np.arange(side**2).reshape(side, side)
    sums = [rule(Kind.EQUAL, [table], np.ones(side), -1) for table in (i, i.T)]
    return [*sums, (kind, i.reshape(-1, 1).astype(np.int32), -rng.random((i.size, 1)), rng.random(i.size))]


def labels(rng, n, kind):
    one, other = (rng.integers(n // 4, size=(2, n // 2, 1)) * 4 + np.arange(4)).reshape(2, -1)
    sums = rule(Kind.EQUAL, [np.arange(n).reshape(-1, 4)], np.ones(4), -1)
    return [sums, *agree(kind, one, other), *evidence(rng, kind, np.flatnonzero(rng.random(n) < 0.3))]


def tagging(rng, n, kind):
    """A sequence with three states that sum to 1, some hard order between steps, and rare evidence."""
    i = np.arange(n)
    sums = rule(Kind.EQUAL, [i.reshape(-1, 3)], np.ones(3), -1)
    order = rule(Kind.AT_MOST, [i[:-9:30], i[9::30]], [1, -0.5], -0.1)
    return [sums, order, *agree(kind, i[3:], i[:-3]), *evidence(rng, kind, i[::100])]


def mixed(rng, n, kind):
    clauses = [rule(Kind(k % 2), list(rng.integers(n, size=(3, n))), [1, 1, -1], -rng.random(n) / 2) for k in range(3)]
    links = agree(Kind(1 - kind), *rng.integers(n, size=(2, n // 2)))
    return clauses + links + evidence(rng, kind, np.arange(n))


SHAPES = [chain, implications, grid, hub, inequalities, long_sums, assignment, labels, tagging, mixed]


def build(shape, n, kind, decades=0.3, seed=0):
    """One weight for each rule, within `decades` of 1."""
    rng = np.random.default_rng(seed)
    rules = shape(rng, n, kind)
    blocks = [Block(k, np.ascontiguousarray(v), a, b, np.array([w], np.int32)) for w, (k, v, a, b) in enumerate(rules)]
    return Field(n, len(blocks), tuple(blocks)), 10 ** rng.uniform(-decades, decades, len(blocks))


@pytest.mark.parametrize("decades", [0.3, 4])
@pytest.mark.parametrize("kind", [Kind.LINEAR, Kind.SQUARED])
@pytest.mark.parametrize("shape", SHAPES)
def test_shapes_converge_at_defaults(shape, kind, decades):
    field, weights = build(shape, 600, kind, decades)
    solution = Solver(field).solve(weights)
    assert solution.status is Status.OPTIMAL
    assert solution.objective == pytest.approx(solve_qp(field, weights)[1], rel=1e-4, abs=1e-8)
    assert all(block.losses(solution.values).max() <= 1e-6 for block in field.blocks if block.kind.hard)


@pytest.mark.parametrize("shape", [hub, labels, long_sums, mixed])
def test_a_team_of_threads_is_repeatable_and_agrees_with_one(shape, monkeypatch):
    monkeypatch.setattr("srlc.runtime.admm.layout._ROWS_PER_THREAD", 1000)
    field, weights = build(shape, 24_000, Kind.SQUARED)
    solver = Solver(field, threads=3)
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(solver.solve, [weights, weights])
    assert first.status is Status.OPTIMAL
    assert np.array_equal(first.values, second.values)
    assert first.objective == pytest.approx(Solver(field).solve(weights).objective, rel=2e-4)


def test_a_team_of_threads_finds_a_conflict():
    field, weights = build(labels, 24_000, Kind.SQUARED)
    kind, *arrays = rule(Kind.AT_MOST, [[400], [401]], [-1, -1], 1.5)
    field = Field(
        field.variable_count, field.weight_count, (*field.blocks, Block(kind, *arrays, np.zeros(1, np.int32)))
    )
    assert set(Solver(field, threads=2).solve(weights).conflict) == {(0, 100), (5, 0)}


@pytest.mark.parametrize("kind", [Kind.LINEAR, Kind.SQUARED])
def test_a_warm_start_saves_iterations_and_is_left_unchanged(kind):
    field, weights = build(labels, 2400, kind)
    solver = Solver(field)
    cold = solver.solve(weights, tolerance=1e-4)
    values, rows = cold.values.copy(), cold.multipliers.rows.copy()
    assert solver.solve(1000 * weights, tolerance=1e-4, start=cold).iterations == 0
    nudged = weights * np.random.default_rng(0).uniform(0.99, 1.01, (5, len(weights)))
    warm, fresh = ([solver.solve(w, tolerance=1e-4, start=s).iterations for w in nudged] for s in (cold, None))
    assert sum(warm) < 0.7 * sum(fresh)
    assert np.array_equal(cold.values, values) and np.array_equal(cold.multipliers.rows, rows)


def test_the_iteration_limit_is_reported():
    field, weights = build(grid, 2500, Kind.LINEAR)
    solution = Solver(field).solve(weights, max_iterations=7)
    assert (solution.status, solution.iterations) == (Status.NOT_CONVERGED, 7)
    assert solution.gap > 1e-4


def test_an_interrupt_leaves_no_thread_behind():
    def interrupt(fraction):
        assert threading.current_thread() is threading.main_thread() and 0 <= fraction <= 1
        raise KeyboardInterrupt

    field, weights = build(chain, 200_000, Kind.LINEAR)
    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        Solver(field, threads=2).solve(weights, tolerance=1e-300, progress=interrupt)
    assert threading.active_count() == before


@pytest.mark.parametrize("decades", [0.3, 4])
@pytest.mark.parametrize("kind", [Kind.LINEAR, Kind.SQUARED])
@pytest.mark.parametrize("shape", [chain, tagging])
def test_a_narrow_component_needs_few_iterations(shape, kind, decades, monkeypatch):
    monkeypatch.setattr(presolved, "_PATIENT_WORK", 0)
    field, weights = build(shape, 1500, kind, decades)
    solution = Solver(field).solve(weights, tolerance=1e-5)
    assert solution.status is Status.OPTIMAL and solution.iterations < 1500
    assert solution.objective == pytest.approx(solve_qp(field, weights)[1], rel=2e-5, abs=1e-8)


def test_narrow_and_other_components_stall_together_and_conflicts_survive(monkeypatch):
    def both(rng, n, kind):
        squares = [(k, v + n // 2, a, b) for k, v, a, b in grid(rng, n // 2, kind) + hub(rng, n // 2, kind)[:1]]
        return chain(rng, n // 2, kind) + squares

    def contradiction(rng, n, kind):
        i = np.arange(n)
        ends = [rule(Kind.AT_MOST, [[0]], -1, 0.6), rule(Kind.AT_MOST, [[n - 1]], 1, -0.4)]
        return [*chain(rng, n, kind), rule(Kind.AT_MOST, [i[:-1], i[1:]], [1, -1]), *ends]

    monkeypatch.setattr(presolved, "_PATIENT_WORK", 0)
    monkeypatch.setattr(presolved, "_LEAST_PATIENCE", 8)
    field, weights = build(both, 1800, Kind.LINEAR)
    assert Solver(field).solve(weights).objective == pytest.approx(solve_qp(field, weights)[1], rel=1e-4)
    field, weights = build(contradiction, 1000, Kind.LINEAR)
    assert Solver(field).solve(weights, max_iterations=20_000).status is Status.INFEASIBLE


def islands(rng, n, kind):
    i = np.arange(n).reshape(-1, 6)
    cancelled = rule(kind, [i[:, 0], i[:, 1], i[:, 1], np.full(len(i), -1)], [1, 1, -1, 1], -0.3)
    sums = rule(Kind.EQUAL, [i[:, :3]], np.ones(3), -1)
    constant = rule(kind, [np.full(2, -1)], 1, 0.5)
    return [sums, cancelled, constant, *agree(kind, i[:, 2], i[:, 4]), *evidence(rng, kind, rng.permutation(n))]


def test_batches_agree_with_the_whole(monkeypatch):
    field, weights = build(islands, 600, Kind.SQUARED)
    linear, whole = np.random.default_rng(0).normal(size=600), Solver(field)
    monkeypatch.setattr(solver_module, "LARGEST_WHOLE", 0)
    monkeypatch.setattr(solver_module, "BATCH_SIZE", 500)
    batched = Solver(field, threads=2)
    expected, found = (solver.solve(weights, linear=linear) for solver in (whole, batched))
    assert len(found.multipliers) > 3 and found.status is Status.OPTIMAL
    assert found.objective == pytest.approx(expected.objective, rel=1e-9)
    assert found.values == pytest.approx(expected.values, abs=1e-5)
    assert np.concatenate(batched.duals(found)) == pytest.approx(np.concatenate(whole.duals(expected)), abs=1e-4)
    assert batched.solve(weights, linear=linear, start=found, tolerance=1e-6).iterations == 0

    kind, *arrays = rule(Kind.AT_MOST, [[0, 540], [1, 541]], [-1, -1], [0, 1.5])
    clashing = Field(600, field.weight_count, (*field.blocks, Block(kind, *arrays, np.zeros(1, np.int32))))
    assert set(Solver(clashing).solve(weights).conflict) == {(0, 90), (len(field.blocks), 1)}
