"""Feed sdsm_node many frames, with malformed ones, bursts, restarts and jumps in time.

The camera drives towards one wall after another, with two LiDARs. Every output has a subscriber.
"""

import argparse
import time

import numpy as np
import psutil
import pytest
from harness import count_outputs, local_ros, probing, verdict
from nav_msgs.msg import Odometry
from sensor_msgs.msg import Image, PointCloud2
from support.live_ros import (
    BEST_EFFORT,
    RELIABLE,
    camera_info,
    cloud,
    header,
    image,
    pixels_of,
    scene,
    stamp_ms,
    values_of,
)
from support.stand_ins import stand_in_where_missing

from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.ros.replay.process import node_process
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.stamps import LONGEST_PAUSE_NS

LIDAR_TOPICS = {"points": ("points", PointCloud2), "depth": ("sparse_depth", Image)}
SPEED, SWEEP_DELAY_MS = 10.0, 3  # m/s; with no motion correction, depth would be 3 cm short
FIRST_MS = 10**9
IN_FLIGHT = 8  # fewer than a subscription queues, so that the node gets to count every frame
RESTART_EVERY, JUMP_EVERY, BURST_EVERY = 1000, 1700, 250
FAULTS = [
    ("image", "encoding", "nonsense"),
    ("image", "height", 10**6),
    ("image", "width", 0),
    ("image", "step", 1),
    ("sparse_depth", "encoding", "mono8"),
    ("sparse_depth", "step", 2**32 - 1),
    ("sparse_depth", "width", 7),
    ("points", "fields", []),
    ("points", "point_step", 2),
    ("points", "width", 10**7),
]


def depth_of(index):
    return 99 - index % 97  # a frame's travel nearer each time, so that sweeps are remembered


class Witness:
    """Each frame has its number in its frame_id and a depth of its own, so a mix-up shows."""

    def __init__(self):
        self.stamps = {}  # of the well-formed frames, until they are answered
        self.answers = self.wrong = self.unmoved = 0
        self.newest, self.last_ms = -1, 0
        self.after_pauses = 0  # frames come at many times their rate, so a busy node skips seconds

    def on_depth(self, message):
        index = int(message.header.frame_id)
        errors = pixels_of(message) - depth_of(index)
        # With one LiDAR's cloud malformed, the mask has holes. What has a depth must be right.
        right_depth = np.mean(np.abs(errors) < 0.1) > 0.8 and not (np.abs(errors) >= 0.1).any()
        self.unmoved += np.mean(errors < -0.015) > 0.5
        self.wrong += not (right_depth and self.stamps.pop(index, None) == stamp_ms(message))
        self.after_pauses += not 0 < stamp_ms(message) - self.last_ms <= LONGEST_PAUSE_NS / 1e6
        self.last_ms = stamp_ms(message)
        self.answers, self.newest = self.answers + 1, index


def restart_publishers(probe, kinds, qos):
    for topic, kind in kinds.items():
        probe.offer(topic, kind, qos)
    probe.until(lambda: all(probe.subscribed_as(topic) == [qos.reliability] for topic in kinds))
    probe.connect(*kinds)
    time.sleep(1)  # what a best-effort publisher sends before both ends have matched is gone


def pose(at_ms):
    """Of the camera's own frame, which moves along its axis."""
    message = Odometry(header=header(at_ms, "odom"), child_frame_id="camera_optical")
    message.pose.pose.position.z = SPEED * (at_ms - FIRST_MS) / 1e3
    return message


def soak(probe, witness, given, memory):
    random, frames, (height, width) = np.random.default_rng(0), given.frames, given.size
    rgb, sparse = scene(0, height, width)
    camera = Camera.pinhole(width, width, width / 2, height / 2, width, height)
    rays = camera.points_of(np.float32(sparse > 0))
    lidar, kind = LIDAR_TOPICS[given.input]
    kinds = {"image": Image, lidar: kind}
    if given.has_two_lidars:
        kinds["more"] = kind
    faults = [fault for fault in FAULTS if fault[0] in kinds]
    malformed = set(random.choice(frames - 2, frames // 20, replace=False).tolist())
    at_ms, resident = FIRST_MS, []

    def received():
        del probe.statuses[:-1]
        return max(witness.newest + 1, int(values_of(probe.statuses[-1])["frames_in"]))

    for index in range(frames):
        if index % RESTART_EVERY == 0:
            probe.until(lambda index=index: received() >= index)
            restart_publishers(
                probe, kinds, BEST_EFFORT if index // RESTART_EVERY % 2 else RELIABLE
            )
        at_ms += 100
        if index and index % JUMP_EVERY == 0:
            at_ms += 3_600_000 if index // JUMP_EVERY % 3 == 0 else -120_000
        messages, swept_ms = {"image": image(rgb, at_ms)}, at_ms + SWEEP_DELAY_MS
        if given.input == "points":
            ahead = [0, 0, SPEED * SWEEP_DELAY_MS / 1e3]
            clouds = [topic for topic in kinds if topic != "image"]
            for part, topic in enumerate(clouds):
                messages[topic] = cloud(
                    rays[part :: len(clouds)] * depth_of(index) - ahead, swept_ms
                )
                messages[topic].header.frame_id = topic
        else:
            messages[lidar] = image(np.float32(sparse > 0) * depth_of(index), swept_ms)
        messages["image"].header.frame_id = str(index)
        witness.stamps[index] = at_ms
        if index in malformed:
            topic, field, value = faults[random.integers(len(faults))]
            setattr(messages[topic], field, value)
            if not (topic == "points" and given.has_two_lidars):  # else the other one serves
                del witness.stamps[index]
        probe.until(lambda index=index: index - received() < IN_FLIGHT)
        probe.send("camera_info", camera_info(camera, at_ms))
        if given.input == "points":
            probe.send("odometry", pose(at_ms + 50))
        for topic in random.permutation(list(kinds)).tolist():
            probe.send(topic, messages[topic])
        if index % BURST_EVERY > IN_FLIGHT:
            time.sleep(0.004)
        if index >= frames // 10 and index % 100 == 0:
            resident.append(memory())
    return len(malformed), resident


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=20_000)
    parser.add_argument("--size", type=int, nargs=2, default=(96, 160), metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--input", choices=LIDAR_TOPICS, default="points")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--lidars", type=int, choices=(1, 2), default=2, help="for clouds")
    given = parser.parse_args()
    given.has_two_lidars = given.lidars == 2 and given.input == "points"
    witness = Witness()
    stand_in_where_missing(pytest.MonkeyPatch())
    parameters = {"backend": given.backend, "diagnostics_period": 0.1}
    parameters.update(model=given.model, input=given.input, extrinsic="0 0 0 0 0 0 1")
    if given.has_two_lidars:
        parameters.update(more_points="more", lidar_extrinsics="more=0 0 0 0 0 0 1")
    with (
        local_ros(),
        probing(witness.on_depth) as probe,
        node_process(probe.get_namespace(), parameters) as node,
    ):
        probe.checks.append(node.check)
        counts = count_outputs(probe)
        probe.until(lambda: probe.statuses, seconds=600)
        memory = psutil.Process(node.pid).memory_info
        malformed, resident = soak(probe, witness, given, lambda: memory().rss)
        time.sleep(2)
        status = probe.status()
    drops = {
        k.removeprefix("dropped_"): int(n) for k, n in status.items() if k.startswith("dropped_")
    }
    rgbd = sum(int(n) for k, n in status.items() if k.startswith(("rgbd_out", "rgbd_dropped_")))
    in_a_row = witness.answers - witness.after_pauses
    lone = int(status["memory_fallbacks"]) - witness.after_pauses
    print(
        f"{given.frames} frames for {given.model} on {status['backend']}, {malformed} malformed, "
        f"{(given.frames - 1) // RESTART_EVERY} restarts, {status['time_jumps']} jumps back"
    )
    print("dropped:", ", ".join(f"{count} {reason}" for reason, count in drops.items() if count))
    print("other outputs:", ", ".join(f"{count} {name}" for name, count in counts.items()))
    dropped, growth = sum(drops.values()), max(resident) / resident[0] - 1
    verdict(
        {
            f"the node ran to the end and exited with {node.returncode}": node.returncode == 0,
            f"{witness.answers} published + {dropped} dropped = {witness.answers + dropped}": (
                witness.answers + dropped == given.frames == int(status["frames_in"])
            ),
            f"{witness.wrong} outputs had a wrong stamp or depth": witness.wrong == 0,
            f"{witness.unmoved} were served without their pose (under a tenth)": (
                witness.unmoved < 0.1 * witness.answers
            ),
            f"rgbd/ published or dropped {rgbd}": rgbd == given.frames,
            f"{lone} of the {in_a_row} that followed no pause got one sweep (under a tenth)": (
                lone < 0.1 * in_a_row
            ),
            f"memory grew by {growth:.1%} from {resident[0] / 1e6:.0f} MB": growth <= 0.05,
            f"memory peaked at {max(resident) / 1e6:.0f} MB (under 400 on the CPU)": (
                max(resident) < 400e6 or status["backend"] != "cpu"
            ),
        }
    )


if __name__ == "__main__":
    main()
