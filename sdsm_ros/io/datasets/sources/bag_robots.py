"""Which TF topics are a camera's own, in a bag of several robots with the same frame names."""

import logging
from itertools import chain

from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.sensors.stamps import frame_name

_SURVEYED = 300  # messages of each topic

_log = logging.getLogger(__name__)


def own_transforms(bag: Bag, topics: list[str], camera: str) -> tuple[list[str], tuple[str, ...]]:
    """The TF topics to use, and the other robots' namespaces.

    The camera's own namespace comes first. Another is left out if it places one of the same frames.
    """
    spaces: dict[str, list[str]] = {}
    for name in topics:
        spaces.setdefault(name[: name.rfind("/") + 1], []).append(name)
    if len(spaces) < 2:
        return topics, ()
    kept, foreign, placed = list[str](), list[str](), set[str]()
    for space in sorted(spaces, key=lambda each: -len(each) * camera.startswith(each)):
        surveys = (bag.links(n, range(min(len(bag.topics[n]), _SURVEYED))) for n in spaces[space])
        frames = {frame_name(link.child_frame_id) for link in chain.from_iterable(surveys)}
        if placed.isdisjoint(frames):
            kept, placed = kept + spaces[space], placed | frames
        else:
            foreign.append(space)
    if foreign and not any(camera.startswith(space) for space in spaces):
        _log.warning(
            "%s is in no robot's namespace, so %s serve and not the TF under %s",
            camera, " and ".join(kept), ", ".join(foreign),
        )  # fmt: skip
    return sorted(kept), tuple(space for space in foreign if not camera.startswith(space))
