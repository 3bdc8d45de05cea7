"""Existing PSL projects: YAML configs, `.data` files and the reference's options."""

import json

import pytest
from data_support import refusal
from support import Recorder, compile_model, run_srlc, solve, values_of, write_files

import srlc

RULES = "1: A(X) -> T(X) ^2\n1: !T(X) ^2\n"
FILES = {"data/a.txt": "007\t0.5\n", "data/more.csv": "no\t1\n", "data/t.txt": "007\nno\n", "cli/model.psl": RULES}
EXPECTED = pytest.approx({"T(007)": 0.25, "T(no)": 0.5}, abs=1e-3)
YAML = """# Zoë's model 👩‍🎨
rules:
  - "1: A(X) -> T(X) ^2"
  - >-
    1: !T(X)
    ^2
predicates:
  A/1:
    observations: [../data/a.txt, [no, 1]]
  T/1:
    targets: &all
      - [007]
      - [no]
    truth: *all
"""
DATA = """predicates:
   A/1:\tclosed
   Unused/2: [closed, block]
   T:
      - open
      - types: [UniqueStringID]

observations:
   a:
      - ../data/a.txt
      - ../data/more.csv
targets:
   T: ../data/t.txt
truth:
"""
CONFIG = {"rules": RULES.splitlines(), "predicates": {"A/1": {"observations": [["a"]]}, "T/1": {"targets": [["a"]]}}}


def run_data_file(folder, text, files=FILES):
    write_files(folder, {**files, "cli/model.data": text})
    return values_of(srlc.load(folder / "cli/model.psl").compile(folder / "cli/model.data", monitor=Recorder()).infer())


@pytest.mark.parametrize("name", ["cli/model.yaml", "cli/model.YML"])
def test_a_yaml_config(tmp_path, name):
    write_files(tmp_path, {**FILES, name: YAML})
    assert values_of(srlc.load(tmp_path / name).compile().infer()) == EXPECTED


def test_a_fitted_yaml_config_loads_again(tmp_path):
    write_files(tmp_path, {**FILES, "cli/model.yaml": YAML})
    fitted = srlc.load(tmp_path / "cli/model.yaml").compile().learn(method="mple")
    fitted.save(tmp_path / "fitted.yaml")
    rules = srlc.load(tmp_path / "fitted.yaml").compile().summary()["rules"]
    assert [rule["weight"] for rule in rules] == [rule["weight"] for rule in fitted.summary()["rules"]] != [1, 1]


BOMB = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 10}]\n" for n in range(9))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (YAML.replace("-> T(X)", "-> T(Y)"), "<model>:3:19"),
        (YAML.replace("    truth", "\ttruth"), "indent with spaces"),
        (YAML.replace('"1: A(X) -> T(X) ^2"', "1: A(X) -> T(X) ^2"), "put it in quotes"),
        (YAML.replace('"1: A(X) -> T(X) ^2"', "!T(X) ."), "put the text in quotes"),
        (YAML + "rules: []", "given twice"),
        (YAML + "---\nrules: []", "second YAML document"),
        (YAML + "\x07", "control character"),
        ("rules: &loop [*loop]", "refers to nothing"),
        ("[" * 99 + "]" * 99, "nested"),
        (BOMB, "aliases"),
        ("", "no rules"),
    ],
    ids=lambda text: text[-20:],
)
def test_faulty_yaml(text, cause):
    assert cause in refusal(srlc.parse, text, "yaml")


def test_a_psl_and_data_pair(tmp_path):
    assert run_data_file(tmp_path, DATA) == EXPECTED


def test_a_data_file_gives_types(tmp_path):
    typed = "predicates:\n  T: [open, types: [UniqueIntID]]\ntargets:\n  T: t.txt\n"
    files = {"cli/t.txt": "009\n10\n", "cli/model.psl": "1: T(X) & X % '10' -> !T(X) ^2\n1: T(X) = 1 ^2"}
    assert run_data_file(tmp_path, typed, files) == pytest.approx({"T(9)": 0.5, "T(10)": 1}, abs=1e-3)


def test_a_data_file_declares_openness(tmp_path):
    files = FILES | {"cli/model.psl": "1: T(X) -> A(X) ^2", "data/more.csv": ""}
    assert run_data_file(tmp_path, DATA, files)["T(no)"] == pytest.approx(0, abs=1e-3)
    assert "A('no')" in refusal(run_data_file, tmp_path, DATA.replace("\tclosed", " open"), files)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("- open", "- closed", "cannot have targets"),
        ("- open", "- opne", "did you mean `open`"),
        ("- open", "- block", "either `open` or `closed`"),
        ("- open", "- implementation: org.example.Similar", "Java class"),
        ("A/1", "A/2", "the model gives it 1 argument"),
        ("   a:", "   b:", "not declared"),
        ("targets:", "target:", "did you mean `targets`"),
        ("t.txt", "gone.txt", "model.data:13"),
    ],
)
def test_faulty_data_files(tmp_path, old, new, cause):
    assert cause in refusal(run_data_file, tmp_path, DATA.replace(old, new))


def test_a_config_may_name_a_real_csv_file(tmp_path):
    config = {**CONFIG, "predicates": {**CONFIG["predicates"], "A/1": {"observations": ["a.csv"]}}}
    write_files(tmp_path, {"model.json": json.dumps(config), "a.csv": "id,value\na,0.5\n"})
    assert values_of(srlc.load(tmp_path / "model.json").compile().infer()) == pytest.approx({"T(a)": 0.25}, abs=1e-3)


def test_a_config_does_not_ignore_a_declaration(tmp_path):
    write_files(tmp_path, {"model.psl": f"data A = users(id)\n{RULES}"})
    assert "named tables" in refusal(solve, {**CONFIG, "rules": str(tmp_path / "model.psl")})


def test_options_without_effect_share_one_note():
    options = {"runtime.db.type": "H2", "admmreasoner.maxiterations": 5, "postgres.password": "hunter2"}
    _, recorder = compile_model({**CONFIG, "options": options, "infer": {"options": {"gridsearch.weights": "1:2"}}})
    (note,) = recorder.diagnostics
    assert note.severity == "note" and "hunter2" not in str(note)
    assert all(name in note.message for name in (*options, "gridsearch.weights"))


MISSPELT = {"options": {"inference.relx": True}}
EVALUATED = {"T/1": {"targets": [], "evaluations": [{"evaluator": "AUCEvaluator", **MISSPELT}]}}


@pytest.mark.parametrize(
    ("more", "cause"),
    [
        (MISSPELT, "did you mean `inference.relax`"),
        ({"validation": MISSPELT}, "unknown option"),
        ({"predicates": CONFIG["predicates"] | EVALUATED}, "unknown option"),
        ({"options": {"inference": {"relax": True}}}, "one name with dots"),
        ({"options": {"runtime.inference": "yes"}}, "true or false"),
        ({"options": {"runtime.inference.method": "ADMM"}}, "unknown inference method"),
        ({"options": {"inference.skip": True}}, "not supported"),
        ({"predicates": {"A/1": {"function": "org.example.F"}}}, "srlc.Computed"),
        ({"predicates": {"A/1": {"type": "DeepPredicate"}}}, "deep model"),
    ],
)
def test_refused_options(more, cause):
    assert cause in refusal(solve, CONFIG | more)


def test_sgd_relaxes_hard_rules():
    config = {**CONFIG, "rules": ["T(X) = 1 .", "1: !T(X) ^2"]}
    options = {"runtime.inference.method": "org.linqs.psl.application.inference.mpe.SGDInference"}
    assert solve({**config, "options": options})[0] == pytest.approx({"T(a)": 100 / 101}, abs=1e-3)


def test_ground_rules_are_written_where_a_config_asks(tmp_path):
    switch = {"runtime.inference.output.groundrules": True}
    config = {**CONFIG, "rules": ["2: A(X) -> T(X) ^2", "T(X) <= 0.25 ."]}
    assert "not written" in solve({**config, "options": switch})[1]
    options = switch | {"runtime.inference.output.groundrules.path": "ground.txt"}
    write_files(tmp_path, {"model.json": json.dumps({**config, "options": options})})
    assert run_srlc("infer", "model.json", cwd=tmp_path).returncode == 0
    rows = ["Weight\tSquared?\tRule", "2.0\ttrue\tA('a') -> T('a')", ".\tfalse\tT('a') <= 0.25"]
    assert (tmp_path / "ground.txt").read_text().splitlines() == rows


def test_other_data_needs_no_table_for_a_predicate_that_no_rule_uses(tmp_path):
    config = {**CONFIG, "predicates": CONFIG["predicates"] | {"Spare/1": {}}}
    text = "predicates: {A/1: closed, T/1: open}\nobservations: {A: [[b]]}\ntargets: {T: [[b]]}"
    for data in ({"A": ["b"], "T_targets": ["b"]}, write_files(tmp_path, {"b.data": text}) / "b.data"):
        assert solve(config, data) == (pytest.approx({"T(b)": 0.5}, abs=1e-3), "")


def test_a_config_is_not_told_to_declare_columns(tmp_path):
    path = write_files(tmp_path, {"a.csv": "gene\nb\n"}) / "a.csv"
    predicates = CONFIG["predicates"] | {"A/1": {"observations": [str(path)]}}
    assert "give the file the header `arg1`" in refusal(solve, {**CONFIG, "predicates": predicates})
