"""The calibration check on DATA: which frames it takes, and the other readings that it tries."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.probing import TIME
from sdsm_ros.calibration.verdict import OFF, UNKNOWN, Assessment, Progress
from sdsm_ros.calibration.views import View, Viewer, returns_of
from sdsm_ros.datasets.dataset import Dataset, Layer
from sdsm_ros.datasets.frame import Reading
from sdsm_ros.datasets.options import DataOptions
from sdsm_ros.datasets.skipping import surviving
from sdsm_ros.datasets.sources.bag import BagDataset
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.stamps import SECOND_NS

DEFAULT_FRAMES = 30
_QUICK_FRAMES = 12
_CANDIDATES = 4  # for each frame that is picked
_THUMBNAIL = 24, 8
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

    @property
    def verdict(self) -> str:
        return OFF if self.misreading else self.assessment.verdict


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
    best, misreading = None, None
    for candidate in _misreadings(dataset, min(views), options):
        best = best or verdict.assess([*views.values()])
        other = views_of(dataset, [*views], progress, mended(options, candidate))
        if verdict.fits_clearly_better(found := verdict.assess([*other.values()]), best):
            best, misreading, views = found, candidate, other
    found = verdict.assess([*views.values()], verdict.EVERYTHING, progress)
    return MountCheck(found, views, misreading)


def calibration_warning(dataset: Dataset) -> str | None:
    """What a quick check finds wrong with data that is about to be scored or fitted."""
    try:
        views = views_of(dataset, _spaced(len(dataset), _QUICK_FRAMES), verdict.no_progress)
    except SdsmError:  # whoever reads the frames in earnest reports this
        return None
    found = verdict.assess([*views.values()], [TIME])
    faults = [f"the LiDAR's mount is off by {found.size}"] if found.is_surely_turned else []
    if found.correction and found.correction.delay:
        faults.append(f"the LiDAR's stamps are off by {abs(found.correction.delay) * 1e3:.0f} ms")
    if not faults:
        return None
    return (
        f"the calibration of {dataset.description} is wrong: {', and '.join(faults)}. Labels from "
        "the LiDAR share that error, so scores hide it and a model learns it; run sdsm_calibrate"
    )


def varied_frames(
    dataset: Dataset, count: int, progress: Progress = verdict.no_progress
) -> list[int]:
    """Of frames from all over the recording, those whose depth is least alike."""
    candidates = _spaced(len(dataset), count * _CANDIDATES)
    if len(candidates) <= count:
        return candidates
    shown = progress(candidates, len(candidates), "picking frames")
    thumbnails = dict(surviving(dataset, lambda index: _thumbnail(dataset.sweep(index)), shown))
    indices, rows = list(thumbnails), np.array(list(thumbnails.values()))
    picked, distances = [], np.full(len(rows), np.inf)
    for _ in range(min(count, len(rows))):
        picked.append(at := int(distances.argmax()))
        distances = np.minimum(distances, np.abs(rows - rows[at]).mean(axis=1))
        distances[at] = -1
    return sorted(indices[at] for at in picked)


def velocity_of(dataset: Dataset, index: int, sweep: Reading) -> Doubles | None:
    """The camera's, in its own frame: linear, then angular."""
    if sweep.motion is not None:
        return np.r_[sweep.motion.linear, sweep.motion.angular]
    near = [at for at in dataset.run_around(index, 1, 1) if at != index]
    if sweep.pose is None or sweep.stamp_ns is None or not near:
        return None
    other = dataset.sweep(near[0])
    if other.pose is None or other.stamp_ns is None:
        return None
    step = rigid.inverse(sweep.pose) @ other.pose
    seconds = (other.stamp_ns - sweep.stamp_ns) / SECOND_NS
    return np.r_[step[:3, 3], rigid.rotation_vector(step)] / seconds


def camera_as(dataset: Dataset, index: int, options: DataOptions) -> Camera | None:
    """A frame's camera as `options` would read it. Only a bag of clouds has another reading."""
    while isinstance(dataset, Layer):
        index, dataset = dataset.base_index(index), dataset.base
    if not isinstance(dataset, BagDataset) or not dataset.topics.lidar_is_cloud:
        return None
    return Camera.from_info(dataset.placement(index).info, options.rectified, options.ignore_tx)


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


def views_of(
    dataset: Dataset, indices: list[int], progress: Progress, reading: DataOptions | None = None
) -> dict[int, View]:
    viewer = Viewer()

    def load(index: int) -> View | None:
        sweep = dataset.sweep(index)
        camera = camera_as(dataset, index, reading) if reading else sweep.camera
        if camera is None:
            return None
        rgb = dataset.image(index)
        try:
            camera.check_image(*rgb.shape[:2])
        except SdsmError as error:
            raise SdsmError(f"frame {dataset.name_of(index)}: {error}") from error
        returns = returns_of(
            camera, sweep.sparse, sweep.cloud, sweep.camera_from_lidar, sweep.motion
        )
        return viewer.view(rgb, camera, *returns, velocity_of(dataset, index, sweep))

    loaded = surviving(dataset, load, progress(indices, len(indices), "finding edges"))
    return {index: view for index, view in loaded if view is not None}


def _spaced(total: int, count: int) -> list[int]:
    return sorted({round(at) for at in np.linspace(0, total - 1, min(count, total)).tolist()})


def _thumbnail(sweep: Reading) -> Doubles:
    """The mean logarithm of depth in each of a few zones."""
    known = (sweep.sparse > 0).astype(np.float32)
    depth, share = (
        cv2.resize(plane, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        for plane in (sweep.sparse, known)
    )
    return np.log1p(depth / (share + 1e-9), dtype=np.float64).ravel()
