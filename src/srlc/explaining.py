"""Why an atom has its value, in either language."""

from __future__ import annotations

import dataclasses
import textwrap
from typing import Any

from srlc.grammar.diagnostics import error
from srlc.interface import Summarised


@dataclasses.dataclass(frozen=True, kw_only=True, repr=False)
class Explanation(Summarised):
    atom: str
    value: float

    def summary(self) -> dict[str, Any]:
        return dataclasses.asdict(self)

    def __str__(self) -> str:
        return "\n\n".join(textwrap.indent(str(panel), "    " * panel.level) for panel in self.panels())


def check_limits(depth: int, top: int) -> None:
    for name, number in (("depth", depth), ("top", top)):
        if not isinstance(number, int) or number < 1:
            raise error(f"`{name}` must be a whole number, 1 or more")
