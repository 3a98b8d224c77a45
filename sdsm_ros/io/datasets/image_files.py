"""Images and depth maps as files."""

import logging
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from io import BytesIO
from pathlib import Path
from tokenize import TokenError

import cv2
import numpy as np

from sdsm_ros.arrays import Array, Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import as_text, naming, read_bytes, visible
from sdsm_ros.io.datasets.dataset import returns_only
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.codecs import Pixels, declared_size, decompress
from sdsm_ros.sensors.images import to_counts, to_metres, to_rgb
from sdsm_ros.sensors.ranges import checked_depth

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".ppm", ".pgm", ".tif", ".tiff", ".webp")
DEPTH_SUFFIXES = (*IMAGE_SUFFIXES, ".npy")  # a JPEG of depth is listed, to be refused by name
MAX_IMAGE_BYTES = 256_000_000
MAX_TEXT_BYTES = 1_000_000

_warn_once = cache(logging.getLogger(__name__).warning)


def read_rgb(path: Path) -> Rgb:
    with naming(path):
        return to_rgb(decompress(read_bytes(path, MAX_IMAGE_BYTES)))


def read_size(path: Path) -> tuple[int, int]:
    """Height and width of an image, without decoding it."""
    with naming(path):
        return declared_size(read_bytes(path, MAX_IMAGE_BYTES))


def read_depth(path: Path, depth_unit: float) -> Floats:
    with naming(path):
        is_array = path.suffix.lower() == ".npy"
        pixels = _read_array(path) if is_array else decompress(read_bytes(path, MAX_IMAGE_BYTES))
        depth, warning = checked_depth(to_metres(pixels, depth_unit), depth_unit)
    if warning:
        _warn_once(warning)
    return returns_only(depth)


def _read_array(path: Path) -> Pixels:
    try:
        array: Pixels = np.lib.format.open_memmap(path, "r")
    except (ValueError, OverflowError, SyntaxError, TokenError) as error:
        raise SdsmError(f"it is no readable NumPy array: {error}") from error
    first, *rest = [side for side in array.shape if side != 1] or [1]
    check_size(first, math.prod(rest))
    return array


def encode_map(values: Array, suffix: str, unit: float) -> tuple[bytes, int]:
    """As .npy, or as a PNG of 16-bit counts. With it, how many values did not fit."""
    if suffix.lower() == ".npy":
        np.save(buffer := BytesIO(), values)  # to a file, it would not say that the disk is full
        return buffer.getvalue(), 0
    counts = values if values.dtype == np.uint16 else to_counts(values, unit)
    lost = np.count_nonzero((counts == 0) & (values > unit))
    return cv2.imencode(".png", counts)[1].tobytes(), int(lost)


class Listing(dict[str, str]):
    """A folder's file names, in natural order, by the key that pairs them with other folders'.

    `key` makes that from a file's stem, or gives None to leave the file out.
    """

    def __init__(
        self, folder: Path, suffixes: tuple[str, ...], key: Callable[[str], str | None] = str
    ) -> None:
        self.folder = folder
        for path in visible(folder):
            if path.suffix.lower() in suffixes and path.is_file() and (own := key(path.stem)):
                other = self.setdefault(own, path.name)
                if other != path.name:
                    raise SdsmError(f"{folder} holds both {other} and {path.name} for one frame")

    def path(self, key: str) -> Path:
        return self.folder / self[key]


def paired_keys(listings: Sequence[Mapping[str, str]], skipped: Counter[str]) -> list[str]:
    """The keys that all listings have. The others are counted as skipped."""
    keys = [key for key in listings[0] if all(key in listing for listing in listings)]
    if unpaired := len(set().union(*listings)) - len(keys):
        skipped["a partner file is missing"] += unpaired
    return keys


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    with naming(path):
        return as_text(read_bytes(path, limit))


def read_numbers(path: Path, limit: int = MAX_TEXT_BYTES) -> list[float]:
    words = read_text(path, limit).replace(",", " ").split()
    with naming(path):
        return list(map(float, words))
