"""The weights of the quadrant seed's network. docs/method.md gives its inputs and outputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError

# Weights mean nothing without the inputs that they were fitted on, so other inputs get a new name.
INPUT_SET = "quadrants-1"
INPUTS, UNITS, OUTPUTS = 23, 16, 5
SHARED_INPUTS = 2  # the first ones are the same for a pixel's four candidates
COLOUR_INPUTS = 4  # the last ones
# A row per input, and a column per unit. A layer's last row, where it has one more, is its bias.
LAYERS = {
    "first": (INPUTS + 1, UNITS),
    "context": (UNITS, UNITS),
    "second": (UNITS + 1, UNITS),
    "last": (UNITS + 1, OUTPUTS),
}
WEIGHTS = sum(map(prod, LAYERS.values()))
MAX_WEIGHT = 100.0  # keeps every sum far inside float32's range


@dataclass(frozen=True, repr=False)
class Network:
    """The layers one after the other, row by row. All zeros weigh by distance alone."""

    weights: tuple[float, ...] = (0.0,) * WEIGHTS

    def __post_init__(self) -> None:
        if len(self.weights) != WEIGHTS:
            raise SdsmError(f"network must have {WEIGHTS} weights, not {len(self.weights)}")
        if not all(abs(weight) <= MAX_WEIGHT for weight in self.weights):
            raise SdsmError(f"network weights must be from {-MAX_WEIGHT:g} to {MAX_WEIGHT:g}")

    @classmethod
    def from_layers(cls, layers: object) -> "Network":
        """`layers` may name its `inputs`. Without that, they are the first set."""
        if isinstance(layers, Mapping) and layers.get("inputs", INPUT_SET) != INPUT_SET:
            raise SdsmError(
                f"network.inputs is {layers['inputs']!r}, and this release computes {INPUT_SET}; "
                "a newer file needs a newer sdsm_ros"
            )
        if not isinstance(layers, Mapping) or set(layers) - {"inputs"} != set(LAYERS):
            raise SdsmError(f"network must be a mapping with the keys inputs, {', '.join(LAYERS)}")
        weights: list[float] = []
        for name, shape in LAYERS.items():
            layer = np.array(layers[name], object)
            if layer.shape != shape or any(type(w) not in (int, float) for w in layer.flat):
                raise SdsmError(f"network.{name} must be {shape[0]} rows of {shape[1]} numbers")
            weights += layer.flat
        return cls(tuple(weights))

    @cached_property
    def layers(self) -> dict[str, NDArray[np.float64]]:
        ends = np.cumsum([prod(shape) for shape in LAYERS.values()])
        parts = np.split(np.array(self.weights, np.float64), ends[:-1])
        return {name: part.reshape(LAYERS[name]) for name, part in zip(LAYERS, parts, strict=True)}

    @cached_property
    def _hash(self) -> int:
        return hash(self.weights)

    def __hash__(self) -> int:
        """Each frame looks its model up in several caches."""
        return self._hash

    def __repr__(self) -> str:
        return f"Network({WEIGHTS} weights)"
