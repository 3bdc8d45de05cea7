"""Between named weights and hidden features, and the rows of the runtime's parameter matrix."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from srlc.compiler.facts.rows import find_rows, group_rows
from srlc.compiler.facts.store import Codes, Constants
from srlc.compiler.indexed import look_up_values, value_rows
from srlc.compiler.rlr.counting import Counts
from srlc.compiler.rlr.formulas import NOWHERE, Formula
from srlc.grammar.declarations import Values
from srlc.runtime.field import Floats
from srlc.runtime.logistic.design import Term


class Layout:
    """A row for each plain weight, and for each index of the others that the counts hold."""

    def __init__(
        self, formulas: Sequence[Formula], counts: Sequence[Counts], classes: Sequence[str], constants: Constants
    ) -> None:
        self.formulas, self.constants = formulas, constants
        self._classes = np.array(list(map(constants.code, classes)), np.int32)
        listed: dict[str, list[Codes]] = {}
        for formula, found in zip(formulas, counts, strict=True):
            for name, index in formula.unknowns():
                listed.setdefault(name, []).extend([_keys(formula, found, index)] if index else [])
        self.keys = {name: group_rows(np.hstack(parts))[0] for name, parts in listed.items() if parts}
        self.rows: dict[str, range] = {}
        self.size = 0
        for name in listed:
            self.rows[name] = range(self.size, self.size + (self.keys[name].shape[1] if name in self.keys else 1))
            self.size = self.rows[name].stop

    def term(self, formula: Formula, counts: Counts) -> Term:
        """Counts at an index that the layout lacks are left out."""
        factors: list[np.ndarray | int] = []
        kept: slice | np.ndarray = slice(None)
        for name, index in formula.unknowns():
            if index:
                places = find_rows(_keys(formula, counts, index), self.keys[name])
                factors.append(self.rows[name].start + places)
                kept = (places >= 0) if isinstance(kept, slice) else kept & (places >= 0)
            else:
                factors.append(self.rows[name].start)
        values = counts.values[kept] if formula.fixed == 1 else counts.values[kept] * formula.fixed
        return Term(counts.examples[kept], tuple(f if isinstance(f, int) else f[kept] for f in factors), values)

    def _stored_keys(self, name: str) -> Codes:
        """The keys of a `values` block: each index, with each class."""
        keys = self.keys.get(name, np.empty((0, 1), np.int32))
        if not len(self._classes):
            return keys
        return np.vstack([np.repeat(keys, len(self._classes), axis=1), np.tile(self._classes, keys.shape[1])])

    def read(self, values: Mapping[str, Values]) -> Floats:
        """The parameter matrix, with NaN where `values` has nothing."""
        theta = np.full((self.size, len(self._classes) or 1), np.nan)
        for name in self.rows.keys() & values.keys():
            keys = self._stored_keys(name)
            numbers = look_up_values(values[name], keys, self.constants, np.nan) if len(keys) else values[name].rows[()]
            theta[self.rows[name]] = np.reshape(numbers, (-1, theta.shape[1]))
        return theta

    def values(self, name: str, theta: Floats) -> Values:
        keys, numbers = self._stored_keys(name), theta[self.rows[name]].ravel()
        return Values(
            name, value_rows(keys, numbers, self.constants) if len(keys) else {(): numbers.item()}, span=NOWHERE
        )


def _keys(formula: Formula, counts: Counts, index: tuple[str, ...]) -> Codes:
    return counts.keys[[formula.feature.keys.index(name) for name in index]]
