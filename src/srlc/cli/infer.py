"""`srlc infer`."""

from pathlib import Path
from typing import Any, get_args

import click

from srlc.cli import flags
from srlc.cli.terminal import Terminal, running
from srlc.grammar.diagnostics import error
from srlc.interface import Format, Result, SolveError
from srlc.loading import load


@click.command("infer")
@flags.model_and_data
@flags.output("DIR", "Write a file for each predicate here.")
@click.option("--format", type=click.Choice(get_args(Format)), help="The format of those files. [default: txt]")
@click.option("--tolerance", type=float, metavar="T", help="Bound on the relative duality gap. [default: 1e-4 or less]")
@click.option("--max-iterations", type=int, metavar="N", help="Give up after this many iterations.")
@flags.resources
@flags.scheduler
@flags.reporting
def infer(
    model: Path,
    data: str | None,
    output: Path | None,
    format: Format | None,
    tolerance: float | None,
    max_iterations: int | None,
    as_json: bool,
    quiet: bool,
    **resources: Any,
) -> None:
    """Find the most probable values of the targets."""
    with running(as_json, quiet) as terminal:
        checked = load(model)
        checked.prepare(terminal)
        program = checked.compile(data, monitor=terminal, **resources)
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
