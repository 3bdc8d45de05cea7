"""Timing whole processes: srlc's command line, and the reference PSL."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

_TIMEOUT = ("timeout", "--foreground", "--signal=KILL")  # asked politely, a JVM first finishes its query
_STOPPED = (124, 137)  # the exit codes of `timeout`
# The reference's own entry point would also print every atom.
_MAIN = "class Infer { public static void main(String[] a) { new org.linqs.psl.runtime.Runtime().run(a[0], false); } }"


@dataclass(frozen=True)
class Run:
    seconds: float
    megabytes: float
    output: str
    finished: bool

    @property
    def summary(self) -> dict:
        return json.loads(self.output)


def run(*command: object, limit: float = 0, **environment: str) -> Run:
    """Run under GNU time, as a child that this process forked would start with this one's peak. 0 is no limit."""
    with tempfile.NamedTemporaryFile("r") as peak:
        words = list(map(str, ("time", "-f", "%M", "-o", peak.name, *_TIMEOUT, limit, *command)))
        start = time.perf_counter()
        done = subprocess.run(words, capture_output=True, text=True, env=os.environ | environment)
        seconds = time.perf_counter() - start
        if done.returncode and not (done.returncode in _STOPPED and 0 < limit <= seconds):
            raise RuntimeError(f"{' '.join(words)} failed:\n{done.stdout[-1000:]}{done.stderr[-1000:]}")
        seconds = limit if done.returncode else seconds  # shutting down is no part of a lower bound
        return Run(seconds, int(peak.read().split()[-1]) / 1024, done.stdout, done.returncode == 0)


def run_srlc(*arguments: object, **environment: str) -> Run:
    return run(Path(sys.executable).with_name("srlc"), *arguments, **environment)


def run_stages(verb: str, model: Path, output: Path, threads: int, *data: Path) -> Run:
    script = Path(__file__).with_name("stages.py")
    return run(sys.executable, "-P", script, verb, model, output, threads, *data)


class Reference:
    """The reference PSL of a Python environment with pslpython, at its default settings."""

    def __init__(self, python: str, folder: Path) -> None:
        found = run(python, "-c", "from importlib.util import find_spec; print(find_spec('pslpython').origin)")
        jar = Path(found.output.strip()).with_name("psl-runtime.jar")
        (folder / "Infer.java").write_text(_MAIN)
        run("javac", "-cp", jar, folder / "Infer.java")
        self._command = ("java", "-XX:MaxRAMPercentage=80", "-cp", f"{jar}{os.pathsep}{folder}", "Infer")

    def infer(self, config: Path, output: Path, limit: float = 0) -> Run:
        settings = json.loads(config.read_text())
        settings["options"]["runtime.inference.output.results.dir"] = str(output)
        own = config.with_name("reference.json")
        own.write_text(json.dumps(settings))
        return run(*self._command, own, limit=limit)
