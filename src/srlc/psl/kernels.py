"""Loading the solver's kernels, which takes a moment, or some seconds the first time."""

from __future__ import annotations

import threading

from srlc.compiler.monitor import Monitor
from srlc.grammar.diagnostics import Diagnostic

_COMPILING = Diagnostic("compiling the solver for this machine; this takes some seconds, once", severity="note")


def load_solver(monitor: Monitor) -> None:
    from srlc.runtime.admm import load_kernels

    load_kernels(lambda: monitor.report(_COMPILING))


def start_loading_learner() -> None:
    """In the background, while the data is read. Optional: it only saves time."""

    def load() -> None:
        from srlc.runtime.learning.warm_up import load_kernels

        load_kernels()

    threading.Thread(target=load, daemon=True).start()
