"""Checks of an installation. Each library is tried in a process of its own, as some crash."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import metadata

from sdsm_ros import __version__
from sdsm_ros.node import BRIDGE_TRIAL

OK, WARN, FAIL = "ok", "warn", "FAIL"
Finding = tuple[str, str, str]  # level, subject, text

_PINS = 'pip install "cupy-cuda12x==13.6.0" "numpy>=1.22,<2"'
# What to run, how bad a failure is, and what it costs.
_LIBRARIES = {
    "numba": ("import numba; print(numba.__version__)", FAIL, "nothing runs"),
    "opencv": ("import cv2; print(cv2.__version__)", FAIL, "no image can be read"),
    "rclpy": (
        "import rclpy, diagnostic_msgs.msg; from sensor_msgs.msg import CameraInfo;"
        "from rclpy.serialization import serialize_message as write; write(CameraInfo())",
        WARN,
        "only the offline commands work; source your ROS 2 setup.bash",
    ),
    "tf2_msgs": ("import tf2_msgs.msg", WARN, "clouds need the extrinsic parameter"),
    "sensor_msgs_py": ("import sensor_msgs_py.point_cloud2", WARN, "dense/points is off"),
    "cv_bridge": (BRIDGE_TRIAL, WARN, "dense/preview is off"),
}


def findings(require_cuda: bool = False) -> Iterator[Finding]:
    distribution = os.environ.get("ROS_DISTRO")
    system = f"Python {platform.python_version()} on {platform.machine()}"
    yield OK, "sdsm_ros", f"{__version__}, {system}, ROS_DISTRO {distribution or 'not set'}"
    installed = {(item.name or "").lower(): item.version for item in metadata.distributions()}
    installed["numpy"] = metadata.version("numpy")  # the one that is imported, if there are two
    cupy = {name: v for name, v in installed.items() if re.fullmatch(r"cupy([-_]cuda\w+)?", name)}
    # The ROS wheels are built for NumPy 2; a distribution's own modules are not.
    native = distribution if "ros-rclpy" not in installed else None
    yield check_versions(installed["numpy"], cupy, native)
    can_run = True
    for name, (code, level, cost) in _LIBRARIES.items():
        works, text = _try(code)
        can_run &= works or level != FAIL
        yield (OK, name, text or "works") if works else (level, name, f"{text}: {cost}")
    if can_run:
        from sdsm_ros.check.kernel_trial import try_cpu, try_cuda

        passed, text = try_cpu()
        yield OK if passed else FAIL, "cpu kernels", text
        agrees, text = try_cuda()
        absent = agrees is None and not cupy and not require_cuda
        yield OK if agrees else WARN if absent else FAIL, "cuda kernels", text


def check_versions(numpy: str, cupy: dict[str, str], ros_distribution: str | None) -> Finding:
    def release(version: str) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", version)[:2])

    seen = ", ".join(f"{name} {v}" for name, v in {"numpy": numpy, **cupy}.items())
    problem = None
    if len(cupy) > 1:
        problem = "two CuPy packages overwrite each other, so uninstall both"
    elif release(numpy) < (1, 22):
        problem = "NumPy must be 1.22 or newer"
    elif release(numpy) >= (2,) and ros_distribution in ("humble", "jazzy"):
        problem = f"NumPy 2 breaks the compiled modules of ROS 2 {ros_distribution}"
    elif release(numpy) < (2,) and any(release(version) >= (14,) for version in cupy.values()):
        problem = "CuPy 14 needs NumPy 2"
    if problem:
        return FAIL, "numpy and cupy", f"{seen}: {problem}. Run: {_PINS}"
    return OK, "numpy and cupy", seen


def _try(code: str) -> tuple[bool, str]:
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if done.returncode == 0:
        return True, done.stdout.strip()
    return False, (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
