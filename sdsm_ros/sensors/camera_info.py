"""Reading a CameraInfo, and what is doubtful in it."""

import math
import re
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.camera import Camera, Optics
from sdsm_ros.sensors.messages import CameraInfo

_OFF_CENTRE = 0.2, 0.35  # shares of width and height; the sky is often cropped off
_LEAST_BASELINE_M = 0.001
_TAKE_AS_RAW = "rectified:=false (--no-rectified)"
_RAW_NAME = re.compile(r"(?!.*[/_]rect).*image_(raw|color|mono)")  # as image_proc names them


class Reading(NamedTuple):
    camera: Camera
    warnings: tuple[str, ...]  # the calibration may be wrong, or wrongly understood
    notes: tuple[str, ...]  # nothing needs to change


def read_info(
    info: CameraInfo, rectified: bool = True, ignore_tx: bool = False, topic: str = ""
) -> Reading:
    """`topic` is the image's. The result is cached, so asking for every frame costs little."""
    optics, is_turned = Optics.of(info), abs(np.ravel(info.r)[1:4]).max(initial=0) > 1e-6
    return _read(optics, rectified, ignore_tx, topic, is_turned)


@lru_cache(maxsize=16)
def _read(optics: Optics, rectified: bool, ignore_tx: bool, topic: str, is_turned: bool) -> Reading:
    is_named_raw = rectified and optics.distorts and optics.has_k and _RAW_NAME.match(topic)
    # Converters of stereo data sets, such as kitti2bag, give that name to rectified images.
    is_raw = not rectified or bool(is_named_raw and not is_turned and not optics.p[3])
    camera = optics.camera(not is_raw, ignore_tx)
    if camera.focal_px < 1:
        raise SdsmError(f"the focal length must be in pixels, and is {camera.focal_px:g}")
    warnings, notes = _doubts(optics, not is_raw), list[str]()
    if not optics.has_k:
        text = "the calibration's K is zero, so the image is taken as rectified, by P"
        (notes if rectified else warnings).append(text)
    if rectified and optics.distorts and not optics.has_p:
        warnings.append(
            "the calibration's P is zero, so it describes no rectified image, and the image is "
            f"taken as raw, by K and D; {_TAKE_AS_RAW} says so"
        )
    elif is_named_raw:
        taken = "raw; if it is not, D must be 0" if is_raw else "rectified, as of a stereo pair"
        text = f"{topic} is named raw and its calibration has distortion. It is read as {taken}"
        warnings.append(f"{text}. For a raw image, set {_TAKE_AS_RAW}")
    if not optics.is_rectified(not is_raw) and not camera.knows_lens:
        warnings.append(
            f"the calibration's distortion model {optics.model!r} is not known; as its "
            "coefficients are zero, the lens is taken as a pinhole"
        )
    if (baseline := math.hypot(*camera.shift)) >= _LEAST_BASELINE_M:
        warnings.append(
            f"the calibration's P has a Tx, which puts the camera a baseline of {baseline:.3f} m "
            "from its frame. If TF already leads to this camera, that counts twice: set "
            "ignore_tx:=true (--ignore-tx)"
        )
    return Reading(camera, tuple(warnings), tuple(notes))


def _doubts(optics: Optics, rectified: bool) -> list[str]:
    """Signs of a wrong calibration. They ignore the ROI, which may lie anywhere in the image."""
    name, k = "P", optics.p[0:3] + optics.p[4:7] + optics.p[8:11]
    if not optics.is_rectified(rectified):
        name, k = "K", optics.k
    if abs(k[6]) + abs(k[7]) > 1:
        return [
            f"the calibration's {name} looks transposed: its last row starts {k[6]:g}, {k[7]:g}, "
            "and must start 0, 0, as its numbers go row by row"
        ]
    across, down = k[2] / max(optics.width, 1), k[5] / max(optics.height, 1)
    if abs(across - 0.5) > _OFF_CENTRE[0] or abs(down - 0.5) > _OFF_CENTRE[1]:
        return [
            f"the calibration's principal point ({k[2]:g}, {k[5]:g}) is far from the centre of its "
            f"{optics.width}×{optics.height} image; it may be for another size or camera"
        ]
    if not 0.4 < k[0] / k[4] < 2.5:
        return [f"the calibration's focal lengths, {k[0]:g} and {k[4]:g} px, are far apart"]
    return []
