"""The rgbd/ topics, live."""

import threading
from importlib import import_module

import numpy as np
import pytest

pytest.importorskip("rclpy")

from sensor_msgs.msg import CameraInfo
from support.hall_drive import HALL, records, view
from support.live_ros import pixels_of
from support.sample_data import write_records

from sdsm_ros import SdsmError
from sdsm_ros.io.bags.messages import serialized
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.ros.node import rgbd
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Arrival, Match
from sdsm_ros.sensors.between import SweepForecast
from sdsm_ros.sensors.images import decode_depth
from sdsm_ros.sensors.stamps import FrameTimes, stamp_ns

pytestmark = pytest.mark.ros
MS = 1_000_000
MOUNTS = {
    "extrinsic": rigid.to_values(rigid.inverse(HALL.body_from_camera) @ HALL.body_from_lidar),
    "odometry_extrinsic": rigid.to_values(rigid.inverse(HALL.body_from_camera)),
}


@pytest.fixture
def play(start, probe, monkeypatch):
    """Starts the node, whose forecast has no clock here, so a busy machine changes nothing."""
    monkeypatch.setattr(SweepForecast, "is_within", lambda *_: False)
    monkeypatch.setattr(rgbd.SweepForecast, "may_take", never_overdue)

    def send(rows):
        for topic, _, message in rows:
            if topic != "/tf_static":
                probe.send(topic[1:], serialized(message))
                probe.wait_until_received(topic[1:])
            if topic == "/points" and send.waits:
                stamp = stamp_ns(message.header)
                probe.until(lambda at=stamp: any(stamp_ns(d.header) == at for d in probe.depths))

    def begin(**parameters):
        for topic, _, message in records(1)[1:]:
            package, _, name = message.__msgtype__.split("/")
            probe.offer(topic[1:], getattr(import_module(f"{package}.msg"), name))
        send.node, send.waits = (
            start(input="points", **MOUNTS, **{"input_timeout": 60.0} | parameters),
            True,
        )
        probe.connect("image", "points", "odometry", "camera_info")
        return send

    return begin


def never_overdue(self, image, gap_ns, _, may_take=SweepForecast.may_take):
    return may_take(self, image, gap_ns, image.at_ns)


def test_each_image_gets_the_triple_that_a_bag_gets(play, probe, sdsm):
    triples = [probe.listen("rgbd/depth"), probe.listen("rgbd/image")]
    triples.append(probe.listen("rgbd/camera_info", CameraInfo))
    rows, send = records(9), play()
    probe.until(lambda: all(send.node.count_subscribers(f"rgbd/{n}") for n in ("depth", "image")))
    send([row for row in rows if row[0] not in ("/image", "/points")])
    for number, sweep in enumerate(row for row in rows if row[0] == "/points"):
        images = [row for row in rows if row[0] == "/image"][3 * number : 3 * number + 3]
        send([*images[:2], sweep, images[2]])
        probe.until(lambda count=3 * number + 3: min(map(len, triples)) == count)
    sdsm("complete", write_records("in", rows), "-o", "out", "--rgbd", "--backend", "cpu")
    bag = Bag("out")
    for number, (depth, image, info) in enumerate(zip(*triples, strict=True)):
        now, z = view(number), pixels_of(depth)
        assert depth.header == image.header == info.header
        assert stamp_ns(depth.header) == now.stamp_ns and depth.header.frame_id == "optical"
        assert np.array_equal(pixels_of(image), now.rgb)
        offline = decode_depth(bag.read("/rgbd/depth", number))
        np.testing.assert_allclose(np.nan_to_num(z), np.nan_to_num(offline), atol=1e-4)
        # As depth_image_proc makes points. The hall's end wall is 11.8 m from the origin.
        rows_, cols = np.nonzero(np.isfinite(z))
        rays = np.c_[(cols - info.p[2]) / info.p[0], (rows_ - info.p[6]) / info.p[5], 0 * cols + 1]
        found, true = (rigid.move(now.pose, rays * d[rows_, cols, None]) for d in (z, now.truth))
        on_wall = np.isclose(true[:, 0], 11.8, atol=0.01)
        assert on_wall.sum() > 2000 and np.median(abs(found[on_wall, 0] - 11.8)) < 0.03
    probe.status(rgbd_out=9, rgbd_dropped_overload=0, rgbd_dropped_no_depth=0)


def test_nothing_is_kept_without_a_subscriber(play, probe):
    send = play()
    send(records(4))
    probe.status(frames_out=2, rgbd_out=0, rgbd_dropped_no_depth=0)
    with pytest.raises(SdsmError, match="rgbd=True"):
        send.node._processor._producer.rgbd.at_sweep()


def test_images_give_way_to_sweeps_and_end_when_the_lidar_does(play, probe):
    depths, send, busy = probe.listen("rgbd/depth"), play(), threading.Event()
    probe.until(lambda: send.node._rgbd.are_wanted)
    rows = records(9)
    images, sweeps = ([row for row in rows if row[0] == name] for name in ("/image", "/points"))
    send([*(row for row in rows if row[0] not in ("/image", "/points")), images[0], sweeps[0]])
    probe.until(lambda: depths)
    assert probe.set("input_timeout", 0.02).successful
    send.node._worker.submit(busy.wait, "load")
    send.waits = False
    send([*images[1:7], *sweeps[1:]])
    probe.until(lambda: send.node._health.drops["overload"])
    send.node._rgbd._has_time = lambda images: len(depths) > 1  # as if yet another sweep were due
    busy.set()
    probe.until(lambda: len(depths) == 2)
    send(images[7:8])
    probe.status(rgbd_out=2, rgbd_dropped_overload=5, rgbd_dropped_no_depth=1)
    assert [stamp_ns(each.header) for each in depths] == [view(n).stamp_ns for n in (0, 6)]


def test_only_an_image_that_the_next_sweep_may_take_waits_for_it():
    forecast = SweepForecast()
    for at in 0, 100 * MS:
        image, sweep = Arrival(None, at, at), Arrival(None, at, at + 60 * MS)
        forecast.note(Match(image, sweep, FrameTimes(at, at, at)))
    waits = [
        forecast.may_take(Arrival(None, at * MS, at * MS), 33 * MS, now * MS)
        for at, now in [(133, 160), (167, 167), (200, 200), (233, 255), (200, 361)]
    ]
    assert waits == [False, False, True, True, False]
    near = [forecast.is_within(20 * MS, now * MS) for now in (230, 245, 270, 300)]
    assert near == [False, True, True, False]
