"""Takes the rows' multipliers back to the field's potentials."""

from __future__ import annotations

import numpy as np

from srlc.runtime.admm.arrays import CONSTANT, FEASIBLE, HARD, IMPOSSIBLE, LINEAR, SINGLES, SQUARED, SUMS
from srlc.runtime.admm.layout import Layout, weigh
from srlc.runtime.field import Field, Floats, Kind

Conflict = tuple[tuple[int, int], ...]

_AT_BEND = 1e-9
_CONFLICT_SIZE = 8
_CONFLICT_SHARE = 0.02  # of the strongest multiplier: weaker ones are bystanders


def potential_duals(
    field: Field, layout: Layout, weights: Floats, values: Floats, y: Floats, linear: Floats
) -> list[Floats]:
    """One multiplier for each potential. `y` lacks the singles', which are whatever balances their variables."""
    singles, sides = layout.table(SINGLES), weigh(field, layout, weights)
    y = y.copy()
    y[singles] = 0
    forces = np.empty_like(values)
    forces[layout.numbers] = linear + _forces(field, _shared_out(field, layout, weights, sides, y))
    x = np.empty_like(values)
    x[layout.numbers] = values

    variables, coefficients = layout.singles()
    kinds, above, below = layout.rows.kinds[singles], sides[0][singles], sides[1][singles]
    distances = coefficients * x[variables] + layout.rows.constants[singles]
    at_bend = np.abs(distances) <= np.where(kinds == HARD, FEASIBLE, _AT_BEND * coefficients)
    pulls = np.where(distances > 0, above, -below)
    pulls *= np.where(kinds == SQUARED, 2 * np.abs(distances), (kinds == LINEAR) & ~at_bend)

    # At its bend a single pulls with any strength up to its weight. Soft ones take what they can, hard ones the rest.
    for kind in (LINEAR, HARD):
        needed = -(forces + np.bincount(variables, coefficients * pulls, len(x)))[variables]
        limits = np.where(needed > 0, above, below) * (at_bend & (kinds == kind))
        available = np.bincount(variables, coefficients * limits, len(x))[variables]
        used = np.divide(needed, available, out=np.zeros(len(needed)), where=available > 0)
        pulls += limits * (np.clip(used, -1, 1) if kind == LINEAR else used)
    y[singles] = pulls
    return _shared_out(field, layout, weights, sides, y)


def _shared_out(field: Field, layout: Layout, weights: Floats, sides: tuple[Floats, Floats], y: Floats) -> list[Floats]:
    """Divide each row's multiplier among the potentials merged into the side that pulls, by weight."""
    per_weight = np.zeros(2 * len(y) + 3)  # by slot; the negative ones read the last three places
    np.divide(y, sides[0], out=per_weight[0:-3:2], where=y > 0)
    np.divide(-y, sides[1], out=per_weight[1:-3:2], where=y < 0)
    duals = []
    for block, slots in zip(field.blocks, layout.slots, strict=True):
        shares = per_weight[slots]
        if block.kind is Kind.EQUAL:
            shares -= per_weight[slots ^ (slots >= 0)]
        elif len(block) and not block.kind.hard:
            constant = slots == CONSTANT
            shares[constant] = 2 * block.constants[constant] if block.kind is Kind.SQUARED else 1
            shares *= weights[block.weight_ids]
        duals.append(shares)
    return duals


def _forces(field: Field, duals: list[Floats]) -> Floats:
    """Aᵀy."""
    forces = np.zeros(field.variable_count + 1)  # NO_VARIABLE adds to the last place
    for block, y in zip(field.blocks, duals, strict=True):
        if y.any():
            np.add.at(forces, block.variables.ravel(), (block.coefficients * y[:, None]).ravel())
    return forces[:-1]


def plain_conflict(field: Field, layout: Layout) -> Conflict:
    """Hard potentials that clash without any iteration: one with the box, singles together, or singles with a sum."""
    if layout.excess > FEASIBLE:
        index = next(index for index, slots in enumerate(layout.slots) if (slots == IMPOSSIBLE).any())
        return ((index, int(np.argmax(layout.slots[index] == IMPOSSIBLE))),)
    singles, sums = layout.table(SINGLES), layout.table(SUMS)
    hard = layout.rows.kinds[singles] == HARD
    if not hard.any():
        return ()

    y, weights = np.zeros(len(layout.rows.kinds)), np.zeros(field.weight_count)
    sides = weigh(field, layout, weights)
    if len(layout.crossed):
        variables, coefficients = layout.singles()
        own, bends = hard & (variables == layout.crossed[0]), -layout.rows.constants[singles] / coefficients
        y[singles][np.argmin(np.where(own & (sides[0][singles] > 0), bends, np.inf))] = 1
        y[singles][np.argmax(np.where(own & (sides[1][singles] > 0), bends, -np.inf))] = -1
        return strongest(field, _shared_out(field, layout, weights, sides, y))

    overshoots = layout.overshoots()
    broken = (np.abs(overshoots) > FEASIBLE) & (np.where(overshoots > 0, sides[0][sums], sides[1][sums]) > 0)
    if not broken.any():
        return ()
    y[sums][np.argmax(broken)] = np.sign(overshoots[np.argmax(broken)])
    return certified_conflict(field, layout, y)


def certified_conflict(field: Field, layout: Layout, y: Floats) -> Conflict:
    """The hard potentials that weigh most in `y`, a proof of infeasibility, with the singles whose bounds it uses."""
    y, weights = np.where(layout.rows.kinds == HARD, y, 0), np.zeros(field.weight_count)
    forces = _forces(field, _shared_out(field, layout, weights, weigh(field, layout, weights), y))
    lows, highs = layout.bounds()
    corner = np.where(forces > 0, lows[layout.numbers], highs[layout.numbers])
    return strongest(field, potential_duals(field, layout, weights, corner, y, np.zeros(len(corner))))


def strongest(field: Field, duals: list[Floats]) -> Conflict:
    candidates = []
    for index, (block, y) in enumerate(zip(field.blocks, duals, strict=True)):
        if block.kind.hard and y.any():
            strengths = np.abs(y) * np.abs(block.coefficients * (block.variables >= 0)).max(axis=1)
            top = np.argsort(-strengths, kind="stable")[:_CONFLICT_SIZE]
            candidates += [(-strengths[row], index, int(row)) for row in top]
    candidates = sorted(candidates)[:_CONFLICT_SIZE]
    return tuple((index, row) for rank, index, row in candidates if rank <= _CONFLICT_SHARE * candidates[0][0])
