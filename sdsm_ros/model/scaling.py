"""Carrying a model over to a camera with another focal length."""

import math
from dataclasses import replace
from functools import lru_cache
from numbers import Real
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model.parameters import SECTIONS, Model
from sdsm_ros.model.spec import AnySection, specs


def for_focal_length(model: Model, focal_px: float | None) -> Model:
    """The model with its sizes in pixels scaled to `focal_px`, within their ranges."""
    if focal_px is None:
        return model
    is_number = isinstance(focal_px, Real)
    if not (is_number and 0 < focal_px <= specs(model.sensor)["focal_px"].high):
        raise SdsmError(f"the focal length must be a positive number of pixels, not {focal_px!r}")
    if model.sensor.focal_px == 0 or math.isclose(focal_px, model.sensor.focal_px, rel_tol=1e-3):
        return model
    return replace(model, **_scaled_sections(model, float(focal_px)))


@lru_cache(maxsize=16)
def _scaled_sections(model: Model, focal_px: float) -> dict[str, Any]:
    ratio = focal_px / model.sensor.focal_px
    sections = {name: scaled(getattr(model, name), ratio) for name in SECTIONS}
    density = min(model.sensor.density / ratio**2, 1)
    sections["sensor"] = replace(model.sensor, focal_px=focal_px, density=density)
    return {**sections, "gabor": tuple(scaled(gabor, ratio) for gabor in model.gabor)}


def scaled(section: AnySection, ratio: float) -> AnySection:
    changes = {}
    for name, spec in specs(section).items():
        if spec.focal_power:
            value = min(max(getattr(section, name) * ratio**spec.focal_power, spec.low), spec.high)
            changes[name] = int(value + 0.5) if spec.is_integer else value
    return type(section)(**vars(section) | changes)
