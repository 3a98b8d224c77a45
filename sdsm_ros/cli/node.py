"""sdsm_node: the ROS 2 node."""

import gc
import logging
import sys
import time
from contextlib import suppress

from sdsm_ros.cli.command import run
from sdsm_ros.node import require_ros
from sdsm_ros.node.stopping import StopRequest


def main() -> None:
    # Everything from --ros-args on is for rclpy.
    split = sys.argv.index("--ros-args") if "--ros-args" in sys.argv else len(sys.argv)
    ros_arguments, sys.argv = sys.argv[split:], sys.argv[:split]

    def node() -> None:
        """Pair camera images with LiDAR sweeps, and publish dense depth on dense/depth.

        It takes the usual ROS arguments, for example:

        sdsm_node --ros-args -p input:=points -r image:=/camera/image_rect -r points:=/lidar/points
        """
        with suppress(KeyboardInterrupt):
            _serve(["sdsm_node", *ros_arguments])

    run(node)


def _serve(arguments: list[str]) -> None:
    stop = StopRequest()
    require_ros()
    gc.disable()  # what start-up makes stays for good; a pass over it would stall a frame
    logging.getLogger("sdsm_ros").setLevel(logging.WARNING)  # the node logs its back end itself
    from sdsm_ros.node.depth_node import DepthNode
    from sdsm_ros.node.runtime import keep_freed_memory, ros_session, spinning

    keep_freed_memory()
    with ros_session(arguments), spinning(DepthNode()) as check:
        gc.freeze()
        gc.enable()
        while True:
            stop.check()
            check()
            time.sleep(0.2)


if __name__ == "__main__":
    main()
