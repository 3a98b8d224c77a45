"""Feed sdsm_node a 640×480 camera at 30 Hz and 16 beams at 10 Hz, with rgbd/ subscribed.

The robot drives to and fro in the synthetic hall, with no odometry.
"""

import argparse
import time

import numpy as np
import psutil
from harness import RGBD, count_outputs, local_ros, probing, report_load, verdict
from sensor_msgs.msg import PointCloud2
from support.live_ros import camera_info, cloud, header, image

from sdsm_ros.io.datasets.sources.street import Hall
from sdsm_ros.ros.replay.process import node_process
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

RATE_HZ, IMAGES_PER_SWEEP, WAY = 30, 3, 60  # images, each way


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--backend", default="auto")
    given = parser.parse_args()
    report_load()
    hall = Hall()
    hall.camera = camera = Camera.pinhole(460, 460, 319.5, 239.5, 640, 480)
    images = [image(hall.image(at / IMAGES_PER_SWEEP), 0) for at in range(WAY + 1)]
    sweeps = [hall.sweep(at) for at in range(WAY // IMAGES_PER_SWEEP + 1)]
    clouds = [cloud(each.cloud.points, 0) for each in sweeps]
    mount = " ".join(map(str, rigid.to_values(sweeps[0].camera_from_lidar)))
    parameters = {"backend": given.backend, "input": "points", "extrinsic": mount}
    parameters.update(width=camera.width, height=camera.height)
    with (
        local_ros(),
        probing(lambda _: None) as probe,
        node_process(probe.get_namespace(), parameters) as node,
    ):
        probe.checks.append(node.check)
        counts, process = count_outputs(probe, RGBD), psutil.Process(node.pid)
        probe.offer("image")
        probe.offer("points", PointCloud2)
        probe.connect("image", "points")
        probe.send("camera_info", camera_info(camera))
        time.sleep(1)
        sent, resident, began = RATE_HZ * given.seconds, [], time.perf_counter()
        cpu_s = sum(process.cpu_times()[:2])
        for number in range(sent):
            time.sleep(max(began + number / RATE_HZ - time.perf_counter(), 0))
            at, at_ms = WAY - abs(number % (2 * WAY) - WAY), 1000 + 1000 * number // RATE_HZ
            images[at].header = header(at_ms)
            probe.send("image", images[at])
            if number % IMAGES_PER_SWEEP == 0:
                clouds[at // IMAGES_PER_SWEEP].header = header(at_ms, "lidar")
                probe.send("points", clouds[at // IMAGES_PER_SWEEP])
            if number % RATE_HZ == 0:
                resident.append(process.memory_info().rss / 1e6)
        cores = (sum(process.cpu_times()[:2]) - cpu_s) / (time.perf_counter() - began)
        time.sleep(1)
    dropped = 1 - min(counts.values()) / sent
    early, late = (np.median(part) for part in np.array_split(resident, 5)[1::3])
    print(f"the node took {cores:.2f} cores")
    verdict(
        {
            f"{dropped:.2%} of {sent} images got no depth (under 2 %)": dropped < 0.02,
            f"memory went from {early:.0f} to {late:.0f} MB (within 3 %)": late < 1.03 * early,
        }
    )


if __name__ == "__main__":
    main()
