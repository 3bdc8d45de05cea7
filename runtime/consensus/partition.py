"""Deciding where potentials go: small components whole, and large ones in even parts."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from srlc.runtime.admm.batches import find_components
from srlc.runtime.field import Block, Field, Indices, Kind

SPLIT = -1  # the owner of a component that no one share holds
SLACK = 1.1  # a share may pass the mean by this factor before potentials move for balance alone
_PLACED_SINGLY = 8  # for each share: this many of the largest components
_NARROW = 8  # up to this many slots, NumPy is faster column by column


def leads(block: Block) -> Indices:
    """One variable of each potential."""
    if block.variables.shape[1] > _NARROW:
        return block.variables.max(axis=1)
    return functools.reduce(np.maximum, block.variables.T)


def linked(variable_count: int, links: Iterable[tuple[Indices, Indices]]) -> Indices:
    """A label for each variable, from 0 up, that it shares with those that a chain of links joins it to."""
    pairs = (np.column_stack(ends) for ends in links)
    blocks = tuple(Block(Kind.LINEAR, own, np.ones((1, 2)), np.zeros(len(own)), np.zeros(1, np.int32)) for own in pairs)
    roots = find_components(Field(variable_count, 1, blocks))[0]
    return (np.cumsum(roots == np.arange(variable_count), dtype=np.int32) - 1)[roots]


@dataclass(frozen=True)
class Census:
    """What some potentials make of the variables that they name."""

    variables: Indices
    roots: Indices  # for each, the one variable that stands for its component
    counts: np.ndarray  # over a component, they add up to its potentials

    @classmethod
    def of(cls, field: Field) -> Census:
        variables = np.flatnonzero(field.touched()).astype(np.int32)
        roots, counts = find_components(field)
        return cls(variables, roots[variables], counts[variables])


def roots_of(labels: Indices) -> Indices:
    """For each variable, the one that stands for all with its label."""
    roots = np.empty(len(labels), np.int32)
    roots[labels] = np.arange(len(labels))
    return roots[labels]


@dataclass(frozen=True)
class Route:
    """Where the potentials of one census go."""

    variables: Indices
    owners: Indices  # for each variable, the share that holds its component, or SPLIT
    quotas: NDArray[np.int64]  # how many of the potentials of split components each share takes

    @property
    def receivers(self) -> NDArray[np.bool_]:
        """The shares that may get something."""
        return (self.quotas > 0) | np.isin(np.arange(len(self.quotas)), self.owners)

    def moves(self, field: Field) -> Iterator[list[tuple[int, bool, slice | NDArray[np.intp]]]]:
        """For each block: a share, whether the component is split, and the rows that go there."""
        owners = np.zeros(field.variable_count, np.int32)
        owners[self.variables] = self.owners
        ends = np.cumsum(self.quotas) / max(self.quotas.sum(), 1)
        only = np.unique(self.owners)
        for block in field.blocks:
            places = owners[leads(block)] if len(only) > 1 else np.broadcast_to(only, len(block))
            rows = np.flatnonzero(places == SPLIT)
            # Each block is cut in the same proportions, since rules list their potentials in a like order.
            parts = np.split(rows, (ends[:-1] * len(rows)).round().astype(int))
            moves = [(share, True, part) for share, part in enumerate(parts)]
            moves += [(int(share), False, np.flatnonzero(places == share)) for share in only[only != SPLIT]]
            yield [(to, split, slice(None) if len(own) == len(block) else own) for to, split, own in moves if len(own)]


def components_of(censuses: Sequence[Census], variable_count: int) -> Indices:
    return linked(variable_count, ((census.variables, census.roots) for census in censuses))


def plan_routes(censuses: Sequence[Census], components: Indices, split_above: int) -> list[Route]:
    """A share for each census. A component is split if it overfills a share and has over `split_above` potentials."""
    count, labels = len(censuses), [components[census.variables] for census in censuses]
    sizes = np.zeros(components.max(initial=0) + 1)
    for census, own in zip(censuses, labels, strict=True):
        sizes += np.bincount(own, census.counts, len(sizes))
    is_split = sizes > max(SLACK * sizes.sum() / count, split_above)
    held = np.array([census.counts[is_split[own]].sum() for census, own in zip(censuses, labels, strict=True)])
    quotas = _evened(held)
    owners = np.where(is_split, SPLIT, _packed(sizes * ~is_split, quotas.sum(axis=0).astype(float)))
    return [Route(c.variables, owners[own], row) for c, own, row in zip(censuses, labels, quotas, strict=True)]


def _evened(held: NDArray[np.int64]) -> NDArray[np.int64]:
    """[from, to]: the fewest moves that make `held` even, unless it nearly is."""
    if held.max() <= SLACK * held.mean():
        return np.diag(held)
    kept = np.minimum(held, -(-held.sum() // len(held)))
    surplus, room = held - kept, kept.max() - kept
    ends = np.minimum.outer(surplus.cumsum(), room.cumsum())
    starts = np.maximum.outer(surplus.cumsum() - surplus, room.cumsum() - room)
    return np.diag(kept) + (ends - starts).clip(0)


def _packed(sizes: NDArray[np.float64], loads: NDArray[np.float64]) -> Indices:
    """A share for each size: the large go one by one to the emptiest, and the rest fill up in runs."""
    mean, loads = (sizes.sum() + loads.sum()) / len(loads), loads.copy()
    large = np.flatnonzero(sizes > mean / _PLACED_SINGLY)
    owners, small = np.zeros(len(sizes), np.int32), sizes.copy()
    small[large] = 0
    chosen = {}
    for component in large[np.argsort(-sizes[large], kind="stable")]:
        chosen[component] = np.argmin(loads)
        loads[chosen[component]] += sizes[component]
    room = (mean - loads).clip(0)
    owners[:] = np.searchsorted(room.cumsum()[:-1] * small.sum() / (room.sum() or 1), small.cumsum() - small / 2)
    owners[list(chosen)] = list(chosen.values())
    return owners
