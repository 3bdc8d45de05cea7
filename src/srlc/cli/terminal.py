"""What a verb shows: results on stdout; progress, warnings and errors on stderr; and its exit code."""

from __future__ import annotations

import errno
import io
import json
import math
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import click

from srlc.compiler.monitor import Monitor
from srlc.grammar.diagnostics import Diagnostic, SrlcError
from srlc.interface import SolveError

if TYPE_CHECKING:
    from rich.progress import Progress, TaskID

BAD_INPUT, UNSOLVED, INTERRUPTED = 2, 3, 130
_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}


class Terminal(Monitor):
    def __init__(self, as_json: bool, quiet: bool) -> None:
        self.as_json, self.quiet = as_json, quiet
        self.summary: dict[str, Any] = {}  # what `--json` prints
        self.warnings: list[Diagnostic] = []
        self._bar: tuple[Progress, TaskID] | None = None

    def report(self, diagnostic: Diagnostic) -> None:
        if diagnostic.severity == "warning":
            self.warnings.append(diagnostic)
        if not self.quiet or diagnostic.severity == "error":
            label = click.style(diagnostic.severity, fg=_COLOURS[diagnostic.severity], bold=True)
            spacing = "\n" if diagnostic.where or diagnostic.hint else ""
            self.clear_progress()
            click.echo(label + str(diagnostic).removeprefix(diagnostic.severity) + spacing, err=True)

    def unsolved(self, problem: Diagnostic) -> None:
        """The verb raises it as an error."""

    def progress(self, stage: str, fraction: float) -> None:
        if self.quiet or not sys.stderr.isatty():
            return
        if (bar := self._bar) is None:
            from rich.console import Console
            from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

            columns = (
                TextColumn("{task.description}", markup=False),
                BarColumn(),
                TaskProgressColumn(),
                TimeElapsedColumn(),
            )
            display = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
            bar = self._bar = display, display.add_task(stage, total=1.001)  # never "finished", so the clock runs on
            display.start()
        bar[0].update(bar[1], description=stage, completed=fraction)

    def clear_progress(self) -> None:
        bar, self._bar = self._bar, None
        if bar:
            bar[0].stop()

    def say(self, text: object) -> None:
        """Readable output, which `--json` replaces."""
        self.clear_progress()
        if not self.as_json:
            print(text)

    def remark(self, text: object) -> None:
        """A line about the run, kept out of its output."""
        self.clear_progress()
        if not self.quiet and not self.as_json:
            print(text, file=sys.stderr)


@contextmanager
def running(as_json: bool, quiet: bool) -> Iterator[Terminal]:
    """Run a verb, and turn its failures into messages and exit codes."""
    terminal = Terminal(as_json, quiet)
    errors: tuple[Diagnostic, ...] = ()
    code = 0
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a constant may lie outside the terminal's encoding
    try:
        yield terminal
        sys.stdout.flush()
    except SrlcError as failure:
        errors, code = failure.diagnostics, UNSOLVED if isinstance(failure, SolveError) else BAD_INPUT
    except MemoryError:
        errors, code = (Diagnostic("out of memory"),), BAD_INPUT
    except OSError as failure:
        if failure.errno != errno.ENOSPC:
            raise
        sys.stdout = io.StringIO()  # or each later flush would fail again
        errors, code = (Diagnostic(f"cannot write the output: {failure.strerror}"),), BAD_INPUT
    except KeyboardInterrupt:
        errors, code = (Diagnostic("interrupted"),), INTERRUPTED
    finally:
        terminal.clear_progress()
    for diagnostic in errors:
        terminal.report(diagnostic)
    if as_json:
        messages = {"warnings": terminal.warnings, "errors": errors}
        listed = {kind: [diagnostic.as_json() for diagnostic in found] for kind, found in messages.items()}
        print(json.dumps(_strict({"status": "error" if code else "ok", **terminal.summary, **listed})))
    sys.stdout.flush()
    raise click.exceptions.Exit(code)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_strict, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value
