import numpy as np
import pandas as pd
import pytest
from support import Recorder

import srlc

MANY = pd.DataFrame({"id": np.arange(100_000)})


def test_a_cubic_rule_is_refused_with_its_size_and_its_join():
    model = srlc.parse("1: !T(X)\n1: P(A) & P(B) & P(C) & T(A) & T(B) -> T(C)")
    with pytest.raises(srlc.InputError) as failure:
        model.compile({"P": MANY, "T_targets": MANY}, memory="4G")
    for part in ("too large", "about 1.0e+15 potentials", "4.0 GB", "<model>:2:", "shares no variable"):
        assert part in str(failure.value)


def test_a_sum_with_too_many_terms_is_refused():
    with pytest.raises(srlc.InputError, match="about 10,000,000,000 terms of sums"):
        srlc.parse("1: T(X) >= T(+Y) / |Y|").compile({"T_targets": MANY}, memory="4G")


def test_an_endless_join_is_refused_even_if_nothing_would_survive_it():
    model = srlc.parse("1: P(A) & P(B) & P(C) & !P(A) -> T(C)")
    with pytest.raises(srlc.InputError, match=r"its join has about 1.0e\+15 rows"):
        model.compile({"P": MANY, "T_targets": MANY})


def test_a_large_join_that_is_mostly_pruned_fits_a_small_budget():
    model = srlc.parse("1: P(A) & T(B) -> T(A)")
    few = MANY[:1000]
    data = {"P": few, "T": few[2:], "T_targets": few[:2]}
    assert model.compile(data, memory="2M", monitor=Recorder()).summary()["potentials"] == 1998
    with pytest.raises(srlc.InputError, match="too large"):
        model.compile(data, memory="20K")


def test_a_budget_must_be_an_amount():
    with pytest.raises(srlc.InputError, match="not an amount of memory"):
        srlc.parse("1: !T(X)").compile({"T_targets": ["a"]}, memory="lots")


@pytest.mark.parametrize("group", [10, 100_000])
def test_only_a_program_that_falls_into_components_may_count_on_batches(group, monkeypatch):
    monkeypatch.setattr("srlc.compiler.psl.sizes._MOST_PRESOLVED", 1000)
    nodes = np.arange(100_000)
    links = pd.DataFrame({"a": nodes[:-1], "b": nodes[1:]})[nodes[1:] % group > 0]
    data = {"Link": links, "On_targets": pd.DataFrame({"a": nodes})}
    model = srlc.parse("1: Link(A, B) & On(A) -> On(B)")
    if group == 10:
        assert model.compile(data, memory="4M").summary()["potentials"] == 90_000
    else:
        with pytest.raises(srlc.InputError, match="100,000 connected potentials"):
            model.compile(data, memory="4M")
