"""Indexed weights: between a model's `values` blocks and arrays over coded indexes."""

from __future__ import annotations

import numpy as np

from srlc.compiler.facts.rows import find_rows
from srlc.compiler.facts.store import Codes, Constants
from srlc.grammar.declarations import Values
from srlc.runtime.field import Floats

Rows = dict[tuple[str, ...], float]


def look_up_values(values: Values | None, keys: Codes, constants: Constants, unseen: float) -> Floats:
    """The stored number for each column of `keys`, or `unseen`."""
    if values is None or not values.rows:
        return np.full(keys.shape[1], unseen)
    stored = np.array([list(map(constants.code, texts)) for texts in zip(*values.rows, strict=True)], np.int32)
    return np.array([*values.rows.values(), unseen])[find_rows(keys, stored)]


def value_rows(keys: Codes, numbers: Floats, constants: Constants) -> Rows:
    """The rows of a `values` block, for `values_text`."""
    return dict(zip(zip(*map(constants.decode, keys), strict=True), numbers.tolist(), strict=True))
