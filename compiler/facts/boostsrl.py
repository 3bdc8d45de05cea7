"""BoostSRL projects: files of ground atoms named `facts`, `pos` and `neg`, and modes that give argument types.

DATA is a folder of such files, or a folder that holds `train` and `test` folders of them. The examples of a test
folder are the targets and their truth; any others are observed labels.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from srlc.compiler.facts.schema import Predicate, Role, predicate_key
from srlc.grammar.diagnostics import error, plural
from srlc.grammar.files import read_source
from srlc.grammar.source import Source, Span

_PART = re.compile(r"(?:.*[_.-])?(facts|pos|neg)\.txt", re.IGNORECASE)
_MODE_FILE = re.compile(r"(?:background|modes|(?:.*[_.-])?bk)\.txt", re.IGNORECASE)
_MODE = re.compile(r"^[^\S\n]*(?:mode:\s*)?(\w+)\(((?:\s*[-+#@`]\w+\s*,?)+)\)", re.MULTILINE)
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|/\*[\s\S]*?\*/|(?://|%)[^\n]*""")
_ARGUMENT = r"""\s*("[^"]*"|'[^']*'|[^\s,()"']+)\s*"""


@dataclass(frozen=True)
class Mode:
    name: str
    types: tuple[str, ...]
    constants: frozenset[int]  # the arguments marked `#`


@dataclass(frozen=True)
class Project:
    parts: tuple[tuple[str, bool, Path], ...]  # `facts`, `pos` or `neg`; whether it is for testing; the file
    mode_files: tuple[Path, ...]

    @classmethod
    def find(cls, data: Any) -> Project | None:
        if not isinstance(data, str | os.PathLike) or not os.path.isdir(data):  # noqa: PTH112 - DATA may be a URL
            return None
        root, parts = Path(data).resolve(), []
        folders = [root, root / "train", root / "test"]
        for folder in folders:
            found = [(match[1].lower(), path) for path in _files(folder) if (match := _PART.fullmatch(path.name))]
            if {"facts", "pos"} <= {part for part, _ in found}:
                parts += [(part, folder.name == "test" or path.name.startswith("test"), path) for part, path in found]
        # Modes may stand beside the data, above `train` and `test`, or above the folds.
        for folder in (*folders, *root.parents[:2]) if parts else ():
            files = [p for p in _files(folder) if _MODE_FILE.fullmatch(p.name) and _MODE.search(read_source(p).text)]
            if files:
                return cls(tuple(parts), tuple(files))
        return cls(tuple(parts), ()) if parts else None

    @property
    def paths(self) -> list[Path]:
        return [*(path for _, _, path in self.parts), *self.mode_files]

    def modes(self) -> dict[str, Mode]:
        """One for each predicate. An argument is a constant if any of its modes says so."""
        modes: dict[str, Mode] = {}
        for path in self.mode_files:
            for name, listed in _MODE.findall(_without_comments(path).text):
                arguments = re.findall(r"([-+#@`])(\w+)", listed)
                first = modes.setdefault(predicate_key(name), Mode(name, tuple(a[1] for a in arguments), frozenset()))
                if len(first.types) != len(arguments):
                    raise error(f"the modes of `{name}` differ in their number of arguments", str(path))
                marked = {place for place, (mark, _) in enumerate(arguments) if mark == "#"}
                modes[predicate_key(name)] = Mode(first.name, first.types, first.constants | marked)
        return modes

    def tables(self, predicates: Iterable[Predicate]) -> dict[str, Any]:
        """Arrow tables by name, as `find_tables` takes them. A predicate with a mode and no atoms is empty."""
        import pyarrow as pa

        files = [(part, testing, _Atoms(path)) for part, testing, path in self.parts]
        tables: dict[str, Any] = {}
        declared = self.modes()
        for predicate in predicates:
            found: dict[bool, list[Any]] = {}
            for part, testing, atoms in files:
                if predicate.key in atoms.keys or (part == "facts" and predicate.key in declared):
                    table = atoms.of(predicate, float(part != "neg"))
                    found.setdefault(testing and part != "facts", []).append(table)
            for testing, pieces in found.items():
                table = pa.concat_tables(pieces)
                table = table.group_by(table.column_names, use_threads=False).aggregate(
                    []
                )  # a repeated atom counts once
                roles = (Role.TARGETS, Role.TRUTH) if testing else (Role.OBSERVED,)
                tables |= {f"{predicate.name}_{role}": table for role in roles}
        return tables


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.txt"))


def _without_comments(path: Path) -> Source:
    source = read_source(path)
    if not any(mark in source.text for mark in ("%", "//", "/*")):
        return source
    return Source(source.name, _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), source.text))


class _Atoms:
    """One file's lines, by predicate."""

    def __init__(self, path: Path) -> None:
        import pyarrow.compute as pc

        self._source = _without_comments(path)
        lines = pc.utf8_trim_whitespace(pc.split_pattern([self._source.text], "\n").flatten())
        self._numbers = pc.indices_nonzero(pc.binary_length(lines))
        self._lines = lines.take(self._numbers)
        names = pc.list_element(pc.split_pattern(self._lines, "(", max_splits=1), 0).dictionary_encode()
        self._names = names.indices
        self.keys = [predicate_key(name.strip()) for name in names.dictionary.to_pylist()]
        shaped = pc.or_(pc.ends_with(self._lines, ")."), pc.ends_with(self._lines, ")"))
        faulty = [pc.index(shaped, False).as_py()]
        faulty += [
            pc.index(self._names, at).as_py() for at, key in enumerate(self.keys) if not re.fullmatch(r"\w+", key)
        ]
        if max(faulty) >= 0:
            raise error("expected one ground atom, such as `likes(ann, film).`", self._line(max(faulty)))

    def _line(self, row: int) -> Span:
        return Source(self._source.name, self._lines[row].as_py(), self._numbers[row].as_py() + 1).whole

    def of(self, predicate: Predicate, value: float) -> Any:
        import pyarrow as pa
        import pyarrow.compute as pc

        spellings = pa.array([at for at, key in enumerate(self.keys) if key == predicate.key], pa.int32())
        rows = pc.indices_nonzero(pc.is_in(self._names, spellings))
        columns = [f"arg{place + 1}" for place in range(predicate.arity + predicate.real)]
        pattern = ",".join(_ARGUMENT.replace("(", f"(?P<{column}>", 1) for column in columns)
        cells = pc.extract_regex(self._lines.take(rows), rf"^[^(]+\({pattern}\)\.?$")
        if cells.null_count:
            wanted = plural(predicate.arity, "argument") + (" and a number" if predicate.real else "")
            line = self._line(rows[pc.index(cells.is_null(), True).as_py()].as_py())
            raise error(f"expected `{predicate.name}` with {wanted}", line)
        table = {column: pc.utf8_trim(cells.field(column), "\"'") for column in columns}
        return pa.table(table if predicate.real else {**table, "value": pa.repeat(value, len(rows))})
