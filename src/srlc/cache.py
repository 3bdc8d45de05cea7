"""Where srlc keeps what it builds once for a machine: the solver's machine code, and the parsers' tables."""

import contextlib
import os
from pathlib import Path


def cache_path(name: str) -> Path:
    """Its folder may be impossible to make or to write, and callers then build the thing each time."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser(), "srlc")
    with contextlib.suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return folder / name
