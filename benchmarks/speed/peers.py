"""The solver alone against Clarabel, OSQP and HiGHS, on the same ground program and to the same accuracy."""

import importlib
import math
import multiprocessing
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import NamedTuple

import numpy as np
from scipy import sparse

import srlc
from srlc.runtime.admm import Solver
from srlc.runtime.field import Field, Floats, Kind

from .bench import Bench, row, seconds, table
from .scoring import VIOLATION_SLACK, Silent, score
from .shapes import SHAPES

TOLERANCE = 1e-4


class Program(NamedTuple):
    """Minimise Σ curvatures·z²/2 + costs·z, with lows ≤ Az ≤ highs and 0 ≤ z ≤ tops. z is x, then the hinges."""

    curvatures: Floats
    costs: Floats
    matrix: sparse.csc_matrix
    lows: Floats
    highs: Floats
    tops: Floats


def as_program(field: Field, weights: Floats) -> Program:
    parts, n = [], field.variable_count
    for block in field.blocks:
        rows, slots = np.nonzero(block.variables >= 0)
        entries = np.broadcast_to(block.coefficients, block.variables.shape)[rows, slots]
        parts.append(sparse.csr_matrix((entries, (rows, block.variables[rows, slots])), (len(block), n)))
    kinds = np.repeat([block.kind for block in field.blocks], list(map(len, field.blocks)))
    soft, highs = kinds <= Kind.SQUARED, -np.concatenate([block.constants for block in field.blocks])
    w = np.concatenate([np.broadcast_to(weights[block.weight_ids], len(block)) for block in field.blocks])[soft]
    squared = kinds[soft] == Kind.SQUARED
    return Program(
        np.append(np.zeros(n), 2 * w * squared),
        np.append(np.zeros(n), w * ~squared),
        sparse.hstack([sparse.vstack(parts), -sparse.eye(len(field), format="csc")[:, soft]], format="csc"),
        np.where(kinds == Kind.EQUAL, highs, -np.inf),
        highs,
        np.append(np.ones(n), np.full(len(w), np.inf)),
    )


def _with_bounds(program: Program) -> tuple[sparse.csr_matrix, Floats, Floats]:
    """Bounds as further rows. A squared hinge needs none."""
    bounded = (program.curvatures == 0) | np.isfinite(program.tops)
    matrix = sparse.vstack([program.matrix, sparse.eye(len(bounded), format="csr")[bounded]], format="csr")
    return matrix, np.append(program.lows, np.zeros(bounded.sum())), np.append(program.highs, program.tops[bounded])


def _clarabel(program: Program, tolerance: float) -> Callable[[], Floats]:
    import clarabel

    matrix, lows, highs = _with_bounds(program)
    equal = lows == highs
    upper, lower = np.isfinite(highs) & ~equal, np.isfinite(lows) & ~equal
    matrix = sparse.vstack([matrix[equal], matrix[upper], -matrix[lower]], format="csc")
    limits = np.concatenate([highs[equal], highs[upper], -lows[lower]])
    cones = [clarabel.ZeroConeT(int(equal.sum())), clarabel.NonnegativeConeT(int(upper.sum() + lower.sum()))]
    settings, quadratic = clarabel.DefaultSettings(), sparse.diags(program.curvatures, format="csc")
    settings.verbose, settings.max_threads, settings.tol_gap_rel, settings.tol_feas = False, 1, tolerance, tolerance
    return lambda: clarabel.DefaultSolver(quadratic, program.costs, matrix, limits, cones, settings).solve().x


def _osqp(program: Program, tolerance: float) -> Callable[[], Floats]:
    import osqp

    matrix, lows, highs = _with_bounds(program)
    problem = sparse.diags(program.curvatures, format="csc"), program.costs, matrix.tocsc(), lows, highs
    solver = osqp.OSQP()

    def solve() -> Floats:
        solver.setup(*problem, eps_abs=tolerance, eps_rel=tolerance, max_iter=10**6, verbose=False)
        return solver.solve(raise_error=False).x

    return solve


def _highs(program: Program, tolerance: float) -> Callable[[], Floats]:
    import highspy

    model, matrix, solver = highspy.HighsModel(), program.matrix, highspy.Highs()
    lp, hessian = model.lp_, model.hessian_
    lp.num_row_, lp.num_col_ = matrix.shape
    lp.col_cost_, lp.col_lower_, lp.col_upper_ = program.costs, np.zeros(len(program.tops)), program.tops
    lp.row_lower_, lp.row_upper_ = program.lows, program.highs
    lp.a_matrix_.start_, lp.a_matrix_.index_, lp.a_matrix_.value_ = matrix.indptr, matrix.indices, matrix.data
    settings = {"output_flag": False, "threads": 1, "ipm_optimality_tolerance": tolerance}
    if program.curvatures.any():
        diagonal = sparse.diags(program.curvatures, format="csc")
        hessian.dim_ = len(program.tops)
        hessian.start_, hessian.index_, hessian.value_ = diagonal.indptr, diagonal.indices, diagonal.data
    else:
        settings |= {"solver": "ipm", "run_crossover": "off"}
    for name, value in settings.items():
        solver.setOptionValue(name, value)
    solver.passModel(model)

    def solve() -> Floats:
        solver.run()
        return solver.getSolution().col_value

    return solve


PEERS = {"Clarabel": _clarabel, "OSQP": _osqp, "HiGHS": _highs}


def _attempt(prepare: Callable, program: Program, tolerance: float, pipe: Connection) -> None:
    solve = prepare(program, tolerance)
    pipe.send("ready")
    start = time.perf_counter()
    values = solve()
    pipe.send((time.perf_counter() - start, np.asarray(values, float)))


def _time_peer(prepare: Callable, program: Program, is_accurate: Callable, limit: float | None) -> float | None:
    """The time at the loosest setting that is accurate enough: None if it is stopped, and infinite if none is."""
    context = multiprocessing.get_context("fork")  # their own time limits do not interrupt a factorisation
    for tolerance in 10.0 ** -np.arange(3, 9):
        ours, theirs = context.Pipe()
        process = context.Process(target=_attempt, args=(prepare, program, tolerance, theirs))
        process.start()
        theirs.close()
        try:
            ours.recv()
            if not ours.poll(limit):
                return None
            taken, values = ours.recv()
        finally:
            process.kill()
            process.join()
        if is_accurate(values):
            return taken
    return math.inf


def solvers(bench: Bench) -> None:
    for module in ("clarabel", "osqp", "highspy", "srlc.runtime.admm.narrow"):
        importlib.import_module(module)
    note = (
        "One thread, presolve included. A peer is timed at its loosest tolerance that gives an objective within "
        f"{TOLERANCE:g} of srlc's and breaks no hard rule by over {VIOLATION_SLACK:g}. After `>`, it was stopped."
    )
    table("The solver alone", note, "Shape", "Potentials", "srlc", *PEERS, "Against the best")
    for name in bench.options.shape:
        program = srlc.load(bench.config(SHAPES[name], bench.options.size // 9)).compile(monitor=Silent())
        row(name, len(program.ground.field), *_compare(program.ground.field, program.weights, bench.options.patience))


def _compare(field: Field, weights: Floats, patience: float) -> list[str]:
    start = time.perf_counter()
    solution = Solver(field).solve(weights, tolerance=TOLERANCE)
    ours = time.perf_counter() - start

    def is_accurate(values: Floats) -> bool:
        objective, violation = score(field, weights, np.clip(values[: field.variable_count], 0, 1))
        return objective <= solution.objective * (1 + TOLERANCE) and violation <= VIOLATION_SLACK

    limit, program = max(patience * ours, 0.5) if patience else None, as_program(field, weights)
    times = [_time_peer(prepare, program, is_accurate, limit) for prepare in PEERS.values()]
    texts = [f"> {seconds(limit)}" if t is None else "failed" if t == math.inf else seconds(t) for t in times]
    best = min(limit if taken is None else taken for taken in times)
    return [seconds(ours), *texts, f"{'' if best in times else '> '}{best / ours:.1f}x"]
