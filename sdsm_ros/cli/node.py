"""sdsm_node: the ROS 2 node."""

import gc
import logging
import sys
import time
from contextlib import ExitStack, suppress
from importlib.util import find_spec

from sdsm_ros.cli.command import messages, run
from sdsm_ros.errors import BackendError, SdsmError
from sdsm_ros.ros import CONFIGURATION_ERROR, require_ros
from sdsm_ros.ros.node.heap import keep_freed_memory
from sdsm_ros.ros.node.stopping import end_with_parent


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
    end_with_parent()
    keep_freed_memory()  # before an import starts threads, whose arenas would stay
    gc.disable()  # start-up's objects are frozen below, as a collection over them stalls a frame
    logging.getLogger("sdsm_ros").setLevel(logging.WARNING)  # the node logs its back end itself
    with ExitStack() as stack:
        try:
            require_ros()
            from sdsm_ros.ros.node.depth_node import DepthNode
            from sdsm_ros.ros.node.runtime import ros_session, spinning

            stack.enter_context(ros_session(arguments))
            check = stack.enter_context(spinning(DepthNode()))
        except SdsmError as error:
            if isinstance(error, BackendError) and find_spec("cupy"):
                raise  # a GPU that is not ready may be so at the next start
            messages.print(f"error: {error}")
            sys.exit(CONFIGURATION_ERROR)
        gc.freeze()
        gc.enable()
        while True:
            check()
            gc.collect()  # a refusal's traceback holds its frame, which is large, in a cycle
            time.sleep(0.2)


if __name__ == "__main__":
    main()
