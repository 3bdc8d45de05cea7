"""BoostSRL projects: files of ground atoms named `facts`, `pos` and `neg`, and modes that give argument types.

DATA is a folder of such files, or a folder that holds `train` and `test` folders of them. The examples of a test
folder are the targets and their truth; any others are observed labels.
"""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from srlc.compiler.facts.rows import row_keys
from srlc.compiler.facts.schema import ArgumentType, Predicate, Role, predicate_key
from srlc.compiler.facts.store import Codes, Constants, Facts, Table, default_columns
from srlc.grammar.diagnostics import did_you_mean, error, plural
from srlc.grammar.files import read_source
from srlc.grammar.source import Source, Span
from srlc.runtime.field import Floats

_PART = re.compile(r"(?:.*[_.-])?(facts|pos|neg)\.txt", re.IGNORECASE)
_MODE_FILE = re.compile(r"(?:background|modes|(?:.*[_.-])?bk)\.txt", re.IGNORECASE)
_MODE = re.compile(r"^[^\S\n]*(?:mode:\s*)?(\w+)\(((?:\s*[-+#@`][^\W\d_]\w*\s*,?)+)\)", re.MULTILINE)
_COMMENT = re.compile(r"""("[^"\n]*"|'[^'\n]*')|/\*[\s\S]*?\*/|(?://|%)[^\n]*""")
_ARGUMENT = r"""\s*(?:"[^"]*"|'[^']*'|[^\s,()"']+)\s*"""
_ATOM = rf"^[\pL\pN_]+\s*\({_ARGUMENT}(?:,{_ARGUMENT})*\)\s*\.?$"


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

    def load(self, predicates: Mapping[str, Predicate], optional: Collection[str] = ()) -> Facts:
        """A predicate with no atoms is empty if it has a mode or is `optional`. A repeated atom counts once."""
        files = [(part, testing, _Atoms(path)) for part, testing, path in self.parts]
        listed = {key for _, _, atoms in files for key in atoms.keys}
        for key in sorted(predicates.keys() - listed - self.modes().keys() - set(optional)):
            hint = did_you_mean(key, (name.lower() for name in listed))
            raise error(f"there is no data for `{predicates[key].name}`", hint=hint)
        constants = Constants().including(text for _, _, atoms in files for text in atoms.texts)
        pieces: dict[tuple[str, Role], list[tuple[Codes, Floats]]] = {}
        for part, testing, atoms in files:
            codes = np.array(list(map(constants.code, atoms.texts)), np.int32)
            for key in (key for key in predicates if key in atoms.keys):
                places, values = atoms.of(predicates[key], float(part != "neg"))
                for role in (Role.TARGETS, Role.TRUTH) if testing and part != "facts" else (Role.OBSERVED,):
                    pieces.setdefault((key, role), []).append((codes[places], values))
        tables = {slot: _table(found, predicates[slot[0]], constants) for slot, found in pieces.items()}
        return Facts(predicates, tables, constants)


def _table(pieces: list[tuple[Codes, Floats]], predicate: Predicate, constants: Constants) -> Table:
    arguments, values = map(np.hstack, zip(*pieces, strict=True))
    _, first, same = np.unique(row_keys(arguments), return_index=True, return_inverse=True)
    if (clash := values != values[first[same]]).any():
        atom = constants.atom_text(predicate.name, arguments[:, clash.argmax()])
        raise error(f"`{atom}` is listed with two values", hint="it may be both a positive and a negative example")
    return Table(arguments, values, default_columns(predicate.arity)).take(np.sort(first))


def _files(folder: Path) -> list[Path]:
    return sorted(folder.glob("*.txt"))


def _without_comments(path: Path) -> Source:
    source = read_source(path)
    if not any(mark in source.text for mark in ("%", "//", "/*")):
        return source
    return Source(source.name, _COMMENT.sub(lambda match: match[1] or "\n" * match[0].count("\n"), source.text))


class _Atoms:
    """One file's atoms. `texts` are its distinct constants."""

    def __init__(self, path: Path) -> None:
        import pyarrow.compute as pc

        self._source = _without_comments(path)
        lines = pc.utf8_trim_whitespace(pc.split_pattern([self._source.text], "\n").flatten())
        self._numbers = pc.indices_nonzero(pc.binary_length(lines))
        self._lines = lines.take(self._numbers)
        if (faulty := pc.index(pc.match_substring_regex(self._lines, _ATOM), False).as_py()) >= 0:
            raise error("expected one ground atom, such as `likes(ann, film).`", self._line(faulty))
        halves = pc.split_pattern(pc.utf8_slice_codeunits(pc.utf8_rtrim(self._lines, ". \t"), 0, -1), "(", max_splits=1)
        names = pc.utf8_upper(pc.utf8_rtrim_whitespace(pc.list_element(halves, 0))).dictionary_encode()
        self.keys, self._names = names.dictionary.to_pylist(), names.indices.to_numpy()
        inside, separator = pc.list_element(halves, 1), ","
        if '"' in self._source.text or "'" in self._source.text:  # a quoted constant may hold a comma
            marked = pc.replace_substring_regex(
                pc.binary_join_element_wise(inside, "", ","), f"({_ARGUMENT}),", "\\1\n"
            )
            inside, separator = pc.utf8_rtrim(marked, "\n"), "\n"
        arguments = pc.split_pattern(inside, separator)
        cells = arguments.flatten().dictionary_encode()
        written = map(str.strip, cells.dictionary.to_pylist())
        self.texts = [text[1:-1] if text[0] in "\"'" else text for text in written]
        self._cells, self._starts = cells.indices.to_numpy(), arguments.offsets.to_numpy()

    def _line(self, row: int) -> Span:
        return Source(self._source.name, self._lines[row].as_py(), self._numbers[row].as_py() + 1).whole

    def of(self, predicate: Predicate, value: float) -> tuple[Codes, Floats]:
        """Its arguments, as places in `texts`, and its values. A real predicate's is one more argument."""
        rows, width = np.flatnonzero(self._names == self.keys.index(predicate.key)), predicate.arity + predicate.real
        wrong = np.diff(self._starts)[rows] != width
        if not wrong.any():
            places = self._cells[self._starts[rows] + np.arange(width)[:, None]]
            values = np.full(len(rows), value)
            if predicate.real:
                values = np.array([float(ArgumentType.DOUBLE.canonical(text) or "nan") for text in self.texts])[
                    places[-1]
                ]
            if not (wrong := np.isnan(values)).any():
                return places[: predicate.arity], values
        wanted = plural(predicate.arity, "argument") + (" and a number" if predicate.real else "")
        raise error(f"expected `{predicate.name}` with {wanted}", self._line(int(rows[wrong.argmax()])))
