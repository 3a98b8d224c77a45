"""A frame's inputs at the outputs' size. Both sizes cover the same field of view."""

from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats, read_only
from sdsm_ros.backends.cpu.masks import shrink_returns
from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import EarlierReturns
from sdsm_ros.sensors.camera import Camera

Size = tuple[int, int]  # height and width


@lru_cache(maxsize=8)
def scaled_camera(camera: Camera, size: Size) -> Camera:
    """The same object each time, which keeps what it has worked out about its lens."""
    return camera.resized(*size)


def scaled_image(rgb: NDArray[np.uint8], size: Size) -> NDArray[np.uint8]:
    # Bilinear costs by the output's size, and the guide is blurred afterwards.
    return np.asarray(cv2.resize(rgb, size[::-1], interpolation=cv2.INTER_LINEAR), np.uint8)


def scaled_sparse(sparse: Floats, size: Size) -> Floats:
    """The nearest return of each pixel, so that no obstacle gives way to its background."""
    scaled = np.zeros(size, np.float32)
    shrink_returns(read_only(sparse, np.float32), scaled)
    return scaled


def scaled_earlier(earlier: EarlierReturns, image: Size, size: Size) -> EarlierReturns:
    rows, cols = np.divmod(np.asarray(earlier.pixel, np.int64), image[1])
    pixel = (2 * rows + 1) * size[0] // (2 * image[0]) * size[1]
    pixel += (2 * cols + 1) * size[1] // (2 * image[1])
    order = np.lexsort((earlier.depth, pixel))
    pixel, first = np.unique(pixel[order], return_index=True)
    kept = order[first]
    slope = np.minimum(earlier.slope[kept] * np.float32(image[0] / size[0]), np.float32(1))
    return EarlierReturns(pixel.astype(np.int32), earlier.depth[kept], earlier.age[kept], slope)


def scaled_body(body: NDArray[np.bool_], image: Size, size: Size) -> NDArray[np.bool_]:
    """A pixel that the body touches counts as body. A mask drawn at another resolution serves."""
    height, width = body.shape
    if abs(width * image[0] / (height * image[1]) - 1) > 0.01:
        raise SdsmError(
            f"body_mask is {width}×{height}, which is not the shape of the "
            f"{image[1]}×{image[0]} image"
        )
    share = cv2.resize(body.astype(np.float32), size[::-1], interpolation=cv2.INTER_AREA)
    return np.asarray(share > 1e-3)
