"""Image and CompressedImage messages to RGB and to depth in metres.

Messages are duck-typed, so those of rclpy, rosbags and ROS 1 all serve. A result may be a
read-only view of the message's buffer.
"""

import math
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.buffers import view_grid
from sdsm_ros.sensors.codecs import PNG_MAGIC, decompress

MILLIMETRE = 0.001

# Channels, and the conversion to RGB. OpenCV names a Bayer pattern by its second row.
_LAYOUTS: dict[str, tuple[int, int | None]] = {
    "rgb": (3, None),
    "bgr": (3, cv2.COLOR_BGR2RGB),
    "rgba": (4, cv2.COLOR_RGBA2RGB),
    "bgra": (4, cv2.COLOR_BGRA2RGB),
    "mono": (1, cv2.COLOR_GRAY2RGB),
    "bayer_rggb": (1, cv2.COLOR_BayerBG2RGB),
    "bayer_bggr": (1, cv2.COLOR_BayerRG2RGB),
    "bayer_gbrg": (1, cv2.COLOR_BayerGR2RGB),
    "bayer_grbg": (1, cv2.COLOR_BayerGB2RGB),
    "uyvy": (2, cv2.COLOR_YUV2RGB_UYVY),
    "yuyv": (2, cv2.COLOR_YUV2RGB_YUY2),
}
_OPENCV_LAYOUTS = {1: "mono", 3: "bgr", 4: "bgra"}
_COLOR_ENCODINGS = {
    **{
        f"{layout}{bits}": (layout, bits)
        for layout, (channels, _) in _LAYOUTS.items()
        for bits in (8, 16)
        if channels != 2
    },
    **{f"8UC{channels}": (layout, 8) for channels, layout in _OPENCV_LAYOUTS.items()},
    **dict.fromkeys(("yuv422", "uyvy"), ("uyvy", 8)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("yuyv", 8)),
}
_DEPTH_ENCODINGS = {"32FC1": "f4", "64FC1": "f8", "16UC1": "u2", "mono16": "u2"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: format, then A and B of A / (count - B)


def decode_color(msg: Any) -> NDArray[np.uint8]:
    """H×W×3 RGB."""
    if hasattr(msg, "format"):
        return _decompress_color(msg)
    if msg.encoding not in _COLOR_ENCODINGS:
        known = ", ".join(_COLOR_ENCODINGS)
        raise SdsmError(f"the image's encoding is {msg.encoding!r}; these are read: {known}")
    layout, bits = _COLOR_ENCODINGS[msg.encoding]
    return to_rgb(_view(msg, f"u{bits // 8}", (_LAYOUTS[layout][0],)), layout)


def decode_depth(msg: Any, depth_unit: float = MILLIMETRE) -> NDArray[np.float32]:
    """H×W metres. `depth_unit` is the metres in one count of a 16-bit image."""
    if hasattr(msg, "format"):
        return _decompress_depth(msg, depth_unit)
    if msg.encoding not in _DEPTH_ENCODINGS:
        known = ", ".join(_DEPTH_ENCODINGS)
        raise SdsmError(f"the depth's encoding is {msg.encoding!r}; these are read: {known}")
    return to_metres(_view(msg, _DEPTH_ENCODINGS[msg.encoding], ()), depth_unit)


def holds_depth(msg: Any) -> bool:
    """Whether the encoding can only mean depth. mono16 can also be a camera's."""
    label = msg.format if hasattr(msg, "format") else msg.encoding
    return "compressedDepth" in label or label.startswith(("32FC1", "64FC1", "16UC1"))


def check_same_size(rgb: NDArray[Any], depth: NDArray[Any], what: str = "depth") -> None:
    if rgb.shape[:2] != depth.shape:
        raise SdsmError(
            f"the image is {rgb.shape[1]}×{rgb.shape[0]}, "
            f"but the {what} is {depth.shape[1]}×{depth.shape[0]}"
        )


def to_rgb(pixels: NDArray[Any], layout: str | None = None) -> NDArray[np.uint8]:
    """8- or 16-bit pixels to RGB. With no layout, they are as OpenCV decodes a file."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    layout = layout or _OPENCV_LAYOUTS.get(channels)
    if pixels.dtype.kind != "u" or pixels.itemsize > 2 or layout is None:
        raise SdsmError(f"{channels} channel(s) of {pixels.dtype} are no camera image")
    if pixels.itemsize == 2:
        pixels = (pixels >> 8).astype(np.uint8)
    conversion = _LAYOUTS[layout][1]
    if conversion is None:
        return pixels
    if channels == 2 and pixels.shape[1] % 2:
        raise SdsmError(f"YUV 4:2:2 needs an even width, not {pixels.shape[1]}")
    if layout.startswith("bayer") and min(pixels.shape[:2]) < 3:  # OpenCV would leave it black
        padded = cv2.copyMakeBorder(pixels, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)
        return np.asarray(cv2.cvtColor(padded, conversion)[2:-2, 2:-2], np.uint8)
    return np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def to_metres(pixels: NDArray[Any], depth_unit: float) -> NDArray[np.float32]:
    """Floats are metres already, and 16-bit counts are in `depth_unit`."""
    if pixels.ndim == 2 and pixels.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return pixels.astype(np.float32, copy=False)
    if pixels.ndim != 2 or pixels.dtype.str[1:] != "u2":
        channels = math.prod(pixels.shape[2:])
        raise SdsmError(
            f"depth must be one channel of 16-bit counts or floats, not {channels} channel(s) of "
            f"{pixels.dtype}; an 8-bit or colour-mapped picture of depth has lost its distances"
        )
    check_depth_unit(depth_unit)
    return np.multiply(pixels, np.float32(depth_unit), dtype=np.float32)


def to_counts(depth: NDArray[np.floating], depth_unit: float) -> NDArray[np.uint16]:
    """Metres to 16-bit counts. What does not fit becomes 0, which means no value."""
    check_depth_unit(depth_unit)
    counts = np.rint(depth.astype(np.float64) / depth_unit)
    return np.where((counts > 0) & (counts <= 65535), counts, 0).astype(np.uint16)


def check_depth_unit(depth_unit: float) -> None:
    if not 1e-9 <= depth_unit <= 1000:
        raise SdsmError(f"the depth unit must be from 1e-9 to 1000 metres, not {depth_unit}")


def _view(msg: Any, item: str, channels: tuple[int, ...]) -> NDArray[Any]:
    height, width = int(msg.height), int(msg.width)
    check_size(height, width)
    dtype = np.dtype(((">" if msg.is_bigendian else "<") + item, channels))
    what = f"the {width}×{height} {msg.encoding} image"
    return view_grid(msg.data, dtype, height, width, int(msg.step), what)


def _decompress_color(msg: Any) -> NDArray[np.uint8]:
    if "compressedDepth" in msg.format:
        raise SdsmError(f"the image's format is {msg.format!r}, which is depth")
    pixels = decompress(bytes(msg.data))
    original, _, stored = msg.format.partition(";")
    if pixels.ndim == 2 and original.startswith("bayer") and original in _COLOR_ENCODINGS:
        return to_rgb(pixels, _COLOR_ENCODINGS[original][0])
    if pixels.ndim == 3 and "compressed rgb" in stored:  # RGB was handed to a BGR encoder
        return to_rgb(pixels[..., :3], "rgb")
    return to_rgb(pixels)


def _decompress_depth(msg: Any, depth_unit: float) -> NDArray[np.float32]:
    data = bytes(msg.data)
    if "rvl" in msg.format.lower():
        raise SdsmError(f"the depth's format is {msg.format!r}; RVL is not read, so choose png")
    if "compressedDepth" not in msg.format or data.startswith(PNG_MAGIC):
        return to_metres(decompress(data), depth_unit)
    pixels = decompress(data[_DEPTH_HEADER.size :])
    if not msg.format.startswith("32FC1"):
        return to_metres(pixels, depth_unit)
    _, scale, offset = _DEPTH_HEADER.unpack_from(data)
    counts = to_metres(pixels, 1)
    with np.errstate(all="ignore"):
        return np.where(counts > 0, scale / (counts - offset), 0).astype(np.float32)
