"""The calibration check on DATA: the other readings that it tries, and its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.dataset_views import camera_as, spaced, varied_frames, views_of
from sdsm_ros.calibration.misreadings import MountMisreading, links_between, misreadings_of
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.verdict import GOOD, OFF, UNKNOWN, Assessment, Progress
from sdsm_ros.calibration.views import View
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset, Layer
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.options import DataOptions

DEFAULT_FRAMES = 30
_QUICK_FRAMES, _TRIAL_FRAMES = 12, 10
_SAME_PX = 1.0
_NO_CAMERA = "the camera's intrinsics are not known; record CameraInfo, or add intrinsics/"


@dataclass(frozen=True)
class Misreading:
    """An option that is set the wrong way."""

    option: str
    value: bool  # the right one

    @property
    def meaning(self) -> str:
        return {
            ("rectified", False): "the image is raw, and was read as rectified",
            ("rectified", True): "the image is rectified, and was read as raw",
            ("ignore_tx", True): "the Tx of P counts twice, as TF already leads to this camera",
            ("ignore_tx", False): "the Tx of P is ignored, but TF does not lead to this camera",
        }[self.option, self.value]


@dataclass(frozen=True)
class MountCheck:
    assessment: Assessment  # with the misreading mended, if there is one
    views: dict[int, View]  # by frame
    misreading: Misreading | None = None
    mount_misreading: MountMisreading | None = None

    @property
    def verdict(self) -> str:
        return OFF if self.misreading or self.mount_misreading else self.assessment.verdict


def check_mount(
    dataset: Dataset,
    options: DataOptions,
    frames: int = DEFAULT_FRAMES,
    progress: Progress = verdict.no_progress,
) -> MountCheck:
    """`options` are those that `dataset` was opened with."""
    views = views_of(dataset, varied_frames(dataset, frames, progress), progress)
    if not views:
        return MountCheck(Assessment(UNKNOWN, _NO_CAMERA), {})
    # Before any shift is tried: one would mend a Tx that counts twice, and hide its cause.
    best, misreading = verdict.assess([*views.values()]), None
    for candidate in _misreadings(dataset, min(views), options):
        other = views_of(dataset, [*views], progress, mended(options, candidate))
        if verdict.fits_clearly_better(found := verdict.assess([*other.values()]), best):
            best, misreading, views = found, candidate, other
    reading = mended(options, misreading) if misreading else None
    if misread := _misread_mount(dataset, views, best, progress, reading):
        views = views_of(dataset, [*views], progress, reading, misread)
    found = verdict.assess([*views.values()], verdict.EVERYTHING, progress)
    return MountCheck(found, views, misreading, misread)


def _misread_mount(
    dataset: Dataset, views: dict[int, View], as_read: Assessment,
    progress: Progress = verdict.no_progress, reading: DataOptions | None = None,
) -> MountMisreading | None:  # fmt: skip
    """The one other reading that fits the frames, if this one does not."""
    if not views or as_read.verdict == GOOD or dataset.is_registered:
        return None
    sweep, tree = dataset.sweep(min(views)), dataset.transforms
    if sweep.cloud is None or (mount := sweep.camera_from_lidar) is None:
        return None
    frames = dataset.optical_frame, dataset.lidar_frame
    is_from_tf = (
        tree and tree.are_linked(*frames) and np.allclose(tree.lookup(*frames), mount, 0, 1e-3)
    )
    candidates = misreadings_of(mount, links_between(tree, *frames) if tree and is_from_tf else ())
    candidates = [each for each in candidates if each.is_slight or not as_read.estimate]
    few = _Loaded(dataset, [[*views][at] for at in spaced(len(views), _TRIAL_FRAMES)])
    base, merits = verdict.assess([views[index] for index in few.frames]), []
    for number in progress(range(len(candidates)), len(candidates), "trying other readings"):
        other = views_of(few, [*few.frames], verdict.no_progress, reading, candidates[number])
        merits.append(verdict.merit(verdict.assess([*other.values()]), base))
    return candidates[merits.index(max(merits))] if any(merits) else None


class _Loaded(Layer):
    def __init__(self, base: Dataset, indices: list[int]) -> None:
        super().__init__(base)
        self.frames = {index: (base.image(index), base.sweep(index)) for index in indices}

    def image(self, index: int) -> NDArray[np.uint8]:
        return self.frames[index][0]

    def sweep(self, index: int) -> Reading:
        return self.frames[index][1] if index in self.frames else self.base.sweep(index)


def calibration_warning(dataset: Dataset) -> str | None:
    """What a quick check finds wrong with data that is about to be scored or fitted."""
    try:
        views = views_of(dataset, spaced(len(dataset), _QUICK_FRAMES), verdict.no_progress)
    except SdsmError:  # whoever reads the frames in earnest reports this
        return None
    found = verdict.assess([*views.values()], [TIME])
    faults = [f"the LiDAR's mount is off by {found.size}"] if found.is_surely_turned else []
    if found.correction and found.correction.delay:
        faults.append(f"the LiDAR's stamps are off by {abs(found.correction.delay) * 1e3:.0f} ms")
    if not (faults or found.estimate) and (misread := _misread_mount(dataset, views, found)):
        faults.append(misread.cause)
    if not faults:
        return None
    return (
        f"the calibration of {dataset.description} is wrong: {', and '.join(faults)}. Labels from "
        "the LiDAR share that error, so scores hide it and a model learns it; run sdsm_calibrate"
    )


def mended(options: DataOptions, misreading: Misreading) -> DataOptions:
    if misreading.option == "rectified":
        return replace(options, rectified=misreading.value)
    return replace(options, ignore_tx=misreading.value)


def _misreadings(dataset: Dataset, index: int, options: DataOptions) -> Iterator[Misreading]:
    """Those that would move a return in the image."""
    camera = camera_as(dataset, index, options)
    if camera is None:
        return
    cols, rows = np.meshgrid(*(np.linspace(0, size, 7) for size in (camera.width, camera.height)))
    points = camera.unproject(cols.ravel(), rows.ravel(), np.full(cols.size, 3.0))
    for option in ("ignore_tx", "rectified"):  # the lesser change first: a raw image has no Tx
        misreading = Misreading(option, not getattr(options, option))
        try:
            other = camera_as(dataset, index, mended(options, misreading)) or camera
        except SdsmError:  # such as a lens whose distortion model is not read
            continue
        moved = np.subtract(other.project(points)[:2], [cols.ravel(), rows.ravel()])
        if (np.abs(moved) > _SAME_PX).any():
            yield misreading
