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
from sdsm_ros.model import Model
from sdsm_ros.training.filled import FilledFrames
from sdsm_ros.training.published import PublishedFrames
from sdsm_ros.training.space import Points

_SMALLEST_ERROR_M = 1e-6
# A point of right pixels is a whole unit, against which the pull is weighed. Fewer wrong ones earn
# less: many are the truth's own, where the LiDAR sees past an outline.
_PER_RIGHT, _PER_WRONG, _PER_NEW_WRONG = 100, 60, 500
_MAX_COPIES = 4  # of the frames, each with its buffers

Frames = FilledFrames | PublishedFrames
Load = Callable[[str, int], Frames]  # on a back end, with so many threads


@dataclass(frozen=True)
class Machine:
    """Where the work is done."""

    backend: str = "auto"
    threads: int = 0
    cluster: str | None = None


class FrameErrors:
    """Models' `errors` on the frames. A model that comes up again is not run again."""

    def __init__(self, spread: Spread) -> None:
        self._spread = spread
        self._known: dict[Model, Points] = {}

    def of(self, models: Sequence[Model]) -> list[Points]:
        new = [model for model in dict.fromkeys(models) if model not in self._known]
        found = self._spread(lambda frames, model: frames.errors(model), new)
        self._known.update(zip(new, found, strict=True))
        return [self._known[model] for model in models]


@contextmanager
def frame_errors(load: Load, machine: Machine) -> Iterator[FrameErrors]:
    if machine.backend == "cpu" and not machine.cluster:
        spreading = _on_cores(load, machine.threads or usable_cores())
    else:
        spreading = workers(machine.cluster, partial(load, machine.backend, machine.threads))
    with spreading as spread:
        yield FrameErrors(spread)


def node_fitness(errors: Points, start_errors: Points | None) -> float:
    """More right pixels, but not at the price of more wrong ones."""
    if start_errors is None:
        return float(np.mean(1 - errors[:, 2] + errors[:, 3]))
    gained, spoilt = (errors - start_errors)[:, 2:].mean(axis=0)
    return float(1 - _PER_RIGHT * gained + (_PER_NEW_WRONG if spoilt > 0 else _PER_WRONG) * spoilt)


def paper_fitness(errors: Points, start_errors: Points | None) -> float:
    """RMSE + MAE in metres, or as a share of the start's, so that no hard frame dominates."""
    if start_errors is None:
        return float(errors.sum(axis=1).mean())
    ours, theirs = (np.maximum(e.sum(axis=1), _SMALLEST_ERROR_M) for e in (errors, start_errors))
    return float(np.mean(ours / theirs))


@contextmanager
def _on_cores(load: Load, cores: int) -> Iterator[Spread]:
    """Whole particles side by side keep cores busier than sharing out each stage does."""
    copies = min(cores, _MAX_COPIES)
    idle: SimpleQueue[Frames] = SimpleQueue()
    for _ in range(copies):
        idle.put(load("cpu", cores // copies))

    def run(function: Callable[[Frames, Model], Points], model: Model) -> Points:
        frames = idle.get()
        try:
            return function(frames, model)
        finally:
            idle.put(frames)

    pool = ThreadPoolExecutor(copies)
    try:
        yield lambda function, models: pool.map(partial(run, function), models)
    finally:
        pool.shutdown(cancel_futures=True)
