"""The verbs, the compiled file, folds and the scikit-learn estimator."""

import json
import pickle

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.model_selection import GridSearchCV, PredefinedSplit, cross_val_score

import srlc
from srlc import RlrClassifier
from srlc.cli import app
from srlc.compiler.rlr.counting import Session

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")

MODEL = """target male(u)
true: w0
likes(u, m) & action(m) & drama(m): w1
job(u, j): w2[j]
likes(u, m) & likes(v, m) & male(v): w3
"""


@pytest.fixture
def project(cinema, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data").mkdir()
    for name, table in {**cinema, "male": cinema["male"][:500], "male_truth": cinema["male"][500:]}.items():
        table.to_csv(f"data/{name}.txt", sep="\t", header=False, index=False)
    (tmp_path / "m.rlr").write_text(MODEL)
    return tmp_path


def run(command, code=0):
    result = CliRunner().invoke(app, [*command.split(), "--json"], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return json.loads(result.stdout)


def test_learn_infer_and_eval(project):
    assert run("learn m.rlr -d data -o fitted.rlr --penalty both")["fitting"]["male"]["labels"] == 500
    assert run("infer fitted.rlr -d data -o out")["targets"] == {"MALE": 100}
    predicted, truth = (np.loadtxt(path)[:, 1] for path in ("out/MALE.txt", "data/male_truth.txt"))
    scores = run("eval fitted.rlr -d data")["scores"]["male"]
    assert scores["acll"] == pytest.approx(np.log(np.where(truth, predicted, 1 - predicted)).mean())


def test_learn_replaces_its_input_only_when_asked(project):
    assert "is the model itself" in run("learn m.rlr -d data -o m.rlr", 2)["errors"][0]["message"]
    assert "does not apply" in run("learn m.rlr -d data -o f.rlr --method mle", 2)["errors"][0]["message"]
    assert (project / "m.rlr").read_text() == MODEL and not (project / "f.rlr").exists()
    run("learn m.rlr -d data -o m.rlr --overwrite")
    assert "w1 = " in (project / "m.rlr").read_text()


def test_a_compiled_file_learns_and_infers_without_counting_again(project, monkeypatch):
    (project / "m.rlr").write_text(MODEL.rpartition("likes(u, m) & likes")[0])
    run("learn m.rlr -d data -o direct.rlr")
    expected = run("infer direct.rlr -d data")["values"]
    run("compile direct.rlr -d data -o m.srlc")
    monkeypatch.setattr(Session, "count", None)
    run("learn m.srlc -o stored.rlr")
    assert (project / "stored.rlr").read_text() == (project / "direct.rlr").read_text()
    assert run("infer m.srlc")["values"] == expected


def test_listed_folds_and_the_estimator_agree(project, cinema):
    users, labels = cinema["male"][["user"]][:500], cinema["male"].value[:500]
    (project / "folds.txt").write_text("".join(f"{user}\tf{user % 3}\n" for user in range(500)))
    folds = run("eval m.rlr -d data --folds folds.txt --l2 2")["scores"]["male"]["folds"]
    estimator, split = RlrClassifier("m.rlr", "data", l2=2), PredefinedSplit(np.arange(500) % 3)
    scores = cross_val_score(estimator, users, labels, cv=split, scoring="neg_log_loss")
    assert scores == pytest.approx([fold["acll"] for fold in folds])
    (project / "folds.txt").write_text("0\t1\n1\t2\n")
    assert "no fold is given for 498" in run("eval m.rlr -d data --folds folds.txt", 2)["errors"][0]["message"]


def test_grid_search_over_named_classes(cinema):
    model = srlc.parse("target job(u) in {pilot, doctor, cook}\ntrue: w0\nmale(u): w1", "rlr")
    search = GridSearchCV(
        RlrClassifier(model, {"male": cinema["male"]}), {"l2": [1, 1e6]}, scoring="neg_log_loss", cv=2
    )
    best = search.fit(cinema["job"].user.astype(float), cinema["job"].job).best_estimator_
    male = cinema["male"].query("value == 1").user.iloc[0]
    assert best.l2 == 1 and best.predict([male, male]).tolist() == ["pilot", "pilot"]
    assert (pickle.loads(pickle.dumps(best)).predict_proba(["new"]) == best.predict_proba(["new"])).all()
    assert set(best.model_.weights["w1"]) == {("pilot",), ("doctor",), ("cook",)}
