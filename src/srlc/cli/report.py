"""`srlc report`."""

from pathlib import Path
from typing import Annotated

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Threads
from srlc.cli.terminal import running
from srlc.interface import SolveError
from srlc.loading import load


def report(
    model: ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE.html", help="Write the report here.")],
    data: DataPath = None,
    structure: Annotated[
        bool, typer.Option("--structure", help="RLR: search for formulas first, and report on the search too.")
    ] = False,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    quiet: Quiet = False,
) -> None:
    """Write one HTML page about a model, its values and its mistakes."""
    with running(as_json, quiet) as terminal:
        from srlc.reporting import check_report

        checked = load(model)
        check_report(output)  # before the work, not after
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal)
        if structure:
            program = program.learn(structure=True).compile(data, threads=threads, memory=memory, monitor=terminal)
        program.result.report(output)
        terminal.summary = {**program.result.summary(), "output": str(output)}
        terminal.remark(f"Wrote {output}")
        if program.result.problem:
            raise SolveError(program.result.problem)
