"""Structure learning under the hierarchical assumption of Fatemi, Kazemi and Poole.

Fit formulas of at most one unary literal under L1, a chain length a round. Those whose weight is 0 are useless.
Conjoin the useful ones, except where a sub-formula is useless, fit again, and repeat until nothing is new.

Each round's formulas have an L1 penalty of their own, which is cross-validated, and they enter only if they lower the
held-out loss. So whenever a limit stops the search, the latest fit is the best so far.
"""

from __future__ import annotations

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from srlc.compiler.rlr.counting import Counts
from srlc.compiler.rlr.elimination import JoinTooLargeError
from srlc.compiler.rlr.formulas import Conjunction, Feature, Formula
from srlc.compiler.rlr.structure import Candidate, Chain, Space, conjunctions
from srlc.compiler.rlr.vocabulary import read_vocabulary
from srlc.grammar.diagnostics import Diagnostic, plural, warning
from srlc.rlr.training import Fit, Training

MAX_COUNTS = 50_000_000  # numbers held for the candidates of one round


@dataclass(frozen=True)
class Verdict:
    """What became of a formula in one round."""

    round: int
    feature: Feature
    outcome: str
    weight: float | None = None


class Search:
    def __init__(self, training: Training) -> None:
        self.training, self.settings, self.task = training, training.settings, training.task
        self.verdicts: list[Verdict] = []
        self.stopped: str | None = None  # the limit that ended it early
        self._space = Space(read_vocabulary(self.task.target, self.task.signatures, self.task.facts))
        self._deadline = time.monotonic() + (math.inf if self.settings.time_limit is None else self.settings.time_limit)
        self._round, self._held = 1, 0
        self._useful: dict[Candidate, Formula] = {}
        self._useless: set[Candidate] = set()
        self._groups: dict[str, str] = {}  # the penalty of each new weight
        self._tried: set[Candidate] = set()
        self._profiles: set[int] = set()  # of the counts met so far
        self._serial = itertools.count()

    def run(self) -> tuple[list[Formula], Fit]:
        """The user's formulas, then the useful ones. New weights have names that no file can hold."""
        kept = list(self.task.target.formulas)
        if not any(formula.feature == Feature() and formula.weight for formula in kept):
            kept.append(Formula(Feature(), self._name()))
        self._profiles.update(map(_profile, self.training.counts([formula.feature for formula in kept])))
        fit: Fit | None = None
        for proposed in self._rounds():
            if (new := dict(proposed)) or not fit:
                self._useful |= new
                formulas = [*kept, *self._useful.values()]
                fit = self.training.fit(formulas, fit, self._groups, self._floors(new, fit), self._in_time)
                self._judge(fit)
            self._report_round()
            self._round, self._held = self._round + 1, 0
            if self.stopped:
                message = (
                    f"the search for `{self.task.target.name}` stopped at {self.stopped}, with its best model so far"
                )
                self.task.resources.monitor.report(warning(message))
                break
        assert fit is not None
        # A small sample is enough to choose formulas by, but leaves their weights noisy.
        if not self.stopped and (wider := self.training.widened()):
            self.training, loss = wider, fit.held_out_loss
            fit = replace(wider.fit([*kept, *self._useful.values()], fit, self._groups), held_out_loss=loss)
            self._judge(fit)
            self._report_round()
        return [*kept, *self._useful.values()], fit

    def _rounds(self) -> Iterator[Iterable[tuple[Candidate, Formula]]]:
        """The new formulas of each round."""
        chains = [self._space.root]
        first = self._admit(self._space.refinements(self._space.root))
        yield itertools.chain(first, self._lengthen(chains) if self.settings.max_chain else ())
        for _ in range(1, self.settings.max_chain):
            if chains:
                yield self._lengthen(chains)
        while True:
            proposed = conjunctions(list(self._useful), self._useless)
            if not (new := [c for c in proposed if len(c.unary) <= self.settings.max_unary and c not in self._tried]):
                return
            yield self._admit(new)

    def _lengthen(self, chains: list[Chain]) -> Iterator[tuple[Candidate, Formula]]:
        """Replace `chains` by those of one more atom, and give their formulas."""
        shorter, chains[:] = list(chains), []
        for done, parent in enumerate(shorter):
            self.task.resources.monitor.progress(f"Searching, round {self._round}", done / len(shorter))
            longer = list(self._space.longer_chains(parent))
            self._count_ahead(map(Candidate, longer))
            for chain in longer:
                yield from self._admit([Candidate(chain)])
                if self.stopped:
                    return
                if self._is_mixed(Candidate(chain)):
                    chains.append(chain)
                    # Of several arguments, long descriptions of just one are many, and single out its entities.
                    if len(chain.atoms) == 1 or len(self.task.target.variables) == 1 or self._links(Candidate(chain)):
                        yield from self._admit(self._space.refinements(chain))

    def _links(self, candidate: Candidate) -> bool:
        """Whether it relates a target's several arguments. The few that do must not share a penalty with the rest."""
        own = set(self.task.target.variables)
        return len(own) > 1 and own.issubset(Conjunction(candidate.chain.atoms).variables)

    def _floors(self, new: Mapping[Candidate, Formula], fit: Fit | None) -> dict[str, float]:
        """A refinement is never cheaper than what it refines, or it would take over that formula's weight."""
        paid: dict[Chain, float] = {}
        for candidate, formula in self._useful.items():
            if fit and candidate not in new:
                strength = fit.penalties[self._groups[str(formula.weight)]].l1
                paid[candidate.chain] = max(paid.get(candidate.chain, 0.0), strength)
        floors: dict[str, float] = {}
        for candidate, formula in new.items():
            group = self._groups[str(formula.weight)]
            floors[group] = max(floors.get(group, 0.0), paid.get(candidate.chain, 0.0))
        return floors

    def _judge(self, fit: Fit) -> None:
        for candidate, formula in list(self._useful.items()):
            weight = fit.weight(str(formula.weight))
            self._record(formula.feature, "useful" if weight else "zero weight", weight)
            if not weight:
                self._useless.add(candidate)
                del self._useful[candidate]

    def _is_mixed(self, candidate: Candidate) -> bool:
        """Whether it holds for examples of several classes. If not, no refinement can separate them any better."""
        counts = self.training.examples.known.get(candidate.feature(self.settings.aggregator))
        return counts is not None and len(np.unique(self.training.classes[counts.examples])) > 1

    def _admit(self, candidates: Iterable[Candidate]) -> Iterator[tuple[Candidate, Formula]]:
        """Count those that are new, and pass on the ones that could tell examples apart in a new way."""
        candidates = list(candidates)
        self._count_ahead(candidates)
        for candidate in candidates:
            if not self._in_time():
                return
            self._tried.add(candidate)
            feature = candidate.feature(self.settings.aggregator)
            try:
                (counts,) = self.training.counts([feature])
            except JoinTooLargeError:
                self._record(feature, "too large to count")
                continue
            if not len(counts.values):
                self._record(feature, "never true")
            elif (profile := _profile(counts)) in self._profiles:
                self._record(feature, "same counts as another")
            else:
                self._profiles.add(profile)
                self._held += len(counts.values)
                name = self._name()
                self._groups[name] = f"round {self._round}{', linking formulas' * self._links(candidate)}"
                yield candidate, Formula(feature, name)

    def _count_ahead(self, candidates: Iterable[Candidate]) -> None:
        if self._in_time():
            self.task.count_ahead((c.feature(self.settings.aggregator) for c in candidates), self.training.examples)

    def _in_time(self) -> bool:
        if time.monotonic() >= self._deadline:
            self.stopped = "its time limit"
        elif self._held > min(MAX_COUNTS, self.task.max_rows / 4):
            self.stopped = "its limit on memory"
            return False
        return time.monotonic() < self._deadline

    def _name(self) -> str:
        return f"#{next(self._serial)}"

    def _record(self, feature: Feature, outcome: str, weight: float | None = None) -> None:
        self.verdicts.append(Verdict(self._round, feature, outcome, weight))

    def _report_round(self) -> None:
        verdicts = [verdict for verdict in self.verdicts if verdict.round == self._round]
        tally = ", ".join(
            f"{count:,} {outcome}" for outcome, count in Counter(v.outcome for v in verdicts).most_common()
        )
        lines = [
            f"`{self.task.target.name}`, round {self._round}: {plural(len(verdicts), 'formula')} ({tally or 'none'})"
        ]
        if self.settings.trace:
            lines += [f"  {v.feature.text()}: {v.outcome}{f' ({v.weight:.4g})' if v.weight else ''}" for v in verdicts]
        self.task.resources.monitor.report(Diagnostic("\n".join(lines), severity="note"))


def _profile(counts: Counts) -> int:
    return hash((counts.examples.tobytes(), counts.values.tobytes()))
