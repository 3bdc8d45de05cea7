"""Solves components in epochs: measure the gap, choose the working set, then iterate from a new anchor."""

import numpy as np

from srlc.runtime.admm.arrays import (
    EPOCH,
    ERROR,
    FEASIBLE,
    HARD,
    ITERATIONS,
    OBJECTIVE,
    PAIRS,
    REFUTED,
    REPORT_WIDTH,
    SCALE,
    SIZE,
    SOLVED,
    STALLED,
    STATUS,
    SUMS,
    TABLES,
    UNFINISHED,
    VIOLATION,
    Components,
    Costs,
    Goal,
    Pieces,
    Rows,
    Share,
    State,
    Team,
    Working,
)
from srlc.runtime.admm.kernels.common import clip, inlined, kernel, signed
from srlc.runtime.admm.kernels.potentials import open_rows, restart_rows, spread, step_rows
from srlc.runtime.admm.kernels.team import largest, portion, stopped, total, wait
from srlc.runtime.admm.kernels.variables import collect, fold, restart_variables, settle, step_variables

_SHORTEST_EPOCH = 8.0
_LEAST_INERTIA = 0.05  # in typical weights: keeps a variable with no row in the working set from leaping
_PATIENCE = 8  # epochs spoilt by rows outside the working set, before it is widened
_FAR = 0.05  # a relative gap
_PROOFS = 3  # epochs in a row that must prove infeasibility; by then the rows that clash stand out


@inlined
def _own_rows(components: Components, c: int, table: int, team: Team) -> tuple[int, int]:
    return portion(team, components.rows[c * TABLES + table], components.rows[(c + 1) * TABLES + table])


@inlined
def _share(rows: Rows, components: Components, c: int, team: Team) -> Share:
    first_sum, end_sum = components.rows[c * TABLES + SUMS], components.rows[(c + 1) * TABLES + SUMS]
    end = components.variables[c + 1]
    own = portion(team, components.variables[c], rows.cells[3 * first_sum] if first_sum < end_sum else end)
    sums = portion(team, first_sum, end_sum)
    first_summed = signed(rows.cells[3 * sums[0]] if sums[0] < end_sum else end)
    end_summed = signed(rows.cells[3 * sums[1]] if sums[1] < end_sum else end)
    return Share(own[0], own[1], sums[0], sums[1], first_summed, end_summed)


@inlined
def _is_sparse(components: Components, c: int) -> bool:
    """Whether the component has few enough rows, for its size, that it may be long and thin."""
    variables, rows = signed(components.variables[c + 1] - components.variables[c]), 0
    for table in range(SUMS):
        rows += signed(components.rows[(c + 1) * TABLES + table] - components.rows[c * TABLES + table])
    return variables >= 100 and rows <= 12 * variables


@inlined
def _spans(share: Share) -> tuple[tuple[int, int], tuple[int, int]]:
    return (share.first, share.end), (share.first_summed, share.end_summed)


@kernel
def _open(
    rows: Rows,
    pieces: Pieces,
    components: Components,
    costs: Costs,
    state: State,
    team: Team,
    goal: Goal,
    c: int,
    share: Share,
) -> tuple[float, float, float]:
    """Take in the weights and the start. Returns a typical weight, a negligible cost, and a cost's rounding error."""
    count = added = reciprocals = 0.0
    for table in range(SUMS):
        first, end = _own_rows(components, c, table, team)
        sums = open_rows(rows, costs, state, first, end, team.rank * state.variable_count)
        count, added, reciprocals = count + sums[0], added + sums[1], reciprocals + sums[2]
    for first, end in _spans(share):
        sums = fold(rows, pieces, costs, first, end)
        count, added, reciprocals = count + sums[0], added + sums[1], reciprocals + sums[2]
    count, added, reciprocals = total(team, count), total(team, added), total(team, reciprocals)
    if count == 0:
        count = added = reciprocals = 1.0
    harmonic = count / reciprocals
    unit = np.sqrt(harmonic * added / count)

    for first, end in _spans(share):
        for i in range(first, end):
            touched = collect(state, team.size, state.inertia, i) > 0 or i >= share.first_summed
            # With no iterations to run, the start is measured as it is.
            settle(pieces, costs, state, i, (touched or goal.max_iterations == 0) and goal.has_start != 0)
    return unit, 1e-6 * harmonic * count, 1e-14 * added


@kernel
def _restart(
    rows: Rows,
    pieces: Pieces,
    components: Components,
    costs: Costs,
    state: State,
    working: Working,
    team: Team,
    c: int,
    share: Share,
    margin: float,
    unit: float,
) -> tuple[int, float, float, float, float, float, float]:
    """Anchor the iteration at (x, y). Returns what `restart_rows` does, then the lag, for the whole component."""
    offset = team.rank * state.variable_count
    for first, end in _spans(share):
        for i in range(first, end):
            state.inertia[i] = _LEAST_INERTIA * unit
            collect(state, team.size, state.forces, i)
    wait(team)

    count, primal, dual, unpaid, worst, missed = signed(0), 0.0, 0.0, 0.0, 0.0, 0.0
    for table in range(SUMS):
        first, end = _own_rows(components, c, table, team)
        reach = np.inf if table == PAIRS else margin  # pairs are cheap, and carry values along chains
        part = restart_rows(rows, costs, state, working, count, first, end, offset, reach, unit)
        count, primal, dual, unpaid = part[0], primal + part[1], dual + part[2], unpaid + part[3]
        worst, missed = max(worst, part[4]), missed + part[5]
    wait(team)

    cost, bound, _, lag = restart_variables(pieces, costs, state, team.size, share.first, share.end, 0.0)
    primal, dual = primal + cost, dual + bound
    for j in range(share.first_sum, share.end_sum):
        first, y = signed(rows.cells[3 * j]), state.y[j]
        cost, bound, added, own_lag = restart_variables(
            pieces, costs, state, team.size, first, first + rows.cells[3 * j + 1], y
        )
        distance, lag = added + rows.constants[j], lag + own_lag
        violation = abs(distance) if (costs.above[j] if distance > 0 else costs.below[j]) else 0.0
        primal, dual = primal + cost, dual + bound + rows.constants[j] * y
        unpaid, worst = unpaid + abs(y) * violation, max(worst, violation)
    primal, dual, unpaid = total(team, primal), total(team, dual), total(team, unpaid)
    return count, primal, dual, unpaid, largest(team, worst), total(team, missed), total(team, lag)


@kernel
def _refutes(rows: Rows, pieces: Pieces, state: State, working: Working, count: int, team: Team, share: Share) -> bool:
    """Whether the hard rows' y proves that they cannot all hold: y·(Ax + b) > 0 for every x within the bounds."""
    for first, end in _spans(share):
        for i in range(first, end):
            collect(state, team.size, state.forces, i)
    wait(team)
    least = size = 0.0
    for k in range(count):
        j = signed(working.rows[k])
        if rows.kinds[j] == HARD:
            spread(rows, j, state.y[j], state.forces, team.rank * state.variable_count)
            least, size = least + rows.constants[j] * state.y[j], size + abs(rows.constants[j] * state.y[j])
    wait(team)
    for j in range(share.first_sum, share.end_sum):
        least, size = least + rows.constants[j] * state.y[j], size + abs(rows.constants[j] * state.y[j])
        for i in range(signed(rows.cells[3 * j]), signed(rows.cells[3 * j] + rows.cells[3 * j + 1])):
            state.forces[i] += state.y[j]
    for first, end in _spans(share):
        for i in range(first, end):
            force = collect(state, team.size, state.forces, i)
            least += force * (pieces.lefts[pieces.starts[i]] if force > 0 else pieces.rights[pieces.starts[i + 1] - 1])
            size += abs(force)
    return total(team, least) > 1e-9 * total(team, size)


@kernel
def _rebalanced(state: State, working: Working, count: int, team: Team, share: Share, scale: float) -> float:
    """Move the penalties' scale towards the one at which x and y would have come equally far in this epoch."""
    primal = dual = 0.0
    for first, end in _spans(share):
        for i in range(first, end):
            primal += state.inertia[i] * (state.x[i] - state.anchors[i]) ** 2
    for k in range(count):
        dual += (state.y[working.rows[k]] - working.anchors[k]) ** 2 / working.steps[k]
    primal, dual = total(team, primal), total(team, dual)
    if primal + dual == 0:
        return scale
    ratio = np.sqrt(dual / primal) / scale
    return clip(scale * clip(ratio, 1 / 8, 8.0) ** 0.3, 1e-8, 1e8)


@kernel
def solve_components(
    rows: Rows,
    pieces: Pieces,
    components: Components,
    costs: Costs,
    state: State,
    working: Working,
    team: Team,
    goal: Goal,
    first: int,
    end: int,
) -> None:
    """Solve components `first` to `end`, each until its own gap is closed.

    An epoch is a reflected Halpern iteration, z ← k/(k+1)·(2T(z) - z) + 1/(k+1)·anchor, where T is one ADMM step on
    z = (x, y). Its last step is plain T, which leaves x and y within their bounds for the gap to be measured.
    """
    for c in range(first, end):
        share, report = _share(rows, components, c, team), c * REPORT_WIDTH
        status, iterations = signed(state.reports[report + STATUS]), signed(state.reports[report + ITERATIONS])
        scale, length = state.reports[report + SCALE], max(state.reports[report + EPOCH], _SHORTEST_EPOCH)
        if not goal.patience and status != STALLED:
            continue
        patience = goal.patience if _is_sparse(components, c) else 0
        unit, negligible, rounding = _open(rows, pieces, components, costs, state, team, goal, c, share)
        surprises = proofs = 0
        margin, last_error, last_worst = 0.0, np.inf, np.inf
        while True:
            count, primal, dual, unpaid, worst, missed, lag = _restart(
                rows, pieces, components, costs, state, working, team, c, share, margin, unit
            )
            error = max(abs(primal - dual) + unpaid - rounding, 0.0)
            size = max(abs(primal), abs(dual), negligible)
            status = SOLVED if error <= goal.tolerance * size and worst <= FEASIBLE else UNFINISHED
            if worst > FEASIBLE and proofs >= _PROOFS:
                status = REFUTED
            elif status == UNFINISHED and 0 < patience * (1 if error > _FAR * size else 5) <= iterations:
                status = STALLED
            if team.rank == 0:
                state.reports[report + STATUS], state.reports[report + ITERATIONS] = status, iterations
                state.reports[report + OBJECTIVE], state.reports[report + VIOLATION] = primal, worst
                state.reports[report + ERROR], state.reports[report + SIZE] = error, size
                state.reports[report + SCALE], state.reports[report + EPOCH] = scale, length
            # A tiny violation that stands still is rounding in the data, and no more iterations will remove it.
            final = error <= 1e-13 * size if worst <= 1e-10 else abs(worst - last_worst) <= 1e-3 * worst
            done = status == SOLVED and (final or iterations >= goal.spare_iterations)
            if done or status >= REFUTED or iterations >= goal.max_iterations:
                break

            if iterations and missed > error / 2:  # the working set was the trouble: look sooner, and then wider
                length, surprises = max(length / 2, _SHORTEST_EPOCH), surprises + 1
                margin = 4 * margin + 0.001 if surprises > _PATIENCE else 0.0
            elif error > last_error / 2:
                length = min(1.3 * length, max(0.4 * iterations, _SHORTEST_EPOCH))
            last_error, last_worst = error, worst
            if iterations:
                # Greater penalties slow x and hasten y. Leaning towards the side that holds more of the gap keeps
                # `_rebalanced` from feeding on its own effect.
                rows_lag = abs(primal - dual - lag) + unpaid + 0.01 * goal.tolerance * size * worst / FEASIBLE
                scale *= clip((rows_lag + rounding) / (abs(lag) + rounding), 0.01, 100.0) ** 0.12

            steps = min(signed(length), goal.max_iterations - iterations)
            for step in range(1, steps + 1):
                blend = step / (step + 1) if step < steps else 0.0
                step_variables(rows, pieces, costs, state, share, team.size, scale, blend)
                wait(team)
                step_rows(rows, costs, state, working, count, team.rank * state.variable_count, scale, blend)
                wait(team)
                if stopped(team):
                    return
            iterations += steps
            scale = _rebalanced(state, working, count, team, share, scale)
            proofs = (
                proofs + 1 if worst > FEASIBLE and _refutes(rows, pieces, state, working, count, team, share) else 0
            )
