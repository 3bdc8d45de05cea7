"""Random programs that avoid the reference PSL's known faults must reach its optimum.

    python benchmarks/differential.py --reference-python PYTHON_WITH_PSLPYTHON --programs 200

Both answers are scored by the naive grounder of the tests, which shares no code with either engine.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import srlc

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from oracles.naive import Logical, Rejected
from oracles.programs import as_config, random_program
from support import Recorder

# One JVM serves all programs. It runs its full iterations, as its default stopping rule is too loose to compare with.
REFERENCE = """
import json, sys, pslpython.runtime
answers = []
for config in json.load(open(sys.argv[1])):
    config["options"] = {"reasoner.runfulliterations": True, "admmreasoner.maxiterations": 4000,
                         "runtime.log.level": "OFF", "runtime.inference.output.results": False,
                         "parallel.numthreads": 1}
    try:
        answers.append(pslpython.runtime.run(config)["atoms"])
    except Exception as failure:
        answers.append(str(failure)[:200])
json.dump(answers, open(sys.argv[2], "w"))
"""
TOLERANCE = 1e-3  # the reference works in 32-bit floats


def score(potentials: list[Any], values: dict[Any, float]) -> tuple[float, float]:
    """The objective, and the worst violation of a hard rule."""
    objective = violation = 0.0
    for kind, weight, terms, constant in potentials:
        distance = constant + sum(coefficient * values[atom] for atom, coefficient in terms.items())
        if weight is None:
            violation = max(violation, abs(distance) if kind == "EQUAL" else distance)
        else:
            objective += weight * max(distance, 0) ** (2 if kind == "SQUARED" else 1)
    return objective, violation


def solved_programs(first_seed: int) -> Iterator[tuple[int, dict[str, Any], list[Any], dict[Any, float]]]:
    """Feasible programs on which srlc does not warn that the reference differs."""
    for seed in itertools.count(first_seed):
        rules, world = random_program(seed)
        if any(len(set(side)) < len(side) for r in rules if isinstance(r, Logical) for side in (r.body, r.head)):
            continue  # the reference crashes on `A(X) & A(X)`
        try:
            potentials = [potential for rule in rules for potential in rule.potentials(world)]
        except Rejected:
            continue
        config, recorder = as_config(rules, world), Recorder()
        result = srlc.parse(json.dumps(config), "json").compile(monitor=recorder).infer()
        cancels = any(0 in terms.values() for _, _, terms, _ in potentials)  # the reference's values turn to NaN
        flagged = "another answer" in recorder.text or "repeats the one" in recorder.text
        if potentials and result.status == "optimal" and not cancels and not flagged:
            yield seed, config, potentials, {(key, row[:-1]): row[-1] for key in result for row in result.rows(key)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-python", default=sys.executable, help="a Python that has pslpython")
    parser.add_argument("--programs", type=int, default=200)
    parser.add_argument("--seed", type=int, default=10_000)
    options = parser.parse_args()

    cases = list(itertools.islice(solved_programs(options.seed), options.programs))
    with tempfile.TemporaryDirectory() as folder:
        configs, answers = Path(folder, "configs.json"), Path(folder, "answers.json")
        configs.write_text(json.dumps([config for _, config, _, _ in cases]))
        subprocess.run([options.reference_python, "-c", REFERENCE, configs, answers], check=True, cwd=folder)
        reference = json.loads(answers.read_text())

    crashes = differences = 0
    for (seed, config, potentials, values), atoms in zip(cases, reference, strict=True):
        if isinstance(atoms, str):
            crashes += 1
            print(f"seed {seed}: the reference failed: {atoms}: {config['rules']}")
            continue
        ours, _ = score(potentials, values)
        theirs, violation = score(potentials, {(a["predicate"], tuple(a["arguments"])): a["value"] for a in atoms})
        if abs(ours - theirs) > TOLERANCE * max(1, ours) or violation > TOLERANCE:
            differences += 1
            print(f"seed {seed}: srlc {ours:.5f}, reference {theirs:.5f} (off {violation:.0e}): {config['rules']}")
    print(f"{len(cases)} programs: {len(cases) - crashes - differences} agree, {differences} differ, {crashes} failed")
    sys.exit(bool(differences))


if __name__ == "__main__":
    main()
