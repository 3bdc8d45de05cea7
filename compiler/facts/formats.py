"""Which reader a file or a Python object needs."""

from __future__ import annotations

import os
from collections.abc import Mapping, MappingView, Set
from pathlib import Path
from typing import Any

import numpy as np

from srlc.compiler.facts.delimited import DelimitedFile
from srlc.compiler.facts.sources import InlineRows, RowSource, TextFile, text_lines
from srlc.compiler.facts.tables import Frame, ParquetFile
from srlc.grammar.diagnostics import error
from srlc.grammar.source import Span

TABLE_SUFFIXES = (".txt", ".csv", ".tsv", ".parquet", ".txt.gz", ".csv.gz", ".tsv.gz")
_DICT_HINT = "or pass a list of rows; for values by constant, `list(values.items())`"


def table_suffix(path: Path) -> str | None:
    return next((suffix for suffix in TABLE_SUFFIXES if path.name.lower().endswith(suffix)), None)


def file_source(path: Path) -> RowSource:
    suffix = (table_suffix(path) or ".txt").removesuffix(".gz")
    return TextFile(path) if suffix == ".txt" else ParquetFile(path) if suffix == ".parquet" else DelimitedFile(path)


def configured_source(path: Path, mentioned_at: Span) -> RowSource:
    """The reference PSL reads every file as `.txt`, whatever its name, and so must we if it has tabs."""
    suffix = (table_suffix(path) or "").removesuffix(".gz")
    if suffix == ".parquet":
        return ParquetFile(path)
    if suffix == ".csv" and path.is_file():
        first = next(filter(str.strip, text_lines(path, mentioned_at)), "\t")
        if "\t" not in first:
            return DelimitedFile(path, mentioned_at)
    return TextFile(path, mentioned_at)


def object_source(name: str, table: Any) -> RowSource:
    """A table that was passed to the API."""
    if isinstance(table, RowSource):
        return table
    if isinstance(table, str | os.PathLike):
        return file_source(Path(table))
    if isinstance(table, MappingView) or hasattr(type(table), "_from_sequence"):  # what `series.unique()` gives
        table = list(table)
    if isinstance(table, list | tuple) and table and isinstance(table[0], Mapping):
        hint = "pass them through `pandas.DataFrame`, so that their keys become columns"
        raise error(f"the rows of `{name}` are dicts", hint=hint)
    if isinstance(table, list | tuple | Set | range):
        listed = sorted(table, key=str) if isinstance(table, Set) else table
        rows = [row if isinstance(row, list | tuple | np.ndarray) else [row] for row in listed]
        return InlineRows([list(map(cell_text, row)) for row in rows], f"table `{name}`")
    if isinstance(table, np.ndarray) and table.ndim in (1, 2):
        table = {f"arg{place + 1}": column.copy() for place, column in enumerate(np.atleast_2d(table.T))}
    if isinstance(table, Mapping):
        columns = {str(column): np.asarray(cells) for column, cells in table.items()}
        if [len(shape) for shape in {cells.shape for cells in columns.values()}] != [1]:
            raise error(f"`{name}` is a dict, so it must hold columns of one length", hint=_DICT_HINT)
        return Frame(columns, name)
    if callable(table):
        hint = f'say which atoms to compute, as in {{"{name}": srlc.Computed(function, over="Candidates")}}'
        raise error(f"`{name}` is a function, not a table", hint=hint)
    table = table.to_frame() if hasattr(table, "to_frame") else table
    if hasattr(table, "reset_index") and _is_keyed(table):
        table = table.reset_index(drop=set(table.index.names) <= set(table.columns))
    return Frame(table, name)


def _is_keyed(frame: Any) -> bool:
    """A pandas index holds arguments if it is named, as after `groupby`, or if it labels one column of numbers."""
    kinds = [dtype.kind for dtype in frame.dtypes]
    return all(frame.index.names) or (frame.index.dtype.kind not in "iu" and len(kinds) == 1 and kinds[0] in "biuf")


def cell_text(cell: Any) -> str | None:
    """A Python value as a constant, or None for a gap."""
    if isinstance(cell, float | np.floating):
        return None if np.isnan(cell) else str(int(cell)) if float(cell).is_integer() else str(cell)
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):  # pandas' gaps, without importing it
        return None
    return str(int(cell)) if isinstance(cell, bool | np.bool_) else str(cell)
