"""Files and text to models. Each language is imported only when it is used."""

from __future__ import annotations

from pathlib import Path

from srlc.grammar.diagnostics import error
from srlc.grammar.files import read_source
from srlc.grammar.source import Source
from srlc.interface import Model, PathLike

FORMATS = ("psl", "rlr", "json", "yaml", "yml")


def load(path: PathLike) -> Model:
    """Read and check a model file, a PSL config, or a compiled `.srlc`."""
    path = Path(path)
    suffix = path.suffix.lower().removeprefix(".")
    if suffix == "srlc":
        return _load_compiled(path)
    if suffix not in FORMATS:
        endings = ", ".join(f"`.{known}`" for known in (*FORMATS, "srlc"))
        raise error(f"`{path}` is not a model file", hint=f"a model's name ends in one of {endings}")
    return _check(read_source(path), suffix, path)


def parse(text: str, language: str = "psl", *, name: str = "<model>") -> Model:
    """Check a model given as text. `language` is the ending that its file would have; messages call it `name`."""
    if language not in FORMATS:
        raise error(f"unknown language `{language}`", hint=f"choose from {', '.join(FORMATS)}")
    return _check(Source(name, text), language, None)


def _check(source: Source, language: str, path: Path | None) -> Model:
    if language == "rlr":
        from srlc.rlr.model import RlrModel

        return RlrModel(source, path)
    from srlc.psl.model import PslModel

    return PslModel.from_rules(source, path) if language == "psl" else PslModel.from_config(source, language, path)


def _load_compiled(path: Path) -> Model:
    from srlc.archive import reading_archive

    with reading_archive(path) as archive:
        if archive.header["language"] == "rlr":
            from srlc.rlr.storage import restore as restore_rlr

            return restore_rlr(archive)
        from srlc.psl.storage import restore

        return restore(archive)
