"""`srlc compile`."""

from pathlib import Path
from typing import Any, get_args

import click

from srlc.cli import flags
from srlc.cli.terminal import running
from srlc.grammar.diagnostics import error
from srlc.interface import Model, Program, Stage
from srlc.loading import load


@click.command("compile")
@flags.model_and_data
@flags.output("FILE.srlc", "Store the program.")
@click.option("--show", type=click.Choice(get_args(Stage)), help="Print one stage of the compiler.")
@flags.switch("--solve", "Store the solution too, for `explain` and `report`.")
@flags.resources
@flags.scheduler
@flags.reporting
def compile_model(
    model: Path,
    data: str | None,
    output: Path | None,
    show: Stage | None,
    solve: bool,
    as_json: bool,
    quiet: bool,
    **resources: Any,
) -> None:
    """Check a model and, with data, ground it."""
    with running(as_json, quiet) as terminal:
        if solve and not output:
            raise error("`--solve` stores the solution in a file", hint="name it with `--output FILE.srlc`")
        checked = load(model)
        compiled: Model | Program = checked
        if output or show in ("sql", "ground") or (not show and (data or checked.has_data)):
            compiled = program = checked.compile(data, monitor=terminal, **resources)
            if output:
                (program.result if solve else program).save(output)
        else:
            for diagnostic in checked.warnings:
                terminal.report(diagnostic)
        terminal.summary = compiled.summary()
        if show is None:
            terminal.say(compiled)
            return
        lines = checked.show(show) if show == "ast" or show == "rules" else program.show(show)
        if as_json:
            terminal.summary[f"show_{show}"] = list(lines)
        for line in lines:
            terminal.say(line)
