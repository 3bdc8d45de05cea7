"""How long-running work reports to whoever started it."""

from __future__ import annotations

import os
import warnings
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from srlc.compiler.memory import usable_memory
from srlc.grammar.diagnostics import Diagnostic

if TYPE_CHECKING:
    from srlc.cluster.connection import Cluster


class SrlcWarning(UserWarning):
    """The category of srlc's warnings, for `warnings.filterwarnings`."""


class Monitor:
    """Receives warnings and progress. This one raises Python warnings; subclass it to do more."""

    def report(self, diagnostic: Diagnostic) -> None:
        """A warning or a note."""
        if diagnostic.severity == "warning":
            warnings.warn(str(diagnostic).removeprefix("warning: "), SrlcWarning, stacklevel=2)

    def unsolved(self, problem: Diagnostic) -> None:
        """A result is about to be returned whose status is not optimal."""
        self.report(replace(problem, severity="warning"))

    def progress(self, stage: str, fraction: float) -> None:
        """How much of a stage is done, from 0 to 1."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@dataclass(frozen=True)
class Resources:
    """What a run may use, and where it reports."""

    threads: int = field(default_factory=usable_cores)
    monitor: Monitor = field(default_factory=Monitor)
    memory: int = field(default_factory=usable_memory)  # bytes; with a cluster, of each worker
    cluster: Cluster | None = None
