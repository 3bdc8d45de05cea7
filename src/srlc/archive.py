"""The `.srlc` container: a zip file of NumPy arrays and one JSON header. Nothing in it is pickled or run."""

from __future__ import annotations

import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from srlc.compiler.facts.schema import ArgumentType, Predicate, Role
from srlc.compiler.facts.store import Column, Constants, Facts, Table
from srlc.grammar.diagnostics import Diagnostic, InputError, error
from srlc.grammar.files import replacing
from srlc.grammar.source import Source, Span

FORMAT_VERSION = 1
_HEADER = "header.json"


@dataclass
class ArchiveWriter:
    """Collects a header. Each `add_` method returns the JSON value under which `ArchiveReader` finds the thing."""

    header: dict[str, Any] = field(default_factory=dict)
    _arrays: list[np.ndarray] = field(default_factory=list)
    _sources: dict[Source, int] = field(default_factory=dict)

    def add_array(self, array: np.ndarray) -> int:
        self._arrays.append(array)
        return len(self._arrays) - 1

    def add_span(self, span: Span) -> list[int]:
        return [self._sources.setdefault(span.source, len(self._sources)), span.start, span.end]

    def add_diagnostic(self, diagnostic: Diagnostic) -> list[Any]:
        where = self.add_span(diagnostic.where) if isinstance(diagnostic.where, Span) else diagnostic.where
        return [diagnostic.message, where, diagnostic.hint, diagnostic.severity]

    def add_facts(self, facts: Facts) -> dict[str, Any]:
        tables = [
            [key, role, self.add_array(table.arguments), self.add_array(table.values), list(map(asdict, table.columns))]
            for (key, role), table in facts.tables.items()
        ]
        predicates = list(map(asdict, facts.predicates.values()))
        return {"predicates": predicates, "tables": tables, "constants": facts.constants.texts.tolist()}

    def write(self, path: Path, language: str) -> None:
        if path.suffix.lower() != ".srlc":
            raise error(f"a compiled program's name must end in `.srlc`, and `{path}` does not")
        sources = list(map(asdict, self._sources))
        header = {"format": "srlc", "version": FORMAT_VERSION, "language": language, "sources": sources, **self.header}
        with replacing(path) as draft, zipfile.ZipFile(draft, "w") as container:
            container.writestr(zipfile.ZipInfo(_HEADER), json.dumps(header))
            for number, array in enumerate(self._arrays):
                with container.open(f"{number}.npy", "w", force_zip64=True) as member:
                    np.lib.format.write_array(member, array, allow_pickle=False)


class ArchiveReader:
    def __init__(self, path: Path, container: zipfile.ZipFile) -> None:
        self.path, self._container = path, container
        self.header: dict[str, Any] = json.loads(container.read(_HEADER))
        if self.header["version"] > FORMAT_VERSION:
            versions = f"format {self.header['version']}; this one reads up to {FORMAT_VERSION}"
            raise error(f"`{path}` was written by a newer srlc ({versions})", hint="upgrade srlc, or compile it again")
        self._sources = [Source(**source) for source in self.header["sources"]]

    def array(self, number: int, dtype: type, dimensions: int) -> Any:
        with self._container.open(f"{number}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is tested at the end of a member
        require(array.dtype == dtype and array.ndim == dimensions)
        return np.ascontiguousarray(array)

    def span(self, stored: list[int]) -> Span:
        return Span(self._sources[stored[0]], stored[1], stored[2])

    def diagnostic(self, stored: list[Any]) -> Diagnostic:
        message, where, hint, severity = stored
        return Diagnostic(message, self.span(where) if isinstance(where, list) else where, hint, severity)

    def facts(self, stored: dict[str, Any]) -> Facts:
        predicates = [
            Predicate(p["name"], tuple(map(ArgumentType, p["types"])), p["real"]) for p in stored["predicates"]
        ]
        tables = {
            (key, Role(role)): Table(
                self.array(arguments, np.int32, 2),
                self.array(values, np.float64, 1),
                tuple(Column(**c) for c in columns),
            )
            for key, role, arguments, values, columns in stored["tables"]
        }
        constants = Constants(np.array(stored["constants"], object))
        return Facts({predicate.key: predicate for predicate in predicates}, tables, constants)


def require(condition: object) -> None:
    """Stored arrays reach kernels that check no bounds, so readers verify them."""
    if not condition:
        raise ValueError("inconsistent arrays")


@contextmanager
def reading_archive(path: Path) -> Iterator[ArchiveReader]:
    """Any inconsistency met inside the block is reported as a damaged file."""
    try:
        with path.open("rb") as file:
            try:
                with zipfile.ZipFile(file) as container:
                    yield ArchiveReader(path, container)
            except InputError:
                raise
            except (zipfile.BadZipFile, OSError, EOFError, LookupError, ValueError, TypeError, RuntimeError):
                raise error(f"`{path}` is damaged, or is not a compiled program", hint="compile it again") from None
    except OSError as failure:
        raise error(f"cannot read `{path}`: {failure.strerror}") from None
