"""Decompression, never to more bytes than the limit."""

import bz2
import logging
from io import BytesIO
from pathlib import Path
from typing import BinaryIO

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.storage.entries import MAX_RECORD_BYTES, check_record

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_BLOCK_BYTES = 1 << 20

_log = logging.getLogger(__name__)


def unpack_chunk(codec: str, data: bytes, size: int) -> bytes:
    """`size` is what the chunk declares."""
    check_record(size)
    if codec == "zstd":
        data = unpacked_start(BytesIO(data), size)
    elif codec == "lz4":
        import lz4.frame

        data = lz4.frame.LZ4FrameDecompressor().decompress(data, size)
    elif codec == "bz2":
        data = bz2.BZ2Decompressor().decompress(data, size)
    elif codec not in ("", "none"):
        raise SdsmError(f"a chunk's compression is {codec[:20]!r}; zstd, lz4 and bz2 are read")
    if len(data) != size:
        raise SdsmError(f"a chunk of {size} bytes holds {len(data)}")
    return data


def unpack_message(data: bytes) -> bytes:
    """rosbag2 may compress each message. CDR itself never starts like a zstd frame."""
    if not data.startswith(ZSTD_MAGIC):
        return data
    import zstandard

    check_record(declared := zstandard.frame_content_size(data))
    data = unpacked_start(BytesIO(data), MAX_RECORD_BYTES + 1 if declared < 0 else declared)
    check_record(len(data))
    return data


def unpacked_start(source: BinaryIO, size: int) -> bytes:
    """Up to `size` bytes of a zstd stream."""
    import zstandard

    try:
        reader = zstandard.ZstdDecompressor().stream_reader(
            source, read_across_frames=True, closefd=False
        )
        return reader.read(size)
    except zstandard.ZstdError as error:
        if "not enough memory" in str(error):
            raise MemoryError from error
        raise


def unpack_file(packed: Path, target: Path) -> None:
    """Unpack as much as is readable."""
    import zstandard

    with packed.open("rb") as source, target.open("wb") as sink:
        try:
            zstandard.ZstdDecompressor().copy_stream(source, sink, write_size=_BLOCK_BYTES)
        except zstandard.ZstdError as error:
            if "not enough memory" in str(error):
                raise MemoryError from error
            _log.warning("%s is cut off or damaged (%s)", packed, error)
