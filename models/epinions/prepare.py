"""Write one fold of Epinions as two data folders, OUT/train and OUT/test."""

import argparse
from pathlib import Path

import pandas as pd

FOLDS = 8
LINK = ["source", "target"]


def tables(source: Path, fold: int, part: str) -> dict[str, pd.DataFrame]:
    """Testing hides the signs of `fold`. Training leaves its links out, and hides the signs of the fold before."""
    signs = pd.read_csv(source / "trust.tsv", sep="\t", names=[*LINK, "value"])
    links = signs.merge(pd.read_csv(source / "folds.tsv", sep="\t", names=[*LINK, "fold"]))
    if part == "train":
        links, fold = links[links.fold != fold], (fold - 1) % FOLDS
    observed, hidden = (links.loc[rows, [*LINK, "value"]] for rows in (links.fold != fold, links.fold == fold))
    return {
        "Knows": links[LINK],
        "Mean": pd.DataFrame({"of": ["all"], "value": [observed.value.mean()]}),
        "Trusts_obs": observed,
        "Trusts_targets": hidden[LINK],
        "Trusts_truth": hidden,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with trust.tsv and folds.tsv")
    parser.add_argument("out", type=Path)
    parser.add_argument("--fold", type=int, default=0, choices=range(FOLDS))
    options = parser.parse_args()
    for part in ("train", "test"):
        (options.out / part).mkdir(parents=True, exist_ok=True)
        for name, table in tables(options.source, options.fold, part).items():
            table.to_csv(options.out / part / f"{name}.txt", sep="\t", header=False, index=False)
