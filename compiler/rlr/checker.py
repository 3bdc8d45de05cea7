"""Statements to checked targets and formulas. All faults are reported at once."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace

from srlc.compiler.facts.schema import Predicate, predicate_key
from srlc.compiler.joins.query import Test
from srlc.compiler.rlr.binding import check_candidates, check_feature
from srlc.compiler.rlr.formulas import Conjunction, Feature, Formula, FormulaSet, Literal, Signature, Target
from srlc.compiler.rlr.weights import check_weights
from srlc.grammar import rlr_ast as ast
from srlc.grammar.declarations import find_declarations
from srlc.grammar.diagnostics import Diagnostic, InputError, did_you_mean, error, plural, raise_errors, warning
from srlc.grammar.rlr_parser import number_value, parse_statements
from srlc.grammar.source import Source, Span
from srlc.grammar.syntax import Constant, Variable

MAX_LITERALS = 100


def check_formulas(source: Source) -> FormulaSet:
    declarations = find_declarations(source.whole)
    statements, errors = parse_statements(source.whole, declarations.spans)
    raise_errors([*declarations.errors, *errors])
    checker = _Checker(statements)
    # Declarations hold for the whole file, wherever they stand.
    for step in (checker.declare, checker.add):
        for statement in statements:
            try:
                step(statement)
            except InputError as failure:
                errors += failure.diagnostics
        raise_errors(errors)
    targets = tuple(checker.targets.values())
    if not targets:
        raise error("this model has no target", source.name, "start it with a line such as `target male(u)`")
    return FormulaSet(
        targets,
        {key: predicate for key, (predicate, _) in checker.predicates.items() if key not in checker.hidden},
        checker.signatures,
        check_weights(targets, declarations.values),
        declarations.data,
        tuple(statements),
        tuple(block.span for block in declarations.values),
        tuple(checker.warnings()),
    )


class _Checker:
    def __init__(self, statements: Sequence[ast.Statement]) -> None:
        signatures = [statement for statement in statements if isinstance(statement, ast.Signature)]
        self.real = {predicate_key(s.atom.name) for s in signatures if s.keyword == "real"}
        self.hidden = {predicate_key(s.atom.name): s for s in signatures if s.keyword == "hidden"}
        heads = [statement for statement in statements if isinstance(statement, ast.TargetHead)]
        self.classified = {predicate_key(head.atom.name): len(head.atom.terms) for head in heads if head.classes}
        self.predicates: dict[str, tuple[Predicate, Span]] = {}
        self.signatures: dict[str, Signature] = {}
        self.targets: dict[str, Target] = {}
        self._current: str | None = None

    def declare(self, statement: ast.Statement) -> None:
        if isinstance(statement, ast.TargetHead):
            self._declare_target(statement)
        elif isinstance(statement, ast.Signature):
            atom, key = statement.atom, predicate_key(statement.atom.name)
            types = (*_names(atom.terms, "a type"), *filter(None, [statement.category]))
            if statement.category and statement.keyword != "predicate":
                raise error(f"a `{statement.keyword}` predicate holds numbers, not categories", statement.span)
            if key in self.hidden and statement.keyword != "hidden":
                raise error(f"`{atom.name}` is hidden, so it has no data to declare", statement.span)
            if len(types) == self.classified.get(key):  # a target's declaration may leave out its class
                types += (f"class of {atom.name}",)
            self._use(atom.name, len(types), atom.span)
            signature = Signature(atom.name, types, frozenset([len(types) - 1] if statement.category else []))
            if key not in self.hidden and self.signatures.setdefault(key, signature).types != types:
                raise error(f"`{atom.name}` is declared twice, with different types", statement.span)

    def _declare_target(self, head: ast.TargetHead) -> None:
        atom, key = head.atom, predicate_key(head.atom.name)
        variables, classes = _names(atom.terms, "a variable"), tuple(c.text for c in head.classes)
        if key in self.targets:
            raise error(f"`{atom.name}` is a target twice", head.span, f"it is first at {self.targets[key].span}")
        if key in self.real or key in self.hidden:
            raise error("a target cannot be real or hidden: it is true or false, or one of some classes", head.span)
        if len(set(variables)) < len(variables):
            raise error("a target's variables must all differ", atom.span)
        if len(set(classes)) < len(classes) or len(classes) == 1:
            raise error("a target needs two or more classes, each listed once", head.span)
        self._use(atom.name, len(variables) + bool(classes), atom.span)
        self.targets[key] = Target(atom.name, variables, classes, head.span)

    def _use(self, name: str, arity: int, span: Span) -> Predicate:
        key = predicate_key(name)
        known, first = self.predicates.setdefault(key, (Predicate.untyped(name, arity, key in self.real), span))
        if known.arity != arity:
            message = f"`{name}` has {plural(arity, 'argument')} here, but {known.arity} at {first}"
            raise error(
                message, span, "`f(x) = v` has two: it means `f(x, 'v')`" if abs(known.arity - arity) == 1 else None
            )
        return known

    def add(self, statement: ast.Statement) -> None:
        if isinstance(statement, ast.TargetHead):
            self._current = predicate_key(statement.atom.name)
        if self._current is None:
            if isinstance(statement, ast.Signature):
                return
            raise error("this line belongs to no target", statement.span, "put a line such as `target male(u)` above")
        target = self.targets[self._current]
        if isinstance(statement, ast.WeightedFormula):
            target = replace(target, formulas=(*target.formulas, self._formula(statement, target)))
        elif isinstance(statement, ast.Candidates):
            if target.candidates:
                raise error(f"`{target.name}` has its candidates already", statement.span)
            target = replace(target, candidates=self._conjunction(statement.body, target, statement.body))
            check_candidates(target, self.targets.keys() | self.hidden.keys(), statement.span)
        elif isinstance(statement, ast.UnlistedNegatives):
            if target.classes:
                raise error("a target with classes has no negatives", statement.span)
            target = replace(target, unlisted_negative=True)
        self.targets[self._current] = replace(target, end=statement.span.end)

    def _formula(self, syntax: ast.WeightedFormula, target: Target) -> Formula:
        aggregate, weight = syntax.aggregate, syntax.weight
        written = aggregate.body + aggregate.given
        body, given = (self._conjunction(part, target, written) for part in (aggregate.body, aggregate.given))
        hidden = tuple(literal for literal in body.literals if literal.key in self.hidden)
        for literal in (*hidden, *(literal for literal in given.literals if literal.key in self.hidden)):
            if literal.negated or literal not in hidden or aggregate.aggregator not in ("sum", "mean"):
                hint = "use it without negation, in a plain formula or before the `|` of a `mean`"
                raise error(f"`{literal.name}` is hidden, so it can only multiply a count", literal.span, hint)
            _names(literal.terms, "a variable")
        body = replace(body, literals=tuple(literal for literal in body.literals if literal not in hidden))
        feature = Feature(body, aggregate.aggregator, given, hidden, _names(weight.index, "a variable"))
        check_feature(feature, target, self.targets.keys(), syntax)
        if weight.name is None and target.classes and not hidden:
            hint = "name the weight, so that each class gets its own"
            raise error("a fixed weight adds the same to every class, which changes nothing", weight.span, hint)
        return Formula(feature, weight.name, 1.0 if weight.name or weight.value is None else weight.value, syntax)

    def _conjunction(self, parts: ast.Conjunction, target: Target, whole: ast.Conjunction) -> Conjunction:
        if len(whole) > MAX_LITERALS:
            raise error(f"this formula has more than {MAX_LITERALS} literals", whole[MAX_LITERALS].span)
        atoms = [part.atom for part in whole if isinstance(part, ast.Condition)]
        variables = {*target.variables, *(t.name for atom in atoms for t in atom.terms if isinstance(t, Variable))}
        return Conjunction(
            tuple(self._literal(part, variables) for part in parts if isinstance(part, ast.Condition)),
            tuple(Test("=", part.left, part.right, False) for part in parts if isinstance(part, ast.Different)),
        )

    def _literal(self, condition: ast.Condition, variables: set[str]) -> Literal:
        atom, operator, value, span = condition.atom, condition.operator, condition.value, condition.span
        key, terms, negated, comparison = predicate_key(atom.name), atom.terms, condition.negated, None
        hint: str | None
        if key in self.real:
            if negated:
                hint = f"compare it instead, as in `{atom.span.text} < 1`"
                raise error(f"`{atom.name}` is real, so it cannot be negated", span, hint)
            comparison = (operator, number_value(value)) if operator and value else None
        elif value:
            if operator not in ("=", "!=") or key in self.hidden:
                hint = None if key in self.hidden else f"declare it with `real {atom.span.text}`"
                raise error(f"`{atom.name}` is not real, so it cannot be compared", span, hint)
            if isinstance(value, Variable) and value.name in variables:
                both = f"{atom.span.text[:-1]}, {value})"
                hint = f"write `{both}` for the variable, or `'{value}'` for the constant"
                raise error(f"`{value}` is a variable of this formula, but `=` takes a constant", value.span, hint)
            terms += (value if isinstance(value, Constant) else Constant(value.span.text, span=value.span),)
            negated ^= operator == "!="
        predicate = self._use(atom.name, len(terms), atom.span)
        classes = self.targets[key].classes if key in self.targets else ()
        if classes and isinstance(last := terms[-1], Constant) and last.text not in classes:
            raise error(f"{last} is not a class of `{atom.name}`", last.span, did_you_mean(last.text, classes))
        return Literal(predicate.name, terms, negated, comparison, len(terms) > len(atom.terms), span)

    def warnings(self) -> Iterable[Diagnostic]:
        formulas = [formula for target in self.targets.values() for formula in target.formulas]
        used = {atom.key for formula in formulas for atom in formula.feature.hidden}
        for key, signature in self.hidden.items():
            if key not in used:
                yield warning(f"no formula uses the hidden feature `{signature.atom.name}`", signature.span)


def _names(terms: Iterable[ast.Term], wanted: str) -> tuple[str, ...]:
    for term in terms:
        if isinstance(term, Constant):
            raise error(f"expected {wanted}, found the constant {term}", term.span)
    return tuple(map(str, terms))
