"""Small seeded problems of each workload family, and ways to compare a cluster's work with one process's."""

import itertools

import numpy as np
from support import Recorder

import srlc

LOOPBACK = {
    "host": "127.0.0.1",
    "dashboard_address": None,
    "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"},
}


def _hide(name, rows, rng):
    """Half of `rows`, each of arguments and a value, become targets with their truth."""
    hidden = rng.random(len(rows)) < 0.5
    truth = list(itertools.compress(rows, hidden))
    observed = list(itertools.compress(rows, ~hidden))
    return {name: observed, f"{name}_targets": [row[:-1] for row in truth], f"{name}_truth": truth}


def _links(nodes, count, rng):
    return sorted({(a, b) for a, b in rng.integers(nodes, size=(count, 2)).tolist() if a != b})


def labels(rng, nodes=60):
    rules = ["2: Link(A, B) & Label(A, C) -> Label(B, C)", "1: Link(A, B) & Label(B, C) -> Label(A, C)"]
    rows = [(node, label, float(node % 3 == label)) for node in range(nodes) for label in range(3)]
    link = [(a, b) for a, b in _links(nodes, 8 * nodes, rng) if (a - b) % 3 == 0 or rng.random() < 0.25]
    truth = rows[len(rows) // 4 // 3 * 3 :]
    tables = {"Label": rows[: -len(truth)], "Label_targets": [row[:2] for row in truth], "Label_truth": truth}
    return [*rules, "Label(A, +C) = 1 ."], {"Link": link, **tables}


def trust(rng):
    triangle = "Knows(A, B) & Knows(B, C) & Knows(A, C)"
    rules = [
        f"1: {triangle} & Trusts(A, B) & Trusts(B, C) -> Trusts(A, C)",
        f"2: {triangle} & Trusts(A, B) & !Trusts(B, C) -> !Trusts(A, C)",
        f"0.5: {triangle} & !Trusts(A, B) & !Trusts(B, C) -> Trusts(A, C)",
        "0.1: !Trusts(A, B)",
    ]
    knows = _links(25, 250, rng)
    rows = [(a, b, float(((a < 18) == (b < 18)) != (rng.random() < 0.1))) for a, b in knows]
    return rules, {"Knows": knows, **_hide("Trusts", rows, rng)}


def ratings(rng, users=12):
    rules = ["2: Similar(I, J) & Rates(U, I) -> Rates(U, J)", "w[U] = 1: Rates(U, I) = Mean(I)"]
    means = rng.random(15).round(2)
    rows = [(u, i, float(np.clip(rng.normal(means[i], 0.2), 0, 1))) for u in range(users) for i in range(15)]
    return rules, {"Similar": _links(15, 40, rng), "Mean": list(enumerate(means.tolist())), **_hide("Rates", rows, rng)}


def dedupe(rng):
    rules = [
        "4: Alike(A, B) -> Same(A, B)",
        "2: Same(A, B) & Same(B, C) & (A != C) -> Same(A, C)",
        "2: Same(A, B) -> Same(B, A)",
        "1: !Same(A, B)",
    ]
    pairs = list(itertools.permutations(range(9), 2))
    alike = [(a, b, float(np.clip(rng.normal(0.75 if (a - b) % 3 == 0 else 0.2, 0.2), 0, 1))) for a, b in pairs]
    return rules, {"Alike": alike, "Same_targets": pairs}


def problem(family, power=2, **size):
    """A model and its tables."""
    rules, tables = family(np.random.default_rng(0), **size)
    return srlc.parse("\n".join(rule + " ^2" * (power == 2 and rule[-1] != ".") for rule in rules)), tables


def both(model, tables, client, monitor=None):
    """The program in one process, and on the cluster."""
    return tuple(
        model.compile(tables, threads=1, monitor=own or Recorder(), client=on)
        for own, on in ((None, None), (monitor, client))
    )


def assert_matches(result, local, tolerance=1e-4):
    """The cluster's answer is scored on the one-process ground program, and its gap must cover the true one."""
    optimum, blocks = local.infer(tolerance=1e-7).objective, local.ground.field.blocks
    losses = [(block, block.losses(result.solution.values)) for block in blocks]
    cost = sum((local.weights[block.weight_ids] * own).sum() for block, own in losses if not block.kind.hard)
    worst = max((own.max() for block, own in losses if block.kind.hard), default=0)
    assert result.status == "optimal" and result.gap <= tolerance
    assert abs(result.objective - cost) <= 1e-6 * (1 + cost)
    assert abs(cost - optimum) <= (result.gap + 1e-5) * cost + 1e-6
    assert worst <= result.violation + 1e-9 and result.violation <= 1e-6
