"""What the user asks of the search: --space, --fix, --range and --only."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.model import Model
from sdsm_ros.training.names import LATTICE, SPECS, Values, matching, seed_kind_of

PAPER_SPACE: Values = {
    "prefilter.hard": True,
    "seed.kind": "window",
    "seed.reach_x": 0,
    "seed.reach_y": 0,
    "seed.follow_slope": 0.0,
    "amle.aspect": 1.0,
    "amle.relax": 1.0,
    "amle.step": "paper",
}
# They define an input of the network, which was fitted with their values.
_FITTED_WITH = tuple(f"prefilter.{key}" for key in ("sx", "sy", "t0", "tr", "slope", "gain"))
# They act on what the node publishes, and leave the filled map of one sweep as it is.
_OF_THE_NODE = {name for name, spec in SPECS.items() if spec.steps}


@dataclass(frozen=True)
class Constraints:
    pinned: Values
    ranges: dict[str, tuple[float, float]]  # in place of the default ranges
    searched: tuple[str, ...]
    named: tuple[str, ...] = ()  # the parameters that the user picked out

    @classmethod
    def parse(
        cls,
        *,
        paper: bool = False,
        fix: Sequence[str] = (),
        ranges: Sequence[str] = (),
        only: Sequence[str] = (),
        budget: bool = False,
    ) -> "Constraints":
        """A pin overrides a range, and both override the paper's space and `only`."""
        limits = dict(pair for text in ranges for pair in _parse_range(text))
        pinned = {name: PAPER_SPACE[name] for name in PAPER_SPACE if paper and name not in limits}
        pinned |= dict(pair for text in fix for pair in _parse_pin(text))
        with prefixed(f"--only {' '.join(only)}: "):
            chosen = {name for pattern in only for name in matching(pattern)}
        named = [*pinned, *limits, *sorted(chosen)]
        if not only:
            # A finer lattice is nearly always better, so only a budget makes it a choice.
            chosen = set(SPECS) - (set() if budget else {LATTICE})
        searched = tuple(
            name
            for name, spec in SPECS.items()
            if name not in pinned and (name in limits or (name in chosen and spec.search))
        )
        if not searched:
            raise SdsmError("nothing is left to search; --range NAME=LOW:HIGH opens a parameter")
        return cls(pinned, limits, searched, tuple(named))

    def seed_kind(self, start: Model) -> str:
        return str(self.pinned.get("seed.kind", start.seed.kind))

    def window_parameter(self) -> str | None:
        """A parameter that the user picked out, and that only the window seed has."""
        if self.pinned.get("seed.kind") == "window":
            return "seed.kind=window"
        return next((name for name in self.named if seed_kind_of(name) == "window"), None)

    def for_start(self, start: Model) -> "Constraints":
        """Without the parameters of the other kind of seed."""
        kind = self.seed_kind(start)
        if kind != "window" and (name := self.window_parameter()):
            raise SdsmError(
                f"{name} belongs to the window seed, and the start has the quadrant seed. "
                "Leave it out, or give a start such as kitti or lidar16"
            )
        held = set() if kind == "window" else set(_FITTED_WITH) - set(self.named)
        searched = tuple(
            name
            for name in self.searched
            if seed_kind_of(name) in (None, kind) and name not in held
        )
        if not searched:
            raise SdsmError(
                f"nothing is left to search: none acts with this data and the {kind} seed"
            )
        return replace(self, searched=searched)

    def for_score(self, start: Model, as_node: bool) -> "Constraints":
        """Without what the score cannot judge, unless the user asks for it or for a budget.

        A LiDAR sees past the camera's outlines, so its own returns reward a network that heeds the
        image less, and filters that blur.
        """
        if not as_node:
            held = _OF_THE_NODE - set(self.ranges)
        elif self.seed_kind(start) == "quadrant" and LATTICE not in self.searched:
            held = set(SPECS) - _OF_THE_NODE - set(self.named)
        else:
            return self
        return replace(self, searched=tuple(name for name in self.searched if name not in held))

    def holding(self, values: Values) -> "Constraints":
        """With these parameters pinned too, unless the user picked them out."""
        held = {name: value for name, value in values.items() if name not in self.named}
        searched = tuple(name for name in self.searched if name not in held)
        return replace(self, pinned=self.pinned | held, searched=searched)


def _parse_pin(text: str) -> list[tuple[str, Any]]:
    with prefixed(f"--fix {text}: "):
        pattern, equals, value = text.partition("=")
        if not equals:
            raise SdsmError("write NAME=VALUE, such as amle.radius=1")
        return [(name, _value(name, value)) for name in matching(pattern.strip())]


def _parse_range(text: str) -> list[tuple[str, tuple[float, float]]]:
    with prefixed(f"--range {text}: "):
        pattern, _, limits = text.partition("=")
        first, colon, last = limits.partition(":")
        if not colon:
            raise SdsmError("write NAME=LOW:HIGH, such as amle.sweeps=1:3")
        ranges = []
        for name in matching(pattern.strip()):
            if SPECS[name].choices or name.startswith("sensor."):
                raise SdsmError(f"{name} cannot be searched; set it with --fix")
            low, high = _value(name, first), _value(name, last)
            if low >= high:
                raise SdsmError("LOW must be below HIGH; --fix sets a single value")
            ranges.append((name, (low, high)))
        return ranges


def _value(name: str, text: str) -> Any:
    spec = SPECS[name]
    if spec.choices:
        spelled = {str(choice).lower(): choice for choice in spec.choices}
        return spec.check(name, spelled.get(text.strip().lower(), text))
    try:
        return spec.check(name, float(text))
    except ValueError:
        return spec.check(name, text)
