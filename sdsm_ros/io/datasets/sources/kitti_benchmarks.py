"""KITTI's object and odometry layouts, which other data sets are often converted to."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets import image_files as files
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.sources import kitti_calibration as kitti
from sdsm_ros.sensors.projection import project_cloud

SCANS = "velodyne"
_CAMERAS = ("image_2", "image_3", "image_0", "image_1")  # colour before grey, left before right


class _Part:
    """One folder: an odometry sequence, or unrelated frames with a calibration each."""

    def __init__(self, folder: Path, prefix: str) -> None:
        self.folder, self.prefix = folder, prefix
        camera = next((name for name in _CAMERAS if (folder / name).is_dir()), None)
        if camera is None:
            raise SdsmError(f"{folder} has {SCANS}/ but no images: image_2/ is missing")
        self.camera = int(camera[-1])
        self.images = files.Listing.of(folder / camera, files.IMAGE_SUFFIXES)
        self.scans = files.Listing.of(folder / SCANS, (".bin",))
        self.calibrations = files.Listing.of(folder / "calib", (".txt",))
        self.sequence: _Sequence | None = None
        if self.calibrations.names:
            self.needed = [self.images.names, self.scans.names, self.calibrations.names]
        elif (folder / "calib.txt").is_file():
            self.sequence = _Sequence.read(folder, self.camera)
            self.images, self.scans = self.images.numbered(), self.scans.numbered()
            self.needed = [self.images.names, self.scans.names]
        else:
            raise SdsmError(f"{folder} has no calibration: calib/ or calib.txt is missing")


@dataclass(frozen=True)
class _Sequence:
    calibration: kitti.Calibration
    stamps: list[int]
    poses: NDArray[np.float64]  # world_from_camera, by frame number

    @classmethod
    def read(cls, folder: Path, camera: int) -> "_Sequence":
        calibration = kitti.read_benchmark_calibration(folder / "calib.txt", camera)
        times = folder / "times.txt"
        stamps = kitti.read_seconds(times) if times.is_file() else []
        places = folder / "poses.txt", folder.parent.parent / "poses" / f"{folder.name}.txt"
        found = next((path for path in places if path.is_file()), None)
        poses = kitti.read_poses(found, calibration) if found else np.empty((0, 4, 4))
        return cls(calibration, stamps, poses)


class KittiBenchmark(Dataset):
    def __init__(self, root: Path, folders: list[Path]) -> None:
        super().__init__(str(root))
        parts = [
            _Part(folder.resolve(), "" if folder == root else f"{folder.relative_to(root)}/")
            for folder in folders
        ]
        self._frames = [
            (part, key) for part in parts for key in files.paired_keys(part.needed, self.skipped)
        ]
        self.is_recording = all(part.sequence for part in parts)
        self.has_poses = all(part.sequence and len(part.sequence.poses) for part in parts)

    def __len__(self) -> int:
        return len(self._frames)

    def name_of(self, index: int) -> str:
        part, key = self._frames[index]
        return part.prefix + key

    def drive_of(self, index: int) -> str:
        return str(self._frames[index][0].folder)

    def stamp_of(self, index: int) -> int | None:
        part, key = self._frames[index]
        return kitti.stamp_of(part.sequence.stamps, int(key)) if part.sequence else None

    def image(self, index: int) -> NDArray[np.uint8]:
        part, key = self._frames[index]
        return files.read_rgb(part.images[key])

    def sweep(self, index: int) -> Reading:
        part, key = self._frames[index]
        sequence, pose = part.sequence, None
        if sequence is None:
            calibration = kitti.read_benchmark_calibration(part.calibrations[key], part.camera)
        else:
            calibration = sequence.calibration
            pose = sequence.poses[int(key)] if int(key) < len(sequence.poses) else None
        camera = calibration.camera(*files.read_size(part.images[key]))
        cloud, mount = kitti.read_scan(part.scans[key]), calibration.camera_from_lidar
        sparse = project_cloud(cloud, camera, mount).sparse
        return Reading(sparse, camera, self.stamp_of(index), pose, mount, cloud)

    def truth(self, index: int) -> None:
        return None
