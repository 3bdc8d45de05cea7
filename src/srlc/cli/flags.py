"""Arguments and flags that several verbs take."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

Decorator = Callable[[Any], Any]


def together(*flags: Decorator) -> Decorator:
    """One decorator for several, which `--help` lists in this order."""

    def decorate(verb: Any) -> Any:
        for flag in reversed(flags):
            verb = flag(verb)
        return verb

    return decorate


def switch(name: str, text: str) -> Decorator:
    return click.option(name, is_flag=True, help=text)


def output(metavar: str, text: str, required: bool = False) -> Decorator:
    return click.option("--output", "-o", type=Path, metavar=metavar, help=text, required=required)


def given(**flags: Any) -> dict[str, Any]:
    """The flags that the user gave. Those left out are None or False."""
    return {name: value for name, value in flags.items() if value is not None and value is not False}


_DATA = "A folder of tables, a PSL .data file, a DuckDB or SQLite file, or a PostgreSQL URL."
model_and_data = together(click.argument("model", type=Path), click.option("--data", "-d", metavar="DATA", help=_DATA))
threads = click.option("--threads", type=click.IntRange(1), metavar="N", help="Threads to use. [default: all cores]")
resources = together(
    threads,
    click.option("--memory", metavar="SIZE", help="Refuse rules that need more, as in 4G. [default: all there is]"),
)
scheduler = click.option(
    "--scheduler",
    "client",
    metavar="ADDRESS",
    help="Run on the Dask cluster with this scheduler, as in tcp://HOST:8786.",
)
reporting = together(
    click.option("--json", "as_json", is_flag=True, help="Print one machine-readable summary."),
    click.option("--quiet", "-q", is_flag=True, help="Print no progress, notes or warnings."),
)
