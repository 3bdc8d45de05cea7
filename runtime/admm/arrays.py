"""The arrays that the kernels share with Python. The annotations are the kernels' signatures, and are not checked."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.field import Floats, Indices

Bytes = NDArray[np.uint8]
Places = NDArray[np.uint32]
Longs = NDArray[np.int64]

# A row's kind. The first three equal those of `field.Kind`; an equality is a hard row with weight on both sides.
LINEAR, SQUARED, HARD, EQUAL = range(4)

# The tables of rows, in storage order, and what each keeps in a row's three `cells`.
# A literal is 2·variable, plus 1 if the coefficient is -1 rather than 1.
PAIRS = 0  # two literals
TRIPLES = 1  # three literals
WIDE = 2  # the first of its entries, their number, and a hash of them
SUMS = 3  # a hard limit on the sum of consecutive variables that are in no other such sum: the first, and their number
SINGLES = 4  # a variable, and the entry that holds its coefficient
TABLES = 5

# The slot of a potential without a row. Any other slot is 2·row, plus 1 if the row is the potential negated.
HARMLESS = -1  # never above 0 in the box
CONSTANT = -2  # above 0, with no variable left
IMPOSSIBLE = -3  # hard, and broken everywhere in the box

FEASIBLE = 1e-6  # the violation that a hard potential may keep
MERGE_CACHE = 1 << 14

# Columns of the report on each component.
STATUS, ITERATIONS, OBJECTIVE, ERROR, SIZE, VIOLATION, SCALE, EPOCH, REPORT_WIDTH = range(9)
UNFINISHED, SOLVED, REFUTED, STALLED = range(4)

LINE = 8  # words in a cache line: threads keep the words that they write this far apart


class Potentials(NamedTuple):
    """Consecutive potentials of one block."""

    length: int
    width: int
    kind: int
    variables: Indices
    coefficients: Floats
    coefficient_step: int  # 0 if all share one row of coefficients
    constants: Floats
    slots: Indices


class Terms(NamedTuple):
    """Room for one potential's variables and coefficients."""

    variables: Longs
    coefficients: Floats


class Census(NamedTuple):
    """What a first pass over the potentials finds, by the field's variable numbers."""

    variable_count: int
    parents: Indices  # a union-find forest, each parent before its children
    sum_leaders: Indices  # the first variable of the row of SUMS that each is in, or -1
    counts: Places  # [table, variable]: rows that start with the variable; later, where the first of them goes
    entry_count: Longs  # (1,)
    excess: Floats  # (1,): the most that a hard potential was eased by to make it possible


class Rows(NamedTuple):
    """Distinct two-sided potentials of d = a·x + b, by table, then by first variable. The first of `a` is positive."""

    first_triple: int
    first_wide: int
    cells: Places
    constants: Floats
    kinds: Bytes
    entry_variables: Places
    entry_coefficients: Floats  # entry 0 holds 1, for all singles with that coefficient


class Pieces(NamedTuple):
    """Each variable's feasible interval, cut where one of its singles bends."""

    starts: Places  # by variable
    lefts: Floats
    rights: Floats
    single_starts: Places  # by variable: its places in `singles`
    singles: Places  # rows, by where they bend


class Components(NamedTuple):
    """Where each connected component starts. Its variables that are in no row of SUMS come first."""

    variables: Places
    rows: Places  # [component, table]


class Costs(NamedTuple):
    """All that depends on the weights."""

    above: Floats  # by row: the weight of max(0, d) or, if hard, how many potentials forbid d > 0
    below: Floats  # the same for max(0, -d)
    linear: Floats  # by variable
    offsets: Floats  # by piece: the singles and the linear cost come to offset + slope·x + curvature·x²/2
    slopes: Floats
    curvatures: Floats


class State(NamedTuple):
    """The iterate and its companions, for all components."""

    variable_count: int
    x: Floats
    y: Floats  # by row
    reflected: Floats  # 2x⁺ - x
    anchors: Floats  # x at the last restart
    cursors: Places  # the piece that x was last in
    forces: Floats  # [thread, variable]: each thread's part of Aᵀy
    inertia: Floats  # [thread, variable]: the same of Σρ; the first thread's then holds the total
    leases: Bytes  # by row: for how many more epochs it stays in the working set while idle
    reports: Floats  # [component, column]


class Working(NamedTuple):
    """One thread's working set: the rows that it iterates on."""

    rows: Places
    steps: Floats  # σ before scaling
    anchors: Floats  # y at the last restart


class Team(NamedTuple):
    """One thread's view of those that solve a component together."""

    rank: int
    size: int
    arrivals: Longs  # [thread, LINE]: barriers reached
    board: Floats  # [thread, LINE]: terms of a reduction
    stop: Longs  # (1,): set to abandon the solve


class Goal(NamedTuple):
    tolerance: float
    max_iterations: int
    spare_iterations: int  # until these are spent, go on towards an exact answer
    has_start: int
    patience: int  # iterations before a sparse component may be left STALLED; if 0, only stalled ones are taken up


class Share(NamedTuple):
    """One thread's part of a component."""

    first: int  # variables in no sum
    end: int
    first_sum: int  # rows of SUMS
    end_sum: int
    first_summed: int  # their variables
    end_summed: int
