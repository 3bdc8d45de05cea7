"""`srlc report`."""

from pathlib import Path
from typing import Any

import click

from srlc.cli import flags
from srlc.cli.terminal import running
from srlc.interface import SolveError
from srlc.loading import load


@click.command("report")
@flags.model_and_data
@flags.output("FILE.html", "Write the report here.", required=True)
@flags.switch("--structure", "RLR: search for formulas first, and report on the search too.")
@flags.resources
@flags.reporting
def report(
    model: Path, data: str | None, output: Path, structure: bool, as_json: bool, quiet: bool, **resources: Any
) -> None:
    """Write one HTML page about a model, its values and its mistakes."""
    with running(as_json, quiet) as terminal:
        from srlc.reporting import check_report

        checked = load(model)
        check_report(output)  # before the work, not after
        program = checked.compile(data, monitor=terminal, **resources)
        if structure:
            program = program.learn(structure=True).compile(data, monitor=terminal, **resources)
        program.result.report(output)
        terminal.summary = {**program.result.summary(), "output": str(output)}
        terminal.remark(f"Wrote {output}")
        if program.result.problem:
            raise SolveError(program.result.problem)
