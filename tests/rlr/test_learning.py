"""Fitting, fitted files, and the traps that need data."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import srlc
from srlc.rlr.learning import fit_target
from srlc.rlr.settings import Learning
from srlc.rlr.training import Training
from srlc.runtime.logistic import solver

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")

MODEL = """# Who is male?
target male(u)
true:   w0    # the intercept
likes(u, m) & action(m) & drama(m): w₁ = 9
job(u, j): by_job[j]
"""


def compiled(text, data):
    return srlc.parse(text, "rlr").compile(data)


def values(result, name):
    return result[name]["value"].to_numpy()


def test_weights_are_scikit_learns_on_standardised_counts_in_the_original_units(cinema):
    program = compiled("target male(u)\ntrue: w0\nlikes(u, m) & action(m): w1\njob(u) = pilot: w2", cinema)
    table = program.features()
    counts, truth = table.iloc[:, 1:3].to_numpy(), table["male(u)"].astype(bool)
    expected = LogisticRegression(C=1 / 30, tol=1e-10).fit(counts / counts.std(axis=0), truth)
    weights = program.learn(l2=30).weights
    assert [weights["w1"], weights["w2"]] == pytest.approx(expected.coef_[0] / counts.std(axis=0), rel=1e-4)
    assert weights["w0"] == pytest.approx(expected.intercept_[0], rel=1e-4)


def test_l1_ignores_units_and_spares_the_intercept(cinema):
    text = "target male(u)\nreal size(m)\ntrue: w0\nlikes(u, m) & size(m): w1"
    programs = [compiled(text, {**cinema, "size": cinema["action"].assign(value=unit)}) for unit in (1e-4, 1e4)]
    small, large = (program.learn(l1=20).weights["w1"] for program in programs)
    assert small * 1e-4 == pytest.approx(large * 1e4, rel=1e-5) and small > 0
    assert programs[0].learn(l1=1e6).weights == pytest.approx({"w0": logit(cinema["male"].value.mean()), "w1": 0})


def test_tied_and_fixed_weights(cinema):
    head = "target male(u)\ntrue: w0\njob(u) = pilot: 1.5\n"
    tied = compiled(head + "likes(u, m) & drama(m): w\nlikes(u, m) & !drama(m): w", cinema).learn(l2=0)
    program = compiled(head + "likes(u, m): w", cinema)
    assert tied.weights == pytest.approx(program.learn(l2=0).weights, rel=1e-5)
    table = program.features().to_numpy(float)
    residuals = expit(table[:, :3] @ [tied.weights["w0"], 1.5, tied.weights["w"]]) - table[:, 3]
    assert residuals @ table[:, [0, 2]] == pytest.approx([0, 0], abs=0.01)


def test_the_fitted_file_keeps_the_layout_and_predicts_as_fitted(cinema):
    program = compiled(MODEL, {**cinema, "male": cinema["male"][:500]})
    fitted = program.learn()
    lines = fitted.text.splitlines()
    assert lines[0] == "# Who is male?" and lines[2] == f"true:   w0 = {fitted.weights['w0']}    # the intercept"
    assert fitted.weights["w1"] == pytest.approx(1, abs=0.25)
    again = fitted.compile({**cinema, "male": cinema["male"][:500]})
    assert again.learn().text == fitted.text
    expected = fit_target(program.task(), Learning()).predict(program.task().asked).probabilities[:, 0]
    assert values(again.infer(), "male") == pytest.approx(expected, abs=1e-5)
    assert again.infer()["male"].user.tolist() == list(range(500, 600))


def test_missing_values_are_never_zeros(cinema):
    with pytest.raises(srlc.InputError, match="have not been learned"):
        compiled(MODEL.replace(" = 9", ""), cinema).infer()
    with pytest.raises(srlc.InputError, match="`by_job` has no value"):
        compiled(compiled(MODEL, cinema).learn().text.partition("values")[0], cinema).infer()


def test_an_unseen_category_counts_0_and_is_reported():
    model = "target y(u)\ntrue: 1\njob(u, j): w[j]\nvalues w { 'cook': 2 }"
    result = compiled(model, {"job": [("a", "cook"), ("b", "spy"), ("c", "spy")]}).infer()
    assert values(result, "y") == pytest.approx(expit([3, 1, 1]))
    assert result.summary()["unseen"] == {"w": 1}


def test_softmax(cinema):
    group = cinema["job"].rename(columns={"job": "group"})
    text = "target group(u) in {cook, doctor, pilot}\ntrue: w0\nmale(u): w1\nlikes(u, m): w2"
    data = {
        "likes": cinema["likes"],
        "male": cinema["male"],
        "group": group[:500],
        "group_targets": group[500:][["user"]],
    }
    program = compiled(text, data)
    table = program.features()
    counts = table.iloc[:, 1:3].to_numpy() / table.iloc[:500, 1:3].to_numpy().std(axis=0)
    expected = LogisticRegression(C=0.2, tol=1e-10).fit(counts[:500], table.iloc[:500, 3]).predict_proba(counts[500:])
    fitted = program.learn(l2=5)
    assert "values w1 {  # 3 rows\n    'cook': " in fitted.text
    for targets in (group[500:][["user"]], group[500:]):
        result = fitted.compile({**data, "group_targets": targets}).infer()
        assert values(result, "group") == pytest.approx(expected.ravel(), abs=1e-4)
    scores = fitted.compile({**data, "group_truth": group[500:]}).evaluate()["group"]
    assert scores["accuracy"] == np.mean(
        expected.argmax(axis=1) == np.unique(group.group[500:], return_inverse=True)[1]
    )


@pytest.mark.parametrize(("weight", "penalty"), [("1", "l2"), ("1", "l1"), ("w", "l2")])
def test_hidden_features_find_what_no_fact_says(cinema, weight, penalty):
    program = compiled(f"target taste(u)\ntrue: w0\nhidden H(m)\nlikes(u, m) & H(m): {weight}", cinema)
    weights = program.learn(hidden_penalty=penalty).weights
    effects = np.array([weights["H"][(str(movie),)] for movie in range(40)]) * weights.get("w", 1)
    assert np.corrcoef(effects, np.arange(40) % 4 < 2)[0, 1] > 0.9
    assert program.learn(hidden_penalty=penalty).weights == weights


def test_two_hidden_features_factorise_a_relation():
    side = np.random.default_rng(0).integers(2, size=(2, 20))
    pairs = [(a, b, int(side[0, a] == side[1, b])) for a in range(20) for b in range(20)]
    program = compiled("target link(a, b)\nhidden F(a)\nhidden G(b)\ntrue: w0\nF(a) & G(b): 1", {"link": pairs})
    assert program.evaluate(folds=3, hidden_strength=0.5)["link"]["accuracy"] > 0.95


def test_tuning_does_not_leave_a_product_at_zero():
    rng = np.random.default_rng(0)
    side = rng.integers(2, size=(2, 30))
    pairs = [(a, b, int(side[0, a] == side[1, b])) for a in range(30) for b in range(30) if rng.random() < 0.5]
    text = "target link(a, b)\nhidden F(a)\nhidden G(b)\ntrue: w0\nF(a) & G(b): 1"
    fitted = compiled(text, {"link": pairs[::2] + pairs[1::4]}).learn()
    assert fitted.compile({"link_truth": pairs[3::4]}).evaluate()["link"]["acll"] > -0.3


@pytest.mark.parametrize(
    ("limit", "settings"),
    [("_MAX_NEWTON_STEPS", {"l2": 1}), ("_MAX_LBFGS_STEPS", {"l2": 1}), ("_MAX_ROUNDS", {"l1": 1})],
)
def test_a_fit_that_is_cut_short_is_an_error(cinema, limit, settings, monkeypatch):
    monkeypatch.setattr(solver, limit, 1)
    monkeypatch.setattr(solver, "NEWTON_COLUMNS", 0 if "LBFGS" in limit else 200)
    with pytest.raises(srlc.SolveError, match="the fit of `male` did not converge"):
        compiled(MODEL, cinema).learn(**settings)


def test_negated_labels_are_observed_zeros():
    data = {"friend": [("a", other) for other in "bcde"], "y": [("b", 1), ("c", 0), ("d", 0)]}
    table = compiled("target y(u)\nfriend(u, v) & y(v): w1\nfriend(u, v) & !y(v): w2", data).features()
    assert table.loc["a"].tolist()[:2] == [1, 2]


COLLEAGUES = "target male(u)\ntrue: w0\njob(u, j): w[j]\njob(u, j) & job(v, j) & male(v) & u != v: w1"


def test_neither_an_own_nor_a_held_out_label_counts(cinema):
    def counts(flipped, fold=None):
        labels = cinema["male"].copy()
        labels.loc[flipped, "value"] ^= 1
        task = compiled(COLLEAGUES.replace(" & u != v", ""), {**cinema, "male": labels}).task()
        with task.session() as session:
            training = Training(task, session, np.arange(500), Learning())
            training._held = [np.arange(500) < 100]
            found = training.counts([task.target.formulas[2].feature], fold)[0].dense(500)
        return found / labels.value[0 if fold is None else 100 : 500].sum()  # a factor that all examples share

    plain, own = counts([]), counts([7])
    assert own[7] == pytest.approx(plain[7], rel=1e-12) and own != pytest.approx(plain)
    assert (counts(range(500, 600)) == plain).all()
    assert (counts(range(100), fold=0) == counts([], fold=0)).all()


def test_a_labelled_example_is_explained_on_the_scale_of_all_other_labels():
    def count(size, own):
        data = {"friend": [(0, v) for v in range(size)], "y": [(v, int(v > 0 or own)) for v in range(size)]}
        return compiled("target y(u)\nfriend(u, v) & y(v): 1", data).explain("y(0)").shares[0].count

    assert [count(size, own) for size in (5, 100) for own in (0, 1)] == pytest.approx([4, 4, 99, 99])


def test_a_groups_total_does_not_reveal_the_own_label(cinema):
    """The labels are noise, but each job's total less one's own label would predict them exactly."""
    noise = cinema["male"].assign(value=np.random.default_rng(1).integers(2, size=600))
    data = {**cinema, "male": noise}
    fitted = compiled(COLLEAGUES, data).learn(l2=1e-6)
    assert fitted.compile(data).evaluate(training_score=True)["male"]["acll"] < -0.66
    assert compiled(COLLEAGUES, data).evaluate(folds=3)["male"]["acll"] > -0.72


@pytest.mark.parametrize(
    "formula", ["{}", "log({})", "sqrt({})", "mean(y(v) | friend(u, v))", "{} & friend(u, x) & y(x)"]
)
def test_labelled_and_new_examples_count_labels_on_one_scale(formula):
    """All have the same friends, so the tenth that cross-fitting hides must not show."""
    data = {"friend": [(u, v) for u in range(101) for v in range(100)], "y": [(v, 1) for v in range(100)]}
    task = compiled(f"target y(u)\n{formula.format('friend(u, v) & y(v)')}: w", data).task()
    with task.session() as session:
        labelled, new = (
            task.model_counts(session, [task.target.formulas[0].feature], examples, fitting=True)[0].values
            for examples in (task.labelled, task.asked)
        )
    assert labelled == pytest.approx(new.repeat(100))


@pytest.mark.parametrize("classes", [False, True])
def test_the_mix_of_classes_in_a_hidden_part_does_not_show(classes):
    labels = [(v, "ab"[v % 3 > 0] if classes else int(v % 3 > 0)) for v in range(100)]
    data = {"friend": [(u, v) for u in range(100) for v in range(100)], "y": labels}
    head, label = ("y(u) in {a, b}", "y(v) = a") if classes else ("y(u)", "!y(v)")
    task = compiled(f"target {head}\nfriend(u, v) & {label}: w", data).task()
    with task.session() as session:
        (counts,) = task.model_counts(session, [task.target.formulas[0].feature], task.labelled, fitting=True)
    assert counts.values == pytest.approx(np.full(100, 34))


@pytest.mark.parametrize("settings", [{}, {"penalty": "l1"}, {"structure": True, "max_unary": 1}])
@pytest.mark.parametrize("indexed", ["", "job(u, j): v[j]"])
def test_timestamps_fit_as_well_as_small_numbers(settings, indexed):
    def score(origin):
        data = {
            "joined": [(u, origin + u) for u in range(100)],
            "job": [(u, u % 20) for u in range(100)],
            "y": [(u, int(u + u % 7 * 5 > 60)) for u in range(100)],
        }
        text = f"target y(u)\nreal joined(user)\npredicate job(user, kind)\ntrue: w0\njoined(u): w\n{indexed}"
        return compiled(text, data).learn(**settings).compile(data).evaluate(training_score=True)["y"]["acll"]

    assert score(1.7e9) == pytest.approx(score(1.0), abs=0.01)


def test_rounding_noise_is_not_fitted():
    data = {"x": [(u, 0.1 + 0.2 if u % 2 else 0.3) for u in range(40)], "y": [(u, u % 2) for u in range(40)]}
    assert compiled("target y(u)\ntrue: w0\nx(u): w", data).learn().weights["w"] == pytest.approx(0, abs=1e-6)


def test_a_lost_row_of_values_is_an_error(cinema):
    lines = compiled("target male(u)\njob(u, j): w[j]", cinema).learn(l2=1).text.splitlines()
    text = "\n".join(line for line in lines if "'cook'" not in line)
    with pytest.raises(srlc.InputError, match="`w` has 2 rows, but was written with 3"):
        srlc.parse(text, "rlr")
    assert len(srlc.parse(text.replace("3 rows", "2 rows"), "rlr").weights["w"]) == 2


def test_the_truth_is_never_trained_on_and_training_labels_are_not_scored(cinema):
    train = {**cinema, "male": cinema["male"][:400]}
    fitted = compiled(MODEL, train).learn()
    assert compiled(MODEL, {**train, "male_truth": cinema["male"][400:]}).learn().text == fitted.text
    evaluation = fitted.compile({**train, "male_truth": cinema["male"][400:]}).evaluate()
    assert evaluation["male"]["acll"] > evaluation.scores[0].baseline["acll"] + 0.1
    for data in (train, {**cinema, "male": [], "male_truth": cinema["male"][200:][::-1]}):
        with pytest.raises(srlc.InputError, match="was fitted on these labels"):
            fitted.compile(data).evaluate()
    assert fitted.compile(train).evaluate(training_score=True).scores[0].count == 400
    assert fitted.compile(train).evaluate(folds=2)["male"] == compiled(MODEL, train).evaluate(folds=2)["male"]


def test_bad_labels_and_settings(cinema):
    with pytest.raises(srlc.InputError, match=r"(?s)every training label of `male` is 1.*negatives unlisted"):
        compiled(MODEL, {**cinema, "male": [1, 2]}).learn()
    with pytest.raises(srlc.InputError, match="a label is 1 or 0"):
        compiled(MODEL, {**cinema, "male": [(1, 0.5)]})
    program = compiled(MODEL, cinema)
    for settings in ({"method": "mle"}, {"l1": -1}, {"penalty": "l3"}, {"max_chain": 1}, {"l2": float("nan")}):
        with pytest.raises(srlc.InputError, match=f"--{next(iter(settings)).replace('_', '-')}"):
            program.learn(**settings)


def test_unlisted_candidates_are_negative_and_sampling_them_keeps_calibration():
    rng = np.random.default_rng(0)
    near = rng.random((150, 150)) < 0.1
    linked = rng.random((150, 150)) < np.where(near, 0.1, 0.01)
    data = {
        "person": list(range(150)),
        "near": pd.DataFrame(np.argwhere(near), columns=["a", "b"]),
        "link": pd.DataFrame(np.argwhere(linked & ~np.eye(150, dtype=bool)), columns=["a", "b"]),
    }
    text = "target link(a, b)\ncandidates person(a) & person(b) & a != b\nnegatives unlisted\ntrue: w0\nnear(a, b): w1"
    program = compiled(text, data)
    assert len(program.task().labels) == 150 * 149
    for negatives in (None, 5):
        weights = program.learn(negatives=negatives).weights
        assert expit([weights["w0"], weights["w0"] + weights["w1"]]) == pytest.approx([0.01, 0.1], rel=0.2)
    assert len(compiled(text, {**data, "link_targets": [(0, 1), (0, 2)]}).task().labels) == 150 * 149 - 2
