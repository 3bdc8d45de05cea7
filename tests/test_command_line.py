import json
import os
import pty
import resource
import signal
import subprocess
import sys

import pytest
from click.testing import CliRunner
from support import run_srlc, write_files

from srlc.cli import app

PROJECT = {
    "rain.psl": "3: Rain(X) -> Wet(X) ^2\n1: !Wet(X) ^2\n",
    "data/rain.txt": "a\t0.8\nb\t0.4\n",
    "data/Wet_targets.txt": "a\nb\n",
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, PROJECT)


def srlc(command, code=0):
    outcome = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert outcome.exit_code == code, outcome.output
    return outcome


def read_values(path):
    return {name: float(value) for name, value in map(str.split, path.read_text().splitlines())}


def test_infer_prints_or_writes(project):
    assert srlc("infer rain.psl --data data").stdout.split() == ["WET", "arg1", "value", "a", "0.6000", "b", "0.3000"]
    assert srlc("infer rain.psl --data data --output out --quiet").output == ""
    assert read_values(project / "out/WET.txt") == pytest.approx({"a": 0.6, "b": 0.3}, abs=1e-4)


def test_json_is_one_summary(project):
    summary = json.loads(srlc("infer rain.psl --data data --json --threads 1 --tolerance 1e-6").stdout)
    assert (summary["status"], summary["targets"], summary["errors"]) == ("optimal", {"WET": 2}, [])
    assert summary["objective"] == pytest.approx(0.6, abs=1e-5)
    assert summary["gap"] <= 1e-6
    assert summary["values"]["WET"][0] == ["a", pytest.approx(0.6, abs=1e-3)]


def test_compile_lists_then_grounds_then_stores(project):
    assert "2 predicates: Rain/1, Wet/1" in srlc("compile rain.psl").stdout
    assert "4 potentials over 2 targets" in srlc("compile rain.psl --data data --output rain.srlc").stdout
    (project / "data/rain.txt").unlink()
    assert "0.6000" in srlc("infer rain.srlc").stdout


@pytest.mark.parametrize(
    ("stage", "expected"),
    [
        ("ast", "head: Atom predicate=Wet  @1:15"),
        ("rules", "squared: Rain(X) - Wet(X) <= 0"),
        ("sql", 'LEFT JOIN "Wet"'),
        ("ground", "3 * max(0, -1 Wet('a') + 0.8)^2    # Rain('a') -> Wet('a')"),
    ],
)
def test_every_stage_can_be_shown(project, stage, expected):
    assert expected in srlc(f"compile rain.psl --data data --show {stage}").stdout


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("infer missing.psl --data data", "cannot read `missing.psl`"),
        ("infer rain.psl", "needs data"),
        ("infer rain.psl --data nowhere", "nowhere"),
        ("infer data/rain.txt", "not a model file"),
        ("infer rain.psl --data data --tolerance 0", "above 0"),
        ("infer rain.psl --data data --output data", "would be read as data"),
        ("infer rain.psl --data data --output data/rain.txt/out", "cannot write"),
        ("compile rain.psl --data data --output rain.psl", "must end in `.srlc`"),
        ("example karat", "did you mean `karate`"),
        ("example karate --output data", "not empty"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(project, command, cause):
    assert cause in srlc(command, code=2).stderr
    assert {str(p.relative_to(project)): p.read_text() for p in project.rglob("*") if p.is_file()} == PROJECT


def test_errors_are_in_the_json_summary(project):
    write_files(project, {"rain.psl": "1: Rain(X) -> Wet(Y)"})
    (found,) = json.loads(srlc("compile rain.psl --json", code=2).stdout)["errors"]
    assert (found["file"], found["line"], found["column"]) == ("rain.psl", 1, 19)


def test_infeasible_rules_exit_3_and_write_nothing(project):
    write_files(project, {"rain.psl": "Rain(X) -> Wet(X) .\nWet(+X) <= 1 .\n"})
    assert "line 2: Wet(+X) <= 1" in srlc("infer rain.psl --data data --output out", code=3).stderr
    assert not (project / "out").exists()


def test_the_example_finds_the_clubs_split(tmp_path):
    values = json.loads(run_srlc("example", "karate", "--output", tmp_path / "k", "--json").stdout)["values"]["SIDE"]
    truth = [line.split("\t") for line in (tmp_path / "k/data/Side_truth.txt").read_text().splitlines()]
    assert sum((row[2] > 0.5) == (actual[2] == "1") for row, actual in zip(values, truth, strict=True)) >= 60


def test_checking_a_model_imports_no_heavy_library(project):
    imports = run_srlc("compile", "rain.psl", env={**os.environ, "PYTHONPROFILEIMPORTTIME": "1"}).stderr
    assert " lark" in imports
    assert not [name for name in ("numpy", "duckdb", "numba", "pandas") if f" {name}" in imports]


def test_a_full_disk_leaves_earlier_results_whole(project):
    srlc("infer rain.psl --data data --output out")
    before = (project / "out/WET.txt").read_text()
    write_files(project, {"data/Wet_targets.txt": "a\nb\n" + "".join(f"x{n}\n" for n in range(2000))})
    done = run_srlc(
        *["infer", "rain.psl", "--data", "data", "--output", "out"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert done.returncode == 2
    assert "cannot write" in done.stderr
    assert [(path.name, path.read_text()) for path in (project / "out").iterdir()] == [("WET.txt", before)]


def test_a_terminal_shows_progress_and_ctrl_c_stops_it(project):
    ids = "".join(f"{n}\n" for n in range(3000))
    endless = "1: P(A) & P(B) & P(C) & !P(C) -> T(A)"
    write_files(project, {"slow.psl": endless, "slow/P.txt": ids, "slow/T_targets.txt": ids})
    screen, terminal = pty.openpty()
    command = [sys.executable, "-m", "srlc", "infer", "slow.psl", "--data", "slow"]
    with subprocess.Popen(command, stderr=terminal, env={**os.environ, "TERM": "xterm"}) as process:
        os.close(terminal)
        shown = b""
        try:
            while b"Grounding" not in shown:
                shown += os.read(screen, 4096)
            process.send_signal(signal.SIGINT)
            assert process.wait(timeout=30) == 130
        finally:
            process.kill()
    assert b"interrupted" in os.read(screen, 65536)
    os.close(screen)
