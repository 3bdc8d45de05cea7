"""Every verb, as a command and as API calls, and the first run after installing."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from srlc.compiler.monitor import usable_cores

from .bench import Bench, megabytes, row, seconds, table
from .problems import Problem, links
from .processes import run_srlc, run_stages
from .shapes import EVIDENCE, SPREAD
from .stages import ATOM

SIZES = 10_000, 100_000, 1_000_000
STAGES = "start-up", "load", "ground", "solve", "write"
FORMULAS = """
target On(a)
true: w0 = -2
Reading(a): w1 = 2
Read(a): w2 = -1
mean(Reading(b) | Link(a, b) & Read(b)): w3 = 2
mean(On(b) | Link(a, b)): w4 = 4
log(Link(a, b) & Link(b, c) & Reading(c)): w5 = 0.1
"""


def camps(size: int, rng: np.random.Generator) -> Problem:
    """Odd and even nodes mostly link among themselves, and half of all have a noisy reading."""
    count = size // 9
    nodes, one = np.arange(count), rng.integers(count, size=4 * count)
    other = rng.integers(count // 2, size=len(one)) * 2 + (one + (rng.random(len(one)) < 0.2)) % 2
    read = nodes[rng.random(count) < 0.5]
    readings = np.clip(rng.normal(read % 2, 0.4), 0, 1)
    observed = {"Link": links(one, other), "Read": (read,), "Reading": (read, readings)}
    rules = [f"1.0: {rule} ^2" for rule in SPREAD + EVIDENCE]
    return Problem(rules, observed, {"On": (nodes,)}, {"On": (nodes, nodes % 2.0)})


def labelled_camps(size: int, rng: np.random.Generator) -> Problem:
    """The same with about `size` links, and half of the nodes labelled."""
    problem = camps(size * 9 // 4, rng)
    nodes, sides = problem.truth["On"]
    seen = nodes // 2 % 2 == 1
    problem.observed["On"], problem.truth["On"] = ((nodes[part], sides[part]) for part in (seen, ~seen))
    problem.targets["On"] = (nodes[~seen],)
    return problem


def _arguments(folder: Path, language: str = "psl") -> dict[str, list[object]]:
    return {
        "compile": ["--output", folder / "command.srlc"],
        "infer": ["--output", folder / "command"],
        "learn": ["--output", folder / f"command.{language}"],
        "eval": [],
        "explain": [ATOM],
        "report": ["--output", folder / "command.html"],
    }


def verbs(bench: Bench) -> None:
    note = "Smoothing over a graph. The stages are those of the API calls; `solve` stands for the verb's own work."
    table("Verbs", note, "Verb", "Potentials", "Command", "API", *STAGES)
    warm = bench.config(camps, SIZES[0])
    run_srlc("learn", warm, *_arguments(warm.parent)["learn"])
    for size in SIZES:
        config = bench.config(camps, size)
        _time_verbs(config, "psl", STAGES)

    stages = [name for name in STAGES if name != "ground"]
    table(
        "RLR's verbs",
        "Six formulas over a like graph. `solve` includes counting.",
        "Verb",
        "Links",
        "Command",
        "API",
        *stages,
    )
    for size in SIZES:
        model = bench.config(labelled_camps, 10 * size).with_name("model.rlr")
        model.write_text(FORMULAS)
        _time_verbs(model, "rlr", stages, model.with_name("data"), size=10 * size)


def _time_verbs(model: Path, language: str, names: Sequence[str], *data: Path, size: int = 0) -> None:
    for verb, arguments in _arguments(model.parent, language).items():
        command = run_srlc(verb, model, *arguments, *(f"--data={path}" for path in data))
        calls = run_stages(verb, model, model.parent, usable_cores(), *data)
        stages = calls.summary
        stages["solve"] += stages.get("presolve", 0)
        wholes = (f"{seconds(run.seconds)}, {megabytes(run.megabytes)}" for run in (command, calls))
        row(f"`{verb}`", size or stages["potentials"], *wholes, *(seconds(stages[name]) for name in names))


def cold(bench: Bench) -> None:
    table("First run", "With no compiled kernel on disk, and again.", "Verb", "First", "Second", "Extra")
    config = bench.config(camps, SIZES[0])
    for verb in ("infer", "learn"):
        caches = dict.fromkeys(("XDG_CACHE_HOME", "NUMBA_CACHE_DIR"), str(bench.folder / f"cache-{verb}"))
        first, second = (run_srlc(verb, config, *_arguments(config.parent)[verb], **caches).seconds for _ in range(2))
        row(f"`{verb}`", seconds(first), seconds(second), seconds(first - second))
