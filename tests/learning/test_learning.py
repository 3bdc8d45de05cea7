"""Learning as a user meets it: models and configs in, fitted files out."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from support import compile_model, run_srlc, values_of, write_files

import srlc
from srlc.fingerprints import without_fingerprints
from srlc.psl.learning import METHODS

RULES = ["1: Good(X) -> T(X) ^2", "1: T(X) -> Good(X) ^2", "1: Noise(X) -> T(X) ^2", "1: T(X) -> Noise(X) ^2"]
MODEL = "\n".join(RULES)


def tables(seed=0, n=200):
    """The truth follows `Good`, and not `Noise`."""
    rng, x = np.random.default_rng(seed), np.arange(n)
    good, noise = rng.uniform(0.05, 0.95, (2, n))
    columns = {"Good": good, "Noise": noise, "T_truth": (good + rng.normal(0, 0.05, n)).clip(0, 1)}
    found = {name: pd.DataFrame({"x": x, "value": values}) for name, values in columns.items()}
    return found | {"T_targets": pd.DataFrame({"x": x})}


def as_files(data, folder):
    return {f"{folder}/{name}.txt": table.to_csv(sep="\t", header=False, index=False) for name, table in data.items()}


def learn(model, data=None, **settings):
    return compile_model(model, data)[0].learn(**settings)


def text_of(model):
    return without_fingerprints(model.text).strip()


def weights_of(model):
    return [rule["weight"] for rule in model.summary()["rules"]]


def error_of(model, data):
    return np.mean((model.compile(data).infer()["T"].value - data["T_truth"].value) ** 2)


@pytest.mark.parametrize("latent", [0, 50])
@pytest.mark.parametrize("power", ["^2", ""])
@pytest.mark.parametrize("method", METHODS)
def test_each_learner_predicts_new_data_better(method, power, latent):
    text, data = MODEL.replace("^2", power), tables()
    fitted = learn(text, data | {"T_truth": data["T_truth"][latent:]}, method=method)
    assert min(weights_of(fitted)) >= 0
    assert error_of(fitted, tables(1)) < error_of(srlc.parse(text), tables(1)) / 2
    assert fitted.summary()["learning"]["truth_used"] == 200 - latent


def test_the_default_keeps_weights_that_it_cannot_beat():
    data, text = tables(), "\n".join(RULES[:2])
    program, recorder = compile_model(text, data)
    assert text_of(program.learn()) == text
    assert "those are kept" in recorder.text


def test_a_weight_that_starts_at_zero_or_far_too_low_is_learned():
    for start in ("0", "0.0001"):
        text = "\n".join([rule.replace("1", start, 1) for rule in RULES[:2]] + RULES[2:])
        assert error_of(learn(text, tables()), tables(1)) < 0.004


def test_comments_layout_and_names_are_kept():
    text = """# Two sources.
w  =  1.0: Good(X)   -> T(X) ^2  // 1.0: not a rule
w: T(X) -> Good(X) ^2

/* noise */ v: Noise(X) -> T(X) ^2
  +1e0 : T(X) -> Noise(X) ^2
T(X) <= 1 .
"""
    fitted = learn(text, tables())
    good, _, rising, falling, _ = weights_of(fitted)
    expected = text.replace("=  1.0", f"=  {good}").replace("v:", f"v = {rising}:").replace("+1e0", str(falling))
    assert text_of(fitted) == expected.strip()
    assert good > 5 * max(rising, falling)


INDEXED = """good[G] = 1: In(X, G) & Good(X) -> T(X) ^2
good[G]: In(X, G) & T(X) -> Good(X) ^2
noise[G] = 1: In(X, G) & Noise(X) -> T(X) ^2
noise[G]: In(X, G) & T(X) -> Noise(X) ^2
"""


def grouped(groups, seed=0):
    """The sources swap their roles in the second group."""
    data, second = tables(seed), np.arange(200) % 2
    good, noise = data["Good"].value.copy(), data["Noise"].value.copy()
    data["Good"]["value"], data["Noise"]["value"] = np.where(second, noise, good), np.where(second, good, noise)
    return data | {"In": pd.DataFrame({"x": np.arange(200), "group": np.array(groups)[second]})}


def stored(model, name):
    return next(weight.learned.rows for weight in model.inference.rule_set.weights if weight.name == name)


@pytest.mark.parametrize("method", METHODS)
def test_members_of_an_indexed_weight_part_ways(method):
    fitted = learn(INDEXED, grouped(["a", "o'k"]), method=method)
    assert fitted.text.startswith(INDEXED)
    assert error_of(fitted, grouped(["a", "o'k"], 1)) < 0.01
    unseen = grouped(["y", "z"], 1)
    assert error_of(fitted, unseen) == pytest.approx(error_of(srlc.parse(INDEXED), unseen), rel=1e-3)


def test_members_without_a_signal_stay_near_their_level():
    data = tables() | {"In": pd.DataFrame({"x": np.arange(200), "group": np.arange(200) // 2})}
    fitted = learn(INDEXED, data)
    good, noise = (np.log(list(stored(fitted, name).values())) for name in ("good", "noise"))
    assert good.min() > noise.max() + 1
    assert good.std() < 0.3


def test_an_unseen_index_gets_about_the_level_of_those_seen():
    text = "\n".join([*INDEXED.splitlines()[:2], *RULES[2:]])
    fitted = learn(text, tables() | {"In": grouped(["a", "b"])["In"]})
    assert stored(fitted, "good")["a",] == pytest.approx(1, rel=0.3)
    assert max(weights_of(fitted)[2:]) < 0.2


def test_learning_again_replaces_the_block_and_keeps_members_not_seen():
    first = learn(INDEXED, grouped(["a", "b"]))
    second = learn(first.text + "# The end.\n", grouped(["b", "c"]))
    assert second.text.count("values good") == 1
    assert text_of(second).endswith("# The end.")
    assert stored(second, "good")["a",] == stored(first, "good")["a",]
    assert stored(second, "good")["b",] > stored(first, "good")["b",]


def test_the_default_does_not_depend_on_the_threads():
    model, data = srlc.parse(INDEXED), grouped(["a", "b"])
    assert model.compile(data, threads=1).learn(seed=3).text == model.compile(data, threads=2).learn(seed=3).text


def test_stored_constants_take_the_type_of_their_index():
    predicates = {"T": {"types": ["UniqueIntID"], "targets": [[7]]}}
    rules = ["w[X] = 1: T(X) >= 1 ^2", "1: !T(X) ^2"]
    program, _ = compile_model({"rules": [*rules, "values w {\n'007': 3 }"], "predicates": predicates})
    assert values_of(program.infer())["T(7)"] == pytest.approx(0.75, abs=1e-3)
    for rows, message in (("'x': 3", "`x` is not a UniqueIntID"), ("'7': 3 '07': 4", "listed twice")):
        with pytest.raises(srlc.InputError, match=message):
            compile_model({"rules": [*rules, f"values w {{\n{rows} }}"], "predicates": predicates})


@pytest.mark.parametrize(
    ("text", "without", "settings", "message"),
    [
        (MODEL, ["T_truth"], {}, "no target has a true value"),
        ("Good(X) -> T(X) .", ["Noise"], {}, "every rule is hard"),
        (MODEL, [], {"method": "mlee"}, "did you mean `mle`"),
        (MODEL, [], {"loss": "hinge"}, "unknown learning loss"),
        (MODEL, [], {"seed": -1}, "seed"),
        (MODEL, [], {"step": 1}, "does not apply"),
    ],
)
def test_bad_requests_are_refused(text, without, settings, message):
    with pytest.raises(srlc.InputError, match=message):
        learn(text, {name: table for name, table in tables().items() if name not in without}, **settings)


@pytest.mark.parametrize("method", METHODS)
def test_hard_rules_that_clash_are_an_error(method):
    with pytest.raises(srlc.SolveError, match="cannot all hold"):
        learn(MODEL + "\nT(X) <= 0.2 .\nT(X) >= 0.4 .", tables(), method=method)


def test_doubtful_truth_is_pointed_out():
    data = tables()
    program, recorder = compile_model(MODEL + "\nT(X) <= 0.9 .", data | {"T_truth": data["T_targets"][:50]})
    program.learn()
    assert "every true value is 1, and 150 targets without truth" in recorder.text
    assert "the truth breaks this hard rule in 50 groundings" in recorder.text


def config(rules=RULES, **options):
    def both(name):
        return {"learn": [f"train/{name}.txt"], "infer": [f"test/{name}.txt"]}

    predicates = {f"{name}/1": {"observations": both(name)} for name in ("Good", "Noise")}
    predicates["T/1"] = {"targets": both("T_targets"), "truth": {"learn": ["train/T_truth.txt"]}}
    return {"rules": rules, "predicates": predicates, **({"options": options} if options else {})}


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_files(tmp_path, as_files(tables(), "train") | as_files(tables(1), "test") | {"rules.psl": MODEL})


def inferred(path):
    return srlc.load(path).compile().infer()["T"].value.to_numpy()


def expected_values(**settings):
    return pytest.approx(learn(MODEL, tables(), **settings).compile(tables(1)).infer()["T"].value.to_numpy(), abs=1e-3)


def test_a_config_learns_and_then_infers(project):
    options = {"runtime.learn.method": "a.b.MaxLikelihoodMPE", "runtime.learn.output.model.path": "out/learned.psl"}
    program, recorder = compile_model(config(**options))
    assert program.infer()["T"].value.to_numpy() == expected_values(method="mle")
    assert any("closest learner, `mle`" in diagnostic.message for diagnostic in recorder.diagnostics)
    assert weights_of(srlc.load("out/learned.psl")) == weights_of(learn(MODEL, tables(), method="mle"))
    with pytest.raises(srlc.InputError, match="did you mean `GridSearch`"):
        compile_model(config(**{"runtime.learn.method": "GridSerch"}))


def test_a_phase_is_read_only_when_it_is_needed(project):
    (project / "test/Good.txt").write_text("0\tbroken\n")
    assert weights_of(learn(config())) == weights_of(learn(MODEL, tables()))


@pytest.mark.parametrize("rules", [RULES, "rules.psl"])
@pytest.mark.parametrize("options", [{}, {"runtime.learn": True}])
def test_a_fitted_config_works_from_another_folder_without_learning_again(project, rules, options):
    write_files(project, {"model.json": "# Mine.\n" + json.dumps(config(rules, **options), indent=2)})
    srlc.load("model.json").compile().learn().save("far/away/fitted.json")
    (project / "train/T_truth.txt").unlink()
    assert inferred("far/away/fitted.json") == expected_values()
    comment, rest = (project / "far/away/fitted.json").read_text().split("\n", 1)
    assert comment == "# Mine."
    assert json.loads(rest)["predicates"]["T/1"]["targets"]["infer"] == ["../../test/T_targets.txt"]
    assert (project / "rules.psl").read_text() == MODEL


@pytest.mark.parametrize("name", ["fitted.json", "fitted.psl"])
def test_a_fitted_config_knows_its_training_truth(project, name):
    learn(config()).save(name)
    with pytest.raises(srlc.InputError, match="was fitted on these labels"):
        srlc.load(name).compile("train").evaluate()


def test_a_config_stores_indexed_weights_and_leaves_relaxed_rules_hard(project):
    rules = [*RULES[2:], 'w[X]: Good(X) = T(X) ^2 # "quoted"', "T(X) <= 0.99 ."]
    fitted = learn(config(rules, **{"inference.relax": True}), method="mle")
    listed = json.loads(text_of(fitted))["rules"]
    assert listed[2:4] == rules[2:]
    assert len(re.findall(r"'\d+': ", listed[4])) == 200


def test_rules_for_inference_alone_keep_their_weights(project):
    fitted = learn(config(RULES[:2]) | {"learn": {"rules": RULES[2:]}, "infer": {"rules": ["0.125: !T(X) ^2"]}})
    assert weights_of(fitted) == [*weights_of(learn(MODEL, tables())), 0.125]


def test_a_compiled_file_holds_both_phases(project):
    compile_model(config())[0].save("both.srlc")
    for path in project.glob("t*/*.txt"):
        path.unlink()
    assert inferred("both.srlc") == expected_values()
    assert weights_of(srlc.load("both.srlc").compile().learn()) == weights_of(learn(MODEL, tables()))


def test_the_command_line_writes_a_fitted_model(project):
    done = run_srlc("learn", "rules.psl", "--data", "train", "--output", "fitted.psl", "--loss", "absolute", "--json")
    learning = json.loads(done.stdout)["learning"]
    assert (learning["method"], learning["loss"]) == ("direct", "absolute")
    assert learning["loss_after"] < learning["loss_before"]
    assert error_of(srlc.load("fitted.psl"), tables(1)) < 0.004
