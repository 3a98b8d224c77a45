"""KITTI's object and odometry layouts, which other data sets are often converted to."""

from pathlib import Path

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets.image_files import IMAGE_SUFFIXES, Listing
from sdsm_ros.io.datasets.sources import kitti_calibration as kitti
from sdsm_ros.io.datasets.sources.kitti import Track, find_drives, numbered

_CAMERAS = ("image_2", "image_3", "image_0", "image_1")  # colour before grey, left before right


def find_tracks(root: Path) -> list[Track]:
    return [
        _Part(folder.resolve(), "" if folder == root else f"{folder.relative_to(root)}/")
        for folder in find_drives(root, "velodyne")
    ]


class _Part(Track):
    """One folder: an odometry sequence, or unrelated frames with a calibration each."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self.drive, self.prefix, self._poses = str(folder), prefix, np.empty((0, 4, 4))
        camera = next((name for name in _CAMERAS if (folder / name).is_dir()), None)
        if camera is None:
            raise SdsmError(f"{folder} has velodyne/ but no images: image_2/ is missing")
        self._camera, self._calibrations = int(camera[-1]), Listing(folder / "calib", (".txt",))
        listed = Listing if self._calibrations else numbered
        self.images = listed(folder / camera, IMAGE_SUFFIXES)
        self.lidar = listed(folder / "velodyne", (".bin",))
        self.needed = [self.images, self.lidar]
        if self._calibrations:
            self.needed.append(self._calibrations)
            return
        if not (folder / "calib.txt").is_file():
            raise SdsmError(f"{folder} has no calibration: calib/ or calib.txt is missing")
        self.calibration = kitti.read_benchmark_calibration(folder / "calib.txt", self._camera)
        times = folder / "times.txt"
        self.stamps = kitti.read_seconds(times) if times.is_file() else []
        places = folder / "poses.txt", folder.parent.parent / "poses" / f"{folder.name}.txt"
        if found := next(filter(Path.is_file, places), None):
            self._poses = kitti.read_poses(found, self.calibration)
        self.has_poses = len(self._poses) > 0

    def calibration_of(self, key: str) -> kitti.Calibration:
        return self.calibration or kitti.read_benchmark_calibration(
            self._calibrations.path(key), self._camera
        )

    def pose(self, key: str) -> Doubles | None:
        return self._poses[int(key)] if self.has_poses and int(key) < len(self._poses) else None
