"""scripts/gpu_check.py, as far as it goes without a GPU."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[2] / "scripts"


@pytest.fixture(scope="module")
def script():
    spec = importlib.util.spec_from_file_location("gpu_check", SCRIPTS / "gpu_check.py")
    module = sys.modules["gpu_check"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def python(code):
    return [sys.executable, "-c", code]


@pytest.mark.emulated
def test_what_the_sanitizer_watches_launches_every_kernel():
    command = [sys.executable, SCRIPTS / "gpu_probes.py", "--emulated", "kernels"]
    done = subprocess.run(command, capture_output=True, encoding="utf-8")
    assert done.returncode == 0 and "kernels ran" in done.stdout, done.stderr


def test_failures_hangs_and_skips_are_all_in_the_report(script, tmp_path):
    steps = [
        script.Step("first", python("print('a Jetson')"), 60),
        script.Step("absent", [], 60, "it is not installed"),
        script.Step("broken", python("raise SystemExit('bad kernel')"), 60),
        script.Step("hung", python("import time; time.sleep(60)"), 0.2),
        script.Step("last", python("pass"), 60),
    ]
    assert not script.check(steps, tmp_path / "report", rehearse=False)
    report = (tmp_path / "report").read_text()
    verdicts = [line.partition(" s  ")[2].split()[0] for line in report.splitlines()[2:7]]
    assert verdicts == ["passed", "skipped,", "FAILED", "FAILED:", "passed"]
    assert report.startswith("GPU check: FAILED") and "\na Jetson" in report
    assert "\nbad kernel" in report


def test_a_step_with_no_time_left_fails_and_a_rehearsal_says_that_it_is_one(script, tmp_path):
    steps = [script.Step("only", python("pass"), 60)]
    assert not script.check(steps, tmp_path / "report", rehearse=False, budget_s=0)
    assert script.check(steps, tmp_path / "report", rehearse=True)
    assert "nothing here ran on a GPU" in (tmp_path / "report").read_text().splitlines()[0]
