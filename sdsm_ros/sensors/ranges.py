"""Two faults that show in the ranges: misses that are reported as points, and a wrong unit."""

import numpy as np

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.clouds import Cloud, RawCloud
from sdsm_ros.sensors.options import named

_SAME_RANGE = 0.002  # as a share, since simulators add their noise to a miss too
_FEWEST_MISSES, _FEWEST_SECTORS, _FEWEST_RANGES = 5, 4, 8
_FEWEST_IN_A_PILE, _MOST_PILES = 4, 16  # three echoes of one beam may coincide
_SECTOR, _BEAM = np.radians(10), np.radians(0.2)
_USUAL_M, _LIKELY_M, _POSSIBLE_M = 5.5, 150, (0.05, 300)  # the median range
_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "metres": 1, "kilometres": 1000}


def cleaned(cloud: RawCloud, unit: float) -> RawCloud | Cloud:
    """In metres, and without misses. An ordinary cloud stays unread, for the back end to decode."""
    limit = _range_of_misses(cloud.sample.points)
    # A Livox's cloud is small enough to be searched whole, so that a few misses are found too.
    piles = _piles((cloud.decode() if cloud.is_livox else cloud.sample).points)
    if limit is None and unit == 1 and not piles.size:
        return cloud
    whole = cloud.decode()
    kept = np.linalg.norm(whole.points, axis=1) < (limit or np.inf)
    kept &= ~np.isin(_places(whole.points), piles)
    times = None if whole.times is None else whole.times[kept]
    return Cloud(whole.points[kept] * np.float32(unit), times, whole.warning)


def checked_depth(depth: Floats, unit: float) -> tuple[Floats, str | None]:
    """A depth image in metres. Floats that cannot be metres are counts of `unit` too."""
    values = depth.ravel()[:: depth.size // 20_000 | 1]
    values = values[(values > 0) & (values < np.inf)]
    if values.size and _POSSIBLE_M[1] < np.median(values) < _POSSIBLE_M[1] / unit:
        text = f"the depth cannot be metres, so it counts in {named('depth_unit')}, {unit:g} m"
        return depth * np.float32(unit), text
    return depth, unit_advice(values, unit, "depth_unit")


def unit_advice(ranges: Floats, unit: float, option: str) -> str | None:
    """Raises where the ranges are impossible, and not just unlikely."""
    middle = float(np.median(ranges)) if len(ranges) >= _FEWEST_RANGES else 0
    if _POSSIBLE_M[0] < middle < _LIKELY_M or not middle:
        return None
    name = min(_UNITS, key=lambda each: abs(np.log(middle / unit * _UNITS[each] / _USUAL_M)))
    text = f"the ranges fit {name}: set {named(option)} to {_UNITS[name]:g}"
    if _POSSIBLE_M[0] < middle < _POSSIBLE_M[1]:
        return text
    raise SdsmError(f"with a median of {middle:g} m, {text}")


def _places(points: Floats) -> Doubles:
    """One number for each point, which only equal points share."""
    x, y, z = points.T.astype(np.float64)
    return np.asarray(x + np.pi * y + np.e * z)


def _piles(points: Floats) -> Doubles:
    """The few places that many points have exactly: misses, in a cloud that has been moved."""
    places, span = np.sort(_places(points)), _FEWEST_IN_A_PILE - 1
    piles = np.unique(places[span:][places[span:] == places[:-span]])
    return piles if len(piles) <= _MOST_PILES else piles[:0]


def _range_of_misses(sample: Floats) -> float | None:
    """The range beyond which points are misses. Those lie on a sphere, as no wall or floor does."""
    ranges = np.linalg.norm(sample, axis=1)
    limit = float(ranges.max(initial=0)) * (1 - _SAME_RANGE)
    x, y, z = sample[ranges > limit].T
    if len(x) < _FEWEST_MISSES or len(np.unique(np.arctan2(y, x) // _SECTOR)) < _FEWEST_SECTORS:
        return None
    # A floor or a round wall is equally far at one tilt only, on whichever axis the cloud has up.
    tilts = np.arcsin(np.abs([x, y, z] / ranges[ranges > limit]).clip(0, 1))
    return limit if np.ptp(tilts, axis=1).min() > _BEAM else None
