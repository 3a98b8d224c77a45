"""A data set's frames through the producer, in order, as the node would serve them."""

import logging
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial

from sdsm_ros.arrays import Floats
from sdsm_ros.datasets.dataset import Dataset
from sdsm_ros.datasets.frame import Frame
from sdsm_ros.datasets.skipping import surviving
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer, Products
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.memory import SweepMemory
from sdsm_ros.sensors.projection import Sweep

_log = logging.getLogger(__name__)


def serve(
    dataset: Dataset,
    indices: Iterable[int],
    start: Callable[[], Completer],
    options: OutputOptions,
    *,
    sweeps: int,
    focal_px: float | None,
    confidence: bool,
    points: bool,
) -> Iterator[tuple[int, Frame, Products]]:
    """`sweeps` earlier ones are remembered. A frame without a calibration gets no points."""
    memory, last = SweepMemory(), None
    producer = cache(lambda: Producer(start()))  # so a bad first frame waits for no compiler

    def load(index: int) -> tuple[Frame, Floats | Sweep]:
        frame = dataset[index]
        if options.output_scale < 1:  # a cloud is projected straight to the smaller image
            whole = dataset.sweep(index)
            if whole.cloud is not None and whole.camera_from_lidar is not None:
                return frame, Sweep(whole.cloud, whole.camera_from_lidar, whole.motion)
        return frame, frame.sparse

    def recall(frame: Frame, sparse: Floats, camera: Camera | None) -> EarlierReturns | None:
        found = memory.recall(sparse, camera, frame.pose, frame.stamp_ns, sweeps)
        if found.problem:
            _log.warning("frame %s uses one sweep, as %s", frame.name, found.problem)
        return found.earlier

    for index, (frame, lidar) in surviving(dataset, load, indices):
        if sweeps and (last is None or dataset.drive_of(last) != dataset.drive_of(index)):
            memory.clear()
            for before in dataset.earlier_sweeps(index, sweeps):  # from before a span
                memory.recall(before.sparse, before.camera, before.pose, before.stamp_ns, 0)
        last = index
        made = producer()(
            frame.rgb,
            lidar,
            frame.camera,
            options,
            confidence=confidence,
            points=points and frame.camera is not None,
            focal_px=focal_px,
            earlier=partial(recall, frame) if sweeps else None,
        )
        if not made.has_returns:
            _log.warning("frame %s has no return, so it gets no depth", frame.name)
        yield index, frame, made
