"""Atoms as users name them, and the nearest ones to an atom that does not exist."""

from __future__ import annotations

import difflib
import re
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from srlc.compiler.facts.formats import cell_text
from srlc.compiler.facts.schema import Predicate, predicate_key
from srlc.compiler.facts.store import Codes, Constants
from srlc.grammar.diagnostics import InputError, did_you_mean, error, plural
from srlc.grammar.source import Source
from srlc.grammar.syntax import quote, unquote

AtomName: TypeAlias = str | tuple[Any, ...]  # "Knows(ann, 'b c')" or ("Knows", "ann", "b c")

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ARGUMENT = re.compile(rf"""\s*(?:({_QUOTED})\s*|([^,'"()\s][^,()]*)),""")
_CALL = re.compile(r"\s*(\w+)\s*[(\[](.*)[)\]]\s*", re.DOTALL)
_SUGGESTED = 3
MAX_COMPARED = 20_000


def split_atom(atom: AtomName) -> tuple[str, list[str]]:
    """A name and its arguments. There are no variables here, so a constant needs quotes only for punctuation."""
    if isinstance(atom, tuple) and atom and isinstance(atom[0], str):
        return atom[0], [cell_text(cell) or str(cell) for cell in atom[1:]]
    call = _CALL.fullmatch(atom) if isinstance(atom, str) else None
    if call is None or _ARGUMENT.sub("", inner := call[2] + ","):
        raise error(f"cannot read `{atom}` as an atom", hint="write it as in `Knows(ann, 'bob, jr')`")
    return call[1], [
        unquote(Source("<atom>", quoted).whole) if quoted else bare.strip() for quoted, bare in _ARGUMENT.findall(inner)
    ]


def read_atom(atom: AtomName, predicates: Mapping[str, Predicate]) -> tuple[Predicate, list[str]]:
    """The predicate, and the constants as the facts spell them."""
    name, texts = split_atom(atom)
    if (predicate := predicates.get(predicate_key(name))) is None:
        names = [known.name for known in predicates.values()]
        raise error(f"unknown predicate `{name}`", hint=did_you_mean(name, names) or f"choose from {', '.join(names)}")
    if len(texts) != predicate.arity:
        raise error(f"`{predicate.name}` takes {plural(predicate.arity, 'argument')}, not {len(texts)}")
    spelled = []
    for text, kind in zip(texts, predicate.types, strict=True):
        if (canonical := kind.canonical(text)) is None:
            raise error(f"the constant {quote(text)} of `{predicate.name}` is not a {kind}")
        spelled.append(canonical)
    return predicate, spelled


def coded(atoms: Sequence[Sequence[str]], constants: Constants) -> Codes:
    """A column for each list of constants."""
    return np.array([list(map(constants.code, texts)) for texts in zip(*atoms, strict=True)], np.int32)


def unknown_atom(name: str, texts: Sequence[str], listed: Codes, constants: Constants, fault: str) -> InputError:
    """An error that names the `listed` atoms with most constants in common, or nearly so."""
    scores = np.zeros(listed.shape[1])
    for text, column in zip(texts, listed, strict=True):
        scores += (same := column == constants.code(text))
        if not same.any():
            spellings = {known.casefold(): known for known in constants.decode(np.unique(column)[:MAX_COMPARED])}
            for rank, near in enumerate(difflib.get_close_matches(text.casefold(), spellings, _SUGGESTED, 0.5)):
                scores += (column == constants.code(spellings[near])) / (2 + rank)
    nearest = (
        f"`{constants.atom_text(name, listed[:, row])}`" for row in np.argsort(-scores, stable=True)[:_SUGGESTED]
    )
    hint = f"the nearest are {', '.join(nearest)}" if len(scores) else f"no atom of `{name}` is listed"
    return error(f"`{name}({', '.join(map(quote, texts))})` {fault}", hint=hint)
