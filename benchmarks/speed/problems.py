"""A generated PSL problem, written as a config that srlc and the reference PSL both read."""

import json
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

Columns = tuple[np.ndarray, ...]


@dataclass
class Problem:
    """Tables are tuples of columns. A last column of floats holds the values."""

    rules: list[str]
    observed: dict[str, Columns]
    targets: dict[str, Columns]
    truth: dict[str, Columns] = field(default_factory=dict)

    def write(self, folder: Path) -> Path:
        (folder / "data").mkdir(parents=True, exist_ok=True)
        predicates, whole_numbers = {}, True
        for role, tables in (("observations", self.observed), ("targets", self.targets), ("truth", self.truth)):
            for name, columns in tables.items():
                arguments = [column for column in columns if column.dtype.kind != "f"]
                whole_numbers &= all(column.dtype.kind == "i" for column in arguments)
                table = pa.table(
                    [*arguments, *(values.round(4) for values in columns[len(arguments) :])], _names(columns)
                )
                style = csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
                file = f"data/{name}_{role.replace('observations', 'obs')}.txt"
                csv.write_csv(table, folder / file, style)
                predicates.setdefault(f"{name}/{len(arguments)}", {})[role] = [file]
        config = {"options": {"runtime.db.intids": whole_numbers}, "rules": self.rules, "predicates": predicates}
        path = folder / "model.json"
        path.write_text(json.dumps(config, indent=1))
        return path


def _names(columns: Columns) -> list[str]:
    return list(map(str, range(len(columns))))


def links(one: np.ndarray, other: np.ndarray) -> Columns:
    """The distinct pairs of different numbers."""
    keys = np.unique((one << 32 | other)[one != other])
    return keys >> 32, keys & 0xFFFFFFFF
