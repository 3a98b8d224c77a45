"""Start one sdsm node, or one for each of several cameras."""

import os
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

CONFIG = Path(__file__).resolve().parent.parent / "config"
TOPICS = {
    "image": "Image or CompressedImage",
    "sparse_depth": "Sparse depth image, for input:=depth",
    "points": "PointCloud2, for input:=points",
    "camera_info": "CameraInfo",
    "odometry": "Odometry, for motion correction and sweep memory",
}
PARAMETERS = {
    "input": "depth or points",
    "model": "A shipped model's name or a file",
    "backend": "auto, cuda or cpu",
    "extrinsic": "The LiDAR's pose in the camera's optical frame: 'x y z qx qy qz qw'",
    "world_frame": "The fixed frame in /tf that poses are taken against",
}
SWITCH = ["true", "false", "True", "False"]


def generate_launch_description():
    return LaunchDescription(
        [
            *(
                DeclareLaunchArgument(name, default_value=name, description=f"Topic: {meaning}")
                for name, meaning in TOPICS.items()
            ),
            *(
                DeclareLaunchArgument(
                    name, default_value="", description=f"{meaning}. Empty: as in params_file"
                )
                for name, meaning in PARAMETERS.items()
            ),
            DeclareLaunchArgument("namespace", default_value="", description="The namespace"),
            DeclareLaunchArgument(
                "cameras",
                default_value="",
                description="Comma-separated names. Each gets a node in a namespace of that name, "
                "and replaces {camera} in the topics and the model",
            ),
            DeclareLaunchArgument(
                "params_file", default_value=str(CONFIG / "sdsm.yaml"), description="Parameters"
            ),
            DeclareLaunchArgument(
                "use_sim_time", default_value="false", choices=SWITCH, description="Follow /clock"
            ),
            DeclareLaunchArgument(
                "respawn", default_value="true", choices=SWITCH, description="Restart after a fault"
            ),
            DeclareLaunchArgument(
                "rviz", default_value="false", choices=SWITCH, description="Open RViz"
            ),
            OpaqueFunction(function=_nodes),
        ]
    )


def _nodes(context):
    given = context.launch_configurations
    params_file = os.path.expanduser(given["params_file"])
    if not os.path.isfile(params_file):  # launch_ros would go on without it
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    cameras = [name.strip(" /") for name in given["cameras"].split(",") if name.strip(" /")] or [""]
    nodes = [_node(given, params_file, camera) for camera in cameras]
    if given["rviz"].lower() == "true":
        nodes.append(
            Node(
                package="rviz2",
                executable="rviz2",
                namespace=_namespace(given, cameras[0]),
                arguments=["-d", str(CONFIG / "sdsm.rviz")],
                parameters=[{"use_sim_time": given["use_sim_time"].lower() == "true"}],
            )
        )
    return nodes


def _namespace(given, camera):
    return f"{given['namespace']}/{camera}".rstrip("/") if given["namespace"] else camera


def _node(given, params_file, camera):
    def argument(name):
        return given[name].replace("{camera}", camera)

    parameters = {
        name: ParameterValue(argument(name), value_type=str) for name in PARAMETERS if given[name]
    }
    return Node(
        package="sdsm_ros",
        executable="sdsm_node",
        name="sdsm",
        namespace=_namespace(given, camera) or None,
        parameters=[
            params_file,
            {**parameters, "use_sim_time": given["use_sim_time"].lower() == "true"},
        ],
        remappings=[(name, argument(name)) for name in TOPICS if given[name] != name],
        additional_env=_dds_profile(),
        respawn=given["respawn"].lower() == "true",
        respawn_delay=2.0,
        output="screen",
    )


def _dds_profile():
    # As in sdsm_ros.node.dds, which the Python that runs `ros2 launch` may be unable to import.
    confined = os.getenv("ROS_DISTRO") == "humble" and os.getenv("ROS_LOCALHOST_ONLY") == "1"
    if confined or os.getenv("FASTRTPS_DEFAULT_PROFILES_FILE"):
        return {}
    return {"FASTRTPS_DEFAULT_PROFILES_FILE": str(CONFIG / "fastdds.xml")}
