"""The image-completion models and their tables, on tiny synthetic faces."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner

import srlc
from srlc.cli import app

MODELS = Path(__file__).parents[1] / "models" / "faces"
prepare = SimpleNamespace(**runpy.run_path(str(MODELS / "prepare.py")))

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")


def faces(count, size=16, seed=0):
    """Symmetric images that vary in brightness and in two patterns, with a little noise."""
    rng, (rows, columns) = np.random.default_rng(seed), np.indices((size, size)) / (size - 1) - 0.5
    shapes = np.stack([np.ones((size, size)), 2 * rows, np.cos(2 * np.pi * columns)])
    varied = np.tensordot(rng.normal(0, 0.07, (count, 3)), shapes, 1)
    return (0.5 + varied + rng.normal(0, 0.01, varied.shape)).clip(0, 1)


def squared_error(model, tables):
    return model.compile(tables, threads=1).evaluate()["Bright"]["mse"]


def test_the_masks_are_the_papers():
    assert np.flatnonzero(prepare.hidden_pixels("left", 64).all(axis=0)).tolist() == list(range(32))
    assert np.flatnonzero(prepare.hidden_pixels("bottom", 64).all(axis=1)).tolist() == list(range(33, 64))


def test_the_papers_model_has_80896_weights():
    tables = prepare.paper_tables(faces(1, size=64), np.ones((64, 64), bool))
    assert len(srlc.load(MODELS / "faces.psl").compile(tables, threads=1).ground.written_weights()) == 80_896


@pytest.mark.parametrize("file", ["faces.psl", "faces-linear.psl"])
def test_the_papers_model_learns_on_random_masks_to_complete_a_half(file):
    model, test = srlc.load(MODELS / file), prepare.paper_tables(faces(10, 8, seed=1), prepare.hidden_pixels("left", 8))
    fitted = model.compile(prepare.paper_training(faces(30, 8)), threads=1).learn(method="mle")
    assert squared_error(fitted, test) < squared_error(model, test) / 2


def test_binary_digits_add_up_to_the_positive_steps():
    steps, total = np.random.default_rng(0).integers(-15, 16, (5, 9)), np.zeros((5, 9), int)
    pattern, block, place = prepare.binary_digits(steps).to_numpy().T
    np.add.at(total, (pattern, block), place)
    assert (total == steps.clip(0)).all()


@pytest.mark.parametrize("task", prepare.TASKS)
def test_hidden_test_pixels_reach_only_the_truth(task):
    known, images, hidden = faces(20), faces(4, seed=1), prepare.hidden_pixels(task, 16)
    before, after = (prepare.best_test(test, hidden, known) for test in (images, np.where(hidden, 0.0, images)))
    assert [name for name in before if not before[name].equals(after[name])] == ["Bright_truth"]


def test_a_training_image_draws_nothing_from_its_own_fold():
    known, hidden = faces(20), prepare.hidden_pixels("left", 16)
    changed = known.copy()
    changed[:4, hidden] = 0
    before, after = (prepare.best_training(images, hidden) for images in (known, changed))
    own_patterns = before["Amount_targets"].query("column0 < 4").column1
    for name, own in {"Mean": range(4), "Resembles": range(4), "Brightens": own_patterns}.items():
        old, new = (tables[name][tables[name].column0.isin(own)].to_numpy() for tables in (before, after))
        assert len(old) and np.array_equal(old, new)
    copies_each = before["Example"].column0.nunique() // len(known)
    assert before["Resembles"].query("column0 < 4").column1.min() >= 4 * copies_each


@pytest.mark.parametrize("task", prepare.TASKS)
def test_the_best_model_beats_the_mean_face(task):
    known, images, hidden = faces(40), faces(10, seed=1), prepare.hidden_pixels(task, 16)
    fitted = srlc.load(MODELS / "faces-best.psl").compile(prepare.best_training(known, hidden), threads=1).learn()
    baseline = np.mean((images - known.mean(axis=0))[:, hidden] ** 2)
    assert squared_error(fitted, prepare.best_test(images, hidden, known)) < baseline / 4


@pytest.mark.parametrize(("file", "flags"), [("faces.psl", []), ("faces-best.psl", ["--best"])])
def test_the_script_writes_folders_that_srlc_reads(tmp_path, file, flags):
    np.savez(tmp_path / "faces.npz", images=(255 * faces(60, 8)).astype(np.uint8))
    prepare.main([str(tmp_path), str(tmp_path / "data"), *flags])
    fitted = tmp_path / "fitted.psl"
    for command in (
        ["learn", MODELS / file, "--data", tmp_path / "data/train", "--output", fitted],
        ["eval", fitted, "--data", tmp_path / "data/test"],
    ):
        outcome = CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)
        assert outcome.exit_code == 0, outcome.output
    assert "mse" in outcome.output


def test_the_script_names_a_missing_source(tmp_path, capsys):
    with pytest.raises(SystemExit):
        prepare.main([str(tmp_path), str(tmp_path / "data")])
    assert "no faces.npz" in capsys.readouterr().err
