"""Seeded problems that are awkward for a grounder or a solver. Each grounds to about `size` potentials."""

import numpy as np
from numpy.random import Generator

from .problems import Columns, Problem, links

SPREAD = ["Link(A, B) & On(A) -> On(B)", "Link(A, B) & On(B) -> On(A)"]
EVIDENCE = ["Reading(A) -> On(A)", "Read(A) & On(A) -> Reading(A)"]


def _weighted(rng: Generator, rules: list[str], power: int) -> list[str]:
    return [f"{rng.uniform(0.5, 2):.2f}: {rule}{' ^2' * (power == 2)}" for rule in rules]


def _readings(rng: Generator, nodes: np.ndarray) -> dict[str, Columns]:
    return {"Read": (nodes,), "Reading": (nodes, rng.random(len(nodes)))}


def _graph(rng: Generator, nodes: int, count: int) -> Columns:
    """Random links, whose ends have heavy-tailed degrees."""
    return links(rng.integers(nodes, size=count), (nodes * rng.random(count) ** 2).astype(np.int64))


def _smoothing(rng: Generator, rules: list[str], nodes: int, link: Columns, read: float) -> Problem:
    """Linked nodes agree, and a share `read` of them has a noisy reading."""
    observed = {"Link": link, **_readings(rng, np.flatnonzero(rng.random(nodes) < read))}
    return Problem(rules, observed, {"On": (np.arange(nodes),)})


def strings(size: int, rng: Generator) -> Problem:
    """Smoothing over a graph whose IDs are URLs."""
    nodes = size // 9
    problem = _smoothing(rng, _weighted(rng, SPREAD + EVIDENCE, 2), nodes, _graph(rng, nodes, 4 * nodes), 0.5)
    urls = np.array([f"https://example.org/people/{number:x}" for number in rng.choice(1 << 48, nodes, False)], object)
    for tables in (problem.observed, problem.targets):
        for name, columns in tables.items():
            tables[name] = tuple(column if column.dtype.kind == "f" else urls[column] for column in columns)
    return problem


def hub(size: int, rng: Generator) -> Problem:
    """One unknown node with `size` unknown neighbours, a tenth of them read."""
    link = np.zeros(size, np.int64), np.arange(1, size + 1)
    return _smoothing(rng, _weighted(rng, SPREAD + EVIDENCE, 2), size + 1, link, 0.1)


def chain(size: int, rng: Generator) -> Problem:
    """Linear hinges along one path, with a reading at every hundredth node or so."""
    nodes = np.arange(size // 2)
    return _smoothing(rng, _weighted(rng, SPREAD + EVIDENCE, 1), len(nodes), (nodes[:-1], nodes[1:]), 0.01)


def _pixels(side: int, read: float, rng: Generator) -> Problem:
    pixel = np.arange(side * side).reshape(side, side)
    link = np.append(pixel[:-1], pixel[:, :-1]), np.append(pixel[1:], pixel[:, 1:])
    return _smoothing(rng, _weighted(rng, SPREAD + EVIDENCE, 1), pixel.size, link, read)


def grid(size: int, rng: Generator) -> Problem:
    """Linear hinges denoise a picture of flat squares, 25 pixels wide."""
    side = int((size / 6) ** 0.5)
    problem, squares = _pixels(side, 1, rng), np.arange(side) // 25
    picture = rng.random((side, side))[np.ix_(squares, squares)].ravel()
    problem.observed["Reading"] = np.arange(picture.size), np.clip(rng.normal(picture, 0.2), 0, 1)
    return problem


def flat_grid(size: int, rng: Generator) -> Problem:
    """Linear hinges on a grid with only noise at a tenth of its pixels, so that all must settle on one value."""
    return _pixels(int((size / 4.2) ** 0.5), 0.1, rng)


def cycle(size: int, rng: Generator) -> Problem:
    """Opposite nodes of each directed 8-cycle agree, in a graph of communities of 16 nodes."""
    nodes = size // 25 // 16 * 16
    one = rng.integers(nodes, size=int(2.25 * nodes))
    ring = " & ".join(f"Link({a}, {b})" for a, b in zip("ABCDEFGH", "BCDEFGHA", strict=True))
    rules = _weighted(rng, [f"{ring} & On(A) & (A != E) -> On(E)", *EVIDENCE], 2)
    return _smoothing(rng, rules, nodes, links(one, one // 16 * 16 + rng.integers(16, size=len(one))), 0.5)


def dwarfed(size: int, rng: Generator) -> Problem:
    """Triangles in a graph with a few hubs: any two of the three atoms join to 500 times the output, or more."""
    nodes = size // 6
    one = rng.integers(nodes, size=3 * nodes)
    near = one // 4 * 4 + rng.integers(4, size=len(one))
    hubs, fans = rng.integers(5, size=(2, nodes // 2)), rng.integers(nodes, size=(2, nodes // 2))
    link = links(np.r_[one, hubs[0], fans[1]], np.r_[np.minimum(near, nodes - 1), fans[0], hubs[1]])
    triangle = "Link(A, B) & Link(B, C) & Link(C, A)"
    rules = [f"{triangle} & On(A) & On(B) -> On(C)", f"{triangle} & On(A) -> On(B)"]
    rules += [f"{triangle} & On(B) -> On(A)", *EVIDENCE]
    return _smoothing(rng, _weighted(rng, rules, 2), nodes, link, 1)


def many_rules(size: int, rng: Generator) -> Problem:
    """A rule for each of 500 words and 4 topics, and 1,000 for the links of each kind."""
    words, topics, kinds, papers = 500, 4, 250, size // 44
    rules = [f"Has(A, '{word}') -> Topic(A, '{topic}')" for word in range(words) for topic in range(topics)]
    rules += [
        f"Link(A, B, '{kind}') & Topic(A, '{topic}') -> Topic(B, '{topic}')"
        for kind in range(kinds)
        for topic in range(topics)
    ]
    link = _graph(rng, papers, 3 * papers)
    observed = {
        "Has": links(np.repeat(np.arange(papers), 8), rng.integers(words, size=8 * papers)),
        "Link": (*link, rng.integers(kinds, size=len(link[0]))),
    }
    targets = {"Topic": np.divmod(np.arange(papers * topics), topics)}
    return Problem([*_weighted(rng, rules, 2), "Topic(A, +T) = 1 ."], observed, targets)


def inequalities(size: int, rng: Generator) -> Problem:
    """Hard rules: a node is at most its parents in a random hierarchy, and rivals add up to at most 1."""
    nodes = size // 5
    children = rng.integers(1, nodes, size=2 * nodes)
    observed = {
        "Under": links(children, (children * rng.random(len(children))).astype(np.int64)),
        "Rivals": links(*rng.integers(nodes, size=(2, nodes))),
        **_readings(rng, np.arange(nodes)),
    }
    hard = ["Under(A, B) & On(A) -> On(B) .", "Rivals(A, B) & On(A) -> !On(B) ."]
    return Problem(_weighted(rng, EVIDENCE, 2) + hard, observed, {"On": (np.arange(nodes),)})


def long_sums(size: int, rng: Generator) -> Problem:
    """Items go to 100 bins of limited room: hard sums both ways, those of the bins with thousands of terms."""
    bins, items = 100, size // 200
    item, place = np.divmod(np.arange(items * bins), bins)
    observed = {
        "Suits": (item, place, rng.random(len(item)) * rng.uniform(0.5, 1, bins)[place]),
        "Room": (np.arange(bins), rng.uniform(0.55, 0.7, bins)),
    }
    rules = _weighted(rng, ["Suits(I, B) -> In(I, B)"], 2) + _weighted(rng, ["!In(I, B)"], 2)
    rules += ["In(I, +B) = 1 .", f"In(+I, B) <= {2 * items / bins} * Room(B) ."]
    return Problem(rules, observed, {"In": (item, place)})


def mixed(size: int, rng: Generator) -> Problem:
    """Linear and squared rules over one graph."""
    nodes = size // 10
    rules = _weighted(rng, [SPREAD[0], EVIDENCE[0], "Foes(A, B) & On(A) -> !On(B)"], 1)
    rules += _weighted(rng, [SPREAD[1], EVIDENCE[1], "Foes(A, B) & !On(A) & Read(A) -> On(B)"], 2)
    problem = _smoothing(rng, rules, nodes, _graph(rng, nodes, 3 * nodes), 0.5)
    problem.observed["Foes"] = _graph(rng, nodes, 2 * nodes)
    return problem


def wide_weights(size: int, rng: Generator) -> Problem:
    """Nine kinds of link and of reading, weighted 1e-4, 1e-3, and so on to 1e4. Every other rule is linear."""
    nodes, weights = size // 8, [f"{10.0**exponent:.4f}" for exponent in range(-4, 5)]
    rules, observed = [], {}
    for kind, (linked, read) in enumerate(zip(weights, rng.permutation(weights), strict=True)):
        observed[f"Link{kind}"] = _graph(rng, nodes, nodes // 3)
        observed |= {f"{name}{kind}": t for name, t in _readings(rng, rng.choice(nodes, nodes // 9, False)).items()}
        rules += [f"{linked}: {rule.replace('Link(', f'Link{kind}(')}{' ^2' * (kind % 2)}" for rule in SPREAD]
        own = (rule.replace("Read(", f"Read{kind}(").replace("Reading(", f"Reading{kind}(") for rule in EVIDENCE)
        rules += [f"{read}: {rule}{' ^2' * (kind % 2)}" for rule in own]
    return Problem(rules, observed, {"On": (np.arange(nodes),)})


_FOR_GROUNDERS = strings, hub, cycle, dwarfed, many_rules
_FOR_SOLVERS = chain, grid, flat_grid, inequalities, long_sums, mixed, wide_weights
SHAPES = {shape.__name__.replace("_", "-"): shape for shape in _FOR_GROUNDERS + _FOR_SOLVERS}
