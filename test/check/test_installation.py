import pytest
from support.targets import cupy_replaced, emulated_cupy

from sdsm_ros.backends.cuda import device
from sdsm_ros.check.installation import FAIL, OK, WARN, check_versions, findings
from sdsm_ros.check.kernel_trial import try_cuda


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


def test_a_missing_gpu_fails_when_it_is_required():
    with cupy_replaced(None):
        levels = {subject: level for level, subject, _ in findings(require_cuda=True)}
    assert (levels["cpu kernels"], levels["numba"], levels["cuda kernels"]) == (OK, OK, FAIL)
    assert levels["cv_bridge"] in (OK, WARN)


@pytest.mark.emulated
def test_the_trial_passes_sound_kernels_and_fails_wrong_ones(monkeypatch):
    with emulated_cupy():
        assert try_cuda()[0] is True
        wrong = device.kernel_source().replace("weighted / total", "1.001f * weighted / total")
        monkeypatch.setattr(device, "kernel_source", lambda: wrong)
        assert try_cuda()[0] is False
