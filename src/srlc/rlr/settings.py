"""What `learn` and `evaluate` take for an RLR model."""

from __future__ import annotations

import math
import numbers
from dataclasses import dataclass

from srlc.grammar.diagnostics import did_you_mean, error

_CHOICES = {
    "penalty": ("l1", "l2", "both"),
    "hidden_penalty": ("l1", "l2", "both"),
    "aggregator": ("sum", "log", "sqrt", "exists", "mean"),
}
_LEAST = {"l1": 0, "l2": 0, "hidden_strength": 0, "negatives": 1, "time_limit": 0}
_LEAST_WHOLE = {"max_chain": 0, "max_unary": 1, "seed": 0}
_SEARCH_ONLY = ("max_chain", "max_unary", "aggregator", "time_limit", "trace")


@dataclass(frozen=True)
class Learning:
    penalty: str | None = None  # the kind whose strength is cross-validated: L2, or L1 for structure search
    l1: float | None = None  # giving either strength fixes both; the other is 0
    l2: float | None = None
    hidden_penalty: str = "l2"
    hidden_strength: float | None = None
    negatives: float | None = None  # train on at most this many for each positive
    structure: bool = False
    max_chain: int = 2
    max_unary: int = 3
    aggregator: str = "log"
    time_limit: float | None = None  # seconds for each search
    trace: bool = False  # report the fate of every candidate
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value == getattr(Learning, name, value):
                continue
            flag = f"`--{name.replace('_', '-')}`"
            if name in _CHOICES and value not in _CHOICES[name]:
                hint = did_you_mean(str(value), _CHOICES[name]) or f"choose from {', '.join(_CHOICES[name])}"
                raise error(f"{flag} cannot be `{value}`", hint=hint)
            for limits, kind, noun in (
                (_LEAST, numbers.Real, "number"),
                (_LEAST_WHOLE, numbers.Integral, "whole number"),
            ):
                if name in limits and not (isinstance(value, kind) and limits[name] <= float(value) < math.inf):
                    raise error(f"{flag} must be a {noun}, {limits[name]} or more")
            if name in _SEARCH_ONLY and not self.structure:
                raise error(f"{flag} belongs to structure search", hint="add `--structure`")
        if self.penalty and self.has_strengths:
            raise error("`--penalty` has its strength cross-validated, so it cannot go with `--l1` or `--l2`")
        if self.structure and (self.penalty == "l2" or (self.has_strengths and not self.l1)):
            raise error("structure search needs an L1 penalty, by which it tells useless formulas")

    @property
    def has_strengths(self) -> bool:
        return self.l1 is not None or self.l2 is not None
