"""The partition and the consensus rounds on arrays alone, with the shares in this process, against a QP solver."""

from dataclasses import replace

import numpy as np
import pytest
from oracles.qp import solve_qp

from srlc.runtime.consensus.partition import Census, components_of, plan_routes
from srlc.runtime.consensus.rounds import ConsensusSolver
from srlc.runtime.consensus.share import Fields
from srlc.runtime.field import Block, Field, Kind
from srlc.runtime.solution import Status


class Here:
    threads, poll, gather = 1, None, list

    def map(self, function, *arguments):
        return list(map(function, *arguments))


def random_lots(rng):
    """Lots of very different sizes, over variables of which some may be in no potential."""
    n, lots = int(rng.integers(3, 14)), []
    inside = np.append(rng.random(n), 0)
    for _ in range(rng.integers(2, 5)):
        blocks = []
        for kind in map(Kind, rng.choice(4, rng.integers(4), p=[0.35, 0.35, 0.2, 0.1])):
            rows, width = rng.integers(1, 3 if kind.hard else 7), rng.integers(1, 4)
            variables = np.column_stack([rng.integers(n, size=rows), rng.integers(-1, n, (rows, width - 1))])
            coefficients, constants = rng.choice([-1, 1, 0.5], (rows, width)), rng.choice([-0.5, 0, 0.3], rows)
            if kind.hard and rng.random() < 0.6:
                constants = -(inside[variables] * coefficients).sum(axis=1)
            ids = rng.integers(4, size=rows, dtype=np.int32)
            blocks.append(Block(kind, variables.astype(np.int32), coefficients, constants, ids))
        lots.append(Field(n, 4, tuple(blocks)))
    return lots


def shared_out(lots):
    censuses = list(map(Census.of, lots))
    held = [([], []) for _ in lots]
    for lot, route in zip(lots, plan_routes(censuses, components_of(censuses, lots[0].variable_count), 0), strict=True):
        for block, moves in zip(lot.blocks, route.moves(lot), strict=True):
            for share, is_split, rows in moves:
                assert route.receivers[share]
                held[share][is_split].append(block.take(rows))
    return [Fields(*(replace(lots[0], blocks=tuple(blocks)) for blocks in own)) for own in held]


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_are_solved_with_a_true_gap_or_refuted(seed):
    rng = np.random.default_rng(seed)
    lots = random_lots(rng)
    field = replace(lots[0], blocks=tuple(block for lot in lots for block in lot.blocks))
    weights = rng.uniform(0.1, 5, 4) * (rng.random(4) < 0.9)
    linear = rng.normal(size=field.variable_count) if seed % 3 == 0 else None
    shares = shared_out(lots)
    assert sum(len(part) for share in shares for part in share) == len(field)

    found = ConsensusSolver(Here(), shares, field.variable_count).solve(weights, linear=linear, max_iterations=50_000)
    if (expected := solve_qp(field, weights, linear)) is None:
        assert found.status is Status.INFEASIBLE and found.conflict
        return
    soft = (block for block in field.blocks if not block.kind.hard)
    cost = sum(weights[block.weight_ids] @ block.losses(found.values) for block in soft)
    assert found.status is Status.OPTIMAL and found.gap <= 1e-4
    assert found.objective == pytest.approx(cost + (0 if linear is None else linear @ found.values), abs=1e-5)
    assert found.objective == pytest.approx(expected[1], abs=found.error + 2e-5)
    assert all(block.losses(found.values).max() <= 1.01e-6 for block in field.hard.blocks)
