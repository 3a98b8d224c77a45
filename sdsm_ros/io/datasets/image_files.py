"""Images and depth maps as files."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from tokenize import TokenError
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.files import naming, read_bytes, visible
from sdsm_ros.io.datasets.dataset import returns_only
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.codecs import check_format, declared_size, decompress
from sdsm_ros.sensors.images import to_counts, to_metres, to_rgb

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
DEPTH_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")  # so that a lossy one is refused, not overlooked
MAX_IMAGE_BYTES = 256_000_000
MAX_TEXT_BYTES = 1_000_000
MISSING_PARTNER = "a partner file is missing"


def read_rgb(path: Path) -> NDArray[np.uint8]:
    with naming(path):
        return to_rgb(decompress(_read_image(path)))


def read_size(path: Path) -> tuple[int, int]:
    """Height and width of an image, without decoding it."""
    with naming(path):
        return declared_size(_read_image(path))


def read_depth(path: Path, depth_unit: float) -> NDArray[np.float32]:
    with naming(path):
        is_array = path.suffix.lower() == ".npy"
        pixels = _read_array(path) if is_array else decompress(_read_image(path))
        return returns_only(to_metres(pixels, depth_unit))


def _read_image(path: Path) -> bytes:
    if path.is_file():  # a large file that is something else is refused unread
        with path.open("rb") as file:
            check_format(file.read(16))
    return read_bytes(path, MAX_IMAGE_BYTES)


def _read_array(path: Path) -> NDArray[Any]:
    try:
        array: NDArray[Any] = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise SdsmError(f"it is no readable NumPy array: {error}") from error
    first, *rest = [side for side in array.shape if side != 1] or [1]
    check_size(first, math.prod(rest))
    return array


def write_map(path: Path, values: NDArray[np.floating], unit: float) -> int:
    """Write float32 .npy, or a PNG of 16-bit counts. Returns how many values did not fit."""
    if path.suffix.lower() == ".npy":
        np.save(buffer := BytesIO(), values.astype(np.float32, copy=False))
        path.write_bytes(buffer.getbuffer())  # NumPy's own writing does not say that a disk is full
        return 0
    counts = to_counts(values, unit)
    path.write_bytes(cv2.imencode(".png", counts)[1].tobytes())
    return int(np.count_nonzero((counts == 0) & (values > unit)))


def files_by_key(
    folder: Path, suffixes: tuple[str, ...], key: Callable[[str], str] = str
) -> dict[str, str]:
    """File names by the key of their stem, which pairs them with those of other folders."""
    found: dict[str, str] = {}
    for path in visible(folder):
        if path.suffix.lower() in suffixes and path.is_file():
            other = found.setdefault(key(path.stem), path.name)
            if other != path.name:
                raise SdsmError(f"{folder} holds both {other} and {path.name} for one frame")
    return found


@dataclass(frozen=True)
class Listing:
    """A folder's files by their stem."""

    folder: Path
    names: dict[str, str]

    @classmethod
    def of(cls, folder: Path, suffixes: tuple[str, ...]) -> "Listing":
        return cls(folder, files_by_key(folder, suffixes))

    def numbered(self) -> "Listing":
        """Those whose stem is a frame number, in the order of the numbers."""
        keys = sorted(filter(str.isdecimal, self.names), key=int)
        return Listing(self.folder, {key: self.names[key] for key in keys})

    def __getitem__(self, key: str) -> Path:
        return self.folder / self.names[key]


def paired_keys(listings: list[dict[str, str]], skipped: Counter[str]) -> list[str]:
    """The keys that all listings have. The others are counted as skipped."""
    keys = [key for key in listings[0] if all(key in listing for listing in listings)]
    if unpaired := len(set().union(*listings)) - len(keys):
        skipped[MISSING_PARTNER] += unpaired
    return keys


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    with naming(path):
        return read_bytes(path, limit).decode("utf-8-sig")


def read_numbers(path: Path, limit: int = MAX_TEXT_BYTES) -> list[float]:
    words = read_text(path, limit).replace(",", " ").split()
    with naming(path):
        return list(map(float, words))
