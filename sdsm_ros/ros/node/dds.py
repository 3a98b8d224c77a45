"""Settings of the middleware that let camera-sized messages through."""

import os
import sys
from pathlib import Path

# Fast DDS 2 (up to Jazzy) reads the first, and Fast DDS 3 (from Kilted) the second.
_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")


def dds_profile() -> dict[str, str]:
    """The environment that selects the shipped Fast DDS profile. Empty if the user has one."""
    # On Humble, the profile's UDP transport would undo ROS_LOCALHOST_ONLY.
    confined = os.getenv("ROS_DISTRO") == "humble" and os.getenv("ROS_LOCALHOST_ONLY") == "1"
    profile = _shipped("fastdds.xml")
    if confined or profile is None or any(map(os.getenv, _VARIABLES)):
        return {}
    return dict.fromkeys(_variables_read(), str(profile))


def advice_on_lost_messages(rmw: str, reliable: bool = False) -> str:
    """What to do when large messages go missing under that RMW. Empty if it is not to blame."""
    if "zenoh" in rmw:
        return (
            "Zenoh drops large messages on a busy link unless their publisher is reliable and "
            "keep_all: make it so, or enable transport/shared_memory in both sessions"
        )
    if reliable:
        return ""
    if "fastrtps" in rmw or "fastdds" in rmw:
        remedy = (
            "Fast DDS's default settings lose large messages: start the publisher with "
            f"{' and '.join(_variables_read())} set to {config_path('fastdds.xml')}"
        )
    elif "cyclone" in rmw:
        remedy = (
            "Cyclone DDS loses large messages in a small receive buffer: on this host, run `sudo "
            "sysctl -w net.core.rmem_max=33554432`, and start this node with CYCLONEDDS_URI set "
            f"to {config_path('cyclonedds.xml')}"
        )
    else:
        remedy = f"{rmw} may lose large messages: make the publisher reliable, or enlarge buffers"
    return f"Its publisher is best-effort, and {remedy}"


def _variables_read() -> tuple[str, ...]:
    if distribution := os.getenv("ROS_DISTRO"):
        return _VARIABLES[:1] if distribution in ("humble", "iron", "jazzy") else _VARIABLES[1:]
    return _VARIABLES


def config_path(name: str) -> str:
    """Where a shipped configuration file is, for a message."""
    return str(_shipped(name) or f"sdsm_ros's config/{name}")


def _shipped(name: str) -> Path | None:
    package = Path(__file__).absolute().parents[2]
    installs = (prefix / "share/sdsm_ros" for prefix in (*package.parents, Path(sys.prefix)))
    files = (folder / "config" / name for folder in (package.parent, *installs))
    return next((file for file in files if file.is_file()), None)
