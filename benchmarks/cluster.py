"""A Dask cluster against one process, on connected programs: time, peak memory, and bytes exchanged.

    python benchmarks/cluster.py [--only speed|memory] [--scale X]

Every cluster is local, on the loopback interface, with one thread a worker. It needs Linux.
"""

import argparse
import logging
import multiprocessing
import os
import re
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import dask.config
import numpy as np
import psutil
import pyarrow as pa

import srlc

BYTES_PER_COPY = 16  # a float each way
REPEATS = 3


def _table(*columns: np.ndarray) -> pa.Table:
    return pa.table(columns, list(map(str, range(len(columns)))))


def _signed_network(users: int, reach: int, links: int) -> dict[str, pa.Table]:
    """Each user knows about `links` others, nine in ten within `reach` on a ring. A third of the signs is hidden."""
    rng = np.random.default_rng(0)
    one = np.repeat(np.arange(users), links)
    near = (one + rng.integers(-reach, reach + 1, len(one))) % users
    other = np.where(rng.random(len(one)) < 0.9, near, rng.integers(users, size=len(one)))
    one, other = np.divmod(np.unique((one * users + other)[one != other]), users)
    camp, seen = rng.random(users) < 0.85, rng.random(len(one)) > 1 / 3
    trusts = ((camp[one] == camp[other]) ^ (rng.random(len(one)) < 0.1)).astype(float)
    return {
        "Knows": _table(one, other),
        "Trusts": _table(one[seen], other[seen], trusts[seen]),
        "Trusts_targets": _table(one[~seen], other[~seen]),
    }


def trust(scale: float) -> tuple[str, dict[str, pa.Table]]:
    """Structural balance over the triangles of a signed network."""
    rules = [
        f"1: Knows({ab}) & Knows({bc}) & Knows(A, C) & {s}Trusts({ab}) & {t}Trusts({bc}) & (A != C)"
        f" -> {'' if s == t else '!'}Trusts(A, C) ^2"
        for ab in ("A, B", "B, A")
        for bc in ("B, C", "C, B")
        for s in ("", "!")
        for t in ("", "!")
    ]
    return "\n".join([*rules, "0.1: !Trusts(A, B) ^2"]), _signed_network(int(36_000 * scale), 40, 24)


def labels(scale: float) -> tuple[str, dict[str, pa.Table]]:
    """Four labels spread over a random graph, which has no good cut: nearly every variable is shared."""
    rng, nodes = np.random.default_rng(0), int(300_000 * scale)
    one, other = np.divmod(np.unique(rng.integers(nodes**2, size=12 * nodes)), nodes)
    linked = (one != other) & (((one - other) % 4 == 0) | (rng.random(len(one)) < 0.2))
    node, label = np.divmod(np.arange(4 * nodes), 4)
    seen = node < nodes // 2
    rules = "1: Link(A, B) & Label(A, C) -> Label(B, C) ^2\n1: Link(A, B) & Label(B, C) -> Label(A, C) ^2"
    return f"{rules}\nLabel(A, +C) = 1 .", {
        "Link": _table(one[linked], other[linked]),
        "Label": _table(node[seen], label[seen], (node % 4 == label)[seen].astype(float)),
        "Label_targets": _table(node[~seen], label[~seen]),
    }


@contextmanager
def workers(count: int, memory: int = 0) -> Iterator:
    from distributed import Client, LocalCluster

    hidden = {"dashboard_address": None, "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}
    sizes = {"n_workers": count, "threads_per_worker": 1, "memory_limit": memory}
    with (
        LocalCluster(host="127.0.0.1", silence_logs=logging.CRITICAL, **sizes, **hidden) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        with dask.config.set({"srlc.split-above": 0}):
            run(trust(0.01), client)  # imports, and loads the kernels
        yield client


def peak() -> int:
    """This process's greatest resident size, in bytes."""
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def loopback_bytes() -> int:
    """Those of the whole machine, so other traffic counts too."""
    return psutil.net_io_counters(pernic=True)["lo"].bytes_sent


def run(workload: tuple[str, dict], client: object = None) -> dict:
    start = time.perf_counter()
    program = srlc.parse(workload[0]).compile(workload[1], threads=1, client=client)
    ground, sent = time.perf_counter(), loopback_bytes()
    result = program.infer(tolerance=1e-4)
    end, summary = time.perf_counter(), result.summary()
    assert result.status == "optimal"
    text = f"{end - start:5.1f} s, {ground - start:.1f} of it grounding; objective {result.objective:.7g}"
    text += f", gap {result.gap:.0e}, {result.iterations} iterations"
    if client and (rounds := result.solution.rounds):
        copies, split = program.solver.copy_count, sum(load[1] for load in program.ground.loads)
        each = BYTES_PER_COPY * copies
        text += (
            f" in {rounds} rounds\n    {split:,} potentials in split components, {copies:,} copies of shared variables"
        )
        text += f"\n    {each:,} bytes a round, {each * rounds // result.iterations:,} an iteration"
        text += f"; with set-up, checks and the answer, {loopback_bytes() - sent:,} crossed the loopback interface"
    size = f"{summary['potentials']:,} potentials over {sum(summary['targets'].values()):,} targets"
    return {"seconds": end - start, "text": text, "size": size, "peak": peak()}


def alone(family: object, scale: float) -> dict:
    """In a fresh process, without Dask."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_warm_run, family, scale).result()


def _warm_run(family: object, scale: float) -> dict:
    run(trust(0.01))
    return run(family(scale))


def _on_workers(workload: tuple[str, dict], count: int) -> dict:
    with workers(count) as client:
        before, found = client.run(time.process_time), run(workload, client)
        return found | {"busiest": max(now - before[worker] for worker, now in client.run(time.process_time).items())}


def _median(runs: list[dict]) -> dict:
    return sorted(runs, key=lambda found: found["seconds"])[len(runs) // 2]


def speed(scale: float) -> None:
    for family in (trust, labels):
        here, workload, seconds = _median([alone(family, scale) for _ in range(REPEATS)]), family(scale), []
        print(f"{family.__name__}: {here['size']}\n  one process {here['text']}", flush=True)
        for count in (1, 2):
            found = _median([_on_workers(workload, count) for _ in range(REPEATS)])
            seconds.append(found["seconds"])
            print(f"  {count} worker{'s' if count > 1 else ' '}   {found['text']}")
            print(f"    the busiest worker used {found['busiest']:.1f} CPU seconds", flush=True)
        print(f"  two workers are {seconds[0] / seconds[1]:.2f} times as fast as one", flush=True)


def memory(scale: float) -> None:
    here, workload = alone(trust, 2 * scale), trust(2 * scale)
    limit = int(0.6 * here["peak"])
    print(f"trust: {here['size']}\n  one process {here['text']}\n    peak {here['peak'] / 2**20:,.0f} MB", flush=True)
    with workers(1, limit) as client:
        try:
            outcome = run(workload, client)["text"]
        except srlc.InputError as refusal:
            outcome = refusal.diagnostics[0].message
    print(f"  1 worker, limited to {limit / 2**20:,.0f} MB: {outcome}", flush=True)
    with workers(4, limit) as client:
        found, peaks = run(workload, client), sorted(client.run(peak).values())
    print(f"  4 workers, each with that limit {found['text']}")
    print(f"    peaks {', '.join(f'{own / 2**20:,.0f}' for own in peaks)} MB;", end=" ")
    print(f"this process, with the scheduler, {found['peak'] / 2**20:,.0f} MB")
    print(f"  the largest worker's peak is {peaks[-1] / here['peak']:.0%} of one process's", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("speed", "memory"))
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every workload's size")
    options = parser.parse_args()
    for measure in (speed, memory):
        if options.only in (None, measure.__name__):
            measure(options.scale)


if __name__ == "__main__":
    main()
