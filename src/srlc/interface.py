"""What both languages offer: a model compiles to a program, and a program infers a result."""

from __future__ import annotations

import dataclasses
import inspect
import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypeAlias, TypeVar, get_args

from srlc.compiler.facts.schema import predicate_key
from srlc.compiler.memory import parse_size, usable_memory
from srlc.compiler.monitor import Monitor, Resources, usable_cores
from srlc.grammar.diagnostics import Diagnostic, SrlcError, did_you_mean, error
from srlc.grammar.files import replacing
from srlc.grammar.source import Source
from srlc.notebook import Panel, as_html, result_panels, rule_panels
from srlc.text import text_table

if TYPE_CHECKING:
    import pandas as pd
    from distributed import Client

    from srlc.compiler.facts.discovery import Data
    from srlc.compiler.facts.store import Constants, Table
    from srlc.evaluation import Evaluation
    from srlc.explaining import Explanation
    from srlc.inputs import Inputs
    from srlc.naming import AtomName

PathLike: TypeAlias = str | os.PathLike[str]
Stage: TypeAlias = Literal["ast", "rules", "sql", "ground"]
Format: TypeAlias = Literal["txt", "csv", "parquet"]
Settings = TypeVar("Settings")


def read_settings(kind: type[Settings], given: Mapping[str, Any], task: str) -> Settings:
    """The dataclass `kind` from keyword arguments. `task` reads like "learning a PSL model"."""
    known = list(inspect.signature(kind).parameters)
    for name in given:
        if name not in known:
            hint = did_you_mean(name, known) or f"its settings are {', '.join(known)}"
            raise error(f"`--{name.replace('_', '-')}` does not apply to {task}", hint=hint)
    return kind(**given)


class SolveError(SrlcError):
    """The hard rules cannot all hold, or the solver stopped short of its tolerance."""


class Summarised(ABC):
    """Prints readably, and gives the same facts to programs."""

    @abstractmethod
    def summary(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""

    @abstractmethod
    def __str__(self) -> str: ...

    def panels(self) -> Iterator[Panel]:
        """The tables that a notebook shows."""
        return rule_panels(self.summary())

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return as_html(self.panels())


class Model(Summarised):
    """Checked rules. Immutable, so it can be compiled many times and from many threads."""

    language: Literal["psl", "rlr"]
    source: Source
    path: Path | None  # the file that it was read from; for a fitted model, the one that it was learned from
    warnings: tuple[Diagnostic, ...] = ()  # about the text alone; `compile` reports them
    has_data: bool = False  # it names or holds its own data

    def compile(
        self,
        data: Data | None = None,
        *,
        threads: int | None = None,
        memory: int | str | None = None,
        monitor: Monitor | None = None,
        client: Client | str | None = None,
    ) -> Program:
        """Ground the rules over `data`: a path, or tables by name. A config or `.srlc` file has its own.

        A rule that would need more than `memory`, in bytes or as in "4G", is refused before it is grounded.
        With `client`, a Dask client or a scheduler's address, the program is grounded and solved on that cluster.
        """
        if threads is not None and threads < 1:
            raise error("the number of threads must be 1 or more")
        budget = usable_memory() if memory is None else parse_size(memory)
        resources = Resources(threads or usable_cores(), monitor or Monitor(), budget)
        for diagnostic in self.warnings:
            resources.monitor.report(diagnostic)
        if data is None and not self.has_data:
            raise error("this model needs data", hint="name a folder with `--data`, or pass tables to `compile`")
        if client is not None:
            from srlc.cluster.connection import Cluster

            cluster = Cluster(client, resources.monitor, threads)
            budget = cluster.memory if memory is None else budget
            resources = dataclasses.replace(resources, memory=budget, cluster=cluster)
        return self._compile(data, resources)

    @abstractmethod
    def _compile(self, data: Data | None, resources: Resources) -> Program: ...

    @abstractmethod
    def show(self, stage: Literal["ast", "rules"]) -> Iterator[str]:
        """The lines of a stage that needs no data."""

    @property
    def text(self) -> str:
        """The model as its file would hold it."""
        return self.source.text

    def check_output(self, path: PathLike, overwrite: bool = False) -> None:
        """Raise if `save` would refuse `path`."""
        path = Path(path)
        if path.suffix.lower().removeprefix(".") not in self._endings():
            endings = " or ".join(f"`.{ending}`" for ending in self._endings())
            raise error(f"this model's name must end in {endings}, and `{path}` does not")
        if not overwrite and self.path and self.path.exists() and path.exists() and path.samefile(self.path):
            raise error(f"the output `{path}` is the model itself", hint="choose another name, or add `--overwrite`")

    def save(self, path: PathLike, overwrite: bool = False) -> None:
        """Write the text. The file that the model came from is replaced only with `overwrite`."""
        self.check_output(path, overwrite)
        with replacing(Path(path)) as draft:
            draft.write_text(self._text_for(Path(path)), encoding="utf-8")

    def _endings(self) -> tuple[str, ...]:
        return (self.language,)

    def _text_for(self, path: Path) -> str:
        """The text, with the paths in it valid from `path`."""
        return self.text

    def prepare(self, monitor: Monitor | None = None) -> None:
        """Start loading, in the background, what inference will need. Optional: it only saves time."""
        return


class Program(Summarised):
    """A model grounded over its facts."""

    model: Model
    resources: Resources
    inputs: Inputs

    @abstractmethod
    def infer(self, *, tolerance: float | None = None, max_iterations: int | None = None) -> Result:
        """Find the values of the targets."""

    @cached_property
    def result(self) -> Result:
        """What `infer` gives by default, found once."""
        return self.infer()

    @abstractmethod
    def explain(self, atom: AtomName, *, depth: int = 1, top: int = 5) -> Explanation:
        """Why an atom has its value in `result`. See `Result.explain`."""

    def learn(self, **settings: Any) -> Model:
        """The model with weights learned from these facts. Each language has its own settings."""
        raise error(f"{self.model.language.upper()} models cannot be learned")

    def evaluate(self, **settings: Any) -> Evaluation:
        """Score against the truth or, with `folds`, cross-validate. It takes the settings of `learn` too."""
        raise error(f"{self.model.language.upper()} models cannot be evaluated")

    @abstractmethod
    def save(self, path: PathLike) -> None:
        """Store the program as a `.srlc` file, which `srlc.load` opens."""

    @abstractmethod
    def show(self, stage: Literal["sql", "ground"]) -> Iterator[str]:
        """The lines of a stage that needs data."""

    @abstractmethod
    def target_predicates(self) -> list[str]:
        """The keys of the predicates that a result will have."""

    @property
    def default_output(self) -> Path | None:
        """The folder for results, if the model names one."""
        return None

    def write_listings(self) -> None:
        """Write what the model asks for beside its results: for a PSL config, the ground rules."""
        return

    def result_paths(self, folder: PathLike, format: Format = "txt") -> dict[str, Path]:
        """Where results would be written. Raises if one of the files is, or would become, an input."""
        from srlc.compiler.facts.formats import table_suffix

        if format not in get_args(Format):
            raise error(f"unknown format `{format}`", hint=f"choose from {', '.join(get_args(Format))}")
        if Path(folder).is_file() or (table_suffix(Path(folder)) and not Path(folder).is_dir()):
            hint = "name a folder, which gets a file for each predicate; `--format` chooses their kind"
            raise error(f"the output `{folder}` names a file", hint=hint)
        paths = {key: Path(folder) / f"{key}.{format}" for key in self.target_predicates()}
        for path in paths.values():
            self.inputs.refuse_as_output(path)
        return paths


@dataclasses.dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class Result(Summarised):
    """The targets' values. `result["Trusts"]` is a pandas DataFrame of arguments and `value`."""

    program: Program
    tables: Mapping[str, Table]  # by predicate key
    constants: Constants
    status: str = "optimal"
    problem: Diagnostic | None = None  # why the status is not optimal

    def __getitem__(self, predicate: str) -> pd.DataFrame:
        from srlc.compiler.facts.writing import to_frame

        return to_frame(self._table(predicate), self.constants)

    def _table(self, predicate: str) -> Table:
        if predicate not in self:
            hint = did_you_mean(predicate, self.tables) or f"those with targets are {', '.join(self.tables)}"
            raise KeyError(f"`{predicate}` has no targets; {hint}")
        return self._usable_tables()[predicate_key(predicate)]

    def __contains__(self, predicate: str) -> bool:
        return predicate_key(predicate) in self.tables

    def __iter__(self) -> Iterator[str]:
        return iter(self.tables)

    def write(self, folder: PathLike, format: Format = "txt") -> list[Path]:
        """Write one `PREDICATE.txt`, `.csv` or `.parquet` for each predicate with targets."""
        from srlc.compiler.facts.writing import write_tables

        paths = self.program.result_paths(folder, format)
        tables = {paths[key]: table for key, table in self._usable_tables().items()}
        write_tables(tables, self.constants, self.program.resources)
        return list(paths.values())

    def explain(self, atom: AtomName, *, depth: int = 1, top: int = 5) -> Explanation:
        """Why an atom, such as `"Trusts(ann, bob)"` or `("Trusts", "ann", "bob")`, has its value.

        For PSL, the `top` ground rules in each direction, and inferred atoms among them followed for `depth` steps.
        For RLR, every formula, with its `top` facts.
        """
        return self.program.explain(atom, depth=depth, top=top)

    def what_if(self, observe: Mapping[AtomName, float] | None = None) -> Result:
        """The result after a change, for languages that can solve from an earlier result."""
        language = self.program.model.language.upper()
        raise error(f"{language} results have no what-if", hint="compile the model with the changed tables")

    def save(self, path: PathLike) -> None:
        """Store the program as a `.srlc` file, with all that explaining this result needs."""
        self.program.save(path)

    def report(self, path: PathLike) -> None:
        """Write one self-contained HTML page about the model, these values and, with truth, their mistakes."""
        from srlc.reporting import check_report

        check_report(Path(path))
        self.program.inputs.refuse_as_output(Path(path))
        self._usable_tables()
        self._report(Path(path))

    @abstractmethod
    def _report(self, path: Path) -> None: ...

    def panels(self) -> Iterator[Panel]:
        return result_panels(self)

    def _usable_tables(self) -> Mapping[str, Table]:
        if self.status == "infeasible" and self.problem:
            raise SolveError(self.problem)
        return self.tables

    def summary(self) -> dict[str, Any]:
        return {"status": self.status, "targets": {key: len(table) for key, table in self.tables.items()}}

    def headline(self) -> str:
        """How the run ended, in brief."""
        return self.status

    def rows(self, predicate: str, limit: int | None = None) -> list[tuple[Any, ...]]:
        """A predicate's targets as tuples: the arguments as text, then the value."""
        table = self._table(predicate)
        arguments = (self.constants.decode(codes[:limit]) for codes in table.arguments)
        return list(zip(*arguments, table.values[:limit].tolist(), strict=True))

    def format(self, limit: int | None = None) -> str:
        """A readable table for each predicate, of at most `limit` rows."""
        parts = []
        for key, table in self.tables.items():
            rows = [(*row[:-1], f"{row[-1]:.4f}") for row in self.rows(key, limit)]
            rest = f"\n... and {len(table) - len(rows):,} more" if len(rows) < len(table) else ""
            parts.append(f"{key}\n{text_table([*(column.name for column in table.columns), 'value'], rows)}{rest}")
        return "\n\n".join(parts)

    def __str__(self) -> str:
        return str(self.problem) if self.status == "infeasible" else self.format(limit=20)
