"""Telling users when their LiDAR is not the kind that the model was made for."""

import math
from functools import cache

from sdsm_ros.arrays import Array
from sdsm_ros.model.parameters import Model
from sdsm_ros.model.scaling import for_focal_length
from sdsm_ros.model.storage import DEFAULT_MODEL, load_model
from sdsm_ros.returns import return_density

_LIDAR_MODELS = ("kitti", "lidar32", "lidar16")
_shipped = cache(load_model)
_TOLERATED_RATIO = 1.7  # halving the beams is past it, and a change of scene is not


def density_advice(model: Model, sparse: Array, focal_px: float | None = None) -> str | None:
    """A warning that names a better model, if the input's density is far from the model's."""
    seen = return_density(sparse)
    if not seen or not model.tuned_density:
        return None

    def expected(candidate: Model) -> float:
        return for_focal_length(candidate, focal_px).sensor.density

    def misfit(candidate: Model) -> float:
        return abs(math.log(seen / expected(candidate)))

    if misfit(model) < math.log(_TOLERATED_RATIO):
        return None
    name = min(_LIDAR_MODELS, key=lambda candidate: misfit(_shipped(candidate)))
    remedy = f"use the model {DEFAULT_MODEL}, which suits any spacing"
    if misfit(_shipped(name)) < misfit(model) - 0.1:
        remedy += f", or {name}"
    return (
        f"{seen:.2%} of the pixels in the scanned rows have a return, and the model was made for "
        f"{expected(model):.2%}: {remedy}"
    )
