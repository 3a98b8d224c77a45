"""The ways in which a mount is commonly misread, each with the mount that was meant."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration.pasting import TfLink
from sdsm_ros.calibration.search import REACH_DEG
from sdsm_ros.calibration.views import Sample
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.transforms import TransformTree

_HALF_TURN = rigid.rigid(np.diag([-1, -1, 1]), (0, 0, 0))
_TO_LINK = "the mount leads to the camera's link (x ahead), not to its optical frame (z ahead)"
_TOO_FAR_M = 5.0  # for a sensor on the same vehicle
_SAME_M, _SAME_DEG = 0.05, 0.5


class MountLink(NamedTuple):
    """A link of TF between the two sensors. The mount is `before` @ this link @ `after`."""

    parent: str
    child: str
    parent_from_child: Doubles
    is_inverted: bool  # the chain passes it from parent to child, on its way to the camera
    before: Doubles
    after: Doubles


@dataclass(frozen=True)
class Misreading:
    """A mistake that may have been made in stating the mount, and how to undo it."""

    cause: str
    change: Doubles  # from the optical frame as it is read, to the right one
    turns_image: bool = False
    link: TfLink | None = None  # as it should be

    @property
    def is_slight(self) -> bool:
        """Whether the search for a rotation reaches this far, and may take it for a knock."""
        return bool(np.degrees(np.linalg.norm(rigid.rotation_vector(self.change))) < REACH_DEG)

    def undone(self, read: Sample) -> Sample:
        turn, origin, velocity = self.change[:3, :3], read.origin, read.velocity
        return Sample(
            read.rgb,
            _turned(read.camera) if self.turns_image else read.camera,
            rigid.move(self.change, read.points),
            None if origin is None else self.change[:3] @ np.r_[origin, 1],
            None if velocity is None else (velocity.reshape(2, 3) @ turn.T).ravel(),
        )

    def meaning(self, read: Camera) -> str:
        if not self.turns_image:
            return self.cause
        camera = _turned(read)
        return (
            f"{self.cause}; stop the driver from turning it, or set the principal point to "
            f"({camera.cx:.2f}, {camera.cy:.2f}) and take the corrected mount"
        )


def links_between(tree: TransformTree, optical: str, lidar: str) -> list[MountLink]:
    up, down = tree.ancestry(lidar), tree.ancestry(optical)
    links = []
    for frames, others, is_inverted in ((up, down, False), (down, up, True)):
        for child, parent in pairwise(frames):
            if child not in others:
                near, far = (child, parent) if is_inverted else (parent, child)
                ends = tree.lookup(optical, near), tree.lookup(far, lidar)
                matrix = tree.lookup(parent, child)
                links.append(MountLink(parent, child, matrix, is_inverted, *ends))
    return links


def misreadings_of(mount: Doubles, links: Sequence[MountLink] = ()) -> list[Misreading]:
    """`links` are those of TF that give `mount`. Of two with one result, the first is kept."""
    back = rigid.inverse(mount)
    found = [
        Misreading("the image is turned by 180° against its calibration", _HALF_TURN, True),
        Misreading(_TO_LINK, rigid.LINK_FROM_OPTICAL.T),
    ]
    for link in links:
        for fault, meant in _other_readings(link.parent_from_child):
            whole = link.before @ (rigid.inverse(meant) if link.is_inverted else meant) @ link.after
            cause = f"the transform from {link.parent} to {link.child} {fault}"
            found.append(Misreading(cause, whole @ back, link=(link.parent, link.child, meant)))
    for fault, meant in () if links else _other_readings(mount):
        found.append(Misreading(f"the mount {fault}", meant @ back))
    distinct, seen = [], [mount]
    for each in found:
        if not any(_is_alike(each.change @ mount, other) for other in seen):
            distinct.append(each)
            seen.append(each.change @ mount)
    return distinct


def _turned(camera: Camera) -> Camera:
    """The calibration that fits once the image is turned by 180°."""
    lens = list(camera.distortion)
    if not camera.is_fisheye:
        lens[2:4] = [-tangential for tangential in lens[2:4]]
    x, y, z = camera.shift
    cx, cy = camera.width - 1 - camera.cx, camera.height - 1 - camera.cy
    return replace(camera, cx=cx, cy=cy, distortion=tuple(lens), shift=(-x, -y, z))


def _other_readings(matrix: Doubles) -> Iterator[tuple[str, Doubles]]:
    *place, x, y, z, w = rigid.to_values(matrix)
    if np.linalg.norm(place) > _TOO_FAR_M:
        for unit, metres in (("millimetres", 0.001), ("centimetres", 0.01)):
            scaled = rigid.rigid(matrix[:3, :3], np.multiply(place, metres))
            yield f"has its translation in {unit}, where metres are needed", scaled
    yield "is inverted: it gives the pose the other way round", rigid.inverse(matrix)
    yield "has its rotation inverted", rigid.rigid(matrix[:3, :3].T, place)
    w_first = rigid.from_values([*place, y, z, w, x])
    yield "has its quaternion in the order w x y z, where x y z w is needed", w_first
    yield "is inverted, and has its quaternion in the order w x y z", rigid.inverse(w_first)
    yield "has its quaternion in the order y z w x", rigid.from_values([*place, w, x, y, z])


def _is_alike(one: Doubles, other: Doubles) -> bool:
    step = rigid.inverse(one) @ other
    turn_deg = np.degrees(np.linalg.norm(rigid.rotation_vector(step)))
    return bool(turn_deg < _SAME_DEG and np.linalg.norm(step[:3, 3]) < _SAME_M)
