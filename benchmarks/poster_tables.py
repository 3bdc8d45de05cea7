"""Print the tables of the poster "Hinge-loss Markov Random Fields" from srlc's own runs, as Markdown.

    python benchmarks/poster_tables.py DATA [--task cora] [--splits 2] [--method direct]

DATA holds the folders cora, citeseer, epinions, jester, olivetti and caltech; the READMEs in models/ give their layout.
"""

import argparse
import runpy
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import poster_baselines as baselines
from poster_baselines import Tables

import srlc
from srlc.psl.learning import METHODS

MODELS = Path(__file__).parents[1] / "models"
COLLECTIVE = "# Collective rules"  # in a best model, the comment above its last section
BEST, BASELINE = "best", "baseline"

Figures = Sequence[float]


@dataclass(frozen=True)
class Task:
    models: str  # the folder, and the stem of its files
    splits: int
    columns: tuple[str, ...]
    figures: Callable[[dict[str, float], Tables], Figures]  # from the metrics of the hidden atoms
    predicate: str
    baseline: Callable[[Tables], dict[str, float]]
    baseline_name: str
    published: dict[str, Figures]
    best_loss: str | None = None  # with none, the best model keeps its written weights
    best_learns_on: str = "train"
    digits: int = 3


def accuracies(metrics: dict[str, float], test: Tables) -> Figures:
    """The poster counts the observed papers too, and they are all right."""
    hidden, observed = len(test["Label_targets"]), len(test["Label_obs"])
    accuracy = metrics["categorical_accuracy"]
    return (accuracy * hidden + observed) / (hidden + observed), accuracy


def citations(squared: float, linear: float, discrete: float) -> Task:
    return Task(
        "citations",
        splits=20,
        columns=("Accuracy", "On hidden papers"),
        figures=accuracies,
        predicate="Label",
        baseline=baselines.label_propagation,
        baseline_name="label propagation",
        published={"HL-MRF-Q": [squared], "HL-MRF-L": [linear], "MRF": [discrete]},
    )


TASKS = {
    "cora": citations(0.818, 0.808, 0.797),
    "citeseer": citations(0.729, 0.729, 0.715),
    "epinions": Task(
        "epinions",
        splits=8,
        columns=("ROC", "P-R (+)", "P-R (-)"),
        figures=lambda metrics, _: [metrics[name] for name in ("auc_roc", "auc_pr", "negative_auc_pr")],
        predicate="Trusts",
        baseline=baselines.signed_degrees,
        baseline_name="logistic regression on log degrees",
        published={"HL-MRF-Q": [0.832, 0.979, 0.482], "HL-MRF-L": [0.757, 0.963, 0.333], "MRF": [0.725, 0.963, 0.298]},
        best_loss="log",
    ),
    "jester": Task(
        "jester",
        splits=10,
        columns=("NMSE", "NMAE"),
        figures=lambda metrics, _: [metrics["mse"], metrics["mae"]],
        predicate="Rating",
        baseline=baselines.gaussian,
        baseline_name="Gaussian over jokes",
        published={"HL-MRF-Q": [0.0738, 0.2297], "HL-MRF-L": [0.0544, 0.1875], "BPMF": [0.0501, 0.1832]},
        best_loss="absolute",
        best_learns_on="tune",
        digits=4,
    ),
}


def without_collective_rules(path: Path) -> srlc.Model:
    return srlc.parse(path.read_text(encoding="utf-8").partition(COLLECTIVE)[0], name=str(path))


def run_split(
    task: Task, source: Path, split: int, methods: Sequence[str], threads: int | None
) -> Iterator[tuple[str, Figures]]:
    """Each row's name, and its figures on one split."""
    folder = MODELS / task.models
    tables = runpy.run_path(str(folder / "prepare.py"))["tables"]
    parts = {part: tables(source, split, part) for part in {"train", "test", task.best_learns_on}}
    test = parts["test"]

    def tested(fitted: srlc.Model) -> Figures:
        return task.figures(fitted.compile(test, threads=threads).evaluate()[task.predicate], test)

    if learners := [method for method in methods if method in METHODS]:
        for name, ending in (("HL-MRF-Q", ""), ("HL-MRF-L", "-linear")):
            program = srlc.load(folder / f"{task.models}{ending}.psl").compile(parts["train"], threads=threads)
            for method in learners:
                yield f"{name}, `{method}`", tested(program.learn(method=method))
    if BASELINE in methods:
        yield f"Baseline: {task.baseline_name}", task.figures(task.baseline(test), test)
    if BEST in methods:
        path = folder / f"{task.models}-best.psl"
        for name, model in (("Best, collective rules off", without_collective_rules(path)), ("Best", srlc.load(path))):
            if task.best_loss:
                model = model.compile(parts[task.best_learns_on], threads=threads).learn(loss=task.best_loss)
            yield name, tested(model)


def table(name: str, data: Path, splits: int | None, methods: Sequence[str], threads: int | None) -> str:
    task = TASKS[name]
    count = min(splits or task.splits, task.splits)
    runs = pd.DataFrame([dict(run_split(task, data / name, split, methods, threads)) for split in range(count)])
    rows = [["Model", *task.columns], ["---"] * (1 + len(task.columns))]
    for model, figures in task.published.items():
        cells = [f"{figure:.{task.digits}f}" for figure in figures]
        rows.append([f"{model}, quoted from the poster", *cells, *[""] * (len(task.columns) - len(cells))])
    for model, column in runs.items():
        figures = np.array(column.tolist())
        cells = [f"{mean:.4f}" for mean in figures.mean(axis=0)]
        if count > 1:
            errors = figures.std(axis=0, ddof=1) / np.sqrt(count)
            cells = [f"{cell} ± {error:.4f}" for cell, error in zip(cells, errors, strict=True)]
        rows.append([model, *cells])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"## {name.title()}\n\nMean and standard error over {count} of {task.splits} splits.\n\n{lines}\n"


def main() -> None:
    tasks, methods = [*TASKS, "images"], [*METHODS, BASELINE, BEST]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--task", action="append", choices=tasks, help="may be repeated; by default all")
    parser.add_argument("--method", action="append", choices=methods, help="may be repeated; by default all")
    parser.add_argument("--splits", type=int, choices=range(1, 21), metavar="N", help="run only the first N")
    parser.add_argument("--threads", type=int)
    options = parser.parse_args()
    chosen = options.task or tasks
    if missing := [name for name in chosen if name in TASKS and not (options.data / name).is_dir()]:
        parser.error(f"{options.data} has no folder {', '.join(missing)}")
    warnings.simplefilter("ignore", srlc.SrlcWarning)  # each model leaves some of its task's tables unread
    for name in chosen:
        if name in TASKS:
            print(table(name, options.data, options.splits, options.method or methods, options.threads), flush=True)
        else:
            from poster_images import image_tables

            print(image_tables(options.data))


if __name__ == "__main__":
    main()
