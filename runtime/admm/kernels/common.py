"""Compilation options, and small helpers for all kernels."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import njit, types
from numba.extending import intrinsic

_OPTIONS = {
    "error_model": "numpy",
    "fastmath": {"contract", "nsz"},
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}
kernel = njit(**_OPTIONS)
inlined = njit(forceinline=True, **_OPTIONS)

# Indices are stored unsigned, which Numba would mix with signed integers into floats. Casting a literal also stops it
# from compiling the callee again for that one value.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]


@inlined
def clip(value: float, low: float, high: float) -> float:
    value = value if value > low else low
    return value if value < high else high


@intrinsic
def prefetch(_context: Any, array: Any, place: Any) -> Any:
    """Ask for `array[place]` to be brought into the cache. The place need not exist."""

    def generate(_context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        address = builder.bitcast(builder.gep(arguments[0], [arguments[1]]), ir.IntType(8).as_pointer())
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # to read, to keep, and data rather than code
        signature = ir.FunctionType(ir.VoidType(), [address.type, *(option.type for option in options)])
        builder.call(builder.module.declare_intrinsic("llvm.prefetch", [address.type], signature), [address, *options])

    return types.void(array, types.int64), generate
