"""Files written by each format version must go on giving their answers. Add a folder to stored/; never edit one."""

import json
from pathlib import Path

import pytest
from support import Recorder

import srlc
from srlc.archive import FORMAT_VERSION


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("language", ["psl", "rlr"])
def test_stored_files_open_whole(version, language):
    folder = Path(__file__).with_name("stored") / str(version)
    expected = json.loads((folder / "expected.json").read_text())[language]
    for name, data in ((f"fitted.{language}", expected["data"]), (f"{language}.srlc", None)):
        result = srlc.load(folder / name).compile(data, monitor=Recorder()).infer()
        for predicate, rows in expected["values"].items():
            assert result.rows(predicate) == [(*row[:-1], pytest.approx(row[-1], abs=1e-4)) for row in rows]
    with pytest.raises(srlc.InputError, match="was fitted on these labels"):
        srlc.load(folder / f"fitted.{language}").compile(expected["data"], monitor=Recorder()).evaluate()
