"""The paths that a program reads, so that no output replaces one or is later taken for one."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srlc.compiler.facts.discovery import Data, is_url
from srlc.compiler.facts.formats import table_suffix
from srlc.compiler.facts.sources import Catalog
from srlc.grammar.diagnostics import error


@dataclass(frozen=True)
class Inputs:
    paths: frozenset[Path] = frozenset()  # resolved; a folder stands for every table in it

    @classmethod
    def of(cls, data: Data | None, catalog: Catalog, *others: Path | None) -> Inputs:
        files = [path for sources in catalog.values() for source in sources for path in source.files()]
        folder = Path(data) if isinstance(data, str | os.PathLike) and not is_url(data) else None
        return cls(frozenset(path.resolve() for path in (*files, folder, *others) if path))

    def __or__(self, other: Inputs) -> Inputs:
        return Inputs(self.paths | other.paths)

    def refuse_as_output(self, path: Path) -> None:
        if path.exists() and any(known.exists() and path.samefile(known) for known in self.paths):
            raise error(f"the output `{path}` is one of the inputs", hint="choose another place for it")
        if table_suffix(path) and path.parent.resolve() in self.paths:
            hint = "choose a folder other than the data folder"
            raise error(f"the output `{path}` would be read as data on the next run", hint=hint)

    def as_json(self, beside: Path) -> list[str]:
        """Relative paths, so that a stored program can move with its project."""
        folder = beside.resolve().parent
        return sorted(os.path.relpath(path, folder) for path in self.paths if path.drive == folder.drive)

    @classmethod
    def from_json(cls, paths: Any, beside: Path) -> Inputs:
        return cls(frozenset((beside.resolve().parent / path).resolve() for path in paths))
