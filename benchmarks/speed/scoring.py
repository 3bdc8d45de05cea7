"""Scoring any engine's answer on the ground program."""

from pathlib import Path

import numpy as np
import pandas as pd

import srlc
from srlc.runtime.field import Field, Floats

# The reference breaks hard rules a little, which can take it below the optimum.
OBJECTIVE_SLACK, VIOLATION_SLACK = 2e-4, 1e-4


class Silent(srlc.Monitor):
    def report(self, diagnostic) -> None:
        pass


def score(field: Field, weights: Floats, values: Floats) -> tuple[float, float]:
    """The objective, and the worst violation of a hard potential."""
    soft = (block for block in field.blocks if not block.kind.hard)
    objective = sum((block.losses(values) * weights[block.weight_ids]).sum() for block in soft)
    return objective, max((block.losses(values).max() for block in field.blocks if block.kind.hard), default=0.0)


def score_folders(config: Path, *folders: Path) -> list[tuple[float, float]]:
    program = srlc.load(config).compile(monitor=Silent())
    result, scores = program.infer(max_iterations=1), []  # only for the order of the targets
    for folder in folders:
        parts = []
        for predicate in result:
            keys = result[predicate].drop(columns="value").astype(str)
            answer = pd.read_csv(folder / f"{predicate}.txt", sep="\t", names=[*keys, "value"], dtype=str)
            parts.append(keys.merge(answer, how="left", validate="one_to_one")["value"].astype(float))
        scores.append(score(program.ground.field, program.weights, np.concatenate(parts)))
    return scores
