"""Checks on the learned numbers: each name means one thing, and stored values fit the formulas that use them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.rlr.formulas import NOWHERE, Formula, Target
from srlc.grammar.declarations import Values, values_text
from srlc.grammar.diagnostics import Diagnostic, did_you_mean, plural, raise_errors
from srlc.grammar.rlr_parser import weight_name

_REFIT = "remove the block, and run `srlc learn` again"
_SIZE = re.compile(r"[^{]*\{[^\S\n]*# (\d{1,18}) rows?[^\S\n]*\n")


def block_text(name: str, rows: Mapping[tuple[str, ...], float]) -> str:
    """It states its size, since a lost row would otherwise pass for an index that training never met."""
    return values_text(name, rows.items()).replace("{\n", f"{{  # {len(rows)} row{'s' * (len(rows) != 1)}\n", 1)


def check_weights(targets: Sequence[Target], blocks: Iterable[Values]) -> dict[str, Values]:
    """The stored values of each name. A number written after `=` is the one row of a block without an index."""
    uses: dict[str, tuple[Target, Formula, int, bool]] = {}
    values: dict[str, Values] = {}
    errors: list[Diagnostic] = []
    for target in targets:
        for formula in target.formulas:
            for place, (name, index) in enumerate(formula.unknowns()):
                hidden = place > 0 or not formula.weight
                owner, first, length, was_hidden = uses.setdefault(name, (target, formula, len(index), hidden))
                if owner is not target:
                    hint = "targets are fitted apart, so give each its own names"
                    errors.append(Diagnostic(f"`{name}` belongs to the target `{owner.name}`", formula.span, hint))
                elif hidden != was_hidden:
                    errors.append(Diagnostic(f"`{name}` names both a weight and a hidden feature", formula.span))
                elif length != len(index):
                    message = f"`{name}` has {plural(len(index), 'index variable')} here, but {length} at {first.span}"
                    errors.append(Diagnostic(message, formula.span))
            errors += _add_written(formula, target, values)
    hidden_names = {predicate_key(name): name for name, use in uses.items() if use[3]}
    for block in blocks:
        name = weight_name(block.name)
        name = name if name in uses else hidden_names.get(predicate_key(block.name), name)
        if name not in uses:
            hint = did_you_mean(name, uses) or "remove the block"
            errors.append(Diagnostic(f"no formula uses `{block.name}`", block.span, hint))
        elif values.setdefault(name, block) is not block:
            errors.append(Diagnostic(f"`{name}` has a value already, at {values[name].span}", block.span))
        else:
            errors += _mismatch(block, uses[name][0], uses[name][2])
    raise_errors(errors)
    return values


def _add_written(formula: Formula, target: Target, values: dict[str, Values]) -> Iterator[Diagnostic]:
    weight = formula.syntax.weight if formula.syntax else None
    if not weight or weight.name is None or weight.value is None:
        return
    if weight.index or target.classes:
        hint = f"remove `= ...`; `learn` writes them in a `values {weight.name}` block"
        yield Diagnostic(
            f"`{weight.name}` has a value for each {'index' if weight.index else 'class'}", weight.span, hint
        )
        return
    first = values.setdefault(weight.name, Values(weight.name, {(): weight.value}, span=weight.span))
    if first.rows[()] != weight.value:
        yield Diagnostic(f"`{weight.name}` has another value at {first.span}", weight.span, "one name is one weight")


def _mismatch(block: Values, target: Target, index_length: int) -> Iterator[Diagnostic]:
    wanted = index_length + bool(target.classes)
    found = len(next(iter(block.rows), ()))
    if (size := _SIZE.match(block.span.text)) and int(size[1]) != len(block.rows):
        message = f"`{block.name}` has {plural(len(block.rows), 'row')}, but was written with {int(size[1]):,}"
        hint = "restore them, or run `srlc learn` again; if you meant the change, correct the number after `{`"
        yield Diagnostic(message, block.span, hint)
    elif (block.rows or not index_length) and (found != wanted or not wanted):
        message = f"the rows of `{block.name}` have {plural(found, 'constant')}, but its formula needs {wanted}"
        yield Diagnostic(message, block.span, _REFIT if wanted else f"write `{block.name} = NUMBER` in the formula")
    elif target.classes:
        complete = {(*key[:-1], label) for key in block.rows for label in target.classes}
        if complete != block.rows.keys():
            message = f"`{block.name}` needs one row for each class of `{target.name}`: {', '.join(target.classes)}"
            yield Diagnostic(message, block.span, _REFIT)


def missing_formulas(target: Target) -> list[Diagnostic]:
    hint = "write some below it, or search for them with `--structure`"
    return [] if target.formulas else [Diagnostic(f"`{target.name}` has no formulas", target.span, hint)]


def missing_values(target: Target, values: Iterable[str]) -> list[Diagnostic]:
    """An error for what `target` cannot be predicted without."""
    known = set(values)
    missing = {name: f for f in target.formulas[::-1] for name, _ in f.unknowns() if name not in known}
    if not missing:
        return missing_formulas(target)
    if not any(name in known for formula in target.formulas for name, _ in formula.unknowns()):
        hint = "fit it with `srlc learn`, and use the file that it writes; `srlc eval --folds 5` fits and scores"
        return [Diagnostic(f"the weights of `{target.name}` have not been learned", target.span, hint)]
    hint = "its value or `values` block is missing: restore it, or run `srlc learn` again"
    return [Diagnostic(f"`{name}` has no value", formula.span or NOWHERE, hint) for name, formula in missing.items()]
