"""Which frames of DATA the calibration check takes, and their views."""

from collections.abc import Iterator
from dataclasses import replace

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration.misreadings import Misreading
from sdsm_ros.calibration.verdict import Progress, no_progress
from sdsm_ros.calibration.views import EdgeView, Sample, Viewer
from sdsm_ros.errors import prefixed
from sdsm_ros.io.datasets.dataset import Dataset, source_of
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.opening import open_dataset
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.arrivals import Sensor, own_names
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep
from sdsm_ros.sensors.stamps import SECOND_NS

_CANDIDATES = 4  # for each frame that is picked
_THUMBNAIL = 24, 8


def open_each_lidar(
    path: str, options: DataOptions
) -> Iterator[tuple[str | None, Dataset, DataOptions]]:
    """Each LiDAR's name, its frames, and the options that give those. A lone one has no name."""
    dataset = open_dataset(path, options)
    source = source_of(dataset, 0)[0]
    lidars = source.pairing.lidars if isinstance(source, BagDataset) else {}
    if len(lidars) < 2 and not (options.lidar_extrinsics or options.lidar_time_offsets):
        yield None, dataset, options
        return
    for lidar, name in sorted(own_names(lidars).items()) or [(Sensor(), "")]:
        own = replace(
            options, lidar_topic=lidar.topic, lidar_frame=lidar.frame,
            extrinsic="" if lidar.rank else options.extrinsic,
            lidar_time_offset=options.time_offset_of(lidar),
        )  # fmt: skip
        yield name or None, open_dataset(path, own), own


def varied_frames(dataset: Dataset, count: int, progress: Progress = no_progress) -> list[int]:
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


def _velocity(dataset: Dataset, index: int, sweep: Reading) -> Doubles | None:
    """The camera's velocity in its own frame: linear, then angular."""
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
    """A frame's camera as `options` would read it. None unless DATA is a bag of clouds."""
    dataset, index = source_of(dataset, index)
    if not isinstance(dataset, BagDataset) or not dataset.topics.lidar_is_cloud:
        return None
    info = dataset.placement(index).info
    return Camera.from_info(info, options.rectified, options.ignore_tx) if info else None


def sample_of(dataset: Dataset, index: int, options: DataOptions | None = None) -> Sample | None:
    """None if the frame has no calibration. With `options`, that is read anew as they say."""
    sweep = dataset.sweep(index)
    camera = camera_as(dataset, index, options) if options else sweep.camera
    if camera is None:
        return None
    rgb, mount = dataset.image(index), sweep.camera_from_lidar
    with prefixed(f"frame {dataset.name_of(index)}: "):
        camera.check_image(*rgb.shape[:2])
    if sweep.cloud is not None and mount is not None:
        sample = Sample.of(rgb, camera, Sweep(sweep.cloud, mount, sweep.motion))
    else:
        origin = None if mount is None else mount[:3, 3]
        sample = Sample(rgb, camera, camera.points_of(sweep.sparse), origin)
    return replace(sample, velocity=_velocity(dataset, index, sweep))


def views_of(
    dataset: Dataset,
    indices: list[int],
    progress: Progress = no_progress,
    options: DataOptions | None = None,
    misreading: Misreading | None = None,
) -> dict[int, EdgeView]:
    viewer, shown = Viewer(), progress(indices, len(indices), "finding edges")
    return {
        index: viewer.view(misreading.undone(sample) if misreading else sample)
        for index, sample in surviving(dataset, lambda at: sample_of(dataset, at, options), shown)
        if sample
    }


def spaced(total: int, count: int) -> list[int]:
    return sorted({round(at) for at in np.linspace(0, total - 1, min(count, total)).tolist()})


def _thumbnail(sweep: Reading) -> Doubles:
    """The mean logarithm of depth in each of a few zones."""
    known = (sweep.sparse > 0).astype(np.float32)
    depth = cv2.resize(sweep.sparse, _THUMBNAIL, interpolation=cv2.INTER_AREA)
    share = cv2.resize(known, _THUMBNAIL, interpolation=cv2.INTER_AREA)
    return np.log1p(depth / (share + 1e-9), dtype=np.float64).ravel()
