"""Valid rules that are probably mistyped."""

import pytest
from support import solve

PREDICATES = {
    "City/2": {"observations": [["ann", "Oslo"], ["bob", "C"]]},
    "Left/1": {},
    "T/1": {"targets": [["ann"], ["bob"]]},
}


def warnings_for(body):
    return solve({"rules": [f"1: {body} -> T(A)", "1: !T(A)"], "predicates": PREDICATES})[1]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ("City(A, Oslo)", "for the constant, write 'Oslo'"),
        ("City(A, C) & City(a, C)", "did you mean `A`?"),
        ("City(A, C) & C != 'oslo'", "did you mean 'Oslo'?"),
        ("City(A, C) & !Left(A)", "there is no data for `Left`"),
    ],
)
def test_a_slip_is_reported(body, advice):
    assert advice in warnings_for(body)


@pytest.mark.parametrize("body", ["City(A, C)", "City(A, Town)", "City(A, C) & C != 'Rome'"])
def test_a_sound_rule_is_not(body):
    assert not warnings_for(body)
