"""What the pipeline and the products ask of a back end."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import NamedTuple, Protocol, TypeVar

from sdsm_ros.arrays import Array, Doubles, Flags, Floats, Rgb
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
    """The cells of a camera's image. Each keeps one return of a sweep."""

    camera: CameraLike
    rays: Rays
    cell_px: int
    slots: int  # for sweeps

    @property
    def shape(self) -> tuple[int, int]:
        """At most 65,536 cells."""
        return -(-self.camera.height // self.cell_px), -(-self.camera.width // self.cell_px)


class Store(Protocol[Lent]):
    """The sweeps and the keyframe that the scene's memory keeps, and its work on each return."""

    def take(self, frame: Lent, slot: int) -> Sequence[int]:
        """Keep the frame's sweep, which is then the current one. Return the count of its kept
        returns, the sum of their brightness, and that of its square."""

    def fit(self, key_from_now: Doubles, stride: int, width: float) -> Doubles:
        """The normal equations that bring every `stride`-th cell's return onto the keyframe's
        planes, as 6×7 numbers. Then the count of those that met a plane, and that lie on it."""

    def merge(self, frame: Lent, slots: Sequence[int], poses: Sequence[Doubles]) -> None:
        """Add the returns of those sweeps that pass the vetting to the frame's, newest first.
        A pose leads from its sweep's optical frame to the current one."""

    def set_key(self, frame: Lent) -> None:
        """Keep the planes of a completed frame."""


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

    def keep_supported(self, step: int, focal_px: float) -> None:
        """Of sharp depth, leave only the sites near a candidate. Each return takes its pixel."""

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

    def keep(self, rgb: Rgb, sparse: Array, truth: Array) -> Uploaded:
        """Return a frame that stays valid, with the work that no parameter affects done."""

    def run_stages(
        self, frame: Uploaded, model: Model, options: StageOptions, names: tuple[str, ...]
    ) -> None:
        """The names are those of the model's kind, or `confidence`. Each stage reads what those
        before it left in the frame's buffers."""

    def spacings(self, frame: Uploaded) -> tuple[int, ...]:
        """After a survey: the sum and the count of the steps between returns, across and down."""

    def outputs(self, frame: Uploaded, limits: Limits) -> Outputs: ...

    def store(self, grid: Grid) -> Store[Uploaded]: ...

    def download(self, frame: Uploaded, confidence: Array | None = None) -> Array:
        """The depth. The array `confidence` is filled too, with 0 where the depth is NaN."""

    def errors(self, frame: Uploaded) -> tuple[float, float]:
        """RMSE and MAE in metres of a kept frame's result."""

    def synchronize(self) -> None: ...
