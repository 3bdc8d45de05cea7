"""Loading the solver's kernels, which takes a moment, or some seconds the first time."""

from __future__ import annotations

import threading
from contextlib import AbstractContextManager, nullcontext

from srlc.compiler.monitor import Monitor
from srlc.grammar.diagnostics import Diagnostic


def _compiling(what: str) -> Diagnostic:
    return Diagnostic(f"compiling the {what} for this machine; this takes some seconds, once", severity="note")


def load_solver(monitor: Monitor) -> None:
    from srlc.runtime.admm import load_kernels

    load_kernels(lambda: monitor.report(_compiling("solver")))


def compiling_for(method: str, monitor: Monitor) -> AbstractContextManager[None]:
    """Says so if the block has to compile a learner. `mle` and `margin` have no kernels but the solver's."""
    load_solver(monitor)
    if method not in ("direct", "mple"):
        return nullcontext()
    from srlc.runtime.learning.kernel import announcing_compilation

    return announcing_compilation(lambda: monitor.report(_compiling("learner")))


def start_loading_learner() -> None:
    """In the background, while the data is read. Optional: it only saves time."""

    def load() -> None:
        from srlc.runtime.learning.warm_up import load_kernels

        load_kernels()

    threading.Thread(target=load, daemon=True).start()
