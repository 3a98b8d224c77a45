"""Scoring models on a data set, frame by frame, here or on a cluster."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.datasets import Dataset, Frame
from sdsm_ros.datasets.dataset import NEIGHBOURING_SWEEPS
from sdsm_ros.datasets.layers.labels import NO_LABELS_ADVICE
from sdsm_ros.datasets.layers.remembered import with_memory
from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation import metrics
from sdsm_ros.evaluation.baselines import bilinear
from sdsm_ros.evaluation.cluster import workers
from sdsm_ros.model import Model
from sdsm_ros.model.advice import density_advice
from sdsm_ros.pipeline import Completer

BILINEAR = "bilinear"
Depth = NDArray[np.float32]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Method:
    name: str
    model: Model | None  # None is bilinear interpolation
    sweeps: int = 0  # earlier sweeps that it is given


@dataclass
class Result:
    """One method's scores, in the order of `Evaluation.indices`."""

    method: Method
    frames: list[metrics.Scores] = field(default_factory=list)
    by_distance: NDArray[np.float64] = field(
        default_factory=lambda: np.zeros((len(metrics.DISTANCE_BANDS), 3))
    )

    @property
    def mean(self) -> metrics.Scores:
        mean = metrics.mean_scores(self.frames)
        assert mean is not None
        return mean


@dataclass
class Evaluation:
    dataset: Dataset
    results: list[Result]
    skipped: Counter[str]
    indices: list[int] = field(default_factory=list)  # of the frames that were scored

    def remarks(self) -> list[str]:
        """What a reader must know about the scores."""
        dataset = self.dataset
        truth = "ground truth"
        if dataset.truth_kind == NEIGHBOURING_SWEEPS:
            truth = "labels built from neighbouring sweeps, not ground truth"
        lines = [f"{len(self.indices)} frame(s) of {dataset.description}, scored against {truth}."]
        if dataset.subsample:
            lines.append(
                f"The input is every {dataset.subsample}th pixel of the ground truth, "
                "and a 6-pixel border is not scored."
            )
        if any(result.method.sweeps for result in self.results):
            lines.append(
                "Earlier sweeps are inputs, and the truth may be made of sweeps too, so every row "
                "is scored only on pixels that no input return touches."
            )
        return lines + [f"Skipped {count}: {reason}." for reason, count in self.skipped.items()]

    def table(self) -> tuple[list[str], list[list[str]]]:
        header = ["model", "RMSE mm", "MAE mm", "iRMSE 1/km", "iMAE 1/km"]
        means = [(result.method.name, result.mean) for result in self.results]
        return header, [
            [
                name,
                f"{s.rmse_mm:.1f}",
                f"{s.mae_mm:.1f}",
                f"{s.irmse_per_km:.2f}",
                f"{s.imae_per_km:.2f}",
            ]
            for name, s in means
        ]


def usable_sweeps(name: str, model: Model, dataset: Dataset) -> int:
    """The earlier sweeps that `model` gets: all that it asks for, or none without poses."""
    if model.memory.sweeps and not dataset.has_poses:
        if dataset.is_recording:
            _log.info("%s uses one sweep, as there are no poses; see --poses register", name)
        return 0
    return model.memory.sweeps


class Evaluator:
    """Runs every method on one frame at a time. A worker gets it pickled."""

    def __init__(
        self, dataset: Dataset, models: list[tuple[str, Model]], backend: str, threads: int
    ) -> None:
        if dataset.truth_kind is None:
            raise SdsmError(
                f"{dataset.description} has nothing to score against: it needs ground truth, or "
                "consecutive sweeps with stamps and a camera calibration to build labels from"
            )
        self.dataset, self._backend, self._threads = dataset, backend, threads
        self.methods = []
        for name, model in models:
            sweeps = usable_sweeps(name, model, dataset)
            self.methods.append(Method(name, model, sweeps))
            if sweeps:
                self.methods.append(Method(f"{name}, one sweep", model))
        if dataset.subsample:
            self.methods.append(Method(BILINEAR, None))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_completer"}

    def complete(self, index: int) -> tuple[Frame, list[Depth]]:
        """The frame, with the truth that all methods share, and the depth from each of them."""
        counts = sorted({method.sweeps for method in self.methods} - {0}, reverse=True) or [0]
        frames = {count: with_memory(self.dataset, count)[index] for count in counts}
        frame = frames[counts[0]]
        if frame.truth is None:
            return frame, []
        truth, depths = frame.truth.copy(), []
        for method in self.methods:
            earlier = frames[method.sweeps].earlier if method.sweeps else None
            if earlier is not None:
                truth.flat[earlier.pixel] = 0
            if method.model is None:
                depths.append(bilinear(frame, self.dataset.subsample or 1))
                continue
            completer = self._completer
            completer.model = method.model
            depths.append(
                completer.complete(
                    frame.rgb, frame.sparse, focal_px=frame.focal_px, earlier=earlier
                )
            )
        return replace(frame, truth=truth), depths

    def run(
        self,
        cluster: str | None = None,
        watch: Callable[[Iterable[Any], int], Iterator[Any]] = lambda items, total: iter(items),
    ) -> Evaluation:
        dataset, count = self.dataset, len(self.dataset)
        evaluation = Evaluation(dataset, list(map(Result, self.methods)), dataset.skipped.copy())
        sweep = dataset.sweep(0)
        for method in self.methods:
            if method.model and not method.sweeps:
                focal_px = sweep.camera.focal_px if sweep.camera else None
                if advice := density_advice(method.model, sweep.sparse, focal_px):
                    _log.warning("%s: %s", method.name, advice)
        with workers(cluster, partial(_itself, self)) as spread:
            for index, outcome in enumerate(watch(spread(_score, range(count)), count)):
                if isinstance(outcome, str):
                    evaluation.skipped[outcome] += 1
                    continue
                evaluation.indices.append(index)
                for result, (scores, sums) in zip(evaluation.results, outcome, strict=True):
                    result.frames.append(scores)
                    result.by_distance += sums
        if not evaluation.indices:
            reasons = "; ".join(f"{n} where {why}" for why, n in evaluation.skipped.items())
            remedy = f". To score, {NO_LABELS_ADVICE}" * (dataset.truth_kind == NEIGHBOURING_SWEEPS)
            raise SdsmError(f"no frame of {dataset.description} can be scored: {reasons}{remedy}")
        return evaluation

    @cached_property
    def _completer(self) -> Completer:
        return Completer(Model(), self._backend, self._threads)


def _itself(evaluator: Evaluator) -> Evaluator:
    return evaluator


def _score(evaluator: Evaluator, index: int) -> str | list[Any]:
    """Each method's scores and sums by distance, or why the frame has none."""
    frame, depths = evaluator.complete(index)
    if frame.truth is None or not frame.truth.any():
        if evaluator.dataset.truth_kind == NEIGHBOURING_SWEEPS:
            return "the vehicle stands still, or the neighbouring sweeps do not overlap"
        return "the ground truth is missing"
    scores = [metrics.score(depth, frame.truth) for depth in depths]
    if None in scores:
        return "the input has no return"
    sums = [metrics.sums_by_distance(depth, frame.truth) for depth in depths]
    return list(zip(scores, sums, strict=True))
