"""`srlc explain`."""

from typing import Annotated

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Threads
from srlc.cli.terminal import running
from srlc.loading import load


def explain(
    model: ModelPath,
    atom: Annotated[str, typer.Argument(metavar="ATOM", help='As in "Trusts(ann, bob)".')],
    data: DataPath = None,
    depth: Annotated[int, typer.Option(metavar="N", min=1, help="PSL: follow inferred atoms this many steps.")] = 1,
    top: Annotated[
        int, typer.Option(metavar="K", min=1, help="Ground rules to show in each direction, or facts for each formula.")
    ] = 5,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    quiet: Quiet = False,
) -> None:
    """Show why an atom has its value."""
    with running(as_json, quiet) as terminal:
        from srlc.naming import split_atom

        checked = load(model)
        split_atom(atom)  # before the work, not after
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal)
        explanation = program.explain(atom, depth=depth, top=top)
        terminal.summary = explanation.summary()
        terminal.say(explanation)
