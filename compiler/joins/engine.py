"""Running statements on DuckDB, directly over the fact arrays."""

from __future__ import annotations

import queue
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import TypeAlias, TypeVar

import duckdb
import numpy as np

from srlc.compiler.facts.store import Constants
from srlc.compiler.joins.query import Relation
from srlc.compiler.joins.statement import Statement
from srlc.compiler.sql import Connection, connect

Columns: TypeAlias = dict[str, np.ndarray]
Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


class Engine:
    """One connection. With one thread, a statement's rows always come in the same order."""

    def __init__(self, db: Connection, constants: Constants) -> None:
        self._db = db
        self._constants = constants
        self._registered: dict[str, Relation] = {}
        self._has_dictionary = False
        # The planner has chosen both, knowing more about the data than DuckDB can.
        db.execute("SET disabled_optimizers = 'join_order,build_side_probe_side'")

    def fetch(self, statement: Statement) -> Columns:
        for name, relation in statement.relations.items():
            if self._registered.get(name.casefold()) is not relation:
                arguments = {f"a{place}": codes for place, codes in enumerate(relation.arguments)}
                self._db.register(name, {**arguments, **relation.payload} or {"row": np.arange(len(relation))})
                self._registered[name.casefold()] = relation
        if statement.decodes and not self._has_dictionary:
            self._constants.register(self._db)
            self._has_dictionary = True
        try:
            return self._db.execute(statement.sql).fetchnumpy()
        except duckdb.OutOfMemoryException as failure:
            raise MemoryError from failure

    def interrupt(self) -> None:
        self._db.interrupt()


@contextmanager
def open_engine(constants: Constants, threads: int = 1) -> Iterator[Engine]:
    with connect(threads) as db:
        yield Engine(db, constants)


def map_on_engines(
    work: Callable[[Engine, Task], Outcome], tasks: Iterable[Task], constants: Constants, threads: int
) -> Generator[Outcome, None, None]:
    """Do tasks side by side, each on a one-thread engine, so that no outcome depends on timing. Keeps their order."""
    tasks = list(tasks)
    with ExitStack() as stack:
        engines = [stack.enter_context(open_engine(constants)) for _ in range(min(threads, len(tasks)))]
        idle: queue.SimpleQueue[Engine] = queue.SimpleQueue()
        for engine in engines:
            idle.put(engine)

        def run(task: Task) -> Outcome:
            engine = idle.get()
            try:
                return work(engine, task)
            finally:
                idle.put(engine)

        pool = stack.enter_context(ThreadPoolExecutor(threads))
        try:
            yield from pool.map(run, tasks)
        finally:  # on an error or Ctrl-C, do not wait for the rest
            pool.shutdown(wait=False, cancel_futures=True)
            for engine in engines:
                engine.interrupt()
