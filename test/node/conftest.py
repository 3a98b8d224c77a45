from contextlib import ExitStack

import pytest

from sdsm_ros import Completer, load_model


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
    """What the node should publish with its default parameters."""
    completer = Completer(load_model("kitti"), "cpu")

    def complete(rgb, sparse, model=None, max_gap_px=32, **options):
        completer.model = model or load_model("kitti")
        return completer.complete(rgb, sparse, max_gap_px=max_gap_px, **options)

    return complete


@pytest.fixture
def running():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def probe(contexts, running):
    from support.live_ros import Probe, new_namespace

    from sdsm_ros.node.runtime import spinning

    made = Probe(new_namespace(), contexts[1])
    made.checks.append(running.enter_context(spinning(made)))
    return made


@pytest.fixture
def start(contexts, probe, running):
    """Start the node in this process, in the probe's namespace."""
    from rclpy.parameter import Parameter

    from sdsm_ros.node.depth_node import DepthNode
    from sdsm_ros.node.runtime import spinning
    from sdsm_ros.replay.process import GLOBAL_TOPICS

    def start_node(*remappings, **parameters):
        namespace = probe.get_namespace()
        rules = [*remappings, *(f"{name}:={namespace}{name}" for name in GLOBAL_TOPICS)]
        parameters = {"backend": "cpu", "diagnostics_period": 0.03, "pose_wait": 2, **parameters}
        node = DepthNode(
            context=contexts[0],
            namespace=namespace,
            cli_args=["--ros-args", *(word for rule in rules for word in ("-r", rule))],
            parameter_overrides=[Parameter(name, value=v) for name, v in parameters.items()],
        )
        probe.checks.append(running.enter_context(spinning(node)))
        probe.until(lambda: node.count_subscribers("dense/depth") and probe.statuses)
        return node

    return start_node
