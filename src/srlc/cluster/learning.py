"""The learners' view of a ground program that is on the workers. Apart, since importing it loads Numba."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import repeat

from distributed import Future

from srlc.cluster.connection import Cluster, declare_large
from srlc.runtime.consensus.learning import Held, SharedPotentials, SmoothShare
from srlc.runtime.consensus.share import Fields

declare_large(Held, SmoothShare)


def shared_potentials(cluster: Cluster, fields: Sequence[Future], variables: int, hard_only: bool) -> SharedPotentials:
    return SharedPotentials(cluster, cluster.map(_hold, fields, repeat(hard_only)), variables)


def _hold(fields: Fields, hard_only: bool) -> Held:
    """Here, so that each worker imports this module and learns the sizes."""
    return Held.of(fields, hard_only)
