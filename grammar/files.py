"""Reading a user's text file, and writing any file so that it is never left half-written."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from srlc.grammar.diagnostics import error
from srlc.grammar.source import Source, Span


def read_source(path: Path, mentioned_at: Span | None = None) -> Source:
    try:
        return Source(str(path), path.read_text(encoding="utf-8-sig"))
    except OSError as failure:
        raise error(f"cannot read `{path}`: {failure.strerror}", mentioned_at) from None
    except UnicodeDecodeError as failure:
        line = failure.object.count(b"\n", 0, failure.start) + 1
        raise error("this file is not UTF-8 text", f"{path}:{line}", "save it with the UTF-8 encoding") from None


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a draft path beside `path`, which takes its place only if the block ends well."""
    path = path.resolve()
    draft = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            if path.is_file():
                shutil.copymode(path, draft)  # a private file stays private
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as failure:
        raise error(f"cannot write `{path}`: {failure.strerror or failure}") from None
