"""Counts in the user's terms: the feature table, the SQL that gives it, and atoms that match nothing."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from srlc.compiler.facts.rows import find_rows, group_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Facts, Table
from srlc.compiler.facts.writing import to_frame
from srlc.compiler.rlr.formulas import FormulaSet
from srlc.compiler.rlr.task import Task
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, warning
from srlc.grammar.syntax import Constant

if TYPE_CHECKING:
    import pandas as pd

_MAX_SUGGESTED_FROM = 1000


@dataclass(frozen=True, eq=False)
class FeatureTable:
    task: Task
    examples: Table  # each value is a label, or NaN
    blocks: list[tuple[list[str], Any]]  # for each formula, column names and a sparse matrix

    @classmethod
    def of(cls, task: Task) -> FeatureTable:
        """The labelled examples, then those to predict. A formula with an index has a column for each value of it."""
        codes = np.hstack([examples.codes for examples in task.listed_examples()])
        codes = codes[:, (find_rows(codes, task.labels.arguments) < 0) | (np.arange(codes.shape[1]) < len(task.labels))]
        labels = np.append(task.labels.values, np.full(codes.shape[1] - len(task.labels), np.nan))
        features, blocks = [formula.feature for formula in task.target.formulas], []
        with task.session() as session:
            found = task.count(session, features, task.examples(codes))
        for feature, counts in zip(features, found, strict=True):
            keys, column = group_rows(counts.keys)
            names = [feature.text(task.target.variables)]
            if feature.keys:
                texts = zip(*map(task.facts.constants.decode, keys), strict=True)
                names = [f"{names[0]} [{', '.join(index)}]" for index in texts]
            blocks.append(
                (names, sparse.csc_matrix((counts.values, (counts.examples, column)), (len(labels), len(names))))
            )
        return cls(task, Table(codes, labels, task.labels.columns), blocks)

    def _labels(self) -> np.ndarray:
        names = np.array([*(self.task.target.classes or (False, True)), None], object)
        return names[np.nan_to_num(self.examples.values, nan=-1).astype(int)]

    def frame(self) -> pd.DataFrame:
        """Indexed by the target's variables. The columns of an indexed formula are sparse."""
        import pandas as pd

        columns = {}
        for names, matrix in self.blocks:
            for place, name in enumerate(names):
                values = matrix[:, place].toarray().ravel()
                columns[name] = pd.arrays.SparseArray(values, fill_value=0.0) if len(names) > 1 else values
        arguments = to_frame(self.examples, self.task.facts.constants).iloc[:, :-1]
        index = pd.MultiIndex.from_frame(arguments, names=self.task.target.variables)
        columns[self.task.target.atom] = self._labels()
        return pd.DataFrame(columns, index if index.nlevels > 1 else index.get_level_values(0))

    def cells(self) -> tuple[list[str], list[list[str]]]:
        """Headings and rows."""
        target = self.task.target
        headings = [*target.variables, *(name for names, _ in self.blocks for name in names), target.atom]
        numbers = [np.char.mod("%.6g", matrix.toarray()) for _, matrix in self.blocks]
        arguments = map(self.task.facts.constants.decode, self.examples.arguments)
        labels = [{None: "?", True: "true", False: "false"}.get(label, label) for label in self._labels()]
        columns: list[Any] = [*arguments, *numbers, labels]
        return headings, np.column_stack(columns).tolist()


def sql_lines(task: Task) -> Iterator[str]:
    """The sums of each formula. One that an earlier formula made is not made again."""
    statements: list[str] = []
    with task.session(statements) as session:
        for formula in task.target.formulas:
            done = len(statements)
            session.count(formula.feature, task.labelled.factor)
            yield from (f"-- {formula.text(task.target.variables)}", *statements[done:], "")


def empty_atoms(model: FormulaSet, facts: Facts) -> Iterator[Diagnostic]:
    """A warning for each constant that its argument never holds, which is most often a misspelling."""
    labelled = {target.key for target in model.targets}
    # Once a weight has been learned, a constant that new data lacks is no surprise.
    new = [formula for target in model.targets for formula in target.formulas if formula.weight not in model.values]
    for literal in (literal for formula in new for literal in formula.feature.literals):
        for term, codes in zip(literal.terms, facts.table(literal.key, Role.OBSERVED).arguments, strict=True):
            if (
                isinstance(term, Constant)
                and literal.key not in labelled
                and facts.constants.code(term.text) not in codes
            ):
                listed = facts.constants.decode(np.unique(codes)[:_MAX_SUGGESTED_FROM])
                yield warning(
                    f"no listed atom of `{literal.name}` has {term} here", term.span, did_you_mean(term.text, listed)
                )
