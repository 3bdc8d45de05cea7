"""Write one run of Jester as three data folders: OUT/train, OUT/tune and OUT/test."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

RUNS = 10
PAIR = ["user", "joke"]
LEAST_SIMILARITY = 0.6


def similarities(observed: pd.DataFrame) -> pd.DataFrame:
    """(cosine + 1) / 2 of two jokes, over the users who rated both, each less their own mean."""
    grid = observed.pivot(index="user", columns="joke", values="value")
    centred = grid.sub(grid.mean(axis=1), axis=0).fillna(0)
    squares = (centred**2).T @ grid.notna().astype(float)
    similarity = (centred.T @ centred / np.sqrt(squares * squares.T) + 1) / 2
    pairs = similarity.rename_axis(columns="other").stack().clip(upper=1).reset_index(name="value")
    return pairs[(pairs.joke != pairs.other) & (pairs.value >= LEAST_SIMILARITY)]


def tables(source: Path, run: int, part: str) -> dict[str, pd.DataFrame]:
    """`train` is the first half of the users and `test` the second. `tune` is every fifth user of the first half.

    `History` is all ratings of the training users who are not in `part`.
    """
    ratings = pd.read_csv(source / "ratings.tsv.gz", sep="\t", names=[*PAIR, "value"])
    seen = pd.read_csv(source / "observed.tsv.gz", sep="\t", names=[*PAIR, *range(RUNS)])[run] == 1
    trains = ratings.user <= ratings.user.median()
    own = {"train": trains, "tune": trains & (ratings.user % 5 == 0), "test": ~trains}[part]
    observed, hidden = ratings[own & seen], ratings[own & ~seen]
    history = {} if part == "train" else {"History": ratings[trains & ~own]}
    return history | {
        "JokeMean": observed.groupby("joke", as_index=False).value.mean(),
        "UserMean": observed.groupby("user", as_index=False).value.mean(),
        "Mean": pd.DataFrame({"of": ["all"], "value": [observed.value.mean()]}),
        "Similar": similarities(observed),
        "Rating_obs": observed,
        "Rating_targets": hidden[PAIR],
        "Rating_truth": hidden,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with ratings.tsv.gz and observed.tsv.gz")
    parser.add_argument("out", type=Path)
    parser.add_argument("--run", type=int, default=0, choices=range(RUNS))
    options = parser.parse_args()
    for part in ("train", "tune", "test"):
        (options.out / part).mkdir(parents=True, exist_ok=True)
        for name, table in tables(options.source, options.run, part).items():
            table.to_csv(options.out / part / f"{name}.txt", sep="\t", header=False, index=False)
