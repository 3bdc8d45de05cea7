"""Flags that `learn` and `eval` pass on to the model's language."""

from __future__ import annotations

from typing import Annotated, Any

import typer

Method = Annotated[str | None, typer.Option(metavar="direct|mle|mple|margin", help="PSL: the weight learner.")]
Loss = Annotated[
    str | None, typer.Option(metavar="squared|absolute|log", help="PSL: what `direct` minimises. [default: squared]")
]
Seed = Annotated[int | None, typer.Option(metavar="N", min=0, help="Seed of all random choices. [default: 0]")]

_USED_BY_THE_VERB = ("model", "data", "output", "overwrite", "as_json", "threads", "memory", "quiet")


def given_settings(context: typer.Context) -> dict[str, Any]:
    """The flags that the user gave, as keyword arguments. Those left out are None or False."""
    given = {name: value for name, value in context.params.items() if value is not None and value is not False}
    return {name: value for name, value in given.items() if name not in _USED_BY_THE_VERB}
