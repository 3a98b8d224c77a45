"""Time sdsm_node from publish to depth received, beside a node that only relays.

The node, the relay and a bare Completer.complete take turns, frame by frame. It also measures the
time from starting the node's process to its first frame, and its memory.
"""

import argparse
import os
import queue
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack

import numpy as np
import psutil
import rclpy
from harness import local_ros, probing, report_load, verdict
from sensor_msgs.msg import Image
from support.live_ros import header, image

from sdsm_ros import Completer, load_model
from sdsm_ros.datasets import DataOptions, open_dataset
from sdsm_ros.node.runtime import keep_freed_memory
from sdsm_ros.replay.process import node_process

PAUSE_S = 0.03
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

    for topic in TOPICS:
        node.create_subscription(Image, topic, take, 10)
    rclpy.spin(node)


class Stopwatch:
    def __init__(self, stack):
        self.arrivals = queue.SimpleQueue()
        self.probe = stack.enter_context(probing(lambda _: self.arrivals.put(time.perf_counter())))
        self.namespace = self.probe.get_namespace()
        self._sent = 0
        for topic in TOPICS:
            self.probe.offer(topic)

    def send(self, messages):
        self._sent += 1
        for message in messages:
            message.header = header(100 * self._sent)
        began = time.perf_counter()
        for topic, message in zip(TOPICS, messages, strict=True):
            self.probe.send(topic, message)
        return began

    def round_trip(self, messages):
        began = self.send(messages)
        return self.arrivals.get(timeout=60) - began


def start_to_first_frame(parameters, messages):
    with ExitStack() as stack:
        watch = Stopwatch(stack)
        began = time.perf_counter()
        node = stack.enter_context(node_process(watch.namespace, parameters))
        watch.probe.checks.append(node.check)
        watch.probe.connect(*TOPICS)
        watch.round_trip(messages)
        return time.perf_counter() - began


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", help="frames to send; the synthetic street by default")
    parser.add_argument("--frames", type=int, default=200)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--threads", type=int, default=0)
    parser.add_argument("--relay", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.relay:
        return relay(given.relay)
    report_load()
    dataset = open_dataset(given.data, DataOptions(labels=False))
    frames = [dataset[index] for index in range(min(len(dataset), 5))]
    messages = [(image(frame.rgb, 0), image(frame.sparse, 0)) for frame in frames]
    completer = Completer(load_model("kitti"), given.backend, given.threads)
    height, width = frames[0].sparse.shape
    parameters = {"backend": given.backend, "threads": given.threads}
    parameters.update(width=width, height=height)
    out, rows = np.empty((height, width), np.float32), []
    with local_ros(), ExitStack() as stack:
        # A warm cache includes Python's bytecode, which some environments never write.
        os.environ["PYTHONPYCACHEPREFIX"] = stack.enter_context(tempfile.TemporaryDirectory())
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        start_s = np.median([start_to_first_frame(parameters, messages[0]) for _ in range(6)][1:])
        node_watch, relay_watch = Stopwatch(stack), Stopwatch(stack)
        node = stack.enter_context(node_process(node_watch.namespace, parameters))
        other = subprocess.Popen([sys.executable, __file__, "--relay", relay_watch.namespace])
        stack.callback(other.wait)
        stack.callback(other.kill)
        for watch in (node_watch, relay_watch):
            watch.probe.connect(*TOPICS)
        time.sleep(1)
        for index in range(given.frames):
            frame, pair = frames[index % len(frames)], messages[index % len(frames)]
            row = []
            for watch in (node_watch, relay_watch):
                time.sleep(PAUSE_S)
                row.append(watch.round_trip(pair))
            time.sleep(PAUSE_S)
            began = time.perf_counter()
            completer.complete(frame.rgb, frame.sparse, max_gap_px=32, out=out)
            rows.append([*row, time.perf_counter() - began])
        megabytes = psutil.Process(node.pid).memory_info().rss / 1e6
    times_ms = 1e3 * np.array(rows)
    print(f"{given.frames} frames of {width}×{height} on {completer.device}")
    print(f"{'ms':<11}{'first':>7}{'p50':>7}{'p99':>7}")
    for name, column in zip(("node", "relay", "completion"), times_ms.T, strict=True):
        print(f"{name:<11}{column[0]:7.2f}{np.median(column):7.2f}{np.percentile(column, 99):7.2f}")
    excess_ms = np.median(times_ms, axis=0) @ (1, -1, -1)
    verdict(
        {
            f"node - relay - completion = {excess_ms:.2f} ms (at most 2)": excess_ms <= 2,
            f"start to first frame: {start_s:.2f} s (at most 3)": start_s <= 3,
            f"memory: {megabytes:.0f} MB (under 400 on the CPU)": (
                megabytes < 400 or completer.backend_name != "cpu"
            ),
        }
    )


if __name__ == "__main__":
    main()
