"""What a consumer may choose about the outputs, each declared once."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError, prefixed
from sdsm_ros.files.reading import naming, read_bytes
from sdsm_ros.model.spec import Section, parameter, specs
from sdsm_ros.returns import AUTO_GAP, MAX_DEPTH_M
from sdsm_ros.sensors.codecs import decompress
from sdsm_ros.sensors.options import switch, text

AUTO_VOXEL = -1.0
_SMALLEST_VOXEL_M = 0.002
_LARGEST_MASK_BYTES = 200_000_000
_READ_FROM = {"body_mask": "body", "camera_info_file": "camera_file"}  # the node has both
Options = TypeVar("Options", bound="OutputOptions")


@dataclass(frozen=True)
class OutputOptions(Section):
    """The defaults are the node's."""

    edges: str = parameter(
        "auto",
        "sharp puts each pixel on one surface, smooth has the least RMSE; "
        "auto is sharp unless the model has the window seed",
        choices=("auto", "sharp", "smooth"),
    )
    max_gap_px: int = parameter(
        AUTO_GAP,
        "Pixels farther than this from any return are NaN; 0 is off, -1 follows the LiDAR",
        AUTO_GAP, 65535, "px",
    )  # fmt: skip
    min_confidence: float = parameter(0.0, "Pixels of lower confidence are NaN", 0, 1)
    drop_isolated: bool = switch(True, "Keep a return that no neighbour supports from spreading")
    min_range: float = parameter(0.0, "Pixels of less depth are NaN", 0, MAX_DEPTH_M, "m")
    max_range: float = parameter(0.0, "Pixels of more depth are NaN; 0 is off", 0, MAX_DEPTH_M, "m")
    body_mask: str = text(
        "", "An image of the camera's shape that is white on the vehicle's own body", "file"
    )
    output_scale: float = parameter(1.0, "The outputs' size as a share of the image's", 0.05, 1)
    voxel_size: float = parameter(
        AUTO_VOXEL,
        "The cloud has one point per cube of this edge; 0 keeps all, -1 grows it with distance",
        AUTO_VOXEL, 100, "m",
    )  # fmt: skip
    encoding: str = parameter(
        "32FC1", "Depth as 32FC1 metres or 16UC1 millimetres", choices=("32FC1", "16UC1")
    )
    sweeps: int = parameter(
        100, "The most sweeps for which a return is held; 1 holds none", 1, 1000
    )
    input_timeout: float = parameter(
        1.0, "Silence after which a topic counts as stopped, and rgbd ends", 0.01, 3600, "s"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if 0 < self.max_range <= self.min_range:
            raise SdsmError(
                f"max_range ({self.max_range:g} m) must exceed min_range ({self.min_range:g} m)"
            )
        if self.voxel_size < _SMALLEST_VOXEL_M and self.voxel_size not in (0, AUTO_VOXEL):
            raise SdsmError(
                f"voxel_size must be -1, 0 or at least {_SMALLEST_VOXEL_M} m, not {self.voxel_size}"
            )
        self.body  # noqa: B018 (a bad file is refused here, and not at the first frame)

    @cached_property
    def body(self) -> NDArray[np.bool_] | None:
        """True on the vehicle's body."""
        return _read_mask(Path(self.body_mask).expanduser()) if self.body_mask else None

    def changed(self: Options, **changes: object) -> Options:
        """As `dataclasses.replace`, but a file is read again only if it is named again."""
        options = copy(self)
        for name in changes.keys() & _READ_FROM.keys():
            vars(options).pop(_READ_FROM[name], None)
        vars(options).update(changes)
        options.__post_init__()
        return options

    @property
    def depth_type(self) -> np.dtype[np.generic]:
        return np.dtype(np.uint16 if self.encoding == "16UC1" else np.float32)

    def output_size(self, height: int, width: int) -> tuple[int, int]:
        """Height and width of the outputs. Scaled ones are even, as some consumers demand."""
        if self.output_scale == 1:
            return height, width
        rows, cols = (2 * int(size * self.output_scale / 2 + 0.5) for size in (height, width))
        return min(max(rows, 2), height), min(max(cols, 2), width)


NAMES = tuple(specs(OutputOptions))


def _read_mask(path: Path) -> NDArray[np.bool_]:
    if not path.is_file():
        raise SdsmError(f"body_mask: {path} is no file")
    with prefixed("body_mask: "), naming(path):
        pixels = decompress(read_bytes(path, _LARGEST_MASK_BYTES))
    grey = pixels.astype(np.float32)
    if pixels.ndim == 3:  # a painting on a transparent layer keeps any colour under its alpha
        grey = grey[..., :3].max(axis=2) * (grey[..., 3] if pixels.shape[2] == 4 else 1)
    # Half of the brightest serves 0 and 1, 0 and 255, and the ringing of a JPEG.
    body = np.asarray(grey > grey.max() / 2)
    if body.all():
        raise SdsmError(f"body_mask: {path} covers every pixel; the body is white, the rest black")
    return body
