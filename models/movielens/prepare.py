"""Turn your copy of MovieLens-100K into the tables that these models read.

    python prepare.py SOURCE OUT

SOURCE is GroupLens's `ml-100k` folder, or a folder of `users.tsv`, `movies.tsv` and `ratings.tsv` (or `.tsv.gz`).
"""

import sys
from pathlib import Path

import pandas as pd

YOUNG_UP_TO = 28


def read_grouplens(source: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    users = pd.read_csv(source / "u.user", sep="|", names=["user", "age", "gender", "occupation", "zip"])
    names = pd.read_csv(source / "u.genre", sep="|", header=None)[0].str.lower().str.replace("-", "_")
    columns = ["movie", "title", "released", "video", "link", *names.str.replace("'", "")]
    movies = pd.read_csv(source / "u.item", sep="|", names=columns, encoding="latin-1")
    ratings = pd.read_csv(source / "u.data", sep="\t", names=["user", "movie", "rating", "timestamp"])
    users["older"] = users.age > YOUNG_UP_TO
    movies["year"] = pd.to_numeric(movies.released.str[-4:])
    return users, movies.drop(columns=["released", "video", "link"]), ratings


def read_tables(source: Path) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    users, movies = (pd.read_csv(source / f"{name}.tsv", sep="\t") for name in ("users", "movies"))
    users["older"] = users.age_group != "young"
    return users, movies, pd.read_csv(next(source.glob("ratings.tsv*")), sep="\t")


def prepare(source: Path, out: Path) -> None:
    """Write three tables into `out/data`, and the users' folds, if the source has any, into `out/folds.txt`."""
    if not (source / "u.user").exists() and not (source / "users.tsv").exists():
        sys.exit(f"{source} holds neither u.user nor users.tsv")
    users, movies, ratings = (read_grouplens if (source / "u.user").exists() else read_tables)(source)
    users = users.assign(male=(users.gender == "M").astype(int), older=users.older.astype(int))
    (out / "data").mkdir(parents=True, exist_ok=True)
    users[["user", "male", "older", "occupation"]].to_csv(out / "data" / "users.csv", index=False)
    movies.drop(columns="title", errors="ignore").convert_dtypes().to_csv(out / "data" / "movies.csv", index=False)
    ratings[["user", "movie", "rating"]].to_csv(out / "data" / "ratings.csv", index=False)
    if "fold" in users:
        users[["user", "fold"]].to_csv(out / "folds.txt", sep="\t", header=False, index=False)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    prepare(Path(sys.argv[1]), Path(sys.argv[2]))
