"""MAP inference as a quadratic program for Clarabel, sharing no code with the solver."""

import clarabel
import numpy as np
from scipy import sparse

from srlc.runtime.field import Kind


def matrix_of(block, variable_count):
    rows, slots = np.nonzero(block.variables >= 0)
    entries = np.broadcast_to(block.coefficients, block.variables.shape)[rows, slots]
    return sparse.csr_matrix((entries, (rows, block.variables[rows, slots])), shape=(len(block), variable_count))


def solve_qp(field, weights, linear=None):
    """Return (values, objective), or None if the hard potentials cannot all hold.

    Each soft potential gets a slack s ≥ max(0, a·x + b) that costs w·s or w·s².
    """
    n, weights = field.variable_count, np.asarray(weights, dtype=float)
    blocks = [block for block in field.blocks if len(block)]
    a = sparse.vstack([sparse.csr_matrix((0, n)), *(matrix_of(block, n) for block in blocks)], format="csr")
    b = np.concatenate([[], *(block.constants for block in blocks)])
    kinds = np.concatenate([[], *(np.full(len(block), block.kind) for block in blocks)])
    w = np.concatenate([[], *(np.zeros(len(k)) + (0 if k.kind.hard else weights[k.weight_ids]) for k in blocks)])
    soft, at_most, equal = w > 0, kinds == Kind.AT_MOST, kinds == Kind.EQUAL
    m = int(soft.sum())
    unit = np.median(w[soft]) if m else 1.0
    scaled, squared = w[soft] / unit, kinds[soft] == Kind.SQUARED

    # One spare variable keeps the program from ever being empty.
    x, slack = sparse.eye(n, n + m + 1, format="csr"), sparse.eye(m, n + m + 1, k=n, format="csr")
    rows = [a[equal] @ x, a[at_most] @ x, a[soft] @ x - slack, -slack[~squared], -x, x]
    limits = [-b[equal], -b[at_most], -b[soft], np.zeros((~squared).sum()), np.zeros(n), np.ones(n)]
    constraints = sparse.vstack(rows, format="csc")
    cones = [clarabel.ZeroConeT(int(equal.sum())), clarabel.NonnegativeConeT(int(constraints.shape[0] - equal.sum()))]
    quadratic = sparse.diags(np.concatenate([np.zeros(n), 2 * scaled * squared, [1.0]]), format="csc")
    cost = np.concatenate([np.zeros(n) if linear is None else linear / unit, scaled * ~squared, [0.0]])

    settings = clarabel.DefaultSettings()
    settings.verbose = False
    for tolerance in (1e-12, 1e-9):  # the tighter one is now and then out of Clarabel's reach
        settings.tol_gap_abs = settings.tol_gap_rel = tolerance
        settings.tol_feas = max(tolerance, 1e-10)
        answer = clarabel.DefaultSolver(quadratic, cost, constraints, np.concatenate(limits), cones, settings).solve()
        if str(answer.status) in ("Solved", "AlmostSolved", "PrimalInfeasible"):
            break
    if "PrimalInfeasible" in str(answer.status):
        return None
    assert "Solved" in str(answer.status), answer.status
    return np.clip(answer.x[:n], 0, 1), answer.obj_val * unit
