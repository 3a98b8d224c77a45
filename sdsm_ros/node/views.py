"""The arrays behind dense/points and dense/preview."""

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.reporting.pictures import color_depth, depth_range, overlay_returns
from sdsm_ros.sensors.camera import Camera

STEEPEST = 10.0  # depth gained per metre sideways: a surface seen at less than 6° is a gap
LOWEST_CAMERA_M = 1.0
_EDGE = cv2.BORDER_REPLICATE


def on_surfaces(dense: NDArray[np.float32], focal_px: float) -> NDArray[np.bool_]:
    """The pixels with a depth, less the ramps between an object and its background."""
    logarithm = np.log(dense)
    right, down = (
        cv2.Sobel(logarithm, cv2.CV_32F, *axis, ksize=1, scale=focal_px / 2, borderType=_EDGE)
        for axis in ((1, 0), (0, 1))
    )
    # The ground is seen ever flatter with distance, and always recedes upwards.
    ground = np.maximum(dense / LOWEST_CAMERA_M, STEEPEST)
    smooth = (np.abs(right) < STEEPEST) & (down < STEEPEST) & (-down < ground)
    return np.asarray(cv2.erode(smooth.view(np.uint8), np.ones((3, 3), np.uint8)), np.bool_)


def coloured_points(
    rgb: NDArray[np.uint8], dense: NDArray[np.float32], camera: Camera
) -> NDArray[np.float32]:
    """N×4: x, y and z in the optical frame, and the colour packed as PCL and RViz expect."""
    pixels = np.flatnonzero(on_surfaces(dense, camera.focal_px))
    rows, cols = np.divmod(pixels, dense.shape[1])
    points = np.empty((len(pixels), 4), np.float32)
    points[:, :3] = camera.unproject(cols, rows, dense.ravel()[pixels])
    packed = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA)).view("<u4").ravel()[pixels]
    points.view(np.uint32)[:, 3] = packed & 0xFFFFFF  # with alpha, some colours would be NaN
    reached = np.isfinite(points[:, 0])
    return points if reached.all() else points[reached]


def preview(
    rgb: NDArray[np.uint8], sparse: NDArray[np.float32], dense: NDArray[np.float32]
) -> NDArray[np.uint8]:
    """The image, tinted by depth, with the returns on top as dots in full colour."""
    span_m = depth_range(sparse)
    tinted = cv2.addWeighted(rgb, 0.65, color_depth(dense, span_m), 0.35, 0)
    return overlay_returns(np.asarray(tinted, np.uint8), sparse, span_m, size_px=1)
