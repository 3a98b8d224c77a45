"""Which frames of DATA the calibration check takes, and their views."""

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration import verdict
from sdsm_ros.calibration.misreadings import MountMisreading
from sdsm_ros.calibration.verdict import Progress
from sdsm_ros.calibration.views import View, Viewer, returns_of
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.dataset import Dataset, source_of
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.stamps import SECOND_NS

_CANDIDATES = 4  # for each frame that is picked
_THUMBNAIL = 24, 8


def varied_frames(
    dataset: Dataset, count: int, progress: Progress = verdict.no_progress
) -> list[int]:
    """Of frames from all over the recording, those whose depth is least alike."""
    candidates = spaced(len(dataset), count * _CANDIDATES)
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
    dataset, index = source_of(dataset, index)
    if not isinstance(dataset, BagDataset) or not dataset.topics.lidar_is_cloud:
        return None
    return Camera.from_info(dataset.placement(index).info, options.rectified, options.ignore_tx)


def views_of(
    dataset: Dataset,
    indices: list[int],
    progress: Progress,
    reading: DataOptions | None = None,
    misread: MountMisreading | None = None,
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
        velocity = velocity_of(dataset, index, sweep)
        if misread:
            camera, returns = misread.camera(camera), misread.returns(*returns)
            if velocity is not None:
                velocity = (velocity.reshape(2, 3) @ misread.change[:3, :3].T).ravel()
        return viewer.view(rgb, camera, *returns, velocity)

    loaded = surviving(dataset, load, progress(indices, len(indices), "finding edges"))
    return {index: view for index, view in loaded if view is not None}


def spaced(total: int, count: int) -> list[int]:
    return sorted({round(at) for at in np.linspace(0, total - 1, min(count, total)).tolist()})


def _thumbnail(sweep: Reading) -> Doubles:
    """The mean logarithm of depth in each of a few zones."""
    known = (sweep.sparse > 0).astype(np.float32)
    depth, share = (
        cv2.resize(plane, _THUMBNAIL, interpolation=cv2.INTER_AREA)
        for plane in (sweep.sparse, known)
    )
    return np.log1p(depth / (share + 1e-9), dtype=np.float64).ravel()
