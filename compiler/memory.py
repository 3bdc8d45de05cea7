"""Amounts of memory: how much there is, and how users write them."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path

from srlc.grammar.diagnostics import error

_UNITS = ("", "K", "M", "G", "T", "P")
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
_ASSUMED_ON_WINDOWS = 16 * 2**30


def usable_memory() -> int:
    """The machine's memory, or less if a container or `ulimit -v` allows less."""
    if sys.platform == "win32":
        return _ASSUMED_ON_WINDOWS
    import resource

    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), resource.getrlimit(resource.RLIMIT_AS)[0]]
    texts = (path.read_text().strip() for path in _CONTAINER_LIMITS if os.access(path, os.R_OK))
    return min(limit for limit in (*limits, *(int(text) for text in texts if text.isdigit())) if limit > 0)


def parse_size(size: int | str) -> int:
    """Bytes, from a number of them or from text such as `500M` or `4 GB`."""
    match = re.fullmatch(r"([0-9]+(?:\.[0-9]+)?) *([KMGTP]?)I?B?", str(size).strip().upper())
    if not match or float(match[1]) == 0:
        raise error(f"`{size}` is not an amount of memory", hint="write it as in `500M` or `4G`")
    return int(float(match[1]) * 1024 ** _UNITS.index(match[2]))


def size_text(size: float) -> str:
    power = min(max(int(size).bit_length() - 1, 0) // 10, len(_UNITS) - 1)
    return f"{size / 1024**power:,.1f} {_UNITS[power]}B"
