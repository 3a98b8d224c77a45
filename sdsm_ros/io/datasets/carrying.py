"""--carry: what a bag of outputs needs from its input in order to play alone."""

import logging
from collections.abc import Iterable

import numpy as np

from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.writer import BagWriter
from sdsm_ros.io.datasets.bag_export import export_frames
from sdsm_ros.io.datasets.dataset import Dataset, source_of
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.stamps import SECOND_NS, frame_name

_SAME_MOUNT = 1e-3

_log = logging.getLogger(__name__)


def carry_input(dataset: Dataset, indices: list[int], bag: BagWriter) -> None:
    source = source_of(dataset, 0)[0]
    if not isinstance(source, BagDataset):
        export_frames(dataset, indices, bag)
        return
    topics, recorded = source.topics, source.bag
    first, last = (source.match(source_of(dataset, indices[end])[1]) for end in (0, -1))
    # Transforms are interpolated, so they are needed on both sides of a frame.
    start, end = first.image.at_ns - SECOND_NS, last.at_ns + SECOND_NS
    start = max(start, min(int(topic.log_ns[0]) for topic in recorded.topics.values()))

    def copy(name: str, numbers: Iterable[int], earliest: int = start) -> None:
        times = recorded.topics[name].log_ns
        bag.copy(recorded, name, {n: max(int(times[n]), earliest) for n in numbers})

    for name in (*topics.tf, *filter(None, [topics.odometry])):
        copy(name, recorded.topics[name].between(start, end))
    copy(topics.image, recorded.topics[topics.image].between(first.image.at_ns, last.at_ns))
    placed = set[str]()
    for name, number in recorded.order(topics.tf_static):
        frames = {frame_name(link.child_frame_id) for link in recorded.links(name, [number])}
        if placed.isdisjoint(frames):  # a first static transform holds from the start
            bag.copy(recorded, name, {number: start})
        elif recorded.topics[name].log_ns[number] <= end:
            copy(name, [number])
        placed |= frames
    _add_stated_mount(source, start, bag)
    if topics.info:
        infos = recorded.topics[topics.info]
        inside = infos.between(start, end)
        if len(inside) < len(indices):  # it was latched, and may be from long before or after
            bag.latched.add(topics.info)
            if (before := len(infos.between(0, start - 1))) or not inside:
                bag.copy(recorded, topics.info, {max(before - 1, 0): start})
        copy(topics.info, inside)


def _add_stated_mount(source: BagDataset, log_ns: int, bag: BagWriter) -> None:
    """Add a mount that an option gave and the bag's TF lacks, so the outputs can be shown."""
    tree, placement, camera = source.transforms, source.placement(0), source.optical_frame
    assert tree is not None
    known = []  # frames, each with the camera's pose in it
    if placement.camera_from_lidar is not None:
        known.append((source.lidar_frame, rigid.inverse(placement.camera_from_lidar)))
    if poses := placement.where.source:
        known.append((poses.body, poses.body_from_camera))
    # Prefer a frame that TF knows, as that links the camera to the rest of the tree.
    for frame, pose in sorted(known, key=lambda each: each[0] not in tree.frames)[:1]:
        if not tree.are_linked(frame, camera):
            root = tree.ancestry(camera)[-1]
            link = {(frame, root): pose @ tree.lookup(camera, root)}
            topic = next(iter(source.topics.tf_static), "/tf_static")
            bag.write(topic, log_ns, messages.transforms(log_ns, link))
        elif not np.allclose(tree.lookup(frame, camera, source.stamp_of(0)), pose, 0, _SAME_MOUNT):
            _log.warning(
                "the carried TF is the recorded one, which differs from the extrinsic between %s "
                "and %s; correct it before you view the outputs in another frame", frame, camera,
            )  # fmt: skip
