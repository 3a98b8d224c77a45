"""Time sdsm_node at 10 Hz, from publish to depth received.

A node with depth alone subscribed, one with every output subscribed, a node that only relays, and
the bare completion take turns, ten frames at a time. Fresh processes give the first frame's time.
"""

import argparse
import itertools
import os
import queue
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager

import numpy as np
import psutil
import pytest
import rclpy
from harness import DENSE, RGBD, count_outputs, local_ros, probing, report_load, verdict
from sensor_msgs.msg import CameraInfo, Image
from support.live_ros import camera_info, header, image
from support.stand_ins import stand_in_where_missing

from sdsm_ros import Completer, load_model
from sdsm_ros.evaluation.workload import RIGS, shot_of
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.ros.node.heap import keep_freed_memory
from sdsm_ros.ros.replay.process import node_process

PERIOD_S = 0.1
BLOCK = 10
TOPICS = ("image", "sparse_depth")


def relay(namespace):
    """Once both messages of a frame are in, publish the depth image unchanged."""
    keep_freed_memory()  # as the node does, so that this flatters neither
    rclpy.init(args=[])
    node, held = rclpy.create_node("relay", namespace=namespace), {}
    publisher = node.create_publisher(Image, "dense/depth", 5)

    def take(message):
        held[message.encoding] = message
        if len(held) == 2:
            publisher.publish(held["32FC1"])
            held.clear()

    node.create_subscription(CameraInfo, "camera_info", lambda _: None, 10)
    for topic in TOPICS:
        node.create_subscription(Image, topic, take, 10)
    rclpy.spin(node)


class Stopwatch:
    def __init__(self, probe, arrivals, pid):
        self.probe, self._arrivals, self._pid, self._sent = probe, arrivals, pid, 0

    def round_trip(self, messages):
        self._sent += 1
        for message in messages:
            message.header = header(100 * self._sent)
        began = time.perf_counter()
        for topic, message in zip(TOPICS, messages, strict=True):
            self.probe.send(topic, message)
        return self._arrivals.get(timeout=60) - began

    def megabytes(self):
        return psutil.Process(self._pid).memory_info().rss / 1e6


@contextmanager
def started(camera, parameters=None):
    """The node, or without parameters the relay, once it has subscribed."""
    arrivals = queue.SimpleQueue()
    with ExitStack() as stack:
        probe = stack.enter_context(probing(lambda _: arrivals.put(time.perf_counter())))
        for topic in TOPICS:
            probe.offer(topic)
        if parameters:
            process = stack.enter_context(node_process(probe.get_namespace(), parameters))
            probe.checks.append(process.check)
        else:
            process = subprocess.Popen([sys.executable, __file__, "--relay", probe.get_namespace()])
            stack.callback(process.wait)
            stack.callback(process.kill)
        probe.connect(*TOPICS)
        probe.send("camera_info", camera_info(camera))
        yield Stopwatch(probe, arrivals, process.pid)


def paced(call, frames):
    """What `call` returns for each frame, at 10 Hz."""
    results = []
    for frame in frames:
        due = time.perf_counter() + PERIOD_S
        results.append(call(frame))
        time.sleep(max(due - time.perf_counter(), 0))
    return results


def first_frames(camera, parameters, messages):
    """Seconds from the start to subscribing, and the first and the later times of one frame."""
    began = time.perf_counter()
    with started(camera, parameters) as watch:
        ready = time.perf_counter() - began
        time.sleep(0.3)  # for the other half of discovery, which a relay waits for too
        first, *later = paced(watch.round_trip, [messages] * 6)
    return ready, first, np.median(later)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="frames to send; the synthetic street by default")
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--starts", type=int, default=5)
    parser.add_argument("--large", action="store_true", help="as 1920×1200 with 16 beams")
    parser.add_argument("--rgbd", action="store_true", help="count rgbd/ among the outputs")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--relay", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.relay:
        return relay(given.relay)
    report_load()
    stand_in_where_missing(pytest.MonkeyPatch())
    keep_freed_memory()
    dataset = open_dataset(given.data, DataOptions(labels=False))
    indices = [index % min(len(dataset), 5) for index in range(BLOCK)]
    frames = [shot_of(dataset, n, *RIGS[1]).frame if given.large else dataset[n] for n in indices]
    messages = [(image(frame.rgb, 0), image(frame.sparse, 0)) for frame in frames]
    if (camera := frames[0].camera) is None:
        parser.error("dense/points needs data with a calibration")
    producer = Producer(Completer(load_model(given.model), given.backend, given.threads))
    producer.warm_up(camera.height, camera.width)
    parameters = {"model": given.model, "backend": given.backend, "threads": given.threads}
    parameters.update(width=camera.width, height=camera.height)

    stamps = itertools.count(0, round(PERIOD_S * 1e9))

    def complete(frame):
        began = time.perf_counter()
        producer(frame.rgb, frame.sparse, camera, stamp_ns=next(stamps))
        return time.perf_counter() - began

    with local_ros(), ExitStack() as stack:
        # A warm cache includes Python's bytecode, which some environments never write.
        os.environ["PYTHONPYCACHEPREFIX"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        starts = [
            [first_frames(camera, each, messages[0]) for each in (parameters, None)]
            for _ in range(given.starts + 1)
        ]
        (ready_s, *node_s), (_, *relay_s) = np.median(starts[1:], axis=0)
        alone, watched, relayed = (
            stack.enter_context(started(camera, each)) for each in (parameters, parameters, None)
        )
        counts = count_outputs(watched.probe, DENSE | RGBD if given.rgbd else DENSE)
        paced(watched.round_trip, messages * 3)  # the preview's library is tried meanwhile
        counts.update(dict.fromkeys(counts, 0))
        turns = {
            "depth alone": (alone.round_trip, messages),
            "every output": (watched.round_trip, messages),
            "relay": (relayed.round_trip, messages),
            "completion": (complete, frames),
        }
        seconds = {name: [] for name in turns}
        for _ in range(-(-given.frames // BLOCK)):
            for name, turn in turns.items():
                seconds[name] += paced(*turn)
        megabytes = watched.megabytes()

    sent, completer = len(seconds["relay"]), producer.completer
    print(f"{given.model}, {sent} frames of {camera.width}×{camera.height} on {completer.device}")
    print(f"{'ms':<14}{'p50':>7}{'p99':>7}")
    for name, column in seconds.items():
        print(f"{name:<14}{1e3 * np.median(column):7.2f}{1e3 * np.percentile(column, 99):7.2f}")
    for name, (first, later) in (("node", node_s), ("relay", relay_s)):
        print(f"a fresh {name}: {1e3 * first:.2f} ms for its first frame, then {1e3 * later:.2f}")
    alone_s, watched_s, relayed_s, completion_s = map(np.median, seconds.values())
    excess_ms, load = 1e3 * (alone_s - relayed_s - completion_s), watched_s / alone_s
    first = (node_s[0] - relay_s[0]) / (node_s[1] - relay_s[1])
    start_s = ready_s + node_s[0]
    most_mb = 480 if given.large else 400
    verdict(
        {
            f"the other outputs came: {counts}": min(counts.values()) >= 0.9 * sent,
            f"every output ÷ depth alone = {load:.2f} (at most 1.15)": load <= 1.15,
            f"first frame ÷ median, beyond the relay's = {first:.2f} (at most 1.5)": first <= 1.5,
            f"node - relay - completion = {excess_ms:.2f} ms (at most 2)": excess_ms <= 2,
            f"start to first frame: {start_s:.2f} s (at most 3)": start_s <= 3,
            f"memory with every output: {megabytes:.0f} MB (under {most_mb} on the CPU)": (
                megabytes < most_mb or completer.backend_name != "cpu"
            ),
        }
    )


if __name__ == "__main__":
    main()
