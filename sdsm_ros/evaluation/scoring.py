"""Scoring models on a data set, frame by frame, here or on a cluster."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.confidence import estimate_confidence
from sdsm_ros.errors import SdsmError
from sdsm_ros.evaluation import metrics, sparsification
from sdsm_ros.evaluation.baselines import BILINEAR, DELAUNAY, LIDAR_ALONE, MARKS, bilinear, delaunay
from sdsm_ros.evaluation.cluster import workers
from sdsm_ros.evaluation.costmap import CAR, KEPT_WITHIN_PX, Costmap, Layout
from sdsm_ros.evaluation.ground import stated_ground
from sdsm_ros.evaluation.results import Evaluation, Measures, Method, Result
from sdsm_ros.io.datasets import Dataset, Frame
from sdsm_ros.io.datasets.dataset import NEIGHBOURING_SWEEPS, Layer
from sdsm_ros.io.datasets.layers.hiding import HIDDEN_RETURNS, HIDE_ADVICE, Hidden, whole_sweep
from sdsm_ros.io.datasets.layers.labels import NO_LABELS_ADVICE
from sdsm_ros.io.datasets.serving import DatasetStream
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.model import Model
from sdsm_ros.model.advice import density_advice
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions
from sdsm_ros.products.options import NAMES
from sdsm_ros.returns import is_return

FILLED = OutputOptions(edges="smooth", max_gap_px=0, sweeps=1)

_NO_TRUTH = {
    NEIGHBOURING_SWEEPS: "the vehicle stands still, or the neighbouring sweeps do not overlap",
    HIDDEN_RETURNS: "the returns are too few, or form no scan lines as --hide beams needs",
}

Outcome = str | list[Measures] | SdsmError  # of one frame
Watch = Callable[[Iterable[Outcome], int], Iterable[Outcome]]  # such as a progress bar
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class MethodOutput:
    """What one method made of a frame, at the image's size."""

    depth: Floats
    confidence: Floats | None = None
    inputs: Floats | None = None  # the returns, with those that were remembered
    marks: Floats | None = None  # as a depth image


class _Grey(Layer):
    def image(self, index: int) -> Rgb:
        return np.full_like(self.base.image(index), 128)


class Evaluator:
    """Runs every method on one frame at a time. A worker gets it pickled.

    With `costmap_only` no error in depth is taken, so the data needs no truth. With `grey`
    the models get a blank image.
    """

    def __init__(
        self,
        dataset: Dataset,
        models: list[tuple[str, Model]],
        backend: str,
        threads: int,
        outputs: OutputOptions = FILLED,
        *,
        with_delaunay: bool = True,
        costmap_only: bool = False,
        grey: bool = False,
        layout: Layout = CAR,
    ) -> None:
        if dataset.truth_kind is None and not costmap_only:
            raise SdsmError(
                f"{dataset.description} has nothing to score against: it has no ground truth, nor "
                f"consecutive sweeps to build labels from. To score it, {HIDE_ADVICE}; or judge "
                "the obstacles of the whole scan with --costmap-only"
            )
        earlier = (outputs.sweeps - 1) * dataset.is_recording
        self.dataset = dataset
        self._backend, self._threads = backend, threads
        self._outputs, self._costmap_only, self._grey = outputs, costmap_only, grey
        self.layout, self.methods = layout, []
        for name, model in models:
            self.methods.append(Method(name, model, earlier))
            if earlier:
                self.methods.append(Method(f"{name}, one sweep", model))
        baselines = [BILINEAR] * bool(dataset.subsample) + [DELAUNAY] * with_delaunay
        self.methods += [Method(name, None) for name in (*baselines, LIDAR_ALONE, MARKS)]

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_streams"}

    def complete(self, index: int) -> tuple[Frame, list[MethodOutput]]:
        """The frame, with the truth that all methods share, and each one's output."""
        frame = self.dataset[index]
        if frame.truth is None and not self._costmap_only:
            return frame, []
        shown = replace(frame, rgb=np.full_like(frame.rgb, 128)) if self._grey else frame
        outputs = [_output(stream, index, shown) for stream in self._streams]
        for method in self.methods[len(outputs) :]:
            outputs.append(MethodOutput(self._baseline(method.name, frame, outputs[0])))
        if frame.truth is not None and self.methods[0].sweeps:  # it may be made of the same sweeps
            inputs = frame.sparse, *(each.inputs for each in outputs if each.inputs is not None)
            is_input = np.any([is_return(each) for each in inputs], axis=0)
            frame = replace(frame, truth=np.where(is_input, np.float32(0), frame.truth))
        return frame, outputs

    def costmap(self, index: int, frame: Frame) -> Costmap | None:
        """The frame's true obstacles, from the truth together with the fullest scan."""
        if frame.camera is None:
            return None
        known = (whole_sweep(self.dataset, index) or frame).sparse
        if frame.truth is not None:
            known = np.where(is_return(frame.truth), frame.truth, known)
        up, height = stated_ground(self.dataset.transforms, self.dataset.optical_frame)
        if up is None and (mount := self.dataset.sweep(index).camera_from_lidar) is not None:
            up = mount[:3, 2]  # most LiDARs are about level
        return Costmap.of(known, frame.camera, self.layout, up, height)

    def measure(self, index: int) -> str | list[Measures]:
        """Each method's measures, or why the frame has none."""
        frame, outputs = self.complete(index)
        truth = None if self._costmap_only else frame.truth
        if not self._costmap_only and (truth is None or not truth.any()):
            return _NO_TRUTH.get(str(self.dataset.truth_kind), "the ground truth is missing")
        if not is_return(frame.sparse).any():
            return "the input has no return"
        costmap, found = self.costmap(index, frame), []
        if costmap is None and truth is None:
            return "there is no calibration, or no level ground in view"
        gap = self._outputs.max_gap_px if self._outputs.max_gap_px > 0 else KEPT_WITHIN_PX
        for method, output in zip(self.methods, outputs, strict=True):
            cells = costmap.judge(output.depth, frame.sparse, gap) if costmap else None
            if truth is None or (method.model is None and method.name in (LIDAR_ALONE, MARKS)):
                found.append(Measures(cells=cells))
            elif scores := metrics.score(output.depth, truth):
                sums = metrics.sums_by_distance(output.depth, truth)
                found.append(Measures(scores, sums, cells, _curves(output, frame.sparse, truth)))
            else:
                return "no pixel has both truth and a depth"
        return found

    def run(self, cluster: str | None = None, watch: Watch = lambda items, _: items) -> Evaluation:
        dataset, count = self.dataset, len(self.dataset)
        results = list(map(Result, self.methods))
        evaluation = Evaluation(dataset, results, Counter(), self._notes())
        with workers(cluster, lambda: self) as spread:
            outcomes = iter(watch(spread(_attempt, range(count)), count))
            for index, outcome in surviving(dataset, lambda _: _unwrapped(next(outcomes))):
                if isinstance(outcome, str):
                    evaluation.skipped[outcome] += 1
                    continue
                if not evaluation.indices:
                    self._advise(index)
                evaluation.indices.append(index)
                for result, measures in zip(results, outcome, strict=True):
                    result.add(measures)
            next(outcomes, None)  # which ends the progress bar
        evaluation.skipped += dataset.skipped
        if not evaluation.indices:
            reasons = "; ".join(f"{n} where {why}" for why, n in evaluation.skipped.items())
            if _NO_TRUTH[NEIGHBOURING_SWEEPS] in evaluation.skipped:
                reasons += f". To score, {HIDE_ADVICE}, or {NO_LABELS_ADVICE}"
            raise SdsmError(f"no frame of {dataset.description} can be scored: {reasons}")
        if dataset.truth_kind == NEIGHBOURING_SWEEPS and len(evaluation.scored) > 1:
            again = copy(self)
            again.dataset = Hidden(dataset)
            evaluation.on_hidden = again.run(cluster, watch)
        return evaluation

    def _baseline(self, name: str, frame: Frame, first: MethodOutput) -> Floats:
        """The marks are the first model's, and an interpolation covers the pixels that it does."""
        if name == MARKS and first.marks is not None:
            return first.marks
        if name in (LIDAR_ALONE, MARKS):
            return frame.sparse
        step = self.dataset.subsample or 1
        depth = bilinear(frame, step) if name == BILINEAR else delaunay(frame.sparse)
        return np.where(np.isnan(first.depth), first.depth, depth)

    def _notes(self) -> list[str]:
        values = {name: getattr(self._outputs, name) for name in NAMES if name != "voxel_size"}
        changed = [f"{k} {value}" for k, value in values.items() if value != getattr(FILLED, k)]
        options = (
            f"The depth is made with {', '.join(changed)}. Each model is scored on the pixels "
            "that it keeps, and an interpolation on those of the first model."
        )
        return [options] * bool(changed) + ["The models are given a grey image."] * self._grey

    def _advise(self, index: int) -> None:
        sweep = self.dataset.sweep(index)
        for method in self.methods:
            if method.model and not method.sweeps:
                focal_px = sweep.camera.focal_px if sweep.camera else None
                if advice := density_advice(method.model, sweep.sparse, focal_px):
                    _log.warning("%s: %s", method.name, advice)

    @cached_property
    def _streams(self) -> list[DatasetStream]:
        """One for each method with a model. These come first among the methods."""
        return [
            DatasetStream(
                _Grey(self.dataset) if self._grey else self.dataset,
                Completer(method.model, self._backend, self._threads),
                self._outputs if method.sweeps else self._outputs.changed(sweeps=1),
            )
            for method in self.methods
            if method.model
        ]


def _output(stream: DatasetStream, index: int, frame: Frame) -> MethodOutput:
    made = stream.serve(index, frame, confidence=True, sparse=True, marks=True)
    assert made.confidence is not None and made.sparse is not None
    depth, confidence, inputs = map(frame.at_own_size, (made.metres, made.confidence, made.sparse))
    camera = frame.camera
    marks = camera.render(made.marks[:, :3]) if camera and made.marks is not None else None
    return MethodOutput(depth, confidence, inputs, marks)


def _attempt(evaluator: Evaluator, index: int) -> Outcome:
    """An error is handed back, so that the frames after a bag's damaged one still come."""
    try:
        return evaluator.measure(index)
    except SdsmError as error:
        return error


def _unwrapped(outcome: Outcome) -> str | list[Measures]:
    if isinstance(outcome, SdsmError):
        raise outcome
    return outcome


def _curves(output: MethodOutput, sparse: Floats, truth: Floats) -> dict[str, sparsification.Curve]:
    if output.confidence is None:
        return {}
    confidences = {
        sparsification.OWN: output.confidence,
        sparsification.FROM_RETURNS: estimate_confidence(sparse, output.depth),
    }
    return sparsification.curves(output.depth, truth, confidences)
