"""The ideal pinhole that stands in for a camera, and its image."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Array, Floats, Rgb
from sdsm_ros.backends.constants import PINHOLE
from sdsm_ros.scene.flow import read_at
from sdsm_ros.sensors.camera import Camera

_WIDEST = math.tan(math.radians(60))  # from the axis. Beyond it, the middle gets too few pixels
_ZOOMS = np.geomspace(0.4, 2.5, 185)


class Rectifier(NamedTuple):
    camera: Camera
    sources: Array | None = None  # H×W×2 int16: the raw pixel nearest to each of its own
    places: Floats | None = None  # 2×H×W: the same, exactly

    def image(self, raw: Rgb) -> Rgb:
        return raw if self.places is None else read_at(raw, self.places)


@lru_cache(maxsize=2)
def rectifier_for(raw: Camera) -> Rectifier:
    """It has the raw image's size and centre, and the widest view that has no empty corner."""
    if raw.lens[6] == PINHOLE and not raw.skew:
        return Rectifier(raw)
    pixels = np.indices((raw.height, raw.width), np.float32)[::-1]
    border = np.hstack([pixels[:, 0], pixels[:, -1], pixels[..., 0], pixels[..., -1]])

    def in_raw(pinhole: Camera, cols: Floats, rows: Floats) -> tuple[Array, ...]:
        return raw.project(pinhole.unproject(cols, rows, np.ones(len(cols))))

    plain = replace(raw, skew=0.0, distortion_model="plumb_bob", distortion=())
    least = max(raw.width / raw.fx, raw.height / raw.fy) / 2 / _WIDEST
    zoomed = (
        replace(plain, fx=raw.fx * z, fy=raw.fy * z) for z in _ZOOMS[least <= _ZOOMS].tolist()
    )
    camera = next((each for each in zoomed if in_raw(each, *border)[3].all()), plain)
    cols, rows, _, inside = in_raw(camera, *pixels.reshape(2, -1))
    places = np.where(inside, [cols, rows], np.float32(-1)).reshape(pixels.shape)
    return Rectifier(camera, np.rint(np.dstack([*places])).astype(np.int16, "C"), places)
