"""No registry has sensor_msgs_py. The live tests run without it."""

import os
from importlib.util import find_spec
from pathlib import Path


def stand_in_where_missing(patch):
    """For this process and those that it starts. `patch` is a pytest.MonkeyPatch."""
    if find_spec("sensor_msgs_py") is None:
        folder = str(Path(__file__).with_name("sensor_msgs_py"))
        patch.syspath_prepend(folder)
        patch.setenv("PYTHONPATH", folder, prepend=os.pathsep)
