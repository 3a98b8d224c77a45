"""What the pipeline and the products ask of a back end."""

import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from sdsm_ros.arrays import Array, Doubles, Flags, Floats, Rgb
from sdsm_ros.backends.constants import ISOLATED_CONFIDENCE
from sdsm_ros.backends.sensor_types import CameraLike, SweepLike
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.model import Model

Uploaded = TypeVar("Uploaded")  # a frame in a back end's own memory
Lent = TypeVar("Lent", contravariant=True)  # the same, where it is only passed in


class Limits(NamedTuple):
    """The pixels that a consumer wants."""

    near: float
    far: float
    least_confidence: float
    body: Flags | None  # true where the vehicle hides the scene
    is_judged: bool  # the frame has a confidence

    @property
    def keeps_isolated(self) -> bool:
        return self.least_confidence <= ISOLATED_CONFIDENCE


class Tally(NamedTuple):
    has_returns: bool
    landed: int  # of a sweep's points
    points: int


@dataclass(frozen=True, eq=False)
class Rays:
    """The point of pixel (x, y) is origin + depth · (per_pixel[:, y or 0, x] + per_row[y])."""

    per_pixel: Floats  # 3×H×W, with NaN where the lens images nothing; 3×1×W without distortion
    per_row: Floats  # H×3
    origin: Floats


class Voxels(NamedTuple):
    rays: Rays
    edge_m: float  # 0 keeps every pixel
    growth_m: tuple[float, ...]  # the five depths at which the edge doubles, each twice the last


class Grid(NamedTuple):
    """The cells of a camera's image. Each shows one held return at most."""

    camera: CameraLike
    rays: Rays
    cell_px: int
    range_noise: float  # in metres. The tolerances on depth follow it

    @property
    def shape(self) -> tuple[int, int]:
        """At most 65,536 cells."""
        return -(-self.camera.height // self.cell_px), -(-self.camera.width // self.cell_px)


class Vetting(NamedTuple):
    """How one frame judges the held returns."""

    now_from_before: Doubles  # the camera's step
    colour_limit: float = 0  # colours that differ by more in a channel are not the same
    is_blind: bool = True  # the image can show no change
    may_show: bool = False  # those that pass join the frame's returns
    oldest: int = 1  # the age in sweeps at which one is dropped


class Ramps(NamedTuple):
    """What would be a wall in a map: depth that is steep, unsure, and no part of a wide plane."""

    reach_px: int  # a pixel's rise is the share by which any of four this far off lies behind it
    span_px: int  # a plane goes on this far to all four sides
    steepest: float  # rise · (1 / confidence - 1)
    grows_m: float  # beyond this, that bound grows with the square of the depth
    bend: float  # of a plane's inverse depth, as a share
    least_confidence: float


class Moves(NamedTuple):
    """How kept depth becomes an image's. The last blocks of each side take the pixels left over."""

    blocks: Floats  # rows×columns×3: pixels right and down to the source, and a factor or NaN
    block_px: int
    forward: float = 0.0  # is taken off the depth before the factor applies
    near: float = 0.0
    far: float = math.inf


class KeyDepth(Protocol[Lent]):
    """A frame's depth as a pinhole sees it, kept for later images."""

    def take(self, frame: Lent, ramps: Ramps) -> None: ...
    def deliver(self, moves: Moves, out: Array) -> None: ...


class Store(Protocol[Lent]):
    """The held returns, in the latest frame's optical frame, and the keyframe's planes."""

    def take(self, frame: Lent) -> Sequence[int]:
        """Chart the frame's sweep, which is then the current one. Return the count of its cells,
        the sum of their brightness, that of its square, and the count of the held returns."""

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        """The normal equations that bring every `stride`-th cell's return onto the keyframe's
        planes, as 6×7 numbers. Then the count of those that met a plane, and that lie on it."""

    def empty(self) -> None:
        """Drop every held return."""

    def vet(self, frame: Lent, rules: Vetting, body: Flags | None) -> None:
        """Move and judge the held returns, and add those that are shown to the frame's."""

    def renew(self, frame: Lent, smoothing: float) -> None:
        """Hold the completed frame's sweep too, and free the room of what was dropped."""

    def set_key(self, frame: Lent) -> None:
        """Keep the planes of a completed frame."""

    def marks(self, voxels: Voxels, limits: Limits) -> Floats:
        """N×4, as a cloud: the held returns, once they are renewed."""

    def clears(self, frame: Lent) -> Floats:
        """N×4: the ends of rays through the places that returns have left."""


class Outputs(Protocol):
    """One frame's steps before and after its stages, and the way down for their results."""

    def project(self, sweeps: Sequence[SweepLike], camera: CameraLike) -> None:
        """Make the sparse depth of a frame that was uploaded without."""

    def clear_body(self) -> None:
        """Take the returns on the vehicle's body out of the sparse depth."""

    def deliver(self) -> None:
        """Give `out` the depth within the limits. Confidence becomes 0 outside the range and on
        the body. Below the least it stays, to show why."""

    def limit(self) -> None:
        """Blank the same pixels in the depth that `thin` reads."""

    def thin(self, voxels: Voxels) -> None:
        """Make a coloured point of each voxel's first pixel."""

    def download(self, confidence: Floats | None) -> Tally: ...
    def download_sparse(self) -> Floats: ...
    def count_points(self) -> int: ...
    def download_points(self) -> Floats: ...


class Backend(Protocol[Uploaded]):
    name: str
    device: str

    def working(self) -> AbstractContextManager[None]:
        """Every other call is made within this, which raises the device's faults."""

    def upload(
        self, rgb: Rgb, sparse: Array | None, out: Array | None = None, direct: bool = True
    ) -> Uploaded:
        """Return a frame that is valid until the next upload. The stages write to `out` if
        `direct`, and otherwise `Outputs.deliver` does."""

    def upload_image(self, frame: Uploaded) -> None:
        """The rest of `upload`, which the stages on the returns need not wait for. It acts once."""

    def run_stages(
        self, frame: Uploaded, model: Model, options: StageOptions, names: tuple[str, ...]
    ) -> None:
        """The names are those of the model's kind, or `confidence`. Each stage reads what those
        before it left in the frame's buffers."""

    def spacings(self, frame: Uploaded) -> tuple[int, ...]:
        """After a survey: the sum and the count of the steps between returns, across and down."""

    def outputs(self, frame: Uploaded, limits: Limits) -> Outputs: ...

    def store(self, grid: Grid) -> Store[Uploaded]: ...

    def key_depth(self, shape: tuple[int, int], sources: Array | None) -> KeyDepth[Uploaded]:
        """`sources` is H×W×2 int16: the frame's column and row for each pixel, or -1."""

    def download(self, frame: Uploaded, confidence: Array | None = None) -> Array:
        """The depth. The array `confidence` is filled too, with 0 where the depth is NaN."""

    def synchronize(self) -> None: ...
