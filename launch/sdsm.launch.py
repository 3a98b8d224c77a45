"""Start one sdsm node, or one for each of several cameras."""

import atexit
import os
import runpy
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler
from launch.event_handlers import OnProcessIO
from launch.logging import get_logger
from launch.substitutions import SubstitutionFailure
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchContext, LaunchDescription

HERE = Path(__file__).resolve()
CONFIG = HERE.parent.parent / "config"
arguments = SimpleNamespace(**runpy.run_path(str(HERE.with_name("sdsm_arguments.py"))))

OWN = {
    "namespace": ("", "The namespace"),
    "cameras": (
        "",
        "Comma-separated names. Each gets a node in a namespace of that name, and replaces "
        "{camera} in the topics and the parameters",
    ),
    "params_file": (str(CONFIG / "sdsm.yaml"), "Parameters"),
    "respawn": ("true", "Restart a node 2 s after a fault"),
    "rviz": ("false", "Open RViz"),
}


def generate_launch_description():
    sdsm_check = ExecutableInPackage("sdsm_check", "sdsm_ros").perform(LaunchContext())
    facts = arguments.ask_package(sdsm_check)
    facts["parameters"]["use_sim_time"] = {"meaning": "Follow /clock", "default": False}
    declared = {
        **{name: (name, f"Topic: {meaning}") for name, meaning in arguments.TOPICS.items()},
        **{
            name: ("", f"{about['meaning']}. Empty: as in params_file, or {about['default']!r}")
            for name, about in facts["parameters"].items()
        },
        **OWN,
    }
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in declared.items()
    ]
    start = OpaqueFunction(function=_actions, args=[facts, list(declared)])
    return LaunchDescription([*declarations, start])


def _actions(context, facts, names):
    # All that can fail comes before the first process, so that a failure leaves no orphan.
    is_included = HERE.name not in map(os.path.basename, sys.argv)
    for complaint in arguments.check_names(context.argv, names, is_included):
        get_logger("sdsm").warning(complaint)
    given = context.launch_configurations
    params_file = os.path.expanduser(given["params_file"])
    if not os.path.isfile(params_file):  # launch_ros would go on without it
        raise FileNotFoundError(f"params_file {params_file} does not exist")
    cameras = [name.strip(" /") for name in given["cameras"].split(",") if name.strip(" /")] or [""]
    actions = [action for camera in cameras for action in _node(given, facts, params_file, camera)]
    if _switch(given, "rviz"):
        actions.append(_rviz(context, cameras[0]))
    return actions


def _switch(given, name):
    return arguments.parameter_value(name, given[name] or "false", False)


def _namespace(given, camera):
    return f"{given['namespace']}/{camera}".rstrip("/") if given["namespace"] else camera


def _node(given, facts, params_file, camera):
    def argument(name):
        return given[name].replace("{camera}", camera)

    def notice_start(event):
        nonlocal has_been_up
        has_been_up |= arguments.NODE_IS_UP in event.text

    def stop_if_misconfigured(event, context):
        if arguments.was_misconfigured(event.returncode, has_been_up) and not context.is_shutdown:
            raise RuntimeError(f"{camera or 'sdsm'} did not start, for the reason above")

    has_been_up = False
    values = {
        name: arguments.parameter_value(name, argument(name), about["default"])
        for name, about in facts["parameters"].items()
        if given[name]
    }
    topics = arguments.topics_of({name: argument(name) for name in arguments.TOPICS}, values)
    typed = {name: ParameterValue(value, value_type=type(value)) for name, value in values.items()}
    node = Node(
        package="sdsm_ros",
        executable="sdsm_node",
        name="sdsm",
        namespace=_namespace(given, camera) or None,
        parameters=[_copy_with(params_file, values), typed] if values else [params_file],
        remappings=[(name, topic) for name, topic in topics.items() if topic != name],
        additional_env=facts["environment"],
        respawn=_switch(given, "respawn"),
        respawn_delay=2.0,
        on_exit=stop_if_misconfigured,
        output="screen",
    )
    watch = OnProcessIO(target_action=node, on_stdout=notice_start, on_stderr=notice_start)
    return RegisterEventHandler(watch), node


def _copy_with(params_file, values):
    text = arguments.with_values(Path(params_file).read_text(encoding="utf-8"), values)
    handle, copy = tempfile.mkstemp(".yaml", "sdsm_params_")
    atexit.register(Path(copy).unlink, missing_ok=True)
    with open(handle, "w", encoding="utf-8") as file:
        file.write(text)
    return copy


def _rviz(context, camera):
    given = context.launch_configurations
    try:
        ExecutableInPackage("rviz2", "rviz2").perform(context)
    except (LookupError, SubstitutionFailure) as error:
        package = f"ros-{os.getenv('ROS_DISTRO', '$ROS_DISTRO')}-rviz2"
        raise RuntimeError(f"rviz:=true needs RViz: sudo apt install {package}") from error
    return Node(
        package="rviz2",
        executable="rviz2",
        namespace=_namespace(given, camera),
        arguments=["-d", str(CONFIG / "sdsm.rviz")],
        parameters=[{"use_sim_time": _switch(given, "use_sim_time")}],
    )
