"""Short ways to run a model in a test."""

import json
import subprocess
import sys

import srlc


class Recorder(srlc.Monitor):
    def __init__(self):
        self.diagnostics = []

    def report(self, diagnostic):
        self.diagnostics.append(diagnostic)

    @property
    def text(self):
        return "\n".join(str(diagnostic) for diagnostic in self.diagnostics if diagnostic.severity == "warning")


def compile_model(model, data=None):
    """Compile rules with their tables, or a config given as a dict. Returns the program and its warnings."""
    recorder = Recorder()
    checked = srlc.parse(json.dumps(model), "json") if isinstance(model, dict) else srlc.parse(model)
    return checked.compile(data, monitor=recorder, threads=1), recorder


def values_of(result):
    """`{"T(a, b)": value}`."""
    return {f"{key}({', '.join(row[:-1])})": row[-1] for key in result for row in result.rows(key)}


def solve(model, data=None):
    """The values, and the text of the warnings."""
    program, recorder = compile_model(model, data)
    result = program.infer()
    assert result.status == "optimal"
    return values_of(result), recorder.text


def write_files(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


def run_srlc(*arguments, cwd=None, **options):
    """Run the command line as a process of its own."""
    command = [sys.executable, "-m", "srlc", *map(str, arguments)]
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120, **options)
    assert "Traceback" not in done.stderr, done.stderr
    return done
