"""The MovieLens project, on made-up data in GroupLens's layout."""

import runpy

import numpy as np

import srlc


def test_every_model_runs_on_the_prepared_grouplens_folder(tmp_path):
    rng, genres = np.random.default_rng(0), ["unknown", "Action", "Children's", "Drama", "Horror", "Sci-Fi"]
    files = {
        "u.genre": [f"{genre}|{number}" for number, genre in enumerate(genres)] + [""],
        "u.user": [f"{user}|{20 + user}|{'MF'[user % 2]}|{'ab'[user % 3 > 0]}|T8H1N" for user in range(1, 21)],
        "u.item": [
            f"{movie}|Misérables {movie}|{'01-Jan-1995' * (movie > 1)}||link|"
            + "|".join(map(str, rng.integers(2, size=6)))
            for movie in range(1, 9)
        ],
        "u.data": [f"{u}\t{m}\t{rng.integers(1, 6)}\t0" for u in range(1, 21) for m in range(1, 9) if (u + m) % 3],
    }
    for name, lines in files.items():
        (tmp_path / name).write_text("\n".join(lines) + "\n", encoding="latin-1")
    project = tmp_path / "project"
    srlc.copy_example("movielens", project)
    runpy.run_path(str(project / "prepare.py"))["prepare"](tmp_path, project)
    for name in ("movielens", "hidden", "best"):
        program = srlc.load(project / f"{name}.rlr").compile(project / "data")
        assert [task.labels.values.sum() for task in program.tasks.values()] == [10, 12]
    assert ("sci_fi",) in program.learn(l2=1, hidden_strength=1).weights["g4"]
