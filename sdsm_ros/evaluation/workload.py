"""A data set's frames as the messages of a camera of any size, for timing."""

from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.io.bags import messages
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.layers.thinning import FULL_BEAMS, on_kept_beams
from sdsm_ros.io.datasets.sources.kitti_calibration import nominal_mount
from sdsm_ros.products import OutputOptions, Producer, Products
from sdsm_ros.products.request import CLOUDS, DEFAULT_OPTIONS
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud, read_layout
from sdsm_ros.sensors.images import decode_color
from sdsm_ros.sensors.messages import Image, PointCloud2
from sdsm_ros.sensors.projection import Sweep

# Width, height and beams: KITTI's rig, and a 2 MP camera with a sparse LiDAR.
RIGS = ((1216, 352, FULL_BEAMS), (1920, 1200, 16))
_KITTI_FOCAL_SHARE = 721.5 / 1216  # of the width, for frames without a calibration


@dataclass(frozen=True)
class Shot:
    frame: Frame
    camera_from_lidar: Doubles
    image_message: Image
    cloud_message: PointCloud2

    def serve(
        self, produce: Producer, options: OutputOptions = DEFAULT_OPTIONS, **wanted: Any
    ) -> Products:
        """From the two messages to a message for each output."""
        frame, head = self.frame, self.image_message.header
        sweep = Sweep(read_layout(self.cloud_message), self.camera_from_lidar)
        made = produce(
            decode_color(self.image_message), sweep, frame.camera, options,
            stamp_ns=frame.stamp_ns, pose=frame.pose, **wanted,
        )  # fmt: skip
        messages.image(head, made.depth, options.encoding)
        if made.confidence is not None:
            messages.image(head, made.confidence.copy(), "32FC1")
        for name in CLOUDS:
            if (cloud := getattr(made, name)) is not None:
                messages.coloured_cloud(head, cloud.copy())
        return made


def shot_of(dataset: Dataset, index: int, width: int, height: int, beams: int) -> Shot:
    """The largest part of the image with that shape, from its bottom centre, resized.

    Sparse depth becomes a cloud, from a LiDAR that is taken to be mounted as KITTI's.
    """
    rgb, sweep = dataset.image(index), dataset.sweep(index)
    rows, cols = rgb.shape[:2]
    focal = _KITTI_FOCAL_SHARE * cols
    camera = sweep.camera or Camera.pinhole(focal, focal, cols / 2, rows / 2, cols, rows)
    cloud, mount = sweep.cloud, sweep.camera_from_lidar
    if cloud is None or mount is None:
        mount = nominal_mount()
        cloud = Cloud(rigid.move(rigid.inverse(mount), camera.points_of(sweep.sparse)))
    if beams < FULL_BEAMS:
        cloud = Cloud(cloud.points[on_kept_beams(cloud.points, beams)])

    zoom = max(width / cols, height / rows)
    tall, wide = max(round(height / zoom), 1), max(round(width / zoom), 1)
    top, left = rows - tall, (cols - wide) // 2
    camera = replace(camera, cx=camera.cx - left, cy=camera.cy - top, width=wide, height=tall)
    camera = camera.resized(height, width)
    rgb = np.asarray(cv2.resize(rgb[top:, left : left + wide], (width, height)), np.uint8)
    sparse = camera.render(cloud.points, mount)
    frame = Frame(dataset.name_of(index), rgb, sparse, None, camera, sweep.stamp_ns, sweep.pose)
    head = messages.header(0, camera.frame_id)
    return Shot(frame, mount, messages.image(head, rgb, "rgb8"), messages.cloud(head, cloud))
