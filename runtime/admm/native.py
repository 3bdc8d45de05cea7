"""Compiles the kernels with Numba once, keeps their machine code on disk, and calls it without importing Numba.

Importing Numba and loading from its own cache takes longer than most solves. The kernels need nothing of it at run
time: they allocate nothing, raise nothing, and see each array as a bare pointer.
"""

from __future__ import annotations

import contextlib
import ctypes
import hashlib
import struct
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from srlc.cache import cache_path

_loading = threading.Lock()
_engines: list[Any] = []  # owns the machine code, which never changes once loaded
_Entry = ctypes.CFUNCTYPE(None, ctypes.c_char_p)


def load_kernels(on_compile: Callable[[], None] | None = None) -> None:
    """Make the kernels ready to call. `on_compile` is called first if they are not in the disk cache."""
    with _loading:
        if _engines:
            return
        import llvmlite
        import llvmlite.binding as llvm

        llvm.initialize_native_target()
        llvm.initialize_native_asmprinter()
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
        target = llvm.Target.from_triple(llvm.get_process_triple())
        machine = target.create_target_machine(cpu, features, opt=3, codemodel="jitdefault", jit=True)
        path = _code_path(f"{llvmlite.__version__} {machine.triple} {cpu} {features}")
        code = _read(path)
        if code is None:
            if on_compile:
                on_compile()
            from srlc.runtime.admm.kernels.build import machine_code

            code = machine_code(machine)
            _write(path, code)
        engine = llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
        engine.add_object_file(llvm.ObjectFileRef.from_data(code))
        engine.finalize_object()
        _engines.append(engine)


class Kernel:
    """A kernel by name. Takes numbers, contiguous arrays and tuples of them, and runs without the GIL."""

    def __init__(self, name: str) -> None:
        load_kernels()
        with _loading:
            self._entry = _Entry(_engines[0].get_function_address(f"srlc_{name}"))

    def __call__(self, *arguments: Any) -> None:
        self._entry(b"".join(_words(arguments)))


def _words(arguments: tuple[Any, ...]) -> Iterator[bytes]:
    for argument in arguments:
        if isinstance(argument, np.ndarray):
            yield struct.pack("P", argument.ctypes.data)
        elif isinstance(argument, tuple):
            yield from _words(argument)
        else:
            yield struct.pack("d" if isinstance(argument, float) else "q", argument)


def _code_path(platform: str) -> Path:
    package = Path(__file__).parent
    key = hashlib.sha256(platform.encode())
    for source in [package / "arrays.py", *sorted(package.glob("kernels/*.py"))]:
        key.update(source.read_bytes())
    return cache_path(f"admm-{key.hexdigest()[:24]}.bin")


def _read(path: Path) -> bytes | None:
    """The cached code, unless it is missing or does not match the checksum before it."""
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(stored[32:]).digest() == stored[:32]:
            return stored[32:]
    return None


def _write(path: Path, code: bytes) -> None:
    with contextlib.suppress(OSError):  # without a writable cache, each process compiles
        path.write_bytes(hashlib.sha256(code).digest() + code)
