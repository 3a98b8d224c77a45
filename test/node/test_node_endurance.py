"""What must not slow the node down, end it, or outlive its owner."""

import itertools
import math
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

pytest.importorskip("rclpy")

from rclpy.parameter import Parameter
from support.live_ros import camera_info, cloud, image, pixels_of, scene, stamp_ms

from sdsm_ros import Completer, load_model
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.ros.node.settings import FIXED, NAMES, Settings
from sdsm_ros.sensors.camera import Camera

pytestmark = pytest.mark.ros
RGB, SPARSE = scene()
CAMERA = Camera.pinhole(30, 30, 20, 12, 40, 24)


def test_by_default_the_node_serves_the_default_model_and_watches_the_mount(start, probe):
    start(check_calibration=None)
    probe.send("camera_info", camera_info(CAMERA))
    probe.keep_sending(RGB, SPARSE, 1000, lambda: probe.status()["mount_frames_checked"] != "0")
    expected = Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))(RGB, SPARSE, CAMERA).depth
    assert_array_equal(probe.complete(RGB, SPARSE, 10**7), expected)
    status = probe.status(model=DEFAULT_MODEL, mount_verdict="unknown")
    assert load_model(DEFAULT_MODEL).has_quadrant_seed <= ("made for" not in status["message"])


def test_the_calibration_check_is_switched_on_and_off_while_running(start, probe):
    node = start()
    probe.send("camera_info", camera_info(CAMERA))
    assert probe.set("check_calibration", True).successful
    probe.keep_sending(RGB, SPARSE, 1000, lambda: probe.status().get("mount_frames_checked") == "1")
    node.set_parameters([Parameter("check_calibration", value=False)])
    probe.until(lambda: "mount_verdict" not in probe.status())


SWAPS = """
import sys
from contextlib import ExitStack
from numba.core import event
from support.live_ros import *
from sdsm_ros.ros.node.runtime import ros_session, spinning
from sdsm_ros.sensors.camera import Camera
from nav_msgs.msg import Odometry

with ros_session(), ExitStack() as stack:
    probe = Probe(new_namespace(), None)
    stack.enter_context(spinning(probe))
    start_node(
        stack, None, probe, odometry_extrinsic="0 0 0 0 0 0 1", pose_wait=10, model=sys.argv[1]
    )
    probe.send("camera_info", camera_info(Camera.pinhole(30, 30, 20, 12, 40, 24)))
    with event.install_recorder("numba:compiler_lock") as loads:
        for number, model in enumerate(sys.argv[1:]):
            assert probe.set("model", model).successful
            for at_ms in range(1000 * number, 1000 * number + 300, 100):
                if model == sys.argv[1]:
                    probe.send("odometry", Odometry(header=header(at_ms, "odom")))
                probe.complete(*scene(), at_ms)
            if not number:
                sweeps = probe.status(frames_waiting=0, frames_out=3)["sweeps"]
    print(len(loads.buffer), sweeps)
"""


@pytest.mark.parametrize("models", [[DEFAULT_MODEL], ["kitti", "lidar16", "nyu_x4"]])
def test_no_frame_of_the_first_models_kind_loads_a_kernel(models):
    """In a process of its own, where no other test has loaded them."""
    words = [sys.executable, "-c", SWAPS, *models]
    folder = Path(__file__).parents[1]
    loads, sweeps = map(int, subprocess.check_output(words, cwd=folder, timeout=600).split())
    assert loads == 0 and sweeps == 3


def test_no_value_of_any_parameter_ends_the_node(start, probe, tmp_path):
    files = {
        "deep.yaml": b"[" * 600 + b"]" * 600,
        "tagged.yaml": b"format: !!bool maybe",
        "binary.yaml": bytes(range(256)),
        "escapes.yaml": b'format: 1\n"\\0\\ud800": 1',
        "empty.png": b"",
        "cut.onnx": b"\x08",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "loop").symlink_to(tmp_path / "loop")
    paths = [str(tmp_path / name) for name in (*files, "loop", "", "empty.png/x")]
    paths += ["~models/mine.yaml", "x" * 300, "x/" * 3000, "%s %n {0}", "\n", ""]
    reals = st.floats() | st.sampled_from([1e-320, 1e-9, 0.05, 0.002, 1.0, 999.0, 4e9, -4e9])
    wholes = st.integers(-2, 70_000) | st.integers(-(2**63), 2**63 - 1)
    words = ["kitti", "nyu_x4", DEFAULT_MODEL, "sharp", "16UC1", "9e11 0 0 1 0 0 0"]
    letters = st.characters(codec="utf-8", exclude_characters="\0")
    texts = st.sampled_from(paths) | st.sampled_from(words) | st.text(letters, max_size=20)
    lists = [st.lists(items, max_size=7) for items in (reals, wholes, texts, st.just(b"1"))]
    by_type = {float: reals, int: wholes, str: texts, bool: st.booleans()}
    anything = st.one_of(st.none(), *by_type.values(), *lists)

    def changes_of(name):
        own = by_type[type(getattr(Settings, name, False))]
        return st.tuples(st.just(name), st.booleans().flatmap(lambda b: own if b else anything))

    start(input="points", extrinsic="0 0 0 0 0 0 1", diagnostics_period=0.5)
    probe.send("camera_info", camera_info(CAMERA))
    points, stamps = CAMERA.points_of(SPARSE), itertools.count(1000, 100)
    names = [*NAMES, *(name for name in NAMES if name not in FIXED), "use_sim_time", "unknown"]

    def serve():
        at = next(stamps)
        probe.send("image", image(RGB, at))
        probe.send("points", cloud(points, at, np.linspace(0, 0.01, len(points))))
        return at

    def holds(changes):
        for name, value in changes:
            result = probe.set(name, value)
            assert result.successful or result.reason
            if name == "pose_wait":  # a long one is no fault, but is slow
                probe.set(name, 0.0)
        serve()

    test = given(st.lists(st.sampled_from(names).flatmap(changes_of), min_size=4, max_size=6))(
        holds
    )
    for name in ("model", "body_mask", "camera_info_file"):
        test = example([(name, path) for path in paths])(test)
    probe.set("pose_wait", 0.0)
    settings(max_examples=30)(test)()
    defaults = replace(Settings(), extrinsic="0 0 0 0 0 0 1", pose_wait=0.0)
    for name in ("max_range", *sorted({*NAMES} - {*FIXED})):
        assert probe.set(name, getattr(defaults, name)).successful
    first = serve()
    probe.until(lambda: serve() and any(stamp_ms(d) >= first for d in probe.depths), pause=0.05)
    assert math.isfinite(np.nanmean(pixels_of(probe.depths[-1])))


def test_a_misspelt_parameter_is_warned_of(start, capfd):
    start(rectifed=False)
    assert "no parameter 'rectifed'; is it rectified?" in capfd.readouterr().err


def test_stamps_of_zero_take_the_latest_image_and_are_named(start, probe, reference, monkeypatch):
    monkeypatch.setattr("sdsm_ros.sensors.timing._ARRIVAL_TOLERANCE_NS", 10**11)  # a busy machine
    start()
    for count in range(1, 6):
        probe.send("image", image(scene(count)[0], 0))
        probe.status(images_in=count)
    probe.send("sparse_depth", image(SPARSE, 0))
    assert_array_equal(pixels_of(probe.answer(0)), reference(scene(5)[0], SPARSE))
    probe.status(f"the stamps of {probe.get_namespace()}/image are 0")


def test_a_node_ends_when_the_command_that_started_it_is_killed(probe):
    psutil = pytest.importorskip("psutil")
    code = (
        "import sys, time; from sdsm_ros.ros.replay.process import node_process\n"
        "parameters = {'backend': 'cpu', 'check_calibration': False}\n"
        "with node_process(sys.argv[1], parameters) as node:\n"
        "    print(node.pid, flush=True); time.sleep(600)"
    )
    words = [sys.executable, "-c", code, probe.get_namespace()]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as owner:
        try:
            node = psutil.Process(int(owner.stdout.readline()))
            probe.until(lambda: probe.statuses, seconds=600)
        finally:
            owner.kill()

    def has_ended():
        try:
            return node.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    try:
        probe.until(has_ended, seconds=30)
    finally:
        if not has_ended():
            node.kill()
