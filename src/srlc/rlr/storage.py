"""A counted RLR program in a `.srlc` file. The model is stored as its text, and checked again on loading."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from srlc.archive import ArchiveReader, ArchiveWriter, require
from srlc.compiler.facts.store import Facts
from srlc.compiler.monitor import Resources
from srlc.compiler.rlr.counting import Counts
from srlc.compiler.rlr.formulas import Signature
from srlc.inputs import Inputs
from srlc.rlr.model import RlrModel
from srlc.rlr.program import RlrProgram

_COUNT_ARRAYS = {"examples": (np.int32, 1), "keys": (np.int32, 2), "values": (np.float64, 1)}


@dataclass(frozen=True)
class Stored:
    facts: Facts
    signatures: Mapping[str, Signature]
    inputs: Inputs
    counts: Mapping[str, list[list[Counts]]]  # by target, as `Task.ground` gives them

    def program(self, model: RlrModel, resources: Resources) -> RlrProgram:
        formulas = replace(model.formulas, signatures=self.signatures)
        program = RlrProgram(model, self.facts, resources, self.inputs, formulas)
        for key, task in program.tasks.items():
            for examples, counts in zip(task.listed_examples(), self.counts[key], strict=True):
                examples.known |= {f.feature: found for f, found in zip(task.target.formulas, counts, strict=True)}
        return program


def store(program: RlrProgram, path: Path) -> None:
    archive = ArchiveWriter()

    def add_counts(counts: Counts) -> dict[str, int]:
        return {name: archive.add_array(getattr(counts, name)) for name in _COUNT_ARRAYS}

    archive.header = {
        "model": archive.add_span(program.model.source.whole),
        "inputs": program.inputs.as_json(path),
        "facts": archive.add_facts(program.facts),
        "signatures": {key: [s.name, s.types, sorted(s.categories)] for key, s in program.formulas.signatures.items()},
        "counts": {
            key: [
                {"size": len(examples), "formulas": list(map(add_counts, counts))} for examples, counts in task.ground()
            ]
            for key, task in program.tasks.items()
        },
    }
    archive.write(path, "rlr")


def restore(archive: ArchiveReader) -> RlrModel:
    header = archive.header

    def read_counts(stored: Mapping[str, int], size: int) -> Counts:
        counts = Counts(*(archive.array(stored[name], *form) for name, form in _COUNT_ARRAYS.items()))
        require(len(counts.examples) == counts.keys.shape[1] == len(counts.values))
        require(((counts.examples >= 0) & (counts.examples < size)).all())
        return counts

    counts = {
        key: [[read_counts(stored, part["size"]) for stored in part["formulas"]] for part in parts]
        for key, parts in header["counts"].items()
    }
    signatures = {key: Signature(s[0], tuple(s[1]), frozenset(s[2])) for key, s in header["signatures"].items()}
    stored = Stored(
        archive.facts(header["facts"]), signatures, Inputs.from_json(header["inputs"], archive.path), counts
    )
    model = RlrModel(archive.span(header["model"]).source, archive.path, stored)
    require(all(len(part) == len(target.formulas) for target in model.formulas.targets for part in counts[target.key]))
    return model
