"""A ground program whose potentials are on the workers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import repeat
from operator import attrgetter
from typing import Any, NoReturn

from distributed import Future

from srlc.cluster.connection import Cluster, declare_large
from srlc.compiler.facts.store import Codes
from srlc.compiler.psl.ground import Groundings, GroundProgram, broken_rows
from srlc.compiler.psl.rules import Rule
from srlc.grammar.diagnostics import error
from srlc.runtime.consensus.rounds import ConsensusSolver
from srlc.runtime.consensus.share import Fields, Share
from srlc.runtime.field import Field, Floats


@dataclass(frozen=True)
class Holding:
    """One share's potentials. Only the hard ones keep their bindings."""

    whole: list[Groundings]
    split: list[Groundings]
    variable_count: int
    weight_count: int

    @property
    def fields(self) -> Fields:
        blocks = (tuple(part.block for part in parts) for parts in (self.whole, self.split))
        return Fields(*(Field(self.variable_count, self.weight_count, own) for own in blocks))

    @property
    def loads(self) -> tuple[int, ...]:
        return tuple(map(len, self.fields))

    def origin(self, block: int, row: int) -> tuple[int, Codes]:
        part = [*self.whole, *self.split][block]
        return part.rule, part.bindings[:, row]

    def broken_rows(self, values: Floats, beyond: float) -> list[tuple[int, int, int]]:
        return broken_rows([*self.whole, *self.split], values, beyond)


declare_large(Holding, Fields, Share)


class Elsewhere(tuple[Groundings, ...]):
    """In place of the groundings. Whatever would read them fails, and so neither gathers them nor finds none."""

    def _refuse(self, *_: object) -> NoReturn:
        hint = "leave out `--scheduler`, or `client`"
        raise error("this needs the whole ground program in one process, and it is spread over a cluster", hint=hint)

    __iter__ = __len__ = __getitem__ = _refuse


@dataclass(frozen=True, kw_only=True)
class ClusterGround(GroundProgram):
    """A block's number is `shares · its number within its share + share`."""

    cluster: Cluster
    holdings: Sequence[Future]
    loads: Sequence[tuple[int, int]]  # each share's potentials of whole components, and of split ones
    sizes: Counter[int]

    @cached_property
    def fields(self) -> list[Future]:
        return self.cluster.map(attrgetter("fields"), self.holdings)

    @property
    def learners(self) -> tuple[str, ...]:
        """`direct` differentiates through whole components."""
        return ("mle", "margin") if any(split for _, split in self.loads) else ("direct", "mle", "margin")

    def rule_sizes(self) -> Counter[int]:
        return self.sizes

    def origin(self, block: int, row: int) -> tuple[Rule, Codes]:
        own, share = divmod(block, len(self.holdings))
        ((rule, codes),) = self.cluster.gather([self.cluster.submit(Holding.origin, self.holdings[share], own, row)])
        return self.rule_set.rules[rule], codes

    def broken_rows(self, values: Floats, beyond: float) -> list[tuple[int, int, int]]:
        asked = self.cluster.map(Holding.broken_rows, self.holdings, repeat(values), repeat(beyond))
        found = enumerate(self.cluster.gather(asked))
        return [(len(asked) * block + share, row, count) for share, own in found for block, row, count in own]

    def solver(self, threads: int) -> Any:
        return ConsensusSolver(self.cluster, self.fields, self.variable_count)

    def potentials(self, hard_only: bool = False) -> Any:
        from srlc.cluster.learning import shared_potentials

        return shared_potentials(self.cluster, self.fields, self.variable_count, hard_only)
