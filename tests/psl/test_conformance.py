"""Projects with the reference PSL's answers. SRLC_CONFORMANCE names a folder of them, which is not part of srlc."""

import json
import os
from pathlib import Path

import pytest
from support import Recorder

import srlc

FOLDER = os.environ.get("SRLC_CONFORMANCE")


@pytest.mark.parametrize(
    "case", sorted(Path(FOLDER).glob("*/case.json")) if FOLDER else [], ids=lambda p: p.parent.name
)
def test_same_answer_as_the_reference(case):
    expected = json.loads(case.with_name("expected.json").read_text())
    if "error" in expected:
        with pytest.raises(srlc.InputError):
            srlc.load(case).compile(monitor=Recorder())
        return
    result = srlc.load(case).compile(monitor=Recorder()).infer()
    found = {(key, *row[:-1]): row[-1] for key in result for row in result.rows(key)}
    wanted = {(key, *row[:-1]): row[-1] for key, rows in expected["values"].items() for row in rows}
    assert found == pytest.approx(wanted, abs=1e-3)
