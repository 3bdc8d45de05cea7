"""An RLR model's facts, from DATA."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from srlc.compiler.facts.boostsrl import Project
from srlc.compiler.facts.discovery import Data, find_tables
from srlc.compiler.facts.loading import load_facts
from srlc.compiler.facts.schema import Predicate, Role
from srlc.compiler.facts.sources import Catalog
from srlc.compiler.facts.store import Facts
from srlc.compiler.facts.usage import Atom
from srlc.compiler.monitor import Resources
from srlc.compiler.rlr.formulas import FormulaSet, Signature
from srlc.grammar.diagnostics import InputError, error


def read_facts(model: FormulaSet, data: Data, resources: Resources) -> tuple[FormulaSet, Facts, Catalog, list[Path]]:
    """The model with any declarations that the data brings, the facts, their sources, and any other files read."""
    optional = [target.key for target in model.targets]  # a fitted model can predict for data without any labels
    if project := Project.find(data):
        for declaration in model.data:
            raise error("a BoostSRL project has no tables to choose from", declaration.span)
        model = _with_modes(model, project)
        return model, project.load(model.predicates, optional), {}, project.paths
    catalog = find_tables(data, model.predicates.values(), resources.monitor, model.data, optional, resources.memory)
    predicates, slots = dict(model.predicates), dict(catalog)
    short = {}
    for target in model.targets:
        slot = target.key, Role.TARGETS
        if target.classes and slot in slots and not _can_read(predicates[target.key], slot, catalog, resources):
            # Its targets are listed without a class, so they are read as a predicate of their own.
            stand_in = Predicate.untyped(f"{target.name} (targets)", len(target.variables))
            short[stand_in.key, Role.TARGETS] = slot
            predicates[stand_in.key], slots[stand_in.key, Role.TARGETS] = stand_in, slots.pop(slot)
    facts = load_facts(predicates.values(), slots, resources, _atoms(model))
    tables = {short.get(slot, slot): table for slot, table in facts.tables.items()}
    return model, Facts(model.predicates, tables, facts.constants), catalog, []


def _atoms(model: FormulaSet) -> Iterator[list[Atom]]:
    """Atoms that are joined: by their declared types, and formula by formula."""
    yield [(signature.name, signature.types) for signature in model.signatures.values()]
    for target in model.targets:
        for formula in target.formulas:
            yield [(target.name, target.variables), *((atom.name, atom.terms) for atom in formula.feature.literals)]


def _can_read(predicate: Predicate, slot: tuple[str, Role], catalog: Catalog, resources: Resources) -> bool:
    try:
        load_facts([predicate], {slot: catalog[slot]}, resources)
    except InputError:
        return False
    return True


def _with_modes(model: FormulaSet, project: Project) -> FormulaSet:
    """The model's own declarations win."""
    predicates, signatures = dict(model.predicates), dict(model.signatures)
    for key, mode in project.modes().items():
        if predicates.setdefault(key, Predicate.untyped(mode.name, len(mode.types))).arity == len(mode.types):
            signatures.setdefault(key, Signature(predicates[key].name, mode.types, mode.constants))
    return replace(model, predicates=predicates, signatures=signatures)
