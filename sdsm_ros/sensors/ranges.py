"""Two faults that show in a cloud's ranges: misses reported as far points, and a wrong unit."""

import numpy as np

from sdsm_ros.arrays import Doubles, Floats
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud, RawCloud
from sdsm_ros.sensors.options import named

_SAME_RANGE = 0.002  # as a share, since simulators add their noise to a miss too
_FEWEST_MISSES, _FEWEST_SECTORS = 5, 4
_SECTOR, _BEAM = np.radians(10), np.radians(0.2)
_USUAL_M, _LIKELY_M = 5.5, (0.05, 150)  # the median range
_UNITS = {"millimetres": 0.001, "centimetres": 0.01, "metres": 1, "kilometres": 1000}


def cleaned(cloud: RawCloud, unit: float) -> RawCloud | Cloud:
    """In metres, and without misses. An ordinary cloud stays unread, for the back end to decode."""
    limit = _range_of_misses(cloud.sample.points)
    if limit is None and unit == 1:
        return cloud
    whole = cloud.decode()
    kept = np.linalg.norm(whole.points, axis=1) < (limit or np.inf)
    times = None if whole.times is None else whole.times[kept]
    return Cloud(whole.points[kept] * np.float32(unit), times, whole.warning)


def unit_warning(sample: Floats, unit: float, camera_from_lidar: Doubles | None) -> str | None:
    """Give the mount only for a cloud in a world frame, so that ranges count from the camera."""
    if not len(sample):
        return None
    points = sample * np.float32(unit)
    points = points if camera_from_lidar is None else rigid.move(camera_from_lidar, points)
    middle = float(np.sort(np.linalg.norm(points, axis=1))[len(points) // 2])
    if _LIKELY_M[0] < middle < _LIKELY_M[1] or not middle:
        return None
    name = min(_UNITS, key=lambda each: abs(np.log(middle / unit * _UNITS[each] / _USUAL_M)))
    if _UNITS[name] == unit:
        return None
    return f"the cloud's ranges fit {name}: set {named('cloud_unit')} to {_UNITS[name]:g}"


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
