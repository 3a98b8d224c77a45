import os
import socket
import sys
import time
import uuid

import pytest
from support.dask_cluster import local_cluster

from sdsm_ros import SdsmError
from sdsm_ros.evaluation import cluster


def new_state():
    return os.getpid(), uuid.uuid4().hex


def square(state, item):
    if item < 0:
        raise SdsmError(f"{item} is negative")
    time.sleep(0.02)
    return state, item * item


def test_without_an_address_the_work_is_done_here_with_one_state():
    with cluster.workers(None, new_state) as spread:
        states, squares = zip(*spread(square, range(3)), strict=True)
    assert squares == (0, 1, 4)
    assert len(set(states)) == 1 and states[0][0] == os.getpid()


def test_results_keep_their_order_when_a_worker_is_lost_and_errors_come_back():
    with local_cluster(2) as local, cluster.workers(local.address, new_state) as spread:
        results = []
        for result in spread(square, range(40)):
            if not results:  # this worker has the state, and results that nobody has fetched
                (lost,) = [worker for worker in local.workers if worker.pid == result[0][0]]
                lost.kill()
            results.append(result)
        with pytest.raises(SdsmError, match="-1 is negative"):
            list(spread(square, [1, -1]))
    assert [value for _, value in results] == [item * item for item in range(40)]
    assert sorted(pid for pid, _ in {state for state, _ in results}) == sorted(
        worker.pid for worker in local.workers
    )


def test_a_lost_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 3)
    with (
        local_cluster(0) as local,
        pytest.raises(SdsmError, match="scheduler"),
        cluster.workers(local.address, new_state) as spread,
    ):
        local.stop()
        list(spread(square, range(3)))


def test_a_silent_address_is_named(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "_CONNECT_SECONDS", 0.2)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(SdsmError, match=f"no Dask scheduler answers at {address}"):
            cluster.connect(address)


def test_missing_dask_is_named_with_its_install_line(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(SdsmError, match=r"pip install 'dask\[distributed\]'"):
        cluster.connect("unused")
