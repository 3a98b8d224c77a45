"""The node's work on a frame, from an image and a cloud as messages to each output as one.

DDS is left out. Each rig's jobs take turns with the other's, so that all ratios are of one run.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.evaluation.baselines import delaunay
from sdsm_ros.evaluation.benchmark import Record, completing
from sdsm_ros.evaluation.timing import Contender, in_turn, interleave, ratio
from sdsm_ros.evaluation.workload import Shot
from sdsm_ros.io.reports.preview import preview
from sdsm_ros.model import Model, load_model
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer, Products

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
    "the model ÷ IP-Basic": ((0, "smooth"), (0, "ip_basic"), 1.3),
    "messages to depth ÷ IP-Basic, large rig": ((1, "depth"), (1, "ip_basic"), 0.7),
    "sharp with confidence ÷ smooth": ((0, "sharp"), (0, "smooth"), 1.25),
    "time per pixel, large rig ÷ small rig": ((1, "smooth"), (0, "smooth"), 1.5),
    "output scale ½ ÷ full size, large rig": ((1, "half_scale"), (1, "depth"), None),
    "kitti ÷ IP-Basic": ((0, "kitti"), (0, "ip_basic"), None),
}
_SLOW_ROUNDS = 3
_LONE, _HALF = OutputOptions(sweeps=1), OutputOptions(sweeps=1, output_scale=0.5)


def time_whole_path(
    start: Callable[[Model], Completer],
    model: Model,
    rigs: Sequence[Sequence[Shot]],
    rounds: int,
    ip_basic: Callable[[Floats], Floats] | None = None,
) -> Record:
    """`rigs` holds the frames of the small rig, and those of the large one."""
    jobs, slow, described = dict[tuple[int, str], Contender](), {}, []
    for rig, shots in enumerate(rigs):
        full, half, completer = Producer(start(model)), Producer(start(model)), start(model)
        frames = [shot.frame for shot in shots]
        out, confidence = np.empty((2, *frames[0].sparse.shape), np.float32)
        serve = partial(Shot.serve, produce=full, options=_LONE, out=out)
        own = {
            "depth": in_turn(shots, serve),
            "with_confidence": in_turn(shots, partial(serve, confidence=True)),
            "with_points": in_turn(shots, partial(serve, points=True)),
            "with_all": in_turn(shots, partial(serve, confidence=True, points=True)),
            "half_scale": in_turn(shots, partial(Shot.serve, produce=half, options=_HALF)),
            "preview": in_turn(shots, _preview, partial(serve, sparse=True)),
            "smooth": completing(completer, frames, out=out),
            "sharp": completing(completer, frames, out=out, edges="sharp", confidence=confidence),
        }
        if rig == 0:
            own["kitti"] = completing(start(load_model("kitti")), frames, out=out)
        if ip_basic:
            own["ip_basic"] = in_turn(frames, ip_basic, lambda frame: frame.sparse.copy())
        jobs |= {(rig, name): job for name, job in own.items()}
        slow[rig, "delaunay"] = in_turn([frame.sparse for frame in frames], delaunay)
        described.append(_describe(shots[0], serve(shots[0], points=True)))
    times = interleave(jobs, rounds) | interleave(slow, min(rounds, _SLOW_ROUNDS), warm_up=1)
    for (rig, name), timing in times.items():
        described[rig]["times"][name] = timing
    pixels, ratios = [shots[0].frame.sparse.size for shots in rigs], {}
    for name, (over, under, most) in RATIOS.items():
        if over in times and under in times:
            per_pixel = ratio(times[over], times[under]) * pixels[under[0]] / pixels[over[0]]
            ratios[name] = {"ratio": per_pixel, "at_most": most}
    return {"rigs": described, "ratios": ratios}


def _preview(made: Products) -> None:
    assert made.sparse is not None
    preview(made.rgb, made.sparse, made.metres)


def _describe(shot: Shot, made: Products) -> Record:
    assert made.points is not None
    return {
        "size": "{1}×{0}".format(*shot.frame.sparse.shape),
        "points_in": len(shot.cloud.points),
        "returns": int(np.count_nonzero(shot.frame.sparse)),
        "points_out": len(made.points),
        "times": {},
    }
