"""Presolve: all that the solver derives from a field without knowing the weights."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import pairwise
from operator import itemgetter

import numpy as np

from srlc.runtime.admm.arrays import (
    EQUAL,
    FEASIBLE,
    HARD,
    LINE,
    MERGE_CACHE,
    SINGLES,
    SUMS,
    TABLES,
    TRIPLES,
    WIDE,
    Census,
    Components,
    Pieces,
    Places,
    Potentials,
    Rows,
    Terms,
)
from srlc.runtime.admm.native import Kernel
from srlc.runtime.field import Block, Field, Floats, Indices, Kind

_CHUNK = 1 << 15  # numbers in a chunk of potentials
_CHUNKS_PER_CALL = 64  # the most work that Ctrl-C has to wait for
_ROWS_PER_THREAD = 250_000
_CAPACITY = 400_000_000  # times TABLES, this must fit a slot


@dataclass(frozen=True)
class Layout:
    numbers: Places  # the solver's number for each of the field's variables
    slots: tuple[Indices, ...]  # by block and potential
    rows: Rows
    components: Components
    excess: float  # the most that a hard potential's constant had to move for it to be possible
    pieces: Pieces
    crossed: Places  # variables whose hard singles contradict each other

    def table(self, table: int) -> slice:
        return slice(int(self.components.rows[0, table]), int(self.components.rows[-1, table]))

    def singles(self) -> tuple[Places, Floats]:
        """Each single's variable and coefficient."""
        cells = self.rows.cells[self.table(SINGLES)]
        return cells[:, 0], self.rows.entry_coefficients[cells[:, 1]]

    def bounds(self) -> tuple[Floats, Floats]:
        """Each variable's least and greatest feasible value."""
        return self.pieces.lefts[self.pieces.starts[:-1]], self.pieces.rights[self.pieces.starts[1:] - 1]

    def overshoots(self) -> Floats:
        """For each row of SUMS, the d nearest to 0 that the bounds allow."""
        sums = self.table(SUMS)
        firsts, widths, constants = self.rows.cells[sums, 0], self.rows.cells[sums, 1], self.rows.constants[sums]
        cuts = np.column_stack([firsts, firsts + widths]).ravel()
        least, greatest = (np.add.reduceat(np.append(bound, 0), cuts)[::2] + constants for bound in self.bounds())
        return np.clip(0, least, greatest)


def lay_out(field: Field, threads: int) -> Layout:
    n = field.variable_count
    if max(n, len(field)) > _CAPACITY:
        raise ValueError(f"one solver takes at most {_CAPACITY:,} variables and potentials")
    slots = tuple(np.empty(len(block), np.int32) for block in field.blocks)
    chunks = _chunks(field, slots)
    census, first_entries = _census(chunks, n)
    sizes, numbers = np.zeros(n, np.uint32), np.empty(n, np.uint32)
    Kernel("number_variables")(census, sizes, np.empty(n, np.uint32), numbers)

    rows, ends = _sorted_rows(chunks, first_entries, census, numbers, threads)
    excess = float(census.excess[0])
    del census  # each stage's scratch is freed before the next takes its own
    rows, starts = _merged_rows(chunks, rows, ends, n)
    del ends
    firsts = np.append(0, np.cumsum(sizes[sizes > 0], dtype=np.int64))
    components = Components(firsts.astype(np.uint32), starts[firsts[:, None] + n * np.arange(TABLES)])
    starts = starts[SINGLES * n :].copy()
    pieces, crossed, overlap = _pieces(chunks, rows, starts)
    layout = Layout(numbers, slots, rows, components, max(excess, overlap), pieces, crossed)
    if not any(chunk.kind >= HARD and (chunk.slots >= 2 * starts[0]).any() for chunk in chunks):
        return layout
    # Bounds can leave a sum just short of its limit, as three atoms held at 0.3333333 do.
    overshoots = layout.overshoots()
    overshoots[np.abs(overshoots) > FEASIBLE] = 0
    rows.constants[layout.table(SUMS)] -= overshoots
    return replace(layout, excess=np.abs(overshoots).max(initial=layout.excess))


def weigh(field: Field, layout: Layout, weights: Floats, threads: int = 1) -> tuple[Floats, Floats]:
    """The weight above and below each row's bend. A hard potential counts 1."""
    above, below = np.zeros(len(layout.rows.kinds)), np.zeros(len(layout.rows.kinds))
    add_weights, hard = Kernel("add_weights"), (np.zeros(1, np.int32), 0, np.ones(1))

    def add(rows: tuple[int, int]) -> None:
        for block, slots in zip(field.blocks, layout.slots, strict=True):
            ids = np.ascontiguousarray(block.weight_ids, np.int32)
            own = hard if block.kind.hard else (ids, int(len(ids) > 1), weights)
            add_weights(len(block), slots, rows, own, above, below)
            if block.kind is Kind.EQUAL:
                add_weights(len(block), slots, rows, hard, below, above)

    # Each thread has its own range of rows, so no sum depends on timing.
    count = min(threads, len(above) // _ROWS_PER_THREAD)
    if count > 1:
        with ThreadPoolExecutor(count) as pool:
            list(pool.map(add, pairwise(len(above) * share // count for share in range(count + 1))))
    else:
        add((0, len(above)))
    return above, below


def checked_variables(block: Block, count: int) -> Indices:
    if block.variables.max(initial=-1) >= count:
        raise ValueError("a potential names a variable that the field lacks")
    return np.ascontiguousarray(block.variables, np.int32)


def _chunks(field: Field, slots: tuple[Indices, ...]) -> list[Potentials]:
    """Pieces of the blocks, interleaved: rules list their potentials in a like order, so neighbours share cache lines.

    Equalities come first, since they gain most from a place among the sums.
    """
    ranked = []
    for block, block_slots in zip(field.blocks, slots, strict=True):
        variables = checked_variables(block, field.variable_count)
        coefficients = np.ascontiguousarray(block.coefficients, np.float64)
        constants = np.ascontiguousarray(block.constants, np.float64)
        if not (np.isfinite(constants).all() and np.isfinite(coefficients).all()):
            raise ValueError("a potential has a coefficient or constant that is not finite")
        width, shared = variables.shape[1], len(coefficients) == 1
        length = _CHUNK // (width + 1) + 1
        for first in range(0, len(block), length):
            part = slice(first, first + length)
            own, step = (coefficients, 0) if shared else (coefficients[part], width)
            chunk = Potentials(
                len(constants[part]), width, block.kind, variables[part], own, step, constants[part], block_slots[part]
            )
            ranked.append(((block.kind is not Kind.EQUAL, first / len(block)), chunk))
    return [chunk for _, chunk in sorted(ranked, key=itemgetter(0))]


def _terms(chunk: Potentials) -> Terms:
    return Terms(np.empty(chunk.width + 2 * LINE, np.int64), np.empty(chunk.width + 2 * LINE))


def _census(chunks: list[Potentials], n: int) -> tuple[Census, list[int]]:
    """Also returns where each chunk's entries will start."""
    parents, leaders = np.arange(n, dtype=np.int32), np.full(n, -1, np.int32)
    census = Census(n, parents, leaders, np.zeros((TABLES, n), np.uint32), np.ones(1, np.int64), np.zeros(1))
    take_census, first_entries = Kernel("take_census"), []
    for chunk in chunks:
        first_entries.append(int(census.entry_count[0]))
        take_census(chunk, _terms(chunk), census)
    if census.entry_count[0] >= 1 << 32:
        raise ValueError("one solver takes fewer than 2³² terms in its arithmetic potentials")
    return census, first_entries


def _sorted_rows(
    chunks: list[Potentials], first_entries: list[int], census: Census, numbers: Places, threads: int
) -> tuple[Rows, Places]:
    """A counting sort into buckets by table and first variable. Returns the rows and the buckets' boundaries."""
    n = census.variable_count
    ends = np.zeros(TABLES * n + 1, np.uint32)
    used = [table for table in range(TABLES) if census.counts[table].any()]
    for table in used:
        ends[1 + table * n :][numbers] = census.counts[table]
    np.cumsum(ends, out=ends)
    for table in used:
        census.counts[table] = ends[table * n :][numbers]

    count, entries = int(ends[-1]), int(census.entry_count[0])
    cells, constants, kinds = np.empty((count, 3), np.uint32), np.empty(count), np.empty(count, np.uint8)
    rows = Rows(0, 0, cells, constants, kinds, np.zeros(entries, np.uint32), np.ones(entries))
    place_rows = Kernel("place_rows")

    def place(first: int) -> None:
        for chunk, entry in zip(chunks[first : first + step], first_entries[first : first + step], strict=True):
            place_rows(chunk, _terms(chunk), census, numbers, rows, entry)

    step = min(len(chunks) // threads + 1, _CHUNKS_PER_CALL)
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(place, range(0, len(chunks), step)))
    return rows, ends


def _merged_rows(chunks: list[Potentials], rows: Rows, ends: Places, n: int) -> tuple[Rows, Places]:
    """Keep one of each set of alike rows, and point the slots at it. Returns the buckets' new boundaries too."""
    count, merge_rows = len(rows.kinds), Kernel("merge_rows")
    starts, merged = np.zeros_like(ends), np.empty(count, np.int32)
    recent, step = np.full(MERGE_CACHE, -1, np.int64), _CHUNKS_PER_CALL * _CHUNK * n // (count + 1) + 1
    for table in range(TABLES):
        for first in range(table * n, (table + 1) * n, step):
            merge_rows(rows, table, first, min(first + step, (table + 1) * n), ends, starts, recent, merged)
    if starts[-1] < count:
        redirect_slots = Kernel("redirect_slots")
        for chunk in chunks:
            redirect_slots(chunk, merged)
        for array in (rows.cells, rows.constants, rows.kinds):
            array.resize((starts[-1], *array.shape[1:]), refcheck=False)  # in place: no views of them exist
    return rows._replace(first_triple=int(starts[TRIPLES * n]), first_wide=int(starts[WIDE * n])), starts


def _pieces(chunks: list[Potentials], rows: Rows, starts: Places) -> tuple[Pieces, Places, float]:
    """Turn hard singles into bounds, and cut what is left of [0, 1] at the others' bends.

    Also returns the variables whose bounds cross, and the most that any cross by within the tolerance.
    """
    n, first = len(starts) - 1, int(starts[0])
    variables, coefficients = rows.cells[first:, 0], rows.entry_coefficients[rows.cells[first:, 1]]
    bends = -rows.constants[first:] / coefficients
    lows, highs, steepest = np.zeros(n), np.ones(n), np.zeros(n)
    for chunk in chunks:
        if chunk.kind >= HARD:
            slots = chunk.slots[chunk.slots >= 2 * first]
            singles, negated, equal = (slots >> 1) - first, slots & 1 == 1, chunk.kind == EQUAL
            np.maximum.at(lows, variables[singles[negated | equal]], bends[singles[negated | equal]])
            np.minimum.at(highs, variables[singles[~negated | equal]], bends[singles[~negated | equal]])
            np.maximum.at(steepest, variables[singles], coefficients[singles])
    crossed = np.flatnonzero(lows > highs).astype(np.uint32)
    overlaps = (lows[crossed] - highs[crossed]) * steepest[crossed]
    lows[crossed] = highs[crossed] = np.clip((lows[crossed] + highs[crossed]) / 2, 0, 1)

    room = n + np.count_nonzero((bends > 0) & (bends < 1))
    singles = np.arange(first, first + len(bends), dtype=np.uint32)
    pieces = Pieces(np.zeros(n + 1, np.uint32), np.zeros(room), np.zeros(room), starts - starts[0], singles)
    Kernel("cut_pieces")(n, lows, highs, bends, pieces)
    return pieces, crossed[overlaps > FEASIBLE], overlaps[overlaps <= FEASIBLE].max(initial=0)
