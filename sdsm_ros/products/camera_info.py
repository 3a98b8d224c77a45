"""The CameraInfo that goes with the outputs."""

from typing import Any

import numpy as np

from sdsm_ros.backends.constants import PINHOLE
from sdsm_ros.sensors.camera import Camera


def info_fields(camera: Camera) -> dict[str, Any]:
    """The fields after the header, in their order. Some consumers read K and others P, and none
    a ROI, so both are the pinhole that made the depth."""
    k = np.array([[camera.fx, camera.skew, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    is_raw = camera.lens[6] != PINHOLE
    return {
        "height": camera.height,
        "width": camera.width,
        "distortion_model": camera.distortion_model if is_raw else "plumb_bob",
        "d": np.array(camera.distortion if is_raw else [0.0] * 5, np.float64),
        "k": k.ravel(),
        "r": np.eye(3).ravel(),
        "p": np.c_[k, k @ camera.shift].ravel(),
        "binning_x": 0,
        "binning_y": 0,
    }
