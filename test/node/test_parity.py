"""The same messages, in any order and with any delays, give the same depth live and from a bag."""

import itertools
import math
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

pytest.importorskip("rclpy")

from support.live_ros import MS, Probe, new_namespace, pixels_of, stamp_ms, start_node
from support.sample_data import write_records
from support.street import Street

from sdsm_ros import Completer, load_model
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.messages import serialized
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.serving import serve
from sdsm_ros.io.datasets.sources.street import (
    BODY_FROM_CAMERA,
    BODY_FROM_LIDAR,
    CAMERA_FROM_LIDAR,
    START_NS,
)
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions
from sdsm_ros.ros.node import depth_node, intake, rig_topics, waiting
from sdsm_ros.ros.node.runtime import spinning
from sdsm_ros.ros.node.worker import Worker
from sdsm_ros.sensors import rigid

pytestmark = pytest.mark.ros
FRAMES = 4
MOUNTS = {("base", "optical"): BODY_FROM_CAMERA, ("base", "lidar"): BODY_FROM_LIDAR}


@dataclass(frozen=True)
class Vehicle:
    lidar: str = "points"
    info: str = "per image"
    mount: str = "tf_static"
    poses: str = "odometry"
    stamps: str = "good"
    fast_camera: bool = False
    delays_ms: tuple = (0, 0, 0, 0)  # of the images, the sweeps, the calibration and the poses


@st.composite
def vehicles(draw):
    def one(*choices):
        return draw(st.sampled_from(choices))

    lidar = one("rolling points", "points", "depth")
    mount = one("tf_static", "slow tf", "tf stamped 0", *["extrinsic"] * (lidar != "depth"))
    # Given an extrinsic and odometry, the node reads /tf only once a frame has shown the need.
    failing = ["stale odometry and tf", "unlinked odometry and tf"] * (mount != "extrinsic")
    frame_delays, rig_delays = st.integers(0, 120), st.integers(0, 60)
    return Vehicle(
        lidar,
        one("per image", "latched", "uncalibrated at first", *["wrong size"] * (lidar == "depth")),
        mount,
        one("tf", "odometry", "none", *failing),
        one("good", "good", "good", "sweeps at 0"),
        draw(st.booleans()),
        draw(st.tuples(frame_delays, frame_delays, rig_delays, rig_delays)),
    )


@cache
def scenes(rolling):
    street = Street(FRAMES, scale=0.125, rolling=rolling)
    return street, [(street.image(index), street.sweep(index)) for index in range(FRAMES)]


def recording(vehicle):
    """Topic, time of arrival and message."""
    street, frames = scenes(vehicle.lidar == "rolling points")
    image_delay, sweep_delay, info_delay, pose_delay = (ms * MS for ms in vehicle.delays_ms)
    first, rows = START_NS - 400 * MS, []
    if vehicle.mount in ("tf_static", "extrinsic"):
        rows.append(("tf_static", first, messages.transforms(0, MOUNTS)))
    else:
        for at in (first - 1000 * MS, first, first + 1000 * MS):
            stamp = at * (vehicle.mount == "slow tf")
            rows.append(("tf", at, messages.transforms(stamp, MOUNTS)))
    for at in range(first, street.stamp_of(FRAMES), 25 * MS):
        if "tf" in vehicle.poses:
            links = {("odom", "base"): street.at(at)}
            rows.append(("tf", at + pose_delay, messages.transforms(at, links)))
        if "odometry" in vehicle.poses:
            head = messages.header(at - 9000 * MS * ("stale" in vehicle.poses), "odom")
            body = "trailer" if "unlinked" in vehicle.poses else "base"
            rows.append(("odometry", at + pose_delay, messages.odometry(head, body, street.at(at))))
    if vehicle.info != "per image":
        camera = replace(street.camera, width=99) if vehicle.info == "wrong size" else street.camera
        info = messages.camera_info(messages.header(0, "optical"), camera)
        if vehicle.info == "uncalibrated at first":
            info.k[:], info.p[:] = 0, 0
        rows.append(("camera_info", first, info))
    for index, (rgb, sweep) in enumerate(frames):
        at = street.stamp_of(index)
        for shift in (-33 * MS, 0, 33 * MS) if vehicle.fast_camera else [0]:
            head = messages.header(at + shift, "optical")
            pixels = np.roll(rgb, shift // MS, axis=1)
            rows.append(("image", at + shift + image_delay, messages.image(head, pixels, "rgb8")))
            if vehicle.info in ("per image", "uncalibrated at first"):
                zoomed = replace(street.camera, fx=street.camera.fx + index + shift / MS / 100)
                info = messages.camera_info(head, zoomed)
                rows.append(("camera_info", at + shift + info_delay, info))
        head = messages.header(street.lidar_stamp_of(index) * (vehicle.stamps == "good"), "lidar")
        if vehicle.lidar == "depth":
            row = "sparse_depth", at + sweep_delay, messages.image(head, sweep.sparse, "32FC1")
        else:
            row = "points", at + sweep_delay, messages.cloud(head, sweep.cloud)
        rows.append(row)
    return sorted(rows, key=lambda row: row[1])


class PatientWorker(Worker):
    """Drops no frame for overload, which a bag does not know."""

    def submit(self, job):
        with self._lock:
            earlier = self._waiting.get("")
            super().submit(job if earlier is None else lambda: (earlier(), job()))
        return False


def live_depths(contexts, rows, parameters, frames):
    """The node's clock follows the recording, so that a busy machine changes nothing."""
    now, received = SimpleNamespace(ns=rows[0][1]), Counter()

    def counting(method, name):
        def counted(self, *arguments):
            method(self, *arguments)
            received[name or arguments[0]] += 1

        return counted

    with ExitStack() as stack:
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        clock = SimpleNamespace(monotonic_ns=lambda: now.ns, monotonic=lambda: now.ns / 1e9)
        for module in (intake, rig_topics, waiting):
            patch.setattr(module, "time", clock)
        patch.setattr(intake, "PATIENCE_S", math.inf)
        patch.setattr(depth_node, "Worker", PatientWorker)
        lidar = "points" if parameters["input"] == "points" else "sparse_depth"
        for owner, method, name in (
            (intake.Intake, "_on_image", "image"),
            (intake.Intake, "_on_sweep", lidar),
            (rig_topics.RigTopics, "_take", None),
        ):
            patch.setattr(owner, method, counting(getattr(owner, method), name))
        probe = Probe(new_namespace(), contexts[1])
        probe.checks.append(stack.enter_context(spinning(probe)))
        for topic, kind in {topic: message.__msgtype__ for topic, _, message in rows}.items():
            package, _, name = kind.split("/")
            probe.offer(topic, getattr(import_module(f"{package}.msg"), name))
        node = start_node(stack, contexts[0], probe, pose_wait=0.09, **parameters)
        topics = {topic for topic, _, _ in rows}
        if parameters["extrinsic"] and "odometry" in topics:
            topics.discard("tf")
        probe.connect(*topics)
        probe.until(lambda: topics - {"image", lidar} <= node._rig.expected)

        def set_clock(at_ns):
            with node._rig.using():
                now.ns = at_ns

        sent = Counter()
        for topic, at_ns, message in rows:
            set_clock(at_ns)
            if topic in ("image", lidar):  # so that the frames meet the rig as it then is
                probe.until(lambda: node._worker.jobs < 2)
            if topic in topics:
                probe.send(topic, serialized(message))
                sent[topic] += 1
                probe.until(lambda: received == sent, pause=0.0003)
        set_clock(now.ns + 10**9)
        probe.until(lambda: node._worker.jobs < 2)
        patch.setattr(intake, "PATIENCE_S", -math.inf)

        def has_finished():
            set_clock(now.ns + 10**9)
            return len(probe.depths) + node._health.drops.total() >= frames

        probe.until(has_finished)
        return {stamp_ms(depth): pixels_of(depth) for depth in probe.depths}


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    pytest.importorskip("tf2_msgs.msg")
    root = tmp_path_factory.mktemp("parity")
    return (root / str(number) for number in itertools.count())


@settings(max_examples=10, phases=[Phase.explicit, Phase.generate])
@given(vehicles())
@example(Vehicle(delays_ms=(0, 0, 40, 0)))
@example(Vehicle("rolling points", poses="stale odometry and tf", delays_ms=(10, 55, 0, 50)))
@example(Vehicle("rolling points", poses="unlinked odometry and tf", mount="slow tf"))
@example(Vehicle("rolling points", info="latched"))
@example(Vehicle(mount="tf stamped 0", poses="none"))
@example(Vehicle("depth", info="wrong size"))
def test_the_node_and_a_bag_give_the_same_depth(contexts, folders, vehicle):
    rows, path = recording(vehicle), next(folders)
    extrinsic = rigid.to_values(CAMERA_FROM_LIDAR) if vehicle.mount == "extrinsic" else ""
    write_records(path, [(f"/{topic}", at_ns, message) for topic, at_ns, message in rows])
    dataset = open_dataset(path, DataOptions(labels=False, extrinsic=extrinsic))
    is_calibrated = vehicle.info != "wrong size"
    assert dataset.has_poses == (vehicle.poses != "none" and is_calibrated)
    completer = Completer(load_model(DEFAULT_MODEL), "cpu")
    served = list(serve(dataset, range(len(dataset)), lambda: completer, OutputOptions()))
    frames = [frame for _, frame, _ in served]
    assert len(frames) >= FRAMES - (vehicle.stamps != "good")

    kind = "depth" if vehicle.lidar == "depth" else "points"
    parameters = {"input": kind, "extrinsic": extrinsic}
    live = live_depths(contexts, rows, parameters, len(frames))
    assert sorted(live) == [frame.stamp_ns // MS for frame in frames]
    for _, frame, offline in served:
        assert_array_equal(live[frame.stamp_ns // MS], offline.depth)
    if dataset.has_poses and vehicle.stamps == "good" and len({f.camera for f in frames}) == 1:
        assert any(made.sweeps > 1 for *_, made in served), [made.fallback for *_, made in served]
