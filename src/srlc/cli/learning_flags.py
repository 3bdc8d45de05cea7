"""Flags that `learn` and `eval` pass on to the model's language."""

from __future__ import annotations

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

_USED_BY_THE_VERB = ("model", "data", "output", "overwrite", "as_json", "threads", "memory", "scheduler", "quiet")


def given_settings(context: typer.Context) -> dict[str, Any]:
    """The flags that the user gave, as keyword arguments. Those left out are None or False."""
    given = {name: value for name, value in context.params.items() if value is not None and value is not False}
    return {name: value for name, value in given.items() if name not in _USED_BY_THE_VERB}
