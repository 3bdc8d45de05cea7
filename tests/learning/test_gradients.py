"""Each learner's gradient or optimum, against numerical differentiation, quadrature or a QP solver."""

import dataclasses
import itertools

import clarabel
import numpy as np
import pytest
from oracles.qp import solve_qp
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import logsumexp

from srlc.runtime.field import NO_VARIABLE, Block, Field, Kind
from srlc.runtime.learning import direct, margin, mle, mple
from srlc.runtime.learning.blocks import Simplices, tied_variables
from srlc.runtime.learning.losses import LOSSES
from srlc.runtime.learning.potentials import Potentials
from srlc.runtime.learning.problem import Predictor, Problem
from srlc.runtime.learning.search import LEVEL_PRECISION, Evaluation, Search
from srlc.runtime.learning.smooth import SmoothMap

WEIGHTS = 5
BOTH = (Kind.SQUARED, Kind.LINEAR)


def block(kind, variables, coefficients, constants, weight_ids=(0,)):
    arrays = (np.array(coefficients, float), np.array(constants, float), np.array(weight_ids, np.int32))
    return Block(kind, np.array(variables, np.int32), *arrays)


def sums(*groups, total=1.0):
    return block(Kind.EQUAL, groups, [[1] * len(groups[0])], [-total] * len(groups))


def random_field(rng, n, kinds, hard=()):
    """Random hinges with up to three variables, and a pull to a point from each side, so that the MAP is unique."""
    blocks, own, centres = [], np.arange(n)[:, None], rng.uniform(0.1, 0.9, n)
    for kind in kinds:
        variables, coefficients = rng.integers(NO_VARIABLE, n, (4 * n, 3)), rng.choice([-1, 0, 1, 0.5], (4 * n, 3))
        blocks.append(block(kind, variables, coefficients, rng.uniform(-0.5, 0.5, 4 * n), rng.integers(3, size=4 * n)))
    blocks += [block(kinds[0], own, [[sign]], -sign * centres, [weight]) for sign, weight in ((1, 3), (-1, 4))]
    return Field(n, WEIGHTS, (*blocks, *hard))


def problem_of(field, truth, **settings):
    weights = np.ones(field.weight_count)
    return Problem(Potentials.of(field), np.array(truth, float), weights, np.arange(len(weights)), **settings)


def features(field, values):
    """Φ, straight from the blocks."""
    total = np.zeros(field.weight_count)
    for part in field.blocks:
        if not part.kind.hard:
            np.add.at(total, np.broadcast_to(part.weight_ids, len(part)), part.losses(values))
    return total


def in_logarithms(function, weights, step=1e-4):
    """The central differences of a function of the weights."""
    factors = np.exp(step * np.eye(len(weights)))
    return np.array([(function(weights * factor) - function(weights / factor)) / (2 * step) for factor in factors])


@pytest.mark.parametrize("name", LOSSES)
def test_losses_give_their_derivatives(name):
    x, y = np.random.default_rng(0).random((2, 20))
    differences = (LOSSES[name](x + 1e-6, y)[0] - LOSSES[name](x - 1e-6, y)[0]) / 2e-6
    assert LOSSES[name](x, y)[1] == pytest.approx(differences, abs=1e-5)


@pytest.mark.parametrize("seed", range(8))
def test_direct_gradient_is_that_of_the_qp_solvers_answer(seed):
    rng = np.random.default_rng(seed)
    field = random_field(rng, 12, [Kind.SQUARED], [sums([0, 1, 2], [3, 4, 5]), sums([6, 7], total=0.6)])
    truth, weights = rng.random(12), np.exp(rng.normal(size=WEIGHTS))
    smooth = SmoothMap(Potentials.of(field), tolerance=1e-9)
    values = smooth.solve(weights, 1.0)
    assert values == pytest.approx(solve_qp(field, weights)[0], abs=1e-5)
    numerical = in_logarithms(lambda w: ((solve_qp(field, w)[0] - truth) ** 2).sum(), weights)
    assert smooth.pull_back(2 * (values - truth))[0] == pytest.approx(numerical, abs=2e-4)


@pytest.mark.parametrize(("seed", "loss"), list(enumerate([*LOSSES] * 2)))
def test_direct_gradient_with_linear_hinges_hard_rules_and_latent_variables(seed, loss):
    rng = np.random.default_rng(seed)
    hard = [
        sums([0, 1, 2]),
        block(Kind.AT_MOST, [[3, 4]], [[1, 1]], [-0.3]),
        block(Kind.EQUAL, [[5, 6]], [[1, -1]], [0]),
    ]
    truth = np.append(rng.random(10), [np.nan] * 2)
    problem = problem_of(random_field(rng, 12, BOTH[::-1], hard), truth, loss=loss)
    objective = direct.PredictionLoss.of(problem, SmoothMap(problem.potentials, tolerance=1e-9), 0.1, problem.known)
    weights = np.exp(rng.normal(size=WEIGHTS))
    assert objective(weights).gradient == pytest.approx(in_logarithms(lambda w: objective(w).value, weights), abs=2e-3)


@pytest.mark.parametrize("seed", range(4))
def test_less_smoothing_approaches_the_linear_programs_optimum(seed):
    rng = np.random.default_rng(seed)
    field, weights = random_field(rng, 15, [Kind.LINEAR], [sums([0, 1, 2])]), np.exp(rng.normal(size=WEIGHTS))
    smooth = SmoothMap(Potentials.of(field), tolerance=1e-7)
    energies = [weights @ features(field, smooth.solve(weights, smoothing)) for smoothing in (0.3, 0.03, 0.003)]
    assert energies[-1] == pytest.approx(solve_qp(field, weights)[1], rel=5e-3)
    assert energies[-1] < energies[0]


def test_direct_recovers_the_weights_that_made_the_truth():
    field, weights = random_field(np.random.default_rng(0), 300, [Kind.SQUARED]), np.array([3, 0.3, 1, 2, 0.5])
    fit = direct.learn(problem_of(field, solve_qp(field, weights)[0]))
    assert fit.weights / fit.weights[2] == pytest.approx(weights, rel=0.03)
    assert fit.error_after < fit.error_before / 1000


def test_the_search_finds_the_minimum_that_scipy_does():
    rng = np.random.default_rng(0)
    root, centre = rng.normal(size=(9, WEIGHTS)) * 3, rng.normal(size=WEIGHTS)

    def objective(weights):
        residual = root @ (np.log(weights) - centre)
        return Evaluation(residual @ residual / 2, root.T @ residual, np.ones(WEIGHTS))

    def posterior(z):  # three levels; the first is shared by three members
        logarithms = np.append(z[0] + z[3:], z[1:3])
        return objective(np.exp(logarithms)).value + LEVEL_PRECISION * z[:3] @ z[:3] / 2 + 7 * z[3:] @ z[3:] / 2

    problem = problem_of(random_field(rng, 9, BOTH), np.zeros(9))
    search = Search(dataclasses.replace(problem, families=np.array([0, 0, 0, 1, 2])))
    found = search.minimise(objective, search.origin, 7.0, 200, 1e-10)
    assert found == pytest.approx(minimize(posterior, np.zeros(6)).x, abs=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_a_perceptron_step_follows_the_gradient_of_the_map_approximation(seed):
    rng = np.random.default_rng(seed)
    field, truth = random_field(rng, 10, BOTH), np.append(rng.random(8), [np.nan] * 2)
    clamps = block(Kind.EQUAL, np.arange(8)[:, None], [[1]], -truth[:8])
    clamped, problem = dataclasses.replace(field, blocks=(*field.blocks, clamps)), problem_of(field, truth)
    gradient = in_logarithms(lambda w: solve_qp(field, w)[1] - solve_qp(clamped, w)[1], problem.start)
    first = next(mle.iterates(problem, Predictor(problem.potentials, 1), 0.5))
    assert first == pytest.approx(1 + 0.5 * gradient / problem.counts, abs=3e-3)


def pseudolikelihood_by_quadrature(field, truth, weights, blocks):
    """Each block is a list of states, spread evenly over what it may take."""
    total, soft = 0.0, [part for part in field.blocks if not part.kind.hard]
    for states in blocks:
        energies = np.zeros(len(states))
        for part in soft:
            distances = (np.pad(states, ((0, 0), (0, 1)))[:, part.variables] * part.coefficients).sum(axis=2)
            costs = np.maximum(distances + part.constants, 0) ** (2 if part.kind is Kind.SQUARED else 1)
            energies += (costs * weights[part.weight_ids]).sum(axis=1)
        total += logsumexp(weights @ features(field, truth) - energies, b=1 / len(states))
    return total


def varied(truth, variables, values):
    states = np.tile(truth, (len(values), 1))
    states[:, variables] = values
    return states


@pytest.mark.parametrize("scale", [0.1, 1, 10])
def test_pseudolikelihood_of_lines_matches_quadrature(scale):
    rng, t = np.random.default_rng(1), (np.arange(8000)[:, None] + 0.5) / 8000
    hard = [sums([0, 1], total=0.8), block(Kind.AT_MOST, [[2, 3]], [[1, 1]], [-1])]
    field, truth = random_field(rng, 5, BOTH, hard), np.array([0.3, 0.5, 0.25, 0.4, 1])
    ranges = [([0, 1], 0.8 * np.hstack([t, 1 - t])), ([2], 0.6 * t), ([3], 0.75 * t), ([4], t)]
    blocks, weights = [varied(truth, *block) for block in ranges], scale * np.exp(rng.normal(size=WEIGHTS))

    def oracle(weights):
        return pseudolikelihood_by_quadrature(field, truth, weights, blocks)

    found = mple.Pseudolikelihood(problem_of(field, truth), truth)(weights)
    assert found.value == pytest.approx(oracle(weights), abs=1e-3)
    assert found.gradient == pytest.approx(in_logarithms(oracle, weights), abs=1e-3)


def test_pseudolikelihood_of_simplices_matches_quadrature(monkeypatch):
    monkeypatch.setattr(mple, "SAMPLES", 60_000)
    rng = np.random.default_rng(2)
    field, truth = random_field(rng, 6, BOTH, [sums([0, 2, 4], [1, 3, 5])]), np.array([1, 0.2, 0, 0.3, 0, 0.5])
    corners = np.array([point for point in itertools.product(range(60), repeat=2) if sum(point) < 60])
    centres = np.vstack([corners + 1 / 3, corners[corners.sum(axis=1) < 59] + 2 / 3]) / 60  # of equal triangles
    grid = np.column_stack([centres, 1 - centres.sum(axis=1)])
    blocks, weights = [varied(truth, members, grid) for members in ([0, 2, 4], [1, 3, 5])], rng.uniform(0.3, 1, WEIGHTS)

    def oracle(weights):
        return pseudolikelihood_by_quadrature(field, truth, weights, blocks)

    objective = mple.Pseudolikelihood(problem_of(field, truth), truth)
    assert objective(weights).value == pytest.approx(oracle(weights), abs=0.02)
    assert objective(weights).gradient == pytest.approx(in_logarithms(oracle, weights), abs=0.02)
    assert objective(weights).gradient == pytest.approx(in_logarithms(lambda w: objective(w).value, weights), abs=1e-6)


def margin_by_qp_solver(planes, losses):
    """The optimum of ½‖w‖² + C·ξ under the given planes."""
    count = planes.shape[1] + 1
    rows = sparse.csc_matrix(-np.vstack([np.column_stack([planes, np.ones(len(losses))]), np.eye(count)]))
    quadratic, cost = sparse.diags([1.0] * (count - 1) + [0.0], format="csc"), margin.SLACK_COST * np.eye(count)[-1]
    settings = clarabel.DefaultSettings()
    settings.verbose = False
    limits, cones = -np.append(losses, np.zeros(count)), [clarabel.NonnegativeConeT(rows.shape[0])]
    return np.array(clarabel.DefaultSolver(quadratic, cost, rows, limits, cones, settings).solve().x[:-1])


@pytest.mark.parametrize("seed", range(8))
def test_the_planes_qp_matches_a_qp_solver(seed):
    rng, scale = np.random.default_rng(seed), 10.0 ** (seed % 4)
    planes, losses = scale * rng.normal(0.3, 1, (6, 3 + 2 * seed)), scale * rng.uniform(0, 3, 6)
    planes, losses = np.vstack([planes, planes[:2]]), np.append(losses, losses[:2])
    assert margin.solve_planes(planes, losses)[0] == pytest.approx(margin_by_qp_solver(planes, losses), abs=2e-3)


@pytest.mark.parametrize("seed", range(3))
def test_cutting_planes_reach_the_optimum_over_all_states(seed, monkeypatch):
    """Clauses of two literals have their most violating states among those with values 0, ½ and 1."""
    monkeypatch.setattr(margin, "SLACK_COST", 3.0)
    rng, n = np.random.default_rng(seed), 6
    truth, pairs = rng.integers(2, size=n).astype(float), rng.integers(NO_VARIABLE, n, (60, 2))
    signs = rng.choice([-1, 1], (60, 2)) * (pairs >= 0)
    clauses = block(Kind.LINEAR, pairs, signs, 1 - (signs > 0).sum(axis=1), np.zeros(60))
    broken = (clauses.losses(truth) > 0) & (rng.random(60) < 0.9)  # so that the first weights mostly agree with it
    ids = np.where(broken, WEIGHTS - 1, rng.integers(WEIGHTS - 1, size=60)).astype(np.int32)
    field = Field(n, WEIGHTS, (dataclasses.replace(clauses, weight_ids=ids),))
    states = np.array(list(itertools.product([0, 0.5, 1], repeat=n)))
    planes = np.array([features(field, state) for state in states]) - features(field, truth)
    best = margin_by_qp_solver(planes, np.abs(states - truth).sum(axis=1))
    assert best.max() > 0.1
    assert margin.learn(problem_of(field, truth)).weights == pytest.approx(best, abs=0.03)


def test_signs_settle_on_a_local_optimum_where_the_truth_is_fractional():
    rng = np.random.default_rng(0)
    field, truth = random_field(rng, 10, [Kind.SQUARED]), rng.uniform(0.2, 0.8, 10)
    problem, first = problem_of(field, truth), np.where(truth < 0.5, 1.0, -1.0)
    state, signs = margin.most_violating(problem, Predictor(problem.potentials, 1), 3 * problem.start, first)
    assert (signs != first).any()
    assert (np.sign(state - truth) == signs).all()
    assert state == pytest.approx(solve_qp(field, 3 * problem.start, -signs)[0], abs=0.02)


def test_blocks_follow_sums_and_equalities_but_not_implications():
    implication, same = (
        block(kind, [pair], [[1, -1]], [0]) for kind, pair in ((Kind.AT_MOST, [5, 6]), (Kind.EQUAL, [7, 8]))
    )
    field = Field(9, 1, (sums([0, 1], [1, 2]), block(Kind.AT_MOST, [[3, 4]], [[1, 1]], [-1]), implication, same))
    assert tied_variables(Potentials.of(field)).tolist() == [0, 0, 0, 1, 1, 2, 3, 4, 4]
    assert Simplices.of(Potentials.of(field)).owners.tolist() == [0, 0] + [-1] * 7


def test_a_sum_completes_the_truth_that_it_decides():
    simplices = Simplices.of(Potentials.of(Field(10, 1, (sums([0, 1, 2], [3, 4, 5], [6, 7, 8]),))))
    nan = np.nan
    completed = simplices.completed(np.array([1, nan, nan, 0.2, 0.3, nan, 0, nan, nan, nan]))
    np.testing.assert_allclose(completed, [1, 0, 0, 0.2, 0.3, 0.5, 0, nan, nan, nan])


def test_samples_and_held_out_truth_keep_components_whole():
    n, rng = 120_000, np.random.default_rng(0)
    own, truth = np.arange(n)[:, None], rng.random(n)
    pulls = [block(Kind.SQUARED, own, [[sign]], -sign * truth, [weight]) for sign, weight in ((1, 0), (-1, 1))]
    problem = problem_of(Field(n, 2, (*pulls, sums(*own.reshape(-1, 3)))), truth)
    sample = problem.sample()
    assert len(sample.potentials) < len(problem.potentials) / 2
    assert len(sample.potentials) == 7 * len(sample.truth) // 3
    assert sample.potentials.features(sample.truth) == pytest.approx(0)
    held = direct.hold_out(problem).reshape(-1, 3)
    assert held.mean() == pytest.approx(direct.HELD_OUT)
    assert (held == held[:, :1]).all()


def test_large_components_are_not_sampled():
    n, rng = 240_000, np.random.default_rng(0)
    chains = np.arange(n).reshape(-1, 2_000)
    links = np.stack([chains[:, :-1].ravel(), chains[:, 1:].ravel()], axis=1)
    problem = problem_of(Field(n, 1, (block(Kind.SQUARED, links, [[1, -1]], np.zeros(len(links))),)), rng.random(n))
    assert problem.has_small_components
    assert problem.sample() is problem
