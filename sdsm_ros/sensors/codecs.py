"""Compressed images to pixels. Pillow reads the size first, so a huge one is never decoded."""

from collections.abc import Callable
from io import BytesIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import TiffImagePlugin as tiff
from PIL.BmpImagePlugin import BmpImageFile
from PIL.Image import DecompressionBombError, Image
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile
from PIL.PpmImagePlugin import PpmImageFile
from PIL.WebPImagePlugin import WebPImageFile

from sdsm_ros.errors import SdsmError
from sdsm_ros.returns import MAX_PIXELS, check_size

Pixels = NDArray[np.integer | np.floating]  # H×W or H×W×C, in the type that they were stored in
PNG_MAGIC = b"\x89PNG\r\n\x1a\n"
# Anything else must be a TIFF. Image.open would warn of large sizes, by a limit of its own.
_READERS: dict[bytes, Callable[[BytesIO], Image]] = {
    PNG_MAGIC: PngImageFile,
    b"\xff\xd8": JpegImageFile,
    b"RIFF": WebPImageFile,
    b"BM": BmpImageFile,
    b"P": PpmImageFile,
}
_MOST_PIXEL_BITS = 64


def decompress(data: bytes) -> Pixels:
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


def declared_size(data: bytes) -> tuple[int, int]:
    """The height and width that the header states. Refuses what is beyond the limits."""
    reader = next((each for magic, each in _READERS.items() if data.startswith(magic)), None)
    file = BytesIO(data)
    try:
        width, height = reader(file).size if reader else _tiff_size(data)
    except DecompressionBombError as error:
        raise SdsmError(f"the image is more than {MAX_PIXELS // 10**6} megapixels") from error
    except (SdsmError, MemoryError):
        raise
    except Exception as error:  # each of Pillow's readers raises its own kinds
        raise _unreadable(data) from error
    check_size(height, width)
    # libjpeg would paint the missing part grey, so look for the end marker after the header.
    if reader is JpegImageFile and data.rfind(b"\xff\xd9") < file.tell():
        raise SdsmError(f"the JPEG is cut off after {len(data)} bytes")
    return height, width


def _unreadable(data: bytes) -> SdsmError:
    return SdsmError(
        f"what starts with {data[:8]!r} is no readable image "
        "(PNG, JPEG, TIFF, WebP, BMP and Netpbm are read)"
    )


def _tiff_size(data: bytes) -> tuple[int, int]:
    """From the tags alone, since Pillow opens no TIFF of 64-bit floats."""
    # It knows a BigTIFF by the little-endian magic only, so the byte order is given apart.
    header = b"II+\0" + data[4:16] if b"+" in data[2:4] else data[:8]
    tags, file = tiff.ImageFileDirectory_v2(header, prefix=data[:2]), BytesIO(data)
    file.seek(tags.next)
    tags.load(file)
    channels, bits = tags.get(tiff.SAMPLESPERPIXEL, 1), tags.get(tiff.BITSPERSAMPLE, [1])[0]
    if int(channels) * int(bits) > _MOST_PIXEL_BITS:
        raise SdsmError(f"{channels} channel(s) of {bits} bits are neither an image nor depth")
    # A tile is allocated whole, however small the image.
    check_size(tags.get(tiff.TILELENGTH, 1), tags.get(tiff.TILEWIDTH, 1))
    return tags[tiff.IMAGEWIDTH], tags[tiff.IMAGELENGTH]
