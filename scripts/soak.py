"""Feed sdsm_node many frames, with malformed ones, bursts, restarts and jumps in time."""

import argparse
import time

import numpy as np
import psutil
from harness import local_ros, probing, verdict
from sensor_msgs.msg import Image
from support.live_ros import (
    BEST_EFFORT,
    RELIABLE,
    header,
    image,
    pixels_of,
    scene,
    stamp_ms,
    values_of,
)

from sdsm_ros.replay.process import node_process

TOPICS = ("image", "sparse_depth")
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
    ("sparse_depth", "header", header(0)),
]


def depth_of(index):
    return 2 + index % 97


class Witness:
    """Each frame has its number in its frame_id and a depth of its own, so a mix-up shows."""

    def __init__(self):
        self.stamps = {}  # of the well-formed frames, until they are answered
        self.answers = self.wrong = 0
        self.newest = -1

    def on_depth(self, message):
        index = int(message.header.frame_id)
        right_depth = np.allclose(pixels_of(message), depth_of(index), rtol=1e-4)
        self.wrong += not (right_depth and self.stamps.pop(index, None) == stamp_ms(message))
        self.answers, self.newest = self.answers + 1, index


def restart_publishers(probe, qos):
    for topic in TOPICS:
        probe.offer(topic, Image, qos)
    probe.until(lambda: all(probe.subscribed_as(topic) == [qos.reliability] for topic in TOPICS))
    probe.connect(*TOPICS)
    time.sleep(1)  # what a best-effort publisher sends before both ends have matched is gone


def soak(probe, witness, frames, size, memory):
    random = np.random.default_rng(0)
    rgb, sparse = scene(0, *size)
    malformed = set(random.choice(frames - 2, frames // 20, replace=False).tolist())
    at_ms, resident = 10**9, []

    def received():
        del probe.statuses[:-1]
        return max(witness.newest + 1, int(values_of(probe.statuses[-1])["frames_in"]))

    for index in range(frames):
        if index % RESTART_EVERY == 0:
            probe.until(lambda index=index: received() >= index)
            restart_publishers(probe, BEST_EFFORT if index // RESTART_EVERY % 2 else RELIABLE)
        at_ms += 100
        if index and index % JUMP_EVERY == 0:
            at_ms += 3_600_000 if index // JUMP_EVERY % 3 == 0 else -120_000
        messages = {
            "image": image(rgb, at_ms),
            "sparse_depth": image(np.float32(sparse > 0) * depth_of(index), at_ms + 3),
        }
        messages["image"].header.frame_id = str(index)
        if index in malformed:
            topic, field, value = FAULTS[random.integers(len(FAULTS))]
            setattr(messages[topic], field, value)
        else:
            witness.stamps[index] = at_ms
        probe.until(lambda index=index: index - received() < IN_FLIGHT)
        for topic in random.permutation(TOPICS).tolist():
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
    parser.add_argument("--backend", default="auto")
    given = parser.parse_args()
    witness = Witness()
    parameters = {"backend": given.backend, "diagnostics_period": 0.1}
    with (
        local_ros(),
        probing(witness.on_depth) as probe,
        node_process(probe.get_namespace(), parameters) as node,
    ):
        probe.checks.append(node.check)
        probe.create_subscription(Image, "dense/confidence", lambda message: None, 1)
        probe.until(lambda: probe.statuses, seconds=600)
        memory = psutil.Process(node.pid).memory_info
        malformed, resident = soak(probe, witness, given.frames, given.size, lambda: memory().rss)
        time.sleep(2)
        status = probe.status()
    drops = {k.removeprefix("dropped_"): int(n) for k, n in status.items() if "dropped_" in k}
    print(
        f"{given.frames} frames on {status['backend']}, {malformed} malformed, "
        f"{(given.frames - 1) // RESTART_EVERY} restarts, {status['time_jumps']} jumps back"
    )
    print("dropped:", ", ".join(f"{count} {reason}" for reason, count in drops.items() if count))
    dropped, growth = sum(drops.values()), max(resident) / resident[0] - 1
    verdict(
        {
            f"the node ran to the end and exited with {node.returncode}": node.returncode == 0,
            f"{witness.answers} published + {dropped} dropped = {witness.answers + dropped}": (
                witness.answers + dropped == given.frames == int(status["frames_in"])
            ),
            f"{witness.wrong} outputs had a wrong stamp or depth": witness.wrong == 0,
            f"memory grew by {growth:.1%} from {resident[0] / 1e6:.0f} MB": growth <= 0.05,
        }
    )


if __name__ == "__main__":
    main()
