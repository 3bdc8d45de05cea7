"""Measure srlc's speed and memory, and print Markdown tables. Needs GNU time and, for the reference PSL, a JDK."""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as the command line does, before NumPy starts

from srlc.runtime.admm import load_kernels

from . import bandwidth, peers, poster, rival, scale, verbs
from .bench import Bench, Missing
from .shapes import SHAPES

SECTIONS = {
    "start": rival.start,
    "cold": verbs.cold,
    "verbs": verbs.verbs,
    "poster": poster.poster,
    "shapes": rival.shapes,
    "answers": rival.answers,
    "solvers": peers.solvers,
    "scaling": scale.scaling,
    "huge": scale.huge,
    "bandwidth": bandwidth.bandwidth,
}


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=SECTIONS, help="the sections to run")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--reference", metavar="PYTHON", help="a Python that has pslpython")
    parser.add_argument("--race", type=Path, metavar="DIR", help="a folder with the race's workloads.py")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a folder with citeseer/, cora/ and epinions/")
    parser.add_argument("--shape", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--size", type=int, default=1_000_000, help="potentials in each shape")
    parser.add_argument("--huge", type=int, default=100_000_000, help="potentials in the section `huge`")
    parser.add_argument(
        "--patience", type=float, default=6, help="stop a rival at this multiple of srlc's time; 0 lets it finish"
    )
    options = parser.parse_args()
    load_kernels()
    failed = False
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(options, Path(folder))
        for name in options.only:
            start = time.perf_counter()
            try:
                SECTIONS[name](bench)
            except Missing as flag:
                print(f"{name}: skipped, as it needs {flag}", file=sys.stderr)
            except RuntimeError as failure:
                print(f"{name}: {failure}", file=sys.stderr)
                failed = True
            else:
                print(f"{name}: took {time.perf_counter() - start:.0f} s", file=sys.stderr)
    sys.exit(failed)


if __name__ == "__main__":
    main()
