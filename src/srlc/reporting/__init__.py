"""One self-contained HTML page about a result. Each language chooses its sections; `page` lays them out."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path

from srlc.grammar.diagnostics import error


def check_report(path: Path) -> None:
    """Raise if no report could be written to `path`."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise error(f"a report's name must end in `.html`, and `{path}` does not")
    if find_spec("matplotlib") is None:
        raise error("reports need Matplotlib", hint="install srlc with its `report` extra: pip install '.[report]'")
