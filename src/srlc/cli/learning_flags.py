"""Flags that `learn` and `eval` pass on to the model's language."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

Method = Annotated[str | None, typer.Option(metavar="direct|mle|mple|margin", help="PSL: the weight learner.")]
Loss = Annotated[
    str | None, typer.Option(metavar="squared|absolute|log", help="PSL: what `direct` minimises. [default: squared]")
]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Seed of all random choices. [default: 0]")]
Penalty = Annotated[
    str | None,
    typer.Option(metavar="l1|l2|both", help="RLR: the penalty, cross-validated. [default: l2; l1 with --structure]"),
]
L1 = Annotated[float | None, typer.Option("--l1", metavar="X", help="RLR: fix the strength of the L1 penalty.")]
L2 = Annotated[float | None, typer.Option("--l2", metavar="X", help="RLR: fix the strength of the L2 penalty.")]
HiddenPenalty = Annotated[
    str | None, typer.Option(metavar="l1|l2|both", help="RLR: the penalty on hidden features. [default: l2]")
]
HiddenStrength = Annotated[float | None, typer.Option(metavar="X", help="RLR: fix that penalty's strength.")]
Negatives = Annotated[
    float | None,
    typer.Option(metavar="R", help="RLR: sample R negatives for each positive. [default: all; 20 with --structure]"),
]
Structure = Annotated[bool, typer.Option("--structure", help="RLR: search for formulas too.")]
MaxChain = Annotated[int | None, typer.Option(metavar="K", help="Search: relations in a formula. [default: 2]")]
MaxUnary = Annotated[int | None, typer.Option(metavar="N", help="Search: unary atoms in a formula. [default: 3]")]
Aggregator = Annotated[
    str | None, typer.Option(metavar="sum|log|sqrt|exists", help="Search: how new formulas count. [default: log]")
]
TimeLimit = Annotated[float | None, typer.Option(metavar="SECONDS", help="Search: then keep the best model so far.")]
Trace = Annotated[bool, typer.Option("--trace", help="Search: say why each formula stayed or went.")]


def _learning_flags(
    method: Method = None,
    loss: Loss = None,
    penalty: Penalty = None,
    l1: L1 = None,
    l2: L2 = None,
    hidden_penalty: HiddenPenalty = None,
    hidden_strength: HiddenStrength = None,
    negatives: Negatives = None,
    structure: Structure = False,
    max_chain: MaxChain = None,
    max_unary: MaxUnary = None,
    aggregator: Aggregator = None,
    time_limit: TimeLimit = None,
    trace: Trace = False,
    seed: Seed = None,
) -> None:
    """Only its signature is used."""


def with_learning_flags(verb: Callable[..., None]) -> Callable[..., None]:
    """Show Typer these flags in place of the verb's `**settings`, which receives them."""
    *own, _ = inspect.signature(verb).parameters.values()
    parameters = [*own, *inspect.signature(_learning_flags, eval_str=True).parameters.values()]
    vars(verb)["__signature__"] = inspect.Signature(parameters)
    verb.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return verb


def given(**flags: Any) -> dict[str, Any]:
    """The flags that the user gave. Those left out are None or False."""
    return {name: value for name, value in flags.items() if value is not None and value is not False}
