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
    """Write the tables into `out/data`, and the users' folds, if the source has any, into `out/folds.txt`."""
    if not (source / "u.user").exists() and not (source / "users.tsv").exists():
        sys.exit(f"{source} holds neither u.user nor users.tsv")
    users, movies, ratings = (read_grouplens if (source / "u.user").exists() else read_tables)(source)
    flags = movies.drop(columns=["title", "year"], errors="ignore").melt("movie", var_name="genre")
    genres = flags.loc[flags.value == 1, ["movie", "genre"]]
    tables = {
        "data/male": users[["user"]].assign(value=(users.gender == "M").astype(int)),
        "data/older": users[["user"]].assign(value=users.older.astype(int)),
        "data/occupation": users[["user", "occupation"]],
        "data/rated": ratings[["user", "movie"]],
        "data/stars": ratings[["user", "movie", "rating"]],
        "data/genre": genres,
        **{f"data/{name}": genres.loc[genres.genre == name, ["movie"]] for name in ("action", "drama", "horror")},
    }
    if "year" in movies:
        tables["data/year"] = movies[["movie", "year"]].dropna().astype(int)
    if "fold" in users:
        tables["folds"] = users[["user", "fold"]]
    (out / "data").mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(out / f"{name}.txt", sep="\t", header=False, index=False)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    prepare(Path(sys.argv[1]), Path(sys.argv[2]))
