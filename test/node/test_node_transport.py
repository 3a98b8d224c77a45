"""Time, transport and faults, over real DDS."""

import signal
import subprocess
import threading
import time

import pytest
from numpy.testing import assert_array_equal

pytest.importorskip("rclpy")

from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import Image, PointCloud2
from support.live_ros import BEST_EFFORT, ERROR, RELIABLE, WARN, image, pixels_of, scene, stamp_ms

from sdsm_ros import BackendError
from sdsm_ros.backends.cpu.outputs import HostOutputs
from sdsm_ros.products import Producer
from sdsm_ros.ros import CONFIGURATION_ERROR
from sdsm_ros.ros.node import intake
from sdsm_ros.ros.node.following import FollowedTopic
from sdsm_ros.ros.replay.process import node_process

pytestmark = pytest.mark.ros
RGB, SPARSE = scene()


@pytest.mark.parametrize("node_first", [True, False])
@pytest.mark.parametrize("order", [(RELIABLE, BEST_EFFORT), (BEST_EFFORT, RELIABLE)])
def test_the_node_follows_publishers_as_they_come_and_go(start, probe, node_first, order):
    if node_first:
        start()
    for restart, qos in enumerate([*order, order[1]]):
        for topic in ("image", "sparse_depth"):
            probe.offer(topic, Image, qos)
        if not node_first and not restart:
            start()
        probe.until(lambda qos=qos: probe.subscribed_as("image") == [qos.reliability])
        first_ms = restart * 10**6
        probe.keep_sending(
            RGB, SPARSE, first_ms, lambda at=first_ms: any(stamp_ms(d) >= at for d in probe.depths)
        )


def test_one_best_effort_publisher_among_reliable_ones_is_heard(start, probe):
    start("image:=remapped")
    probe.offer("remapped", Image, RELIABLE)
    probe.create_publisher(Image, "remapped", BEST_EFFORT)
    probe.until(lambda: probe.subscribed_as("remapped") == [ReliabilityPolicy.BEST_EFFORT])
    probe.status("remapped has a publisher, but no message", "fastdds.xml")


def test_gaps_from_a_best_effort_publisher_point_to_the_profile(start, probe):
    probe.offer("image", Image, BEST_EFFORT)
    start(input_timeout=60)
    probe.connect("image")
    probe.until(lambda: probe.subscribed_as("image") == [ReliabilityPolicy.BEST_EFFORT])
    for at in (0, 100, 200, 300, 400, 500, 800):
        probe.send("image", image(RGB, at))
    probe.status("image go missing", "fastdds.xml", images_missing=2)


@pytest.mark.parametrize("late", ["image", "sparse_depth"])
def test_each_sweep_gets_the_nearest_image_whichever_is_late(start, probe, late, monkeypatch):
    monkeypatch.setattr(intake, "PATIENCE_S", 60)  # a busy machine pauses the camera
    start()
    sweeps = (110, 225, 310, 390)
    events = [("image", RGB, at) for at in range(0, 500, 33)]
    events += [("sparse_depth", SPARSE, at) for at in sweeps]
    for topic, pixels, at in sorted(events, key=lambda e: e[2] + 120 * (e[0] == late)):
        probe.send(topic, image(pixels, at))
        time.sleep(0.02)
    probe.answer(396)
    status = probe.status(frames_in=4, frames_waiting=0)
    assert {stamp_ms(each) for each in probe.depths} <= {99, 231, 297, 396}
    assert int(status["frames_out"]) + int(status["dropped_overload"]) == 4


def test_different_clocks_are_measured_and_an_offset_mends_them(start, probe):
    from rclpy.parameter import Parameter

    node = start()
    wall_ms, began = 1_700_000_000_000, time.monotonic()

    def send_and_look():
        at = round(1000 * (time.monotonic() - began))
        probe.send("image", image(RGB, wall_ms + at))
        probe.send("sparse_depth", image(SPARSE, at))
        time.sleep(0.03)
        return "lidar_time_offset:=" in probe.statuses[-1].message and probe.statuses[-1].message

    advice = probe.until(send_and_look)
    assert advice.count(" Hz") == 2 and not probe.depths
    assert float(advice.split(":=")[1].split(";")[0]) == pytest.approx(wall_ms / 1000, abs=0.5)
    node.set_parameters([Parameter("lidar_time_offset", value=wall_ms / 1000)])
    probe.until(lambda: send_and_look() is None or probe.depths)


def test_a_looping_bag_resumes_and_one_late_message_is_no_jump(start, probe):
    start()
    for at in (5000, 5100, 5200):
        probe.complete(RGB, SPARSE, at)
    probe.send("sparse_depth", image(SPARSE, 4000))
    probe.complete(RGB, SPARSE, 5300)
    probe.status(time_jumps=0, dropped_late=1, frames_waiting=0)
    probe.send_frame(RGB, SPARSE, 1000)
    probe.complete(RGB, SPARSE, 1100)
    probe.status("jumped back", time_jumps=1)
    assert [stamp_ms(each) for each in probe.depths] == [5000, 5100, 5200, 5300, 1000, 1100]


def test_reception_goes_on_during_compute_and_the_newest_pair_wins(start, probe, monkeypatch):
    start()
    release, complete = threading.Event(), Producer.serving

    def held(*arguments, **options):
        release.wait(60)
        return complete(*arguments, **options)

    probe.complete(RGB, SPARSE, 0)
    probe.status(frames_waiting=0)
    monkeypatch.setattr(Producer, "serving", held)
    for count in range(1, 7):
        probe.send_frame(RGB, SPARSE, 100 * count)
    probe.status("faster", frames_in=7, frames_out=1, dropped_overload=4, frames_waiting=2)
    release.set()
    probe.answer(600)
    assert [stamp_ms(each) for each in probe.depths] == [0, 100, 600]


@pytest.mark.parametrize("stopped", ["image", "sparse_depth"])
def test_a_topic_that_stops_is_named_and_nothing_stale_goes_out(start, probe, stopped):
    start(input_timeout=0.3)
    probe.complete(RGB, SPARSE, 0)
    topic, pixels = ("image", RGB) if stopped != "image" else ("sparse_depth", SPARSE)
    stamps = iter(range(100, 10**9, 100))

    def only_one_is_named():
        probe.send(topic, image(pixels, next(stamps)))
        time.sleep(0.03)
        status = probe.statuses[-1]
        named = f"/{stopped} stopped" in status.message and f"/{topic} " not in status.message
        return named and status.level == ERROR

    probe.until(only_one_is_named)
    assert len(probe.depths) == 1


def test_a_topic_of_the_wrong_type_is_named(start, probe):
    probe.offer("sparse_depth", PointCloud2)
    start(input_timeout=0.05)
    probe.status("carries sensor_msgs/msg/PointCloud2", "nobody publishes", level=ERROR)


def break_the_back_end(monkeypatch, times):
    """The next frames fail after spoiling their output, as a CUDA fault might."""
    download, broken = HostOutputs.download, []

    def faulty(self, confidence):
        if len(broken) < times:
            broken.append(self._space)
            self._frame.out[:] = 123
            raise BackendError("an illegal memory access was encountered")
        assert self._space not in broken, "a back end that failed was used again"
        return download(self, confidence)

    monkeypatch.setattr(HostOutputs, "download", faulty)


def test_a_back_end_fault_costs_one_frame(start, probe, reference, monkeypatch):
    start(input_timeout=60)
    probe.complete(RGB, SPARSE, 0)
    break_the_back_end(monkeypatch, times=1)
    probe.send_frame(RGB, SPARSE, 100)
    probe.status("illegal memory access", level=WARN, dropped_backend_error=1)
    assert_array_equal(probe.complete(RGB, SPARSE, 200), reference(RGB, SPARSE))
    assert [stamp_ms(each) for each in probe.depths] == [0, 200]


def test_repeated_faults_end_the_node(start, probe, running, monkeypatch):
    start()
    break_the_back_end(monkeypatch, times=100)
    with pytest.raises(BackendError, match="3 times in a row"), running:
        probe.keep_sending(RGB, SPARSE, 0, lambda: probe.depths)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_the_process_serves_full_frames_says_why_it_is_idle_and_ends_cleanly(
    probe, reference, number, tmp_path
):
    psutil = pytest.importorskip("psutil")
    rgb, sparse = scene(height=352, width=1216)
    log = tmp_path / "log"
    parameters = {"backend": "cpu", "use_sim_time": True, "input_timeout": 0.2}
    parameters["diagnostics_period"] = 0.05
    with (
        log.open("w") as file,
        node_process(probe.get_namespace(), parameters, stdout=file, stderr=file) as node,
    ):
        probe.checks.append(node.check)
        probe.status("nobody publishes", level=ERROR)
        probe.status("nobody publishes", level=ERROR)
        assert log.read_text().count("no output: nobody publishes") == 1
        probe.keep_sending(rgb, sparse, 0, lambda: len(probe.depths) > 3)
        assert psutil.Process(node.pid).memory_info().rss < 400e6
        probe.send_frame(rgb, sparse, 10**7)
        node.send_signal(number)
        time.sleep(0.002)
        node.send_signal(number)
        assert node.wait(30) == 0
    assert "Traceback" not in log.read_text()
    assert_array_equal(pixels_of(probe.depths[0]), reference(rgb, sparse))


def test_a_node_that_cannot_start_exits_with_one_line(probe):
    parameters = {"model": "no such file.yaml"}
    with node_process(probe.get_namespace(), parameters, stderr=subprocess.PIPE) as node:
        said = node.communicate(timeout=60)[1].decode()
    assert node.returncode == CONFIGURATION_ERROR != 1
    assert "error: model 'no such file.yaml'" in said and "Traceback" not in said


def test_a_fast_topic_is_emptied_in_one_turn_of_the_executor(contexts, probe, running):
    listener, heard = Node("listener", namespace=probe.get_namespace(), context=contexts[0]), []
    running.callback(listener.destroy_node)
    FollowedTopic(listener, "fast", (Image,), heard.append, depth=100, drained=True)
    probe.offer("fast")
    probe.connect("fast")
    for at in range(40):
        probe.send("fast", image(SPARSE, at))
    probe.wait_until_received("fast")
    executor = SingleThreadedExecutor(context=contexts[0])
    running.callback(executor.shutdown)
    executor.add_node(listener)
    probe.until(lambda: executor.spin_once(timeout_sec=0.1) or heard)
    assert [stamp_ms(message) for message in heard] == list(range(40))
