"""Write one run of Cora or Citeseer as two data folders, OUT/train and OUT/test."""

import argparse
from pathlib import Path

import pandas as pd


def read(path: Path, *columns: str) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t", names=columns)


def tables(source: Path, run: int, half: str) -> dict[str, pd.DataFrame]:
    """The graph of one half of the papers, without the links that leave it."""
    splits = read(source / "splits.tsv", "run", "paper", "half", "observed")
    papers = splits[(splits.run == run) & (splits.half == half)].merge(read(source / "labels.tsv", "paper", "actual"))
    links = read(source / "links.tsv", "cited", "citing")
    labels = papers.merge(read(source / "classes.tsv", "label", "name"), how="cross")
    labels["value"] = (labels.label == labels.actual).astype(int)
    observed, hidden = (labels.loc[labels.observed == flag, ["paper", "label", "value"]] for flag in (1, 0))
    return {
        "Link": links[links.cited.isin(papers.paper) & links.citing.isin(papers.paper)],
        "Label_obs": observed,
        "Label_targets": hidden[["paper", "label"]],
        "Label_truth": hidden,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="the folder with labels.tsv, links.tsv, classes.tsv and splits.tsv")
    parser.add_argument("out", type=Path)
    parser.add_argument("--run", type=int, default=0, choices=range(20), metavar="0..19")
    options = parser.parse_args()
    for half in ("train", "test"):
        (options.out / half).mkdir(parents=True, exist_ok=True)
        for name, table in tables(options.source, options.run, half).items():
            table.to_csv(options.out / half / f"{name}.txt", sep="\t", header=False, index=False)
