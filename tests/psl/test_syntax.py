import os
import random
from pathlib import Path

import pytest
from oracles.programs import random_program
from support import solve

import srlc
from srlc.grammar.psl_parser import parse_rules
from srlc.grammar.source import Source

HERE = Path(__file__).parent


def printed(text):
    rules, errors = parse_rules(Source("m.psl", text).whole)
    assert not errors, "\n".join(map(str, errors))
    return list(map(str, rules))


@pytest.mark.parametrize(
    ("text", "plain"),
    [
        ("λ : LABEL(D₁, L) ∧ LINK(D₁, D₂) ⇒ LABEL(D₂, L)", "λ: LABEL(D1, L) & LINK(D1, D2) -> LABEL(D2, L)"),
        ("1: ¬A(X) ∨ B(X) ^1", "1: !A(X) | B(X)"),
        ("1e+1: B(X) || ~~C(X) << A(X) && ~~~D(X)^2", "10: A(X) & !D(X) -> B(X) | C(X) ^2"),
        (".5: B(X) <- R(X, Y) & X - Y & X ~= 'a' & X ^ Y", "0.5: R(X, Y) & X != Y & X != 'a' & X % Y -> B(X)"),
        ("1: R(X, Y) >> X != Y ^2", "1: R(X, Y) -> X != Y ^2"),
        ('1: P(7, -1, "it\'s") >= -P(X, X, X)', r"1: P('7', '-1', 'it\'s') >= -P(X, X, X)"),
        ("2 (P(X) + Q(X)) ≤ | Y | S(X, +Y)/@max(1,|Y|).", "2 * (P(X) + Q(X)) <= |Y| * S(X, +Y) / @Max[1, |Y|] ."),
        ("/* a */ 1 # b\n: // c\n\u00a0!A(X)\u200b", "1: !A(X)"),
    ],
)
def test_spellings(text, plain):
    assert printed(text) == [plain]


@pytest.mark.parametrize(
    "rules",
    [
        ["1: T(X) = 0.5", "A(X) -> T(X) ."],
        ["1: T(X) = 0.5", "-1 * T(X) <= 0 ."],
        ["1: T(X) = 0.5", "2 * T(X) <= 1 ."],
        ["1: T(X) = 0.5", "(A(X) & B(X)) -> T(X) ."],
        ["1: T(X) = 0.5", "T(X) <= A(X) ."],
        ["1: A(X) -> X != Y", "(T(X)) <= 1 ."],
        ["1: A(X) -> T(X)", "|Y| * T(+Y) <= 1 ."],
        ["1: T(X) = 0.5", "2: !T(X)", "w = 3: !A(X)", "v[X]: !B(X)"],
        ["1: T(+X) = 1 {X: A(X)}", "T(+X) <= 2 . {X: A(X)}", "!A(X) ."],
    ],
)
def test_rule_boundaries(rules):
    assert printed("\n".join(rules)) == rules


def test_rules_may_share_a_line_or_span_several():
    assert printed("1: T(X) = 0.5 A(X) -> T(X) . 2:\n!T(\nX)") == ["1: T(X) = 0.5", "A(X) -> T(X) .", "2: !T(X)"]
    assert printed("1: T(X) = 0.5\nA(X)") == ["1: T(X) = 0.5 * A(X)"]


def test_ordinary_arithmetic():
    data = {"A": [("7", 0.2)], "B": [("7", 0.1)], "T_targets": ["7"]}
    values, _ = solve("-T(7) * .5 + 2 * (A(7) + B(7)) / 3 = 0 .", data)
    assert values["T(7)"] == pytest.approx(0.4, abs=1e-4)


def test_a_named_weight_starts_at_one_and_is_shared():
    values, _ = solve("λ: T(X) = 1 ^2  w: !T(X) ^2  w = 2: T(X) = 0.5 ^2", {"T_targets": ["a"]})
    assert values["T(a)"] == pytest.approx(0.4, abs=1e-4)


def test_an_indexed_weight_takes_its_stored_values_or_its_starting_one():
    model = "w[X] = 1: T(X) = 1 ^2\nvalues w {\n  'a': 3  # strong\n  'gone': 9\n}\n1: !T(X) ^2"
    assert solve(model, {"T_targets": ["a", "b"]})[0] == pytest.approx({"T(a)": 0.75, "T(b)": 0.5}, abs=1e-4)


def test_all_errors_are_reported_at_once():
    """Run with SRLC_UPDATE_GOLDEN=1 to accept new wording."""
    with pytest.raises(srlc.InputError) as failure:
        srlc.parse((HERE / "golden" / "errors.psl").read_text(encoding="utf-8"), name="errors.psl")
    golden = HERE / "golden" / "errors.txt"
    if os.environ.get("SRLC_UPDATE_GOLDEN"):
        golden.write_text(f"{failure.value}\n", encoding="utf-8")
    assert f"{failure.value}\n" == golden.read_text(encoding="utf-8")


@pytest.mark.parametrize("seed", range(40))
def test_a_printed_model_parses_to_the_same_model(seed):
    text = "\n".join(map(str, random_program(seed)[0]))
    rules, _ = parse_rules(Source("m.psl", text).whole)
    assert rules
    assert parse_rules(Source("m.psl", random.Random(seed).choice("\n ").join(map(str, rules))).whole) == (rules, [])


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        ("1: " + "(" * 5000 + "!A(X)" + ")" * 5000, "nested more than"),
        ("1: " + " & ".join(f"A{n}(X)" for n in range(500)) + " -> B(X)", "more than 200 atoms"),
        ("T(+X) = 1 . {X: " + " & ".join(f"(A{n}(X) | B(X))" for n in range(30)) + "}", "alternatives"),
    ],
    ids=["nesting", "atoms", "filter"],
)
def test_limits_on_a_rule(text, limit):
    with pytest.raises(srlc.InputError, match=limit):
        srlc.parse(text)


@pytest.mark.parametrize(
    ("text", "hint"),
    [("data A = sql “SELECT 1”\n1: !A(X)", "straight quotes"), ("```psl\n1: !A(X)\n```", "Markdown fence")],
)
def test_text_pasted_from_a_document(text, hint):
    with pytest.raises(srlc.InputError, match=hint):
        srlc.parse(text)


def test_a_configs_rule_list_may_hold_values():
    rules = ["w[X]: T(X) = 1 ^2", "1: !T(X) ^2", "values w { 'a': 3 }"]
    values, _ = solve({"rules": rules, "predicates": {"T/1": {"targets": [["a"]]}}})
    assert values["T(a)"] == pytest.approx(0.75, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "advice"),
    [
        ("1: A(X) => B(X)", "the arrows are"),
        ("B(X) :- A(X).", "the arrows are"),
        ("1: A(X) -> B(X)²", "`^2`"),
        ("A(+X) = 1 {X: B(X)} .", "filters come last"),
        ("% prior\n1: !A(X)", "a comment starts"),
        ("1: A(X, _) -> B(X)", "occurs once"),
        ("1: A(X) -> B(X)\n2 B(X) -> C(X)", "needs a colon"),
        ("inf: A(X) -> B(X)", "a hard rule has no weight"),
    ],
)
def test_habits_from_other_languages_get_advice(text, advice):
    with pytest.raises(srlc.InputError) as failure:
        srlc.parse(text)
    assert advice in str(failure.value)
