"""The installed launch file under the real `ros2 launch`, which no wheel provides."""

import os
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import psutil
import pytest
import yaml

from sdsm_ros.ros.node.settings import NAMES

PREFIXES = os.environ.get("AMENT_PREFIX_PATH", "").split(":")
LAUNCH = ["ros2", "launch", "sdsm_ros", "sdsm.launch.py"]
UP = "; pairing "


def is_installed(package):
    return any(Path(prefix, "share", package).is_dir() for prefix in PREFIXES)


pytestmark = [
    pytest.mark.may_skip,
    pytest.mark.skipif(
        not shutil.which("ros2") or not is_installed("sdsm_ros"), reason="needs a sourced workspace"
    ),
]


class Launch:
    def __init__(self, process, log):
        self.process, self.log = process, log

    def wait_for(self, text, times=1):
        deadline = time.monotonic() + 300
        while self.log.read_text().count(text) < times:
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.1)

    def nodes(self):
        return psutil.Process(self.process.pid).children()


@pytest.fixture
def launch(tmp_path):
    @contextmanager
    def running(*arguments, command=LAUNCH):
        log = tmp_path / "log"
        with log.open("w") as file:
            process = subprocess.Popen(
                [*command, *arguments, "backend:=cpu"],
                stdout=file,
                stderr=file,
                env={**os.environ, "ROS_LOG_DIR": str(tmp_path), "PYTHONUNBUFFERED": "1"},
                start_new_session=True,
            )
        try:
            yield Launch(process, log)
            process.send_signal(signal.SIGINT)
            process.wait(60)
            with pytest.raises(ProcessLookupError):  # no orphan
                os.killpg(process.pid, 0)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()

    return running


def test_every_parameter_is_an_argument():
    shown = subprocess.check_output([*LAUNCH, "--show-args"], text=True)
    assert [name for name in NAMES if f"'{name}':" not in shown] == []


def test_arguments_reach_the_node_and_a_fault_restarts_it(launch):
    with launch("rectified:=false", "pose_wait:=0", "world_frame:=007") as run:
        run.wait_for(UP)
        (node,) = run.nodes()
        line = node.cmdline()
        file = [after for word, after in pairwise(line) if word == "--params-file"]
        (block,) = yaml.safe_load(Path(file[-1]).read_text()).values()
        expected = {"rectified": False, "pose_wait": 0.0, "world_frame": "007", "backend": "cpu"}
        assert block["ros__parameters"] == expected
        node.kill()
        run.wait_for(UP, times=2)


@pytest.mark.parametrize(
    ("arguments", "words", "starts"),
    [
        (["model:=lidar64"], "lidar64", 1),
        (["cameras:=kitti,lidar64", "model:={camera}"], "lidar64", 2),
        (["queue_size:=many"], "queue_size", 1),
        (["rectifed:=false"], "did you mean rectified", 0),
        (["rectified:=flase"], "true or false", 0),
        (["params_file:=/no/such.yaml"], "does not exist", 0),
        pytest.param(
            ["rviz:=true"],
            "needs RViz",
            0,
            marks=pytest.mark.skipif(is_installed("rviz2"), reason="RViz is installed"),
        ),
    ],
)
def test_a_configuration_error_stops_the_launch(launch, arguments, words, starts):
    with launch(*arguments) as run:
        assert run.process.wait(300) == 1
    log = run.log.read_text()
    assert words in log
    assert log.count("process started") == starts
    assert "Traceback" not in log


def test_an_including_file_keeps_its_own_arguments(launch, tmp_path):
    parent = tmp_path / "robot.launch.py"
    parent.write_text(
        "from ament_index_python import get_package_share_directory as share\n"
        "from launch import LaunchDescription\n"
        "from launch.actions import IncludeLaunchDescription as Include\n"
        "from launch.launch_description_sources import PythonLaunchDescriptionSource as Source\n"
        "def generate_launch_description():\n"
        "    file = share('sdsm_ros') + '/launch/sdsm.launch.py'\n"
        "    return LaunchDescription([Include(Source(file))])\n"
    )
    with launch("robot:=r2", "rectifed:=false", command=["ros2", "launch", parent]) as run:
        run.wait_for(UP)
    assert "did you mean rectified" in run.log.read_text()
