"""Fitting under penalties whose strengths are given, or chosen by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.field import Floats
from srlc.runtime.logistic.design import Design, Indexes, losses
from srlc.runtime.logistic.solver import Problem, Solution, minimise

TOLERANCE, TUNING_TOLERANCE = 1e-8, 2e-2
RARE = 0.1
_SHARE_FLOOR, _SHARE_POWER = 0.02, 0.3  # of the members of a pool; a power of 0.5 would standardise each
_FAR_OFF = 1000  # standard deviations
_ROUNDING = 1e-12  # a smaller relative spread is only noise in the sums
_STEPS_EACH_WAY = 10
_FAR = 40  # steps to a penalty that nothing overcomes
_PRODUCT_START = -2.0  # steps: the usual penalties would shrink all its factors to 0 together
_WORTH_A_TRIAL = 2e-3
_WORTH_A_STEP = 1e-4  # the share by which the held-out loss must fall


@dataclass(frozen=True)
class Penalty:
    """`l1·|σθ| + ½·l2·(σθ)²`, where σ is a parameter's scale. If `tuned`, both are a start, and move together."""

    l1: float = 0.0
    l2: float = 0.0
    tuned: bool = False
    on_trial: bool = False  # tuning holds its parameters at 0, unless they lower the held-out loss
    least_l1: float = 0.0  # tuning goes no lower

    def moved(self, steps: float) -> Penalty:
        return replace(self, l1=max(self.l1 * 2.0**steps, self.least_l1), l2=self.l2 * 3.0**steps)


def usual_penalty(kind: str, labels: Floats) -> Penalty:
    """Where tuning starts. L1 starts near the pull that a useless standardised column has by chance."""
    chance = float(np.sqrt(len(labels) * labels.var(axis=0).mean()))
    return Penalty(0.0 if kind == "l2" else chance, 0.0 if kind == "l1" else min(chance, 10.0), tuned=True)


@dataclass(frozen=True, eq=False)
class Fold:
    """A design of all the examples, whose counts use no label of those that are `held` out."""

    design: Design
    held: NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Regression:
    design: Design
    labels: Floats
    groups: Mapping[str, Indexes]  # the parameters under each penalty; the rest have none
    pooled: Sequence[Indexes] = ()  # parameters that share a scale: one indexed weight, or one hidden feature
    intercept: int | None = None

    @cached_property
    def scales(self) -> Floats:
        """Each column's standard deviation, so that its units do not matter.

        That alone would leave a rare column almost unpenalised, so one is scaled as if `RARE` of the examples had it.
        A pool's scale is the typical size of its counts, and more for the members that more examples have: the
        common ones would otherwise swamp the rest.
        """
        mean, variance = self.design.moments(np.full(len(self.labels), 1 / len(self.labels)))
        squares, filled = variance + mean**2, (self.design.matrix != 0).sum(axis=0) / len(self.labels)
        rare = (filled > 0) & (filled < RARE)
        variance[rare] = np.maximum(variance[rare], squares[rare] / filled[rare] * RARE * (1 - RARE))
        scales = np.sqrt(np.where(variance > 1e-14 * squares, variance, squares))
        for pool in (pool for pool in self.pooled if filled[pool].any()):
            tilt = (filled[pool] + _SHARE_FLOOR) ** _SHARE_POWER
            typical = np.sqrt(squares[pool].sum() / filled[pool].sum())
            scales[pool] = typical * tilt / np.average(tilt, weights=filled[pool])
        return np.where(scales > 0, scales, 1)[:, None]

    def far_origins(self) -> dict[int, float]:
        """A value of each column that is far from 0 for its spread, as timestamps are.

        Rounding would lose such a column in the intercept, unless it is measured from there.
        """
        if self.intercept is None:
            return {}
        mean, variance = self.design.moments(np.full(len(self.labels), 1 / len(self.labels)))
        far = variance < (mean / _FAR_OFF) ** 2
        far[np.hstack([self.intercept, *self.pooled])] = False
        columns = np.flatnonzero(far)
        values = self.design.columns(columns, dense=True).matrix
        varies = np.ptp(values, axis=0) > _ROUNDING * np.abs(values[0])
        return dict(zip(columns[varies].tolist(), values[0, varies].tolist(), strict=True))

    def shift(self, theta: Floats, origins: Mapping[int, float], sign: int) -> None:
        """Move the intercept, in place: to suit columns that are measured from `origins`, or with -1 back."""
        for column, origin in origins.items():
            theta[self.intercept] += sign * origin * theta[column]

    def fit(self, penalties: Mapping[str, Penalty], start: Floats, fold: Fold | None = None) -> Solution:
        l1, l2 = np.zeros((2, len(start), 1))
        for name, members in self.groups.items():
            l1[members], l2[members] = penalties[name].l1, penalties[name].l2
        design, weights = (
            (fold.design, np.where(fold.held, 0.0, 1.0)) if fold else (self.design, np.ones(len(self.labels)))
        )
        problem = Problem(design, self.labels, weights, l1 * self.scales, l2 * self.scales**2, self.intercept)
        return minimise(problem, start, TUNING_TOLERANCE if fold else TOLERANCE)

    def tune(
        self, penalties: Mapping[str, Penalty], start: Floats, folds: Sequence[Fold], proceed: Callable[[], bool]
    ) -> tuple[dict[str, Penalty], float, Floats]:
        """The penalties of least held-out loss, that loss per example, and a good start for the final fit.

        Each penalty in turn walks along a logarithmic grid while the loss falls, and while `proceed()`.
        """
        names = [name for name in self.groups if penalties[name].tuned]
        latest: dict[int, Floats] = {}
        known: dict[tuple[float, ...], float] = {}
        tried: dict[tuple[Penalty, ...], float] = {}  # points below a least strength coincide

        def at(point: Sequence[float]) -> dict[str, Penalty]:
            return {**penalties, **{n: penalties[n].moved(steps) for n, steps in zip(names, point, strict=True)}}

        def loss(point: tuple[float, ...]) -> float:
            if (strengths := tuple(at(point).values())) not in tried:
                total = 0.0
                for number, fold in enumerate(folds):
                    # A product that has shrunk to 0 is a saddle, which a warm start would never leave.
                    warm = start if self.design.products else latest.get(number, latest.get(number - 1, start))
                    theta = latest[number] = self.fit(at(point), warm, fold)[0]
                    total += losses(fold.design.log_odds(theta), self.labels)[0][fold.held].sum()
                tried[strengths] = total / len(self.labels)
            return known.setdefault(point, tried[strengths])

        best: tuple[float, ...] = (_PRODUCT_START if self.design.products else 0.0,) * len(names)
        level = _WORTH_A_STEP if self.design.products else 1e-9  # a product shrinks to nearly 0, not exactly
        for axis in list(range(len(names))) * (2 if len(names) > 1 else 1):
            best = _walk(loss, best, axis, level, proceed)
        for axis in (axis for axis, name in enumerate(names) if penalties[name].on_trial):
            if loss(best) > loss(without := _beside(best, axis, _FAR)) * (1 - _WORTH_A_TRIAL):
                best = without
        final = at([best[axis] + _vertex(known, best, axis) for axis in range(len(names))])
        settled = {name: Penalty(penalty.l1, penalty.l2) for name, penalty in final.items()}
        return settled, loss(best), start if self.design.products else latest[0]


def _beside(point: tuple[float, ...], axis: int, steps: int) -> tuple[float, ...]:
    return (*point[:axis], point[axis] + steps, *point[axis + 1 :])


def _walk(
    loss: Callable[[tuple[float, ...]], float],
    best: tuple[float, ...],
    axis: int,
    level: float,
    proceed: Callable[[], bool],
) -> tuple[float, ...]:
    for direction in (1, -1):
        point = origin = best
        while abs(point[axis] + direction) <= _STEPS_EACH_WAY and proceed():
            least, point = loss(best), _beside(point, axis, direction)
            if loss(point) < least * (1 - _WORTH_A_STEP):
                best = point
            elif direction > 0 or abs(loss(point) - least) > level:  # the loss is level while all are held at 0
                break
        if best != origin:
            break
    return best


def _vertex(known: Mapping[tuple[float, ...], float], best: tuple[float, ...], axis: int) -> float:
    """The offset of the lowest point of the parabola through the best point and its neighbours."""
    below, middle, above = (known.get(_beside(best, axis, steps), np.nan) for steps in (-1, 0, 1))
    bend = below - 2 * middle + above
    return float(np.clip((below - above) / (2 * bend), -0.5, 0.5)) if bend > 0 else 0.0
