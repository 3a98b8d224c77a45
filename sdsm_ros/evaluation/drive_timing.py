"""The frame that users get: depth, marks and clears, on a moving robot with a full scene."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation.benchmark import Record
from sdsm_ros.evaluation.timing import Contender, interleave, ratio
from sdsm_ros.evaluation.workload import Shot, shot_of
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.layers.thinning import FULL_BEAMS
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer

LABELS = {"frame": "depth, marks and clears", "between": "an image between sweeps"}
# A job over another, and the most that this should be.
RATIOS = {
    "that frame ÷ IP-Basic": ("frame", "ip_basic", 0.8),
    "an image between sweeps ÷ that frame": ("between", "frame", 0.7),
}
_WARM_UP = 3


def frames_for(rounds: int) -> int:
    return OutputOptions().sweeps + _WARM_UP + rounds + 1


def time_drive(
    start: Callable[[], Completer],
    drive: Dataset,
    size: tuple[int, int],
    rounds: int,
    ip_basic: Callable[[Floats], Floats] | None,
) -> Record:
    """The drive's last frames are timed, at this width and height. Those before fill the scene."""
    rounds = min(rounds, (len(drive) - _WARM_UP - 1) // 2)
    if rounds < 1 or not drive.is_recording:
        raise SdsmError(f"--drive needs a recording of 6 frames or more, not {drive.description}")
    lead, out = len(drive) - _WARM_UP - rounds - 1, np.empty(size[::-1], np.float32)
    produce, keyed = Producer(start()), Producer(start())

    @lru_cache(maxsize=2)
    def shot(turn: int) -> Shot:
        return shot_of(drive, lead + turn, *size, FULL_BEAMS)

    def frame(turn: int) -> Callable[[], object]:
        return partial(shot(turn).serve, produce, out=out, marks=True, clears=True)

    def between(turn: int) -> Callable[[], object]:
        """The next frame's image, which is three times as far on as a 30 Hz camera's."""
        shot(turn).serve(keyed, OutputOptions(sweeps=1), out=out, rgbd=True)
        keyed.rgbd.at_sweep(out)
        later = shot(turn + 1).frame
        return partial(keyed.rgbd.between, later.rgb, later.stamp_ns or 0, later.pose, out)

    jobs: dict[str, Contender] = {"frame": frame}
    if ip_basic:
        jobs["ip_basic"] = lambda turn: partial(ip_basic, shot(turn).frame.sparse.copy())
    for turn in range(-lead, 0):
        frame(turn)()
    times = interleave(jobs | {"between": between}, rounds, _WARM_UP)
    ratios = {
        name: {"ratio": ratio(times[over], times[under]), "at_most": most}
        for name, (over, under, most) in RATIOS.items()
        if under in times
    }
    return {"data": drive.description, "frames_before": lead, "times": times, "ratios": ratios}
