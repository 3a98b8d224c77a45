"""Depth and error as RGB pictures. It needs OpenCV alone, so the node can use it."""

from collections.abc import Sequence
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Flags, Rgb
from sdsm_ros.returns import is_return

AnyDepth = NDArray[np.floating]


def depth_range(depth: AnyDepth) -> tuple[float, float]:
    """The metres that the colours should span for this scene."""
    values = depth[is_return(depth)]
    if not values.size:
        return 1.0, 80.0
    near, far = np.percentile(values, (0.5, 99.5))
    return float(near), float(max(far, near * 1.01))


def color_depth(depth: AnyDepth, span_m: tuple[float, float] | None = None) -> Rgb:
    """Red is near and blue is far, on a log scale. Black has no value."""
    near, far = span_m or depth_range(depth)
    known = is_return(depth)
    level = np.log(np.where(known, depth, np.float32(near)) / near) / np.log(far / near)
    return _colored(0.95 - 0.88 * level, known, cv2.COLORMAP_TURBO)


def overlay_returns(
    picture: Rgb, sparse: AnyDepth, span_m: tuple[float, float] | None = None, size_px: int = 2
) -> Rgb:
    """The returns as coloured dots over `picture`, the nearest on top."""
    nothing = np.float32(1e9)
    dots = np.where(is_return(sparse), sparse, nothing).astype(np.float32)
    dots = np.asarray(cv2.erode(dots, np.ones((size_px, size_px), np.uint8)), np.float32)
    colors = color_depth(dots, span_m or depth_range(sparse))
    return np.where((dots < nothing)[..., None], colors, picture)


def color_error(dense: AnyDepth, truth: AnyDepth, limit_m: float) -> Rgb:
    """Purple is right, and yellow is off by `limit_m` or more. Black is not scored."""
    scored = is_return(truth) & np.isfinite(dense)
    error = np.where(scored, np.abs(dense - np.where(scored, truth, 0)), -1).astype(np.float32)
    if scored.mean() < 0.25:  # single pixels would vanish when the picture is shrunk
        error = np.asarray(cv2.dilate(error, np.ones((2, 2), np.uint8)), np.float32)
    return _colored(error / limit_m, error >= 0, cv2.COLORMAP_VIRIDIS)


def from_above(
    layers: Sequence[tuple[Flags, tuple[int, int, int]]], cell_px: int, ring_cells: float
) -> Rgb:
    """Grids with a row per step ahead, painted in turn over rings around the camera."""
    height, width = (cell_px * cells for cells in layers[0][0].shape)
    picture = np.full((height, width, 3), 255, np.uint8)
    for radius in np.arange(ring_cells * cell_px, width, ring_cells * cell_px):
        cv2.circle(picture, (width // 2, height), round(radius), (225, 225, 225), 2, cv2.LINE_AA)
    for grid, colour in layers:
        picture[grid[::-1].repeat(cell_px, axis=0).repeat(cell_px, axis=1)] = colour
    cv2.circle(picture, (width // 2, height), 2 * cell_px, (0, 150, 60), -1, cv2.LINE_AA)
    return picture


def encode_picture(picture: Rgb, suffix: str = ".png") -> bytes:
    return cv2.imencode(suffix, cv2.cvtColor(picture, cv2.COLOR_RGB2BGR))[1].tobytes()


def _colored(level: AnyDepth, known: Flags, colormap: int) -> Rgb:
    index = (1 + 254 * np.nan_to_num(level).clip(0, 1)).astype(np.uint8) * known
    return np.asarray(cv2.applyColorMap(index, _palette(colormap)), np.uint8)


@lru_cache
def _palette(colormap: int) -> Rgb:
    """RGB, with black in the first entry."""
    palette = cv2.applyColorMap(np.arange(256, dtype=np.uint8)[:, None], colormap)[..., ::-1].copy()
    palette[0] = 0
    return np.asarray(palette, np.uint8)
