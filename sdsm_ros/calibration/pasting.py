"""A corrected mount, in the forms that users paste."""

import shlex

from sdsm_ros.arrays import Doubles
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.transforms import TransformTree

TfLink = tuple[str, str, Doubles]  # parent, child and parent_from_child


def as_values(matrix: Doubles) -> list[float]:
    """x y z qx qy qz qw, to a micrometre and a ten-thousandth of a degree."""
    return [round(value, 6) + 0.0 for value in rigid.to_values(matrix)]


def as_text(matrix: Doubles) -> str:
    return " ".join(f"{value:.6f}" for value in as_values(matrix))


def link_to_replace(tree: TransformTree | None, optical: str, lidar: str, mount: Doubles) -> TfLink:
    """The link that makes TF give `mount` as optical_from_lidar.

    A frame has only one parent, so the link next to the LiDAR is changed and none is added.
    """
    if tree is None or optical == lidar:
        return optical, lidar, mount
    above_lidar, above_camera = tree.ancestry(lidar), tree.ancestry(optical)
    try:
        if lidar in above_camera:
            child = above_camera[above_camera.index(lidar) - 1]
            return lidar, child, rigid.inverse(mount) @ tree.lookup(optical, child)
        if len(above_lidar) > 1:
            return above_lidar[1], lidar, tree.lookup(above_lidar[1], optical) @ mount
    except SdsmError:  # the LiDAR has a parent, but in another tree than the camera's
        if len(above_camera) == 1:
            return lidar, optical, rigid.inverse(mount)
    return optical, lidar, mount


def publisher_command(parent: str, child: str, parent_from_child: Doubles) -> str:
    names = "x", "y", "z", "qx", "qy", "qz", "qw"
    numbers = zip(names, as_text(parent_from_child).split(), strict=True)
    flags = [*numbers, ("frame-id", parent), ("child-frame-id", child)]
    words = (word for name, value in flags for word in (f"--{name}", value))
    return shlex.join(["ros2", "run", "tf2_ros", "static_transform_publisher", *words])
