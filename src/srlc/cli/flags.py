"""Arguments and flags that several verbs take."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

ModelPath = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A .psl or .rlr file, a PSL config, or a compiled .srlc file.")
]
_DATA = "A folder of tables, a PSL .data file, a DuckDB or SQLite file, or a PostgreSQL URL."
DataPath = Annotated[str | None, typer.Option("--data", "-d", metavar="DATA", help=_DATA)]
Json = Annotated[bool, typer.Option("--json", help="Print one machine-readable summary.")]
Threads = Annotated[int | None, typer.Option(metavar="N", min=1, help="Threads to use. [default: all cores]")]
Memory = Annotated[
    str | None, typer.Option(metavar="SIZE", help="Refuse rules that need more, as in 4G. [default: all there is]")
]
Scheduler = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler, as in tcp://HOST:8786."),
]
Quiet = Annotated[bool, typer.Option("--quiet", "-q", help="Print no progress, notes or warnings.")]
