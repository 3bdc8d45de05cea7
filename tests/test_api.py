import json
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from support import Recorder, compile_model, values_of

import srlc

RULES = "1: Knows(A, B) & Likes(A) -> Likes(B) ^2\n1: !Likes(A) ^2"
COLUMNS = {
    "Knows": {"from": [1, 2], "to": [2, 3]},
    "Likes": {"person": [1], "level": [0.9]},
    "Likes_targets": {"person": [3, 2]},
}


def chain(length, seed=0):
    rng = np.random.default_rng(seed)
    people = np.char.add("p", np.arange(length).astype(str))
    links = pd.DataFrame({"a": rng.choice(people, 3 * length), "b": rng.choice(people, 3 * length)}).drop_duplicates()
    return {"Knows": links, "Likes": pd.DataFrame(people[:50]), "Likes_targets": pd.DataFrame(people[50:])}


@pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame, pa.table])
def test_tables_come_back_with_their_names_types_and_order(make):
    result = srlc.parse(RULES).compile({name: make(columns) for name, columns in COLUMNS.items()}).infer()
    expected = pd.DataFrame({"person": [3, 2], "value": [0.18, 0.36]})
    pd.testing.assert_frame_equal(result["likes"], expected, atol=1e-4)
    assert (result.status, result.objective) == ("optimal", pytest.approx(0.486, abs=1e-5))
    assert result.gap <= 1e-4
    with pytest.raises(KeyError, match="did you mean `LIKES`"):
        result["Like"]


def test_warnings_are_python_warnings_by_default():
    with pytest.warns(srlc.SrlcWarning, match="no rule touches"):
        srlc.parse("1: A(X) -> T(X)").compile({"A": ["a"], "T_targets": ["a", "b"]})


def test_models_in_threads_give_what_they_give_alone():
    def run(seed):
        return srlc.parse(RULES).compile(chain(3000, seed), threads=2).infer()["Likes"]

    with ThreadPoolExecutor(3) as pool:
        together = list(pool.map(run, range(3)))
    for seed, table in enumerate(together):
        pd.testing.assert_frame_equal(table, run(seed), check_exact=True)


def test_a_warm_start_saves_iterations_and_carries_over_to_other_facts():
    program, _ = compile_model(RULES, chain(2000))
    cold = program.infer()
    warm = program.infer(start=cold)
    assert warm.iterations < cold.iterations
    other, _ = compile_model(RULES, chain(2100, seed=1))
    assert other.infer(start=cold).objective == pytest.approx(other.infer().objective, rel=1e-4)


def test_stopping_short_is_not_called_optimal():
    program, recorder = compile_model(RULES, chain(2000))
    assert program.infer(max_iterations=2).status == "not converged"
    assert "not converged after" in recorder.text


@pytest.fixture
def stored(tmp_path):
    program, _ = compile_model(RULES + "\nLikes(+A) <= 60 .\nw[A]: Knows(A, 'x') -> Likes(A)", chain(200))
    program.save(tmp_path / "likes.srlc")
    return program, tmp_path / "likes.srlc"


def test_a_stored_program_gives_the_same_answer_and_warnings(stored):
    program, path = stored
    recorder = Recorder()
    loaded = srlc.load(path).compile(monitor=recorder, threads=1)
    assert values_of(loaded.infer()) == values_of(program.infer())
    assert loaded.summary() == program.summary()
    assert "no listed atom matches" in recorder.text


def test_a_damaged_stored_program_is_refused(stored):
    _, path = stored
    whole = path.read_bytes()
    flipped = bytearray(whole)
    flipped[len(whole) // 2] ^= 1
    for damaged in (b"", whole[: len(whole) // 2], whole[:-30], flipped):
        path.write_bytes(damaged)
        with pytest.raises(srlc.InputError, match="is damaged"):
            srlc.load(path)


def test_a_stored_program_from_a_newer_version_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "new.srlc", "w") as container:
        container.writestr("header.json", json.dumps({"format": "srlc", "version": 999}))
    with pytest.raises(srlc.InputError, match="written by a newer srlc"):
        srlc.load(tmp_path / "new.srlc")


def test_an_interrupted_write_leaves_the_earlier_file_whole(stored, monkeypatch):
    program, path = stored
    before = path.read_bytes()

    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        program.save(path)
    assert path.read_bytes() == before
    assert list(Path(path).parent.iterdir()) == [path]
