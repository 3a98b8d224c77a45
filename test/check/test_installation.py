import os
import re
import subprocess
import sys

import pytest
from support.targets import cupy_replaced, emulated_cupy

from sdsm_ros import Completer, load_model
from sdsm_ros.backends import cupy_advice
from sdsm_ros.backends.cuda import device
from sdsm_ros.ros.check.installation import (
    FAIL,
    OK,
    WARN,
    check_cuda,
    check_versions,
    findings,
    library_remedy,
)
from sdsm_ros.ros.check.kernel_trial import try_cuda


@pytest.mark.parametrize(
    ("numpy", "cupy", "ros", "level", "words"),
    [
        ("1.26.4", {"cupy-cuda12x": "13.6.0"}, "humble", OK, "cupy-cuda12x 13.6.0"),
        ("2.2.0", {"cupy-cuda12x": "14.0.0"}, None, OK, "numpy 2.2.0"),
        ("2.2.0", {"cupy-cuda12x": "14.0.0"}, "humble", FAIL, "NumPy 2 breaks"),
        ("1.26.4", {"cupy-cuda12x": "14.0.0"}, "jazzy", FAIL, "CuPy 14 needs NumPy 2"),
        ("1.21.5", {}, "humble", FAIL, "1.22 or newer"),
        ("1.26.4", {"cupy": "13.6.0", "cupy-cuda12x": "13.6.0"}, None, FAIL, "two CuPy"),
    ],
)
def test_version_conflicts(numpy, cupy, ros, level, words):
    finding = check_versions(numpy, cupy, ros)
    assert finding[0] == level
    assert words in finding[2]
    assert ("Remedy: pip " in finding[2]) == (level == FAIL)


@pytest.fixture
def machine(monkeypatch):
    """Pose as a machine with a driver for that version of CUDA, and those toolkits."""

    def pose(driver, *toolkits):
        monkeypatch.setattr(cupy_advice, "driver_cuda", lambda: driver)
        monkeypatch.setattr(cupy_advice, "toolkit_cudas", lambda: iter(toolkits))

    return pose


@pytest.mark.parametrize(
    ("cudas", "package"),
    [
        ((12, 12), "cupy-cuda12x"),
        ((13, 13), "cupy-cuda13x"),
        ((13, 12), "cupy-cuda12x"),
        ((12, 13), "cupy-cuda12x"),
        ((13,), "cupy-cuda13x"),
        ((14,), "cupy-cuda13x"),
        ((10, 12), None),
        ((None, 13), None),
    ],
)
def test_every_hint_names_the_cupy_that_fits(machine, cudas, package):
    machine(*cudas)
    with cupy_replaced(None):
        hints = [Completer(load_model("kitti")).backend_reason, check_cuda({}, True)[2]]
    for hint in hints:
        assert re.findall(r"cupy-cuda\w+", hint) == ([package] if package else [])
        assert package or "cupy" not in hint.lower()


def test_the_wrong_cupy_is_replaced_and_numpy_1_is_kept(machine):
    machine(13, 13)
    with cupy_replaced(None):
        assert "pip uninstall -y cupy-cuda12x &&" in check_cuda({"cupy-cuda12x": "13.6"}, False)[2]
    remedy = check_versions("1.26.4", {"cupy-cuda13x": "14.0.0"}, "jazzy")[2]
    assert remedy.endswith('pip install "cupy-cuda13x==13.6.0" "numpy>=1.22,<2"')


def test_the_toolkit_is_found_by_its_compiler(tmp_path, monkeypatch):
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libnvrtc.so.12.6.68").touch()
    monkeypatch.setenv("CUDA_PATH", str(tmp_path))
    assert next(cupy_advice.toolkit_cudas()) == 12


def test_a_missing_gpu_fails_when_it_is_required_and_each_problem_has_a_remedy(machine):
    machine(None)
    with cupy_replaced(None):
        found = list(findings(require_cuda=True))
        assert check_cuda({}, required=False)[0] == WARN
    levels = {subject: level for level, subject, _ in found}
    assert (levels["cpu kernels"], levels["numba"], levels["cuda kernels"]) == (OK, OK, FAIL)
    assert all(("Remedy: " in text) == (level != OK) for level, _, text in found)
    assert "cupy" not in str(found).lower()


def test_the_command_survives_a_numba_that_cannot_be_imported(tmp_path):
    error = "AttributeError(\"module 'coverage' has no attribute 'types'\")"
    (tmp_path / "numba.py").write_text(f"raise {error}")
    path = os.pathsep.join([str(tmp_path), *sys.path])
    done = subprocess.run(
        [sys.executable, "-c", "from sdsm_ros.cli.check import main; main()"],
        env={**os.environ, "PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert (done.returncode, done.stderr) == (1, "")
    assert 'Remedy: pip install "coverage>=7.6.1"' in done.stdout


@pytest.mark.parametrize(
    ("name", "error", "distribution", "words"),
    [
        ("tf2_msgs", "No module named 'tf2_msgs'", "humble", "apt install ros-humble-tf2-msgs"),
        ("rclpy", "No module named 'rclpy'", None, "setup.bash"),
        ("rclpy", "_ARRAY_API not found", "jazzy", "config/requirements.txt"),
        ("opencv", "No module named 'cv2'", "jazzy", "config/requirements.txt"),
    ],
)
def test_a_library_has_the_remedy_that_fits(name, error, distribution, words):
    assert words in library_remedy(name, error, distribution)


@pytest.mark.emulated
def test_the_trial_passes_sound_kernels_and_fails_wrong_ones(monkeypatch):
    with emulated_cupy():
        assert try_cuda()[0] is True
        wrong = device.kernel_source().replace("weighted / total", "1.001f * weighted / total")
        monkeypatch.setattr(device, "kernel_source", lambda: wrong)
        assert try_cuda()[0] is False
