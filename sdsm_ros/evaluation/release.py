"""A checkout of any version of this project, which takes its turns in a process of its own."""

import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation.timing import Contender
from sdsm_ros.evaluation.workload import Shot

OWN_CHECKOUT = Path(__file__).parents[2]
# As text, so that it imports the package of the folder that it runs in.
_PROGRAM = Path(__file__).with_name("contestant.py").read_text(encoding="utf-8")


def check_release(checkout: Path) -> None:
    source = checkout / "sdsm_ros" / "model" / "shipped" / "kitti.yaml"
    if not source.is_file():
        raise SdsmError(f"{checkout} is not a checkout of sdsm_ros: {source} is missing")


class Release(ExitStack):
    """Its jobs on some frames, with its own model of that name, or else with its default."""

    def __init__(
        self, checkout: Path, shots: Sequence[Shot], model: str, backend: str, threads: int
    ) -> None:
        super().__init__()
        self._checkout, self._count = checkout, len(shots)
        self.takes_clouds = (checkout / "sdsm_ros" / "products").is_dir()
        shipped = checkout / "sdsm_ros" / "model" / "shipped"
        model = next(n for n in (model, "general", "kitti") if (shipped / f"{n}.yaml").exists())
        path = Path(self.enter_context(tempfile.TemporaryDirectory()), "frames.npz")
        cameras = [shot.frame.camera for shot in shots]
        arrays: dict[str, Any] = {
            "rgb": [shot.frame.rgb for shot in shots],
            "sparse": [shot.frame.sparse for shot in shots],
            "lenses": [(c.fx, c.fy, c.cx, c.cy) for c in cameras if c],
            "mounts": [shot.camera_from_lidar for shot in shots],
        }
        arrays |= {f"cloud{n}": shot.cloud.points for n, shot in enumerate(shots)}
        np.savez(path, **arrays)
        self._arguments = str(path), model, backend, str(threads)

    def serving(self, job: str) -> Contender:
        """`job` is smooth, or cuda_host: a cloud to depth, on a GPU that takes no time."""
        process = self.enter_context(self._process(job))
        return lambda index: partial(self._turn, process, index)

    def starting(self, index: int) -> Callable[[], None]:
        """From a new process's start to the depth of its first cloud."""
        return lambda: self._turn(self.enter_context(self._process("cloud")), index)

    def _process(self, job: str) -> subprocess.Popen[bytes]:
        command, pipe = [sys.executable, "-c", _PROGRAM, job, *self._arguments], subprocess.PIPE
        return subprocess.Popen(command, 0, cwd=self._checkout, stdin=pipe, stdout=pipe)

    def _turn(self, process: subprocess.Popen[bytes], index: int) -> None:
        assert process.stdin and process.stdout
        process.stdin.write(f"{index % self._count}\n".encode())
        if not process.stdout.readline():
            raise SdsmError(f"the release in {self._checkout} stopped with status {process.wait()}")
