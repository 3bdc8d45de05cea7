"""The search space against the poster, and searches for planted formulas."""

import numpy as np
import pytest

import srlc
from srlc.compiler.rlr.structure import Candidate, Space, conjunctions
from srlc.compiler.rlr.vocabulary import read_vocabulary

pytestmark = pytest.mark.filterwarnings("ignore::srlc.SrlcWarning")

DECLARED = """target male(u)
predicate likes(user, movie)
predicate action(movie)
predicate drama(movie)
predicate job(user, occupation)
"""


def space_of(text, data):
    task = srlc.parse(text, "rlr").compile(data).task()
    return Space(read_vocabulary(task.target, task.signatures, task.facts))


def test_the_posters_candidates(tmp_path):
    srlc.copy_example("poster", tmp_path / "p")
    space = space_of(DECLARED.replace("job(user, occupation)", "occupation(user) = job"), tmp_path / "p" / "data")
    (likes,) = space.longer_chains(space.root)
    start = {c.feature().text(): c for c in (*space.refinements(likes), *space.refinements(space.root))}
    assert set(start) == {
        "likes(u, m) & action(m)",
        "likes(u, m) & !action(m)",
        "likes(u, m) & drama(m)",
        "likes(u, m) & !drama(m)",
        "occupation(u) = homemaker",
        "occupation(u) = doctor",
    }

    def following(*useful):
        useless = {candidate for text, candidate in start.items() if text not in useful}
        return {candidate.feature().text() for candidate in conjunctions([start[text] for text in useful], useless)}

    useful = "likes(u, m) & action(m)", "likes(u, m) & drama(m)"
    assert following(*useful) == {"likes(u, m) & action(m) & drama(m)"}
    assert "likes(u, m) & action(m) & occupation(u) = doctor" in following(*useful, "occupation(u) = doctor")


def test_a_useless_sub_formula_forbids_a_candidate(cinema):
    space = space_of(DECLARED, cinema)
    (likes,) = space.longer_chains(space.root)
    action, _, drama, _ = space.refinements(likes)
    cook = space.refinements(space.root)[0]
    both = Candidate(likes, action.unary | drama.unary)
    triple = Candidate(likes, both.unary | cook.unary)
    assert triple in conjunctions([both, cook], set())
    assert triple not in conjunctions([both, cook], {Candidate(likes, action.unary | cook.unary)})


def test_equivalent_formulas_are_made_once(cinema):
    space = space_of(DECLARED, cinema)
    chains = [space.root]
    for _ in range(3):
        chains = [longer for chain in chains for longer in space.longer_chains(chain)]
    assert len(chains) == 2  # a second viewer of the same movie, or a second movie of the other viewer
    (fork,) = (chain for chain in chains if chain.symmetries)
    assert sum("cook" in candidate.feature().text() for candidate in space.refinements(fork)) == 1


def test_the_search_finds_a_conjunction_and_keeps_the_users_formulas(cinema):
    program = srlc.parse(DECLARED + "job(u) = cook: mine  # kept", "rlr").compile(cinema)
    fitted = program.learn(structure=True, aggregator="sum")
    weights = {rule["text"].partition(":")[0]: rule["weight"] for rule in fitted.summary()["rules"]}
    assert weights["likes(u, m) & action(m) & drama(m)"] == pytest.approx(1, abs=0.35)
    assert weights["job(u) = pilot"] > 0.5 and "# kept" in fitted.text and "mine" in fitted.weights
    outcomes = {step["outcome"] for step in fitted.summary()["fitting"]["male"]["search"]}
    assert {"useful", "zero weight", "same counts as another"} <= outcomes
    with pytest.warns(srlc.SrlcWarning, match="a search chose these formulas"):
        fitted.compile(cinema).evaluate(folds=2)


def test_noise_gives_no_better_than_the_baseline(cinema):
    noise = cinema["male"].assign(value=np.random.default_rng(2).integers(2, size=600))
    scores = srlc.parse(DECLARED, "rlr").compile({**cinema, "male": noise}).evaluate(folds=3, structure=True)["male"]
    assert scores["acll"] == pytest.approx(-0.695, abs=0.02)


def test_the_search_can_propose_means(cinema):
    fitted = srlc.parse(DECLARED, "rlr").compile(cinema).learn(structure=True, aggregator="mean", max_chain=1)
    assert "mean(action(m) & drama(m) | likes(u, m)): " in fitted.text
    assert fitted.compile(cinema).evaluate(training_score=True)["male"]["auc_roc"] > 0.75


def test_a_link_search_ends_on_a_wider_sample_and_stays_calibrated():
    rng = np.random.default_rng(0)
    near = rng.random((200, 200)) < 0.02
    linked = rng.random((200, 200)) < np.where(near, 0.06, 0.0005)
    data = {
        "near": np.argwhere(near).tolist(),
        "link": np.argwhere(linked).tolist(),
        "tall": list(range(100)),
        "shelf": [(a, f"s{rng.integers(3000)}") for a in range(200) if a % 2],
    }
    text = (
        "predicate link(person, person)\npredicate near(person, person)\npredicate tall(person)\n"
        "target link(a, b)\nnegatives unlisted\nshelf(a, s) & shelf(b, t): w[s, t]"
    )
    fitted = srlc.parse(text, "rlr").compile(data).learn(structure=True)
    report = fitted.summary()["fitting"]["link"]
    assert report["sampled"] - linked.sum() == pytest.approx(20_000, abs=1)
    tried = {step["formula"] for step in report["search"]}
    assert "log(near(a, p) & near(p, b) & tall(p))" in tried
    assert "log(near(a, p) & near(p, p2))" in tried and "log(near(a, p) & near(p, p2) & tall(p2))" not in tried
    predicted = fitted.compile({**data, "link": [], "link_targets": np.argwhere(near).tolist()}).infer()["link"]
    assert predicted.iloc[:, -1].mean() == pytest.approx(linked[near].mean(), rel=0.25)


def test_limits_return_a_model(cinema):
    program = srlc.parse(DECLARED, "rlr").compile(cinema)
    with pytest.warns(srlc.SrlcWarning, match="stopped at its time limit"):
        assert list(program.learn(structure=True, time_limit=0).weights) == ["w0"]
    assert "likes(u" not in program.learn(structure=True, max_chain=0).text.partition("# Found")[2]
    assert "action(m) & drama(m)" not in program.learn(structure=True, max_unary=1).text


@pytest.fixture
def project(tmp_path):
    """A BoostSRL project in which a student is advised by the professor with whom they wrote a paper."""
    (tmp_path / "background.txt").write_text(
        "setParam: nodeSize=2.\nmode: wrote(+person,-paper).\nphase(+person,#stage).\nprof(+person).\n"
        "absent(+person).\nmode: advises(+person,+person).\n"
    )
    for split in ("train", "test"):
        pairs = [(f"{split}_p{p}", f"{split}_s{s}", s % 5 == p) for p in range(5) for s in range(20)]
        facts = [f'wrote({who}, "On {s}, (I)").' for p, s, advised in pairs if advised for who in (p, s)]
        facts += [f"prof({p}).  % again\nPhase({s},early)" for p, s, _ in pairs]
        (tmp_path / split).mkdir()
        (tmp_path / split / f"{split}_facts.txt").write_text("\r\n".join(["/* people */", *facts]))
        for part, wanted in (("pos", True), ("neg", False)):
            lines = [f"advises({p},{s}).\n" for p, s, advised in pairs if advised == wanted]
            (tmp_path / split / f"{split}_{part}.txt").write_text("".join(lines))
    return tmp_path


def test_a_boostsrl_project_gives_modes_labels_and_truth(project):
    model = srlc.parse("target advises(p, s)", "rlr")
    model.compile(project / "train").save(project / "stored.srlc")
    fitted = srlc.load(project / "stored.srlc").compile().learn(structure=True)
    assert "log(wrote(p, paper) & wrote(s, paper))" in fitted.text
    for data in (project, project / "test"):
        evaluation = fitted.compile(data).evaluate()
        assert (evaluation.scores[0].count, evaluation["advises"]["auc_pr"]) == (100, 1)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("advises(a).", r"(?s)with 2 arguments.*train_neg.txt:81"),
        ("advises(a,b) :- prof(a).", r"(?s)expected one ground atom.*train_neg.txt:81"),
        ("advises(train_p0,train_s0).", "listed with two values"),
    ],
)
def test_faults_in_a_boostsrl_project(project, line, message):
    with (project / "train" / "train_neg.txt").open("a") as file:
        file.write(line)
    with pytest.raises(srlc.InputError, match=message):
        srlc.parse("target advises(p, s)", "rlr").compile(project)
