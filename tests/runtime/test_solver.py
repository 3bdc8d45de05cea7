"""The solver against an independent QP solver and the optimality conditions, on small programs."""

import numpy as np
import pytest
from oracles.qp import matrix_of, solve_qp

from srlc.runtime.admm import Solver
from srlc.runtime.field import Block, Field, Kind
from srlc.runtime.solution import Status


def block(kind, variables, coefficients, constants, weight_ids=0):
    return Block(
        kind,
        np.array(variables, np.int32, ndmin=2),
        np.array(coefficients, float, ndmin=2),
        np.array(constants, float, ndmin=1),
        np.array(weight_ids, np.int32, ndmin=1),
    )


def random_program(seed):
    """Empty slots and blocks, repeated variables and rows, zero weights, and hard rules that may clash."""
    rng = np.random.default_rng(seed)
    n, blocks = int(rng.integers(1, 12)), []
    inside = rng.choice([0, 0.25, 0.5, 1], n + 1) * (np.arange(n + 1) < n)
    for _ in range(rng.integers(1, 9)):
        kind, rows, width = Kind(rng.choice(4, p=[0.35, 0.35, 0.2, 0.1])), rng.integers(9), rng.integers(1, 6)
        rows = rows // 3 if kind.hard else rows
        variables = rng.integers(-1, n, (rows, width))
        shape = (rng.choice([1, rows]), width)
        coefficients = [np.ones(shape), rng.choice([-1.0, 1.0], shape), rng.normal(size=shape).round(1)][
            rng.integers(3)
        ]
        constants = rng.choice([-1, -0.5, 0, 0.3, 1], rows)
        if kind.hard and rng.random() < 0.7:
            constants = -(inside[variables] * coefficients).sum(axis=1)
        blocks.append(block(kind, variables, coefficients, constants, rng.integers(5, size=rng.choice([1, rows]))))
        if not kind.hard and rng.random() < 0.3:
            sign = rng.choice([-1, 1])
            blocks.append(block(kind, variables, sign * coefficients, sign * constants, rng.integers(5)))
    weights = rng.uniform(0.1, 5, 5) * (rng.random(5) < 0.85)
    return Field(n, 5, tuple(blocks)), weights, rng.normal(size=n) if seed % 4 == 0 else None


def cost(field, weights, values):
    return sum((weights[b.weight_ids] * b.losses(values)).sum() for b in field.blocks if len(b) and not b.kind.hard)


def only(field, places):
    """The field of just these (block, row)."""
    blocks = []
    for index, row in places:
        b = field.blocks[index]
        blocks.append(block(b.kind, b.variables[row], b.coefficients[row % len(b.coefficients)], b.constants[row]))
    return Field(field.variable_count, field.weight_count, tuple(blocks))


@pytest.mark.parametrize("seed", range(400))
def test_random_programs_reach_the_optimum_or_name_a_conflict(seed):
    field, weights, linear = random_program(seed)
    solver = Solver(field)
    solution, expected = solver.solve(weights, linear=linear), solve_qp(field, weights, linear)
    if expected is None:
        assert solution.status is Status.INFEASIBLE
        assert solution.conflict and all(field.blocks[index].kind.hard for index, _ in solution.conflict)
        assert solve_qp(only(field, solution.conflict), weights) is None
        return

    x, forces = solution.values, np.zeros(field.variable_count) if linear is None else linear.copy()
    assert solution.status is Status.OPTIMAL
    assert solution.objective == pytest.approx(expected[1], abs=1e-6)
    assert solution.objective == pytest.approx(cost(field, weights, x) + forces @ x, abs=1e-9)
    for b, y in zip(field.blocks, solver.duals(solution), strict=True):
        if not len(b):
            continue
        forces += matrix_of(b, len(x)).T @ y
        d = b.distances(x)
        if b.kind.hard:
            assert b.losses(x).max() <= 1e-6
            assert np.abs(y * d).max() <= 1e-5 and (b.kind is Kind.EQUAL or y.min() >= 0)
        elif b.kind is Kind.SQUARED:
            assert y == pytest.approx(2 * weights[b.weight_ids] * np.maximum(d, 0), abs=1e-4)
        else:
            assert (y >= 0).all() and (y <= weights[b.weight_ids] + 1e-9).all()
            assert y * d == pytest.approx(weights[b.weight_ids] * np.maximum(d, 0), abs=1e-5)
    assert np.clip(x - forces, 0, 1) == pytest.approx(x, abs=1e-4)


@pytest.mark.parametrize("seed", range(100))
def test_unique_optima_have_the_right_values_at_any_scale_and_from_any_start(seed):
    field, weights, _ = random_program(seed)
    n, rng = field.variable_count, np.random.default_rng(seed)
    centres, each = rng.random(n), np.arange(n)[:, None]
    pulls = (block(Kind.SQUARED, each, 1, -centres, 5), block(Kind.SQUARED, each, -1, centres, 5))
    field, weights = Field(n, 6, field.blocks + pulls), np.append(weights, 0.05)
    expected, solver = solve_qp(field, weights), Solver(field)
    for start in (None, rng.uniform(-1, 2, n), solver.solve(rng.random(6))):
        solution = solver.solve(weights * rng.choice([1e-8, 1, 1e8]), start=start)
        if expected is None:
            assert solution.status is Status.INFEASIBLE
        else:
            assert solution.values == pytest.approx(expected[0], abs=1e-4)


def test_variables_that_nothing_weighs_on_are_zero():
    field = Field(4, 2, (block(Kind.LINEAR, [0, 1], [-1, -1], 2, 0), block(Kind.SQUARED, [2], -1, 1, 1)))
    solver = Solver(field)
    assert solver.solve(np.ones(2)).values == pytest.approx([1, 1, 1, 0])
    assert solver.solve(np.array([0.0, 1.0]), start=np.ones(4)).values.tolist() == [0, 0, 1, 0]
    assert solver.solve(np.zeros(2), start=solver.solve(np.ones(2))).values.tolist() == [0, 0, 0, 0]


@pytest.mark.parametrize("count", [0, 3])
def test_empty_fields(count):
    solver = Solver(Field(count, 0, ()))
    solution = solver.solve(np.zeros(0), progress=lambda _: None)
    assert (solution.status, solution.values.tolist(), solution.objective) == (Status.OPTIMAL, [0] * count, 0)
    assert solver.duals(solution) == []


@pytest.mark.parametrize(
    "clashing",
    [
        [block(Kind.AT_MOST, [0, 0], [1, -1], 0.5)],
        [block(Kind.EQUAL, [0], 1, -1.5)],
        [block(Kind.AT_MOST, [0], 1, -0.2), block(Kind.AT_MOST, [0], -2, 1)],
        [block(Kind.EQUAL, [0, 1], [1, 1], -1), block(Kind.EQUAL, [0], 1, -0.7), block(Kind.AT_MOST, [1], -1, 0.7)],
        [block(Kind.AT_MOST, [i, (i + 1) % 3], [1, -1], 0.001) for i in range(3)],
    ],
)
def test_a_conflict_leaves_out_bystanders(clashing):
    bystanders = [block(Kind.AT_MOST, [3, 0], [1, -1], 0), block(Kind.LINEAR, [3], -1, 1)]
    solution = Solver(Field(4, 1, (*clashing, *bystanders))).solve(np.ones(1))
    assert solution.status is Status.INFEASIBLE
    assert sorted(solution.conflict) == [(index, 0) for index in range(len(clashing))]
    assert solution.iterations < 2000


@pytest.mark.parametrize(
    "blocks",
    [
        [block(Kind.EQUAL, [0, 1], [1, 1], 1e-7)],
        [block(Kind.EQUAL, [0], 1, -0.5), block(Kind.EQUAL, [0], 1, -0.5000001)],
        [block(Kind.EQUAL, [0, 1, 2], [1, 1, 1], -1), block(Kind.EQUAL, [[0], [1], [2]], 1, [-0.3333333] * 3)],
        [block(Kind.EQUAL, [[0, 1], [1, 2], [2, 0]], [1, -1], [0, 0, 1e-7])],
    ],
)
def test_rounding_in_the_data_is_no_conflict(blocks):
    solution = Solver(Field(3, 1, (*blocks, block(Kind.SQUARED, [0], -1, 0.7)))).solve(np.ones(1))
    assert solution.status is Status.OPTIMAL
    assert 1e-8 < solution.violation <= 1e-6


@pytest.mark.parametrize(
    "arguments",
    [{"weights": [-1.0]}, {"weights": [np.nan]}, {"weights": [1.0, 1.0]}, {"start": [0.0] * 2}, {"tolerance": 0.0}],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(ValueError, match="must"):
        Solver(Field(1, 1, (block(Kind.LINEAR, [0], 1, 0),))).solve(**{"weights": [1.0], **arguments})


@pytest.mark.parametrize(
    "bad", [block(Kind.LINEAR, [1], 1, 0), block(Kind.LINEAR, [0], 1, 0, 1), block(Kind.LINEAR, [0], np.inf, 0)]
)
def test_malformed_fields_are_refused(bad):
    with pytest.raises(ValueError, match="a potential"):
        Solver(Field(1, 1, (bad,)))
