"""The three timed tasks of Bach, Huang, London and Getoor, "Hinge-loss Markov Random Fields", UAI 2013."""

import sys
from pathlib import Path

from srlc.compiler.monitor import usable_cores

from .bench import Bench, megabytes, row, seconds, table
from .processes import run, run_srlc, run_stages

MODELS = Path(__file__).parents[2] / "models"
# The model, and the poster's seconds with squared and with linear hinges.
TASKS = {"citeseer": ("citations", 0.42, 0.46), "cora": ("citations", 0.70, 0.50), "epinions": ("epinions", 0.32, 0.28)}


def poster(bench: Bench) -> None:
    source = bench.required("data")
    note = "The first split's test part, with the weights as written. The poster's times are from other hardware."
    columns = "Task", "Hinges", "Potentials", "Load", "Ground", "Solve", "Whole command", "Poster's inference"
    table("The poster's tasks", note, *columns)
    for task, (project, *published) in TASKS.items():
        folder = bench.folder / task
        run(sys.executable, MODELS / project / "prepare.py", source / task, folder)
        for hinges, ending, theirs in zip(("squared", "linear"), ("", "-linear"), published, strict=True):
            model = MODELS / project / f"{project}{ending}.psl"
            whole = run_srlc("infer", model, "--data", folder / "test", "--output", folder / "results")
            stages = run_stages("infer", model, folder, usable_cores(), folder / "test").summary
            times = stages["load"], stages["ground"], stages["presolve"] + stages["solve"]
            command = f"{seconds(whole.seconds)}, {megabytes(whole.megabytes)}"
            row(task.capitalize(), hinges, stages["potentials"], *map(seconds, times), command, seconds(theirs))
