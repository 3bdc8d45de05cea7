"""Inputs on which the reference PSL 2.4 misreads a rule, crashes or is silent. srlc does what the rule says."""

import pytest
from support import compile_model, solve

import srlc

DIFFERS = "the reference PSL gives another answer"
ONE = {"T_targets": ["a"]}


def near(value):
    return pytest.approx(value, abs=1e-4)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("T(X) = 1 - 0.5 * A(X) .", 0.7),
        ("T(X) / 2 + 0.1 = A(X) / 2 .", 0.4),
        ("T(X) - 0.5 + 0.25 = A(X) .", 0.85),
        ("T(X) / 2 * 4 = A(X) .", 0.3),
    ],
)
def test_a_coefficient_does_not_swallow_its_neighbours(rule, expected):
    values, warnings = solve(rule, {**ONE, "A": [("a", 0.6)]})
    assert values == {"T(a)": near(expected)}
    assert DIFFERS in warnings


@pytest.mark.parametrize(
    "rule", ["T(X) = 1 - (0.5 * A(X)) .", "T(X) + 0.2 + 0.1 = A(X) + 0.4 .", "T(X) = A(X) + 0.1 ."]
)
def test_arithmetic_that_both_read_alike_gets_no_warning(rule):
    assert solve(rule, {**ONE, "A": [("a", 0.6)]}) == ({"T(a)": near(0.7)}, "")


def test_a_target_with_both_signs_has_its_coefficients_added():
    values, warnings = solve("1: 2 T(X) >= T(+Y) + A(X) ^2  1: !T(X) ^2", {**ONE, "A": [("a", 0.6)]})
    assert values == {"T(a)": near(0.3)}
    assert "both signs" in warnings


@pytest.mark.parametrize(
    ("rule", "expected"), [("2 * T(X) <= 1 .", 0.5), ("-4 T(X) >= -1 .", 0.25), ("2 T(+X) <= 1 .", 0.5)]
)
def test_a_bound_on_a_lone_atom_is_kept(rule, expected):
    values, warnings = solve(f"{rule} 1: T(X) = 1 ^2", ONE)
    assert values == {"T(a)": near(expected)}
    assert DIFFERS in warnings


FILTERED = {"L_targets": [("x", "p"), ("x", "q"), ("x", "r"), ("x", "s")], "F": ["p", "q"], "G": ["q", "r"]}


def test_an_or_filter_is_one_rule_over_the_union():
    values, warnings = solve("L(X, +Y) = 1 . {Y: F(Y) | G(Y)}  1: !L(X, Y) ^2", FILTERED)
    assert list(values.values()) == near([1 / 3, 1 / 3, 1 / 3, 0])
    assert DIFFERS in warnings


def test_two_filters_on_one_variable_both_apply():
    values, warnings = solve("L(X, +Y) = 1 . {Y: F(Y)} {Y: G(Y)}  1: !L(X, Y) ^2", FILTERED)
    assert list(values.values()) == near([0, 1, 0, 0])
    assert DIFFERS in warnings


def test_coefficients_that_cancel_do_no_harm():
    rules = "K(A, B) = K(B, A) .  1: K(A, 'b') = 0.8 ^2  1: K(A, 'a') = 0.4 ^2"
    values, _ = solve(rules, {"K_targets": [("a", "a"), ("a", "b"), ("b", "a")]})
    assert values == near({"K(a, a)": 0.4, "K(a, b)": 0.6, "K(b, a)": 0.6})


@pytest.mark.parametrize(("test", "expected"), [("X == '02'", [0, 0.5]), ("!(X == '2')", [0.5, 0])])
def test_a_constant_takes_the_type_of_the_variable_it_is_compared_with(test, expected):
    values, warnings = solve(
        {
            "rules": [f"1: A(X) & {test} -> T(X) ^2", "1: !T(X) ^2"],
            "predicates": {"A/1": {"observations": [[1], [2]]}, "T/1": {"targets": [[1], [2]]}},
            "options": {"runtime.db.intids": True},
        }
    )
    assert list(values.values()) == near(expected)
    assert DIFFERS in warnings


def test_an_escaped_backslash_does_not_escape_the_next_letter():
    data = {"T_targets": ["a", "b"], "A": [("a", "c\\n"), ("b", "c\\\n")]}
    values, warnings = solve(r"1: A(X, 'c\\n') -> T(X) ^2  1: !T(X) ^2", data)
    assert values == near({"T(a)": 0.5, "T(b)": 0})
    assert DIFFERS in warnings


def test_infeasible_hard_rules_are_named_with_their_atoms():
    rules = "A(X) -> T(X) .\nT(+X) <= 1 .\nU(X) >= 0.5 ."
    program, _ = compile_model(rules, {"A": ["a", "b"], "T_targets": ["a", "b", "c"], "U_targets": ["a"]})
    result = program.infer()
    assert result.status == "infeasible"
    with pytest.raises(srlc.SolveError) as failure:
        result["T"]
    for named in ("line 1: A('a') -> T('a')", "line 1: A('b') -> T('b')", "line 2: T(+X) <= 1"):
        assert named in str(failure.value)
    assert "U(" not in str(failure.value)


@pytest.mark.parametrize(
    ("rule", "ground"), [("A(X) -> T(X) .", "A('b') -> T('b')"), ("A(X) <= T(X) .", "A('b') <= T('b')")]
)
def test_a_hard_rule_broken_by_observations_alone_is_a_warning(rule, ground):
    values, warnings = solve(rule, {**ONE, "A": ["a", "b", "c"], "T": [("b", 0.5), ("c", 1)]})
    assert values == {"T(a)": near(1)}
    assert f"in 1 grounding, such as `{ground}`" in warnings


def test_a_target_in_no_ground_rule_is_zero_and_reported():
    values, warnings = solve("1: A(X) -> T(X) ^2", {"A": ["a"], "T_targets": ["a", "b"]})
    assert values == {"T(a)": near(1), "T(b)": 0}
    assert "no rule touches 1 target, such as `T('b')`" in warnings


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("A(X) & R(X, 'z')", "no listed atom matches `R(X, 'z')`"),
        ("R(Y, X) & A(X)", "joins with"),
        ("R(X, Y) & X == Y", "no match passes `X == Y`"),
        ("A(X) & !A(X)", "every match is satisfied already"),
    ],
)
def test_a_rule_with_no_groundings_says_what_came_up_empty(body, cause):
    _, warnings = solve(f"1: {body} -> T(X)  1: A(X) & R(X, Y) -> T(X)", {**ONE, "A": ["a"], "R": [("a", "b")]})
    assert "this rule has no groundings" in warnings
    assert cause in warnings


def test_a_negative_weight_is_an_error():
    with pytest.raises(srlc.InputError, match="cannot be negative"):
        srlc.parse("-1: !T(X)")


@pytest.mark.parametrize(("up", "down", "expected"), [(3e-7, 1e-7, 0.75), (0, 0, 0)])
def test_tiny_weights_keep_their_ratio(up, down, expected):
    values, warnings = solve(f"{up}: T(X) = 1 ^2  {down}: !T(X) ^2", ONE)
    assert values == {"T(a)": near(expected)}
    assert DIFFERS in warnings


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("1: A(X) & A(X) -> T(X) ^2", 0.3),
        ("1: 2 T(X) - T(X) >= 0.5 ^2", 0.25),
        ("1: A(Order) -> T(Order) ^2", 0.3),
        (r"1: A(X) & X != 'o\'k' -> T(X) ^2", 0.3),
    ],
)
def test_valid_rules_that_crash_the_reference(rule, expected):
    values, _ = solve(f"{rule}  1: !T(X) ^2  0: A(Y) -> T(Y)", {**ONE, "A": [("a", 0.6)]})
    assert values == {"T(a)": near(expected)}


def test_every_argument_is_part_of_an_atoms_identity():
    predicate = {"types": ["UniqueStringID", "String"], "targets": [["a", "p"], ["a", "q"]]}
    values, _ = solve({"rules": ["1: T(X, 'p') = 1 ^2", "1: !T(X, Y) ^2"], "predicates": {"T": predicate}})
    assert values == near({"T(a, p)": 0.5, "T(a, q)": 0})


@pytest.mark.parametrize(("text", "cause"), [("a 0.5\nb 1\n", "tab"), ("# people\na\n", "comment")])
def test_a_line_never_silently_becomes_a_constant(tmp_path, text, cause):
    (tmp_path / "A.txt").write_text(text)
    with pytest.raises(srlc.InputError, match=cause) as failure:
        compile_model("1: A(X) -> T(X)", {**ONE, "A": tmp_path / "A.txt"})
    assert "A.txt:1" in str(failure.value)


def test_constants_are_written_as_they_came_in(tmp_path):
    constants = ["o'k", "x\\y", "007", 'say "hi"', "é"]
    program, _ = compile_model("1: !T(X)", {"T_targets": constants})
    (path,) = program.infer().write(tmp_path)
    assert [line.split("\t")[0] for line in path.read_text(encoding="utf-8").splitlines()] == constants


def test_a_sum_constraint_holds_without_any_soft_rule():
    values, _ = solve("T(+X) = 1 .", {"T_targets": ["a", "b", "c"]})
    assert sum(values.values()) == pytest.approx(1, abs=1e-5)


def test_a_duplicate_row_is_named(tmp_path):
    (tmp_path / "T.txt").write_text("a\n\nb\na\n")
    with pytest.raises(srlc.InputError, match=r"(?s)`T\('a'\)` is listed twice.*T.txt:4.*T.txt:1"):
        compile_model("1: !T(X)", {"T_targets": tmp_path / "T.txt"})


def test_a_count_over_a_closed_predicate_includes_unlisted_atoms_and_says_so():
    data = {"S": [("a", "p"), ("a", "q"), ("b", "r")], "T_targets": ["a", "b"]}
    values, warnings = solve("T(X) = S(X, +Y) / |Y| .", data)
    assert values == near({"T(a)": 2 / 3, "T(b)": 1 / 3})
    assert "also counts unlisted atoms" in warnings
    assert solve("T(X) = S(X, +Y) / |Y| . {Y: S(X, Y)}", data) == (near({"T(a)": 1, "T(b)": 1}), "")


def test_an_unlisted_closed_atom_suppresses_an_arithmetic_grounding_and_says_so():
    values, warnings = solve("T(X) <= A(X) .  1: T(X) = 1", {"A": [("a", 0.6)], "T_targets": ["a", "b"]})
    assert values == near({"T(a)": 0.6, "T(b)": 1})
    assert "says nothing about `T('b')`" in warnings


def test_a_repeated_rule_is_dropped_and_says_so():
    values, warnings = solve("1: A(X) -> T(X) ^2  9: t(X) || ~a(X) ^2  1: !T(X) ^2", {**ONE, "A": ["a"]})
    assert values == {"T(a)": near(0.5)}
    assert "is dropped" in warnings
