"""How near the solver's iterations come to the speed of memory."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from srlc.runtime.admm import Solver
from srlc.runtime.field import Block, Field, Kind

from .bench import Bench, row, table

SIDE = 1500
ITERATIONS = 8, 72
# What one iteration reads and writes. A row: its number, cells, kind, constant, two weights, step, anchor, and y twice.
ROW_BYTES = 4 + 12 + 1 + 8 + 16 + 8 + 8 + 2 * 8
# A variable: its piece's place and four numbers, inertia and anchor; x, reflection and cursor twice; force four times.
VARIABLE_BYTES = 4 + 32 + 8 + 8 + 2 * (8 + 8 + 4) + 4 * 8


def _least_time(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return min(once() for _ in range(repeats))


def _memory_rate(threads: int) -> float:
    """Of `a += b`, which moves 24 bytes for each number."""
    a, b = np.ones((2, threads, 50_000_000 // threads))
    with ThreadPoolExecutor(threads) as pool:
        return 24 * a.size / _least_time(lambda: list(pool.map(np.add, a, b, a)), 5)


def _grid(rng: np.random.Generator) -> Field:
    """Its rows all have two variables, so that every one is visited in every iteration."""
    pixel = np.arange(SIDE * SIDE, dtype=np.int32).reshape(SIDE, SIDE)
    pairs = np.column_stack([np.append(pixel[:-1], pixel[:, :-1]), np.append(pixel[1:], pixel[:, 1:])])
    weight = np.zeros(1, np.int32)
    block = Block(Kind.LINEAR, pairs, np.array([[1.0, -1.0]]), rng.uniform(0, 0.2, len(pairs)), weight)
    return Field(pixel.size, 1, (block,))


def bandwidth(bench: Bench) -> None:
    field = _grid(np.random.default_rng(bench.options.seed))
    moved = ROW_BYTES * len(field) + VARIABLE_BYTES * field.variable_count
    note = (
        f"A grid of {field.variable_count:,} variables and {len(field):,} rows, whose arrays make {moved / 1e6:.0f} MB "
        "of traffic in each iteration. The passes between epochs count as time, not as bytes."
    )
    table("Memory bandwidth", note, "Threads", "Each iteration", "Solver", "Memory (`a += b`)", "Share")
    for threads in (1, 2):
        solve = partial(Solver(field, threads).solve, np.ones(1), tolerance=1e-12)
        few, many = (_least_time(partial(solve, max_iterations=count), 2) for count in ITERATIONS)
        each, rate = (many - few) / (ITERATIONS[1] - ITERATIONS[0]), _memory_rate(threads)
        rates = (f"{amount / 1e9:.1f} GB/s" for amount in (moved / each, rate))
        row(threads, f"{each * 1000:.1f} ms", *rates, f"{moved / each / rate:.0%}")
