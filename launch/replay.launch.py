"""Play a bag through the sdsm node with `ros2 bag play`, and end with a summary."""

import json
import os
import runpy
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    OpaqueFunction,
    RegisterEventHandler,
    SetEnvironmentVariable,
    Shutdown,
)
from launch.event_handlers import OnProcessIO
from launch.events import matches_action
from launch.events.process import SignalProcess
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue
from launch_ros.substitutions import ExecutableInPackage

from launch import LaunchDescription

HERE = Path(__file__).resolve()
check_names = runpy.run_path(str(HERE.with_name("sdsm_arguments.py")))["check_names"]

READY = b"the scorer is ready"
ARGUMENTS = {
    "bag": (None, "The rosbag2 to play"),
    "model": ("", "A shipped model's name or a file. Empty: the default model"),
    "backend": ("auto", "auto, cuda or cpu"),
    "rate": ("1.0", "Times the recorded speed"),
    "namespace": ("sdsm_replay", "Of the node's outputs and diagnostics"),
    "options": ("", "More options of sdsm_replay, such as '--image-topic /front/image'"),
}


def generate_launch_description():
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=meaning)
        for name, (default, meaning) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_processes)])


def _processes(context):
    is_included = HERE.name not in map(os.path.basename, sys.argv)
    for complaint in check_names(context.argv, list(ARGUMENTS), is_included):
        get_logger("sdsm").warning(complaint)
    given = context.launch_configurations
    bag, namespace = os.path.expanduser(given["bag"]), "/" + given["namespace"].strip("/")
    command = [ExecutableInPackage("sdsm_replay", "sdsm_ros").perform(context), bag]
    command += ["--model", given["model"]] if given["model"] else []
    command += ["--backend", given["backend"]]
    command += ["--namespace", namespace, *shlex.split(given["options"]), "--launch-role"]
    planning = subprocess.run([*command, "plan"], stdout=subprocess.PIPE, check=False)
    if planning.returncode:
        raise RuntimeError(f"{bag} cannot be replayed, for the reason above")
    plan = json.loads(planning.stdout)

    scorer = ExecuteProcess(
        cmd=[*command, "score"], name="scorer", output="screen", on_exit=Shutdown()
    )
    finish = EmitEvent(
        event=SignalProcess(signal_number=signal.SIGINT, process_matcher=matches_action(scorer))
    )
    # The delay is for discovery, which can take 3 s.
    play = ["ros2", "bag", "play", bag, "--clock", "--rate", given["rate"], "--delay", "4"]
    play += ["--disable-keyboard-controls", "--topics", *plan["topics"]]
    player = ExecuteProcess(cmd=play, name="player", output="screen", on_exit=finish)
    start_when_ready = OnProcessIO(
        target_action=scorer, on_stderr=lambda event: player if READY in event.text else None
    )
    environment = [SetEnvironmentVariable(*item) for item in plan["environment"].items()]
    return [*environment, RegisterEventHandler(start_when_ready), _node(plan, namespace), scorer]


def _node(plan, namespace):
    parameters = {**plan["parameters"], "use_sim_time": True, "diagnostics_period": 0.2}
    remappings = [
        (f"/{role}" if role.startswith("tf") else role, name)
        for name, role in plan["topics"].items()
    ]
    return Node(
        package="sdsm_ros",
        executable="sdsm_node",
        name="sdsm",
        namespace=namespace,
        parameters=[
            {name: ParameterValue(v, value_type=type(v)) for name, v in parameters.items()}
        ],
        remappings=[*remappings, ("/diagnostics", f"{namespace.rstrip('/')}/diagnostics")],
        output="screen",
        on_exit=Shutdown(),
    )
