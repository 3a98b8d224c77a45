"""A frame's inputs at the outputs' size. Both sizes cover the same field of view."""

import math
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np

from sdsm_ros.arrays import Flags, Floats, Rgb, read_only
from sdsm_ros.backends.cpu.masks import shrink_returns
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model
from sdsm_ros.products.request import FrameRequest
from sdsm_ros.returns import AUTO_GAP
from sdsm_ros.sensors.camera import Camera

Size = tuple[int, int]  # height and width


def at_output_size(request: FrameRequest, model: Model) -> FrameRequest:
    """Sweeps stay as they are, and are projected straight to that size."""
    (height, width), options, lidar = request.rgb.shape[:2], request.options, request.lidar
    if (size := options.output_size(height, width)) == (height, width):
        return request
    share = math.sqrt(size[0] * size[1] / (height * width))
    gap = model.kind.auto_gap_px if options.max_gap_px == AUTO_GAP else options.max_gap_px
    return replace(
        request,
        rgb=scaled_image(request.rgb, size),
        lidar=scaled_sparse(lidar, size) if isinstance(lidar, np.ndarray) else lidar,
        camera=request.camera and scaled_camera(request.camera, size),
        options=options.changed(max_gap_px=math.ceil(gap * share)) if gap > 0 else options,
        focal_px=request.focal_px and request.focal_px * share,
    )


@lru_cache(maxsize=8)
def scaled_camera(camera: Camera, size: Size) -> Camera:
    """The same object each time, which keeps what it has worked out about its lens."""
    return camera.resized(*size)


def scaled_image(rgb: Rgb, size: Size) -> Rgb:
    # Bilinear costs by the output's size, and the guide is blurred afterwards.
    return np.asarray(cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)


def scaled_sparse(sparse: Floats, size: Size) -> Floats:
    """The nearest return of each pixel, so that no obstacle gives way to its background."""
    scaled = np.zeros(size, np.float32)
    shrink_returns(read_only(sparse, np.float32), scaled)
    return scaled


def scaled_body(body: Flags, image: Size, size: Size) -> Flags:
    """A pixel that the body touches counts as body. A mask drawn at another resolution serves."""
    height, width = body.shape
    if abs(width * image[0] / (height * image[1]) - 1) > 0.01:
        raise SdsmError(
            f"body_mask is {width}×{height}, which is not the shape of the "
            f"{image[1]}×{image[0]} image"
        )
    share = cv2.resize(body.astype(np.float32), size[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(share > 1e-3)
