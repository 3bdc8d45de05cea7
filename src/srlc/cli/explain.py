"""`srlc explain`."""

from pathlib import Path
from typing import Any

import click

from srlc.cli import flags
from srlc.cli.terminal import running
from srlc.loading import load


@click.command("explain")
@flags.model_and_data
@click.argument("atom")
@click.option("--depth", type=click.IntRange(1), default=1, metavar="N", help="PSL: follow inferred atoms N steps.")
@click.option(
    "--top",
    type=click.IntRange(1),
    default=5,
    metavar="K",
    help="Show K ground rules in each direction, or K facts for each formula. [default: 5]",
)
@flags.resources
@flags.reporting
def explain(
    model: Path, data: str | None, atom: str, depth: int, top: int, as_json: bool, quiet: bool, **resources: Any
) -> None:
    """Show why an atom has its value.

    Write ATOM as in "Trusts(ann, bob)".
    """
    with running(as_json, quiet) as terminal:
        from srlc.naming import split_atom

        checked = load(model)
        split_atom(atom)  # before the work, not after
        program = checked.compile(data, monitor=terminal, **resources)
        explanation = program.explain(atom, depth=depth, top=top)
        terminal.summary = explanation.summary()
        terminal.say(explanation)
