import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from sdsm_ros.ros.check.launch_facts import launch_facts
from sdsm_ros.ros.node.settings import NAMES, Settings

ROOT = Path(__file__).parents[2]
arguments = SimpleNamespace(**runpy.run_path(ROOT / "launch/sdsm_arguments.py"))


def command(folder, code):
    script = folder / "sdsm_check"
    script.write_text(f"#!{sys.executable}\n{code}\n")
    script.chmod(0o755)
    return script


def test_every_parameter_can_be_typed_as_an_argument(tmp_path):
    facts = arguments.ask_package(command(tmp_path, "from sdsm_ros.cli.check import main; main()"))
    assert facts["parameters"] == launch_facts()["parameters"]
    # The paths differ where the command runs an installed copy, and the tests the checkout.
    assert facts["environment"].keys() == launch_facts()["environment"].keys()
    assert tuple(facts["parameters"]) == NAMES
    for name, about in facts["parameters"].items():
        value = arguments.parameter_value(name, str(about["default"]), about["default"])
        assert type(value) is type(about["default"])
        assert replace(Settings(), **{name: value}) == Settings()


def test_no_parameter_has_the_name_of_another_argument():
    others = {*arguments.TOPICS, "namespace", "cameras", "params_file", "respawn", "rviz"}
    assert not others & set(NAMES)


def test_a_broken_installation_stops_the_launch(tmp_path):
    with pytest.raises(RuntimeError, match="sdsm_check"):
        arguments.ask_package(command(tmp_path, "import not_installed"))


@pytest.mark.parametrize(
    ("text", "default", "value"),
    [
        ("false", True, False),
        ("True", False, True),
        ("0", 0.05, 0.0),
        ("1e-3", 0.05, 0.001),
        ("16.0", 4, 16),
        ("2.5", 4, 2.5),
        ("1e99", 4, 1e99),
        ("auto", 32, "auto"),
        ("007", "", "007"),
        ("no", "", "no"),
    ],
)
def test_an_argument_takes_the_type_of_its_parameter(text, default, value):
    assert repr(arguments.parameter_value("name", text, default)) == repr(value)


@pytest.mark.ros
def test_an_argument_wins_over_every_block_and_type_of_the_parameter_file(tmp_path):
    rclpy = pytest.importorskip("rclpy")
    text = (
        "/**:\n  ros__parameters: {pose_wait: 0, queue_size: 16, depth_unit: 1e-3, kept: '007'}\n"
        "front:\n  sdsm:\n    ros__parameters: {model: kitti, extrinsic: [0, 0], rectified: true}\n"
    )
    values = {"pose_wait": 0.1, "queue_size": "many", "model": "1e3", "extrinsic": "1 2"}
    values["rectified"] = False
    file, context = tmp_path / "parameters.yaml", rclpy.Context()
    file.write_text(arguments.with_values(text, values))
    rclpy.init(args=["--ros-args", "--params-file", str(file)], context=context)
    node = rclpy.create_node(
        "sdsm",
        namespace="front",
        context=context,
        automatically_declare_parameters_from_overrides=True,
    )
    expected = values | {"depth_unit": 0.001, "kept": "007"}
    found = {name: node.get_parameter(name).value for name in expected}
    node.destroy_node()
    rclpy.shutdown(context=context)
    assert found == expected


def test_a_misspelt_switch_is_refused():
    with pytest.raises(ValueError, match="rectified must be true or false, not 'flase'"):
        arguments.parameter_value("rectified", "flase", True)


@pytest.mark.parametrize(
    ("name", "words"), [("rectifed", "did you mean rectified"), ("zzz", "--show-args")]
)
def test_an_unknown_argument_is_refused(name, words):
    with pytest.raises(ValueError, match=f"{name} is not .*{words}"):
        arguments.check_names(["model:=kitti", f"{name}:=false"], NAMES, is_included=False)


def test_an_including_file_may_have_arguments_of_its_own():
    line = ["robot:=r2", "launch-prefix:=gdb", "rectifed:=false"]
    (warning,) = arguments.check_names(line, NAMES, is_included=True)
    assert warning.startswith("rectifed")


@pytest.mark.parametrize(
    ("status", "has_been_up", "stops"),
    [(1, False, True), (2, False, True), (1, True, False), (-9, False, False), (0, False, False)],
)
def test_only_a_failure_to_start_stops_the_launch(status, has_been_up, stops):
    assert arguments.was_misconfigured(status, has_been_up) == stops


@pytest.mark.ros
@pytest.mark.parametrize(("model", "starts"), [("kitti", True), ("lidar64", False)])
def test_the_node_says_that_it_is_up_only_if_it_is(model, starts):
    pytest.importorskip("rclpy")
    line = [sys.executable, "-m", "sdsm_ros.cli.node", "--ros-args", "-p", f"model:={model}"]
    with subprocess.Popen(line, stderr=subprocess.PIPE) as node:
        try:
            is_up = any(arguments.NODE_IS_UP in text for text in node.stderr)
            status = 0 if is_up else node.wait()
        finally:
            node.terminate()
    assert is_up == starts
    assert arguments.was_misconfigured(status, is_up) != starts


@pytest.mark.parametrize("text", ["/a,/b,/c", "[/a, /b, /c]", "['/a', '/b', '/c']", "/a /b /c"])
def test_a_list_of_clouds_is_one_remapping_and_more_points(text):
    values = {}
    assert arguments.topics_of({"points": text, "image": "i"}, values) == {
        "points": "/a",
        "image": "i",
    }
    assert values == {"more_points": "/b,/c"}
