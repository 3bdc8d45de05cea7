"""A ground program whose potentials are on the workers."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NoReturn

from distributed import Future

from srlc.cluster.connection import Cluster, declare_large
from srlc.compiler.facts.store import Codes
from srlc.compiler.psl.ground import Groundings, GroundProgram, broken_rows
from srlc.compiler.psl.rules import Rule
from srlc.grammar.diagnostics import error
from srlc.runtime.consensus.rounds import ConsensusSolver
from srlc.runtime.consensus.share import Fields, Share
from srlc.runtime.field import Floats


@dataclass(frozen=True)
class Holding(Fields):
    """One share's potentials, and where they came from."""

    parts: list[Groundings]  # one for each block. Only the hard ones keep their bindings

    @property
    def loads(self) -> tuple[int, ...]:
        return tuple(map(len, self))

    def origin(self, block: int, row: int) -> tuple[int, Codes]:
        part = self.parts[block]
        return part.rule, part.bindings[:, row]

    def broken_rows(self, values: Floats, beyond: float) -> list[tuple[int, int, int]]:
        return broken_rows(self.parts, values, beyond)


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
        return ConsensusSolver(self.cluster, self.holdings, self.variable_count)

    def potentials(self, hard_only: bool = False) -> Any:
        from srlc.cluster.learning import shared_potentials

        return shared_potentials(self.cluster, self.holdings, self.variable_count, hard_only)
