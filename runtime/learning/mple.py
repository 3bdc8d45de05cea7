"""Maximum pseudolikelihood: the product over blocks of `p(block's truth | the rest of the truth)`.

A block is one variable, or a simplex. The gradient of its negative logarithm is `Σ_blocks Φ_block(truth) − E[Φ_block]`,
so a potential counts once for each block that it touches. Blocks with one degree of freedom are integrated, within the
interval that other hard potentials leave them. Larger simplices are averaged over fixed samples.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from srlc.runtime.field import Floats, Kind
from srlc.runtime.learning import conditionals
from srlc.runtime.learning.blocks import ROUNDING, Simplices
from srlc.runtime.learning.potentials import Mask, Places, Potentials
from srlc.runtime.learning.problem import Completion, Fit, Predictor, Problem, best_fit
from srlc.runtime.learning.search import Evaluation, Search

SAMPLES, SAMPLES_PER_VARIABLE = 256, 32
SHRINKAGE = 4.0  # of an indexed weight's members
STEPS = 200
PRECISION = 1e-5  # a gain in the log-likelihood, per variable, that is not worth more steps
LATENT_ROUNDS = 3


def learn(problem: Problem) -> Fit:
    """Latent variables are set to their most probable values, in turn with the weights."""
    search, complete = Search(problem), Completion(problem)
    point, rounds = search.origin, 1 if problem.known.all() else LATENT_ROUNDS
    for done in range(rounds):
        problem.progress(done / rounds)
        objective = Pseudolikelihood(problem, complete(search.weights(point)))
        point = search.minimise(objective, point, SHRINKAGE, STEPS, PRECISION * problem.known.sum())
    predictor = Predictor(problem.potentials, problem.threads)
    return best_fit(problem, predictor, [search.weights(point)], search.evaluations)


@dataclass(frozen=True, eq=False)
class Terms:
    """Pairs of a block and a soft potential that touches it, block by block."""

    starts: Places
    rows: Places
    offsets: Floats


@dataclass(frozen=True, eq=False)
class Lines(Terms):
    slopes: Floats

    def expect(self, squared: Mask, weights: Floats, expected: Floats) -> float:
        return conditionals.integrate_lines(self.starts, self.slopes, self.offsets, squared, weights, expected)


@dataclass(frozen=True, eq=False)
class Sampled(Terms):
    coefficients: tuple[Places, Places, Floats]  # compressed rows: a term each, over the places in its block
    truths: Floats
    samples: Floats

    def expect(self, squared: Mask, weights: Floats, expected: Floats) -> float:
        terms = (*self.coefficients, self.offsets, squared, weights)
        return conditionals.average_simplices(self.starts, *terms, self.truths, self.samples, expected)


class Pseudolikelihood:
    """Its negative logarithm, up to a constant, as a function of the weights."""

    def __init__(self, problem: Problem, truth: Floats) -> None:
        potentials, simplices = problem.potentials, Simplices.of(problem.potentials)
        distances = potentials.distances(truth)
        sizes = simplices.sums(np.ones(len(truth))).astype(int)
        usable = (simplices.sums(problem.known) > 0) & (simplices.totals > ROUNDING)
        usable &= np.abs(simplices.sums(truth) - simplices.totals) < 0.01
        by_simplex = np.argsort(simplices.owners, kind="stable")[np.count_nonzero(~simplices.members) :]

        def members(size: int) -> Places:
            return by_simplex[np.repeat(usable & (sizes == size), sizes)].reshape(-1, size)

        singles, rng = np.flatnonzero(problem.known & ~simplices.members), np.random.default_rng(problem.seed)
        groups: list[Lines | Sampled] = [_lines(potentials, distances, truth, singles, members(2))]
        groups += [_sampled(potentials, distances, truth, members(k), rng) for k in np.unique(sizes[usable]) if k > 2]
        self._groups = [
            (group, potentials.weight_ids[group.rows], potentials.kinds[group.rows] == Kind.SQUARED)
            for group in groups
            if len(group.rows)
        ]
        self._at_truth = [np.maximum(distances[group.rows], 0) ** (1 + squared) for group, _, squared in self._groups]

    def __call__(self, weights: Floats) -> Evaluation:
        value, gradient, squares = 0.0, np.zeros(len(weights)), np.zeros(len(weights))
        for (group, ids, squared), at_truth in zip(self._groups, self._at_truth, strict=True):
            own, expected = weights[ids], np.empty(len(ids))
            value += own @ at_truth + group.expect(squared, own, expected)
            gradient += np.bincount(ids, at_truth - expected, len(weights))
            squares += np.bincount(ids, (at_truth - expected) ** 2, len(weights))
        return Evaluation(value, weights * gradient, weights**2 * squares)


def _starts(blocks: Places) -> Places:
    """Where each run of equal labels starts, and where the last one ends."""
    return np.append(np.flatnonzero(np.diff(blocks, prepend=-1)), len(blocks))


def _lines(potentials: Potentials, distances: Floats, truth: Floats, singles: Places, pairs: Places) -> Lines:
    """A single variable moves alone, and the two of a simplex move against each other."""
    rising, falling = np.append(singles, pairs[:, 0]), pairs[:, 1]
    count, signs = len(rising), np.repeat([1.0, -1.0], [len(rising), len(falling)])
    lines = np.append(np.arange(count), np.arange(len(singles), count))
    directions = sparse.csr_array((signs, (np.append(rising, falling), lines)), (len(truth), count))
    terms = (potentials.matrix @ directions).tocoo()
    terms.eliminate_zeros()
    rows, lines, slopes = terms.row, terms.col, terms.data

    # How far each may move from the truth. A hard potential that the truth breaks sets no limit.
    low, high = -truth[rising], np.append(1 - truth[singles], truth[falling])
    kinks, hard, equal = -distances[rows] / slopes, potentials.hard[rows], potentials.kinds[rows] == Kind.EQUAL
    holds = hard & (np.where(equal, np.abs(distances[rows]), distances[rows]) <= ROUNDING)
    for limit, tighten, side in ((low, np.maximum, slopes < 0), (high, np.minimum, slopes > 0)):
        tighten.at(limit, lines[holds & (side | equal)], kinks[holds & (side | equal)])

    kept = np.flatnonzero(~hard & (high - low > ROUNDING)[lines])
    kept = kept[np.lexsort((kinks[kept], lines[kept]))]
    rows, lines, slopes = rows[kept], lines[kept], slopes[kept]
    return Lines(_starts(lines), rows, distances[rows] + slopes * low[lines], slopes * (high - low)[lines])


def _sampled(
    potentials: Potentials, distances: Floats, truth: Floats, members: Places, rng: np.random.Generator
) -> Sampled:
    """Simplices of one size, whose variables are the rows of `members`."""
    size, soft = members.shape[1], np.flatnonzero(~potentials.hard)
    touching = potentials.matrix[soft][:, members.ravel()].tocoo()
    blocks, places = np.divmod(touching.col.astype(np.int64), size)
    order = np.lexsort((touching.row, blocks))
    rows, blocks, places, entries = soft[touching.row[order]], blocks[order], places[order], touching.data[order]
    entry_starts = _starts(blocks * len(potentials) + rows)
    firsts, totals = entry_starts[:-1], truth[members].sum(axis=1)
    offsets = distances[rows[firsts]] - np.add.reduceat(entries * truth[members[blocks, places]], firsts)
    starts = _starts(blocks[firsts])
    truths = (truth[members] / totals[:, None])[blocks[firsts][starts[:-1]]]
    # Each draw comes with its rotations, so that chance favours no variable.
    draws = rng.dirichlet(np.ones(size), max(SAMPLES // size, SAMPLES_PER_VARIABLE)).T
    samples = np.ascontiguousarray(np.hstack([np.roll(draws, turn, axis=0) for turn in range(size)]))
    return Sampled(starts, rows[firsts], offsets, (entry_starts, places, entries * totals[blocks]), truths, samples)
