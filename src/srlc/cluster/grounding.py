"""Grounding on the workers, and moving each potential to the one that will solve it.

Every step is a pure task over the facts, so Dask can rebuild whatever a lost worker held.
"""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat

import dask.config
import numpy as np
from distributed import Future

from srlc.cluster.connection import Cluster, TaskMonitor, declare_large
from srlc.cluster.ground import ClusterGround, Elsewhere, Holding
from srlc.cluster.portions import portion
from srlc.compiler.facts.rows import distinct_rows
from srlc.compiler.facts.store import Codes, Facts
from srlc.compiler.monitor import Resources
from srlc.compiler.psl.ground import Finding, Grounder, Groundings, GroundProgram, Share
from srlc.compiler.psl.grounding import ground_shares, grounding_warnings, number_weights, weight_keys
from srlc.compiler.psl.options import Options
from srlc.compiler.psl.rules import RuleSet
from srlc.runtime.consensus.partition import Census, Route, components_of, plan_routes
from srlc.runtime.field import Field

SPLIT_ABOVE = 1_000_000  # potentials: one worker solves a smaller component sooner than several can agree on it


@dataclass(frozen=True)
class Lot:
    """What one worker grounded. Its weights are not numbered yet."""

    parts: list[Groundings]
    field: Field
    report: Report


@dataclass(frozen=True)
class Report:
    census: Census
    weight_keys: tuple[Codes, ...]
    findings: list[Finding]
    sizes: Counter[int]  # by rule


@dataclass(frozen=True)
class Parcel:
    """Potentials on their way to one share."""

    whole: list[Groundings]
    split: list[Groundings]


declare_large(Lot, Parcel)


def ground_on(
    cluster: Cluster, rule_set: RuleSet, facts: Facts, options: Options, resources: Resources
) -> ClusterGround:
    count, bare = len(cluster), GroundProgram(rule_set, facts, (), ())
    resources.monitor.progress("Grounding", 0)
    source, limits = cluster.publish(bare), (cluster.threads, resources.memory * count)
    lots = cluster.spread(_ground_lot, repeat(source), repeat(options), range(count), repeat(count), repeat(limits))
    reports: list[Report] = cluster.gather(cluster.map(operator.attrgetter("report"), lots))
    resources.monitor.progress("Grounding", 0.8)

    censuses = [report.census for report in reports]
    components = components_of(censuses, bare.variable_count)
    routes = plan_routes(censuses, components, int(dask.config.get("srlc.split-above", SPLIT_ABOVE)))
    keys = tuple(distinct_rows(np.hstack(found)) for found in zip(*(r.weight_keys for r in reports), strict=True))
    packed = cluster.map(_pack, lots, repeat(source), repeat(keys), routes)
    bare = replace(bare, weight_keys=keys)
    shape = bare.field.variable_count, bare.field.weight_count
    holdings = cluster.spread(_unpack, _parcels(cluster, packed, routes), repeat(shape))
    del lots, packed  # Dask frees each as soon as it has been used
    loads = cluster.gather(cluster.map(operator.attrgetter("loads"), holdings))

    sizes = sum((report.sizes for report in reports), Counter[int]())
    touched = np.zeros(bare.variable_count, bool)
    for census in censuses:
        touched[census.variables] = True
    findings = [finding for report in reports for finding in report.findings]
    ground = ClusterGround(
        rule_set, facts, Elsewhere(), keys, cluster=cluster, holdings=holdings, loads=loads, sizes=sizes
    )
    return replace(ground, warnings=grounding_warnings(ground, options, findings, touched))


def _ground_lot(source: GroundProgram, options: Options, number: int, count: int, limits: tuple[int, int]) -> Lot:
    def shares(grounder: Grounder) -> list[Share]:
        plans = filter(None, (portion(plan, number, count) for plan in grounder.parts))
        return [Share(plan, rows) for plan in plans for rows in plan.shares()]

    def kept(part: Groundings) -> Groundings:
        weight = source.rule_set.rules[part.rule].syntax.weight
        return part if weight and weight.index else _without_soft_bindings(part)

    resources = Resources(limits[0], TaskMonitor(), limits[1])
    parts, findings = ground_shares(source.rule_set, source.facts, options, resources, shares, kept)
    lot = replace(source, groundings=tuple(parts))
    census = Census.of(lot.field)
    return Lot(parts, lot.field, Report(census, weight_keys(source.rule_set, parts), findings, lot.rule_sizes()))


def _without_soft_bindings(part: Groundings) -> Groundings:
    """Only hard potentials are ever shown again, in a conflict."""
    return part if part.block.kind.hard else replace(part, bindings=np.empty((0, len(part.block)), np.int32))


def _pack(lot: Lot, source: GroundProgram, keys: tuple[Codes, ...], route: Route) -> list[Parcel]:
    parcels = [Parcel([], []) for _ in route.quotas]
    numbered = number_weights(source.rule_set, source.facts, lot.parts, keys).groundings
    for part, moves in zip(map(_without_soft_bindings, numbered), route.moves(lot.field), strict=True):
        for share, is_split, rows in moves:
            moved = Groundings(part.rule, part.block.take(rows), part.bindings[:, rows])
            (parcels[share].split if is_split else parcels[share].whole).append(moved)
    return parcels


def _parcels(cluster: Cluster, packed: Sequence[Future], routes: Sequence[Route]) -> Iterator[list[Future]]:
    """For each share, the parcels that are not empty: a lost share depends only on those who sent it something."""
    receivers = [route.receivers for route in routes]
    for share in range(len(cluster)):
        yield [
            cluster.submit(operator.getitem, own, share) for own, to in zip(packed, receivers, strict=True) if to[share]
        ]


def _unpack(parcels: list[Parcel], shape: tuple[int, int]) -> Holding:
    whole, split = [part for p in parcels for part in p.whole], [part for p in parcels for part in p.split]
    whole_field, split_field = (Field(*shape, tuple(part.block for part in parts)) for parts in (whole, split))
    return Holding(whole_field, split_field, [*whole, *split])
