"""The two kinds of seed. Each answers for its own stages, limits and defaults."""

from typing import TYPE_CHECKING

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import AUTO_GAP

if TYPE_CHECKING:
    from sdsm_ros.model.parameters import Model

# The paper's Fig. 1 is a kind's stages `on_returns`, and then those `on_image`. The guide is Lab, a
# bank and max-pooling, and the output is the other bank.
_ON_IMAGE = ("guide", "seed", "fill", "amle", "output")


class QuadrantSeed:
    """The nearest return in each quadrant, weighed by a network. It suits any spacing."""

    edges, auto_gap_px, has_weights = "sharp", AUTO_GAP, True
    on_returns = ("returns", "survey", "prefilter")
    sharpening = _ON_IMAGE[1:]  # what turns smooth depth into sharp depth
    rejudges = True  # that gives another confidence
    merges_sweeps = True  # the scene's memory adds to its returns

    def on_image(self, sharp: bool) -> tuple[str, ...]:
        return _ON_IMAGE

    def lattice(self, model: "Model") -> float:
        return model.quadrants.lattice

    def check(self, model: "Model") -> None:
        if model.memory.sweeps:
            raise SdsmError("memory.sweeps must be 0 with the quadrant seed: use the option sweeps")
        if not model.sensor.focal_px:
            raise SdsmError("sensor.focal_px must be set with the quadrant seed")

    def rows_reached(self, model: "Model") -> int:
        return model.quadrants.reach // 2 + 1

    def density(self, model: "Model") -> float:
        """The density of returns that the model was made for, or 0 for any."""
        return 0.0

    def describe(self, model: "Model") -> str:
        share = self.lattice(model)
        return f"quadrant seed, lattice {share:g}" if share else "quadrant seed"


class WindowSeed:
    """The returns in a window, which is tuned to one spacing. It is frozen."""

    edges, auto_gap_px, has_weights = "smooth", 32, False
    on_returns, sharpening, rejudges = ("returns", "prefilter"), ("unramp",), False
    merges_sweeps = False

    def on_image(self, sharp: bool) -> tuple[str, ...]:
        return *_ON_IMAGE, *self.sharpening * sharp

    def lattice(self, model: "Model") -> float:
        return 0.0

    def check(self, model: "Model") -> None:
        """It goes with any other section."""

    def rows_reached(self, model: "Model") -> int:
        return model.seed.reach_y

    def density(self, model: "Model") -> float:
        return model.sensor.density

    def describe(self, model: "Model") -> str:
        return f"seed ±{model.seed.reach_x}×±{model.seed.reach_y}"


SeedKind = WindowSeed | QuadrantSeed
SEED_KINDS: dict[str, SeedKind] = {"window": WindowSeed(), "quadrant": QuadrantSeed()}
