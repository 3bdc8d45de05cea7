import numpy as np
import pytest

from srlc.compiler.facts.rows import distinct_rows, find_rows


@pytest.mark.parametrize("columns", [1, 2, 3])
@pytest.mark.parametrize("spread", [1, 1000, 2**28])  # by table, by packed words, and by plain sorting
def test_row_operations_agree_with_sets(columns, spread):
    wanted, listed = (np.random.default_rng(columns).integers(-7, 7, (2, columns, 300)) * spread).astype(np.int32)
    among = distinct_rows(listed[:, :40])
    assert among.T.tolist() == sorted(map(list, set(map(tuple, listed[:, :40].T.tolist()))))
    places = {tuple(row): place for place, row in enumerate(among[:, ::-1].T.tolist())}
    assert find_rows(wanted, among[:, ::-1]).tolist() == [places.get(tuple(row), -1) for row in wanted.T.tolist()]
    assert find_rows(wanted[:, :0], among).tolist() == []
