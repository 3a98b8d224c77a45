import sys
from contextlib import ExitStack
from functools import partial

import pytest
from support.stand_ins import stand_in_where_missing

from sdsm_ros import Completer, load_model
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.returns import AUTO_GAP


@pytest.fixture(scope="module")
def libraries():
    """What builds dense/points. Afterwards, no test meets a stand-in."""
    with pytest.MonkeyPatch.context() as patch:
        stand_in_where_missing(patch)
        yield
    for name, module in list(sys.modules.items()):
        if name.startswith("sensor_msgs_py") and "stand_ins" in repr(module):
            del sys.modules[name]


@pytest.fixture(scope="session")
def contexts():
    """One DDS participant for the node and another for the probe."""
    rclpy = pytest.importorskip("rclpy")
    made = [rclpy.Context(), rclpy.Context()]
    for context in made:
        rclpy.init(args=[], context=context)
    yield made
    for context in made:
        rclpy.shutdown(context=context)


@pytest.fixture(scope="session")
def reference():
    """What the node should publish for one sweep, with the parameters that `start` gives it."""
    completer, default = Completer(load_model(DEFAULT_MODEL), "cpu"), load_model(DEFAULT_MODEL)

    def complete(rgb, sparse, model=default, **options):
        completer.model = model  # which also forgets the spacing of earlier frames
        edges = "sharp" if model.has_quadrant_seed else "smooth"
        return completer.complete(rgb, sparse, max_gap_px=AUTO_GAP, edges=edges, **options)

    return complete


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def probe(contexts, running):
    from support.live_ros import Probe, new_namespace

    from sdsm_ros.ros.node.runtime import spinning

    made = Probe(new_namespace(), contexts[1])
    made.checks.append(running.enter_context(spinning(made)))
    return made


@pytest.fixture
def start(contexts, probe, running):
    from support.live_ros import start_node

    return partial(start_node, running, contexts[0], probe)
