"""Shares the components among threads: a large one is split over a team, and the others go whole, in batches."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from srlc.runtime.admm.arrays import LINE, SUMS, WIDE, Team, Working
from srlc.runtime.admm.layout import Layout

_WORK_PER_THREAD = 20_000  # with less, barriers cost more than another thread gains
_BATCHES_PER_THREAD = 16
_POLL_SECONDS = 0.05
_SAMPLED = 256


class Job(NamedTuple):
    first: int  # components
    end: int
    threads: int
    capacity: int  # of one thread's working set


class Schedule:
    def __init__(self, layout: Layout, threads: int) -> None:
        components = layout.components
        rows = np.diff(components.rows[:, :SUMS], axis=0).sum(axis=1, dtype=np.int64)
        entries = np.append(0, np.cumsum(layout.rows.cells[layout.table(WIDE), 1], dtype=np.int64))
        entries = np.diff(entries[components.rows[:, WIDE] - layout.rows.first_wide])
        self.work = rows + entries // 2 + 2 * np.diff(components.variables)  # of one iteration, by component
        self.total_work = int(self.work.sum())
        self.threads = threads

        large = np.flatnonzero((self.work >= 2 * _WORK_PER_THREAD) & (self.work * threads > 0.6 * self.total_work))
        batch = max(self.total_work // (threads * _BATCHES_PER_THREAD), _WORK_PER_THREAD // 4)
        ends = np.cumsum(self.work)
        self.sample = np.searchsorted(ends, np.linspace(0, self.total_work, _SAMPLED))  # of components, by their work
        cuts = np.searchsorted(ends, np.arange(batch, self.total_work, batch), side="right")
        self.jobs = []
        for first, end in pairwise(sorted({0, len(rows), *cuts.tolist(), *large.tolist(), *(large + 1).tolist()})):
            size = min(threads, int(self.work[first]) // _WORK_PER_THREAD) if first in large else 1
            self.jobs.append(Job(first, end, size, int(rows[first:end].max()) // size + SUMS))
        # Teams go first, so that each finds its threads free.
        self.jobs.sort(key=lambda job: (-job.threads, -job.capacity))
        self.largest_team = self.jobs[0].threads if self.jobs else 1

    def run(self, solve: Callable[[Working, Team, int, int], None], poll: Callable[[], None]) -> None:
        """Call `solve` for each thread of each job, while this thread stays free for `poll` and Ctrl-C."""
        stop = np.zeros(1, np.int64)

        def work(job: Job, team: Team) -> None:
            working = Working(np.empty(job.capacity, np.uint32), np.empty(job.capacity), np.empty(job.capacity))
            solve(working, team, job.first, job.end)

        pool = ThreadPoolExecutor(self.threads, "srlc-admm")
        try:
            pending = set()
            for job in self.jobs:
                arrivals, board = np.zeros((job.threads, LINE), np.int64), np.zeros((job.threads, LINE))
                teams = (Team(rank, job.threads, arrivals, board, stop) for rank in range(job.threads))
                pending |= {pool.submit(work, job, team) for team in teams}
            while pending:
                finished, pending = wait(pending, _POLL_SECONDS)
                for future in finished:
                    future.result()
                poll()
        finally:
            stop[0] = 1
            pool.shutdown(cancel_futures=True)
