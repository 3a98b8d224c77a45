"""One sweep's work on two rigs, beside the peers. DDS is left out, and all jobs take turns."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.evaluation.baselines import delaunay
from sdsm_ros.evaluation.benchmark import Record, completing
from sdsm_ros.evaluation.timing import in_turn, interleave, ratio
from sdsm_ros.evaluation.workload import Shot
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer

LABELS = {
    "depth": "messages to depth",
    "with_all": "  with confidence and points",
    "smooth": "smooth completion",
    "ip_basic": "IP-Basic",
    "delaunay": "Delaunay",
}
# A job on the small (0) or the large (1) rig, and the most that it should take of IP-Basic's time.
RATIOS = {
    "the model ÷ IP-Basic": (0, "smooth", 1.3),
    "messages to depth ÷ IP-Basic, large rig": (1, "depth", 0.7),
}
_SLOW_ROUNDS = 3


def time_whole_path(
    start: Callable[[], Completer],
    rigs: Sequence[Sequence[Shot]],
    rounds: int,
    ip_basic: Callable[[Floats], Floats] | None = None,
) -> Record:
    """`rigs` holds the frames of the small rig, and those of the large one."""
    described: list[Record] = []
    for shots in rigs:
        frames = [shot.frame for shot in shots]
        out, lone = np.empty_like(frames[0].sparse), OutputOptions(sweeps=1)
        serve = partial(Shot.serve, produce=Producer(start()), options=lone, out=out)
        jobs = {
            "depth": in_turn(shots, serve),
            "with_all": in_turn(shots, partial(serve, confidence=True, points=True)),
            "smooth": completing(start(), frames, out=out),
        }
        if ip_basic:
            jobs["ip_basic"] = in_turn(frames, ip_basic, lambda frame: frame.sparse.copy())
        slow = {"delaunay": in_turn([frame.sparse for frame in frames], delaunay)}
        times = interleave(jobs, rounds) | interleave(slow, min(rounds, _SLOW_ROUNDS), warm_up=1)
        size, returns = "{1}×{0}".format(*out.shape), int(np.count_nonzero(frames[0].sparse))
        described.append({"size": size, "returns": returns, "times": times})
    ratios = {
        name: {"ratio": ratio(times[job], times["ip_basic"]), "at_most": most}
        for name, (rig, job, most) in RATIOS.items()
        if "ip_basic" in (times := described[rig]["times"])
    }
    return {"rigs": described, "ratios": ratios}
