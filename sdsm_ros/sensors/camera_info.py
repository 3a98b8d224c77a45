"""Reading a CameraInfo, and what is doubtful in it."""

import math
from dataclasses import dataclass
from functools import lru_cache

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.camera import Camera, Optics
from sdsm_ros.sensors.messages import CameraInfo

_OFF_CENTRE = 0.2, 0.35  # shares of width and height; the sky is often cropped off
_LEAST_BASELINE_M = 0.001
_TAKE_AS_RAW = "rectified:=false (--no-rectified)"


@dataclass(frozen=True)
class Reading:
    camera: Camera
    warnings: tuple[str, ...]  # the calibration may be wrong, or wrongly understood
    notes: tuple[str, ...]  # nothing needs to change


def read_info(
    info: CameraInfo, rectified: bool = True, ignore_tx: bool = False, topic: str = ""
) -> Reading:
    """`topic` is the image's. The result is cached, so asking for every frame costs little."""
    return _read(Optics.of(info), rectified, ignore_tx, topic)


@lru_cache(maxsize=16)
def _read(optics: Optics, rectified: bool, ignore_tx: bool, topic: str) -> Reading:
    camera = optics.camera(rectified, ignore_tx)
    if camera.focal_px < 1:
        raise SdsmError(f"the focal length must be in pixels, and is {camera.focal_px:g}")
    warnings, notes = _doubts(optics, rectified), list[str]()
    if not optics.has_k:
        text = "the calibration's K is zero, so the image is taken as rectified, by P"
        (notes if rectified else warnings).append(text)
    if rectified and optics.distorts and not optics.has_p:
        warnings.append(
            "the calibration's P is zero, so it describes no rectified image, and the image is "
            f"taken as raw, by K and D; {_TAKE_AS_RAW} says so"
        )
    elif rectified and optics.distorts and optics.has_k and "image_raw" in topic:
        warnings.append(
            f"{topic} is read as rectified, but is named raw and its calibration has distortion; "
            f"if the image is raw, set {_TAKE_AS_RAW}"
        )
    if not optics.is_rectified(rectified) and not camera.knows_lens:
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
