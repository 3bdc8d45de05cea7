"""The command line: a thin layer over the Python API, with a module for each verb."""

from __future__ import annotations

import gc
import os
import sys

import click

from srlc.cli.compile import compile_model
from srlc.cli.evaluate import evaluate
from srlc.cli.example import example
from srlc.cli.explain import explain
from srlc.cli.infer import infer
from srlc.cli.learn import learn
from srlc.cli.report import report


@click.group(
    commands=[compile_model, infer, learn, evaluate, explain, report, example],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 120},
)
@click.version_option(package_name="srlc", message="srlc %(version)s")
def app() -> None:
    """Compile, solve and learn PSL and RLR models.

    MODEL is a .psl or .rlr file, a PSL config, or a compiled .srlc file.
    """


def main() -> None:
    # Importing Numba makes many objects that all stay alive, so collecting often only costs time.
    gc.set_threshold(200_000)
    # Idle BLAS threads spin on the cores that the solver's own threads need.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    try:
        app(prog_name="srlc")
    except SystemExit as ending:
        # Every file is closed by now. Unloading LLVM and freeing each array would add a tenth of a second.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(int(ending.code or 0))
