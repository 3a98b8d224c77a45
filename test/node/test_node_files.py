"""The shipped configuration and the reference page agree with the code."""

import re
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

import yaml

import sdsm_ros
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.ros.node.settings import NAMES, Settings

ROOT = Path(__file__).parents[2]


def test_the_parameter_file_holds_the_defaults():
    document = yaml.safe_load((ROOT / "config/sdsm.yaml").read_text())
    assert document["/**"]["ros__parameters"] | {"model": DEFAULT_MODEL} == asdict(Settings())


def test_the_manual_lists_every_parameter():
    manual = (ROOT / "docs/node.md").read_text(encoding="utf-8")
    assert [name for name in NAMES if f"`{name}`" not in manual] == []


def test_package_xml_names_every_ros_package_that_is_imported():
    package = ElementTree.parse(ROOT / "package.xml").getroot()
    files = [*(ROOT / "sdsm_ros/ros").rglob("*.py"), *(ROOT / "launch").glob("*.py")]
    pattern = r"(?:from|import) (rclpy|launch\w*|\w+_(?:msgs|msgs_py|interfaces))\b"
    imported = {name for file in files for name in re.findall(pattern, file.read_text("utf-8"))}
    imported |= {"nav_msgs", "tf2_msgs"}  # by name, as they are optional
    assert {"rclpy", "sensor_msgs", "sensor_msgs_py"} <= imported
    assert imported <= {each.text for each in package.iter("exec_depend")}
    assert package.findtext("version") == sdsm_ros.__version__


def test_the_dds_profile_keeps_udp_beside_shared_memory():
    profile = ElementTree.parse(ROOT / "config/fastdds.xml")
    defined = {
        each.findtext("{*}transport_id"): each.findtext("{*}type")
        for each in profile.findall(".//{*}transport_descriptor")
    }
    used = [defined[each.text] for each in profile.findall(".//{*}userTransports/*")]
    assert sorted(used) == ["SHM", "UDPv4"]
