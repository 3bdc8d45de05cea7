"""`srlc compile`."""

from pathlib import Path
from typing import Annotated

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.terminal import running
from srlc.grammar.diagnostics import error
from srlc.interface import Model, Program, Stage
from srlc.loading import load


def compile_model(
    model: ModelPath,
    data: DataPath = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.srlc", help="Store the program.")
    ] = None,
    show: Annotated[Stage | None, typer.Option(help="Print one stage of the compiler.")] = None,
    solve: Annotated[bool, typer.Option("--solve", help="Store the solution too, for `explain` and `report`.")] = False,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Check a model and, with data, ground it."""
    with running(as_json, quiet) as terminal:
        if solve and not output:
            raise error("`--solve` stores the solution in a file", hint="name it with `--output FILE.srlc`")
        checked = load(model)
        compiled: Model | Program = checked
        if output or show in ("sql", "ground") or (not show and (data or checked.has_data)):
            compiled = program = checked.compile(
                data, threads=threads, memory=memory, monitor=terminal, client=scheduler
            )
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
