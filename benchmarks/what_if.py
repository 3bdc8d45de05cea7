"""Time explanations and what-if against compiling and solving afresh, all in one warm process.

    python benchmarks/what_if.py CONFIG...

Each change sets 10 observed atoms, drawn evenly from all, to values drawn evenly from [0, 1], and starts from the
solved program. The first explanation and the first change also build indexes, and are shown apart. The objective of
the last change is checked against grounding and solving its facts from nothing.
"""

import argparse
import gc
import statistics
import time
import warnings
from pathlib import Path

import numpy as np

import srlc
from srlc.compiler.facts.schema import Role
from srlc.compiler.psl.grounding import ground
from srlc.runtime.admm import Solver
from srlc.text import text_table

HEADINGS = ["workload", "afresh", "first explain", "explain", "share", "first change", "change", "slowest", "speed-up"]
HEADINGS += ["local", "gap", "objective off by"]


def timed(function, *arguments):
    start = time.perf_counter()
    outcome = function(*arguments)
    return time.perf_counter() - start, outcome


def draw(facts, role, count, rng):
    tables = [(key, table) for (key, own), table in facts.tables.items() if own is role]
    ends = np.cumsum([len(table) for _, table in tables])
    for row in rng.choice(ends[-1], count, replace=False):
        place = np.searchsorted(ends, row, side="right")
        key, table = tables[place]
        yield (key, *facts.constants.decode(table.arguments[:, row - ends[place]]))


def measure(path, repeats, changes):
    def afresh():
        return srlc.load(path).compile().infer()

    rng, runs, result = np.random.default_rng(0), [], afresh()
    facts = result.program.ground.facts
    gc.collect()
    first_explain, *explains = (timed(result.explain, atom)[0] for atom in draw(facts, Role.TARGETS, 21, rng))
    times, local, gap = [], 0, 0
    for repeat in range(repeats + 1):
        if repeat % 4 == 0:  # in between, so that a busy machine slows both sides alike
            runs.append(timed(afresh)[0])
        seconds, changed = timed(result.what_if, {a: rng.random() for a in draw(facts, Role.OBSERVED, changes, rng)})
        times.append(seconds)
        local, gap = local + (changed.indexed is not None), max(gap, changed.gap)
    program = changed.program
    again = ground(program.rule_set, program.ground.facts, program.model.inference.options, program.resources)
    error = abs(changed.objective / Solver(again.field).solve(program.weights).objective - 1)
    full, explain, change = map(statistics.median, (runs, explains, times[1:]))
    return [
        path.parent.name,
        *(f"{1000 * seconds:.1f}" for seconds in (full, first_explain, explain)),
        f"{explain / full:.1%}",
        *(f"{1000 * seconds:.1f}" for seconds in (times[0], change, max(times[1:]))),
        f"{full / change:.1f}x",
        f"{local}/{len(times)}",
        f"{gap:.1e}",
        f"{error:.1e}",
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("configs", nargs="+", type=Path)
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--changes", type=int, default=10)
    options = parser.parse_args()
    warnings.simplefilter("ignore", srlc.SrlcWarning)
    # Imports and the solver's kernels are part of neither side.
    small = srlc.parse("1: A(X) -> T(X)").compile({"A": ["a"], "T_targets": ["a"]}).infer()
    small.what_if({"A(a)": 0.5}).explain("T(a)")
    print("Medians, in milliseconds")
    print(text_table(HEADINGS, [measure(path, options.repeats, options.changes) for path in options.configs]))


if __name__ == "__main__":
    main()
