"""A checkout of any version of this project, which takes its turns in a process of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from sdsm_ros.datasets.frame import Frame
from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation.timing import Contender

# It runs in the checkout, whose package it therefore imports, and uses only what every release has.
_PROGRAM = """
import sys, numpy
from sdsm_ros import Completer, load_model

numpy.empty(30 << 20, numpy.uint8)  # after this, glibc keeps freed memory, as it does in the node
rgb, sparse, focal_px = numpy.load(sys.argv[1]).values()
complete = Completer(load_model(sys.argv[2]), sys.argv[3], int(sys.argv[4])).complete
out = numpy.empty_like(sparse[0])
for line in sys.stdin:
    at = int(line) % len(rgb)
    complete(rgb[at], sparse[at], focal_px=focal_px[at], out=out)
    print(flush=True)
"""


def check_release(checkout: Path) -> None:
    source = checkout / "sdsm_ros" / "model" / "shipped" / "kitti.yaml"
    if not source.is_file():
        raise SdsmError(f"{checkout} is not a checkout of sdsm_ros: {source} is missing")


@contextmanager
def earlier_release(
    checkout: Path, frames: Sequence[Frame], model: str, backend: str, threads: int
) -> Iterator[Contender]:
    """Its smooth completion, with its own model of that name, or else with its default."""

    def turn(index: int) -> None:
        assert process.stdin and process.stdout
        process.stdin.write(f"{index}\n".encode())
        if not process.stdout.readline():
            raise SdsmError(f"the release in {checkout} stopped with status {process.wait()}")

    shipped = checkout / "sdsm_ros" / "model" / "shipped"
    model = next(n for n in (model, "general", "kitti") if (shipped / f"{n}.yaml").exists())
    with tempfile.TemporaryDirectory() as folder:
        path, pipe = Path(folder, "frames.npz"), subprocess.PIPE
        np.savez(path, *zip(*((f.rgb, f.sparse, f.focal_px) for f in frames), strict=True))
        command = [sys.executable, "-c", _PROGRAM, str(path), model, backend, str(threads)]
        with subprocess.Popen(command, 0, cwd=checkout, stdin=pipe, stdout=pipe) as process:
            yield lambda index: partial(turn, index)
