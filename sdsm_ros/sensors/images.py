"""Image messages to RGB and to depth in metres. A result may be a view of the message's buffer."""

import math
import re
import struct
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size
from sdsm_ros.sensors.buffers import view_grid
from sdsm_ros.sensors.codecs import PNG_MAGIC, Pixels, decompress
from sdsm_ros.sensors.messages import AnyImage, CompressedImage, Image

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
        for bits in (8, 10, 12, 14, 16)
        if channels != 2
    },
    **{
        f"{bits}{sign}C{channels}": (layout, bits)
        for channels, layout in _OPENCV_LAYOUTS.items()
        for bits in (8, 16)
        for sign in "US"
    },
    **dict.fromkeys(("yuv422", "uyvy"), ("uyvy", 8)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), ("yuyv", 8)),
}
_PLANAR = {"nv12": 2, "nv21": 2, "nv24": 1}  # n×n pixels share one colour
_READ = (
    "rgb, bgr, rgba, bgra, mono and bayer_* of 8 to 16 bits, yuv422 (uyvy), yuv422_yuy2 (yuyv), "
    "nv12, nv21, nv24, and 8UC or 16UC with 1, 3 or 4 channels"
)
_BT601 = np.array([[1.164, 0, 1.596], [1.164, -0.391, -0.813], [1.164, 2.018, 0]])
_RGB_FROM_YUV = np.c_[_BT601, -_BT601 @ [16, 128, 128]]
_VIDEO_CODECS = {  # by what a format or a message type has in its name
    "H.264": "[hx][._ ]?264|avc",
    "H.265": "[hx][._ ]?265|hevc",
    "AV1": "av1",
    "VP8 or VP9": "vp[89]",
    "Theora": "theora",
    "H.264 or H.265": "FFMPEGPacket|CompressedVideo",
}
_VIDEO_STARTS = (b"\0\0\0\1", b"\0\0\1")
_DEPTH_ENCODINGS = {"32FC1": "f4", "64FC1": "f8", "16UC1": "u2", "mono16": "u2"}
_DEPTH_HEADER = struct.Struct("<iff")  # compressedDepth: format, then A and B of A / (count - B)


def decode_color(msg: AnyImage) -> Rgb:
    """H×W×3 RGB."""
    if hasattr(msg, "format"):
        return _decompress_color(cast(CompressedImage, msg))
    encoding = msg.encoding if msg.encoding[:1].isdigit() else msg.encoding.lower()
    if encoding in _PLANAR:
        return _planar_to_rgb(msg, encoding)
    if encoding not in _COLOR_ENCODINGS:
        raise SdsmError(f"the image's encoding is {msg.encoding!r}; these are read: {_READ}")
    layout, bits = _COLOR_ENCODINGS[encoding]
    size, channels = 1 if bits == 8 else 2, (_LAYOUTS[layout][0],)
    if "SC" in encoding:
        return to_rgb(np.maximum(_view(msg, f"i{size}", channels), 0).astype(f"u{size}"), layout)
    return to_rgb(_view(msg, f"u{size}", channels), layout, bits)


def decode_depth(msg: AnyImage, depth_unit: float = MILLIMETRE) -> Floats:
    """H×W metres. `depth_unit` is the metres in one count of a 16-bit image."""
    if hasattr(msg, "format"):
        return _decompress_depth(cast(CompressedImage, msg), depth_unit)
    if msg.encoding not in _DEPTH_ENCODINGS:
        known = ", ".join(_DEPTH_ENCODINGS)
        raise SdsmError(f"the depth's encoding is {msg.encoding!r}; these are read: {known}")
    return to_metres(_view(msg, _DEPTH_ENCODINGS[msg.encoding], ()), depth_unit)


def video_advice(name: str) -> str | None:
    """What to do about a message type or a CompressedImage's format, if it is one of video."""
    codec = next((key for key, mark in _VIDEO_CODECS.items() if re.search(mark, name, re.I)), None)
    transport = "theora" if codec == "Theora" else "ffmpeg"
    return codec and (
        f"it holds {codec} video, which is not decoded. Republish it as sensor_msgs/Image with the "
        "decoder that goes with its encoder, such as `ros2 run image_transport republish "
        f"--ros-args -p in_transport:={transport} -p out_transport:=raw`, and use or record that"
    )


def to_rgb(pixels: Pixels, layout: str | None = None, bits: int = 16) -> Rgb:
    """8- or 16-bit pixels to RGB. With no layout, they are as OpenCV decodes a file."""
    channels = pixels.shape[2] if pixels.ndim == 3 else 1
    layout = layout or _OPENCV_LAYOUTS.get(channels)
    if pixels.dtype.kind != "u" or pixels.itemsize > 2 or layout is None:
        raise SdsmError(f"{channels} channel(s) of {pixels.dtype} are no camera image")
    if pixels.itemsize == 2 and layout == "mono":
        pixels = _stretched(pixels)
    if pixels.itemsize == 2:
        pixels = _to_bytes(np.asarray(pixels[..., :3] if channels == 4 else pixels), bits)
        layout = layout.removesuffix("a")
    conversion = _LAYOUTS[layout][1]
    if conversion is None:
        return np.asarray(pixels, np.uint8)
    if channels == 2 and pixels.shape[1] % 2:
        raise SdsmError(f"YUV 4:2:2 needs an even width, not {pixels.shape[1]}")
    if layout.startswith("bayer") and min(pixels.shape[:2]) < 3:  # OpenCV would leave it black
        padded = cv2.copyMakeBorder(pixels, 2, 2, 2, 2, cv2.BORDER_REFLECT_101)
        return np.asarray(cv2.cvtColor(padded, conversion)[2:-2, 2:-2], np.uint8)
    return np.asarray(cv2.cvtColor(pixels, conversion), np.uint8)


def _stretched(pixels: Pixels) -> Pixels:
    """A thermal camera uses a narrow band far from 0. A few hot or dead pixels do not set it."""
    low, high = np.percentile(pixels.ravel()[:: pixels.size // 20_000 | 1], (0.1, 99.9))
    if not 0 < 2 * (high - low) < low or high < 256:
        return pixels
    shares = (pixels.astype(np.float32) - np.float32(low)) / np.float32(high - low)
    return np.asarray(np.rint(255 * shares.clip(0, 1)), np.uint8)


def _to_bytes(pixels: NDArray[np.integer], bits: int) -> Rgb:
    """Cameras put 10 or 12 bits in the low end of 16 without saying so, which would be black."""
    if bits == 16:
        brightest = int(pixels.max())
        bits = next(used for used in (8, 10, 12, 14, 16) if brightest >> used == 0)
    return np.asarray(np.minimum(pixels >> (bits - 8), 255), np.uint8)


def to_metres(pixels: Pixels, depth_unit: float) -> Floats:
    """Floats are metres already, and counts of 16 bits or more are in `depth_unit`."""
    while pixels.ndim > 2 and 1 in pixels.shape:
        pixels = pixels.squeeze(-1 if pixels.shape[-1] == 1 else pixels.shape.index(1))
    if pixels.ndim == 2 and pixels.dtype.kind == "f":
        with np.errstate(over="ignore", invalid="ignore"):
            return pixels.astype(np.float32, copy=False)
    is_counts = pixels.dtype.kind in "ui" and pixels.itemsize > 1
    if is_counts and pixels.shape[2:] == (3,) and (pixels == pixels[..., :1]).all():
        pixels = pixels[..., 0]  # grey, saved as colour
    if pixels.ndim < 2:
        raise SdsmError(f"depth must have rows and columns, not the shape {pixels.shape}")
    if pixels.ndim > 2 or not is_counts:
        channels = math.prod(pixels.shape[2:])
        raise SdsmError(
            f"depth must be one channel of 16-bit counts or floats, not {channels} channel(s) of "
            f"{pixels.dtype}; an 8-bit or colour-mapped picture of depth has lost its distances"
        )
    check_depth_unit(depth_unit)
    counts = np.where(pixels == 65535, 0, pixels) if pixels.itemsize == 2 else pixels  # saturated
    return np.multiply(counts, np.float32(depth_unit), dtype=np.float32, casting="unsafe")


def to_counts(depth: Floats, depth_unit: float) -> NDArray[np.uint16]:
    """Metres to 16-bit counts. What does not fit becomes 0, which means no value."""
    counts = np.rint(depth.astype(np.float64) / depth_unit)
    return np.where((counts > 0) & (counts <= 65535), counts, 0).astype(np.uint16)


def check_depth_unit(depth_unit: float) -> None:
    if not 1e-9 <= depth_unit <= 1000:
        raise SdsmError(f"the depth unit must be from 1e-9 to 1000 metres, not {depth_unit}")


def _view(msg: Image, item: str, channels: tuple[int, ...]) -> Pixels:
    height, width = int(msg.height), int(msg.width)
    check_size(height, width)
    dtype: np.dtype = np.dtype(((">" if msg.is_bigendian else "<") + item, channels))
    what = f"the {width}×{height} {msg.encoding} image"
    return view_grid(msg.data, dtype, height, width, int(msg.step), what)


def _planar_to_rgb(msg: Image, encoding: str) -> Rgb:
    """These hold a plane of brightness, and then a plane of interleaved U and V."""
    height, width, share = int(msg.height), int(msg.width), _PLANAR[encoding]
    check_size(height, width)
    rows, cols = -(-height // share), -(-width // share)
    data, step = np.frombuffer(msg.data, np.uint8), int(msg.step)
    # Some drivers set the step to a row of brightness, and others to the data's size / height.
    if data.size == height * width + rows * cols * 2:
        step = width
    elif data.size == step * height and step * share**2 >= width * (share**2 + 2):
        step = step * share**2 // (share**2 + 2)
    what = f"the {width}×{height} {encoding} image"
    luma = view_grid(data, np.dtype("u1"), height, width, step, what)
    rest, pairs_step = data[step * height :], 2 * -(-step // share)
    chroma = view_grid(rest, np.dtype(("u1", 2)), rows, cols, pairs_step, f"the colour of {what}")
    if share == 1:
        return np.asarray(cv2.transform(np.dstack([np.maximum(luma, 16), chroma]), _RGB_FROM_YUV))
    even = cv2.copyMakeBorder(luma, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
    conversion = cv2.COLOR_YUV2RGB_NV12 if encoding == "nv12" else cv2.COLOR_YUV2RGB_NV21
    rgb = cv2.cvtColorTwoPlane(even, np.ascontiguousarray(chroma), conversion)
    return np.asarray(rgb[:height, :width], np.uint8)


def _decompress_color(msg: CompressedImage) -> Rgb:
    if "compressedDepth" in msg.format:
        raise SdsmError(f"the image's format is {msg.format!r}, which is depth")
    data = bytes(msg.data)
    if advice := video_advice(msg.format + " CompressedVideo" * data.startswith(_VIDEO_STARTS)):
        raise SdsmError(f"the image has the format {msg.format!r}: {advice}")
    pixels = decompress(data)
    original, _, stored = msg.format.partition(";")
    if pixels.ndim == 2 and original.startswith("bayer") and original in _COLOR_ENCODINGS:
        return to_rgb(pixels, _COLOR_ENCODINGS[original][0])
    if pixels.ndim == 3 and "compressed rgb" in stored:  # RGB was handed to a BGR encoder
        return to_rgb(pixels[..., :3], "rgb")
    return to_rgb(pixels)


def _decompress_depth(msg: CompressedImage, depth_unit: float) -> Floats:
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
