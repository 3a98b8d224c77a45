"""The lattice on which the quadrant seed runs: its step in pixels, and the model's sizes on it."""

import math
from dataclasses import replace
from functools import lru_cache

from sdsm_ros.model.parameters import MASK_WEIGHT, Amle, Mask, Model
from sdsm_ros.model.scaling import scaled
from sdsm_ros.model.spec import specs

STEPS = (2, 3, 4, 6, 8, 12)
_SITES_PER_RADIAN = 280
_OTHER_RIG = 1.5  # a pitch that differs by this factor is not that of the same LiDAR
_PATIENCE = 30  # frames


def pitch_of(across: int, across_count: int, down: int, down_count: int) -> float:
    """From the sum and the count of the steps to the nearer neighbour. 0 if there is none."""
    sums = (across, across_count), (down, down_count)
    means = [total / count for total, count in sums if count]
    return math.sqrt(means[0] * means[-1]) if means else 0.0


def steps_of(model: Model) -> list[int]:
    """The steps that a model allows. A wider one could leave a return with no site in its reach."""
    return [step for step in STEPS if step == STEPS[0] or 4 * step <= model.quadrants.reach]


def step_for(model: Model, pitch: float, sharp: bool = False) -> int:
    """Sharp depth finds its edges in the pixels' colours, so more pixels need no more sites."""
    fine_enough = min(sharp * model.sensor.focal_px / _SITES_PER_RADIAN, pitch / 2)
    widest = max(model.quadrants.lattice * pitch, fine_enough)
    fitting = [step for step in steps_of(model) if step <= widest]
    return max(fitting, default=STEPS[0])


@lru_cache(maxsize=16)
def on_lattice(model: Model, step: int) -> Model:
    """The model with its sizes in sites, so that it smooths equally far on every lattice."""
    share = (STEPS[0] / step) ** 2

    def narrowed(mask: Mask) -> Mask:
        around = [max(share * weight, MASK_WEIGHT.low) for weight in mask.weights]
        return Mask((*around[:4], mask.weights[4], *around[5:]))

    return replace(
        model,
        gabor=tuple(scaled(each, 1 / step) for each in model.gabor),
        masks=tuple(map(narrowed, model.masks)),
        quadrants=replace(model.quadrants, reach=max(-(-model.quadrants.reach // step), 4)),
        amle=replace(model.amle, relax=max(share * model.amle.relax, specs(Amle)["relax"].low)),
    )


class SteadyPitch:
    """A rig's pitch, held against the noise in each frame's, so that the step does not flip.

    Much denser returns count at once, as a wide step would lose them. Sparser ones only cost time.
    """

    def __init__(self, camera: object) -> None:
        self.camera = camera  # what tells it from another rig's
        self.value, self._sparser_frames = 0.0, 0

    def follow(self, pitch: float) -> float:
        """Take a frame's pitch, and return the rig's."""
        self._sparser_frames = self._sparser_frames + 1 if pitch > _OTHER_RIG * self.value else 0
        is_denser = 0 < _OTHER_RIG * pitch < self.value
        if not self.value or is_denser or self._sparser_frames > _PATIENCE:
            self.value, self._sparser_frames = pitch, 0
        return self.value
