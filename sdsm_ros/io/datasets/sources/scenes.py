"""Random scenes with exact depth, each seen by a random rig. A frame's number is its seed."""

from functools import lru_cache

import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH, Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.simulation.places import heap, room, street, yard
from sdsm_ros.simulation.rigs import DrawnFrame, shoot

_PLACES = street, room, heap, street, yard, street, heap


class Scenes(Dataset):
    def __init__(self, frames: int) -> None:
        super().__init__("the drawn scenes")
        self.truth_kind, self.is_drawn, self._frames = GROUND_TRUTH, True, frames

    def __len__(self) -> int:
        return self._frames

    def image(self, index: int) -> Rgb:
        return shot(index).rgb

    def sweep(self, index: int) -> Reading:
        return Reading(shot(index).sparse, shot(index).camera)

    def truth(self, index: int) -> Floats:
        return shot(index).truth


@lru_cache(maxsize=4)
def shot(seed: int) -> DrawnFrame:
    random, place = np.random.default_rng(seed), _PLACES[seed % len(_PLACES)]
    return shoot(place(random), random, is_faultless=place is heap)
