"""The poster's image-completion table, from our runs, beside the published figures and ridge regression.

    python benchmarks/poster_images.py DATA --picture completions.png

DATA holds olivetti/faces.npz and caltech/faces.npz. Each row is also written to stderr as soon as it is measured.
"""

from __future__ import annotations

import argparse
import re
import runpy
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

import srlc
from srlc.psl.learning import METHODS
from srlc.text import text_table

MODELS = Path(__file__).parents[1] / "models" / "faces"
prepare = SimpleNamespace(**runpy.run_path(str(MODELS / "prepare.py")))

SETS = ("caltech", "olivetti")
PAPER_MODELS = {"squared": "faces.psl", "linear": "faces-linear.psl"}
PARTS = (*PAPER_MODELS, "ridge", "best", "ablations")
QUOTED = {
    "HL-MRF-Q (quoted from the poster)": {"caltech": (1741, 1910), "olivetti": (927, 1226)},
    "SPN (quoted from the poster)": {"caltech": (1815, 1924), "olivetti": (942, 918)},
}
PENALTIES = (3, 10, 30, 100, 300)
SPATIAL_RULES = re.compile(r"(?ms)^(?:even|symmetric|smooth|mirror)\b.*?\^2")
PICTURED = slice(None, None, 5)  # of the test images


@dataclass
class Completions:
    """One method's answers on one data set."""

    pixels: dict[str, np.ndarray] = field(default_factory=dict)  # for each task, by image and hidden pixel
    seconds: list[float] = field(default_factory=list)  # of CPU time, for each model learned, grounding included
    converged: bool = True


class Quiet(srlc.Monitor):
    def report(self, diagnostic: srlc.Diagnostic) -> None:
        """Notes on latent targets and on the reference PSL would bury the rows."""


@dataclass(frozen=True)
class Faces:
    known: np.ndarray
    test: np.ndarray

    @classmethod
    def read(cls, folder: Path) -> Faces:
        return cls(*np.split(prepare.read_images(folder), [-prepare.TEST_IMAGES]))

    def as_in_the_paper(self) -> Faces:
        return Faces(self.known[: prepare.PAPER_IMAGES], self.test)

    @property
    def masks(self) -> dict[str, np.ndarray]:
        return {task: prepare.hidden_pixels(task, self.test.shape[-1]) for task in prepare.TASKS}

    def errors(self, done: Completions) -> list[float]:
        return [255**2 * np.mean((done.pixels[task] - self.test[:, mask]) ** 2) for task, mask in self.masks.items()]


def learn(model: srlc.Model, tables: dict[str, pd.DataFrame], done: Completions, method: str | None) -> srlc.Model:
    start = time.process_time()
    fitted = model.compile(tables, threads=1, monitor=Quiet()).learn(method=method)
    done.seconds.append(time.process_time() - start)
    return fitted


def complete(model: srlc.Model, tables: dict[str, pd.DataFrame], done: Completions, task: str) -> None:
    unscored = {name: rows for name, rows in tables.items() if name != "Bright_truth"}
    result = model.compile(unscored, threads=1, monitor=Quiet()).infer()
    done.pixels[task] = result["Bright"]["value"].to_numpy().reshape(prepare.TEST_IMAGES, -1)
    done.converged &= result.status == "optimal"


def paper_model(faces: Faces, file: str, method: str) -> Completions:
    """One set of weights, learned on random masks, serves both tasks."""
    done = Completions()
    fitted = learn(srlc.load(MODELS / file), prepare.paper_training(faces.known), done, method)
    for task, mask in faces.masks.items():
        complete(fitted, prepare.paper_tables(faces.test, mask), done, task)
    return done


def best_model(faces: Faces, spatial: bool = True, patterns: bool = True) -> Completions:
    done, text = Completions(), (MODELS / "faces-best.psl").read_text(encoding="utf-8")
    model = srlc.parse(text if spatial else SPATIAL_RULES.sub("", text))
    for task, mask in faces.masks.items():
        training, test = prepare.best_training(faces.known, mask), prepare.best_test(faces.test, mask, faces.known)
        for name in () if patterns else ("Brightens", "Darkens"):
            training[name] = test[name] = test[name].iloc[:0]
        complete(learn(model, training, done, None), test, done, task)
    return done


def ridge(faces: Faces) -> Completions:
    """From the visible pixels to the hidden ones, with the penalty chosen on folds of consecutive training images."""
    from sklearn.linear_model import RidgeCV

    done = Completions()
    for task, mask in faces.masks.items():
        regression = RidgeCV(PENALTIES, cv=prepare.FOLDS, scoring="neg_mean_squared_error")
        regression.fit(faces.known[:, ~mask], faces.known[:, mask])
        done.pixels[task] = regression.predict(faces.test[:, ~mask])
    return done


def methods(parts: Sequence[str], learners: Sequence[str]) -> Iterator[tuple[str, Callable[[Faces], Completions]]]:
    for hinges, file in PAPER_MODELS.items():
        for learner in learners if hinges in parts else ():
            yield f"paper's model, {hinges}, {learner}", partial(paper_model, file=file, method=learner)
    if "ridge" in parts:
        yield "ridge regression", ridge
        yield "ridge regression, first 100 images", lambda faces: ridge(faces.as_in_the_paper())
    if "best" in parts:
        yield "best model", best_model
        yield "best model, first 100 images", lambda faces: best_model(faces.as_in_the_paper())
    if "ablations" in parts:
        yield "best, no neighbour or mirror rules", partial(best_model, spatial=False)
        yield "best, no patterns", partial(best_model, patterns=False)
        yield "best, neither (nothing collective)", partial(best_model, spatial=False, patterns=False)


def save_picture(path: Path, sets: dict[str, Faces], results: dict[str, dict[str, Completions]]) -> None:
    """A panel for each data set and task: the true faces, and below them each method's completions."""
    from matplotlib.figure import Figure

    size = (8 * len(prepare.TASKS), (0.6 * len(results) + 1.1) * len(sets))
    figure = Figure(figsize=size, layout="constrained")
    panels = figure.subplots(len(sets), len(prepare.TASKS), squeeze=False)
    for row, (name, faces) in zip(panels, sets.items(), strict=True):
        for panel, (task, mask) in zip(row, faces.masks.items(), strict=True):
            strips = np.stack([faces.test] * (1 + len(results)))
            strips[1:, :, mask] = [by_set[name].pixels[task] for by_set in results.values()]
            panel.imshow(np.vstack([np.hstack(strip[PICTURED]) for strip in strips]), cmap="gray", vmin=0, vmax=1)
            panel.set_yticks(len(mask) * (np.arange(len(strips)) + 0.5), ["truth", *results])
            panel.set(title=f"{name.title()}, {task}", xticks=[])
    figure.savefig(path, dpi=130)


def cells(faces: Faces, done: Completions) -> list[str]:
    errors = [f"{error:.0f}{'' if done.converged else '*'}" for error in faces.errors(done)]
    return [*errors, " / ".join(f"{seconds:.0f}" for seconds in done.seconds)]


def image_tables(
    data: Path,
    names: Sequence[str] = SETS,
    parts: Sequence[str] = PARTS,
    learners: Sequence[str] = METHODS,
    picture: Path | None = None,
) -> str:
    sets = {name: Faces.read(data / name) for name in names}
    rows = [[label, *(str(cell) for name in sets for cell in (*row[name], ""))] for label, row in QUOTED.items()]
    results: dict[str, dict[str, Completions]] = {}
    for label, method in methods(parts, learners):
        results[label] = {name: method(faces) for name, faces in sets.items()}
        rows.append([label, *(cell for name, faces in sets.items() for cell in cells(faces, results[label][name]))])
        print(*rows[-1], sep="  ", file=sys.stderr, flush=True)
    if picture:
        save_picture(picture, sets, results)
    headings = [heading for name in sets for heading in (f"{name.title()} left", "bottom", "learning, s")]
    title = "Image completion: mean squared error of the hidden pixels, on a scale of 0 to 255"
    notes = "Learning is CPU time on one thread, grounding included. * Inference stopped at its iteration limit."
    return f"{title}\n\n{text_table(['', *headings], rows)}\n\n{notes}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", default=SETS, choices=SETS)
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument("--learners", nargs="+", default=METHODS, choices=METHODS, help="for the paper's model")
    parser.add_argument("--picture", type=Path, help="where to save a picture of the completions")
    options = parser.parse_args()
    for name in options.sets:
        if not (options.data / name / "faces.npz").is_file():
            parser.error(f"there is no {options.data / name / 'faces.npz'}")
    if options.picture and not options.picture.parent.is_dir():
        parser.error(f"there is no folder {options.picture.parent}")
    print(image_tables(options.data, options.sets, options.parts, options.learners, options.picture))
