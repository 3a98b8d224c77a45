"""The node's parameters as the offline commands' flags, and its YAML file as --params-file."""

import sys
from pathlib import Path
from random import Random
from typing import Annotated

import pytest
import typer
import yaml

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import data_options
from sdsm_ros.cli.params_file import read_parameters
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.products import OutputOptions
from sdsm_ros.sensors.options import RIG_OPTIONS

FLEET = """\ufeff
/**:\r
  ros__parameters: {model: lidar16, rectified: false, sync_tolerance: 2e-2, max_range: 40, fast: 1}
/front/sdsm:
  ros__parameters:
    extrinsic: [0.1, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]
    depth_unit: 0.002
    rectified: true
    wordl_frame: map
rear:
  sdsm:
    ros__parameters: {world_frame: map}
planner:
  ros__parameters: {rectified: 7}
"""


@pytest.fixture
def parse(monkeypatch, tmp_path, capsys):
    monkeypatch.chdir(tmp_path)
    Path("fleet.yaml").write_text(FLEET, encoding="utf-8")

    def parse_words(*words):
        seen = []

        @data_options()
        def command(model: Annotated[str, typer.Option()] = "kitti", *, options, outputs):
            seen.extend((model, options, outputs))

        monkeypatch.setattr(sys, "argv", ["command", *map(str, words)])
        with pytest.raises(SystemExit) as ending:
            run(command)
        return seen if ending.value.code == 0 else capsys.readouterr().err

    return parse_words


def test_every_option_of_the_rig_is_a_flag(parse, tmp_path):
    camera = "{image_width: 8, image_height: 8, camera_matrix: [9, 0, 4, 0, 9, 4, 0, 0, 1]}"
    Path("camera.yaml").write_text(camera)
    given = {
        "rectified": False, "camera_info_file": "camera.yaml", "ignore_tx": True,
        "depth_unit": 0.5, "extrinsic": "1 2 3 0 0 0 1", "sync_tolerance": 0.25,
        "lidar_time_offset": -2.0, "odometry_extrinsic": "0 0 0 1 0 0 0", "world_frame": "map",
        "motion_correction": False, "lidar_extrinsics": "rear=1 2 3 0 0 0 1",
        "lidar_time_offsets": "rear=0.1", "cloud_unit": 0.01,
    }  # fmt: skip
    assert set(given) == set(RIG_OPTIONS)
    flags = {name.replace("_", "-"): value for name, value in given.items()}
    words = [
        {"True": f"--{k}", "False": f"--no-{k}"}.get(str(v), f"--{k}={v}") for k, v in flags.items()
    ]
    assert parse(*words) == ["kitti", DataOptions(**given), {}]


def test_the_shipped_file_gives_the_nodes_defaults(parse):
    model, options, outputs = parse("--params-file", Path(__file__).parents[2] / "config/sdsm.yaml")
    assert (model, options, OutputOptions(**outputs)) == ("kitti", DataOptions(), OutputOptions())
    assert "max_gap_px" in outputs


def test_a_nodes_own_block_overrides_the_general_one_and_a_flag_both(parse, capsys):
    front = "--params-file", "fleet.yaml", "--params-node", "front/sdsm"
    model, options, outputs = parse(*front)
    assert (model, outputs) == ("lidar16", {"max_range": 40})
    assert options == DataOptions(
        extrinsic=(0.1, 0, 0, 0, 0, 0, 1), bag_depth_unit=0.002, sync_tolerance=0.02
    )
    said = capsys.readouterr().err
    assert "'wordl_frame'; is it world_frame?" in said and "fast" not in said
    model, options, outputs = parse(*front, "--no-rectified", "--model=kitti", "--max-range=9")
    assert (model, options.rectified, outputs) == ("kitti", False, {"max_range": 9})
    _, options, _ = parse("--params-file", "fleet.yaml", "--params-node", "/rear/sdsm")
    assert (options.world_frame, options.rectified, options.extrinsic) == ("map", False, "")


@pytest.mark.ros
def test_blocks_apply_as_rclpy_applies_them(tmp_path):
    rclpy = pytest.importorskip("rclpy")
    names = (
        "/**",
        "/front/sdsm",
        "front/sdsm",
        "sdsm",
        "/*/sdsm",
        "/front/*",
        "/**/sdsm",
        "/*",
        "/rear/**",
    )
    random, file, context = Random(0), tmp_path / "vehicle.yaml", rclpy.Context()
    context.init(args=[])
    for _ in range(12):
        blocks = {
            name: {"ros__parameters": {"max_range": 1.0 + names.index(name)}}
            for name in random.sample(names, 6)
        }
        file.write_text(yaml.safe_dump(blocks, sort_keys=False))
        words = ["--ros-args", "--params-file", str(file)]
        node = rclpy.create_node("sdsm", namespace="/front", context=context, cli_args=words)
        live = node.declare_parameter("max_range", 0.0).value
        node.destroy_node()
        assert read_parameters(file, "/front/sdsm") == {"max_range": live}
    context.shutdown()


def test_a_namespace_s_block_names_the_node(parse):
    Path("front.yaml").write_text("/front/*: {ros__parameters: {max_range: 7}}")
    assert parse("--params-file", "front.yaml")[2] == {"max_range": 7}


def test_an_option_that_is_given_twice_is_warned_of(parse, capsys):
    assert parse("--image-topic", "/a", "--image-topic", "/b")[1].image_topic == "/b"
    assert "--image-topic is given 2 times" in capsys.readouterr().err
    parse("--lidar-topic", "/a", "--lidar-topic", "/b")
    assert not capsys.readouterr().err


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        (FLEET, "several nodes (/front/sdsm, /rear/sdsm)"),
        ("rectified: false", "no ros__parameters"),
        ("sdsm: {ros__parameters: {extrinsic: 1 2 3}}", "extrinsic must be x y z"),
        ("sdsm: {ros__parameters: {sync_tolerance: soon}}", "sync_tolerance must be a number"),
        ("sdsm: [", "bad.yaml"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(parse, text, phrase):
    Path("bad.yaml").write_text(text, encoding="utf-8")
    said = parse("--params-file", "bad.yaml")
    assert said.startswith("error: --params-file bad.yaml") and phrase in said
