"""`srlc infer`."""

from pathlib import Path
from typing import Annotated

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.terminal import Terminal, running
from srlc.grammar.diagnostics import error
from srlc.interface import Format, Result, SolveError
from srlc.loading import load


def infer(
    model: ModelPath,
    data: DataPath = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="DIR", help="Write a file for each predicate here.")
    ] = None,
    format: Annotated[Format | None, typer.Option(help="The format of those files. [default: txt]")] = None,
    tolerance: Annotated[
        float | None, typer.Option(metavar="T", help="Bound on the relative duality gap. [default: 1e-4 or tighter]")
    ] = None,
    max_iterations: Annotated[int | None, typer.Option(metavar="N", help="Give up after this many iterations.")] = None,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Find the most probable values of the targets."""
    with running(as_json, quiet) as terminal:
        checked = load(model)
        checked.prepare(terminal)
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal, client=scheduler)
        if folder := output or program.default_output:
            program.result_paths(folder, format or "txt")  # refuse a bad folder before the work, not after
        elif format:
            raise error("`--format` is for result files", hint="name their folder with `--output`")
        result = program.infer(tolerance=tolerance, max_iterations=max_iterations)
        if result.status != "infeasible":
            program.write_listings()
        present(result, folder, terminal, format or "txt")


def present(result: Result, folder: Path | None, terminal: Terminal, format: Format = "txt") -> None:
    terminal.summary |= result.summary()
    if result.status != "infeasible":
        if folder:
            terminal.summary["files"] = list(map(str, result.write(folder, format)))
        elif terminal.as_json:
            terminal.summary["values"] = {predicate: result.rows(predicate) for predicate in result}
        else:
            terminal.say(result.format())
        terminal.remark(result.headline())
    if result.problem:
        raise SolveError(result.problem)
