"""`srlc eval`."""

from typing import Annotated

import typer

from srlc.cli import learning_flags as flags
from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.terminal import running
from srlc.loading import load


def evaluate(
    context: typer.Context,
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
    method: flags.Method = None,
    loss: flags.Loss = None,
    penalty: flags.Penalty = None,
    l1: flags.L1 = None,
    l2: flags.L2 = None,
    hidden_penalty: flags.HiddenPenalty = None,
    hidden_strength: flags.HiddenStrength = None,
    negatives: flags.Negatives = None,
    structure: flags.Structure = False,
    max_chain: flags.MaxChain = None,
    max_unary: flags.MaxUnary = None,
    aggregator: flags.Aggregator = None,
    time_limit: flags.TimeLimit = None,
    trace: flags.Trace = False,
    seed: flags.Seed = None,
    as_json: Json = False,
    threads: Threads = None,
    memory: Memory = None,
    scheduler: Scheduler = None,
    quiet: Quiet = False,
) -> None:
    """Score a model against the truth, or cross-validate it."""
    with running(as_json, quiet) as terminal:
        program = load(model).compile(data, threads=threads, memory=memory, monitor=terminal, client=scheduler)
        evaluation = program.evaluate(**flags.given_settings(context))
        terminal.summary = evaluation.summary()
        terminal.say(evaluation)
