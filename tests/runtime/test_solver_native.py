"""The disk cache of the solver's machine code."""

import subprocess
import sys

from srlc.runtime.admm import load_kernels, native


def test_cached_kernels_load_without_numba():
    load_kernels()
    script = "import sys; from srlc.runtime.admm import load_kernels; load_kernels(sys.exit); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert "llvmlite" in modules
    assert not {"numba", "scipy"} & set(modules)


def test_a_missing_or_damaged_cache_is_not_used(tmp_path):
    path = tmp_path / "kernels.bin"
    assert native._read(path) is None
    native._write(path, b"machine code")
    assert native._read(path) == b"machine code"
    path.write_bytes(path.read_bytes()[:-1])
    assert native._read(path) is None
