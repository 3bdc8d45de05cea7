"""Every bundled model checks, and those of the poster's tasks learn planted structure from tiny sources."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import srlc

ROOT = Path(__file__).parents[1]
MODELS = ROOT / "models"

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")


def citations(rng):
    """Three classes, with links only inside them."""
    papers = np.arange(1, 121)
    pairs = np.argwhere(np.triu(rng.random((120, 120)) < 0.25, 1)) + 1
    return {
        "labels.tsv": [papers, papers % 3 + 1],
        "classes.tsv": [[1, 2, 3], ["a", "b", "c"]],
        "links.tsv": pairs[pairs[:, 0] % 3 == pairs[:, 1] % 3].T,
        "splits.tsv": [0 * papers, papers, np.where(papers <= 60, "train", "test"), papers % 2],
    }


def epinions(rng):
    """Two camps, which trust their own members."""
    source, target = np.nonzero((rng.random((24, 24)) < 0.5) & ~np.eye(24, dtype=bool))
    return {
        "trust.tsv": [source, target, ((source < 16) == (target < 16)).astype(int)],
        "folds.tsv": [source, target, rng.integers(8, size=len(source))],
    }


def jester(rng):
    """Each user likes the odd jokes as much as they dislike the even ones."""
    user, joke = np.indices((100, 10)).reshape(2, -1)
    rating = 0.5 + rng.uniform(-0.4, 0.4, 100)[user] * (-1) ** joke + rng.uniform(-0.05, 0.05, len(user))
    flags = [(user + joke // 2) % 5 < 3] * 10
    return {
        "ratings.tsv.gz": [user + 1, joke + 1, rating],
        "observed.tsv.gz": [user + 1, joke + 1, *np.array(flags, int)],
    }


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    root = tmp_path_factory.mktemp("sources")
    for make in (citations, epinions, jester):
        (root / make.__name__).mkdir()
        for name, columns in make(np.random.default_rng(0)).items():
            pd.DataFrame(dict(enumerate(columns))).to_csv(
                root / make.__name__ / name, sep="\t", header=False, index=False
            )
    return root


def run_script(path, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [path.name, *map(str, arguments)])
    runpy.run_path(str(path), run_name="__main__")


@pytest.mark.parametrize("path", sorted([*MODELS.glob("*/*.psl"), *MODELS.glob("*/*.rlr")]), ids=lambda path: path.name)
def test_model_checks(path):
    assert srlc.load(path).text == path.read_text(encoding="utf-8")


@pytest.mark.parametrize("ending", ["", "-linear", "-best"])
@pytest.mark.parametrize(
    ("task", "predicate", "metric", "low", "high"),
    [
        ("citations", "Label", "categorical_accuracy", 0.8, 1),  # chance is 1/3
        ("epinions", "Trusts", "auc_roc", 0.9, 1),
        ("jester", "Rating", "mse", 0, 0.04),  # the ratings' variance is 0.054
    ],
)
def test_model_learns_from_prepared_files(task, predicate, metric, low, high, ending, sources, tmp_path, monkeypatch):
    run_script(MODELS / task / "prepare.py", monkeypatch, sources / task, tmp_path)
    training = "tune" if task + ending == "jester-best" else "train"
    fitted = srlc.load(MODELS / task / f"{task}{ending}.psl").compile(tmp_path / training, threads=1).learn()
    assert low <= fitted.compile(tmp_path / "test", threads=1).evaluate()[predicate][metric] <= high


@pytest.mark.parametrize(
    ("task", "part", "predicate"),
    [
        ("citations", "test", "Label"),
        ("epinions", "test", "Trusts"),
        ("jester", "test", "Rating"),
        ("jester", "tune", "Rating"),
    ],
)
def test_hidden_values_reach_only_the_truth_table(task, part, predicate, sources, tmp_path):
    tables = runpy.run_path(str(MODELS / task / "prepare.py"))["tables"]
    before = tables(sources / task, 0, part)
    name = {"citations": "labels.tsv", "epinions": "trust.tsv", "jester": "ratings.tsv.gz"}[task]
    for path in (sources / task).iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    rows = pd.read_csv(tmp_path / name, sep="\t", header=None)
    *keys, value = rows.columns
    hidden = list(before[f"{predicate}_targets"].iloc[:, keys].itertuples(index=False, name=None))
    rows.loc[pd.MultiIndex.from_frame(rows[keys]).isin(hidden), value] = 1
    rows.to_csv(tmp_path / name, sep="\t", header=False, index=False)
    after = tables(tmp_path, 0, part)
    assert [name for name in before if not before[name].equals(after[name])] == [f"{predicate}_truth"]


def test_unreached_papers_get_the_usual_class_of_small_groups():
    """Class a is the largest, but lies in one long chain; the papers with no link are of class b."""
    known = [(paper, label, int((paper < 30) == (label == "a"))) for paper in range(1, 45) for label in "ab"]
    facts = {
        "Link": [(paper, paper + 1) for paper in range(29)] + [(50, 51)],
        "Label_obs": known,
        "Label_targets": [(paper, label) for paper in (0, 50, 51, 52) for label in "ab"],
    }
    result = srlc.load(MODELS / "citations" / "citations-best.psl").compile(facts, threads=1).infer()
    chosen = {paper: label for paper, label, value in result.rows("Label") if value > 0.5}
    assert chosen == {"0": "a", "50": "b", "51": "b", "52": "b"}


def test_poster_tables_show_what_collective_rules_add(sources, tmp_path, monkeypatch, capsys):
    (tmp_path / "cora").symlink_to(sources / "citations")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    run_script(ROOT / "benchmarks" / "poster_tables.py", monkeypatch, tmp_path, "--task", "cora", "--splits", 1)
    rows = [line.strip("| ").split(" | ") for line in capsys.readouterr().out.splitlines() if line.startswith("|")]
    hidden = {row[0]: float(row[2]) for row in rows[5:]}
    assert len(hidden) == 11
    assert min(hidden["Best"], hidden["Baseline: label propagation"]) > 0.8 > hidden["Best, collective rules off"]
