"""Images and their depth with a transforms.json, as nerfstudio reads them. In and out."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles, Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets import image_files as files
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.products import Rgbd
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.images import MILLIMETRE

INDEX = "transforms.json"
_FLIP = np.diag([1.0, -1, -1, 1])  # its cameras look along -z, with y up
_HALF_PIXEL = 0.5  # it counts from a pixel's corner, and ROS from its middle
_INTRINSICS = ("fl_x", "fl_y", "cx", "cy", "w", "h")
_LENSES = {"OPENCV": ("plumb_bob", "k1 k2 p1 p2 k3"), "OPENCV_FISHEYE": ("fisheye", "k1 k2 k3 k4")}
_UNIT, _UNPOSED = "depth_unit_scale_factor", "frames_without_pose"
Entry = dict[str, Any]


def entry_of(made: Rgbd) -> Entry:
    """All but the paths."""
    c = made.camera
    values = c.fx, c.fy, c.cx + _HALF_PIXEL, c.cy + _HALF_PIXEL, c.width, c.height
    entry: Entry = dict(zip(_INTRINSICS, values, strict=True), stamp_ns=made.stamp_ns)
    if made.pose is not None:
        entry["transform_matrix"] = (made.pose @ rigid.inverse(c.matrix()) @ _FLIP).tolist()
    return entry


def index_of(entries: list[Entry], depth_unit: float) -> str:
    """nerfstudio refuses a frame with no pose, so beside others those get a list of their own."""
    first = entries[0]
    shared = {key: first[key] for key in _INTRINSICS if all(e[key] == first[key] for e in entries)}
    frames = [{key: each[key] for key in each if key not in shared} for each in entries]
    posed = [each for each in frames if "transform_matrix" in each]
    rest = [each for each in frames if posed and "transform_matrix" not in each]
    lists = {"frames": posed or frames, _UNPOSED: rest}
    return json.dumps({"camera_model": "OPENCV", **shared, _UNIT: depth_unit, **lists}, indent=1)


class _Listed(NamedTuple):
    image: Path
    depth: Path
    camera: Camera
    stamp_ns: int | None
    pose: Doubles | None


class Nerfstudio(Dataset):
    """Its depth counts as the truth, to be subsampled."""

    has_sparse = False

    def __init__(self, root: Path, depth_unit: float | None) -> None:
        super().__init__(str(root))
        text = files.read_text(root / INDEX, files.MAX_IMAGE_BYTES)
        try:
            index = json.loads(text)
            entries = [*index["frames"], *index.get(_UNPOSED, ())]
            self._frames = [_listed(root.resolve(), index | each) for each in entries]
            self._unit = depth_unit or float(index.get(_UNIT, MILLIMETRE))
        except (LookupError, TypeError, ValueError, ArithmeticError, SdsmError) as error:
            raise SdsmError(f"{root / INDEX} lists no images with depth: {error!r}") from error
        self._frames.sort(key=lambda each: each.image)
        self.truth_kind, self.depth_unit = GROUND_TRUTH, MILLIMETRE
        self.is_recording = all(each.stamp_ns is not None for each in self._frames)
        self.has_poses = any(each.pose is not None for each in self._frames)

    def __len__(self) -> int:
        return len(self._frames)

    def stamp_of(self, index: int) -> int | None:
        return self._frames[index].stamp_ns

    def image(self, index: int) -> Rgb:
        return files.read_rgb(self._frames[index].image)

    def sweep(self, index: int) -> Reading:
        return Reading(self.truth(index), *self._frames[index][2:])

    def truth(self, index: int) -> Floats:
        return files.read_depth(self._frames[index].depth, self._unit)


def _listed(root: Path, entry: Entry) -> _Listed:
    fx, fy, cx, cy, width, height = (float(entry[key]) for key in _INTRINSICS)
    model, names = _LENSES[entry.get("camera_model", "OPENCV")]
    camera = Camera(
        fx, fy, cx - _HALF_PIXEL, cy - _HALF_PIXEL, int(width), int(height), distortion_model=model,
        distortion=tuple(float(entry.get(name, 0)) for name in names.split()),
    )  # fmt: skip
    stamp = entry.get("stamp_ns")
    pose = Instant.checked(stamp or 0, entry.get("transform_matrix")).pose
    paths = root / entry["file_path"], root / entry["depth_file_path"]
    return _Listed(*paths, camera, stamp, None if pose is None else pose @ _FLIP)
