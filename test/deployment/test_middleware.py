from pathlib import Path
from xml.etree import ElementTree

import pytest

from sdsm_ros.ros.node.dds import advice_on_lost_messages, config_path, dds_profile

OLD, NEW = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"
WORDS = {
    "rmw_fastrtps_cpp": "fastdds.xml",
    "rmw_cyclonedds_cpp": "cyclonedds.xml",
    "rmw_zenoh_cpp": "keep_all",
    "rmw_connextdds": "rmw_connextdds",
}


@pytest.fixture(autouse=True)
def _no_ros_environment(monkeypatch):
    for name in (OLD, NEW, "ROS_DISTRO", "ROS_LOCALHOST_ONLY"):
        monkeypatch.delenv(name, raising=False)


@pytest.mark.parametrize("rmw", WORDS)
def test_advice_is_about_the_middleware_in_use_only(rmw):
    advice = advice_on_lost_messages(rmw)
    assert [words for words in WORDS.values() if words in advice] == [WORDS[rmw]]
    assert bool(advice_on_lost_messages(rmw, reliable=True)) == ("zenoh" in rmw)


@pytest.mark.parametrize(
    ("distribution", "names"), [("humble", [OLD]), ("kilted", [NEW]), ("", [OLD, NEW])]
)
def test_the_profile_is_in_the_variable_that_is_read(monkeypatch, distribution, names):
    monkeypatch.setenv("ROS_DISTRO", distribution)
    assert list(dds_profile()) == names
    assert all(Path(file).is_file() for file in dds_profile().values())
    assert [name for name in (OLD, NEW) if name in advice_on_lost_messages("rmw_fastrtps")] == names


@pytest.mark.parametrize(
    "environment",
    [{OLD: "mine.xml"}, {NEW: "mine.xml"}, {"ROS_DISTRO": "humble", "ROS_LOCALHOST_ONLY": "1"}],
)
def test_the_profile_gives_way_to_the_users_choice(monkeypatch, environment):
    for item in environment.items():
        monkeypatch.setenv(*item)
    assert dds_profile() == {}


def test_cyclones_buffer_is_asked_for_but_not_required():
    buffer = ElementTree.parse(config_path("cyclonedds.xml")).find(".//{*}SocketReceiveBufferSize")
    assert list(buffer.attrib) == ["max"]
