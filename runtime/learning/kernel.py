"""How the learners' kernels are compiled. Numba's cache does not notice an edit here."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from numba import njit
from numba.core import event

_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}


def kernel(function: Callable[..., Any]) -> Any:
    try:
        return njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # neither the install nor the user's cache folder can be written
        return njit(**_OPTIONS)(function)


def announcing_compilation(announce: Callable[[], None]) -> AbstractContextManager[None]:
    """Within the block, call `announce` once if a kernel is not in the cache."""
    pending = [announce]

    class Listener(event.Listener):
        def on_start(self, _: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _: Any) -> None:
            pass

    return event.install_listener("numba:compile", Listener())
