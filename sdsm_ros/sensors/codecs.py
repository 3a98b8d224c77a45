"""Compressed images to pixels, with the size checked before anything is allocated."""

import re
import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_JPEG_MAGIC = b"\xff\xd8"
_MAGICS = (PNG_MAGIC, _JPEG_MAGIC, b"II", b"MM", b"RIFF", b"BM", b"P")
_JPEG_END = b"\xff\xd9"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_MOST_JPEG_STEPS = 100_000
_NETPBM = re.compile(rb"P[1-6Ff](?:\s|#[^\r\n]*[\r\n])+(\d{1,20})(?:\s|#[^\r\n]*[\r\n])+(\d{1,20})")
_TIFF_NUMBERS = {1: "B", 3: "H", 4: "I", 16: "Q"}
_TIFF_WIDTH, _TIFF_HEIGHT, _TIFF_TILE_WIDTH, _TIFF_TILE_HEIGHT = 256, 257, 322, 323
_TIFF_BITS, _TIFF_CHANNELS = 258, 277
_MOST_PIXEL_BITS = 64


def decompress(data: bytes) -> NDArray[Any]:
    """The pixels as stored, with colour in OpenCV's order."""
    declared_size(data)
    try:
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except cv2.error as error:
        if error.code == cv2.Error.StsNoMem:
            raise MemoryError from error
        pixels = None
    if pixels is None:
        raise _unreadable(data)
    return pixels


def check_format(start: bytes) -> None:
    """By the first bytes, so that a file that is no image need not be read."""
    if not start.startswith(_MAGICS):
        raise _unreadable(start)


def declared_size(data: bytes) -> tuple[int, int]:
    """Height and width, from the header. A format whose header is not read here is refused."""
    try:
        if data.startswith(PNG_MAGIC):
            width, height = struct.unpack_from(">II", data, 16)
        elif data.startswith(_JPEG_MAGIC):
            width, height = _jpeg_size(data)
        elif data.startswith((b"II", b"MM")):
            width, height = _tiff_size(data)
        elif data.startswith(b"RIFF") and data[8:12] == b"WEBP":
            width, height = _webp_size(data)
        elif data.startswith(b"BM"):
            is_os2 = data[14:18] == b"\x0c\0\0\0"
            width, height = map(abs, struct.unpack_from("<HH" if is_os2 else "<ii", data, 18))
        elif header := _NETPBM.match(data[:65536]):
            width, height = map(int, header.groups())
        else:
            raise _unreadable(data)
    except (struct.error, KeyError, OverflowError) as error:
        raise _unreadable(data) from error
    check_size(height, width)
    return height, width


def _unreadable(data: bytes) -> SdsmError:
    return SdsmError(
        f"what starts with {data[:8]!r} is no readable image "
        "(PNG, JPEG, TIFF, WebP, BMP and Netpbm are read)"
    )


def _jpeg_size(data: bytes) -> tuple[int, int]:
    at = len(_JPEG_MAGIC)
    for _ in range(_MOST_JPEG_STEPS):
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker == 0xFF:  # padding between segments
            at += 1
        elif marker in _JPEG_FRAME_MARKERS:
            break
        else:
            at += 2 + length
    else:
        raise _unreadable(data)
    height, width = struct.unpack_from(">HH", data, at + 5)
    if data.rfind(_JPEG_END) < at:  # libjpeg would paint the missing part grey
        raise SdsmError(f"the JPEG is cut off after {len(data)} bytes")
    return width, height


def _tiff_size(data: bytes) -> tuple[int, int]:
    order = "<" if data.startswith(b"II") else ">"

    def number(kind: str, at: int) -> int:
        return int(struct.unpack_from(order + kind, data, at)[0])

    offset, counter = {42: ("I", "H"), 43: ("Q", "Q")}[number("H", 2)]  # TIFF or BigTIFF
    wide = struct.calcsize(order + offset)
    directory = number(offset, wide)
    first, tags = directory + struct.calcsize(order + counter), dict[int, int]()
    for entry in range(min(number(counter, directory), 4096)):
        at = first + entry * (4 + 2 * wide)
        if (kind := _TIFF_NUMBERS.get(number("H", at + 2))) is not None:
            tag, value_at = number("H", at), at + 4 + wide
            if tag == _TIFF_BITS and number(offset, at + 4) * struct.calcsize(order + kind) > wide:
                value_at = number(offset, value_at)  # one for each channel, which do not fit here
            tags.setdefault(tag, number(kind, value_at))
    channels, bits = tags.get(_TIFF_CHANNELS, 1), tags.get(_TIFF_BITS, 1)
    if channels * bits > _MOST_PIXEL_BITS:
        raise SdsmError(f"{channels} channel(s) of {bits} bits are neither an image nor depth")
    # A tile is allocated whole, however small the image.
    check_size(tags.get(_TIFF_TILE_HEIGHT, 1), tags.get(_TIFF_TILE_WIDTH, 1))
    return tags[_TIFF_WIDTH], tags[_TIFF_HEIGHT]


def _webp_size(data: bytes) -> tuple[int, int]:
    if data[12:16] == b"VP8X":
        width, height = (int.from_bytes(data[at : at + 3], "little") + 1 for at in (24, 27))
    elif data[12:16] == b"VP8L":
        (bits,) = struct.unpack_from("<I", data, 21)
        width, height = (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    else:
        width, height = (side & 0x3FFF for side in struct.unpack_from("<HH", data, 26))
    return width, height
