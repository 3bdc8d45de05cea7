"""`srlc example`."""

import tempfile
from pathlib import Path

import click

from srlc.cli import flags
from srlc.cli.infer import present
from srlc.cli.terminal import running
from srlc.examples import copy_example, list_examples
from srlc.loading import load
from srlc.text import text_table

FIRST_EXAMPLE = "karate"


@click.command("example")
@click.argument("name", default=FIRST_EXAMPLE)
@flags.output("DIR", "Keep the project in this new folder.")
@click.option("--list", "listing", is_flag=True, help="List the examples.")
@flags.threads
@flags.reporting
def example(name: str, output: Path | None, listing: bool, threads: int | None, as_json: bool, quiet: bool) -> None:
    """Run an example project, or copy it to start your own."""
    with running(as_json, quiet) as terminal, tempfile.TemporaryDirectory() as scratch:
        if listing:
            terminal.summary["examples"] = list_examples()
            terminal.say(text_table(["name", "about"], list_examples().items()))
            return
        folder = output or Path(scratch)
        path = copy_example(name, folder)
        terminal.summary |= {"example": name, "folder": output and str(output)}
        if path is None:
            terminal.say((folder / "README.md").read_text(encoding="utf-8"))
        else:
            terminal.say(path.read_text(encoding="utf-8"))
            model = load(path)
            model.prepare(terminal)
            present(model.compile(folder / "data", threads=threads, monitor=terminal).infer(), None, terminal)
        if output is None:
            terminal.remark(f"To keep and change this project: srlc example {name} --output {name}")
        elif path:
            terminal.remark(f"To run it again: srlc infer {path} --data {folder / 'data'}")
