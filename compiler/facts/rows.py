"""Set operations on rows of codes. Arrays are `(columns, rows)`."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from srlc.compiler.facts.store import Codes

Places = NDArray[np.int64]


def row_keys(codes: Codes) -> NDArray[np.int64]:
    """One number a row: equal for equal rows only, and ordered as the rows are."""
    keys = np.zeros(codes.shape[1], np.int64)
    count = 1
    for column in codes if keys.size else ():
        low = int(column.min())
        width = int(column.max()) - low + 1
        if count * width >= 2**62:
            distinct, keys = np.unique(keys, return_inverse=True)
            count = len(distinct)
        keys *= width
        keys += column
        keys -= low
        count *= width
    return keys


def distinct_rows(codes: Codes) -> Codes:
    """Each row once, sorted."""
    codes = np.sort(codes) if len(codes) == 1 else codes  # many times faster than sorting places
    keys = codes[0] if len(codes) == 1 else row_keys(codes)
    if (keys[1:] < keys[:-1]).any():
        order = np.argsort(keys)
        codes, keys = codes.take(order, axis=1), keys[order]
    is_first = np.ones(len(keys), bool)
    is_first[1:] = keys[1:] != keys[:-1]
    return codes.compress(is_first, axis=1)


def first_repeat(codes: Codes) -> tuple[int, int] | None:
    """The places of the first row that repeats an earlier one, and of that earlier one."""
    ordered = np.sort(row_keys(codes))
    if (ordered[1:] != ordered[:-1]).all():
        return None
    _, first, inverse = np.unique(row_keys(codes), return_index=True, return_inverse=True)
    repeat = int(np.argmax(first[inverse] != np.arange(len(inverse))))
    return repeat, int(first[inverse[repeat]])


def find_rows(wanted: Codes, among: Codes) -> Places:
    """For each row of `wanted`, its place in `among`, or -1."""
    if among.shape[1] == 0:
        return np.full(wanted.shape[1], -1)
    needles, keys = np.split(row_keys(np.hstack([wanted, among])), [wanted.shape[1]])
    order = np.argsort(keys)
    places = order[np.minimum(np.searchsorted(keys[order], needles), len(keys) - 1)]
    return np.where(keys[places] == needles, places, -1)


def group_rows(codes: Codes) -> tuple[Codes, Codes]:
    """Each row once, sorted, and each row's place among those."""
    keys = row_keys(codes) if len(codes) != 1 else np.subtract(codes[0], low := codes.min(initial=0), dtype=np.int64)
    if (span := int(keys.max(initial=-1)) + 1) <= 4 * len(keys) + 1024:  # a table of all keys is cheaper than a sort
        present = np.zeros(span, bool)
        present[keys] = True
        inverse, count = (np.cumsum(present, dtype=np.int32) - 1).take(keys), int(present.sum())
        if len(codes) == 1:
            return (np.flatnonzero(present) + low).astype(np.int32)[None], inverse
    else:
        unique, places = np.unique(keys, return_inverse=True)
        inverse, count = places.astype(np.int32), len(unique)
    distinct = np.empty((len(codes), count), np.int32)
    for column, source in zip(distinct, codes, strict=True):
        column[inverse] = source
    return distinct, inverse
