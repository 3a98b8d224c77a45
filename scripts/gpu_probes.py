"""The steps of gpu_check.py, each for a process of its own.

gpu_probes.py [--emulated] machine | kernels | frames DATA | sdsm_COMMAND ARGUMENT...
"""

import importlib
import platform
import shutil
import statistics
import subprocess
import sys
import time
from dataclasses import replace
from importlib import metadata
from pathlib import Path

import numpy as np

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.backends.cuda.device import Device
from sdsm_ros.backends.cuda.source import kernel_names, kernel_source
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.model import DEFAULT_MODEL, Gabor
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep

REPOSITORY = Path(__file__).resolve().parents[1]
MOST_FRAMES = 5
LEAST_AGREEMENT = 0.999
EVERYTHING = {"confidence": True, "points": True, "marks": True, "clears": True}


def machine() -> None:
    print(platform.platform(), f"Python {platform.python_version()}", sep="\n")
    for package in metadata.distributions():
        if (package.name or "").lower().startswith(("cupy", "cuda", "nvidia", "numpy", "numba")):
            print(package.name, package.version)
    for path in Path("/etc/nv_tegra_release"), Path("/proc/device-tree/model"):
        if path.exists():
            print(path.read_text(errors="replace").strip("\0\n"))
    for command in (
        ["git", "-C", str(REPOSITORY), "describe", "--always", "--dirty"],
        ["nvidia-smi", "--query-gpu=name,driver_version,memory.total", "--format=csv"],
        ["nvpmodel", "-q"],
    ):
        if shutil.which(command[0]):
            subprocess.run(command)


def kernels() -> None:
    """Small frames that launch every kernel, plainly and in a graph, with little CPU work."""
    launched, launch = set(), Device.launch

    def noting(self: Device, name: str, *values: object, **options: int) -> None:
        launched.add(name)
        launch(self, name, *values, **options)

    Device.launch = noting
    random, camera = np.random.default_rng(0), Camera.pinhole(300, 300, 65, 20, 131, 67)
    rgb = random.integers(0, 255, (camera.height, camera.width, 3), np.uint8)
    rays = np.c_[random.uniform(-0.3, 0.3, (1500, 2)), np.ones(1500)]
    sweep = Sweep(Cloud((rays * np.where(rays[:, :1] > 0, 5, 20)).astype(np.float32)), np.eye(4))
    options = OutputOptions()
    vars(options)["body"] = np.tri(camera.height, camera.width, -50, bool)
    producer = Producer(Completer(load_model(DEFAULT_MODEL), "cuda"))
    print(producer.completer.device)
    other_order = replace(load_model("kitti"), reversible=0, gabor=(Gabor(0.8), Gabor(1.5, 1)))
    for model in *map(load_model, (DEFAULT_MODEL, "kitti")), other_order:
        producer.completer.model = model
        for _ in range(2):
            producer(rgb, sweep, camera, options, sparse=True, **EVERYTHING)
    producer.completer.model = load_model(DEFAULT_MODEL)
    rgb[:, : camera.width // 2] //= 4  # contrast, without which memory is not trusted
    for stamp_ns in range(1, 5):
        producer(
            rgb, [sweep] * 2, camera, OutputOptions(sweeps=2), stamp_ns=stamp_ns, pose=np.eye(4)
        )
    for lens in camera, replace(camera, distortion=(-0.2,)):
        producer(rgb, sweep, lens, rgbd=True)
        producer.rgbd.at_sweep()
    print(f"{len(launched)} kernels ran")
    if missed := set(kernel_names(kernel_source())) - launched:
        sys.exit(f"these did not: {', '.join(sorted(missed))}")


def frames(data: str) -> None:
    """From the cloud, where the data has one, to all outputs."""
    dataset, least = open_dataset(data), 1.0
    cuda, cpu = (Producer(Completer(load_model(DEFAULT_MODEL), name)) for name in ("cuda", "cpu"))
    is_emulated = "emulated" in cuda.completer.device
    print(f"{dataset.description}: the share of pixels within 1 mm + 0.01 % of the CPU's")
    for index in range(min(len(dataset), 1 if is_emulated else MOST_FRAMES)):
        frame, scan = dataset[index], dataset.sweep(index)
        lidar = frame.sparse
        if scan.cloud is not None and scan.camera_from_lidar is not None:
            lidar = Sweep(scan.cloud, scan.camera_from_lidar, scan.motion)
        inputs, wanted = (frame.rgb, lidar, frame.camera), {"points": frame.camera is not None}
        for name, edges in (DEFAULT_MODEL, "sharp"), (DEFAULT_MODEL, "smooth"), ("kitti", "smooth"):
            cuda.completer.model = cpu.completer.model = load_model(name)
            options, seconds = OutputOptions(edges=edges), []
            expected = cpu(*inputs, options, confidence=True, **wanted)
            made = cuda(*inputs, options, confidence=True, **wanted)
            share = np.isclose(made.depth, expected.depth, 1e-4, 1e-3, equal_nan=True).mean()
            sure = np.isclose(made.confidence, expected.confidence, 0, 0.01).mean()
            least = min(least, share, sure)
            line = f"{frame.name} {name} {edges}: {share:.3%}, confidence within 0.01 at {sure:.3%}"
            if wanted["points"]:
                line += f", {len(made.points)} points for {len(expected.points)}"
                if abs(len(made.points) - len(expected.points)) > 2 + len(expected.points) / 100:
                    least = 0
            if not is_emulated:
                for _ in range(30):
                    started = time.perf_counter()
                    cuda(*inputs, options, out=made.depth)
                    seconds.append(time.perf_counter() - started)
                line += f"; {1e3 * statistics.median(seconds):.2f} ms to depth, host to host"
            print(line)
    if least < LEAST_AGREEMENT:
        sys.exit(f"CUDA and the CPU must agree at {LEAST_AGREEMENT:.1%} of the pixels")


def main(arguments: list[str]) -> None:
    if arguments[0] == "--emulated":
        sys.path.append(str(REPOSITORY / "test"))
        from support.cuda_emulation import EmulatedCupy

        sys.modules["cupy"] = EmulatedCupy()
        arguments = arguments[1:]
    if arguments[0].startswith("sdsm_"):
        sys.argv = arguments
        importlib.import_module(f"sdsm_ros.cli.{arguments[0].removeprefix('sdsm_')}").main()
    else:
        {"machine": machine, "kernels": kernels, "frames": frames}[arguments[0]](*arguments[1:])


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except SdsmError as error:
        sys.exit(f"error: {error}")
