import numpy as np
import pytest
from support import Recorder, write_files

import srlc
from srlc.compiler.facts.schema import Role

# A weight for each entity can only memorise its label.
MEMORISING = "target Label(e)\ntrue: w0\nIs(e, i): w[i]\n"
USING = 'data Local = model "local.rlr"\n1: Answer(E) = Local(E) ^2\n1: Answer(E) = 0.5 ^2\n'


def random_labels(prefix="e"):
    labels = [(f"{prefix}{n}", int(coin)) for n, coin in enumerate(np.random.default_rng(0).random(100) < 0.5)]
    names = [name for name, _ in labels]
    return {"Is": [(name, name) for name in names], "Label": labels, "Answer_targets": names, "Answer_truth": labels}


def fed(folder, data):
    recorder = Recorder()
    program = srlc.load(folder / "using.psl").compile(data, monitor=recorder)
    assert "not read" not in recorder.text
    return program, program.ground.facts.table("LOCAL", Role.OBSERVED).values


@pytest.mark.parametrize("fitted", [False, True])
def test_no_prediction_has_seen_its_label(tmp_path, fitted):
    data = random_labels()
    own = {name: data[name] for name in ("Is", "Label")}
    text = srlc.parse(MEMORISING, "rlr").compile(own).learn(l2=0.01).text if fitted else MEMORISING
    program, predictions = fed(write_files(tmp_path, {"local.rlr": text, "using.psl": USING}), data)
    assert np.abs(predictions - 0.5).max() < 0.15
    assert program.evaluate()["Answer"]["auc_roc"] < 0.6


def test_a_model_fitted_elsewhere_keeps_its_weights(tmp_path):
    rlr = "target Label(e)\nIs(e, i): w = 2\n"
    data = {"Is": [("a", "a"), ("b", "a"), ("b", "b")], "Answer_targets": ["b", "a"]}
    program, _ = fed(write_files(tmp_path, {"local.rlr": rlr, "using.psl": USING}), data)
    expected = {name: (1 / (1 + np.exp(-2 * count)) + 0.5) / 2 for name, count in (("a", 1), ("b", 2))}
    assert dict(program.infer().rows("Answer")) == pytest.approx(expected, abs=1e-4)
    program.save(tmp_path / "both.srlc")
    (tmp_path / "local.rlr").unlink()
    assert dict(srlc.load(tmp_path / "both.srlc").compile().infer().rows("Answer")) == pytest.approx(expected, abs=1e-4)


def test_a_fitted_model_saved_elsewhere_still_finds_its_feed(tmp_path):
    program, before = fed(write_files(tmp_path, {"local.rlr": MEMORISING, "using.psl": USING}), random_labels())
    program.learn().save(tmp_path / "fitted" / "using.psl")
    assert fed(tmp_path / "fitted", random_labels())[1] == pytest.approx(before)


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"using.psl": USING}, "cannot read"),
        ({"using.psl": USING.replace(".rlr", ".psl")}, "not a `.rlr` model"),
        ({"using.psl": USING.replace("Local(E)", "Local(E, E)"), "local.rlr": MEMORISING}, "gives 1 argument"),
    ],
)
def test_a_bad_feed_is_blamed_on_its_line(tmp_path, files, cause):
    with pytest.raises(srlc.InputError, match=cause) as failure:
        fed(write_files(tmp_path, files), random_labels())
    assert "using.psl:1:1" in str(failure.value)
