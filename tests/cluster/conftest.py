"""One cluster of three worker processes, on the loopback interface, for all of these tests."""

import logging

import dask.config
import pytest
from cluster_support import LOOPBACK
from distributed import Client, LocalCluster

from srlc.runtime.admm import load_kernels


@pytest.fixture(scope="session")
def client():
    load_kernels()  # so that the workers do not all compile them
    with (
        LocalCluster(
            n_workers=3, threads_per_worker=1, memory_limit="2GB", silence_logs=logging.CRITICAL, **LOOPBACK
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def splitting():
    """Split components however small they are."""
    with dask.config.set({"srlc.split-above": 0}):
        yield
