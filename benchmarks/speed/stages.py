"""Does one verb's work through the API, in a process of its own, and prints each stage's seconds as JSON."""

import json
import sys
import time
import timeit
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from unittest.mock import patch

ATOM = "On(0)"  # to explain
FIXED_WORK = {"tolerance": 1e-14, "max_iterations": 32}


def _fastest(program, **limits: float) -> float:
    """Of some more solves, whose memory the process has touched before."""
    return min(timeit.repeat(lambda: program.solver.solve(program.weights, **limits), number=1, repeat=3))


def main(verb: str, model: str, output: str, threads: str, data: str | None = None) -> None:
    figures: Counter[str] = Counter()

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        figures[name] += time.perf_counter() - start

    with stage("start-up"):
        import srlc
        from srlc.psl import program as module
        from srlc.runtime.admm import load_kernels

        checked = srlc.load(model)
        if is_psl := checked.language == "psl":
            load_kernels()
    with (
        nullcontext() if is_psl else stage("load"),  # RLR counts when a verb needs it
        patch.object(module, "load_facts", stage("load")(module.load_facts)),
        patch.object(module, "ground", stage("ground")(module.ground)),
    ):
        program = checked.compile(data, threads=int(threads))
    figures["potentials"], folder = len(program.ground.field) if is_psl else 0, Path(output)
    if verb in ("infer", "iterate") and is_psl:
        with stage("presolve"):
            _ = program.solver
    works = {
        "compile": lambda: program,
        "infer": program.infer,
        "iterate": program.infer,
        "learn": program.learn,
        "eval": program.evaluate,
        "explain": lambda: program.explain(ATOM),
        "report": program.infer,
    }
    with stage("solve"):
        outcome = works[verb]()
    writers = {
        "compile": lambda: outcome.save(folder / "api.srlc"),
        "infer": lambda: outcome.write(folder / "api"),
        "iterate": lambda: None,
        "learn": lambda: outcome.save(folder / f"api.{checked.language}"),
        "report": lambda: outcome.report(folder / "api.html"),
    }
    with stage("write"):
        writers.get(verb, outcome.__str__)()
    if verb == "iterate":
        figures["again"], figures["fixed"] = (_fastest(program, **limits) for limits in ({}, FIXED_WORK))
    print(json.dumps(figures))


if __name__ == "__main__":
    main(*sys.argv[1:])
