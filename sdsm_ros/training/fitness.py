"""How good a model is on the fitted frames."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue

import numpy as np

from sdsm_ros.backends.cpu.backend import usable_cores
from sdsm_ros.evaluation.cluster import Spread, workers
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.model import Model
from sdsm_ros.resident import ResidentFrames
from sdsm_ros.training.space import Points

_SMALLEST_ERROR_M = 1e-6
_MAX_COPIES = 4  # of the frames, each with its buffers


@dataclass(frozen=True)
class Machine:
    """Where the work is done."""

    backend: str = "auto"
    threads: int = 0
    cluster: str | None = None


class FrameErrors:
    """Models' RMSE and MAE per frame in metres. A model that comes up again is not run again."""

    def __init__(self, spread: Spread) -> None:
        self._spread = spread
        self._known: dict[Model, Points] = {}

    def of(self, models: Sequence[Model]) -> list[Points]:
        new = [model for model in dict.fromkeys(models) if model not in self._known]
        self._known.update(zip(new, self._spread(ResidentFrames.errors, new), strict=True))
        return [self._known[model] for model in models]


@contextmanager
def frame_errors(frames: Sequence[Frame], machine: Machine) -> Iterator[FrameErrors]:
    if machine.backend == "cpu" and not machine.cluster:
        spreading = _on_cores(frames, machine.threads or usable_cores())
    else:
        spreading = workers(machine.cluster, partial(_resident, frames, machine))
    with spreading as spread:
        yield FrameErrors(spread)


def plain_fitness(errors: Points) -> float:
    """The paper's: RMSE + MAE in metres."""
    return float(errors.sum(axis=1).mean())


def relative_fitness(errors: Points, start_errors: Points) -> float:
    """RMSE + MAE as a share of the start's, frame by frame, so that no hard frame dominates."""
    ours, theirs = (np.maximum(e.sum(axis=1), _SMALLEST_ERROR_M) for e in (errors, start_errors))
    return float(np.mean(ours / theirs))


@contextmanager
def _on_cores(frames: Sequence[Frame], cores: int) -> Iterator[Spread]:
    """Whole particles side by side keep cores busier than sharing out each stage does."""
    copies = min(cores, _MAX_COPIES)
    idle: SimpleQueue[ResidentFrames] = SimpleQueue()
    for _ in range(copies):
        idle.put(_resident(frames, Machine("cpu", cores // copies)))

    def run(function: Callable[[ResidentFrames, Model], Points], model: Model) -> Points:
        resident = idle.get()
        try:
            return function(resident, model)
        finally:
            idle.put(resident)

    pool = ThreadPoolExecutor(copies)
    try:
        yield lambda function, models: pool.map(partial(run, function), models)
    finally:
        pool.shutdown(cancel_futures=True)


def _resident(frames: Sequence[Frame], machine: Machine) -> ResidentFrames:
    resident = ResidentFrames(machine.backend, machine.threads)
    for frame in frames:
        assert frame.truth is not None
        resident.add(frame.rgb, frame.sparse, frame.truth, focal_px=frame.focal_px)
    return resident
