"""Consensus ADMM with one number per potential."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from srlc.runtime.field import Field, Floats, Kind
from srlc.runtime.solution import Solution, Status


def load_kernels(on_compile: Callable[[], None] | None = None) -> None:
    """Make the kernels ready."""


class Solver:
    def __init__(self, field: Field, threads: int = 1) -> None:
        self.field = field

    def solve(
        self,
        weights: Floats,
        *,
        tolerance: float | None = None,
        max_iterations: int | None = None,
        start: Solution | Floats | None = None,
        linear: Floats | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> Solution:
        from scipy.sparse import coo_array, vstack

        n, blocks = self.field.variable_count, [block for block in self.field.blocks if len(block)]
        if not blocks:
            return Solution(Status.OPTIMAL, np.zeros(n), 0.0, 0.0, 0.0, 0)
        parts = []
        for block in blocks:
            rows, slots = np.nonzero(block.variables >= 0)
            entries = np.broadcast_to(block.coefficients, block.variables.shape)[rows, slots]
            parts.append(coo_array((entries, (rows, block.variables[rows, slots])), shape=(len(block), n)))
        a = vstack(parts).tocsr()
        b = np.concatenate([block.constants for block in blocks])
        kind = np.concatenate([np.full(len(block), block.kind) for block in blocks])
        w = np.concatenate([np.zeros(len(k)) + (0 if k.kind.hard else weights[k.weight_ids]) for k in blocks])
        hard, squared = kind >= Kind.AT_MOST, kind == Kind.SQUARED
        unit = w[w > 0].mean() if w.any() else 1.0
        rho = np.where(hard, 4 * unit, w)
        sigma = rho / np.maximum((a * a).sum(axis=1), 1e-9)
        total = np.maximum((a != 0).T @ rho, 1e-12 * unit)
        low, high = np.where(kind == Kind.EQUAL, -np.inf, 0), np.where(kind == Kind.LINEAR, w, np.inf)
        softness = np.where(squared, 0.5 / np.maximum(w, 1e-200), 0)
        cost = np.zeros(n) if linear is None else linear
        x, y, status = np.zeros(n), np.zeros(len(b)), Status.NOT_CONVERGED
        for iteration in range(1, (max_iterations or 50_000) + 1):
            x, old = np.clip(x - (a.T @ y + cost) / total, 0, 1), x
            y = np.clip((y + sigma * (a @ (2 * x - old) + b)) / (1 + sigma * softness), low, high)
            if iteration % 20 == 1:
                d = a @ x + b
                loss = np.where(kind == Kind.EQUAL, abs(d), np.maximum(d, 0))
                primal = w @ np.where(squared, loss**2, loss) + cost @ x
                dual = b @ y + np.minimum(a.T @ y + cost, 0).sum() - softness @ y**2 / 2
                gap = (abs(primal - dual) + abs(y) @ (loss * hard)) / max(abs(primal), abs(dual), 1e-3 * unit)
                violation = (loss * hard).max()
                if violation <= 1e-6 and gap <= (tolerance or (1e-9 if len(b) < 2000 else 1e-4)):
                    status = Status.OPTIMAL
                    break
                if b @ (y * hard) + np.minimum(a.T @ (y * hard), 0).sum() > 1e-6 * unit:
                    rows_of = [(i, j) for i, block in enumerate(self.field.blocks) for j in range(len(block))]
                    conflict = tuple(rows_of[j] for j in np.argsort(-abs(y * hard))[:5] if hard[j] and y[j])
                    return Solution(Status.INFEASIBLE, x, primal, gap, violation, iteration, conflict)
        return Solution(status, x, primal, gap, violation, iteration)
