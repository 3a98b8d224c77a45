"""What a CUDA frame issues and moves, counted as the kernels' code for an Orin runs on this CPU.

    python scripts/cuda_counts.py DATA [--model NAME] [--large] [--everything] [--memory]

The times are a lower bound that is projected from these counts, and no measurement.
"""

import argparse
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

REPOSITORY = Path(__file__).resolve().parents[1]
sys.path[:0] = str(REPOSITORY), str(REPOSITORY / "test")

# ruff: noqa: E402
from support.cuda_emulation import EmulatedCupy

from sdsm_ros import Completer, load_model
from sdsm_ros.evaluation.workload import RIGS, shot_of
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer
from sdsm_ros.sensors.clouds import read_layout
from sdsm_ros.sensors.projection import Sweep

# An Orin Nano 8 GB has 32 schedulers at 625 MHz, and 68 GB/s. A launch is taken to cost 5 µs.
ISSUES_PER_MS, BYTES_PER_MS, LAUNCH_MS = 32 * 625e3, 68e6, 0.005


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--large", action="store_true", help="1920×1200 with 16 beams")
    parser.add_argument("--everything", action="store_true", help="confidence and clouds too")
    parser.add_argument("--memory", action="store_true", help="the 11th frame, with the held scene")
    arguments = parser.parse_args()
    dataset = open_dataset(arguments.data)
    cupy = sys.modules["cupy"] = EmulatedCupy(integrated=True)
    producer = Producer(Completer(load_model(arguments.model), "cuda"))
    wanted = dict.fromkeys(("confidence", "points", "marks", "clears"), arguments.everything)
    for index in range(11) if arguments.memory else (10, 10):  # the first sends the tables too
        shot, reading = shot_of(dataset, index, *RIGS[arguments.large]), dataset.sweep(index)
        sweep = Sweep(read_layout(shot.cloud_message), shot.camera_from_lidar)
        moment = {"stamp_ns": reading.stamp_ns, "pose": reading.pose} if arguments.memory else {}
        del cupy.log[:], cupy.counts[:]
        producer(shot.frame.rgb, sweep, shot.frame.camera, **wanted, **moment)

    rows, registers = defaultdict(lambda: np.zeros(4)), {}
    for kernel, counts in cupy.counts:
        ms = LAUNCH_MS + max(counts.warp_instructions / ISSUES_PER_MS, counts.bytes / BYTES_PER_MS)
        rows[kernel.name] += 1, counts.warp_instructions / 1e6, counts.bytes / 1e6, ms
        registers[kernel.name] = kernel.registers
    print("| | launches | warp instructions, M | moved, MB | projected, ms | registers |")
    print("|---|---|---|---|---|---|")
    for name, row in [*rows.items(), ("all", sum(rows.values()))]:
        cells = "{:.0f} | {:.2f} | {:.1f} | {:.3f}".format(*row)
        print(f"| {name} | {cells} | {registers.get(name, '')} |")
    up, down, cleared = (sum(cupy.moved(way)) / 1e6 for way in ("up", "down", "set"))
    print(
        f"\n{up:.2f} MB up, {down:.2f} MB down, {cleared:.2f} MB cleared, "
        f"{cupy.memory.device_bytes() / 1e6:.0f} MB on the device"
    )


if __name__ == "__main__":
    main()
