import importlib
import json
import logging
import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

# Keep DDS on loopback, in a domain of this run's own, and check fields as Humble does.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
os.environ["ROS_LOCALHOST_ONLY"] = "1"
_DOMAIN = int(os.environ.setdefault("SDSM_DOMAIN_ID", str(20 + os.getpid() % 40 * 2)))
os.environ["ROS_DOMAIN_ID"] = str(_DOMAIN + int(os.environ.get("PYTEST_XDIST_WORKER", "gw0")[2:]))
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# With any of these in SDSM_REQUIRE, as in CI, a test may skip only for a marker that is left out.
NEEDS = {"ros", "emulated", "nvrtc", "data", "gpu", "may_skip"}
REQUIRED = set(filter(None, os.environ.get("SDSM_REQUIRE", "").split(",")))


@pytest.fixture(scope="session")
def data():
    """The folder of real frames. A test that uses it gets the `data` marker."""
    if not os.environ.get("SDSM_DATA"):
        pytest.skip("SDSM_DATA is not set")
    return Path(os.environ["SDSM_DATA"]).resolve()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "data" in item.fixturenames:
            item.add_marker("data")


def _fail_if_unexpected(report, markers):
    if report.skipped and REQUIRED and not markers & (NEEDS - REQUIRED):
        report.outcome = "failed"
        report.longrepr = f"skipped, which SDSM_REQUIRE does not allow: {report.longrepr}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    _fail_if_unexpected((yield).get_result(), {marker.name for marker in item.iter_markers()})


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    report = (yield).get_result()
    _fail_if_unexpected(report, {"ros"} if "rclpy" in str(report.longrepr) else set())


@pytest.fixture
def sdsm(monkeypatch, capsys, tmp_path):
    """Runs a command in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(logging.getLogger("sdsm_ros"), "handlers", [])
    monkeypatch.setattr(sys, "unraisablehook", sys.unraisablehook)

    def run(name, *arguments, status=0):
        if name in ("eval", "train"):  # for speed; a later flag wins
            arguments = "--no-check-calibration", *arguments
        monkeypatch.setattr(sys, "argv", [f"sdsm_{name}", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            importlib.import_module(f"sdsm_ros.cli.{name}").main()
        out, err = capsys.readouterr()
        assert (ended.value.code or 0) == status, err
        return SimpleNamespace(out=out, err=err, json=json.loads(out) if out[:1] == "{" else None)

    return run
