"""One target over one set of facts: its examples, and their counts without any leak of labels."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from srlc.compiler.facts.rows import Places, find_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Facts, Table
from srlc.compiler.monitor import Resources
from srlc.compiler.rlr import labels
from srlc.compiler.rlr.counting import Counter, Counts, Session
from srlc.compiler.rlr.elimination import JoinTooLargeError
from srlc.compiler.rlr.factors import Factor, Rows, Weighted
from srlc.compiler.rlr.formulas import Feature, FormulaSet, Literal, Target
from srlc.grammar.diagnostics import InputError
from srlc.grammar.syntax import Constant
from srlc.runtime.field import Floats
from srlc.runtime.folds import stratified_folds

CROSS_FIT_PARTS = 10
THREADED_FACTS = 1_000_000
BYTES_PER_JOINED_ROW = 16

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Examples:
    """Rows of a target's arguments, and the counts that are known for them."""

    def __init__(self, codes: Codes, variables: tuple[str, ...]) -> None:
        self.codes = codes
        self.factor = Factor(Weighted.ones("examples", Rows(codes)), variables)
        self.known: dict[Feature, Counts] = {}  # of the features that mention no label of the target

    def __len__(self) -> int:
        return self.codes.shape[1]


class Task:
    def __init__(self, target: Target, model: FormulaSet, counter: Counter, resources: Resources) -> None:
        self.target, self.counter, self.resources = target, counter, resources
        self.facts: Facts = counter.facts
        self.signatures = model.signatures
        self.max_rows = resources.memory / BYTES_PER_JOINED_ROW
        self._is_large = sum(map(len, self.facts.tables.values())) > THREADED_FACTS
        self._observed = labels.read_labels(target, self.facts, Role.OBSERVED)
        self._listed = labels.listed_targets(target, self.facts)
        self.labels = self._observed
        if target.unlisted_negative:  # what is to be predicted is unknown, not negative
            unknown = self._observed.arguments if self._listed is None else self._listed.arguments
            self.labels = labels.with_negatives(self._observed, labels.without(self.candidates, unknown))
        self.labelled = self.examples(self.labels.arguments)
        counter.labels[target.key] = self._atoms(self.labels)

    def examples(self, codes: Codes) -> Examples:
        return Examples(codes, self.target.variables)

    def _atoms(self, table: Table) -> Table:
        return labels.as_atoms(self.target, self.facts, table, labels.one_hot(self.target, table))

    @cached_property
    def candidates(self) -> Codes:
        if self.target.candidates is None:
            return labels.all_combinations(self.target, self.facts, self.signatures)
        with self.session() as session, self._blaming(None):
            return session.answers(self.target.candidates, self.target.variables)

    @cached_property
    def queries(self) -> Table:
        """What `infer` predicts: the targets table or, without one, every candidate that has no listed label."""
        if self._listed is not None:
            return self._listed
        codes = labels.without(self.candidates, self._observed.arguments)
        return Table(codes, np.zeros(codes.shape[1]), self._observed.columns)

    @cached_property
    def asked(self) -> Examples:
        return self.examples(self.queries.arguments)

    @property
    def lists_queries(self) -> bool:
        """Whether what to predict is known without forming every combination of entities."""
        return self._listed is not None or self.target.candidates is not None or len(self.target.variables) == 1

    def listed_examples(self) -> list[Examples]:
        return [self.labelled, self.asked] if self.lists_queries else [self.labelled]

    def ground(self) -> list[tuple[Examples, list[Counts]]]:
        """The counts of the target's formulas."""
        features = [formula.feature for formula in self.target.formulas]
        with self.session() as session:
            return [(examples, self.count(session, features, examples)) for examples in self.listed_examples()]

    def truth(self) -> Table | None:
        if (self.target.key, Role.TRUTH) not in self.facts.tables:
            return None
        listed = labels.read_labels(self.target, self.facts, Role.TRUTH)
        return labels.with_negatives(listed, self.queries.arguments) if self.target.unlisted_negative else listed

    @contextmanager
    def session(self, statements: list[str] | None = None) -> Iterator[Session]:
        with self.counter.session(self.max_rows, statements) as session:
            yield session

    def each(self, work: Callable[[Task, Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
        """Independent jobs, which a cluster does side by side."""
        return [work(self, item) for item in items]

    def count_ahead(self, features: Iterable[Feature], examples: Examples) -> None:
        """These will be asked for one by one, so a cluster can count them side by side now."""

    def uses_labels(self, feature: Feature) -> bool:
        return self.target.key in feature.predicates

    def count(
        self, session: Session, features: Sequence[Feature], examples: Examples, visible: Places | None = None
    ) -> list[Counts]:
        """Features that mention the target see only the `visible` rows of `labels`, by default all."""
        relational = [feature for feature in features if self.uses_labels(feature)]
        found = self._cross_fit(session, relational, examples, visible) if relational else {}

        def count_one(feature: Feature) -> None:
            with self._blaming(feature):
                examples.known[feature] = session.count(feature, examples.factor)

        new = [feature for feature in features if feature not in found and feature not in examples.known]
        # The first few build the indexes that the rest share, so they go alone.
        alone = 2 if self._is_large else len(new)
        for feature in new[:alone]:
            count_one(feature)
        if new[alone:]:
            with ThreadPoolExecutor(self.resources.threads) as pool:
                list(pool.map(count_one, new[alone:]))
        return [found.get(feature) or examples.known[feature] for feature in features]

    def model_counts(
        self,
        session: Session,
        features: Sequence[Feature],
        examples: Examples,
        visible: Places | None = None,
        fitting: bool = False,
    ) -> list[Counts]:
        """What the weights multiply: `count`, made up for the labels that cross-fitting hides from a labelled example.

        Without that, the counts of new examples would be a ninth larger than those that the weights were fitted to.
        """
        found = self.count(session, features, examples, visible)
        if not any(map(self.uses_labels, features)):
            return found
        seen, parts, own = self._parts(examples, visible)
        return [
            counts.scaled(self._worth(feature, seen, parts, fitting)[own], feature.aggregator)
            if self.uses_labels(feature)
            else counts
            for feature, counts in zip(features, found, strict=True)
        ]

    def _worth(self, feature: Feature, seen: Table, parts: Places, fitting: bool) -> Floats:
        """How many groundings one stands for while each part is hidden, and last while none is.

        A fit goes by the labels of each literal's class, which also cancels the luck of a part's mix of classes. The
        class's total is the same for all examples, so it tells none apart. A prediction must not depend on its own
        label at all, and goes by the number of other labels.
        """
        worth = np.ones(CROSS_FIT_PARTS + 1)
        for power, literals in ((1, (feature.given & feature.body).literals), (-1, feature.given.literals)):
            labelled = {lit.terms[: len(self.target.variables)]: lit for lit in literals if lit.key == self.target.key}
            for literal in labelled.values():
                holds = self._holds(literal, seen) if fitting else np.ones(len(seen), bool)
                left = holds.sum() - np.bincount(parts[holds], minlength=CROSS_FIT_PARTS)
                worth[:-1] *= (max(holds.sum() - (not fitting), 1) / np.maximum(left, 1)) ** power
        return worth

    def _holds(self, literal: Literal, seen: Table) -> np.ndarray:
        """Which labels are of the class that a literal of the target asks for."""
        if not self.target.classes:
            return seen.values != literal.negated
        if isinstance(last := literal.terms[-1], Constant):
            return (np.array(self.target.classes) == last.text)[seen.values.astype(int)] != literal.negated
        return np.ones(len(seen), bool)

    def _parts(self, examples: Examples, visible: Places | None) -> tuple[Table, Places, Places]:
        """The visible labels, the part of each, and the part of each example or -1."""
        seen = self.labels if visible is None else self.labels.take(visible)
        parts = stratified_folds(np.zeros(len(seen), int), CROSS_FIT_PARTS, seed=0)
        return seen, parts, np.append(parts, -1)[find_rows(examples.codes, seen.arguments)]

    def _cross_fit(
        self, session: Session, features: list[Feature], examples: Examples, visible: Places | None
    ) -> dict[Feature, Counts]:
        """Split the visible labels into parts; an example sees none of its own part.

        Hiding only its own label would not do: within a group, the total less one's own label reveals that label.
        """
        seen, parts, own = self._parts(examples, visible)
        pieces: dict[Feature, list[Counts]] = {feature: [] for feature in features}
        for part in np.unique(own) if len(own) else [-1]:
            members = np.flatnonzero(own == part).astype(np.int32)
            restricted = session.seeing(self.target.key, self._atoms(seen.take(parts != part)))
            asking = self.examples(examples.codes[:, members]).factor
            for feature, found in pieces.items():
                with self._blaming(feature):
                    counts = restricted.count(feature, asking)
                found.append(replace(counts, examples=members[counts.examples]))
        return {feature: Counts.concatenate(found) for feature, found in pieces.items()}

    @contextmanager
    def _blaming(self, feature: Feature | None) -> Iterator[None]:
        try:
            yield
        except JoinTooLargeError as failure:
            spans = [formula.span for formula in self.target.formulas if formula.feature == feature]
            if feature and not spans:  # a candidate of the structure search, which skips it
                raise
            raise InputError(replace(failure.diagnostics[0], where=spans[0] if spans else self.target.span)) from None
