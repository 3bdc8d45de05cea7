"""The optimiser against scikit-learn, the optimality conditions and numerical differentiation."""

import numpy as np
import pytest
from scipy import optimize, sparse
from sklearn.linear_model import LogisticRegression

from srlc.runtime.logistic import solver
from srlc.runtime.logistic.design import Design, Term, probabilities
from srlc.runtime.logistic.solver import Problem, minimise


def random_problem(seed, classes, l1, l2, dense=True):
    rng = np.random.default_rng(seed)
    matrix = rng.poisson(1, (200, 30)) * rng.uniform(0.1, 20, 30)
    matrix[:, 0] = 1
    matrix[:, 1] = matrix[:, 2] + matrix[:, 3]  # counts are often collinear
    scores = (matrix[:, 1:6] / matrix[:, 1:6].std(axis=0)) @ rng.normal(size=(5, classes))
    labels = np.eye(classes)[(scores - scores.mean(axis=0) + rng.gumbel(size=scores.shape)).argmax(axis=1)]
    penalised = (np.arange(30) > 0)[:, None]
    design = Design(matrix if dense else sparse.csc_array(matrix), np.zeros(200))
    return Problem(design, labels[:, 1:] if classes == 2 else labels, np.ones(200), l1 * penalised, l2 * penalised, 0)


def solve(problem):
    return minimise(problem, np.zeros((30, problem.labels.shape[1])), 1e-10)[0]


@pytest.mark.parametrize("classes", [2, 3])
def test_l2_matches_scikit_learn(classes):
    problem = random_problem(0, classes, 0.0, 2.0)
    features = problem.design.matrix[:, 1:]
    truth = problem.labels.argmax(axis=1) if classes > 2 else problem.labels[:, 0]
    expected = (
        LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12).fit(features, truth).predict_proba(features)
    )
    found = probabilities(problem.design.log_odds(solve(problem)))
    assert found == pytest.approx(expected[:, -found.shape[1] :], abs=1e-4)


@pytest.mark.parametrize(("classes", "newton_columns"), [(2, 200), (2, 0), (3, 200)])
@pytest.mark.parametrize(("l1", "l2"), [(40.0, 0.0), (15.0, 3.0)])
@pytest.mark.parametrize("seed", range(3))
def test_l1_meets_the_optimality_conditions(seed, classes, newton_columns, l1, l2, monkeypatch):
    monkeypatch.setattr(solver, "NEWTON_COLUMNS", newton_columns)
    problem = random_problem(seed, classes, l1, l2, dense=seed > 0)
    theta = solve(problem)
    matrix = problem.design.matrix
    gradient = matrix.T @ (probabilities(matrix @ theta) - problem.labels) + problem.l2 * theta
    assert 0 < (theta == 0).sum() < theta.size - theta.shape[1]
    assert np.abs(gradient + problem.l1 * np.sign(theta))[theta != 0].max() < 0.01
    assert np.abs(gradient[theta == 0]).max() < l1 + 0.01


@pytest.mark.parametrize("width", [1, 3])
def test_the_gradient_of_products(width):
    rng = np.random.default_rng(0)
    examples, hidden, values = rng.integers(10, size=40), rng.integers(1, 6, (2, 40)), rng.normal(size=40)
    terms = [Term(examples, (0, *hidden), values), Term(examples, (), values), Term(np.arange(10), (1,), values[:10])]
    labels = np.eye(3)[rng.integers(3, size=10), :width]
    problem = Problem(Design.of(terms, 10, 6), labels, rng.random(10), np.zeros((6, 1)), np.ones((6, 1)))
    theta = rng.normal(size=(6, width))
    numerical = optimize.approx_fprime(theta.ravel(), lambda flat: problem.smooth(flat.reshape(6, width))[0])
    assert problem.smooth(theta)[1].ravel() == pytest.approx(numerical, abs=1e-4)
