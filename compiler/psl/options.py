"""The reference PSL's options, and what each means here."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from srlc.grammar.diagnostics import error

if TYPE_CHECKING:
    from srlc.grammar.config_parser import Entry


@dataclass(frozen=True)
class Options:
    """What a phase's options change about its answer."""

    forced_open: tuple[str, ...] = ()  # keys of predicates that are open without targets
    skip_unlisted: bool = False  # drop a grounding that needs an unlisted open atom, rather than fail
    relax: bool = False  # make hard rules soft
    relax_multiplier: float = 100.0
    relax_squared: bool = True
    normalize: bool = True
    output: str | None = None  # the folder for results

    def relaxed_weight(self, largest: float) -> float:
        """The reference sets this after it has scaled the largest weight to 1; here weights keep their units."""
        unit = largest if self.normalize and largest > 0 else 1.0
        return unit * max(1.0, self.relax_multiplier * largest / unit)


def flag(options: Mapping[str, Entry], name: str, default: bool) -> bool:
    if name not in options:
        return default
    text = options[name].text(f"`{name}`").lower()
    if text not in ("true", "false"):
        raise error(f"`{name}` must be true or false", options[name].span)
    return text == "true"


def number(options: Mapping[str, Entry], name: str, default: float) -> float:
    if name not in options:
        return default
    try:
        value = float(options[name].text(f"`{name}`"))
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise error(f"`{name}` must be a number, 0 or more", options[name].span)
    return value


def read_options(options: Mapping[str, Entry], forced_open: tuple[str, ...]) -> Options:
    output = options.get("runtime.inference.output.results.dir")
    return Options(
        forced_open=forced_open,
        skip_unlisted=not flag(options, "pam.throw", True),
        relax=flag(options, "inference.relax", False),
        relax_multiplier=number(options, "inference.relax.multiplier", Options.relax_multiplier),
        relax_squared=flag(options, "inference.relax.squared", True),
        normalize=flag(options, "inference.normalize", True),
        output=output.text("the results folder") if output else None,
    )
