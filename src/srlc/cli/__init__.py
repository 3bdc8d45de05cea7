"""The command line: a thin layer over the Python API, with a module for each verb."""

from __future__ import annotations

import gc
import os
import sys

import typer

from srlc.cli.compile import compile_model
from srlc.cli.evaluate import evaluate
from srlc.cli.example import example
from srlc.cli.explain import explain
from srlc.cli.infer import infer
from srlc.cli.learn import learn
from srlc.cli.report import report

app = typer.Typer(
    help="Compile, solve and learn PSL and RLR models.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("compile")(compile_model)
app.command("infer")(infer)
app.command("learn")(learn)
app.command("eval")(evaluate)
app.command("explain")(explain)
app.command("report")(report)
app.command("example")(example)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"srlc {version('srlc')}")
        raise typer.Exit


@app.callback()
def _common(
    version: bool = typer.Option(False, "--version", callback=_print_version, help="Print the version."),
) -> None:
    pass


def main() -> None:
    # Importing Numba makes many objects that all stay alive, so collecting often only costs time.
    gc.set_threshold(200_000)
    # Idle BLAS threads spin on the cores that the solver's own threads need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app()
    except SystemExit as ending:
        # Every file is closed by now. Unloading LLVM and freeing each array would add a tenth of a second.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(ending.code or 0))
