"""The links of a serialised TFMessage, without an object for each of their parts."""

import struct
from functools import lru_cache

from sdsm_ros.sensors.stamps import SECOND_NS, frame_name

# The stamp, the parent and the child frame, and x, y, z, qx, qy, qz, qw.
Link = tuple[int, str, str, tuple[float, ...]]
_LAYOUTS = {
    order: (struct.Struct(f"{order}I"), struct.Struct(f"{order}iII"), struct.Struct(f"{order}7d"))
    for order in "<>"
}


def read_links(data: bytes, children: frozenset[str] | None) -> list[Link]:
    """From CDR. Raises struct.error, IndexError or UnicodeError if it is malformed."""
    number, head, pose = (layout.unpack_from for layout in _LAYOUTS["<" if data[1] else ">"])
    links, at = [], 8
    for _ in range(number(data, 4)[0]):
        seconds, nanoseconds, length = head(data, at)
        parent_at, at = at + 12, (at + 15 + length) & ~3
        child_end = at + 4 + number(data, at)[0]
        child, at = _name(data[at + 4 : child_end]), ((child_end + 3) & ~7) + 4
        if children is None or child in children:
            parent = _name(data[parent_at : parent_at + length])
            links.append((seconds * SECOND_NS + nanoseconds, parent, child, pose(data, at)))
        at += 56
    return links


@lru_cache(maxsize=1024)
def _name(text: bytes) -> str:
    return frame_name(text.rstrip(b"\0").decode())
