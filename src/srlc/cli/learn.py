"""`srlc learn`."""

from pathlib import Path
from typing import Any

import click

from srlc.cli import flags
from srlc.cli.learning_flags import learning_flags
from srlc.cli.terminal import running
from srlc.loading import load
from srlc.psl.kernels import start_loading_learner


@click.command("learn")
@flags.model_and_data
@flags.output("FITTED", "Write the fitted model here.", required=True)
@flags.switch("--overwrite", "Let the output replace MODEL.")
@learning_flags
@flags.resources
@flags.scheduler
@flags.reporting
def learn(
    model: Path,
    data: str | None,
    output: Path,
    overwrite: bool,
    threads: int | None,
    memory: str | None,
    client: str | None,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Learn a model's weights from data, and write it back with them."""
    with running(as_json, quiet) as terminal:
        checked = load(model)
        checked.check_output(output, overwrite)  # before the work, not after
        if checked.language == "psl" and settings["method"] in (None, "direct"):
            start_loading_learner()
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal, client=client)
        if not (output.exists() and output.samefile(model)):
            program.inputs.refuse_as_output(output)
        fitted = program.learn(**flags.given(**settings))
        fitted.save(output, overwrite)
        terminal.summary = {**fitted.summary(), "output": str(output)}
        terminal.say(fitted)
        terminal.remark(f"Wrote {output}")
