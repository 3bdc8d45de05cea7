"""CSV, TSV and .txt files, as people save them."""

import csv
import gzip
import io
import random

import pandas as pd
import pytest
from data_support import load, refusal, write_bytes

CLEAN = "user,movie,value\nann,up,0.5\nbob,heat,1\n007,up,0\n"
LIKES = [("ann", "up", 0.5), ("bob", "heat", 1), ("007", "up", 0)]
SAME = {
    "clean": CLEAN,
    "no header": CLEAN.partition("\n")[2],
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark, no header": '\ufeff"ann",up,0.5\nbob,heat,1\n007,up,0\n',
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final newline": CLEAN.rstrip(),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n"),
    "a row of spaces": CLEAN.replace("bob", "   \nbob"),
    "rows of separators": CLEAN.replace("bob", ",,\nbob") + ",,\n , ,\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal comma": CLEAN.replace("0.5", '"0,5"'),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "title": "Who likes what\n\n" + CLEAN,
    "padded titles": "Who likes what,,\nExported,2024-05-01,\n,,\n" + CLEAN,
    "stray spaces": CLEAN.replace(",", " , ").replace("bob", "\u00a0bob\u00a0"),
    "spaces before quotes": CLEAN.replace(",up", ',   "up"'),
    "words and percentages": CLEAN.replace("0.5", "50%").replace(",1", ",TRUE").replace(",0\n", ",no\n"),
    "value first": "Value,user,movie\n0.5,ann,up\n1,bob,heat\n0,007,up\n",
    "unusual headings": CLEAN.replace("user,movie,value", "wer,was,wie gern"),
    "pandas' index": pd.DataFrame(LIKES, columns=["user", "movie", "value"]).to_csv(),
    "pandas' default header": pd.DataFrame(LIKES).to_csv(index=False),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_variants_give_the_clean_files_facts(tmp_path, text):
    assert load(write_bytes(tmp_path, {"likes.csv": text}), "Likes/2") == ({"LIKES": LIKES}, "")


@pytest.mark.parametrize("name", ["Likes.CSV.GZ", "likes.tsv.gz", "likes.txt.gz"])
def test_gzip(tmp_path, name):
    text = CLEAN.partition("\n")[2].replace(",", "\t")
    assert load(write_bytes(tmp_path, {name: gzip.compress(text.encode())}), "Likes/2")[0] == {"LIKES": LIKES}


LONG = "user,movie,value\n" + "".join(f"u{n},m{n},1\n" for n in range(3000))
FAULTS = {
    "short row": (CLEAN + "eve,up\n", "likes.csv:5", "has 2 columns, but the table has 3"),
    "long row far down": (LONG + "eve,up,down,1\n", "likes.csv:3002", "has 4 columns"),
    "short first fact": ("eve,up\nann,up,1\nbob,up,1\n", "likes.csv:1", "has 2 columns"),
    "out of range": (CLEAN.replace("bob,heat,1", "\n\nbob,heat,1.5"), "likes.csv:5", "`1.5` is not a number from 0"),
    "after a quoted line break": ('"a\nb",up,1\nbob,up,7\n', "likes.csv:3", "`7` is not a number from 0"),
    "missing first value": ("ann,up,n/a\nbob,up,1\n", "likes.csv:1", "`n/a` is not a number"),
    "wordy first value": ("ann,up,high\nann,heat,1\nbob,up,1\n", "likes.csv:1", "`high` is not a number"),
    "empty argument": (CLEAN + "Total,,1\n", "likes.csv:5", "argument 2 of `Likes` is missing"),
    "repeat": (CLEAN + "ann,up,0.5\n", "likes.csv:5", "first at"),
    "repeat of a held-back row": ("ann,up\nbob,up\nann,up\n", "likes.csv:3", "likes.csv:1"),
    "open quote": (CLEAN + 'eve,"up,1\nzed,up,1\n', "likes.csv:5", "quote"),
    "extra column": ("user,movie,value,notes\nann,up,1,x\n", "likes.csv:1", "data likes = likes(user, movie)"),
    "missing column": ("movie,value\nup,0.5\nheat,1\n", "likes.csv:1", "add the missing column"),
    "second header": ("Exported,today\n\nuser,movie\nann,up\n", "likes.csv:3", "looks like a header"),
    "numbered rows": (",a,b\n0,5,1\n1,6,0\n", "likes.csv:1", "may only number the rows"),
    "not UTF-8": ((LONG + "Zoë,up,1\n").encode("cp1252"), "likes.csv:3002", "not UTF-8"),
    "UTF-16": (CLEAN.encode("utf-16"), "likes.csv:1", "not UTF-8"),
}


@pytest.mark.parametrize(("content", "place", "cause"), FAULTS.values(), ids=FAULTS)
def test_faults_name_the_line_and_the_cause(tmp_path, content, place, cause):
    message = refusal(load, write_bytes(tmp_path, {"likes.csv": content}), "Likes/2")
    assert place in message and cause in message, message


@pytest.mark.parametrize("name", ["likes.csv.gz", "likes.txt.gz"])
@pytest.mark.parametrize("kept", [30, -3000])
def test_a_truncated_gzip_file_is_refused(tmp_path, name, kept):
    content = gzip.compress(LONG.partition("\n")[2].replace(",", "\t").encode())[:kept]
    assert "cannot read" in refusal(load, write_bytes(tmp_path, {name: content}), "Likes/2")


HEADERS = {
    "usual words": ("source,target\nann,bob\n", "ann,bob"),
    "over numbers": ("wer,wen\n1,2\n3,4\n", "1,2 3,4"),
    "over numbered names": ("wer,wen\np1,p2\np3,p4\n", "p1,p2 p3,p4"),
    "letters over known names": ("a,b\nann,bob\nbob,ann\n", "ann,bob bob,ann"),
    "pandas' over names": ("0,1\nann,bob\n", "ann,bob"),
    "pandas' index": (",source,target\n0,ann,bob\n", "ann,bob"),
    "fact of numbers": ("1,2\n3,4\n", "1,2 3,4"),
    "fact shaped like the rest": ("p7,p8\np3,p4\n", "p7,p8 p3,p4"),
    "fact that recurs": ("ann,bob\nbob,cat\n", "ann,bob bob,cat"),
    "fact of another table's names": ("eve,zed\nann,bob\n", "eve,zed ann,bob"),
    "fact of heading-like constants": ("user,group\nann,bob\n", "user,group ann,bob"),
    "header alone": ("person,friend_id\n", ""),
}


@pytest.mark.parametrize(("text", "facts"), HEADERS.values(), ids=HEADERS)
def test_the_first_row_is_settled_by_the_evidence(tmp_path, text, facts):
    write_bytes(tmp_path, {"knows.csv": text, "thing.txt": "eve\nzed\nuser\ngroup\n"})
    tables, _ = load(tmp_path, "Knows/2 Thing/1")
    assert [",".join(row[:2]) for row in tables["KNOWS"]] == facts.split()


def test_an_unsettled_first_row_stops_the_run_and_either_remedy_works(tmp_path):
    write_bytes(tmp_path, {"binds.csv": "gene,drug\ntau,aspirin\n"})
    message = refusal(load, tmp_path, "Binds/2")
    as_header, as_fact = "data binds = binds(gene, drug)", "data binds = binds(1, 2)"
    assert "cannot tell" in message and as_header in message and as_fact in message
    assert load(tmp_path, "Binds/2", as_header) == ({"BINDS": [("tau", "aspirin", 1)]}, "")
    assert load(tmp_path, "Binds/2", as_fact) == ({"BINDS": [("gene", "drug", 1), ("tau", "aspirin", 1)]}, "")


def test_one_tables_header_settles_anothers(tmp_path):
    write_bytes(tmp_path, {"binds.csv": "gene,drug,p\ntau,aspirin,1\n", "binds_targets.csv": "gene,drug\nras,zinc\n"})
    assert load(tmp_path, "Binds/2")[0]["BINDS_targets"] == [("ras", "zinc", 1)]


def test_random_tables_never_gain_a_header_or_lose_a_fact(tmp_path):
    chance, outcomes = random.Random(0), []
    pools = [list(map(str, range(2, 30))), [f"n{n}" for n in range(30)], "ann bob cat dan eve fay gus hal ida".split()]  # noqa: SIM905
    for _ in range(60):
        columns = chance.choices(pools, k=2)
        rows = list(dict.fromkeys(tuple(map(chance.choice, columns)) for _ in range(chance.choice([2, 5, 40]))))
        header = chance.choice([[], [], [("from", "to")], [("wer", "wen")], [("x", "y")], [("who", "item_id")]])
        write_bytes(tmp_path, {"link.csv": "".join(",".join(row) + "\n" for row in header + rows)})
        try:
            outcomes.append([row[:2] for row in load(tmp_path, "Link/2")[0]["LINK"]] == rows)
        except ValueError as failure:
            assert "cannot tell" in str(failure)
    assert all(outcomes) and len(outcomes) > 50


@pytest.mark.parametrize(
    ("name", "text", "warning"),
    [
        ("p.csv", "0,1\n5,6\n", "may be a header"),
        ("p.csv", "user,item\nann,up\nTotal,1\n", "looks like a total"),
        ("p.csv", "", "is empty"),
        ("p.txt", "user\titem\nann\tup\n", "looks like a header"),
    ],
)
def test_doubtful_rows_are_reported(tmp_path, name, text, warning):
    assert warning in load(write_bytes(tmp_path, {name: text}), "P/2")[1]


def test_columns_in_two_orders_are_refused(tmp_path):
    write_bytes(tmp_path, {"likes.csv": CLEAN, "likes_targets.csv": "movie,user\nup,bob\n"})
    assert "in one order" in refusal(load, tmp_path, "Likes/2")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("a;1,234\n", 1.234),
        ("a;1.234\n", 1.234),
        ('a,"12,5"\n', 12.5),
        ('a,"1,234"\n', None),
        ("a;1.234\nb;2,5\n", None),
    ],
)
def test_a_separator_between_thousands_is_never_guessed(tmp_path, text, value):
    write_bytes(tmp_path, {"size.csv": text})
    if value is None:
        assert "a fraction or thousands" in refusal(load, tmp_path, "Size/1", real=True)
    else:
        assert load(tmp_path, "Size/1", real=True)[0] == {"SIZE": [("a", value)]}


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\n \r\n"], ids=["lf", "crlf", "irregular"])
def test_awkward_constants_go_through_a_csv_file_unchanged(tmp_path, ending):
    constants = [
        "o'k",
        'say "hi"',
        "back\\slash",
        "a\tb",
        "a,b;c",
        "two\nlines",
        "SELECT",
        "<b>&amp;",
        "Zoë",
        "NA",
        "1e3",
    ]
    text = io.StringIO()
    csv.writer(text, lineterminator=ending).writerows([("name", "value"), *((constant, 1) for constant in constants)])
    tables, _ = load(write_bytes(tmp_path, {"p.csv": text.getvalue()}), "P/1")
    assert [row[0] for row in tables["P"]] == constants


def test_txt_lines_are_stripped_as_the_reference_strips_them(tmp_path):
    chance = random.Random(0)
    for _ in range(40):
        value, pads = chance.choice(["", "\t0.5"]), chance.choice([[""], ["", "", "", " ", "\t", " \t"]])
        rows = [f'a "{n}\t{chance.choice([" b", "7", "007"])}{value}' for n in range(3)] + [""]
        chance.shuffle(rows)
        lines = [chance.choice(pads) + row + chance.choice(pads) for row in rows]
        write_bytes(tmp_path, {"p.txt": chance.choice(["\n", "\r\n"]).join(lines)})
        expected = [(*line.strip().split("\t")[:2], 0.5 if value else 1) for line in lines if line.strip()]
        assert load(tmp_path, "P/2")[0]["P"] == expected, lines
