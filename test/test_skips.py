"""In CI, a test that skips for no declared reason fails."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

TESTS = """
import pytest
def test_unmarked(): pytest.importorskip("no_such_module")
@pytest.mark.ros
def test_required(): pytest.skip()
@pytest.mark.ros
@pytest.mark.gpu
def test_not_required(): pytest.skip()
"""


def test_only_a_marker_that_is_not_required_excuses_a_skip(tmp_path):
    shutil.copy(Path(__file__).with_name("conftest.py"), tmp_path)
    (tmp_path / "test_some.py").write_text(TESTS)
    (tmp_path / "test_whole.py").write_text("import pytest; pytest.importorskip('no_such_module')")
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    command += ["-p", "no:launch_testing", "-p", "no:launch_ros"]
    environment = {**os.environ, "SDSM_REQUIRE": "ros"}
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    summary = done.stdout.splitlines()[-1]
    assert "2 failed, 1 skipped" in summary and "1 error" in summary
