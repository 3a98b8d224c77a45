"""The host's time for a CUDA frame, messages in and depth out, beside that of release f14edd1.

    python scripts/cuda_host_time.py CHECKOUT_OF_f14edd1 DATA

It needs no GPU. Both releases run in this process, in turns, on a CuPy whose calls return at once,
so the kernels, the GPU's copies and the driver's own time are left out of both.
"""

import argparse
import importlib
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[1]
Serve = Callable[[object], object]


def present(shots: list) -> Serve:
    from sdsm_ros import Completer, load_model
    from sdsm_ros.model import DEFAULT_MODEL
    from sdsm_ros.products import Producer
    from sdsm_ros.sensors.clouds import read_layout
    from sdsm_ros.sensors.images import decode_color
    from sdsm_ros.sensors.projection import Sweep

    producer = Producer(Completer(load_model(DEFAULT_MODEL), "cuda"))
    out = np.empty_like(shots[0].frame.sparse)
    return lambda shot: producer(
        decode_color(shot.image_message),
        Sweep(read_layout(shot.cloud_message), shot.camera_from_lidar),
        shot.frame.camera,
        out=out,
    )


def released(shots: list) -> Serve:
    """As its node did, but for the check that a sweep had a return."""
    from sdsm_ros import Completer, load_model
    from sdsm_ros.sensors.camera import Camera
    from sdsm_ros.sensors.clouds import decode_cloud
    from sdsm_ros.sensors.images import decode_color
    from sdsm_ros.sensors.projection import project_cloud

    completer, c = Completer(load_model("kitti"), "cuda"), shots[0].frame.camera
    camera = Camera.pinhole(c.fx, c.fy, c.cx, c.cy, c.width, c.height)
    out = np.empty_like(shots[0].frame.sparse)
    return lambda shot: completer.complete(
        decode_color(shot.image_message),
        project_cloud(decode_cloud(shot.cloud_message), camera, shot.camera_from_lidar).sparse,
        focal_px=camera.focal_px,
        max_gap_px=32,
        out=out,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("release", type=Path)
    parser.add_argument("data")
    parser.add_argument("--rounds", type=int, default=300)
    arguments = parser.parse_args()
    if not (arguments.release / "sdsm_ros").is_dir():
        sys.exit(f"{arguments.release} is no checkout of sdsm_ros")
    sys.path[:0] = str(REPOSITORY), str(REPOSITORY / "test")
    sys.modules["cupy"] = importlib.import_module("support.cuda_emulation.idle").idle_cupy()
    from sdsm_ros.datasets import open_dataset
    from sdsm_ros.evaluation.workload import RIGS, shot_of

    dataset = open_dataset(arguments.data)
    rigs = [[shot_of(dataset, i, *rig) for i in range(min(len(dataset), 4))] for rig in RIGS]
    new = [present(shots) for shots in rigs]
    for serve, shots in zip(new, rigs, strict=True):
        serve(shots[0])  # so that all that it imports is loaded
    for name in [name for name in sys.modules if name.startswith("sdsm_ros")]:
        del sys.modules[name]
    sys.path.insert(0, str(arguments.release.resolve()))
    np.empty(30 << 20, np.uint8)  # after this, glibc keeps freed memory, as it does in the node
    for serve, shots in zip(new, rigs, strict=True):
        times = {serve: [], released(shots): []}
        for turn in range(arguments.rounds):
            for each, taken in times.items():
                started = time.thread_time()
                each(shots[turn % len(shots)])
                taken.append(1e3 * (time.thread_time() - started))
        now, before = map(statistics.median, times.values())
        camera, points = shots[0].frame.camera, len(shots[0].cloud.points)
        print(
            f"{camera.width}×{camera.height}, {points} points: {now:.2f} ms, "
            f"and {before:.2f} ms in f14edd1: {now / before:.2f} of it"
        )


if __name__ == "__main__":
    main()
