"""What the sections share: the options, the problems on disk, and printing tables."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import ModuleType

import numpy as np

from .problems import Problem
from .processes import Reference


class Missing(Exception):
    """Names an option that a section cannot do without."""


@dataclass
class Bench:
    options: Namespace
    folder: Path

    def required(self, option: str):
        if (value := getattr(self.options, option)) is None:
            raise Missing(f"--{option}")
        return value

    @cached_property
    def reference(self) -> Reference:
        return Reference(self.required("reference"), self.folder)

    @cached_property
    def workloads(self) -> ModuleType:
        sys.path.append(str(self.required("race")))
        return importlib.import_module("workloads")

    def config(self, generate: Callable[[int, np.random.Generator], Problem], size: int) -> Path:
        path = self.folder / f"{generate.__name__}-{size}" / "model.json"
        return path if path.exists() else generate(size, np.random.default_rng(self.options.seed)).write(path.parent)

    def race_config(self, family: str, entities: int) -> Path:
        """With squared hinges."""
        workload = self.workloads.FAMILIES[family](entities, np.random.default_rng(self.options.seed))
        return workload.write(self.folder / f"race-{family}-{entities}", 2)


def table(title: str, note: str, *columns: str) -> None:
    print(f"\n## {title}\n\n{note}\n")
    row(*columns)
    row(*["---"] * len(columns))


def row(*cells: object) -> None:
    print(f"| {' | '.join(f'{cell:,}' if isinstance(cell, int) else str(cell) for cell in cells)} |", flush=True)


def seconds(amount: float) -> str:
    return f"{amount:.{3 if amount < 0.1 else 2 if amount < 10 else 1}f} s"


def megabytes(amount: float) -> str:
    return f"{amount:,.0f} MB"
