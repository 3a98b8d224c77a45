"""The shipped Fast DDS profile, for processes that this package starts."""

import os
import sys
from pathlib import Path

_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"


def dds_profile() -> dict[str, str]:
    """The environment that selects it. Empty if the user has a profile of their own."""
    # On Humble, the profile's UDP transport would undo ROS_LOCALHOST_ONLY.
    confined = os.getenv("ROS_DISTRO") == "humble" and os.getenv("ROS_LOCALHOST_ONLY") == "1"
    if confined or os.getenv(_VARIABLE):
        return {}
    package = Path(__file__).absolute().parents[1]
    installs = (prefix / "share/sdsm_ros" for prefix in (*package.parents, Path(sys.prefix)))
    profiles = (folder / "config/fastdds.xml" for folder in (package.parent, *installs))
    return next(({_VARIABLE: str(profile)} for profile in profiles if profile.is_file()), {})
