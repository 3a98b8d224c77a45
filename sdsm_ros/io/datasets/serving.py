"""A data set's frames through a stream, as the node would serve them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.io.datasets.dataset import Dataset, Layer
from sdsm_ros.io.datasets.frame import Frame, Reading
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer, Products
from sdsm_ros.products.stream import Moment, Stream
from sdsm_ros.returns import is_return
from sdsm_ros.scene.fallbacks import EXPLANATIONS
from sdsm_ros.sensors.projection import Sweep

_log = logging.getLogger(__name__)


def serve(
    dataset: Dataset,
    indices: Iterable[int],
    start: Callable[[], Completer],
    options: OutputOptions,
    *,
    sweeps: int,
    focal_px: float | None = None,
    confidence: bool = False,
    points: bool = False,
    marks: bool = False,
    sparse: bool = False,
    leads_up: bool = True,
) -> Iterator[tuple[int, Frame, Products]]:
    """`sweeps` are a window model's earlier ones. With `leads_up`, the frames before the first
    fill the memory. A frame without a calibration gets no points."""
    stream, drive = Stream(cache(start)), None  # so a bad first frame waits for no compiler
    fallbacks = Counter[str | None]()

    def load(index: int) -> tuple[Frame, Floats | list[Sweep]]:
        frame = dataset[index]
        # A cloud is projected straight to a smaller image, and only it tells where the sky is.
        if options.output_scale < 1 or options.sky_range:
            return frame, dataset.sweep(index).sweeps or frame.sparse
        return frame, frame.sparse

    for index, (frame, lidar) in surviving(dataset, load, indices):
        if frame.drive != drive:
            stream.producer.forget()
            if leads_up:
                _lead_up_to(index, dataset, stream, sweeps)
                fill_scene(stream.producer, dataset, index, options)
        drive = frame.drive
        made = stream.serve(
            _moment(drive, frame), sweeps, frame.rgb, lidar, frame.camera, options,
            confidence=confidence, points=points and frame.camera is not None, sparse=sparse,
            marks=marks and frame.camera is not None, focal_px=focal_px,
        )  # fmt: skip
        _warn_of_one_sweep(frame, stream)
        if not made.has_returns:
            _log.warning("frame %s has no return, so it gets no depth", frame.name)
        fallbacks[made.fallback] += 1
        yield index, frame, made
    for cause in filter(None, fallbacks):
        _log.info("%d frame(s) got one sweep, as %s", fallbacks[cause], EXPLANATIONS[cause])


def fill_scene(producer: Producer, dataset: Dataset, index: int, options: OutputOptions) -> None:
    """Complete the frames whose sweeps frame `index` is to remember."""
    if producer.remembers(options) and dataset.is_recording:
        for f in dataset.earlier(index, options.sweeps - 1, lambda source, at: source[at]):
            producer(f.rgb, f.sparse, f.camera, options, stamp_ns=f.stamp_ns, pose=f.pose)


def with_memory(dataset: Dataset, sweeps: int) -> Dataset:
    """Frames with their earlier returns, in any order.

    The truth is blanked wherever an input return lands: it may be made of the same sweeps.
    """
    return _Remembering(dataset, sweeps) if sweeps else dataset


class _Remembering(Layer):
    def __init__(self, base: Dataset, sweeps: int) -> None:
        super().__init__(base.with_input_sweeps(sweeps))
        self._sweeps = sweeps

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self))[index]
        frame, stream = self.base[index], Stream()
        _lead_up_to(index, self.base, stream, self._sweeps)
        earlier = stream.recall(
            _moment(frame.drive, frame), self._sweeps, frame.sparse, frame.camera
        )
        _warn_of_one_sweep(frame, stream)
        if (truth := frame.truth) is not None:
            truth = np.where(is_return(frame.sparse), np.float32(0), truth)
            if earlier is not None:
                truth.flat[earlier.pixel] = 0
        return replace(frame, truth=truth, earlier=earlier)


def _lead_up_to(index: int, dataset: Dataset, stream: Stream, sweeps: int) -> None:
    for before in dataset.earlier_sweeps(index, sweeps):
        stream.recall(_moment(dataset.drive_of(index), before), 0, before.sparse, before.camera)


def _moment(drive: str, taken: Frame | Reading) -> Moment:
    return Moment(drive, taken.pose, taken.stamp_ns)


def _warn_of_one_sweep(frame: Frame, stream: Stream) -> None:
    if stream.problem:
        _log.warning("frame %s uses one sweep, as %s", frame.name, stream.problem)
