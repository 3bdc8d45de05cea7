"""What follows from a config that learns before it infers."""

import json

import pytest
from support import Recorder, values_of, write_files

import srlc

RULES = ["3: K(A, B) & S(A) -> S(B) ^2", "1: !S(A) ^2"]
SMOKES = {
    "observations": [["a"]],
    "targets": [["b"], ["c"]],
    "truth": [["b", 1], ["c", 0]],
    "evaluations": ["AUCEvaluator"],
}
CONFIG = {
    "options": {"runtime.learn": True},
    "rules": RULES,
    "predicates": {"K/2": {"observations": [["a", "b"], ["b", "c"]]}, "S/1": SMOKES},
}
FIRST_LINE = 6


@pytest.fixture(scope="module")
def result():
    return srlc.parse(json.dumps(CONFIG, indent=1), "json").compile(threads=1).infer()


def test_rules_keep_their_lines_under_new_weights(result):
    assert {force.line for force in result.explain("S(b)").forces} == {FIRST_LINE, FIRST_LINE + 1}
    changed = result.what_if(weights={FIRST_LINE: 5}).what_if(weights={FIRST_LINE + 1: 7})
    assert [weight.value for weight in changed.program.rule_set.weights] == [5, 7]


def test_scores_on_the_training_truth_are_marked_even_after_a_change(result, tmp_path):
    assert "were fitted to" in result.headline()
    changed = result.what_if({"K(a, b)": 0.5})
    with pytest.raises(srlc.InputError, match="fitted on these labels"):
        changed.program.evaluate()
    changed.program.model.save(tmp_path / "changed.psl")
    assert (tmp_path / "changed.psl").read_text().count("Fitted on") == 1


def test_a_stored_solution_is_explained_without_learning_again(result, tmp_path):
    result.save(tmp_path / "solved.srlc")
    recorder = Recorder()
    program = srlc.load(tmp_path / "solved.srlc").compile(threads=1, monitor=recorder)
    assert program.explain("S(b)").forces == result.explain("S(b)").forces
    assert values_of(program.infer()) == pytest.approx(values_of(result))
    assert not recorder.diagnostics


def test_a_fitted_config_does_not_replace_its_rules_file_unasked(tmp_path):
    write_files(tmp_path, {"rules.psl": "\n".join(RULES), "model.json": json.dumps({**CONFIG, "rules": "rules.psl"})})
    fitted = srlc.load(tmp_path / "model.json").compile(threads=1).learn()
    with pytest.raises(srlc.InputError, match="one of the inputs"):
        fitted.save(tmp_path / "rules.psl")
    assert (tmp_path / "rules.psl").read_text() == "\n".join(RULES)
