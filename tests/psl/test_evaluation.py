import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics as oracle
from support import compile_model

import srlc
from srlc.psl import learning
from srlc.runtime import metrics


@pytest.mark.parametrize("seed", range(5))
def test_metrics_agree_with_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    truth, scores = rng.random(60) < 0.3, rng.random(60)
    found = metrics.ranking(truth, scores) | metrics.discrete(truth, scores >= 0.5)
    for name, (labels, ranks) in {"auc_pr": (truth, scores), "negative_auc_pr": (~truth, -scores)}.items():
        precision, recall, _ = oracle.precision_recall_curve(labels, ranks)
        assert found[name] == pytest.approx(oracle.auc(recall, precision))
    assert found["f1"] == pytest.approx(oracle.f1_score(truth, scores >= 0.5))
    assert found["negative_recall"] == pytest.approx(oracle.recall_score(~truth, scores < 0.5))
    assert found["negative_precision"] == pytest.approx(oracle.precision_score(~truth, scores < 0.5))
    tied = scores.round(1)
    assert metrics.ranking(truth, tied)["auc_roc"] == pytest.approx(oracle.roc_auc_score(truth, tied))


def test_ties_score_the_mean_over_all_their_orders():
    truth, scores = np.array([1, 0, 1, 0, 0], bool), np.array([0.9, 0.5, 0.5, 0.5, 0.1])
    orders = [scores + np.array([0, *shift, 0]) / 100 for shift in itertools.permutations(range(3))]
    expected = np.mean([metrics.found_so_far(truth, order) for order in orders], axis=0)
    assert metrics.found_so_far(truth, scores) == pytest.approx(expected)


def labelled(evaluations, **options):
    """Item a is right, b is a tie, c is wrong, and d is observed."""
    hints = [["a", "p", 0.9], ["a", "q", 0.1], ["b", "p", 0.5], ["b", "q", 0.5], ["c", "p", 0.2], ["c", "q", 0.8]]
    label = {
        "observations": [["d", "p", 1], ["d", "q", 0]],
        "targets": [row[:2] for row in hints],
        "truth": [[item, "p", 1] for item in "abcd"],
        "evaluations": evaluations,
    }
    rules = ["1: Label(X, C) = Hint(X, C) ^2", "Label(X, +C) = 1 ."]
    return compile_model(
        {"rules": rules, "predicates": {"Hint/2": {"observations": hints}, "Label/2": label}, "options": options}
    )


@pytest.mark.parametrize(
    ("evaluation", "options", "metric", "expected"),
    [
        ("CategoricalEvaluator", {}, "categorical_accuracy", 1.5 / 4),
        ("CategoricalEvaluator", {"eval.includeobs": True}, "categorical_accuracy", 2.5 / 4),
        ("CategoricalEvaluator", {"categoricalevaluator.categoryindexes": 0}, "categorical_accuracy", 1 / 4),
        ("org.linqs.psl.evaluation.statistics.ContinuousEvaluator", {}, "mae", 1.4 / 3),
        ("ContinuousEvaluator", {"eval.includeobs": True}, "mae", 1.4 / 4),
        ("DiscreteEvaluator", {}, "recall", 2 / 3),
        ({"evaluator": "DiscreteEvaluator", "options": {"discreteevaluator.threshold": 0.6}}, {}, "recall", 1 / 3),
        ("AUCEvaluator", {"eval.closetruth": True}, "auc_roc", 5.5 / 9),
    ],
)
def test_a_configs_evaluators_and_their_options(evaluation, options, metric, expected, tmp_path):
    program, _ = labelled([evaluation], **options)
    assert program.evaluate()["Label"][metric] == pytest.approx(expected, abs=1e-5)
    program.save(tmp_path / "p.srlc")
    result = srlc.load(tmp_path / "p.srlc").compile(monitor=program.resources.monitor).infer()
    assert result.summary()["scores"]["Label"][metric] == pytest.approx(expected, abs=1e-5)


def test_the_default_evaluators_suit_the_model():
    assert labelled([])[0].evaluate()["Label"]["categorical_accuracy"] == pytest.approx(0.5)


RULES = "1: Good(X, C) -> Label(X, C) ^2\n1: Noise(X, C) -> Label(X, C) ^2\nLabel(X, +C) = 1 ."


def noisy(seed=0, items=40):
    rng = np.random.default_rng(seed)
    actual = rng.integers(2, size=items)
    rows = [(f"i{item}", label, int(actual[item] == label)) for item in range(items) for label in (0, 1)]
    return {
        "Good": [(item, label, 0.3 + 0.4 * value) for item, label, value in rows],
        "Noise": [(item, label, rng.random()) for item, label, _ in rows],
        "Label_targets": [row[:2] for row in rows],
        "Label_truth": rows,
    }


def test_folds_hold_out_whole_blocks_and_each_block_once(monkeypatch):
    hidden, learn = [], learning.learn_weights

    def spy(ground, truth, *rest):
        hidden.append(np.isnan(truth).reshape(-1, 2))
        return learn(ground, truth, *rest)

    monkeypatch.setattr(learning, "learn_weights", spy)
    program, _ = compile_model(RULES, noisy())
    validated = program.evaluate(folds=4)
    assert all((fold[:, 0] == fold[:, 1]).all() for fold in hidden)
    assert (np.sum(hidden, axis=0) == 1).all()
    assert validated["Label"]["mse"] < program.evaluate()["Label"]["mse"]


def test_listed_folds_may_not_split_a_block(tmp_path):
    program, _ = compile_model(RULES, noisy(items=6))
    (tmp_path / "items").write_text("".join(f"i{item}\t{item % 2}\n" for item in range(6)))
    assert len(program.evaluate(folds=tmp_path / "items").scores[0].folds) == 2
    (tmp_path / "atoms").write_text("".join(f"i{item}\t{label}\t{label}\n" for item in range(6) for label in (0, 1)))
    with pytest.raises(srlc.InputError, match="summed with"):
        program.evaluate(folds=tmp_path / "atoms")


def test_a_fitted_model_is_not_scored_on_its_training_truth_unless_asked():
    fitted = compile_model(RULES, noisy())[0].learn()
    program, _ = compile_model(fitted.text, noisy())
    with pytest.raises(srlc.InputError, match="was fitted on these labels"):
        program.evaluate()
    assert program.evaluate(training_score=True)["Label"]["categorical_accuracy"] == 1
    assert program.evaluate(folds=2).scores == compile_model(RULES, noisy())[0].evaluate(folds=2).scores


@pytest.mark.parametrize("share", [0.5, 0.05])
def test_other_truth_under_the_same_ids_is_scored_but_corrected_truth_is_not(share):
    def data(truth):
        items = np.arange(len(truth))
        hints = pd.DataFrame({"item": items, "value": 0.1 + 0.8 * truth})
        return {"Hint": hints, "T_targets": hints[["item"]], "T_truth": hints.assign(value=truth)}

    training, test = (np.random.default_rng(0).random((2, 400)) < share) * 1.0
    fitted = compile_model("1: Hint(X) -> T(X) ^2\n1: !T(X) ^2", data(training))[0].learn()
    assert fitted.compile(data(test)).evaluate()["T"]["auc_roc"] == 1
    with pytest.raises(srlc.InputError, match="was fitted on these labels"):
        fitted.compile(data(np.append(1 - training[:4], training[4:]))).evaluate()


def test_there_must_be_truth():
    with pytest.raises(srlc.InputError, match="nothing to score"):
        compile_model("1: !T(X)", {"T_targets": ["a"]})[0].evaluate()


def true_only(**options):
    targets = {"targets": [["a"], ["b"]], "truth": [["a", 1]]}
    predicates = {"A/1": {"observations": [["a", 0.8], ["b", 0.6]]}, "T/1": targets}
    return {"rules": ["1: T(X) = A(X) ^2"], "predicates": predicates, "options": options}


@pytest.mark.parametrize("settings", [{}, {"evaluator": "auc, discrete"}])
@pytest.mark.parametrize(("threshold", "accuracy"), [(0.5, 0.5), (0.7, 1)])
def test_a_configs_options_hold_for_evaluators_that_it_does_not_name(settings, threshold, accuracy):
    program, recorder = compile_model(true_only(**{"eval.closetruth": True, "discreteevaluator.threshold": threshold}))
    assert program.evaluate(**settings)["T"]["accuracy"] == accuracy
    assert not recorder.text


def test_truth_without_false_atoms_is_not_scored_in_silence():
    program, recorder = compile_model(true_only())
    program.evaluate()
    assert "every true value of `T` is 1" in recorder.text


def test_a_threshold_is_not_a_percentage():
    with pytest.raises(srlc.InputError, match="from 0 to 1"):
        compile_model(true_only())[0].evaluate(threshold=50)
