"""`srlc learn`."""

from pathlib import Path
from typing import Annotated

import typer

from srlc.cli import learning_flags as flags
from srlc.cli.flags import DataPath, Json, Memory, ModelPath, Quiet, Scheduler, Threads
from srlc.cli.terminal import running
from srlc.loading import load
from srlc.psl.kernels import start_loading_learner


def learn(
    context: typer.Context,
    model: ModelPath,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FITTED", help="Write the fitted model here.")],
    data: DataPath = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Let the output replace MODEL.")] = False,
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
    """Learn a model's weights from data, and write it back with them."""
    with running(as_json, quiet) as terminal:
        checked = load(model)
        checked.check_output(output, overwrite)  # before the work, not after
        if checked.language == "psl" and method in (None, "direct"):
            start_loading_learner()
        program = checked.compile(data, threads=threads, memory=memory, monitor=terminal, client=scheduler)
        if not (output.exists() and output.samefile(model)):
            program.inputs.refuse_as_output(output)
        fitted = program.learn(**flags.given_settings(context))
        fitted.save(output, overwrite)
        terminal.summary = {**fitted.summary(), "output": str(output)}
        terminal.say(fitted)
        terminal.remark(f"Wrote {output}")
