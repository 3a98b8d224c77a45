"""Where sdsm_complete puts dense depth: in a file, a folder or a bag."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.bags import messages
from sdsm_ros.bags.reader import CLOUD
from sdsm_ros.bags.writer import new_folder, write_bag
from sdsm_ros.datasets.bag_export import rising_stamps
from sdsm_ros.datasets.dataset import Dataset
from sdsm_ros.datasets.frame import Frame
from sdsm_ros.datasets.image_files import write_map
from sdsm_ros.errors import SdsmError
from sdsm_ros.files import atomic_output

Depth = NDArray[np.float32]
Save = Callable[[Frame, Depth, Depth | None], None]  # the frame, its depth and its confidence
_CONFIDENCE_UNIT = 1 / 65535
_FLOAT32 = 7

_log = logging.getLogger(__name__)


@contextmanager
def file_output(target: Path, depth_unit: float) -> Iterator[Save]:
    """One frame. Its confidence goes beside it, as NAME_confidence."""
    if target.suffix.lower() not in (".png", ".npy") or target.is_dir():
        raise SdsmError(f"the output must be a .png or .npy file, not {target}")
    with ExitStack() as drafts:

        def save(frame: Frame, dense: Depth, confidence: Depth | None) -> None:
            lost = write_map(drafts.enter_context(atomic_output(target)), dense, depth_unit)
            _warn_of(lost, depth_unit)
            if confidence is not None:
                beside = atomic_output(target.with_stem(f"{target.stem}_confidence"))
                write_map(drafts.enter_context(beside), confidence, _CONFIDENCE_UNIT)

        yield save


@contextmanager
def folder_output(target: Path, suffix: str, depth_unit: float) -> Iterator[Save]:
    """A file named for each frame, and the same again under confidence/."""
    lost = 0

    def write(folder: Path, name: str, values: Depth, unit: float) -> int:
        path = folder / f"{name}{suffix}"
        path.parent.mkdir(parents=True, exist_ok=True)
        return write_map(path, values, unit)

    def save(frame: Frame, dense: Depth, confidence: Depth | None) -> None:
        nonlocal lost
        lost += write(draft, frame.name, dense, depth_unit)
        if confidence is not None:
            write(draft / "confidence", frame.name, confidence, _CONFIDENCE_UNIT)

    with new_folder(target) as draft:
        yield save
    _warn_of(lost, depth_unit)


@contextmanager
def bag_output(target: Path, dataset: Dataset) -> Iterator[Save]:
    """The node's topics, with each image's header."""
    times = rising_stamps(dataset)

    def save(frame: Frame, dense: Depth, confidence: Depth | None) -> None:
        log_ns = next(times)
        stamp = log_ns if frame.stamp_ns is None else frame.stamp_ns
        head = messages.header(stamp, dataset.frame_id)
        bag.write("/dense/depth", log_ns, messages.image(head, dense, "32FC1"))
        if frame.camera is not None:
            bag.write("/dense/camera_info", log_ns, messages.camera_info(head, frame.camera))
        if confidence is not None:
            bag.write("/dense/confidence", log_ns, messages.image(head, confidence, "32FC1"))

    with write_bag(target) as bag:
        yield save


def coloured_cloud(head: Any, points: Depth) -> Any:
    """dense/points, from the producer's N×4."""
    fields = [
        messages.build("sensor_msgs/PointField", name, 4 * at, _FLOAT32, 1)
        for at, name in enumerate(("x", "y", "z", "rgb"))
    ]
    data = points.view(np.uint8).ravel()
    return messages.build(CLOUD, head, 1, len(points), fields, False, 16, data.size, data, False)


def _warn_of(lost: int, depth_unit: float) -> None:
    if lost:
        _log.warning(
            "%d pixel(s) are beyond the %g m that 16 bits hold, and were written as 0; "
            "npy has no such limit", lost, 65535 * depth_unit,
        )  # fmt: skip
