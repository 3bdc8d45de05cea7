"""Splitting examples into folds."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray


def stratified_folds(strata: NDArray[np.integer], count: int, seed: int) -> NDArray[np.int64]:
    """Each example's fold: every stratum is shuffled and dealt out in turn, however few members it has."""
    shuffled = np.random.default_rng(seed).permutation(len(strata))
    folds = np.empty(len(strata), np.int64)
    folds[shuffled[np.argsort(strata[shuffled], kind="stable")]] = np.arange(len(strata)) % count
    return folds
