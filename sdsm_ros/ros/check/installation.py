"""Checks of an installation. Each library is tried in a process of its own, as some crash."""

import os
import platform
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from importlib import metadata

from sdsm_ros import __version__
from sdsm_ros.backends import cupy_advice
from sdsm_ros.ros.node.dds import config_path

OK, WARN, FAIL = "ok", "warn", "FAIL"
Finding = tuple[str, str, str]  # level, subject, text

_RCLPY_TRIAL = (
    "import rclpy, diagnostic_msgs.msg; from sensor_msgs.msg import CameraInfo;"
    "from rclpy.serialization import serialize_message as write; write(CameraInfo())"
)
_OFFLINE_TRIAL = "import rosbags.rosbag2, matplotlib.figure, scipy.spatial, h5py, onnx"
# What to run, how bad a failure is, and what it costs.
_LIBRARIES = {
    "numba": ("import numba; print(numba.__version__)", FAIL, "nothing runs"),
    "opencv": ("import cv2, PIL.Image; print(cv2.__version__)", FAIL, "no image can be read"),
    "offline": (_OFFLINE_TRIAL, WARN, "the node works, but bags, reports or exports may not"),
    "rclpy": (_RCLPY_TRIAL, WARN, "only the offline commands work"),
    "tf2_msgs": ("import tf2_msgs.msg", WARN, "clouds need the extrinsic parameter"),
    "sensor_msgs_py": ("import sensor_msgs_py.point_cloud2", WARN, "dense/points is off"),
}
_FROM_PIP = ("numba", "opencv", "offline")
_REPORT = "please report this, with the output of sdsm_check"


def findings(require_cuda: bool = False) -> Iterator[Finding]:
    """The result of each check. One that is not OK ends with a remedy."""
    distribution = os.environ.get("ROS_DISTRO")
    system = f"Python {platform.python_version()} on {platform.machine()}"
    yield OK, "sdsm_ros", f"{__version__}, {system}, ROS_DISTRO {distribution or 'not set'}"
    installed = {(item.name or "").lower(): item.version for item in metadata.distributions()}
    cupy = {
        name.replace("_", "-"): version
        for name, version in installed.items()
        if re.fullmatch(r"cupy([-_]cuda\w+)?", name) and cupy_advice.driver_cuda()
    }
    # The ROS wheels are built for NumPy 2; a distribution's own modules are not.
    native = distribution if "ros-rclpy" not in installed else None
    yield check_versions(metadata.version("numpy"), cupy, native)
    can_run = True
    for name, (code, level, cost) in _LIBRARIES.items():
        works, text = _try(code)
        can_run &= works or level != FAIL
        if works:
            yield OK, name, text or "works"
        else:
            yield _problem(level, name, f"{text}: {cost}", library_remedy(name, text, native))
    if can_run:
        yield _check_cache()
        yield _check_cpu()
        yield check_cuda(cupy, require_cuda)


def check_versions(numpy: str, cupy: dict[str, str], ros_distribution: str | None) -> Finding:
    def release(version: str) -> tuple[int, ...]:
        return tuple(int(part) for part in re.findall(r"\d+", version)[:2])

    subject = "numpy and cupy" if cupy else "numpy"
    seen = ", ".join(f"{name} {v}" for name, v in {"numpy": numpy, **cupy}.items())
    needs_numpy_1 = ros_distribution in ("humble", "jazzy")
    if release(numpy) < (1, 22):
        problem = "NumPy must be 1.22 or newer"
    elif release(numpy) >= (2,) and needs_numpy_1:
        problem = f"NumPy 2 breaks the compiled modules of ROS 2 {ros_distribution}"
    elif len(cupy) > 1:
        problem = "two CuPy packages overwrite each other"
    elif release(numpy) < (2,) and any(release(version) >= (14,) for version in cupy.values()):
        problem = "CuPy 14 needs NumPy 2"
    else:
        return OK, subject, seen
    steps = [_install_pins()] if problem.startswith("NumPy") else []
    if cupy:
        steps.append(_replace_cupy(cupy, numpy_1=bool(steps) or release(numpy) < (2,)))
    return _problem(FAIL, subject, f"{seen}: {problem}", " && ".join(steps))


def library_remedy(name: str, error: str, ros_distribution: str | None) -> str:
    if "coverage" in error:
        return 'pip install "coverage>=7.6.1", as Numba cannot be imported beside an older one'
    if name in _FROM_PIP:
        return _install_pins() if ros_distribution else "in sdsm_ros's folder, pip install ."
    if not ros_distribution:
        wheels = ", or in sdsm_ros's folder, pip install '.[ros]'" if name == "rclpy" else ""
        return f"source a ROS 2 distribution's setup.bash{wheels}"
    if "No module named" in error:
        return f"sudo apt install ros-{ros_distribution}-{name.replace('_', '-')}"
    return f"{_install_pins()}, for the NumPy that ROS was built with"


def check_cuda(cupy: dict[str, str], required: bool) -> Finding:
    from sdsm_ros.ros.check.kernel_trial import try_cuda

    subject = "cuda kernels"
    agrees, text = try_cuda()
    if agrees:
        return OK, subject, text
    if agrees is False:
        return _problem(FAIL, subject, text, f"use backend:=cpu, and {_REPORT}")
    level, fitting = FAIL if required or cupy else WARN, cupy_advice.fitting_cupy()
    if cupy_advice.driver_cuda() is None:
        text = f"{cupy_advice.NO_DRIVER}, so only the CPU is used"
        remedy = "if it has a GPU, install the driver; start a container with --runtime nvidia"
    elif fitting is None:
        remedy = "install a newer NVIDIA driver, or JetPack 6 or 7"
    elif fitting not in cupy:
        text = text if cupy else "CuPy is not installed, so only the CPU is used"
        remedy = _replace_cupy(cupy)
    elif not any(cupy_advice.toolkit_cudas()):
        remedy = "install the CUDA toolkit; on a Jetson, sudo apt install nvidia-jetpack"
    else:
        remedy = (
            "check that this user may use the GPU (nvidia-smi; on a Jetson, the group video), "
            "that CUDA_VISIBLE_DEVICES does not hide it, and that CUDA_PATH names the toolkit"
        )
    return _problem(level, subject, text, remedy)


def _check_cache() -> Finding:
    from sdsm_ros.backends.kernel_cache import cache_folder

    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder) as file:
            file.write(bytes(1 << 20))
    except OSError as error:
        text = f"{folder}: {error.strerror}, so each start compiles the kernels"
        return _problem(WARN, "kernel cache", text, "make room there, or set NUMBA_CACHE_DIR")
    return OK, "kernel cache", str(folder)


def _check_cpu() -> Finding:
    try:
        from sdsm_ros.ros.check.kernel_trial import try_cpu

        passed, text = try_cpu()
    except Exception as error:  # another Numba may fail in any way
        passed, text = False, f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    if passed:
        return OK, "cpu kernels", text
    return _problem(FAIL, "cpu kernels", text, f"{_install_pins()}; if it fails again, {_REPORT}")


def _problem(level: str, subject: str, text: str, remedy: str) -> Finding:
    return level, subject, f"{text}\nRemedy: {remedy}"


def _install_pins() -> str:
    return f"pip install -r {config_path('requirements.txt')}"


def _replace_cupy(cupy: dict[str, str], numpy_1: bool | None = None) -> str:
    removal = f"pip uninstall -y {' '.join(cupy)}" if cupy else None
    return " && ".join(filter(None, (removal, cupy_advice.install_line(numpy_1))))


def _try(code: str) -> tuple[bool, str]:
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if done.returncode == 0:
        return True, done.stdout.strip()
    return False, (done.stderr.strip().splitlines() or [f"exit status {done.returncode}"])[-1]
