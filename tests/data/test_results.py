"""Results as text, CSV and Parquet."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from data_support import load, refusal, write_bytes
from support import compile_model, run_srlc

MODEL = "1: T(X) = 0.25 ^2"
AWKWARD = ["o'k", 'say "hi"', "x\\y", "a\tb", "a,b", "two\nlines", "DROP TABLE", "<b>", "007", "-5", "Zoë"]
FORMULAS = ["=1+1", "@ann", "+x", "-x", "'=already"]


def result_for(constants, name="item"):
    program, recorder = compile_model(MODEL, {"T_targets": pd.DataFrame({name: constants})})
    return program.infer(), recorder


@pytest.mark.parametrize("format", ["csv", "parquet"])
def test_srlc_reads_its_results_back_unchanged(tmp_path, format):
    assert result_for(AWKWARD + FORMULAS)[0].write(tmp_path, format) == [tmp_path / f"T.{format}"]
    assert load(tmp_path, "T/1")[0]["T"] == [(text, pytest.approx(0.25, abs=1e-3)) for text in AWKWARD + FORMULAS]


def test_csv_changes_only_what_a_spreadsheet_would_run_and_says_so(tmp_path):
    result, recorder = result_for(AWKWARD + FORMULAS, name="=head")
    with result.write(tmp_path, "csv")[0].open(newline="", encoding="utf-8") as file:
        assert [row[0] for row in csv.reader(file)] == ["'=head", *AWKWARD, *(f"'{text}" for text in FORMULAS)]
    assert "apostrophe before 5 constants" in recorder.text


@pytest.mark.parametrize("constants", [[7, 8], [-1, 2**40], ["7", "8"], FORMULAS])
def test_parquet_keeps_constants_and_their_kind(tmp_path, constants):
    written = pd.read_parquet(result_for(constants)[0].write(tmp_path, "parquet")[0])
    assert list(written.columns) == ["item", "value"] and written["item"].tolist() == constants


@pytest.mark.parametrize(("name", "heading"), [("value", "arg1"), ("row", "row")])
def test_headings_do_not_clash(tmp_path, name, heading):
    written = pd.read_csv(result_for(["b", "a"], name)[0].write(tmp_path, "csv")[0])
    assert list(written.columns) == [heading, "value"] and written[heading].tolist() == ["b", "a"]


def test_text_files_refuse_a_tab_by_name(tmp_path):
    assert r"'a\tb'" in refusal(result_for(AWKWARD)[0].write, tmp_path)
    assert "unknown format" in refusal(result_for(["a"])[0].write, tmp_path, "xlsx")
    assert not list(tmp_path.iterdir())


def test_the_format_flag(tmp_path):
    write_bytes(tmp_path, {"model.psl": MODEL, "t_targets.txt": "a\n"})
    command = ("infer", "model.psl", "--data", ".", "--format", "csv", "--output")
    assert "read as data" in run_srlc(*command, ".", cwd=tmp_path).stderr
    assert run_srlc(*command, "out", cwd=tmp_path).returncode == 0
    assert (tmp_path / "out" / "T.csv").read_text().startswith("arg1,value\na,0.2")


def test_a_frame_has_one_column_named_value():
    assert list(result_for(["a"], "value")[0]["T"].columns) == ["arg1", "value"]


def test_the_output_is_not_a_file_name(tmp_path):
    assert "names a file" in refusal(result_for(["a"])[0].write, tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())


def test_zero_is_written_without_a_sign(tmp_path):
    data = {"T": [("a", "b", 0)], "T_targets": [("b", "a")]}
    (path,) = compile_model("T(X, Y) = T(Y, X) .  1: T(X, Y) = 1 ^2", data)[0].infer().write(tmp_path)
    assert path.read_text() == "b\ta\t0.0\n"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX modes")
def test_a_private_result_stays_private(tmp_path):
    result, _ = result_for(["a"])
    (path,) = result.write(tmp_path)
    path.chmod(0o600)
    result.write(tmp_path)
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_constant_outside_the_terminals_encoding_is_escaped(tmp_path):
    write_bytes(tmp_path, {"m.psl": "1: !T(X, '中')"})
    done = run_srlc("compile", "m.psl", cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "\\u4e2d" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_under_stdout_is_an_error(tmp_path):
    command = [sys.executable, "-m", "srlc", "compile", write_bytes(tmp_path, {"m.psl": MODEL}) / "m.psl"]
    with Path("/dev/full").open("w") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (2, "error: cannot write the output: No space left on device\n")
