"""Run RDN-Boost on one BoostSRL project, and print its test predictions and times as JSON.

    python rlr_rdn_boost.py PROJECT MODES TARGET

It needs `pip install srlearn` and Java, and not srlc. All of srlearn's settings are its defaults.
"""

import json
import sys
import time
from pathlib import Path

from srlearn import Background, Database
from srlearn.rdn import BoostedRDNClassifier


class Booster(BoostedRDNClassifier):
    def _check_initialized(self) -> None:
        """srlearn's own check fails on current scikit-learn."""


def read_split(project: Path, split: str) -> Database:
    files = {part: str(project / split / f"{split}_{part}.txt") for part in ("pos", "neg", "facts")}
    return Database.from_files(**files, lazy_load=False)


def main(project: Path, modes: Path, target: str) -> None:
    background = Background(modes=[line.removeprefix("mode:").strip() for line in modes.read_text().splitlines()])
    booster = Booster(background=background, target=target, solver="SRLBoost")
    started = time.perf_counter()
    booster.fit(read_split(project, "train"))
    learned = time.perf_counter()
    booster._run_inference(read_split(project, "test"))  # `predict_proba` cannot read the results with current NumPy
    finished = time.perf_counter()
    # A line is `atom p` or `!atom p`, where p is the probability of the true class.
    lines = (booster.file_system.files.TEST_DIR / f"results_{target}.db").read_text().splitlines()
    truth = [not line.startswith("!") for line in lines]
    right = [float(line.split()[-1]) for line in lines]
    probabilities = [p if positive else 1 - p for p, positive in zip(right, truth, strict=True)]
    times = {"learn": learned - started, "predict": finished - learned}
    print(json.dumps({"truth": truth, "probabilities": probabilities, **times}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
