"""Drive a drawn robot, and keep two costmaps: from a Nav2 file's sources, and from its LiDAR alone.

    python scripts/costmaps.py [--picture docs/costmaps.png]    up to low and thin things
    python scripts/costmaps.py --laps 5 --width 320             two minutes of loops and stops

The costmaps are a model of Nav2's VoxelLayer. docs/figures.md defines the scores.
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))

import numpy as np
from support.depot.picture import draw
from support.depot.place import APPROACH, LOOPS
from support.depot.robot import LIDARS, PERIOD_S, TROUBLES, Robot, record
from support.depot.scores import compare, judged
from support.depot.voxel_layer import SHIPPED_FILE

from sdsm_ros.products import OutputOptions


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--picture", type=Path, help="draw the last frame's costmaps to this PNG")
    add("--laps", type=int, help=f"drive loops of {LOOPS.lap_s:g} s in place of the approach")
    add("--file", type=Path, default=SHIPPED_FILE, help="Nav2's parameters")
    add("--sweeps", type=int, default=OutputOptions().sweeps, help="the node's parameter")
    add("--lidar", choices=LIDARS, default=Robot.lidar)
    add("--heights", type=float, nargs=2, default=(Robot.camera_m, Robot.lidar_m),
        metavar=("CAMERA", "LIDAR"), help="above the floor, in metres")  # fmt: skip
    add("--width", type=int, default=Robot.width, help="of the images")
    add("--no-odometry", action="store_true")
    add("--outdoors", action="store_true", help="take the walls and the roof away")
    add("--trouble", choices=TROUBLES, help="darkness, steps of the exposure, or jumps of the pose")
    return parser.parse_args()


def report(title: str, verdicts: list) -> None:
    scores = compare(verdicts)
    print(f"{title:<16}{'erased':>8}{'lost':>8}{'ghosts':>8}")
    for name, label in (("raw", "The LiDAR alone"), ("ours", "With sdsm_ros")):
        print("{:<16}{erased:>8}{lost:>8}{ghosts:>8.1f}".format(label, **scores[name]))
    means = {
        name: np.ma.masked_invalid([each.figures[name] for each in verdicts]).mean()
        for name in verdicts[0].figures
    }
    known = (f"{name} {mean:.1f}" for name, mean in means.items() if mean is not np.ma.masked)
    print("Depth and marks:", ", ".join(known), flush=True)


def main() -> None:
    given = arguments()
    robot = Robot(
        given.lidar, *given.heights, given.width, not given.no_odometry, given.outdoors,
        given.trouble,
    )  # fmt: skip
    drive, verdicts, track = LOOPS if given.laps else APPROACH, [], []
    per_lap = round(drive.lap_s / PERIOD_S)
    moments = record(robot, drive, given.laps or 1)
    for now, verdict in judged(moments, robot.camera, given.file, sweeps=given.sweeps):
        verdicts.append(verdict)
        track.append(now.place)
        if len(verdicts) % per_lap == 0:
            title = f"Lap {len(verdicts) // per_lap}" if given.laps else "The approach"
            report(title, verdicts[-per_lap:])
    if given.picture:
        draw(now, robot.camera, verdicts[-1], np.array(track), given.picture)


if __name__ == "__main__":
    main()
