"""RLR on a cluster: counts are split by example, and folds and the search's candidates are dealt out as tasks."""

from __future__ import annotations

import contextlib
import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

from srlc.cluster.connection import Cluster, TaskMonitor
from srlc.compiler.facts.rows import Places
from srlc.compiler.facts.store import Codes, Facts
from srlc.compiler.monitor import Resources
from srlc.compiler.rlr.counting import Counter, Counts, Session
from srlc.compiler.rlr.elimination import JoinTooLargeError
from srlc.compiler.rlr.formulas import Feature, FormulaSet, Target
from srlc.compiler.rlr.task import Examples, Item, Outcome, Task
from srlc.grammar.diagnostics import Diagnostic


@dataclass
class Replica:
    """What a worker needs to count for itself. Its tasks, with their partial sums, stay in the process."""

    formulas: FormulaSet
    facts: Facts
    memory: int

    @cached_property
    def tasks(self) -> dict[str, Task]:
        counter, resources = Counter(self.facts), Resources(1, memory=self.memory)
        return {target.key: Task(target, self.formulas, counter, resources) for target in self.formulas.targets}

    def __reduce__(self) -> tuple[Any, ...]:
        return Replica, (self.formulas, self.facts, self.memory)

    def run(self, key: str, work: Callable[[Task, Item], Outcome], item: Item) -> tuple[Outcome, list[Diagnostic]]:
        task, monitor = copy.copy(self.tasks[key]), TaskMonitor()
        task.resources = replace(task.resources, monitor=monitor)
        return work(task, item), monitor.diagnostics


class ClusterTask(Task):
    """Labels, examples and their counts come to this process. The joins behind them do not."""

    def __init__(self, target: Target, model: FormulaSet, counter: Counter, resources: Resources) -> None:
        super().__init__(target, model, counter, resources)
        assert resources.cluster is not None
        self._cluster: Cluster = resources.cluster
        self._replica = self._cluster.publish(Replica(model, self.facts, resources.memory))

    def each(self, work: Callable[[Task, Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        cluster, outcomes = self._cluster, []
        tasks = [
            cluster.submit(Replica.run, self._replica, self.target.key, work, item, on=number % len(cluster))
            for number, item in enumerate(items)
        ]
        for outcome, diagnostics in cluster.gather(tasks):
            outcomes.append(outcome)
            for diagnostic in diagnostics:
                self.resources.monitor.report(diagnostic)
        return outcomes

    def count(
        self, session: Session, features: Sequence[Feature], examples: Examples, visible: Places | None = None
    ) -> list[Counts]:
        if session.eliminator.statements is not None:  # the SQL is wanted, not the counts
            return super().count(session, features, examples, visible)
        found = {}
        if new := [feature for feature in dict.fromkeys(features) if feature not in examples.known]:
            count = max(min(len(self._cluster), len(examples)), 1)
            edges = [len(examples) * share // count for share in range(count + 1)]
            ranges = [(first, examples.codes[:, first:end].copy()) for first, end in pairwise(edges)]
            parts = self.each(partial(_count_range, new, visible), ranges)
            found = dict(zip(new, map(Counts.concatenate, zip(*parts, strict=True)), strict=True))
            examples.known |= {feature: counts for feature, counts in found.items() if not self.uses_labels(feature)}
        return [found.get(feature) or examples.known[feature] for feature in features]

    def count_ahead(self, features: Iterable[Feature], examples: Examples) -> None:
        new = [feature for feature in features if feature not in examples.known and not self.uses_labels(feature)]
        count = min(len(self._cluster), len(new))
        for found in self.each(partial(_count_all, examples.codes), [new[share::count] for share in range(count)]):
            examples.known |= found


def _count_range(features: list[Feature], visible: Places | None, task: Task, own: tuple[int, Codes]) -> list[Counts]:
    first, codes = own
    with task.session() as session:
        found = task.count(session, features, task.examples(codes), visible)
    return [replace(counts, examples=counts.examples + first) for counts in found]


def _count_all(codes: Codes, task: Task, features: list[Feature]) -> dict[Feature, Counts]:
    examples = task.examples(codes)
    with task.session() as session:
        for done, feature in enumerate(features):
            task.resources.monitor.progress("Counting", done / len(features))
            with contextlib.suppress(JoinTooLargeError):  # it may still fit when it is split by example
                task.count(session, [feature], examples)
    return examples.known
