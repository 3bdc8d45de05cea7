"""Parsed rules to a checked rule set. All errors are raised at once."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import replace

from srlc.compiler.facts.schema import ArgumentType, Predicate, predicate_key
from srlc.compiler.psl.differences import find_differences, reference_differs
from srlc.compiler.psl.lowering import lower
from srlc.compiler.psl.resolution import Scope, implied_predicates
from srlc.compiler.psl.rules import Clause, Linear, Rule, RuleSet, Weight
from srlc.grammar import psl_ast as ast
from srlc.grammar.declarations import Values, find_declarations
from srlc.grammar.diagnostics import (
    Diagnostic,
    InputError,
    did_you_mean,
    in_reading_order,
    plural,
    raise_errors,
    warning,
)
from srlc.grammar.psl_parser import parse_rules
from srlc.grammar.source import Span

STARTING_WEIGHT = 1.0
MAX_RULES = 100_000


def check_rules(texts: Sequence[Span], declared: Mapping[str, Predicate] | None = None) -> RuleSet:
    """Parse and check the rules in `texts`. Without declarations, the rules imply the predicates."""
    found: list[Diagnostic] = []
    parsed: list[ast.Rule] = []
    declarations = list(map(find_declarations, texts))
    for text, others in zip(texts, declarations, strict=True):
        rules, errors = parse_rules(text, others.spans)
        parsed += rules
        found += [*errors, *others.errors]
    if len(parsed) > MAX_RULES:
        raise InputError(Diagnostic(f"a model may have at most {MAX_RULES:,} rules", parsed[MAX_RULES].span))
    predicates = implied_predicates(parsed) if declared is None else declared

    kept: dict[Hashable, tuple[ast.Rule, Clause | Linear]] = {}
    index_types: dict[str, list[ArgumentType | None]] = {}
    for rule in parsed:
        scope = Scope(rule, predicates)
        try:
            form = lower(rule, scope)
        except InputError as failure:
            found += [*scope.errors, *failure.diagnostics]
            continue
        found += [*scope.errors, *find_differences(rule, scope.types)]
        if rule.weight and rule.weight.name:
            index_types.setdefault(rule.weight.name, [scope.types.get(variable.name) for variable in rule.weight.index])
        first, _ = kept.setdefault(_identity(rule, form), (rule, form))
        if first is not rule:
            hint = "to count both, add the weights together or rename a variable"
            found.append(warning(f"this rule repeats the one at {first.span}, and is dropped", rule.span, hint))

    weights, places = _weights([rule.weight for rule, _ in kept.values()], found)
    if not any(diagnostic.severity == "error" for diagnostic in found):  # a rule that failed may own some values
        blocks = [_typed(values, index_types, found) for others in declarations for values in others.values]
        weights = _with_values(weights, blocks, found)
    raise_errors(found)
    if weights and all(weight.value < 1e-4 and not weight.arity for weight in weights):
        found.append(reference_differs("sets every weight to 1 when all are below 0.0001", parsed[0].span))
    checked = tuple(Rule(rule, form, place) for (rule, form), place in zip(kept.values(), places, strict=True))
    data = tuple(declaration for others in declarations for declaration in others.data)
    return RuleSet(checked, weights, predicates, data, in_reading_order(found))


def _identity(rule: ast.Rule, form: Clause | Linear) -> Hashable:
    """Equal for rules that the reference takes for repeats."""
    kind = (rule.weight is None, rule.squared, rule.weight.index if rule.weight else ())
    if isinstance(form, Clause):
        parts = form.violation
        return kind, frozenset(parts.positive), frozenset(parts.negative), frozenset(parts.tests)
    comparison = ast.without_brackets(rule.expression)
    return kind, form, isinstance(comparison, ast.Comparison) and comparison.relation


def _weights(
    written: Iterable[ast.Weight | None], found: list[Diagnostic]
) -> tuple[tuple[Weight, ...], list[int | None]]:
    """The distinct weights, and each rule's place among them. The same name twice is one weight."""
    mentions: dict[str | int, list[ast.Weight]] = {}
    names = []
    for number, weight in enumerate(written):
        names.append((weight.name or number) if weight else None)
        if weight:
            mentions.setdefault(weight.name or number, []).append(weight)
    weights = []
    for same in mentions.values():
        first = next((weight for weight in same if weight.value is not None), same[0])
        for weight in same:
            if weight.value is not None and weight.value < 0:
                hint = "to push the other way, negate the rule's head"
                found.append(Diagnostic("a weight cannot be negative", weight.span, hint))
            elif weight.value not in (None, first.value) or len(weight.index) != len(first.index):
                hint = "rules that name the same weight share it"
                found.append(Diagnostic(f"this weight is `{first}` at {first.span}", weight.span, hint))
        weights.append(Weight(first.name, STARTING_WEIGHT if first.value is None else first.value, len(first.index)))
    places = {name: place for place, name in enumerate(mentions)}
    return tuple(weights), [None if name is None else places[name] for name in names]


def _typed(values: Values, index_types: Mapping[str, list[ArgumentType | None]], found: list[Diagnostic]) -> Values:
    """Each constant takes the type of its index variable, so that `'007'` meets the integer 7."""
    types = [kind or ArgumentType.STRING for kind in index_types.get(values.name, ())]
    if all(kind.sql == "VARCHAR" for kind in types) or len(next(iter(values.rows), ())) != len(types):
        return values
    rows: dict[tuple[str, ...], float] = {}
    for key, number in values.rows.items():
        pairs = list(zip(types, key, strict=True))
        stored = tuple(kind.canonical(text) or text for kind, text in pairs)
        wrong = [f"`{text}` is not a {kind}" for kind, text in pairs if kind.canonical(text) is None]
        if wrong or stored in rows:
            fault = wrong[0] if wrong else f"the index `{', '.join(stored)}` is listed twice"
            found.append(Diagnostic(f"in the values of `{values.name}`, {fault}", values.span))
            return values
        rows[stored] = number
    return replace(values, rows=rows)


def _with_values(weights: tuple[Weight, ...], blocks: list[Values], found: list[Diagnostic]) -> tuple[Weight, ...]:
    indexed = {weight.name: weight for weight in weights if weight.name and weight.arity}
    for values in blocks:
        if values.name not in indexed:
            message = f"no rule has an indexed weight `{values.name}[...]`"
            found.append(Diagnostic(message, values.span, did_you_mean(values.name, indexed)))
        elif len(next(iter(values.rows), ())) not in (0, arity := indexed[values.name].arity):
            found.append(Diagnostic(f"each row of `{values.name}` needs {plural(arity, 'constant')}", values.span))
        elif min(values.rows.values(), default=0) < 0:
            found.append(Diagnostic(f"the weights `{values.name}` cannot be negative", values.span))
    by_name = {values.name: values for values in blocks}
    return tuple(replace(weight, learned=by_name.get(weight.name or "")) for weight in weights)


def check_filters_are_closed(rule_set: RuleSet, open_predicates: Collection[str]) -> None:
    """This check waits for the data, which decides what is open."""
    hint = "a filter is decided before solving, so it may use only predicates without targets"
    raise_errors(
        Diagnostic(f"a filter cannot use `{node.predicate}`, which is open", node.span, hint)
        for rule in rule_set.rules
        for written in rule.syntax.filters
        for node in ast.walk(written)
        if isinstance(node, ast.Atom) and predicate_key(node.predicate) in open_predicates
    )
