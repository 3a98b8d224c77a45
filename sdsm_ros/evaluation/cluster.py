"""Mapping a function over items, in this process or on a dask.distributed cluster.

    with workers(address, setup) as spread:
        for result in spread(function, items): ...

`setup()` makes the state that items share, such as a Completer, once per process.
`function(state, item)` gives one result. Results come in the order of the items.
"""

import logging
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

import sdsm_ros
from sdsm_ros.errors import SdsmError

if TYPE_CHECKING:
    from distributed import Client, Future

Task = Callable[[Any, Any], Any]  # takes the state and an item
Spread = Callable[[Task, Iterable[object]], Iterator[Any]]
Job = tuple[str, Callable[[], object]]  # the name under which a worker keeps a state, and its setup

_log = logging.getLogger(__name__)
_CONNECT_SECONDS = 10
_PATIENCE_SECONDS = 5
_MAX_IN_FLIGHT = 256  # so that memory does not grow with the number of items

# A worker's state by job. A back end serves one frame at a time, with threads of its own.
_states: dict[str, object] = {}
_state_lock = threading.Lock()


@contextmanager
def workers(address: str | None, setup: Callable[[], object]) -> Iterator[Spread]:
    """Work on the cluster at `address`, or here if it is None. All arguments must pickle."""
    if address is None:
        state = setup()
        yield lambda function, items: (function(state, item) for item in items)
        return
    with connect(address) as client, warnings.catch_warnings():
        # A task's result is made again when its worker is lost. Scattered data would be gone.
        warnings.filterwarnings("ignore", "Sending large graph")
        job = client.submit(partial(tuple, (uuid.uuid4().hex, setup)), pure=False)
        try:
            yield partial(_spread, client, job)
        except Exception as error:
            if client.status == "running":
                raise
            raise SdsmError(f"the connection to the scheduler at {address} was lost") from error


def connect(address: str) -> "Client":
    """A dask.distributed client, to be used in a `with` block."""
    try:
        from distributed import Client
    except ImportError as error:
        raise SdsmError("--cluster needs Dask: pip install 'dask[distributed]'") from error
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks
    try:
        return Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SdsmError(f"no Dask scheduler answers at {address}: {error}") from error


def _spread(
    client: "Client", job: "Future", function: Task, items: Iterable[object]
) -> Iterator[object]:
    pending: deque[Future] = deque()
    for item in items:
        # Bound with partial, because Dask would look inside a plain argument for tasks.
        task = partial(_run, sdsm_ros.__version__, function, item)
        pending.append(client.submit(task, job, pure=False))
        if len(pending) >= _MAX_IN_FLIGHT:
            yield _result(client, pending.popleft())
    while pending:
        yield _result(client, pending.popleft())


def _result(client: "Client", future: "Future") -> object:
    from distributed import KilledWorker
    from distributed import TimeoutError as DaskTimeout

    told = False
    while True:
        try:
            return future.result(timeout=_PATIENCE_SECONDS)
        except DaskTimeout:
            if not told and not client.nthreads():
                _log.warning("the cluster has no worker; waiting for one to join")
                told = True
        except (KilledWorker, CancelledError, ImportError) as error:
            raise SdsmError(f"the cluster could not finish: {error}") from error


def _run(version: str, function: Task, item: object, job: Job) -> object:
    if version != sdsm_ros.__version__:
        raise SdsmError(f"a worker has sdsm_ros {sdsm_ros.__version__}, and this is {version}")
    name, setup = job
    with _state_lock:
        if name not in _states:
            _states.clear()
            _states[name] = setup()
        return function(_states[name], item)
