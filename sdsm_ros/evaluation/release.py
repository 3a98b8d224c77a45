"""A checkout of an earlier release, which works in a process of its own when it is its turn."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from sdsm_ros.datasets.frame import Frame
from sdsm_ros.errors import SdsmError

Turn = Callable[[str, int], None]  # does "complete" or "points" with the frame of that number

# It runs in the checkout, whose package it therefore imports. Its node kept freed memory, as
# glibc does once a large block has been freed.
_PROGRAM = """
import sys, cv2, numpy
from sdsm_ros import Completer, load_model
from sdsm_ros.node.views import coloured_points
from sdsm_ros.sensors.camera import Camera

cv2.setNumThreads(int(sys.argv[2]))
numpy.empty(30 << 20, numpy.uint8)
rgb, sparse, lenses = numpy.load(sys.argv[1]).values()
cameras = [Camera.pinhole(*lens) for lens in lenses]
complete = Completer(load_model("kitti"), "cpu", int(sys.argv[2])).complete
dense = [complete(*f, focal_px=c.focal_px, max_gap_px=32) for *f, c in zip(rgb, sparse, cameras)]
for line in sys.stdin:
    work, index = line.split()
    at = int(index) % len(rgb)
    if work == "points":
        coloured_points(rgb[at], dense[at], cameras[at])
    else:
        complete(rgb[at], sparse[at], focal_px=cameras[at].focal_px)
    print(flush=True)
"""


def check_release(checkout: Path) -> None:
    source = checkout / "sdsm_ros" / "node" / "views.py"
    if not source.is_file():
        raise SdsmError(f"{checkout} is not a checkout of sdsm_ros f14edd1: {source} is missing")


@contextmanager
def earlier_release(checkout: Path, frames: Sequence[Frame], threads: int) -> Iterator[Turn]:
    def turn(work: str, index: int) -> None:
        assert process.stdin and process.stdout
        process.stdin.write(f"{work} {index}\n".encode())
        if not process.stdout.readline():
            raise SdsmError(f"the release in {checkout} stopped with status {process.wait()}")

    cameras = [frame.camera for frame in frames if frame.camera]
    lenses = [(c.fx, c.fy, c.cx, c.cy, c.width, c.height) for c in cameras]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "frames.npz")
        np.savez(path, [f.rgb for f in frames], [f.sparse for f in frames], lenses)
        command, pipe = [sys.executable, "-c", _PROGRAM, str(path), str(threads)], subprocess.PIPE
        with subprocess.Popen(command, 0, cwd=checkout, stdin=pipe, stdout=pipe) as process:
            yield turn
