"""Train on drawn recordings that have no truth, and check each verdict against exact depth.

    python scripts/training_trials.py [--runs 0 5] [--fit-weights]

Each run writes a bag, gives it to sdsm_train, and serves another drive of the same rig as the node
would, with the start and with the model that was written. Other flags go to sdsm_train. It exits
with 1 unless each claim gains more right pixels than wrong ones, and each other model is its start.
"""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from drawn_drives import Drive, Rig

from sdsm_ros import Completer, load_model
from sdsm_ros.arrays import Doubles
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets.bag_export import export_frames
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import Producer

FRAMES, SETTLED, REACH_M = 60, 10, 20
TOLERANCE = 0.005  # of the pixels
RUNS = [
    (place, Rig(lidar, *faults))
    for faults in ((0.05, 0.3, 6), ())  # a noisy LiDAR with a dim and noisy camera, and good ones
    for place in ("hall", "room", "yard")
    for lidar in ("16 beams", "scattered", "32 beams")
    if faults or lidar != "32 beams"
]


def exact_scores(names: list[str], drive: Drive) -> Doubles:
    """By model: the share of the pixels within reach that are within 3 %, and the share of those
    with a value that are over 10 % off or in the sky."""
    producers, rows = [Producer(Completer(load_model(name), "cpu")) for name in names], []
    for index, frame in enumerate(drive):
        sweeps, exact = drive.sweep(index).sweeps, drive.exact(index)
        for producer in producers:
            made = producer(
                frame.rgb, sweeps, frame.camera, stamp_ns=frame.stamp_ns, pose=frame.pose
            )
            off = np.abs(made.depth / exact - 1)
            values = max(np.isfinite(made.depth).sum(), 1)
            rows.append([(off < 0.03)[exact < REACH_M].mean(), (off > 0.1).sum() / values])
    return np.asarray(np.reshape(rows, (len(drive), len(names), 2))[SETTLED:].mean(axis=0))


def trial(number: int, flags: list[str], folder: Path) -> bool:
    """Whether the command told the truth."""
    (place, rig), bag, model = RUNS[number], folder / "bag", folder / "model.yaml"
    with write_bag(bag) as writer:
        export_frames(Drive(place, rig, 40 + number, FRAMES), range(FRAMES), writer)
    program = sys.executable, "-c", "from sdsm_ros.cli.train import main; main()"
    words = bag, "-o", model, "--seed", number, "--json", "--no-check-calibration", *flags
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    done = subprocess.run([*program, *map(str, words)], capture_output=True, text=True)
    seconds = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before
    if done.returncode:
        sys.exit(done.stderr)
    is_claimed = json.loads(done.stdout)["beats_start"]
    unseen = Drive(place, rig, 140 + number, FRAMES)
    start, written = exact_scores([DEFAULT_MODEL, str(model)], unseen)
    gained, spoilt = written - start
    cells = [number, place, rig.lidar, f"{100 * rig.range_noise_m:g} cm"]
    cells += ["a gain" if is_claimed else "none"]
    cells += [f"{100 * right:.1f} / {100 * wrong:.1f}" for right, wrong in (start, written)]
    print("|", " | ".join(map(str, [*cells, f"{seconds:.0f}"])), "|", flush=True)
    return bool(gained > spoilt and gained >= -TOLERANCE) if is_claimed else gained == spoilt == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--runs", type=int, nargs="+", default=range(len(RUNS)))
    parser.add_argument("--keep", type=Path, help="A folder for the bags and the models.")
    arguments, flags = parser.parse_known_args()
    print("| Run | Place | LiDAR | Noise | Claim | Start | Written | CPU seconds |")
    failed = []
    with tempfile.TemporaryDirectory() as scratch:
        for number in arguments.runs:
            folder = (arguments.keep or Path(scratch)) / str(number)
            folder.mkdir(parents=True)
            if not trial(number, flags, folder):
                failed.append(number)
    if failed:
        sys.exit(f"exact depth denies runs {failed}")


if __name__ == "__main__":
    main()
