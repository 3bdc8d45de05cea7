"""`srlc eval`."""

from pathlib import Path
from typing import Any

import click

from srlc.cli import flags
from srlc.cli.learning_flags import learning_flags
from srlc.cli.terminal import running
from srlc.loading import load


@click.command("eval")
@flags.model_and_data
@click.option("--folds", metavar="K|FILE", help="Cross-validate from scratch: K random folds, or those listed.")
@flags.switch("--training-score", "Score a fitted model even on its training labels.")
@click.option("--evaluator", metavar="NAMES", help="PSL: continuous, discrete, auc or categorical, with commas.")
@click.option("--threshold", type=float, metavar="T", help="PSL: where positive begins. [default: 0.5]")
@flags.switch("--include-observed", "PSL: also score observed atoms that have truth.")
@learning_flags
@flags.resources
@flags.scheduler
@flags.reporting
def evaluate(
    model: Path,
    data: str | None,
    threads: int | None,
    memory: str | None,
    client: str | None,
    as_json: bool,
    quiet: bool,
    **settings: Any,
) -> None:
    """Score a model against the truth, or cross-validate it."""
    with running(as_json, quiet) as terminal:
        program = load(model).compile(data, threads=threads, memory=memory, monitor=terminal, client=client)
        evaluation = program.evaluate(**flags.given(**settings))
        terminal.summary = evaluation.summary()
        terminal.say(evaluation)
