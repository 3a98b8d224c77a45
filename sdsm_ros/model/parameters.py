"""Every parameter of the pipeline. The defaults suit a 64-beam LiDAR at a 720 px focal length."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from sdsm_ros.errors import SdsmError
from sdsm_ros.model.network import Network
from sdsm_ros.model.seeds import SEED_KINDS, SeedKind
from sdsm_ros.model.spec import Section, Spec, parameter

MAX_FILTERS = 8
MASK_WEIGHT = Spec(1.0, "One of a mask's nine weights", 1e-6, 1e6, search=(0.02, 1), log=True)


def _width(default: float, meaning: str) -> float:
    return parameter(default, meaning, 0.2, 200, "px", search=(1.5, 8), log=True, focal_power=1)


def _reach(default: int, meaning: str, search: tuple[int, int] | None = None) -> int:
    return parameter(default, meaning, 0, 128, "px", search=search, focal_power=1)


@dataclass(frozen=True)
class Gabor(Section):
    sigma: float = parameter(
        1.7, "The Gaussian envelope's σ", 0.1, 6, "px", search=(0.3, 4), log=True, focal_power=1
    )
    sigma_omega: float = parameter(
        0.1, "σ times the frequency ω of the horizontal stripes", 0, 1.5, "rad", search=(0, 1.5)
    )

    @property
    def radius(self) -> int:
        return int(2.5 * self.sigma)


@dataclass(frozen=True)
class Mask:
    """3×3 positive weights in row-major order. The pipeline normalises them."""

    weights: tuple[float, ...] = (0.25, 0.5, 0.25, 0.5, 1.0, 0.5, 0.25, 0.5, 0.25)

    def __post_init__(self) -> None:
        if len(self.weights) != 9:
            raise SdsmError(f"weights must be nine numbers, not {len(self.weights)}")
        checked = tuple(MASK_WEIGHT.check("weights", weight) for weight in self.weights)
        object.__setattr__(self, "weights", checked)


@dataclass(frozen=True)
class Prefilter(Section):
    reach_x: int = _reach(10, "Half-width of the window")
    reach_y: int = _reach(9, "Half-height of the window")
    sx: float = _width(3.8, "Horizontal σ of a neighbour's weight")
    sy: float = _width(3.0, "Vertical σ of a neighbour's weight")
    t0: float = parameter(
        0.0012, "Fixed margin in inverse depth", 1e-6, 1, "1/m", search=(2e-4, 5e-3), log=True
    )
    tr: float = parameter(
        0.04, "Margin as a share of the inverse depth", 0, 10, search=(0.01, 0.2), log=True
    )
    slope: float = parameter(
        0.0012, "Margin per row downwards, which spares the ground", 0, 1, "1/(m·px)",
        search=(3e-4, 4e-3), log=True, focal_power=-1,
    )  # fmt: skip
    gain: float = parameter(12.0, "Steepness of the verdict", 0.1, 200, search=(4, 40), log=True)
    threshold: float = parameter(
        0.29, "Hidden share at which trust is one half; above 1 the prefilter is off",
        0.001, 1.2, search=(0.1, 1.2),
    )  # fmt: skip
    hard: bool = parameter(False, "Round trust to its floor or 1", choices=(False, True))

    @property
    def is_off(self) -> bool:
        return self.threshold > 1


@dataclass(frozen=True)
class Seed(Section):
    reach_x: int = _reach(8, "Half-width of the window", (0, 12))
    reach_y: int = _reach(7, "Half-height of the window", (0, 12))
    wx: float = _width(3.3, "Horizontal scale of a return's weight")
    wy: float = _width(2.65, "Vertical scale of a return's weight")
    falloff: float = parameter(
        4.3, "Power by which the weight falls with distance", 0.5, 12, search=(2, 8), log=True
    )
    near: float = parameter(1.1, "Power by which nearer returns weigh more", -2, 4, search=(-1, 3))
    k: float = parameter(
        0.009, "Penalty on a colour difference", 0, 100, "1/Lab²", search=(1e-4, 1), log=True
    )
    follow_slope: float = parameter(
        0.0, "Share of the surface's slope that a return follows; 0 is off", 0, 1.5, search=(0, 1.2)
    )
    kind: str = parameter(
        "window", "The returns in a window, as set above, or the nearest in each quadrant",
        choices=tuple(SEED_KINDS),
    )  # fmt: skip


@dataclass(frozen=True)
class Quadrants(Section):
    """The quadrant seed. With the window seed, `reach` and `surface` serve sharp edges."""

    reach: int = parameter(
        108, "The farthest candidate, as |dx| + |dy|", 4, 1024, "px", focal_power=1
    )
    gate: float = parameter(
        0.02, "Candidates that agree within this share need no network", 0.001, 1,
        search=(0.005, 0.05), log=True,
    )  # fmt: skip
    contrast: float = parameter(1.0, "Gain on the network's preferences", 0, 4, search=(0.6, 1.4))
    colour: float = parameter(1.0, "Gain on the network's colour inputs", 0, 4, search=(0, 1.6))
    guidance: float = parameter(
        0.01, "Penalty on a colour difference between a pixel and its sites", 0, 100, "1/Lab²",
        search=(1e-4, 1), log=True,
    )  # fmt: skip
    surface: float = parameter(
        0.05, "Depths within this share are one surface", 0.001, 1,
        search=(0.01, 0.05), log=True, steps=7,
    )  # fmt: skip
    agreement: float = parameter(
        0.6, "Sharp depth is NaN where less of the weight agrees", 0, 1, search=(0.8, 1), steps=8
    )
    lattice: float = parameter(
        0.0, "The lattice's step, as a share of the returns' pitch; 0 is the finest",
        0, 10, search=(0.15, 1.5), log=True,
    )  # fmt: skip
    noise: float = parameter(
        0.0, "Added to `surface` at a site, for the LiDAR's range noise", 0, 1, "m",
        search=(0, 0.16), steps=4,
    )  # fmt: skip
    outline: float = parameter(
        0.0, "Sharp depth does not spread out across such a colour edge; 0 is off", 0, 400, "Lab"
    )
    corners: bool = parameter(
        False, "Sharp depth follows two planes into their corner", choices=(False, True)
    )


@dataclass(frozen=True)
class Amle(Section):
    radius: int = parameter(1, "Half-size of the neighbourhood", 1, 9, "px", search=(1, 3))
    sweeps: int = parameter(2, "Jacobi iterations", 0, 64, search=(1, 10))
    kc_kx: float = parameter(
        0.06, "Colour distance against pixel distance, kc/kx", 0, 1000, "px²/Lab²",
        search=(1e-3, 50), log=True,
    )  # fmt: skip
    aspect: float = parameter(
        0.73, "Vertical against horizontal distance", 0.02, 50, search=(0.2, 5), log=True
    )
    relax: float = parameter(0.82, "Share of the step that is taken", 0.01, 1, search=(0.3, 1))
    step: str = parameter(
        "steady", "The paper's Eq. 1, or its continuous form", choices=("steady", "paper")
    )

    @property
    def iterations(self) -> int:
        """The key is `sweeps` in users' files. Everywhere else a sweep is one turn of a LiDAR."""
        return self.sweeps


@dataclass(frozen=True)
class Scene(Section):
    """What the held scene allows for, before it takes a return to have gone."""

    range_noise: float = parameter(
        0.02, "The standard deviation of a range", 0.001, 1, "m",
        search=(0.02, 0.05), log=True, steps=1,
    )  # fmt: skip
    colour_change: float = parameter(
        18.0, "A colour has changed if a channel differs by more", 1, 255, "levels",
        search=(9, 36), log=True, steps=2,
    )  # fmt: skip
    least_contrast: float = parameter(
        8.0, "An image whose brightness varies less is too dark to show a change", 0, 255, "levels",
        search=(3, 8), log=True, steps=1,
    )  # fmt: skip


@dataclass(frozen=True)
class Sensor(Section):
    """What the model was made for."""

    focal_px: float = parameter(
        0.0, "Focal length that the sizes in pixels hold for; 0 never scales them", 0, 1e6, "px"
    )
    density: float = parameter(
        0.0, "Returns per pixel in the rows that have any; 0 is unknown", 0, 1
    )


@dataclass(frozen=True)
class Model(Section):
    reversible: float = parameter(
        1.0, "From 0.5 up, Gabor filters shape the guide and masks the depth; below, the reverse",
        0, 1, search=(0, 1),
    )  # fmt: skip
    gabor: tuple[Gabor, ...] = (Gabor(),)
    masks: tuple[Mask, ...] = (Mask(),)
    prefilter: Prefilter = Prefilter()
    seed: Seed = Seed()
    amle: Amle = Amle()
    sensor: Sensor = Sensor()
    description: str = field(default="", compare=False)
    training: Mapping[str, Any] = field(default_factory=dict, compare=False)  # how it was made
    quadrants: Quadrants = Quadrants()
    network: Network = field(default_factory=Network)
    terms: str = field(default="", compare=False)  # on which its weights may be used
    scene: Scene = Scene()

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("gabor", "masks"):
            bank = tuple(getattr(self, name))
            if not 1 <= len(bank) <= MAX_FILTERS:
                raise SdsmError(f"{name} must hold 1 to {MAX_FILTERS} filters, not {len(bank)}")
            object.__setattr__(self, name, bank)
        if self.has_quadrant_seed and not self.sensor.focal_px:
            raise SdsmError("sensor.focal_px must be set with the quadrant seed")

    @property
    def kind(self) -> SeedKind:
        return SEED_KINDS[self.seed.kind]

    @property
    def has_quadrant_seed(self) -> bool:
        return self.seed.kind == "quadrant"

    @property
    def tuned_density(self) -> float:
        """The density of returns that the model was made for, or 0 if it suits any."""
        return 0.0 if self.has_quadrant_seed else self.sensor.density

    @property
    def gabor_first(self) -> bool:
        return self.reversible >= 0.5

    @property
    def amle_margin(self) -> int:
        """How far above and below the returns AMLE runs: as far as their influence can travel."""
        seeded = self.quadrants.reach // 2 + 1 if self.has_quadrant_seed else self.seed.reach_y
        return seeded + self.amle.radius * self.amle.iterations

    @property
    def guide_bank(self) -> "Bank":
        return self.gabor if self.gabor_first else self.masks

    @property
    def depth_bank(self) -> "Bank":
        return self.masks if self.gabor_first else self.gabor


Bank = tuple[Gabor, ...] | tuple[Mask, ...]
SECTIONS: dict[str, type[Section]] = {
    "prefilter": Prefilter,
    "seed": Seed,
    "quadrants": Quadrants,
    "amle": Amle,
    "scene": Scene,
    "sensor": Sensor,
}
