"""The example projects that come with srlc."""

from __future__ import annotations

import runpy
import shutil
from pathlib import Path

from srlc.grammar.diagnostics import did_you_mean, error
from srlc.interface import PathLike

_MODELS = Path(__file__).with_name("models")


def list_examples() -> dict[str, str]:
    """Each example's name and title."""
    readmes = sorted(_MODELS.glob("*/README.md"))
    return {path.parent.name: path.read_text(encoding="utf-8").splitlines()[0].lstrip("# ") for path in readmes}


def copy_example(name: str, folder: PathLike) -> Path | None:
    """Copy an example into a new or empty folder.

    If it brings its own data, that is made in `data/` and its model's path is returned. Otherwise its README says
    how to prepare a copy of the data.
    """
    if name not in (names := list_examples()):
        raise error(
            f"there is no example `{name}`", hint=did_you_mean(name, names) or f"choose from {', '.join(names)}"
        )
    original, folder = _MODELS / name, Path(folder)
    try:
        if folder.exists() and any(folder.iterdir()):
            raise error(f"`{folder}` is not empty", hint="choose a new folder")
        shutil.copytree(
            original,
            folder,
            ignore=shutil.ignore_patterns("__pycache__"),
            copy_function=shutil.copyfile,
            dirs_exist_ok=True,
        )
        for copied in (folder, *folder.glob("**/")):
            copied.chmod(copied.stat().st_mode | 0o200)  # the installed copy may be read-only
        if (original / "make_data.py").exists():
            runpy.run_path(str(original / "make_data.py"))["make_data"](folder / "data")
    except OSError as failure:
        raise error(f"cannot write `{folder}`: {failure.strerror or failure}") from None
    return next(folder.glob(f"{name}.*")) if (folder / "data").exists() else None
