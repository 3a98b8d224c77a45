"""The node's work on a frame, from an image and a cloud as messages to each output as one.

DDS is left out. Each rig's jobs take turns with the other's, so that all ratios are of one run.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import cv2
import numpy as np

from sdsm_ros.evaluation.baselines import delaunay
from sdsm_ros.evaluation.peers import Peer
from sdsm_ros.evaluation.timing import Contender, Timing, interleave
from sdsm_ros.evaluation.workload import Shot
from sdsm_ros.io.bags import messages
from sdsm_ros.io.reports.preview import preview
from sdsm_ros.model import Model, load_model
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer, Products
from sdsm_ros.sensors.clouds import read_layout
from sdsm_ros.sensors.images import decode_color
from sdsm_ros.sensors.projection import Sweep

LABELS = {
    "depth": "messages to depth",
    "with_confidence": "  with confidence",
    "with_points": "  with points",
    "with_all": "  with both",
    "half_scale": "  at output scale ½",
    "preview": "preview alone",
    "smooth": "smooth completion",
    "sharp": "sharp, with confidence",
    "kitti": "completion by kitti",
    "ip_basic": "IP-Basic",
    "delaunay": "Delaunay",
}
# A job on the small (0) or the large (1) rig, over another, and the most that this should be.
RATIOS = {
    "the model ÷ IP-Basic": ((0, "smooth"), (0, "ip_basic"), 1.5),
    "messages to depth ÷ IP-Basic, large rig": ((1, "depth"), (1, "ip_basic"), 0.7),
    "sharp with confidence ÷ smooth": ((0, "sharp"), (0, "smooth"), 1.25),
    "time per pixel, large rig ÷ small rig": ((1, "smooth"), (0, "smooth"), 1.5),
    "output scale ½ ÷ full size, large rig": ((1, "half_scale"), (1, "depth"), None),
    "kitti ÷ IP-Basic": ((0, "kitti"), (0, "ip_basic"), None),
}
_SLOW_ROUNDS = 3


def time_whole_path(
    name: str,
    backend: str,
    threads: int,
    rigs: Sequence[Sequence[Shot]],
    rounds: int,
    ip_basic: Peer | None = None,
) -> dict[str, Any]:
    """`rigs` holds the frames of the small rig, and those of the large one."""
    model = load_model(name)
    cv2.setNumThreads(threads)
    np.empty(30 << 20, np.uint8)  # after this, glibc keeps freed memory, as it does in the node
    paths = [_Path(partial(Completer, backend=backend, threads=threads), model, s) for s in rigs]
    jobs = {(n, name): job for n, path in enumerate(paths) for name, job in path.jobs().items()}
    jobs[0, "kitti"] = paths[0].completing(Completer(load_model("kitti"), backend, threads))
    for number, path in enumerate(paths if ip_basic else ()):
        jobs[number, "ip_basic"] = path.peer(ip_basic)
    slow = {(number, "delaunay"): path.peer(delaunay) for number, path in enumerate(paths)}
    times = interleave(jobs, rounds) | interleave(slow, min(rounds, _SLOW_ROUNDS), warm_up=1)

    def ratio(over: tuple[int, str], under: tuple[int, str]) -> float:
        pixels = rigs[over[0]][0].frame.sparse.size / rigs[under[0]][0].frame.sparse.size
        return times[over]["median_ms"] / times[under]["median_ms"] / pixels

    return {
        "rigs": [
            path.describe({name: times[n, name] for name in LABELS if (n, name) in times})
            for n, path in enumerate(paths)
        ],
        "ratios": {
            name: {"ratio": ratio(over, under), "at_most": most}
            for name, (over, under, most) in RATIOS.items()
            if over in times and under in times
        },
    }


class _Path:
    """One rig's jobs. A completer keeps buffers for one size, so each size has its own."""

    def __init__(self, start: Callable[[Model], Completer], model: Model, shots: Sequence[Shot]):
        self._shots = shots
        self._full, self._half = Producer(start(model)), Producer(start(model))
        self._completer = start(model)
        self._out, self._confidence = np.empty((2, *shots[0].frame.sparse.shape), np.float32)

    def jobs(self) -> dict[str, Contender]:
        def serving(**wanted: Any) -> Contender:
            return lambda index: partial(self._serve, index, **wanted)

        def picture(index: int) -> Callable[[], object]:
            made = self._serve(index, sparse=True)
            assert made.sparse is not None
            return partial(preview, made.rgb, made.sparse, made.metres)

        return {
            "depth": serving(),
            "with_confidence": serving(confidence=True),
            "with_points": serving(points=True),
            "with_all": serving(confidence=True, points=True),
            "half_scale": serving(options=OutputOptions(output_scale=0.5)),
            "preview": picture,
            "smooth": self.completing(self._completer),
            "sharp": self.completing(self._completer, edges="sharp", confidence=self._confidence),
        }

    def completing(self, completer: Completer, **keywords: Any) -> Contender:
        def job(index: int) -> Callable[[], object]:
            f = self._shot(index).frame
            return partial(
                completer.complete, f.rgb, f.sparse, focal_px=f.focal_px, out=self._out, **keywords
            )

        return job

    def peer(self, fill: Any) -> Contender:
        return lambda index: partial(fill, self._shot(index).frame.sparse.copy())

    def describe(self, times: dict[str, Timing]) -> dict[str, Any]:
        frame, points = self._shots[0].frame, self._serve(0, points=True).points
        assert points is not None
        return {
            "size": "{1}×{0}".format(*frame.sparse.shape),
            "points_in": len(self._shots[0].cloud.points),
            "returns": int(np.count_nonzero(frame.sparse)),
            "points_out": len(points),
            "times": times,
        }

    def _shot(self, index: int) -> Shot:
        return self._shots[index % len(self._shots)]

    def _serve(
        self,
        index: int,
        options: OutputOptions = OutputOptions(),  # noqa: B008 (it is frozen)
        **wanted: bool,
    ) -> Products:
        shot, whole = self._shot(index), options.output_scale == 1
        sweep = Sweep(read_layout(shot.cloud_message), shot.camera_from_lidar)
        frame = decode_color(shot.image_message), sweep, shot.frame.camera, options
        keywords: dict[str, Any] = {**wanted, "out": self._out if whole else None}
        made = (self._full if whole else self._half)(*frame, **keywords)
        head = shot.image_message.header
        messages.image(head, made.depth, options.encoding)
        if made.confidence is not None:
            messages.image(head, made.confidence.copy(), "32FC1")
        if made.points is not None:
            messages.coloured_cloud(head, made.points.copy())
        return made
