"""A ground PSL program in a `.srlc` file. The rules are stored as their text, and checked again on loading."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from srlc.archive import ArchiveReader, ArchiveWriter, require
from srlc.compiler.psl.checker import check_rules
from srlc.compiler.psl.evaluators import Evaluator
from srlc.compiler.psl.ground import Groundings, GroundProgram
from srlc.compiler.psl.options import Options
from srlc.compiler.psl.phase import Phase
from srlc.inputs import Inputs
from srlc.psl.model import PslModel
from srlc.runtime.field import NO_VARIABLE, Block, Floats, Kind
from srlc.runtime.solution import Solution, Status

if TYPE_CHECKING:
    from srlc.psl.program import PslProgram


@dataclass(frozen=True)
class Solved:
    solution: Solution
    duals: Floats  # one for each potential
    learned: Floats | None = None  # the weights that a config's learn phase found


@dataclass(frozen=True)
class Stored:
    ground: GroundProgram
    inputs: Inputs
    learning: GroundProgram | None = None  # of a config's learn phase
    solved: Solved | None = None


def store(program: PslProgram, path: Path, solved: Solved | None = None) -> None:
    archive = ArchiveWriter()
    archive.header = {
        "model": archive.add_span(program.model.source.whole),
        "inputs": program.inputs.as_json(path),
        "inference": _store_phase(archive, program.model.inference, program.ground),
    }
    if phase := program.model.learning:
        archive.header["learning"] = _store_phase(archive, phase, program.learning_ground)
        archive.header["learns"] = program.model.learns
    if solved:
        arrays = {"values": archive.add_array(solved.solution.values), "duals": archive.add_array(solved.duals)}
        if solved.learned is not None:
            arrays["learned"] = archive.add_array(solved.learned)
        archive.header["solution"] = arrays | {name: getattr(solved.solution, name) for name in _FIGURES}
    archive.write(path, "psl")


def restore(archive: ArchiveReader) -> PslModel:
    phase, ground = _restore_phase(archive, archive.header["inference"])
    header = archive.header
    learning, learning_ground = _restore_phase(archive, header["learning"]) if "learning" in header else (None, None)
    solved = _restore_solution(archive, header["solution"], ground, learning_ground) if "solution" in header else None
    stored = Stored(ground, Inputs.from_json(header["inputs"], archive.path), learning_ground, solved)
    source = archive.span(header["model"]).source
    return PslModel(source, archive.path, phase, learning, bool(header.get("learns")), stored)


_FIGURES = {"objective": float, "gap": float, "error": float, "violation": float, "iterations": int}


def _restore_solution(
    archive: ArchiveReader, stored: dict[str, Any], ground: GroundProgram, learning: GroundProgram | None
) -> Solved:
    values, duals = (archive.array(stored[name], np.float64, 1) for name in ("values", "duals"))
    require((len(values), len(duals)) == (ground.field.variable_count, len(ground.field)))
    require(np.isfinite(values).all() and np.isfinite(duals).all())
    figures = {name: kind(stored[name]) for name, kind in _FIGURES.items()}
    if (learned := stored.get("learned")) is not None:
        learned = archive.array(learned, np.float64, 1)
        require(learning and len(learned) == learning.weight_starts[-1] and ((learned >= 0) & (learned < np.inf)).all())
    return Solved(Solution(Status.OPTIMAL, values, **figures), duals, learned)


def _store_phase(archive: ArchiveWriter, phase: Phase, ground: GroundProgram) -> dict[str, Any]:
    blocks = [
        {
            "rule": part.rule,
            "kind": part.block.kind.name,
            "bindings": archive.add_array(part.bindings),
            **{name: archive.add_array(getattr(part.block, name)) for name in _BLOCK_ARRAYS},
        }
        for part in ground.groundings
    ]
    return {
        "rules": list(map(archive.add_span, phase.texts)),
        "options": asdict(phase.options),
        "facts": archive.add_facts(ground.facts),
        "blocks": blocks,
        "weight_keys": list(map(archive.add_array, ground.weight_keys)),
        "warnings": list(map(archive.add_diagnostic, ground.warnings)),
    }


_BLOCK_ARRAYS = {
    "variables": (np.int32, 2),
    "coefficients": (np.float64, 2),
    "constants": (np.float64, 1),
    "weight_ids": (np.int32, 1),
}


def _restore_phase(archive: ArchiveReader, stored: dict[str, Any]) -> tuple[Phase, GroundProgram]:
    facts = archive.facts(stored["facts"])
    texts = tuple(map(archive.span, stored["rules"]))
    rule_set = check_rules(texts, facts.predicates)
    groundings = tuple(
        Groundings(
            part["rule"],
            Block(Kind[part["kind"]], *(archive.array(part[name], *form) for name, form in _BLOCK_ARRAYS.items())),
            archive.array(part["bindings"], np.int32, 2),
        )
        for part in stored["blocks"]
    )
    weight_keys = tuple(archive.array(keys, np.int32, 2) for keys in stored["weight_keys"])
    ground = GroundProgram(rule_set, facts, groundings, weight_keys, tuple(map(archive.diagnostic, stored["warnings"])))
    require(len(weight_keys) == len(rule_set.weights))
    field = ground.field
    for part in groundings:
        block, (rows, slots) = part.block, part.block.variables.shape
        require(part.bindings.shape == (len(rule_set.rules[part.rule].variables), rows) and len(block) == rows)
        require(block.coefficients.shape in ((1, slots), (rows, slots)) and len(block.weight_ids) in (1, rows))
        require(block.variables.min() >= NO_VARIABLE and block.variables.max() < field.variable_count)
        require(block.weight_ids.min() >= 0 and block.weight_ids.max() < field.weight_count)
    options: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value for name, value in stored["options"].items()
    }
    for name in options.keys() & {"evaluators", "default_evaluators"}:
        options[name] = tuple(Evaluator(**own | {"categories": tuple(own["categories"])}) for own in options[name])
    return Phase(texts, rule_set, Options(**options)), ground
