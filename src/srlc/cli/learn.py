"""`srlc learn`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.learning_flags import given, with_learning_flags
from srlc.cli.terminal import running
from srlc.loading import load
from srlc.psl.kernels import start_loading_learner


@with_learning_flags
def learn(
    model: ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FITTED", help="Write the fitted model here.")],
    data: DataPath = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let the output replace MODEL.")] = False,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    **settings: Any,
) -> None:
    """Learn a model's weights from data, and write it back with them."""
    with running(as_json, quiet) as terminal:
        checked = load(model)
        checked.check_output(output, overwrite)  # before the work, not after
        if checked.language == "psl" and settings["method"] in (None, "direct"):
            start_loading_learner()
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal, client=scheduler)
        if not (output.exists() and output.samefile(model)):
            program.inputs.refuse_as_output(output)
        fitted = program.learn(**given(**settings))
        fitted.save(output, overwrite)
        terminal.summary = {**fitted.summary(), "output": str(output)}
        terminal.say(fitted)
        terminal.remark(f"Wrote {output}")
