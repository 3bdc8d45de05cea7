"""`srlc eval`."""

from typing import Annotated, Any

import typer

from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.learning_flags import given, with_learning_flags
from srlc.cli.terminal import running
from srlc.loading import load


@with_learning_flags
def evaluate(
    model: ModelPath,
    data: DataPath = None,
    folds: Annotated[
        str | None,
        typer.Option(metavar="K|FILE", help="Cross-validate, learning from scratch: K random folds, or those listed."),
    ] = None,
    training_score: Annotated[
        bool, typer.Option("--training-score", help="Score a fitted model even on its training labels.")
    ] = False,
    evaluator: Annotated[
        str | None, typer.Option(metavar="NAMES", help="PSL: continuous, discrete, auc or categorical, with commas.")
    ] = None,
    threshold: Annotated[
        float | None, typer.Option(metavar="T", help="PSL: where positive begins. [default: 0.5]")
    ] = None,
    include_observed: Annotated[
        bool, typer.Option("--include-observed", help="PSL: also score observed atoms that have truth.")
    ] = False,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
    **settings: Any,
) -> None:
    """Score a model against the truth, or cross-validate it."""
    with running(as_json, quiet) as terminal:
        program = load(model).compile(data, threads=threads, memory=memory, monitor=terminal, client=scheduler)
        scoring = given(evaluator=evaluator, threshold=threshold, include_observed=include_observed)
        evaluation = program.evaluate(**given(folds=folds, training_score=training_score, **scoring, **settings))
        terminal.summary = evaluation.summary()
        terminal.say(evaluation)
