"""A rule set and facts to a ground program."""

from __future__ import annotations

import dataclasses
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing

import numpy as np

from srlc.compiler.facts.rows import distinct_rows, find_rows
from srlc.compiler.facts.schema import Role
from srlc.compiler.facts.store import Codes, Facts
from srlc.compiler.joins.emptiness import explain_emptiness
from srlc.compiler.joins.engine import map_on_engines, open_engine
from srlc.compiler.joins.planner import Planner
from srlc.compiler.monitor import Resources
from srlc.compiler.psl.atoms import Atoms, variable_ranges
from srlc.compiler.psl.families import Member
from srlc.compiler.psl.ground import Finding, Grounder, Groundings, GroundProgram, Share
from srlc.compiler.psl.ground_arithmetic import LinearGrounder, linear_query
from srlc.compiler.psl.ground_logic import clause_grounders, clause_query
from srlc.compiler.psl.options import Options
from srlc.compiler.psl.rules import Clause, RuleSet
from srlc.compiler.psl.sizes import Sizes
from srlc.grammar.diagnostics import Diagnostic, plural, warning
from srlc.runtime.field import Kind

_MOST_EXPLAINED = 50  # rules without groundings: each cause takes several queries


def open_predicates(tables: Iterable[tuple[str, Role]], options: Options) -> set[str]:
    return {key for key, role in tables if role is Role.TARGETS} | set(options.forced_open)


def plan_grounders(rule_set: RuleSet, atoms: Atoms, planner: Planner, options: Options, memory: int) -> list[Grounder]:
    clauses = []
    grounders: list[Grounder] = []
    for number, rule in enumerate(rule_set.rules):
        if isinstance(rule.form, Clause):
            clauses.append(Member(number, rule, rule.form.violation))
        else:
            grounders.append(LinearGrounder(number, rule, rule.form, atoms, planner, memory))
    return [*grounders, *clause_grounders(clauses, atoms, planner, options.skip_unlisted)]


def ground(rule_set: RuleSet, facts: Facts, options: Options, resources: Resources) -> GroundProgram:
    parts, findings = ground_shares(rule_set, facts, options, resources, lambda grounder: grounder.shares())
    program = number_weights(rule_set, facts, parts)
    warnings = grounding_warnings(program, options, findings, program.field.touched())
    return dataclasses.replace(program, warnings=warnings)


def ground_shares(
    rule_set: RuleSet,
    facts: Facts,
    options: Options,
    resources: Resources,
    shares: Callable[[Grounder], list[Share]],
    kept: Callable[[Groundings], Groundings] = lambda part: part,
) -> tuple[list[Groundings], list[Finding]]:
    """The potentials of the chosen shares of each grounder, by rule. Their weights are not numbered yet."""
    atoms = Atoms(facts, open_predicates(facts.tables, options))
    planner = Planner(facts.constants)
    grounders = plan_grounders(rule_set, atoms, planner, options, resources.memory)
    sizes = Sizes(rule_set, atoms, resources.memory)
    sizes.check_estimates(grounders, facts.constants)
    jobs = [(grounder, share) for grounder in grounders for share in shares(grounder)]
    parts: list[Groundings] = []
    findings: list[Finding] = []
    resources.monitor.progress("Grounding", 0)
    harvests = map_on_engines(lambda engine, job: job[0].run(engine, job[1]), jobs, facts.constants, resources.threads)
    with closing(harvests):
        for done, ((grounder, _), harvest) in enumerate(zip(jobs, harvests, strict=True), start=1):
            sizes.add(grounder, harvest)
            parts += map(kept, harvest.groundings)
            findings += harvest.findings
            resources.monitor.progress("Grounding", done / len(jobs))
    sizes.check_components([part.block for part in parts])
    parts.sort(key=lambda part: part.rule)

    if options.relax:
        parts = [relaxed for part in parts for relaxed in relax(part, options)]
    return parts, findings


def grounding_warnings(
    program: GroundProgram, options: Options, findings: Sequence[Finding], touched: np.ndarray
) -> tuple[Diagnostic, ...]:
    rule_set = program.rule_set
    unused = set(range(len(rule_set.rules))) - program.rule_sizes().keys() - {finding.rule for finding in findings}
    return (
        *add_up(findings, rule_set),
        *_without_groundings(sorted(unused), rule_set, program.facts, options),
        *_untouched_targets(program, touched),
    )


def relax(part: Groundings, options: Options) -> Iterator[Groundings]:
    """Hard potentials as soft ones."""
    block = part.block
    if not block.kind.hard:
        yield part
        return
    kind = Kind.SQUARED if options.relax_squared else Kind.LINEAR
    for sign in (1, -1) if block.kind is Kind.EQUAL else (1,):
        soft = dataclasses.replace(
            block, kind=kind, coefficients=sign * block.coefficients, constants=sign * block.constants
        )
        yield dataclasses.replace(part, block=soft)


def weight_index(rule_set: RuleSet, part: Groundings) -> Codes:
    """The index of the weight of each potential."""
    rule = rule_set.rules[part.rule]
    index = rule.syntax.weight.index if rule.syntax.weight else ()
    return part.bindings[[rule.variables.index(variable.name) for variable in index]]


def weight_keys(rule_set: RuleSet, parts: Sequence[Groundings]) -> tuple[Codes, ...]:
    """For each weight, the indexes that occur."""
    # A plain weight has one member, with the empty index, even if its rule has no groundings.
    indexes = [[np.empty((weight.arity, int(weight.arity == 0)), np.int32)] for weight in rule_set.weights]
    owners = [rule_set.rules[part.rule].weight for part in parts]
    for part, owner in zip(parts, owners, strict=True):
        if owner is not None and rule_set.weights[owner].arity:
            indexes[owner].append(distinct_rows(weight_index(rule_set, part)))
    return tuple(distinct_rows(np.hstack(found)) if len(found) > 1 else found[0] for found in indexes)


def number_weights(
    rule_set: RuleSet, facts: Facts, parts: Sequence[Groundings], keys: tuple[Codes, ...] | None = None
) -> GroundProgram:
    """Give each potential its place in the weight vector. An indexed weight has one for each of its `keys`."""
    keys = weight_keys(rule_set, parts) if keys is None else keys
    program = GroundProgram(rule_set, facts, (), keys)
    starts = program.weight_starts
    numbered = []
    for part in parts:
        owner = rule_set.rules[part.rule].weight
        places = np.array([starts[-1 if owner is None else owner]])
        if owner is not None and rule_set.weights[owner].arity:
            places = places + find_rows(weight_index(rule_set, part), keys[owner])
        block = dataclasses.replace(part.block, weight_ids=places.astype(np.int32))
        numbered.append(dataclasses.replace(part, block=block))
    return dataclasses.replace(program, groundings=tuple(numbered))


def add_up(findings: Sequence[Finding], rule_set: RuleSet) -> Iterator[Diagnostic]:
    counts: Counter[tuple[int, str]] = Counter()
    totals = dict.fromkeys(finding for finding in findings if finding.is_total)
    for finding in (*totals, *(finding for finding in findings if not finding.is_total)):
        counts[finding.rule, finding.message] += finding.count
    for finding in sorted(findings, key=lambda finding: finding.rule):
        if count := counts.pop((finding.rule, finding.message), 0):
            yield finding.diagnostic(rule_set.rules[finding.rule], count)


def _without_groundings(
    numbers: Collection[int], rule_set: RuleSet, facts: Facts, options: Options
) -> Iterator[Diagnostic]:
    if not numbers:
        return
    atoms, planner = Atoms(facts, open_predicates(facts.tables, options)), Planner(facts.constants)
    with open_engine(planner.constants) as engine:
        for place, rule in enumerate(rule_set.rules[number] for number in numbers):
            if place >= _MOST_EXPLAINED:
                yield warning("this rule has no groundings", rule.syntax.span)
                continue
            form = rule.form
            query = clause_query(form.violation, atoms) if isinstance(form, Clause) else linear_query(form, atoms)
            if not any(map(atoms.is_open, form.atoms)):
                cause = "none of its predicates has targets"
            else:
                cause = (
                    explain_emptiness(query, planner, engine) or "every match is satisfied already, or has no target"
                )
            yield warning(f"this rule has no groundings: {cause}", rule.syntax.span)


def _untouched_targets(program: GroundProgram, touched: np.ndarray) -> Iterator[Diagnostic]:
    for key, variables in variable_ranges(program.facts).items():
        if (rows := np.flatnonzero(~touched[variables.start : variables.stop])).size:
            example = program.facts.atom_text(key, Role.TARGETS, int(rows[0]))
            hint = "such a target is 0, where the reference PSL leaves it at 1"
            yield warning(f"no rule touches {plural(rows.size, 'target')}, such as `{example}`", hint=hint)
