"""Barriers and reductions for the threads that share a component. All threads get bit-identical results."""

import sys
from typing import Any

from numba import types
from numba.extending import intrinsic

from srlc.runtime.admm.arrays import LINE, Team
from srlc.runtime.admm.kernels.common import inlined, kernel, signed

_SPINS = 2000
_yield_core = types.ExternalFunction("SwitchToThread" if sys.platform == "win32" else "sched_yield", types.int32())


@intrinsic
def _acquire(_context: Any, words: Any, place: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(builder.gep(arguments[0], [arguments[1]]), "acquire", 8, typ=arguments[1].type)

    return types.int64(words, types.int64), generate


@intrinsic
def _release(_context: Any, words: Any, place: Any, value: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.atomic_rmw("xchg", builder.gep(arguments[0], [arguments[1]]), arguments[2], "release")

    return types.void(words, types.int64, types.int64), generate


@inlined
def stopped(team: Team) -> bool:
    return _acquire(team.stop, 0) != 0


@kernel
def wait(team: Team) -> None:
    """Return once every thread has come this far, or the solve is abandoned."""
    if team.size == 1:
        return
    turn = team.arrivals[team.rank * LINE] + 1
    _release(team.arrivals, team.rank * LINE, turn)
    spins = 0
    for rank in range(team.size):
        while _acquire(team.arrivals, rank * LINE) < turn and not stopped(team):
            spins += 1
            if spins > _SPINS:  # the other thread may be waiting for this core
                _yield_core()


@kernel
def _reduce(team: Team, value: float) -> tuple[float, float]:
    if team.size == 1:
        return value, value
    team.board[team.rank * LINE] = value
    wait(team)
    added = most = team.board[0]
    for rank in range(1, team.size):
        added += team.board[rank * LINE]
        most = max(most, team.board[rank * LINE])
    wait(team)
    return added, most


@inlined
def total(team: Team, value: float) -> float:
    return _reduce(team, value)[0]


@inlined
def largest(team: Team, value: float) -> float:
    return _reduce(team, value)[1]


@inlined
def portion(team: Team, first: int, end: int) -> tuple[int, int]:
    """This thread's part of a range."""
    length = signed(end - first)
    return first + length * team.rank // team.size, first + length * (team.rank + 1) // team.size
