"""Kernels that turn a field's potentials into distinct rows, ordered by connected component."""

import numpy as np

from srlc.runtime.admm.arrays import (
    CONSTANT,
    EQUAL,
    FEASIBLE,
    HARD,
    HARMLESS,
    IMPOSSIBLE,
    MERGE_CACHE,
    PAIRS,
    SINGLES,
    SUMS,
    TABLES,
    TRIPLES,
    WIDE,
    Census,
    Longs,
    Pieces,
    Places,
    Potentials,
    Rows,
    Terms,
)
from srlc.runtime.admm.kernels.common import clip, inlined, kernel, prefetch, signed
from srlc.runtime.field import Floats, Indices

_LOOKAHEAD = 8  # potentials
_MIX = 0x2545F4914F6CDD1D


@kernel
def _sort(keys: Floats | Longs, companions: Floats | Places, first: int, end: int) -> None:
    """Shell sort, since the ranges are mostly tiny or already in order."""
    gap = 1
    while 9 * gap < end - first:
        gap = 3 * gap + 1
    while gap:
        for k in range(first + gap, end):
            key, companion, place = keys[k], companions[k], k
            while place - gap >= first and keys[place - gap] > key:
                keys[place], companions[place] = keys[place - gap], companions[place - gap]
                place -= gap
            keys[place], companions[place] = key, companion
        gap //= 3


@inlined
def _read(block: Potentials, p: int, terms: Terms) -> tuple[int, float, float, bool]:
    """Put potential `p` in `terms`: variables ascending, each once, no coefficient 0.

    Returns their number, the least and greatest a·x in the box, and whether all coefficients are ±1.
    """
    variables, coefficients = terms
    filled, previous, ascending = 0, -1, True
    for slot in range(block.width):
        variable = block.variables[p * block.width + slot]
        variables[filled], coefficients[filled] = variable, block.coefficients[p * block.coefficient_step + slot]
        ascending &= (variable < 0) | (variable > previous)
        previous = max(previous, variable)
        filled += variable >= 0
    if not ascending:
        _sort(variables, coefficients, signed(0), filled)

    count, least, greatest, unit, added, size = 0, 0.0, 0.0, True, 0.0, 0.0
    for k in range(filled):
        added += coefficients[k]
        size += abs(coefficients[k])
        if k + 1 == filled or variables[k + 1] != variables[k]:
            if abs(added) > 1e-14 * size:  # less is what rounding leaves of terms that cancel
                variables[count], coefficients[count] = variables[k], added
                count += 1
                least += (added - abs(added)) / 2
                greatest += (added + abs(added)) / 2
                unit &= abs(added) == 1
            added = size = 0.0
    return count, least, greatest, unit


@inlined
def _likely_lead(block: Potentials, p: int) -> int:
    """Potential p's first variable, unless it cancels. Good enough to prefetch by."""
    lead = np.uint32(block.variables[p * block.width])  # unsigned, NO_VARIABLE is the greatest
    for slot in range(1, min(block.width, 3)):
        lead = min(lead, np.uint32(block.variables[p * block.width + slot]))
    return signed(np.int32(lead))


@inlined
def _fetch_place(block: Potentials, p: int, census: Census, numbers: Places, rows: Rows) -> None:
    """Prefetch for potentials to come: for a far one the start of its bucket, and for a nearer one its row."""
    far, near = p + 2 * _LOOKAHEAD, p + _LOOKAHEAD
    if far < block.length and block.slots[near] >= 0:
        lead = _likely_lead(block, far)
        prefetch(census.counts, block.slots[far] % TABLES * census.variable_count + lead)
        prefetch(numbers, lead)
        bucket = block.slots[near] % TABLES * census.variable_count + max(_likely_lead(block, near), 0)
        j = census.counts[bucket] + block.slots[near] // TABLES
        prefetch(rows.cells, 3 * j)
        prefetch(rows.constants, j)
        prefetch(rows.kinds, j)


@inlined
def _eased(kind: int, constant: float, least: float, greatest: float) -> float:
    """The nearest constant with which the potential, if hard, can hold in the box."""
    return clip(constant, -greatest if kind == EQUAL else -np.inf, -least if kind >= HARD else np.inf)


@inlined
def _root(parents: Indices, variable: int) -> int:
    while parents[variable] != variable:
        parents[variable] = parents[parents[variable]]
        variable = parents[variable]
    return variable


@inlined
def _unite(parents: Indices, one: int, other: int) -> None:
    if parents[one] != parents[other]:
        one, other = _root(parents, one), _root(parents, other)
        parents[max(one, other)] = min(one, other)


@kernel
def join_variables(length: int, width: int, variables: Indices, parents: Indices, loads: Longs) -> None:
    """Unite all variables that share a potential, even ones that cancel, and count each potential at one of them."""
    for p in range(length):
        lead = -1
        for slot in range(p * width, (p + 1) * width):
            if variables[slot] >= 0 and lead < 0:
                lead = signed(variables[slot])
                loads[lead] += 1
            elif variables[slot] >= 0:
                _unite(parents, lead, signed(variables[slot]))


@kernel
def take_census(block: Potentials, terms: Terms, census: Census) -> None:
    """Choose each potential's table, and join its variables. For now its slot notes the table and its turn there."""
    variables = terms.variables
    for p in range(block.length):
        count, least, greatest, unit = _read(block, p, terms)
        constant = block.constants[p]
        excess = abs(constant - _eased(block.kind, constant, least, greatest))
        if excess > census.excess[0]:
            census.excess[0] = excess
        if excess > FEASIBLE:
            block.slots[p] = IMPOSSIBLE
            continue
        if count == 0 or (block.kind != EQUAL and constant + greatest <= 0):
            block.slots[p] = CONSTANT if constant > 0 and block.kind < HARD else HARMLESS
            continue

        is_sum = block.kind >= HARD and unit and least * greatest == 0 and count >= (2 if block.kind == EQUAL else 3)
        if is_sum:
            for k in range(count):
                is_sum &= census.sum_leaders[variables[k]] < 0
        if is_sum:
            table = SUMS
            for k in range(count):
                census.sum_leaders[variables[k]] = variables[0]
        elif count == 1:
            table = SINGLES
            census.entry_count[0] += not unit
        elif unit and count <= 3:
            table = PAIRS if count == 2 else TRIPLES
        else:
            table = WIDE
            census.entry_count[0] += count
        bucket = table * census.variable_count + variables[0]
        block.slots[p] = census.counts[bucket] * TABLES + table
        census.counts[bucket] += 1

        for k in range(1, count):
            _unite(census.parents, variables[0], variables[k])


@kernel
def number_variables(census: Census, sizes: Places, ends: Places, numbers: Places) -> None:
    """Renumber by component: first the variables in no sum, then each sum's together, otherwise keeping the order.

    `sizes`, given as zeros, ends with each component's size at its first variable.
    """
    parents, leaders = census.parents, census.sum_leaders
    for i in range(census.variable_count):
        parents[i] = parents[parents[i]]
        sizes[parents[i]] += 1
    taken = 0
    for i in range(census.variable_count):
        ends[i], numbers[i] = taken, 0
        taken += sizes[i]
        if leaders[i] >= 0:
            numbers[leaders[i]] += 1
        else:
            numbers[i] = ends[parents[i]]
            ends[parents[i]] += 1
    # Each leader holds its sum's width. It takes that many places, and hands them out from the last down.
    for i in range(census.variable_count):
        if leaders[i] == i:
            ends[parents[i]] += numbers[i]
            numbers[i] = ends[parents[i]] - 1
    for i in range(census.variable_count - 1, -1, -1):
        if leaders[i] >= 0 and leaders[i] != i:
            numbers[i] = numbers[leaders[i]]
            numbers[leaders[i]] -= 1


@kernel
def place_rows(block: Potentials, terms: Terms, census: Census, numbers: Places, rows: Rows, entry: int) -> None:
    """Write each potential among the rows of its table and first variable, negated if that makes it start positive."""
    variables, coefficients = terms
    for p in range(block.length):
        _fetch_place(block, p, census, numbers, rows)
        if block.slots[p] < 0:
            continue
        turn, table = block.slots[p] // TABLES, block.slots[p] % TABLES
        count, least, greatest, unit = _read(block, p, terms)
        lead = numbers[variables[0]]
        j = census.counts[table * census.variable_count + variables[0]] + turn
        negated = coefficients[0] < 0
        sign = -1.0 if negated else 1.0
        block.slots[p] = 2 * j + negated
        rows.constants[j] = sign * _eased(block.kind, block.constants[p], least, greatest)
        rows.kinds[j] = min(block.kind, HARD)

        rows.cells[3 * j], rows.cells[3 * j + 1], rows.cells[3 * j + 2] = lead, 0, 0
        if table <= TRIPLES:
            for k in range(count):
                rows.cells[3 * j + k] = 2 * numbers[variables[k]] + ((coefficients[k] < 0) != negated)
        elif table == SUMS:
            rows.cells[3 * j + 1] = count
        elif table == WIDE or not unit:
            digest = 0
            for k in range(count):
                rows.entry_variables[entry + k] = numbers[variables[k]]
                rows.entry_coefficients[entry + k] = sign * coefficients[k]
                digest = (digest + variables[k]) * _MIX
            if table == WIDE:
                rows.cells[3 * j], rows.cells[3 * j + 1], rows.cells[3 * j + 2] = entry, count, digest >> 32
            else:
                rows.cells[3 * j + 1] = entry
            entry += count


@inlined
def _alike(rows: Rows, wide: bool, j: int, k: int) -> bool:
    cells = rows.cells
    alike = (rows.constants[j] == rows.constants[k]) & (rows.kinds[j] == rows.kinds[k])
    alike &= (cells[3 * j + 1] == cells[3 * k + 1]) & (cells[3 * j + 2] == cells[3 * k + 2])
    if not (wide and alike):
        return alike & (cells[3 * j] == cells[3 * k])
    for offset in range(signed(cells[3 * j + 1])):
        one, other = cells[3 * j] + offset, cells[3 * k] + offset
        alike &= rows.entry_variables[one] == rows.entry_variables[other]
        alike &= rows.entry_coefficients[one] == rows.entry_coefficients[other]
    return alike


@kernel
def merge_rows(
    rows: Rows, table: int, first: int, end: int, ends: Places, starts: Places, recent: Longs, merged: Indices
) -> None:
    """Pack the rows of buckets `first` to `end`, keeping one of any that are alike. Row j becomes row `merged[j]`.

    A bucket holds one table's rows with one first variable: from `ends[b]` to `ends[b + 1]` before, and likewise
    in `starts` after. `recent` finds a twin by its hash; one that it has forgotten just stays a row of its own.
    """
    cells, kept = rows.cells, signed(starts[first])
    for bucket in range(first, end):
        for j in range(signed(ends[bucket]), signed(ends[bucket + 1])):
            digest = signed(clip(rows.constants[j], -1e9, 1e9) * 1e9) + rows.kinds[j]
            digest = ((digest * _MIX + cells[3 * j + 1]) * _MIX + cells[3 * j + 2]) * _MIX
            place = (digest >> 40) & (MERGE_CACHE - 1)
            twin = recent[place]
            if twin < starts[bucket] or not _alike(rows, table == WIDE, j, twin):
                twin = recent[place] = kept
                kept += 1
                rows.constants[twin], rows.kinds[twin] = rows.constants[j], rows.kinds[j]
                for k in range(3):
                    cells[3 * twin + k] = cells[3 * j + k]
            merged[j] = twin
        starts[bucket + 1] = kept


@kernel
def cut_pieces(count: int, lows: Floats, highs: Floats, bends: Floats, pieces: Pieces) -> None:
    """Order each variable's singles by `bends`, the x at which d = 0, and cut its interval there."""
    piece = 0
    for i in range(count):
        first, end = signed(pieces.single_starts[i]), signed(pieces.single_starts[i + 1])
        if end - first > 1:
            _sort(bends, pieces.singles, first, end)
        pieces.lefts[piece] = lows[i]
        for k in range(first, end):
            if pieces.lefts[piece] < bends[k] < highs[i]:
                pieces.rights[piece] = pieces.lefts[piece + 1] = bends[k]
                piece += 1
        pieces.rights[piece] = highs[i]
        piece += 1
        pieces.starts[i + 1] = piece


@kernel
def add_weights(
    length: int,
    slots: Indices,
    first: int,
    end: int,
    ids: Indices,
    id_step: int,
    weights: Floats,
    above: Floats,
    below: Floats,
) -> None:
    """Add each potential's weight to its side of its row, for the rows from `first` to `end`."""
    for p in range(length):
        if first <= slots[p] >> 1 < end:
            side = below if slots[p] & 1 else above
            side[slots[p] >> 1] += weights[ids[p * id_step]]


@kernel
def redirect_slots(block: Potentials, merged: Indices) -> None:
    for p in range(block.length):
        if block.slots[p] >= 0:
            block.slots[p] = 2 * merged[block.slots[p] >> 1] + (block.slots[p] & 1)
