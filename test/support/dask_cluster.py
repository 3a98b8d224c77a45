"""A real Dask cluster on loopback, whose workers are processes that a test may kill."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import pytest


@contextmanager
def local_cluster(worker_count):
    """Yield the scheduler's `address` and `stop()`, and the `workers` as Popen objects."""
    distributed = pytest.importorskip("distributed")
    environment = {
        **os.environ,
        "PYTHONPATH": os.pathsep.join([str(Path(__file__).parents[1]), *sys.path]),
    }
    with distributed.LocalCluster(
        n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0", processes=True
    ) as cluster:
        command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address]
        command += ["--host=127.0.0.1", "--nthreads=2", "--no-nanny", "--no-dashboard"]
        command += ["--dashboard-address=127.0.0.1:0"]
        workers = [
            subprocess.Popen(command, env=environment, stderr=subprocess.DEVNULL)
            for _ in range(worker_count)
        ]
        try:
            if workers:
                cluster.wait_for_workers(worker_count, timeout=120)
            yield SimpleNamespace(
                address=cluster.scheduler_address, workers=workers, stop=cluster.close
            )
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
