"""DataFrames, Parquet, functions, and how tables are found and joined."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from data_support import load, refusal, write_bytes
from support import solve

import srlc

COPY = "1: A(X) <= T(X) ^2\n1: !T(X) ^2"
FRAME = pd.DataFrame({"user": [1, 2], "movie": [7, 8], "value": [0.5, 1]})
FACTS = {"LIKES": [("1", "7", 0.5), ("2", "8", 1)]}
OBJECTS = {
    "pandas": FRAME,
    "polars": pl.from_pandas(FRAME),
    "lazy polars": pl.from_pandas(FRAME).lazy(),
    "arrow": pa.table(FRAME),
    "array": FRAME.to_numpy(),
    "rows": FRAME.to_numpy().tolist(),
    "columns": FRAME.to_dict("list"),
    "indexed series": FRAME.set_index(["user", "movie"])["value"],
    "value first": FRAME[["value", "user", "movie"]],
    "categories": FRAME.astype(str).astype("category"),
    "nullable": FRAME.convert_dtypes(),
}


@pytest.mark.parametrize("table", OBJECTS.values(), ids=OBJECTS)
def test_python_tables(table):
    assert load({"likes": table}, "Likes/2") == (FACTS, "")


def test_a_column_named_value_may_be_an_argument():
    table = pd.DataFrame({"thing": ["a", "b"], "value": [1, 5], "confidence": [0.5, 1]})
    assert load({"has": table}, "Has/2")[0] == {"HAS": [("a", "1", 0.5), ("b", "5", 1)]}


def test_parquet_without_pandas_index(tmp_path):
    FRAME.set_axis([9, 3]).to_parquet(tmp_path / "likes.parquet", index=True)
    assert load(tmp_path, "Likes/2") == (FACTS, "")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (FRAME.assign(value=[1, 2]), "row 1 (counting from 0): 2, 8, 2"),
        (FRAME.assign(user=[1, None]), "argument 1 of `Likes` is missing"),
        (pa.table({"user": [1], "movies": [[7, 8]]}), "unnest"),
        (None, "not a table"),
        ({"user": [1, 2], "movie": [7]}, "one length"),
        (len, "srlc.Computed"),
    ],
)
def test_bad_python_tables(table, cause):
    assert cause in refusal(load, {"likes": table}, "Likes/2")


def test_a_damaged_parquet_file(tmp_path):
    assert "likes.parquet" in refusal(load, write_bytes(tmp_path, {"likes.parquet": "PAR1"}), "Likes/2")


@pytest.mark.parametrize(
    "ids",
    ["id\n7.0\n8.0\n", "id\n7\n8\n", pd.Series([7.0, 8.0]), pd.Series(["7.0", "8.0"]), [7.0, 8], ["7", "8"]],
    ids=str,
)
def test_an_id_joins_whatever_its_type(tmp_path, ids):
    table = write_bytes(tmp_path, {"a.csv": ids}) / "a.csv" if isinstance(ids, str) else ids
    values, warnings = solve(COPY, {"A": table, "T_targets": pd.Series([7, 8])})
    assert values == pytest.approx({"T(7)": 0.5, "T(8)": 0.5}, abs=1e-3) and not warnings


def test_a_column_of_versions_is_not_taken_for_ids():
    data = {"Version": pd.DataFrame({"app": [1, 2], "version": ["1.0", "2.0"]}), "T_targets": [1, 2]}
    values, _ = solve("1: Version(X, '1.0') -> T(X) ^2\n1: !T(X) ^2", data)
    assert values == pytest.approx({"T(1)": 0.5, "T(2)": 0}, abs=1e-3)


@pytest.mark.parametrize("texts", [["007", "123"], ["7.0", "x"]])
def test_an_id_that_cannot_join_a_number_is_an_error(texts):
    message = refusal(solve, COPY, {"A": pd.Series(texts), "T_targets": pd.Series([7, 123])})
    assert f"'{texts[0]}' and '7' are different constants" in message


@pytest.mark.parametrize(("one", "other"), [("007", "7"), ("7.0", "7"), ("Ann", "ann"), ("a ", "a")])
def test_lookalikes_stay_apart_with_a_warning(one, other):
    values, warnings = solve(COPY, {"A": [one], "T_targets": [other]})
    assert values == pytest.approx({f"T({other})": 0}, abs=1e-3) and "do not join" in warnings


@pytest.mark.parametrize(
    ("table", "warns"),
    [(pd.Series(["up", "Up"]), True), (["up", " up"], True), (["up", "Up"], False), (pd.Series(["7", "007"]), False)],
)
def test_lookalikes_in_one_column(table, warns):
    tables, warnings = load({"P": table}, "P/1")
    assert len(tables["P"]) == 2 and ("do not join" in warnings) == warns


def test_accents_join_however_they_are_stored(tmp_path):
    write_bytes(tmp_path, {"a.csv": "name\nZoe\u0308\n", "t_targets.txt": "Zo\u00eb\n"})
    assert solve(COPY, tmp_path) == (pytest.approx({"T(Zo\u00eb)": 0.5}, abs=1e-3), "")


def test_the_models_words_and_constants_settle_first_rows(tmp_path):
    write_bytes(tmp_path, {"a.csv": "tau\nras\n", "t_targets.csv": "gene\nras\ntau\n"})
    assert list(solve("1: A(Gene) & A('tau') -> T(Gene) ^2", tmp_path)[0]) == ["T(ras)", "T(tau)"]


def test_predicates_variables_and_columns_may_be_sql_keywords(tmp_path):
    write_bytes(tmp_path, {"table.csv": 'select,"fr""om",order\na,b,1\n', "group_targets.txt": "a\n"})
    model = "data Select = table(select, 'fr\"om', order)\n1: Select(From, Where) -> Group(From) ^2"
    assert solve(model, tmp_path)[0] == pytest.approx({"GROUP(a)": 1}, abs=1e-3)


def test_misnamed_tables_are_reported_with_the_nearest_name(tmp_path):
    write_bytes(tmp_path, {"likes.txt": "a\n", "likes_target.csv": "b\n", "likes_truth.xlsx": "", "README.txt": ""})
    warnings = load(tmp_path, "Likes/1")[1]
    assert "did you mean `Likes_targets`" in warnings and "likes_truth.xlsx` is not read" in warnings
    assert "README" not in warnings
    assert "did you mean `likes`" in refusal(load, tmp_path, "Liked/1")
    assert "both hold" in refusal(load, write_bytes(tmp_path, {"likes_obs.csv": "id\n"}), "Likes/1")


def test_a_function_is_called_once_on_its_candidates():
    calls = []

    def similar(left, right):
        calls.append(len(left))
        return np.abs(left - right) <= 1

    pairs = pd.DataFrame({"a": [1, 1], "b": [2, 5], "score": [0.3, 0.4]})
    data = {"Near": srlc.Computed(similar, over="pairs"), "pairs": pairs}
    assert load(data, "Near/2") == ({"NEAR": [("1", "2", 1), ("1", "5", 0)]}, "") and calls == [2]


def test_a_function_over_all_combinations():
    starts = srlc.Computed(np.vectorize(str.startswith), over=(["007", "ann"], ["0", "a"]))
    assert [row[:2] for row in load({"P": starts}, "P/2")[0]["P"] if row[2]] == [("007", "0"), ("ann", "a")]


@pytest.mark.parametrize(
    ("function", "over", "cause"),
    [
        (lambda x: 1, [1, 2], "one number for each"),
        (lambda x: x, [1, 2], "from 0 to 1"),
        (abs, "nowhere", "not a table"),
    ],
)
def test_bad_functions(function, over, cause):
    assert cause in refusal(load, {"P": srlc.Computed(function, over)}, "P/1")


def test_text_files_need_no_heavy_library(tmp_path):
    write_bytes(tmp_path, {"a.txt": "x\t0.5\n", "t_targets.csv": "id\nx\n"})
    script = f"import srlc, sys, json; srlc.parse({COPY!r}).compile('.'); print(json.dumps(list(sys.modules)))"
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, check=True)
    assert not {"pandas", "pyarrow", "yaml", "sqlite3"} & set(json.loads(done.stdout))


@pytest.mark.parametrize(
    "table",
    [
        pd.Series({"ann": 0.5, "bob": 1}),
        pd.DataFrame({"score": [0.5, 1]}, index=["ann", "bob"]),
        {"ann": 0.5, "bob": 1}.items(),
        list(np.array([["ann", 0.5], ["bob", 1]], object)),
    ],
)
def test_values_by_constant(table):
    assert load({"A": table}, "A/1")[0] == {"A": [("ann", 0.5), ("bob", 1)]}


@pytest.mark.parametrize("dtype", ["str", "category"])
def test_the_unique_cells_of_a_column_are_a_table(dtype):
    assert load({"A": pd.Series(["a", "b", "a"], dtype=dtype).unique()}, "A/1")[0] == {"A": [("a", 1), ("b", 1)]}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pd.Series({7: 0.5, 8: 1}), "name the index"),
        (["a", pd.NA], "is missing"),
        ([{"id": "a"}], "are dicts"),
        (pd.Series(pd.cut([1, 9], 2)), "astype(str)"),
    ],
)
def test_no_value_gap_or_record_is_read_as_a_constant(table, cause):
    assert cause in refusal(load, {"A": table}, "A/1")


def test_a_date_and_its_midnight_do_not_fail_to_join_in_silence():
    data = {"A": pd.DataFrame({"day": pd.to_datetime(["2020-01-31"])}), "T_targets": ["2020-01-31"]}
    assert "different constants" in solve(COPY, data)[1]


def test_rounding_beyond_0_and_1_is_forgiven():
    cosines = pd.DataFrame({"x": [1, 2], "value": [1 + 2e-16, -1e-12]})
    result = srlc.parse("1: A(X) = T(X) ^2").compile({"A": cosines, "T_targets": [1, 2]}).infer()
    assert result["T"].value.tolist() == pytest.approx([1, 0])
    with pytest.raises(srlc.InputError, match="from 0 to 1"):
        srlc.parse(COPY).compile({"A": cosines + 0.001, "T_targets": [1, 2]})


def test_only_targets_may_have_blank_values(tmp_path):
    (tmp_path / "blank.csv").write_text("x,value\n1,\n2,0.5\n")
    for blank in (pd.DataFrame({"x": [1, 2], "value": [np.nan, 0.5]}), tmp_path / "blank.csv"):
        assert len(srlc.parse(COPY).compile({"A": [1, 2], "T_targets": blank}).infer()["T"]) == 2
        with pytest.raises(srlc.InputError, match="is missing"):
            srlc.parse(COPY).compile({"A": blank, "T_targets": [1, 2]})
