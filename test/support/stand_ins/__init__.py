"""No registry has sensor_msgs_py, or a cv_bridge for NumPy 2. The live tests run without them."""

import os
import subprocess
import sys
from pathlib import Path

from sdsm_ros.ros import BRIDGE_TRIAL

_TRIALS = {"cv_bridge": BRIDGE_TRIAL, "sensor_msgs_py": "import sensor_msgs_py.point_cloud2"}


def stand_in_where_missing(patch):
    """For this process and those that it starts. `patch` is a pytest.MonkeyPatch."""
    for name, trial in _TRIALS.items():
        if subprocess.run([sys.executable, "-c", trial], capture_output=True).returncode:
            folder = str(Path(__file__).with_name(name))
            patch.syspath_prepend(folder)
            patch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
