"""Weight learning by srlc and by the reference PSL, each with its default learner, timed as whole processes.

A synthetic workload times learning alone. The weights are then scored, untimed, by the squared error of their MAP
values on the workload of the next seed. Cora and Epinions time learning and inference together, and score the
test part. It needs Java, and a Python with pslpython.
"""

import argparse
import importlib
import json
import os
import re
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score

import srlc
from srlc.runtime.metrics import chance_of_winning

MODELS = Path(__file__).parents[1] / "models"
FAMILIES = ("labels", "trust", "ratings", "dedupe")
REAL = {"cora": ("citations", "Label", 3), "epinions": ("epinions", "Trusts", 8)}  # model, predicate, splits
LONGEST = 600  # seconds
# The reference's own entry point would also print every atom.
QUIET_MAIN = (
    "class Quiet { public static void main(String[] a) { new org.linqs.psl.runtime.Runtime().run(a[0], false); } }"
)


@dataclass
class Run:
    seconds: float
    score: float | None  # None if it was stopped

    def __str__(self):
        return f"over {self.seconds:.2f} s" if self.score is None else f"{self.seconds:.2f} s, {self.score:.4f}"


def timed(command, limit=None):
    """The seconds that a command took, and whether it finished within the limit."""
    start = time.perf_counter()
    try:
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=limit)
    except subprocess.TimeoutExpired:
        return limit, False
    if done.returncode:
        sys.exit(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return time.perf_counter() - start, True


def time_srlc(*arguments):
    return timed([sys.executable, "-m", "srlc", *arguments])[0]


class Reference:
    def __init__(self, python, folder, patience):
        locate = "import importlib.util as u; print(u.find_spec('pslpython').origin)"
        jar = Path(subprocess.check_output([python, "-c", locate], text=True).strip()).with_name("psl-runtime.jar")
        (folder / "Quiet.java").write_text(QUIET_MAIN)
        subprocess.run(["javac", "-cp", jar, folder / "Quiet.java"], check=True)
        self.command = ["java", "-XX:MaxRAMPercentage=80", "-cp", f"{jar}{os.pathsep}{folder}", "Quiet"]
        self.patience = patience

    def run(self, config, folder, our_seconds):
        path = folder / "reference.json"
        path.write_text(json.dumps(config))
        return timed([*self.command, path], min(LONGEST, self.patience * our_seconds))


def write_table(table, path):
    path.parent.mkdir(exist_ok=True)
    table.to_csv(path, sep="\t", header=False, index=False)


def beside_truth(predictions, truth):
    """The truth table, with a column `predicted`."""
    keys = list(truth.columns[:-1])
    predictions = predictions.set_axis([*keys, "predicted"], axis=1).astype(truth.dtypes[keys].to_dict())
    return truth.merge(predictions, how="left", validate="one_to_one")


def race_workload(workloads, family, power, options, reference, folder):
    training, test = (workloads.build(family, options.size, options.seed + step) for step in (0, 1))
    path = training.write(folder, power)
    config = json.loads(path.read_text())
    write_table(training.unknown, folder / "truth.txt")
    next(entry for entry in config["predicates"].values() if "targets" in entry)["truth"] = ["truth.txt"]
    config["options"] |= {"runtime.learn": True, "runtime.inference": False}
    path.write_text(json.dumps(config))
    tables = {f"{name}_obs": table for name, table in test.observed.items()}
    tables[f"{test.target}_targets"] = test.unknown.drop(columns="value")

    def error(rules):
        pairs = beside_truth(srlc.load(rules).compile(tables).infer()[test.target], test.unknown)
        return np.mean((pairs.predicted - pairs.value) ** 2)

    ours = Run(time_srlc("learn", path, "--output", folder / "srlc.psl"), error(folder / "srlc.psl"))
    config["options"]["runtime.learn.output.model.path"] = str(folder / "reference.psl")
    seconds, finished = reference.run(config, folder, ours.seconds)
    return ours, Run(seconds, error(folder / "reference.psl") if finished else None)


def reference_rules(model, indexes):
    """The reference has neither named nor indexed weights, so a rule with `w[C]` is repeated for each value of C."""
    for rule in model.summary()["rules"]:
        text = re.sub(r"^[^:]*= ", "", rule["text"]) if rule["weight"] is not None else rule["text"]
        index = re.match(r"\w+\[(\w+)\]", rule["text"])
        yield from (re.sub(rf"\b{index[1]}\b", f"'{value}'", text) for value in indexes) if index else [text]


def race_real(task, split, options, reference, folder):
    name, predicate, _ = REAL[task]
    path, prepare = MODELS / name / f"{name}.psl", runpy.run_path(str(MODELS / name / "prepare.py"))["tables"]
    model, parts = srlc.load(path), {part: prepare(options.data / task, split, part) for part in ("train", "test")}
    headings = {entry["name"]: f"{entry['name']}/{entry['arity']}" for entry in model.summary()["predicates"]}
    predicates = {heading: {} for heading in headings.values()}
    for (part, tables), phase in zip(parts.items(), ("learn", "infer"), strict=True):
        for table_name, table in tables.items():
            write_table(table, folder / part / f"{table_name}.txt")
            owner, _, role = table_name.partition("_")
            role = "observations" if role in ("", "obs") else role
            predicates[headings[owner]].setdefault(role, {})[phase] = [f"{part}/{table_name}.txt"]
    truth = parts["test"][f"{predicate}_truth"]

    def score(results):
        pairs = beside_truth(pd.read_csv(results / f"{predicate.upper()}.txt", sep="\t", header=None), truth)
        if task == "epinions":
            return roc_auc_score(pairs.value, pairs.predicted)
        # As in the paper, papers whose class is observed count as right. Tied classes share the choice.
        chances = chance_of_winning(pairs.paper.to_numpy(), pairs.predicted.round(6).to_numpy())
        observed = parts["test"]["Label_obs"].value.sum()
        return (chances @ pairs.value + observed) / (pairs.value.sum() + observed)

    seconds = time_srlc("learn", path, "--data", folder / "train", "--output", folder / "fitted.psl")
    seconds += time_srlc("infer", folder / "fitted.psl", "--data", folder / "test", "--output", folder / "srlc")
    settings = {"runtime.inference.output.results.dir": str(folder / "reference"), "random.seed": options.seed}
    rules = list(reference_rules(model, truth.iloc[:, -2].unique()))
    theirs, finished = reference.run({"rules": rules, "predicates": predicates, "options": settings}, folder, seconds)
    return Run(seconds, score(folder / "srlc")), Run(theirs, score(folder / "reference") if finished else None)


def report(name, metric, runs):
    """Print the means over the runs, and return the speed-up."""
    ours, theirs = (
        Run(statistics.mean(run.seconds for run in side), None if None in scores else statistics.mean(scores))
        for side in zip(*runs, strict=True)
        for scores in [[run.score for run in side]]
    )
    bound = "over " if theirs.score is None else ""
    print(f"| {name} | {metric} | {ours} | {theirs} | {bound}{theirs.seconds / ours.seconds:.1f}x |", flush=True)
    return theirs.seconds / ours.seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("race", type=Path, help="the folder with workloads.py")
    parser.add_argument("data", type=Path, help="the folder with cora/ and epinions/")
    parser.add_argument("--tasks", nargs="+", choices=[*FAMILIES, *REAL], default=[*FAMILIES, *REAL])
    parser.add_argument("--size", choices=("small", "medium", "large"), default="small")
    parser.add_argument("--power", nargs="+", type=int, choices=(1, 2), default=(2, 1))
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--reference-python", default=sys.executable, help="a Python that has pslpython")
    parser.add_argument(
        "--stop-after", type=float, default=np.inf, metavar="K", help="stop the reference at K times srlc's time"
    )
    options = parser.parse_args()
    sys.path.insert(0, str(options.race))
    workloads, speedups = importlib.import_module("workloads"), []

    with tempfile.TemporaryDirectory() as scratch:
        reference = Reference(options.reference_python, Path(scratch), options.stop_after)

        def fresh():
            return Path(tempfile.mkdtemp(dir=scratch))

        print("| Task | Score | srlc | Reference | Speed-up |\n| --- | --- | --- | --- | --- |")
        for task in options.tasks:
            if task in REAL:
                runs = [race_real(task, split, options, reference, fresh()) for split in range(REAL[task][2])]
                report(task, "ROC" if task == "epinions" else "accuracy", runs)
                continue
            for power in options.power:
                runs = [race_workload(workloads, task, power, options, reference, fresh())]
                speedups.append(report(f"{task}^{power}, {options.size}", "squared error", runs))
    if speedups:
        print(
            f"\nWorkloads: {statistics.geometric_mean(speedups):.1f}x in the geometric mean, {min(speedups):.1f}x least"
        )


if __name__ == "__main__":
    main()
