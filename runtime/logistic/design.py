"""Log-odds as a function of the parameters.

Each entry of a term adds `value × Π θ[factor]` to its example's log-odds: an offset with no factor, a column of an
ordinary regression with one, and with more a product such as a weight times a hidden feature. θ has a row for each
parameter, and a column for each class, or one column for a binary target.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from srlc.runtime.field import Floats

Indexes: TypeAlias = NDArray[np.integer]
DENSE_FROM = 0.25  # the share of entries that are not 0


@dataclass(frozen=True, eq=False)
class Term:
    examples: Indexes
    factors: tuple[Indexes | int, ...]  # a parameter for each entry, or one for all
    values: Floats

    def log_odds(self, theta: Floats, size: int) -> Floats:
        return _sum_by(self.examples, self._product(theta), size)

    def gradient(self, theta: Floats, residuals: Floats) -> Floats:
        pull = residuals[self.examples]
        total = np.zeros_like(theta)
        for place, factor in enumerate(self.factors):
            total += _sum_by(np.broadcast_to(factor, len(pull)), pull * self._product(theta, place), len(theta))
        return total

    def _product(self, theta: Floats, skipped: int = -1) -> Floats:
        product = np.repeat(self.values[:, None], theta.shape[1], axis=1)
        for place, factor in enumerate(self.factors):
            if place != skipped:
                product *= theta[factor]
        return product


def _sum_by(groups: Indexes, values: Floats, size: int) -> Floats:
    return np.stack([np.bincount(groups, column, size) for column in values.T], axis=1, dtype=float)


@dataclass(frozen=True, eq=False)
class Design:
    matrix: Any  # (examples, parameters), dense or sparse, stored by column
    offset: Floats
    products: tuple[Term, ...] = ()

    @classmethod
    def of(cls, terms: Sequence[Term], examples: int, parameters: int, offset: float = 0.0) -> Design:
        offsets = np.full(examples, offset)
        for term in terms:
            if not term.factors:
                offsets += np.bincount(term.examples, term.values, examples)
        linear = [term for term in terms if len(term.factors) == 1]
        if sum(len(term.values) for term in linear) >= DENSE_FROM * examples * parameters:
            matrix = np.zeros((examples, parameters), order="F")
            for term in linear:  # no term lists a cell twice
                matrix[term.examples, term.factors[0]] += term.values
        else:
            cells = [(t.values, t.examples, np.broadcast_to(t.factors[0], len(t.values))) for t in linear]
            values, rows, columns = map(np.concatenate, zip(*cells, strict=True)) if cells else ([], [], [])
            matrix = sparse.csc_array((values, (rows, columns)), shape=(examples, parameters), dtype=float)
        return cls(matrix, offsets, tuple(term for term in terms if len(term.factors) > 1))

    @cached_property
    def transposed(self) -> Any:
        return self.matrix.T

    def columns(self, kept: Indexes, dense: bool) -> Design:
        """A linear design with only some parameters."""
        part = self.matrix if len(kept) == self.matrix.shape[1] else self.matrix[:, kept]
        return Design(part.toarray(order="F") if dense and sparse.issparse(part) else part, self.offset)

    def log_odds(self, theta: Floats) -> Floats:
        total = self.matrix @ theta + self.offset[:, None]
        for term in self.products:
            total += term.log_odds(theta, len(total))
        return total

    def gradient(self, theta: Floats, residuals: Floats) -> Floats:
        """Of a loss whose derivatives by the log-odds are `residuals`."""
        total = self.transposed @ residuals
        for term in self.products:
            total += term.gradient(theta, residuals)
        return total

    def moments(self, weights: Floats) -> tuple[Floats, Floats]:
        """Each column's mean and variance under `weights`, which sum to 1."""
        mean = self.transposed @ weights
        if sparse.issparse(self.matrix):
            return mean, np.maximum(self.transposed.power(2) @ weights - mean**2, 0)
        return mean, np.array([weights @ (column - at) ** 2 for column, at in zip(self.transposed, mean, strict=True)])


def probabilities(log_odds: Floats) -> Floats:
    """The sigmoid of one column, or the softmax of several."""
    return losses(log_odds, np.zeros_like(log_odds))[1]


def losses(log_odds: Floats, labels: Floats) -> tuple[Floats, Floats]:
    """Each example's negative log-likelihood, and the probabilities. `labels` has the shape of `log_odds`."""
    if log_odds.shape[1] == 1:
        small = np.exp(-np.abs(log_odds))
        loss = np.log1p(small) + np.maximum(log_odds, 0) - labels * log_odds
        return loss[:, 0], np.where(log_odds > 0, 1, small) / (1 + small)
    shifted = log_odds - log_odds.max(axis=1, keepdims=True)
    powers = np.exp(shifted)
    totals = powers.sum(axis=1, keepdims=True)
    return np.log(totals[:, 0]) - (labels * shifted).sum(axis=1), powers / totals
