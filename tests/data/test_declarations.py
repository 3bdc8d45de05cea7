"""`data` declarations and plain tables, over every kind of DATA. PostgreSQL needs SRLC_TEST_POSTGRES."""

import os
import sqlite3
import sys
import uuid
from contextlib import closing, contextmanager
from urllib.parse import urlsplit

import duckdb
import pandas as pd
import pytest
from data_support import load, refusal, write_bytes
from support import compile_model, run_srlc

import srlc

SERVER = os.environ.get("SRLC_TEST_POSTGRES")
needs_server = pytest.mark.skipif(not SERVER, reason="run the tests under .ci/postgres")
SCRIPT = """
    CREATE TABLE users (id INTEGER, code TEXT, job TEXT, age INTEGER, share NUMERIC(4, 2));
    INSERT INTO users VALUES (1, '007', 'cook', 9, 0.25), (2, '010', 'cook', 40, NULL), (3, '123', NULL, NULL, 1);
    CREATE TABLE "Knows_targets" (source INTEGER, "order" INTEGER);
    INSERT INTO "Knows_targets" VALUES (1, 2), (2, 3);
"""
TABLES = ("users", "Knows_targets")


@contextmanager
def postgres_schema(script):
    from adbc_driver_postgresql import dbapi

    schema = f"test_{uuid.uuid4().hex}"
    with dbapi.connect(SERVER, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.executescript(f"CREATE SCHEMA {schema}; SET search_path = {schema}; {script}")
        try:
            yield f"{SERVER}?options=-csearch_path%3D{schema}"
        finally:
            cursor.execute(f"DROP SCHEMA {schema} CASCADE")


def sqlite_file(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


@pytest.fixture(
    scope="module",
    params=["csv", "parquet", "frames", "duckdb", "sqlite", pytest.param("postgres", marks=needs_server)],
)
def data(request, tmp_path_factory):
    kind, folder = request.param, tmp_path_factory.mktemp("what's [this]")
    if kind == "postgres":
        with postgres_schema(SCRIPT) as url:
            yield url
        return
    with duckdb.connect(str(folder / "facts.db") if kind == "duckdb" else ":memory:") as db:
        db.execute(SCRIPT)
        frames = {name: db.table(name).df() for name in TABLES}
        for name in TABLES if kind in ("csv", "parquet") else ():
            getattr(db.table(name), f"write_{kind}")(str(folder / f"{name}.{kind}"))
    if kind == "sqlite":
        sqlite_file(folder / "facts.db", SCRIPT)
    yield frames if kind == "frames" else folder if kind in ("csv", "parquet") else folder / "facts.db"


def test_tables_by_name_by_columns_and_by_query(data):
    declarations = '''
        data Job = users(ID, job)
        data Jobs = users(job)
        data Share_truth = users(code, share)
        data Adult = sql "SELECT code, age >= 18 FROM Users WHERE age IS NOT NULL"
        data Peer = sql """WITH pairs AS (SELECT * FROM knows_targets)
                           SELECT job, share * 2 FROM pairs JOIN users ON id = source WHERE "order" = 2"""
    '''
    tables, warnings = load(data, "Knows/2 Job/2 Jobs/1 Share/1 Adult/1 Peer/1", declarations)
    assert not warnings
    assert tables == {
        "KNOWS_targets": [("1", "2", 1), ("2", "3", 1)],
        "JOB": [("1", "cook", 1), ("2", "cook", 1)],
        "JOBS": [("cook", 1)],
        "SHARE_truth": [("007", 0.25), ("123", 1)],
        "ADULT": [("007", 0), ("010", 1)],
        "PEER": [("cook", 0.5)],
    }


def test_a_bad_row_is_located_among_the_gaps(data):
    message = refusal(load, data, "P/1", "data P = users(job, id)")
    assert "`2` is not a number from 0 to 1" in message
    assert any(place in message for place in ("users.csv:3", "row 2: cook, 2", "row 1 (counting from 0)"))


USERS = {"users": pd.DataFrame({"id": [1, 2], "job": ["cook", "cook"], "share": [0.5, 1]})}


@pytest.mark.parametrize(
    ("declaration", "cause"),
    [
        ("data P = user(id)", "did you mean `users`"),
        ("data P = users(jobs)", "did you mean `job`"),
        ("data P = users(id, job, share)", "found 3 columns"),
        ("data P = users(job, share)", "listed twice"),
        ("data Q = users(id)", "not a predicate"),
        ("data P = users(id)\ndata P_obs = users(id)", "both hold"),
        ('data P = sql "SELECT jobs FROM users"', "did you mean `job`"),
        ('data P = sql "SELECT id FORM users"', "does not parse"),
        ('data P = sql "SELECT * FROM users"', "found 3 columns"),
        ('data P = sql "SELECT job::INTEGER FROM users"', "this query fails"),
        ('data P = sql ""', "one `SELECT`"),
    ],
)
def test_faulty_declarations(declaration, cause):
    assert cause in refusal(load, USERS, "P/1", declaration)


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM read_csv('other.csv')",
        "SELECT * FROM 'other.csv'",
        "SELECT (SELECT content FROM read_text('other.csv'))",
        'WITH "other.csv" AS (SELECT * FROM \'other.csv\') SELECT * FROM "other.csv"',
        "COPY users TO 'written.csv'",
        "SELECT 1; COPY users TO 'written.csv'",
        "WITH gone AS (DELETE FROM users RETURNING id) SELECT * FROM gone",
        "ATTACH 'written.db'",
    ],
)
def test_a_query_reads_and_writes_no_other_file(tmp_path, monkeypatch, query):
    monkeypatch.chdir(write_bytes(tmp_path, {"other.csv": "id\nprivate\n"}))
    assert "private" not in refusal(load, USERS, "P/1", f'data P = sql """{query} """')
    assert [path.name for path in tmp_path.iterdir()] == ["other.csv"]


@pytest.mark.parametrize(
    "query", ["SELECT id FROM users; -- all", "WITH users AS (FROM users) SELECT id FROM users", "FROM range(1, 3)"]
)
def test_forms_of_query(query):
    assert load(USERS, "P/1", f'data P = sql "{query}"')[0] == {"P": [("1", 1), ("2", 1)]}


def test_a_query_may_replace_the_table_that_it_reads(tmp_path):
    write_bytes(tmp_path, {"likes.csv": "Export\n\nwer;note\na;4,5\nb;2\n", "seen.txt": "a\t3\nb\t12\n"})
    declarations = """data Likes = sql "SELECT wer, note / 5 FROM likes"
        data Seen = sql 'SELECT column1 FROM seen WHERE column2 > 9'"""
    assert load(tmp_path, "Likes/1 Seen/1", declarations) == (
        {"LIKES": [("a", 0.9), ("b", 0.4)], "SEEN": [("b", 1)]},
        "",
    )


def test_a_query_takes_gaps_for_nulls_and_names_a_cell_that_is_no_number(tmp_path):
    query, rows = 'data Old = sql "SELECT id FROM users WHERE age > 30"', "id,age\na,n/a\nb,31.5\nc,NaN\n"
    assert load(write_bytes(tmp_path, {"users.csv": rows}), "Old/1", query) == ({"OLD": [("b", 1)]}, "")
    assert "like a total" in load(write_bytes(tmp_path, {"users.csv": rows + "Total,31.5"}), "Old/1", query)[1]
    assert "`about 40`" in refusal(load, write_bytes(tmp_path, {"users.csv": rows + "d,about 40"}), "Old/1", query)


def test_an_rlr_model_learns_from_a_wide_table(tmp_path):
    rows = "".join(f"u{n},{'yes' if n % 2 else 'no'},{'cook' if n % 2 else 'vet'}\n" for n in range(20))
    write_bytes(tmp_path, {"users.csv": f"id,smokes,job\n{rows}new,,cook\n"})
    model = """data smokes = users(id, smokes)
        data cook = sql "SELECT id FROM users WHERE job = 'cook'"
        target smokes(u)
        true: w0
        cook(u): w1"""
    ((name, probability),) = srlc.parse(model, "rlr").compile(tmp_path).learn().compile(tmp_path).infer().rows("smokes")
    assert name == "new" and probability > 0.8


def test_one_wide_file_can_be_all_the_data(tmp_path):
    path = write_bytes(tmp_path, {"users.csv": "id,smokes\nNA,yes\nb,NA\nc,\n"}) / "users.csv"
    assert load(path, "Smokes/1", "data Smokes = users(id, smokes)")[0] == {"SMOKES": [("NA", 1)]}


def test_another_models_table_is_left_to_the_caller():
    assert load({}, "Prior/1", 'data Prior = model "prior.rlr"') == ({}, "")


def test_sqlite_columns_of_mixed_types(tmp_path):
    script = "CREATE TABLE p (a, v); INSERT INTO p VALUES (7, 1), (8.0, 0.5), ('007', 'no')"
    assert load(sqlite_file(tmp_path / "x.sqlite", script), "P/1")[0] == {"P": [("7", 1), ("8", 0.5), ("007", 0)]}


def test_database_files_are_left_as_they_were(tmp_path):
    with duckdb.connect(tmp_path / "duck.db") as db:
        db.execute(SCRIPT)
    sqlite_file(tmp_path / "lite.db", SCRIPT)
    before = {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()}
    for path in before:
        assert load(path, "Knows/2")[0]["KNOWS_targets"]
    assert {path: (path.read_bytes(), path.stat().st_mtime_ns) for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "content", [b"", b"some text", b"SQLite format 3\0" + b"x" * 200, b"12345678DUCK" + b"x" * 200]
)
def test_damaged_databases(tmp_path, content):
    assert "facts.db" in refusal(load, write_bytes(tmp_path, {"facts.db": content}) / "facts.db", "P/1")


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://ann:hunter2@x@127.0.0.1/db",
        "postgresql://ann:hunter2/x@127.0.0.1/db",
        "postgresql://ann:hunter2%x@127.0.0.1/db",
        "postgresql://ann:hunter2",
        "postgresql:/ann:hunter2@127.0.0.1/db",
        "mysql://ann:hunter2@127.0.0.1/db",
        "host=127.0.0.1 password=hunter2",
    ],
)
def test_a_malformed_url_is_refused_unshown(url, monkeypatch):
    monkeypatch.setitem(sys.modules, "adbc_driver_postgresql", None)  # so that nothing can connect
    message = refusal(load, url, "P/1")
    assert "hunter2" not in message and "postgresql://" in message


@needs_server
def test_a_password_is_neither_printed_nor_stored(tmp_path):
    password = urlsplit(SERVER).password
    write_bytes(tmp_path, {"model.psl": "1: !Knows(A, B) ^2"})
    with postgres_schema(f"{SCRIPT} CREATE TABLE knows_target (a INTEGER)") as url:
        done = run_srlc("compile", "model.psl", "--data", url, "--output", "out.srlc", "--json", cwd=tmp_path)
        assert done.returncode == 0 and "postgresql://srlc@127.0.0.1" in done.stderr
        assert password not in done.stdout + done.stderr + (tmp_path / "out.srlc").read_text("latin-1")
        assert password not in repr(vars(compile_model("1: !Knows(A, B) ^2", url)[0]))
    for wrong in (SERVER.replace(password, "hunter2"), f"{SERVER}?password=hunter2", f"{SERVER}?password=a&hunter2"):
        assert "hunter2" not in refusal(load, wrong, "P/1")


@needs_server
def test_postgres_is_read_only_even_through_a_view():
    with postgres_schema("CREATE SEQUENCE counter; CREATE VIEW p AS SELECT nextval('counter')") as url:
        assert "read-only" in refusal(load, url, "P/1")


@needs_server
def test_postgres_types_arrive_as_they_print():
    key = str(uuid.UUID(int=1))
    script = f"""CREATE TYPE mood AS ENUM ('glad');
        CREATE TABLE p (a UUID, b mood, c CHAR(4), d NUMERIC, e DATE, v BOOL);
        INSERT INTO p VALUES ('{key}', 'glad', 'ab', 12345678901234567890.00, '2020-01-02', true)"""
    with postgres_schema(script) as url:
        assert load(url, "P/5")[0] == {"P": [(key, "glad", "ab", "12345678901234567890", "2020-01-02", 1)]}


def test_a_query_keeps_to_the_memory_budget():
    model = srlc.parse('data A = sql "SELECT x.range, y.range FROM range(3000) x, range(3000) y"\n1: A(X, Y) -> T(X)')
    assert "this query needs more than the 20.0 MB" in refusal(model.compile, {"T_targets": [1]}, memory="20M")


def test_a_query_on_a_column_of_another_type_is_told_how_to_cast():
    assert "::TEXT" in refusal(load, USERS, "P/1", "data P = sql \"SELECT id FROM users WHERE id LIKE '1%'\"")
