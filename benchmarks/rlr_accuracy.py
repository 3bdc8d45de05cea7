"""The RLR poster's table on MovieLens, and structure learning on BoostSRL projects, beside RDN-Boost.

    python benchmarks/rlr_accuracy.py movielens FOLDER [--rdn-python PYTHON]    FOLDER holds poster/ and full/
    python benchmarks/rlr_accuracy.py project FOLDER "advisedby(s, p)" [--rdn-python PYTHON]    FOLDER holds fold1/, ...

PYTHON is an interpreter that has srlearn; without it RDN-Boost is left out. Times run from files to test
predictions, without Python's imports for either side. `--keep DIR` saves each finished piece, and `--pieces N` stops
after N new ones, so that a long run can be split.
"""

import argparse
import importlib
import json
import runpy
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import srlc
from srlc.evaluation import binary_metrics
from srlc.rlr.learning import fit_target
from srlc.rlr.settings import Learning
from srlc.text import text_table

MODELS = Path(srlc.__file__).with_name("models") / "movielens"
TASKS = {"male": "older", "older": "male"}  # and the other attribute
PUBLISHED = {
    "Baseline": ("-0.6020 / 71.1%", "-0.6733 / 60.1%"),
    "LR": ("-0.5694 / 71.4%", "-0.5242 / 76.1%"),
    "RDN-Boost": ("-0.5947 / 70.6%", "-0.5299 / 76.5%"),
    "RLR-Base": ("-0.5368 / 73.8%", "-0.5166 / 77.1%"),
    "RLR-H": ("-0.5046 / 77.3%", "-0.5090 / 77.0%"),
}
POSTER_SEARCH = {"structure": True, "max_chain": 1, "aggregator": "sum"}  # formulas of the poster's kind
Run = dict[str, Any]  # truth, probabilities, seconds


class Pieces:
    def __init__(self, folder: Path, limit: float) -> None:
        self.folder, self.left = folder, limit
        folder.mkdir(parents=True, exist_ok=True)

    def get(self, name: str, work: Callable[[], Run]) -> Run:
        path = self.folder / f"{name}.json"
        if not path.exists():
            if self.left <= 0:
                sys.exit("More pieces are left: run the same command again.")
            self.left -= 1
            path.write_text(json.dumps(work()))
            print(f"done: {name}", file=sys.stderr)
        return json.loads(path.read_text())


def rdn_boost(python: str, project: Path, modes: Path, target: str) -> Run:
    command = [python, Path(__file__).with_name("rlr_rdn_boost.py"), project, modes, target]
    run = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {**run, "seconds": run["learn"] + run["predict"]}


def metrics(*runs: Run) -> dict[str, float]:
    return binary_metrics(*(np.concatenate([run[part] for run in runs]) for part in ("truth", "probabilities")))


def finished(truth: np.ndarray, probabilities: np.ndarray, started: float) -> Run:
    seconds = time.perf_counter() - started
    return {"truth": (truth == 1).tolist(), "probabilities": probabilities[:, 0].tolist(), "seconds": seconds}


def movielens_fold(text: str, folder: Path, target: str, fold: int, settings: dict[str, Any]) -> Run:
    started = time.perf_counter()
    task = srlc.parse(text, "rlr").compile(folder / "data").task(target)
    folds = pd.read_csv(folder / "folds.txt", sep="\t", header=None, index_col=0)[1]
    held = folds[task.labels.arguments[0]].to_numpy() == fold
    predictor = fit_target(task, Learning(**settings), np.flatnonzero(~held))
    predicted = predictor.predict(task.examples(task.labels.arguments[:, held])).probabilities
    return finished(task.labels.values[held], predicted, started)


def movielens_rdn(python: str, folder: Path, target: str, fold: int) -> Run:
    """Write the fold as a BoostSRL project, with the same evidence."""
    users, movies, ratings = (pd.read_csv(folder / "data" / f"{name}.csv") for name in ("users", "movies", "ratings"))
    held = pd.read_csv(folder / "folds.txt", sep="\t", header=None)[1] == fold
    other, genres, project = TASKS[target], ("action", "drama", "horror"), folder / f"{target}{fold}"
    for split, part in (("train", users[~held]), ("test", users[held])):
        facts = [f"rated(u{r.user},m{r.movie})." for r in ratings[ratings.user.isin(part.user)].itertuples()]
        facts += [f"{genre}(m{movie})." for genre in genres for movie in movies.movie[movies[genre] == 1]]
        facts += [f"occupation(u{r.user},{r.occupation})." for r in part.itertuples()]
        facts += [f"{other}(u{user})." for user in part.user[part[other] == 1]]
        labels = {kind: part.user[part[target] == value] for kind, value in (("pos", 1), ("neg", 0))}
        files = {"facts": facts} | {kind: [f"{target}(u{user})." for user in ids] for kind, ids in labels.items()}
        (project / split).mkdir(parents=True, exist_ok=True)
        for kind, lines in files.items():
            (project / split / f"{split}_{kind}.txt").write_text("\n".join(lines) + "\n")
    modes = ["male(+user).", "older(+user).", "occupation(+user,#job).", "rated(+user,-movie)."]
    (project / "modes.txt").write_text("\n".join([*modes, *(f"{genre}(+movie)." for genre in genres)]))
    return rdn_boost(python, project, project / "modes.txt", target)


def movielens(given: argparse.Namespace, pieces: Pieces) -> None:
    poster, full = pieces.folder / "poster", pieces.folder / "full"
    for folder in (poster, full):
        runpy.run_path(str(MODELS / "prepare.py"))["prepare"](given.folder / folder.name, folder)
    declared, hidden, best = ((MODELS / f"{name}.rlr").read_text() for name in ("movielens", "hidden", "best"))

    def written(*formulas: str) -> Callable[[str, int], Run]:
        def run(target: str, fold: int, **settings: Any) -> Run:
            below = "\n".join([f"target {target}(u)", *formulas]).replace("OTHER", TASKS[target])
            return movielens_fold(declared.replace(f"target {target}(u)", below), poster, target, fold, settings)

        return run

    def whole(text: str, folder: Path, **settings: Any) -> Callable[[str, int], Run]:
        return partial(movielens_fold, text, folder, settings=settings)

    learners = {
        "Baseline": written("true: w0"),
        "LR": written("true: w0", "OTHER(u): w1", "occupation(u, o): w2[o]"),
        "RLR-Base": whole(declared, poster, **POSTER_SEARCH),
        "RLR-Base, default search": whole(declared, poster, structure=True),
        "RLR-Base, search for means": whole(declared, poster, structure=True, aggregator="mean"),
        "RLR-H": whole(hidden, poster),
        "RLR-H, L1 on H": whole(hidden, poster, hidden_penalty="l1"),
        "RLR-H, structure learned": partial(written("hidden H(m)", "rated(u, m) & H(m): 1"), **POSTER_SEARCH),
        "best.rlr, on full": whole(best, full),
    }
    if given.rdn_python:
        learners["RDN-Boost"] = partial(movielens_rdn, given.rdn_python, poster)
    rows = []
    for name, learner in learners.items():
        rows.append([name])
        for target, published in zip(TASKS, PUBLISHED.get(name, ("", "")), strict=True):
            runs = [pieces.get(f"{name} {target} {fold}", partial(learner, target, fold)) for fold in range(1, 6)]
            scores, seconds = metrics(*runs), np.mean([run["seconds"] for run in runs])
            rows[-1] += [f"{scores['acll']:.4f} / {scores['accuracy']:.1%}", published, f"{seconds:.2f}"]
    print(text_table(["ACLL / accuracy", "gender", "published", "s a fold", "age", "published", "s a fold"], rows))


def project_fold(fold: Path, target: str) -> Run:
    started = time.perf_counter()
    program = srlc.parse(f"target {target}", "rlr").compile(fold / "train").learn(structure=True).compile(fold / "test")
    task = program.task()
    return finished(task.truth().values, program.predictor(task).predict(task.asked).probabilities, started)


def project(given: argparse.Namespace, pieces: Pieces) -> None:
    from srlc.compiler.facts.boostsrl import Project

    def boosted(fold: Path, target: str) -> Run:
        return rdn_boost(given.rdn_python, fold, Project.find(fold).mode_files[0], target.partition("(")[0])

    rows, folds = [], sorted(given.folder.glob("fold*"))
    for name, learner in {"srlc": project_fold, **({"RDN-Boost": boosted} if given.rdn_python else {})}.items():
        runs = [pieces.get(f"{name} {given.folder.name} {f.name}", partial(learner, f, given.target)) for f in folds]
        table = pd.DataFrame([{**metrics(run), "seconds": run["seconds"]} for run in runs])
        means = (f"{table[column].mean():.4f}" for column in ("auc_pr", "auc_roc", "acll", "seconds"))
        rows.append([name, *means, " ".join(f"{area:.3f}" for area in table.auc_pr)])
    print(text_table(["mean of folds", "AUC-PR", "AUC-ROC", "ACLL", "seconds", "AUC-PR by fold"], rows))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("kind", choices=["movielens", "project"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("target", nargs="?", default="advisedby(s, p)")
    parser.add_argument("--rdn-python")
    parser.add_argument("--keep", type=Path)
    parser.add_argument("--pieces", type=int, default=float("inf"))
    given = parser.parse_args()
    for module in ("srlc.rlr.program", "srlc.rlr.rewriting", "pyarrow.compute"):  # srlc would import them on first use
        importlib.import_module(module)
    threadpool_limits(1, "blas")  # as the command line does
    warnings.simplefilter("ignore", srlc.SrlcWarning)
    with tempfile.TemporaryDirectory() as scratch:
        (movielens if given.kind == "movielens" else project)(given, Pieces(given.keep or Path(scratch), given.pieces))


if __name__ == "__main__":
    main()
