"""The calibration check on DATA: the other readings that it tries, and its verdict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.dataset_views import camera_as, sample_of, spaced, varied_frames, views_of
from sdsm_ros.calibration.misreadings import Misreading, links_between, misreadings_of
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.verdict import GOOD, OFF, UNKNOWN, Assessment, Progress, no_progress
from sdsm_ros.calibration.views import EdgeView, Viewer
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.options import DataOptions

DEFAULT_FRAMES = 30
_QUICK_FRAMES, _TRIAL_FRAMES = 12, 10
_SAME_PX = 1.0
_AMPLE_FRAMES, _AMPLE_EDGES, _CHANCE = 8, 4000, 6.0  # with so many, right mounts gave 10 to 20
_NO_CAMERA = "the camera's intrinsics are not known; record CameraInfo, or add intrinsics/"


@dataclass(frozen=True)
class WrongOption:
    """`rectified` or `ignore_tx`, set the wrong way."""

    option: str
    value: bool  # the right one

    def mended(self, options: DataOptions) -> DataOptions:
        return replace(options, **{self.option: self.value})  # type: ignore[arg-type]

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
    assessment: Assessment  # after the wrong option and the misreading are mended
    views: dict[int, EdgeView]  # by frame
    wrong_option: WrongOption | None = None
    misreading: Misreading | None = None

    @property
    def verdict(self) -> str:
        return OFF if self.wrong_option or self.misreading else self.assessment.verdict


def check_mount(
    dataset: Dataset,
    options: DataOptions,
    frames: int = DEFAULT_FRAMES,
    progress: Progress = no_progress,
) -> MountCheck:
    """`options` are those that `dataset` was opened with."""
    views = views_of(dataset, varied_frames(dataset, frames, progress), progress)
    if not views:
        return MountCheck(Assessment(UNKNOWN, _NO_CAMERA), {})
    # Options come before shifts: a shift would cancel a Tx that counts twice, and hide the cause.
    best, wrong = verdict.assess([*views.values()]), None
    for candidate in _suspect_options(dataset, min(views), options):
        other = views_of(dataset, [*views], progress, candidate.mended(options))
        if verdict.fits_clearly_better(found := verdict.assess([*other.values()]), best):
            best, wrong, views = found, candidate, other
    mended = wrong.mended(options) if wrong else None
    if misreading := _find_misreading(dataset, views, best, progress, mended):
        views = views_of(dataset, [*views], progress, mended, misreading)
    found = verdict.assess([*views.values()], verdict.EVERYTHING, progress)
    return MountCheck(found, views, wrong, misreading)


def _find_misreading(
    dataset: Dataset,
    views: dict[int, EdgeView],
    as_read: Assessment,
    progress: Progress = no_progress,
    options: DataOptions | None = None,
) -> Misreading | None:
    """The misreading that fits the frames best, if the mount as it is read does not."""
    if not views or as_read.verdict == GOOD or dataset.is_registered:
        return None
    sweep, tree = dataset.sweep(min(views)), dataset.transforms
    if sweep.cloud is None or (mount := sweep.camera_from_lidar) is None:
        return None
    frames, links = (dataset.optical_frame, dataset.lidar_frame), []
    if tree and tree.are_linked(*frames) and np.allclose(tree.lookup(*frames), mount, 0, 1e-3):
        links = links_between(tree, *frames)  # the mount comes from TF
    candidates = [m for m in misreadings_of(mount, links) if m.is_slight or not as_read.estimate]
    few = [[*views][at] for at in spaced(len(views), _TRIAL_FRAMES)]
    samples = [sample for index in few if (sample := sample_of(dataset, index, options))]
    base, merits = verdict.assess([views[index] for index in few]), []
    for number in progress(range(len(candidates)), len(candidates), "trying other readings"):
        other = map(Viewer().view, map(candidates[number].undone, samples))
        merits.append(verdict.merit(verdict.assess([*other]), base))
    return candidates[merits.index(max(merits))] if any(merits) else None


def calibration_warning(dataset: Dataset) -> str | None:
    """What a quick check finds wrong with data that is about to be scored or fitted."""
    try:
        views = views_of(dataset, spaced(len(dataset), _QUICK_FRAMES))
    except SdsmError:  # the command meets the same error when it reads the frames
        return None
    found = verdict.assess([*views.values()], [TIME])
    faults = [f"the LiDAR's mount is off by {found.size}"] if found.is_surely_turned else []
    if found.correction and found.correction.delay:
        faults.append(f"the LiDAR's stamps are off by {abs(found.correction.delay) * 1e3:.0f} ms")
    if not (faults or found.estimate) and (misread := _find_misreading(dataset, views, found)):
        faults.append(misread.cause)
    is_ample = found.frames >= _AMPLE_FRAMES and found.edges >= _AMPLE_EDGES
    if not faults and is_ample and found.peak and found.peak.prominence < _CHANCE:
        faults.append("the LiDAR's many outlines fit the images no better than by chance")
    if not faults:
        return None
    return (
        f"the calibration of {dataset.description} is wrong: {', and '.join(faults)}. Labels from "
        "the LiDAR share that error, so scores hide it and a model learns it; run sdsm_calibrate"
    )


def _suspect_options(dataset: Dataset, index: int, options: DataOptions) -> Iterator[WrongOption]:
    """The options whose other value would move a return in the image."""
    camera = camera_as(dataset, index, options)
    if camera is None:
        return
    cols, rows = np.meshgrid(*(np.linspace(0, size, 7) for size in (camera.width, camera.height)))
    points = camera.unproject(cols.ravel(), rows.ravel(), np.full(cols.size, 3.0))
    for option in ("ignore_tx", "rectified"):  # the lesser change first: a raw image has no Tx
        suspect = WrongOption(option, not getattr(options, option))
        try:
            other = camera_as(dataset, index, suspect.mended(options)) or camera
        except SdsmError:  # such as a lens whose distortion model is not read
            continue
        moved = np.subtract(other.project(points)[:2], [cols.ravel(), rows.ravel()])
        if (np.abs(moved) > _SAME_PX).any():
            yield suspect
