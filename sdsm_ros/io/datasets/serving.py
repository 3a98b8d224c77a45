"""A data set's frames through a producer, as the node would serve them."""

import logging
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset, WithoutTruth
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions, Producer, Products, Rgbd
from sdsm_ros.scene.fallbacks import EXPLANATIONS
from sdsm_ros.sensors.stamps import SECOND_NS

_log = logging.getLogger(__name__)


class DatasetStream:
    """Frames mostly come in order. With `leads_up`, those that were left out before one are served
    first, as far as it would remember them."""

    def __init__(
        self, dataset: Dataset, completer: Completer, options: OutputOptions, leads_up: bool = True
    ) -> None:
        self._dataset, self._producer, self._options = dataset, Producer(completer), options
        self._lead = (options.sweeps - 1) * (leads_up and dataset.is_recording)
        self._drive, self._due = "", 0

    def serve(self, index: int, frame: Frame, **wanted: Any) -> Products:
        """`wanted` are the keywords of a `FrameRequest`. No calibration means no cloud."""
        missed = index - self._due
        if frame.drive != self._drive or missed < 0 or 0 < self._lead < missed:
            self._producer.forget()
            missed = self._lead
        source, earlier = self._dataset.earlier(index, min(missed, self._lead))
        for at in earlier:
            with suppress(*[SdsmError] * source.skips_bad_frames):
                self._produce(WithoutTruth(source)[at])
        self._drive, self._due = frame.drive, index + 1
        if frame.camera is None:
            wanted |= {"points": False, "marks": False, "clears": False}
        return self._produce(frame, **wanted)

    def rgbd(self, index: int, frame: Frame, made: Products) -> Iterator[Rgbd | None]:
        """For the image of the frame just served, and for those that follow it."""
        yield self._producer.rgbd.at_sweep(confidence=made.confidence)
        for image in self._dataset.images_after(index):
            if image.stamp_ns - (frame.stamp_ns or 0) > self._options.input_timeout * SECOND_NS:
                break
            yield self._producer.rgbd.between(*image)

    def _produce(self, frame: Frame, **wanted: Any) -> Products:
        return self._producer(
            frame.rgb, [*frame.sweeps] or frame.sparse, frame.camera, self._options,
            stamp_ns=frame.stamp_ns, pose=frame.pose, **wanted,
        )  # fmt: skip


def serve(
    dataset: Dataset,
    indices: Iterable[int],
    start: Callable[[], Completer],
    options: OutputOptions,
    leads_up: bool = True,
    on_rgbd: Callable[[int, Frame, Rgbd], None] | None = None,
    **wanted: Any,
) -> Iterator[tuple[int, Frame, Products]]:
    """The completer is started late, so that a bad first frame waits for no compiler."""
    stream = cache(lambda: DatasetStream(dataset, start(), options, leads_up))
    fallbacks, unplaced = Counter[str | None](), 0
    for index, frame in surviving(dataset, dataset.__getitem__, indices):
        made = stream().serve(index, frame, rgbd=bool(on_rgbd), **wanted)
        if not made.has_returns:
            _log.warning("frame %s has no return, so it gets no depth", frame.name)
        fallbacks[made.fallback] += 1
        yield index, frame, made
        for image in stream().rgbd(index, frame, made) if on_rgbd else ():
            unplaced += image is None
            if image and on_rgbd:
                on_rgbd(index, frame, image)
    if unplaced:
        _log.info("%d image(s) between sweeps got no depth, as their pose is unknown", unplaced)
    for cause in filter(None, fallbacks):
        _log.info("%d frame(s) got one sweep, as %s", fallbacks[cause], EXPLANATIONS[cause])
