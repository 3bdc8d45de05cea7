"""From files to a fitted model on 10 million facts and 40 formulas: srlc against pandas and scikit-learn.

    python benchmarks/rlr_scale.py FOLDER [--facts N] [--format txt|parquet] [--repeats N]

Each contender is a fresh process, with the same features and L2 penalty. `pandas` merges and groups, as most would
write it. `pandas + SciPy` is hand-tuned: it multiplies a sparse matrix instead.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

TAGS, MOVIES, LIKES_EACH, L2 = 40, 20_000, 100, 1.0


def make_data(folder: Path, facts: int, suffix: str) -> None:
    import numpy as np
    import pandas as pd
    from scipy import sparse

    random, users = np.random.default_rng(0), facts // LIKES_EACH
    pairs = np.unique(
        random.integers(users, size=facts * 21 // 20) * MOVIES + random.power(0.6, facts * 21 // 20) * MOVIES // 1
    )
    user, movie = np.divmod(random.permutation(pairs.astype(np.int64))[:facts], MOVIES)
    tagged = random.random((MOVIES, TAGS)) < random.uniform(0.02, 0.3, TAGS)
    scores = sparse.coo_array((np.ones(len(user)), (user, movie))) @ (tagged @ random.normal(0, 0.1, TAGS))
    label = (scores - scores.mean() + random.logistic(size=users) > 0).astype(int)
    tables = {"likes": {"user": user, "movie": movie}, "male": {"user": np.arange(users), "value": label}}
    tables["tag"] = dict(zip(("movie", "tag"), np.nonzero(tagged), strict=True))
    (folder / "data").mkdir(parents=True)
    for name, columns in tables.items():
        frame, path = pd.DataFrame(columns), folder / "data" / f"{name}.{suffix}"
        frame.to_parquet(path) if suffix == "parquet" else frame.to_csv(path, sep="\t", header=False, index=False)
    formulas = [f"likes(u, m) & tag(m, '{tag}'): w{tag + 1}" for tag in range(TAGS)]
    (folder / "model.rlr").write_text("\n".join(["target male(u)", "true: w0", *formulas]))


def script(folder: Path, suffix: str, tuned: bool) -> None:
    import numpy as np
    import pandas as pd
    from scipy import sparse
    from sklearn.linear_model import LogisticRegression
    from sklearn.preprocessing import StandardScaler

    def read(name: str, *columns: str) -> pd.DataFrame:
        path = folder / "data" / f"{name}.{suffix}"
        if suffix == "parquet":
            return pd.read_parquet(path)
        return pd.read_csv(path, sep="\t", names=columns, dtype="int32", engine="pyarrow")

    likes, tags, male = read("likes", "user", "movie"), read("tag", "movie", "tag"), read("male", "user", "value")
    flags = pd.crosstab(tags.movie, tags.tag).astype("int8")
    if tuned:
        matrix = sparse.coo_array((np.ones(len(likes)), (likes.user, likes.movie)))
        counts = (matrix @ flags.reindex(range(matrix.shape[1]), fill_value=0).to_numpy(float))[male.user]
    else:
        joined = likes.join(flags, on="movie", how="inner").drop(columns="movie")
        counts = joined.groupby("user").sum().reindex(male.user, fill_value=0).to_numpy(float)
    scaler = StandardScaler()
    fitted = LogisticRegression(C=1 / L2).fit(scaler.fit_transform(counts), male.value)
    (folder / "weights.json").write_text(json.dumps((fitted.coef_[0] / scaler.scale_).tolist()))


def measure(command: list[object]) -> tuple[float, float]:
    """Seconds, and peak gigabytes."""
    started = time.perf_counter()
    process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {command}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the data is made, once")
    parser.add_argument("--facts", type=int, default=10_000_000)
    parser.add_argument("--format", choices=["txt", "parquet"], default="txt")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--step", choices=["data", "plain", "tuned"], help=argparse.SUPPRESS)
    given = parser.parse_args()
    folder = given.folder / f"{given.facts}-{given.format}"
    if given.step == "data":
        return make_data(folder, given.facts, given.format)
    if given.step:
        return script(folder, given.format, given.step == "tuned")
    again = [__file__, *sys.argv[1:], "--step"]
    if not (folder / "model.rlr").exists():
        measure([*again, "data"])
    learn = ["-m", "srlc", "learn", folder / "model.rlr", "--data", folder / "data", "-qo", folder / "fitted.rlr"]
    contenders = {
        "pandas": [*again, "plain"],
        "pandas + SciPy": [*again, "tuned"],
        "srlc, penalty cross-validated": learn,
        "srlc": [*learn, "--l2", L2],
    }
    for name, command in contenders.items():
        seconds, memory = zip(*(measure(command) for _ in range(given.repeats)), strict=True)
        print(f"{name:30} {min(seconds):6.2f} s {max(memory):6.2f} GB", flush=True)

    import srlc

    ours, theirs = srlc.load(folder / "fitted.rlr").weights, json.loads((folder / "weights.json").read_text())
    print(f"largest difference in a weight: {max(abs(ours[f'w{tag + 1}'] - theirs[tag]) for tag in range(TAGS)):.1e}")
    return None


if __name__ == "__main__":
    main()
