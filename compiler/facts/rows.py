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


def _sorted(keys: NDArray[np.int64]) -> tuple[NDArray[np.int64], Places]:
    """Keys from 0 up, in order, and their places. Sorting words that hold both is several times faster than argsort."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        order = np.argsort(keys, stable=True)
        return keys[order], order
    words = keys << bits
    words |= np.arange(len(keys))
    words.sort()
    return words >> bits, np.bitwise_and(words, (1 << bits) - 1, out=words)


def _is_dense(span: int, count: int) -> bool:
    """Whether a table of all possible keys is cheaper than a sort."""
    return span <= 4 * count + 1024


def distinct_rows(codes: Codes) -> Codes:
    """Each row once, sorted."""
    codes = np.sort(codes) if len(codes) == 1 else codes
    keys = codes[0] if len(codes) == 1 else row_keys(codes)
    if (keys[1:] < keys[:-1]).any():
        keys, order = _sorted(keys)
        codes = codes.take(order, axis=1)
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
    both = row_keys(np.hstack([wanted, among]))
    needles, keys = np.split(both, [wanted.shape[1]])
    if _is_dense(span := int(both.max()) + 1, len(both)):
        table = np.full(span, -1)
        table[keys] = np.arange(len(keys))
        return table[needles]
    (needles, asked), (keys, order) = _sorted(needles), _sorted(keys)  # searching in order stays within the cache
    places, found = np.minimum(np.searchsorted(keys, needles), len(keys) - 1), np.empty(len(needles), np.int64)
    found[asked] = np.where(keys[places] == needles, order[places], -1)
    return found


def group_rows(codes: Codes) -> tuple[Codes, Codes]:
    """Each row once, sorted, and each row's place among those."""
    keys = row_keys(codes) if len(codes) != 1 else np.subtract(codes[0], low := codes.min(initial=0), dtype=np.int64)
    if _is_dense(span := int(keys.max(initial=-1)) + 1, len(keys)):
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
