"""A predicate whose values a Python function computes, for a table of candidate atoms."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True, init=False)
class Computed:
    """Stands for a table in `compile`: `{"Similar": Computed(similarity, over="Candidates")}`.

    `function` takes one NumPy array for each argument, and returns an array of values. `over` is a table, or the name
    of another in the data, whose first columns are the arguments. With a tuple of one table for each argument, the
    atoms are all combinations of their first columns.
    """

    function: Callable[..., Any]
    over: tuple[Any, ...]

    def __init__(self, function: Callable[..., Any], over: Any) -> None:
        object.__setattr__(self, "function", function)
        object.__setattr__(self, "over", over if isinstance(over, tuple) else (over,))
