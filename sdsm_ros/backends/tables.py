"""The constants and look-up tables that every back end derives from a model."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Bank, Gabor, Mask, Network
from sdsm_ros.model.network import COLOUR_INPUTS, INPUTS
from sdsm_ros.model.parameters import Quadrants
from sdsm_ros.returns import AUTO_GAP

TRUST_FLOOR = 1e-6
NEAR_REFERENCE_M = 20.0
MAX_GABOR_RADIUS = 15
# With this floor and scale, no product of the seed's weights leaves float32's normal range.
_SPATIAL_FLOOR = 1e-20
_SPATIAL_SCALE = 2.0**30

_ENCODED = np.arange(256) / 255
SRGB_TO_LINEAR: Floats = np.where(
    _ENCODED <= 0.04045, _ENCODED / 12.92, ((_ENCODED + 0.055) / 1.055) ** 2.4
).astype(np.float32)
_LINEAR_TO_XYZ = [
    [0.4124564, 0.3575761, 0.1804375],
    [0.2126729, 0.7151522, 0.0721750],
    [0.0193339, 0.1191920, 0.9503041],
]
_D65_WHITE = [[0.95047], [1.0], [1.08883]]
LINEAR_TO_WHITE_XYZ: Floats = np.divide(_LINEAR_TO_XYZ, _D65_WHITE).astype(np.float32)
COLOUR_TABLE = np.concatenate([SRGB_TO_LINEAR, LINEAR_TO_WHITE_XYZ.ravel()])


def gabor_taps(gabor: Gabor) -> tuple[Floats, Floats]:
    """The horizontal and the vertical factor of a filter, each of sum 1."""
    offsets = np.arange(-gabor.radius, gabor.radius + 1) / gabor.sigma
    across = np.exp(-(offsets**2) / 2)
    down = across * np.cos(gabor.sigma_omega * offsets)
    return (across / across.sum()).astype(np.float32), (down / down.sum()).astype(np.float32)


def mask_taps(mask: Mask) -> Floats:
    weights = np.array(mask.weights).reshape(3, 3)
    return np.asarray(weights / weights.sum(), np.float32)


@lru_cache(maxsize=8)
def bank_table(bank: Bank) -> tuple[Floats, int, bool]:
    """A row of 33 numbers per filter, the largest radius, and whether the filters are separable.

    A mask's row starts with its nine taps. A Gabor filter is symmetric, so its row holds the
    horizontal taps from the centre outwards, the vertical ones from index 16, and its radius last.
    """
    table = np.zeros((len(bank), 2 * (MAX_GABOR_RADIUS + 1) + 1), np.float32)
    for index, row in enumerate(table):
        item = bank[index]
        if isinstance(item, Gabor):
            across, down = gabor_taps(item)
            radius = item.radius
            row[: radius + 1] = across[radius:]
            row[MAX_GABOR_RADIUS + 1 :][: radius + 1] = down[radius:]
            row[-1] = radius
        else:
            row[:9], row[-1] = mask_taps(item).ravel(), 1
    return table, int(table[:, -1].max()), isinstance(bank[0], Gabor)


@lru_cache(maxsize=8)
def spatial_weights(reach_x: int, reach_y: int, wx: float, wy: float, falloff: float) -> Floats:
    """The seed's weight by offset, times a constant that cancels in the weighted mean."""
    dy, dx = np.ogrid[-reach_y : reach_y + 1, -reach_x : reach_x + 1]
    weights = (1 + (dx / wx) ** 2 + (dy / wy) ** 2) ** -falloff
    return np.asarray(np.maximum(weights, _SPATIAL_FLOOR) * _SPATIAL_SCALE, np.float32)


@lru_cache(maxsize=8)
def network_weights(network: Network, contrast: float, colour: float) -> Floats:
    """The layers one after the other, with the two gains multiplied in."""
    layers = {name: layer.copy() for name, layer in network.layers.items()}
    layers["first"][INPUTS - COLOUR_INPUTS : INPUTS] *= colour
    layers["last"][:, 0] *= contrast
    return np.concatenate([layer.ravel() for layer in layers.values()]).astype(np.float32)


def spacing_of(spacings: Sequence[int]) -> int:
    """The mean step to the nearer neighbour, rounded up, along the axis where it is greater."""
    return max(-(-spacings[at] // max(spacings[at + 1], 1)) for at in (0, 2))


class SiteRules(NamedTuple):
    """The parameters that keep a site on one surface. All are 0 for smooth depth."""

    surface: float = 0.0
    agreement: float = 0.0
    noise: float = 0.0
    outline: float = 0.0
    corners: float = 0.0


def site_rules(p: Quadrants, options: StageOptions) -> SiteRules:
    outline = p.outline * (options.max_gap_px == AUTO_GAP)  # it is part of the automatic mask
    agreement = min(p.agreement, 0.9999)  # weights that all agree may sum to a little under 1
    rules = p.surface, agreement, p.noise, outline, p.corners
    return SiteRules(*(float(value * options.sharp) for value in rules))


def gate_of(p: Quadrants, options: StageOptions) -> float:
    """In sharp depth, candidates on one surface leave the network nothing to decide."""
    return max(p.gate, p.surface * options.sharp)


def usual_gaps(spacings: Sequence[int]) -> tuple[int, int]:
    """The widest usual gap between returns, across and down. A site with a candidate within the
    greater of them in every quadrant lies inside the scan."""
    across, down = (2 * -(-spacings[at] // max(spacings[at + 1], 1)) + 4 for at in (0, 2))
    return across, down


def known_within(spacing: int, reach: int, is_masked: bool) -> tuple[int, int]:
    """A site is known if a candidate is within the first |dx| + |dy|, or two opposite ones are
    within the second together."""
    if not (is_masked and spacing):
        return reach, 0
    return 3 * spacing // 4 + 2, min(3 * spacing + reach // 4, reach)


def seeded_within(spacing: int, reach: int, skips_far_sites: bool) -> tuple[int, int]:
    """The same two limits for the sites that are not left to the fill."""
    near, across = known_within(spacing, reach, skips_far_sites)
    return 3 * near, across
