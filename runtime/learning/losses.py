"""Losses of predictions `x` against truth `y`. Each gives its values and their derivatives in `x`."""

from __future__ import annotations

import numpy as np

from srlc.runtime.field import Floats

MARGIN = 0.01  # MAP values reach 0 and 1, where the plain log loss is infinite
CORNER = 0.02  # the width over which the absolute loss is rounded


def squared(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    return (x - y) ** 2, 2 * (x - y)


def absolute(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    rounded = np.hypot(x - y, CORNER)
    return rounded - CORNER, (x - y) / rounded


def log(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """The Kullback-Leibler divergence between coins, both drawn a little away from 0 and 1."""
    p, q = (MARGIN + (1 - 2 * MARGIN) * value for value in (y, x))
    return p * np.log(p / q) + (1 - p) * np.log((1 - p) / (1 - q)), (1 - 2 * MARGIN) * (q - p) / (q * (1 - q))


LOSSES = {"squared": squared, "absolute": absolute, "log": log}
