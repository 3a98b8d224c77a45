"""PNG and JPEG bytes to pixels, with the size checked before anything is allocated."""

import struct
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import check_size

PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
_JPEG_MAGIC = b"\xff\xd8"
_JPEG_END = b"\xff\xd9"
_JPEG_FRAME_MARKERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def decompress(data: bytes) -> NDArray[Any]:
    """The pixels as stored, with colour in OpenCV's order."""
    try:
        if data.startswith(PNG_MAGIC):
            width, height = struct.unpack_from(">II", data, 16)
            check_size(height, width)
        elif data.startswith(_JPEG_MAGIC):
            _check_jpeg(data)
        pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    except (struct.error, cv2.error):
        pixels = None
    if pixels is None:
        raise SdsmError(f"{len(data)} bytes that start with {data[:8]!r} are no readable image")
    check_size(*pixels.shape[:2])
    return pixels


def _check_jpeg(data: bytes) -> None:
    at = len(_JPEG_MAGIC)
    while True:
        lead, marker, length = struct.unpack_from(">BBH", data, at)
        if lead != 0xFF or marker == 0xFF:  # padding between segments
            at += 1
        elif marker in _JPEG_FRAME_MARKERS:
            break
        else:
            at += 2 + length
    check_size(*struct.unpack_from(">HH", data, at + 5))
    if data.rfind(_JPEG_END) < at:  # libjpeg would paint the missing part grey
        raise SdsmError(f"the JPEG is cut off after {len(data)} bytes")
