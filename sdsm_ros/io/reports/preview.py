"""The picture behind dense/preview."""

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Floats, Rgb
from sdsm_ros.io.reports.pictures import color_depth, depth_range
from sdsm_ros.returns import is_return

_BAND_ROWS = 32  # are tinted at a time, so that the arrays in between stay small
# Looking colours up is much quicker than a logarithm for each pixel. The table's index is the
# upper 16 bits of the depth as a float32, which step by less than 1 %.
_HALVES = np.arange(1 << 16, dtype=np.uint32)
with np.errstate(invalid="ignore"):
    _SHADES = np.flatnonzero(is_return((_HALVES << 16).view(np.float32)))
_SHADE_DEPTHS = (_HALVES[None, _SHADES] << 16 | 1 << 15).view(np.float32)


def preview(rgb: Rgb, sparse: Floats, dense: Floats, picture: Array) -> Rgb:
    """Paints the image, tinted by depth, with the returns on top as dots in full colour."""
    dots = np.flatnonzero(is_return(sparse))
    returns = sparse.ravel()[dots]
    table = np.zeros((len(_HALVES), 4), np.uint8)
    table[_SHADES, :3] = color_depth(_SHADE_DEPTHS, depth_range(returns))[0]

    def colours(depth: Floats) -> Rgb:
        words = table.view(np.uint32).ravel().take(depth.view(np.uint32) >> 16, mode="clip")
        return words.view(np.uint8).reshape(*depth.shape, 4)

    for top in range(0, len(rgb), _BAND_ROWS):
        band = slice(top, top + _BAND_ROWS)
        tint = cv2.cvtColor(colours(dense[band]), cv2.COLOR_RGBA2RGB)
        cv2.addWeighted(rgb[band], 0.65, tint, 0.35, 0, picture[band])
    picture.reshape(-1, 3)[dots] = colours(returns)[:, :3]
    return picture
