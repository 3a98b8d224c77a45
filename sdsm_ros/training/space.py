"""The search space: a unit cube in which every point is a model."""

import math
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.model import Model, Sensor, for_focal_length
from sdsm_ros.model.spec import Spec
from sdsm_ros.training.constraints import Constraints
from sdsm_ros.training.names import SPECS, Values, flatten, has_effect, matching, unflatten

Points = NDArray[np.float64]

# The sensor that the parameters' defaults and search ranges are stated for.
REFERENCE_SENSOR = Sensor(focal_px=721.5377, density=0.06)
DEFAULTS = Model(sensor=REFERENCE_SENSOR, terms="Apache-2.0, as the project.")

_SCATTER = 0.15
_VERTICAL = ("reach_y", "sy", "wy")


@dataclass(frozen=True)
class Axis:
    name: str
    low: float
    high: float
    spec: Spec

    @property
    def _is_log(self) -> bool:
        return self.spec.log and self.low > 0

    def value(self, coordinate: float) -> float:
        if self.spec.is_integer:
            return int(min(self.low + coordinate * (self.high - self.low + 1), self.high))
        if self._is_log:
            value = self.low * (self.high / self.low) ** coordinate
        else:
            value = round(self.low + coordinate * (self.high - self.low), 6)
        return min(max(readable(value), self.low), self.high)

    def coordinate(self, value: float) -> float:
        value = min(max(value, self.low), self.high)
        if self.spec.is_integer:
            return (value - self.low + 0.5) / (self.high - self.low + 1)
        if self._is_log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)


class SearchSpace:
    """The models that `constraints` allow. What is not searched has the value it has in `start`."""

    def __init__(self, start: Model, sensor: Sensor, constraints: Constraints) -> None:
        constraints = constraints.for_start(start)
        self._base, self._start = start, _carried_over(start, sensor)
        if (constraints.pinned.get("reversible", start.reversible) >= 0.5) != start.gabor_first:
            self._start |= _widths_for_other_order(self._start)
        self._start |= constraints.pinned
        self.axes = []
        for name in constraints.searched:
            value = self._start[name]
            low, high = constraints.ranges.get(name) or _default_range(name, sensor, value)
            if name in constraints.ranges:
                self._start[name] = min(max(value, low), high)
            if low < high:
                self.axes.append(Axis(name, low, high, SPECS[name]))
        self.origin = np.array([axis.coordinate(self._start[axis.name]) for axis in self.axes])
        self._of_scene = [at for at, axis in enumerate(self.axes) if axis.name.startswith("scene.")]

    def model(self, point: Points) -> Model:
        """Values are rounded before they are scored, so the file holds the model that won."""
        return unflatten(self._values(point), self._base)

    def scenes(self) -> list[Model]:
        """The start with each of the scene's tolerances that a point may have."""
        point, found = self.origin.copy(), {}
        ticks = (np.linspace(0, 1, 2 * self.axes[at].spec.steps + 1) for at in self._of_scene)
        for point[self._of_scene] in product(*ticks):
            found[self.model(point)] = True
        return list(found)

    def squared_distance(self, point: Points) -> float:
        """From the start, between the models: a move that changes nothing is free."""
        values, total = self._values(point), 0.0
        for axis, origin in zip(self.axes, self.origin, strict=True):
            if axis.name == "reversible":
                total += 0.25 * ((values[axis.name] >= 0.5) != (self._start[axis.name] >= 0.5))
            else:
                total += (axis.coordinate(values[axis.name]) - origin) ** 2
        return float(total)

    def around_start(self, count: int, random: np.random.Generator) -> Points:
        """One point on the start and the others near it, in either order of the pipeline."""
        points = self.origin + random.normal(0, _SCATTER, (count, len(self.axes)))
        names = [axis.name for axis in self.axes]
        for column in self._of_scene:  # whose few values lie far apart
            points[:, column] = random.uniform(size=count)
        if "reversible" in names:
            order = names.index("reversible")
            points[:, order] = random.uniform(size=count)
            gabor_first = self._start["reversible"] >= 0.5
            flipped = [
                (self.axes[order].value(at) >= 0.5) != gabor_first for at in points[:, order]
            ]
            widths = _widths_for_other_order(self._start)
            for column, axis in enumerate(self.axes):
                if axis.name in widths:
                    shift = axis.coordinate(widths[axis.name]) - self.origin[column]
                    points[flipped, column] += shift
        points[0] = self.origin
        return np.clip(points, 0, 1)

    def _values(self, point: Points) -> Values:
        steps = np.array([axis.spec.steps for axis in self.axes])
        stepped = self.origin + np.rint((point - self.origin) * steps) / np.maximum(steps, 1)
        point = np.where(steps, stepped.clip(0, 1), point)
        moved = {
            axis.name: axis.value(float(coordinate))
            for axis, coordinate, origin in zip(self.axes, point, self.origin, strict=True)
            if coordinate != origin
        }
        values = self._start | moved
        return self._start | {name: moved[name] for name in moved if has_effect(name, values)}


def readable(value: float) -> float:
    return float(f"{value:.3g}")


def _carried_over(start: Model, sensor: Sensor) -> Values:
    """The start's values, with its sizes in pixels scaled to the sensor's focal length."""
    before = flatten(start)
    after = flatten(replace(for_focal_length(start, sensor.focal_px or None), sensor=sensor))
    for name, value in after.items():
        if value != before[name] and SPECS[name].focal_power and not SPECS[name].is_integer:
            after[name] = readable(value)
    return after


def _widths_for_other_order(values: Values) -> Values:
    """A Gabor filter suits depth at about half the width at which it suits the guide."""
    factor = 0.5 if values["reversible"] >= 0.5 else 2
    return {
        name: min(max(values[name] * factor, SPECS[name].low), SPECS[name].high)
        for name in matching("gabor.*.sigma")
    }


def _default_range(name: str, sensor: Sensor, start_value: float) -> tuple[float, float]:
    """The declared range, suited to the sensor and widened to hold the start."""
    spec = SPECS[name]
    assert spec.search is not None
    zoom = (sensor.focal_px or REFERENCE_SENSOR.focal_px) / REFERENCE_SENSOR.focal_px
    low, high = (limit * zoom**spec.focal_power for limit in spec.search)
    if spec.focal_power == 1 and not name.startswith("gabor.") and sensor.density:
        # A LiDAR with fewer beams leaves wider gaps, mostly between rows.
        sparsity = max(REFERENCE_SENSOR.density / (sensor.density * zoom**2), 1)
        high *= sparsity if name.endswith(_VERTICAL) else math.sqrt(sparsity)
    low, high = (round(limit) if spec.is_integer else readable(limit) for limit in (low, high))
    if start_value > 0 or not spec.log:  # on a log scale, a start of 0 sits at the low end
        low, high = min(low, start_value), max(high, start_value)
    return max(low, spec.low), min(high, spec.high)
