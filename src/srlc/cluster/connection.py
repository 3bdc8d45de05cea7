"""A Dask client, checked, with its failures in the user's terms."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

import dask.config
import numpy as np
from dask.sizeof import sizeof
from dask.utils import parse_timedelta
from distributed import Client, Future, KilledWorker, get_worker, wait
from distributed.comm import CommClosedError

from srlc.compiler.memory import usable_memory
from srlc.compiler.monitor import Monitor
from srlc.grammar.diagnostics import Diagnostic, error

_MUST_MATCH = ("srlc", "distributed", "duckdb", "numpy")
_WAIT_FOR_WORKERS = "10 minutes"  # a batch queue may be slow to start them


class Cluster:
    """The workers that a client has now. Any that join later only stand in for lost ones."""

    def __init__(self, client: Client | str, monitor: Monitor, threads: int | None = None) -> None:
        self.client = _connect(client)
        if not self.client.nthreads():
            monitor.report(Diagnostic("the cluster has no workers yet; waiting for one", severity="note"))
            try:
                patience = dask.config.get("srlc.wait-for-workers", _WAIT_FOR_WORKERS)
                self.client.wait_for_workers(1, timeout=parse_timedelta(patience))
            except TimeoutError:
                hint = f"start one with `dask worker {self.client.scheduler.address}`"
                raise error("the cluster has no workers", hint=hint) from None
        _check_versions(self.client)
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        self.addresses = sorted(workers)
        self.threads: int = threads or min(worker["nthreads"] for worker in workers.values())
        self.memory: int = min(worker["memory_limit"] or usable_memory() for worker in workers.values())

    def __len__(self) -> int:
        return len(self.addresses)

    def submit(self, function: Callable[..., Any], *arguments: Any, on: int | None = None) -> Future:
        """A task runs where its arguments are or, for as long as that worker lives, `on` the one with this number."""
        place = {} if on is None else {"workers": [self.addresses[on]], "allow_other_workers": True}
        # Large arguments are deliberate: Dask can recompute from them, and not from scattered data.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": sys.maxsize}):
            return self.client.submit(function, *arguments, pure=False, **place)

    def map(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Future]:
        """One task for each worker, which gets the next of each of `arguments`."""
        return [self.submit(function, *own) for own in itertools.islice(zip(*arguments, strict=False), len(self))]

    def spread(self, function: Callable[..., Any], *arguments: Iterable[Any]) -> list[Future]:
        """As `map`, for tasks whose arguments do not say where they belong."""
        numbered = zip(range(len(self)), *arguments, strict=False)
        return [self.submit(function, *own, on=number) for number, *own in numbered]

    def publish(self, value: Any) -> Future:
        """Send a value once. The scheduler keeps it, so it outlives any worker."""
        return self.submit(_same, value)

    def gather(self, handles: Sequence[Future]) -> list[Any]:
        try:
            # `Client.gather` alone logs a traceback of its own when several tasks fail or are cancelled.
            with self.client.as_current():
                wait(list(handles))
            for failed in (handle for handle in handles if handle.status == "error"):
                failed.result()
            return self.client.gather(list(handles))
        except KilledWorker:
            hint = "they may be out of memory: add workers, or raise their `--memory-limit`"
            raise error("the same task ended several of the cluster's workers", hint=hint) from None
        except (CancelledError, CommClosedError):
            raise error("lost the connection to the Dask scheduler") from None
        except KeyboardInterrupt:
            self.client.cancel(list(handles))
            raise

    @staticmethod
    def poll(fraction: float) -> None:
        """Called within a task, as its progress. Dask cannot stop a thread, so the task must end itself."""
        worker = get_worker()
        task = worker.state.tasks.get(worker.get_current_task())
        if task is None or task.state == "cancelled":
            raise CancelledError


def _connect(client: Client | str) -> Client:
    if isinstance(client, Client):
        if client.status != "running" or client.asynchronous:
            raise error("the Dask client must be open, and not asynchronous")
        return client
    if not isinstance(client, str) or not client:
        raise error("a cluster is given by its scheduler's address, or by a `distributed.Client`")
    try:
        return Client(client, set_as_default=False)
    except ValueError:
        raise error(f"`{client}` is not the address of a Dask scheduler", hint="write `tcp://HOST:PORT`") from None
    except OSError:
        hint = "check that `dask scheduler` is running there, and that this machine may connect to it"
        raise error(f"cannot reach a Dask scheduler at `{client}`", hint=hint) from None


def _check_versions(client: Client) -> None:
    """The function that is sent is the standard library's, since the other side may lack srlc."""
    hint = "run the scheduler and every worker in the same environment as this process"
    for package in _MUST_MATCH:
        found = {f"the worker at {at}": own for at, own in client.run(version, package, on_error="return").items()}
        try:
            found["the scheduler"] = client.run_on_scheduler(version, package)
        except ModuleNotFoundError:
            found["the scheduler"] = None
        for who, theirs in found.items():
            if theirs != version(package):
                has = f"{package} {theirs}" if isinstance(theirs, str) else f"no {package}"
                raise error(f"{who} has {has}, and this process has {package} {version(package)}", hint=hint)


def _same(value: Any) -> Any:
    return value


class TaskMonitor(Monitor):
    """The monitor within a task. It keeps what is reported, for the task to return."""

    def __init__(self) -> None:
        self.diagnostics: list[Diagnostic] = []

    def report(self, diagnostic: Diagnostic) -> None:
        self.diagnostics.append(diagnostic)

    def progress(self, stage: str, fraction: float) -> None:
        Cluster.poll(fraction)


def bytes_held(value: Any) -> int:
    """The size of the arrays within a value, each counted once. Too high a figure would make Dask spill it to disk."""
    seen: dict[int, Any] = {}
    waiting = [value]
    while waiting:
        if id(item := waiting.pop()) in seen:
            continue
        seen[id(item)] = item
        if isinstance(item, list | tuple):
            waiting += item
        elif type(item).__module__.startswith(("srlc.", "scipy.sparse")):
            waiting += getattr(item, "__dict__", {}).values()
    return sum(item.nbytes for item in seen.values() if isinstance(item, np.ndarray))


def declare_large(*kinds: type) -> None:
    """Tell Dask the true size of these, so that it takes tasks to them, and not them to tasks."""
    for kind in kinds:
        sizeof.register(kind)(bytes_held)
