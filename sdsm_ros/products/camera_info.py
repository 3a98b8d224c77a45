"""The CameraInfo that goes with the outputs."""

from typing import Any

import numpy as np

from sdsm_ros.sensors.camera import calibration_field

_ROI = ("x_offset", "y_offset", "height", "width")


def info_fields(info: Any, image: tuple[int, int], size: tuple[int, int]) -> dict[str, Any]:
    """The fields after the header, in their order, for outputs of `size` from an `image`.

    At the image's size they are those of `info`. At another, binning and ROI are folded into K
    and P, which is all that mappers read.
    """
    d, k, r, p = (np.array(calibration_field(info, name)) for name in "dkrp")
    roi = {name: int(getattr(info.roi, name)) for name in _ROI}
    full, binning = (info.height, info.width), (info.binning_x, info.binning_y)
    if size != image:
        down, across = size[0] / image[0], size[1] / image[1]
        scaled = np.array([[across, 0, (across - 1) / 2], [0, down, (down - 1) / 2], [0, 0, 1]])
        cropped = [[1, 0, -roi["x_offset"]], [0, 1, -roi["y_offset"]], [0, 0, 1]]
        to_output = scaled @ np.diag([*1 / np.maximum(binning, 1), 1]) @ cropped
        k, p = ((to_output @ matrix.reshape(3, -1)).ravel() for matrix in (k, p))
        full, binning, roi = size, (0, 0), dict.fromkeys(_ROI, 0)
    return {
        "height": int(full[0]),
        "width": int(full[1]),
        "distortion_model": info.distortion_model,
        "d": d,
        "k": k,
        "r": r,
        "p": p,
        "binning_x": int(binning[0]),
        "binning_y": int(binning[1]),
        "roi": {**roi, "do_rectify": bool(getattr(info.roi, "do_rectify", False))},
    }
