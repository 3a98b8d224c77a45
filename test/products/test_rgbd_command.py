"""sdsm_complete --rgbd, and its data set as DATA."""

import json
import re
from pathlib import Path

import cv2
import numpy as np
import pytest
from support.hall_drive import CAMERA, records, share_right, view
from support.sample_data import write_folder, write_records

from sdsm_ros import SdsmError
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.sensors.images import decode_color, decode_depth


def test_a_bag_gets_a_triple_for_each_image_until_the_lidar_stops(sdsm):
    write_records("in", records(9, sweeps=2))
    sdsm("complete", "in", "-o", "out", "--rgbd", "--input-timeout", 0.11)
    bag = Bag("out")
    assert len(bag.topics["/dense/depth"]) == 2
    for name in "depth", "image", "camera_info":
        stamps = bag.topics[f"/rgbd/{name}"].stamps_ns.tolist()
        assert stamps == [view(number).stamp_ns for number in range(7)]
    assert np.array_equal(decode_color(bag.read("/rgbd/image", 5)), view(5).rgb)
    assert share_right(decode_depth(bag.read("/rgbd/depth", 5)), view(5).truth) > 0.5


@pytest.mark.parametrize(
    ("kind", "encoding", "unit"),
    [("png", "32FC1", 0.001), ("npy", "32FC1", 1), ("npy", "16UC1", 0.001)],
)
def test_the_data_set_is_in_nerfstudios_form_and_reads_back(sdsm, kind, encoding, unit):
    write_records("in", records(5))
    flags = "--format", kind, "--encoding", encoding, "--confidence"
    sdsm("complete", "in", "-o", "set", "--rgbd", *flags)
    index = json.loads(Path("set/transforms.json").read_text())
    assert (index["cx"], index["fl_y"], index["w"]) == (160, 230, 322)
    assert index["depth_unit_scale_factor"] == unit and len(index["frames"]) == 5
    entry, last = index["frames"][4], view(4)
    np.testing.assert_allclose(entry["transform_matrix"], last.pose * [1, -1, -1, 1], atol=0.01)
    read = np.load if kind == "npy" else lambda path: cv2.imread(path, -1)
    depth, sure = (read(f"set/{entry[f'{key}_file_path']}") for key in ("depth", "confidence"))
    assert share_right(depth * unit, last.truth) > 0.5 and np.array_equal(depth == 0, sure == 0)
    frame = open_dataset("set")[4]
    assert frame.stamp_ns == last.stamp_ns and np.array_equal(frame.rgb, last.rgb)
    assert np.array_equal(frame.camera.lens, CAMERA.lens)
    np.testing.assert_allclose(frame.pose, last.pose, atol=0.01)
    np.testing.assert_allclose(frame.truth[9:-9, 9:-9], depth[9:-9, 9:-9] * unit, rtol=1e-6)


def test_the_commands_read_a_data_set_that_has_no_poses(sdsm):
    write_records("in", records(3, with_odometry=False))
    sdsm("complete", "in", "-o", "set", "--rgbd", "--format", "png")
    assert "transform_matrix" not in Path("set/transforms.json").read_text()
    assert sdsm("eval", "set", "--json").json["frames"] == 3
    assert "wrote 3" in sdsm("complete", "set", "-o", "again").out
    sdsm("bag", "set", "-o", "bag")
    assert len(open_dataset("bag")) == 3


@pytest.mark.parametrize(
    "text", ["", "[]", '{"frames": [{"file_path": "a.png"}]}', '{"frames": 3}']
)
def test_a_bad_index_is_refused_by_name(tmp_path, text):
    (tmp_path / "transforms.json").write_text(text)
    with pytest.raises(SdsmError, match=r"transforms\.json"):
        open_dataset(tmp_path)


def test_frames_without_a_calibration_are_refused(sdsm, tmp_path):
    write_folder(tmp_path / "in")
    assert "calibration" in sdsm("complete", "in", "-o", "out", "--rgbd", status=1).err
    assert not Path("out").exists()


@pytest.mark.may_skip
def test_the_manuals_recipe_gives_a_mesh_with_the_halls_floor(sdsm):
    open3d = pytest.importorskip("open3d")
    write_records("my_bag", records(12))
    page = (Path(__file__).parents[2] / "docs/rgbd.md").read_text()
    sdsm("complete", *re.search(r"sdsm_complete (my_bag -o room .*)", page)[1].split())
    exec(re.search(r"```python\n(import json.*?)```", page, re.DOTALL)[1], {})
    mesh = open3d.io.read_triangle_mesh("room.ply")
    heights = np.asarray(mesh.vertices)[:, 2]
    assert (abs(heights) < 0.05).sum() > 2000 and (heights < -0.15).mean() < 0.01
    assert np.ptp(mesh.vertex_colors) > 0.5
