"""What a model expects of its data."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    """The part that a table plays. The value is the suffix of its name."""

    OBSERVED = "obs"
    TARGETS = "targets"
    TRUTH = "truth"

    @property
    def noun(self) -> str:
        return "observations" if self is Role.OBSERVED else self.value


class ArgumentType(StrEnum):
    """The reference PSL's types. Numeric ones are parsed, so that `007` is `7`."""

    STRING_ID = "UniqueStringID"
    INT_ID = "UniqueIntID"
    STRING = "String"
    INTEGER = "Integer"
    LONG = "Long"
    DOUBLE = "Double"

    @property
    def sql(self) -> str:
        """The SQL type whose order constants of this type have."""
        if self in (ArgumentType.STRING_ID, ArgumentType.STRING):
            return "VARCHAR"
        return "DOUBLE" if self is ArgumentType.DOUBLE else "BIGINT"

    def canonical(self, text: str) -> str | None:
        """The one spelling under which a constant is stored, or None if it is not of this type."""
        if self.sql == "VARCHAR":
            return text
        if self.sql == "BIGINT":
            return str(int(text)) if re.fullmatch(r"[+-]?[0-9]{1,30}", text) and abs(int(text)) < 2**63 else None
        try:
            return repr(float(text)) if math.isfinite(float(text)) else None
        except ValueError:
            return None


@dataclass(frozen=True)
class Predicate:
    name: str  # as first written
    types: tuple[ArgumentType, ...]
    real: bool = False  # its values may be any finite number, not only in [0, 1]

    @classmethod
    def untyped(cls, name: str, arity: int, real: bool = False) -> Predicate:
        return cls(name, (ArgumentType.STRING_ID,) * arity, real)

    @property
    def arity(self) -> int:
        return len(self.types)

    @property
    def key(self) -> str:
        return predicate_key(self.name)

    def __str__(self) -> str:
        return f"{self.name}/{self.arity}"


def predicate_key(name: str) -> str:
    """Predicate names ignore case."""
    return name.upper()
