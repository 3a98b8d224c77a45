"""Finding the ground under any camera."""

import numpy as np
import pytest
from support import exact_scenes as scenes

from sdsm_ros.evaluation.ground import find_ground, stated_ground
from sdsm_ros.io.bags import messages
from sdsm_ros.sensors.transforms import TransformTree


@pytest.mark.parametrize("height", [0.15, 0.6, 2.5])
@pytest.mark.parametrize("roll", [0, 30, 90, 180])
@pytest.mark.parametrize("has_hint", [True, False])
def test_any_height_and_roll(height, roll, has_hint):
    view = scenes.floor(0, 16, height, roll)
    points = view.camera.points_of(view.sparse).astype(float)
    ground = find_ground(points, view.camera_from_lidar[:3, 2] if has_hint else None, None)
    heights = points @ ground[2, :3] + ground[2, 3]
    assert abs(heights - view.in_world(points)[:, 2])[points[:, 2] < 10].max() < 0.12


def test_marks_are_scored_beside_the_lidar_in_a_robots_cells(sdsm):
    cells = "--cell-size", 0.1, "--min-height", 0.1
    found = sdsm("eval", "hall:12", "--span", "10:", "--as-node", "--no-delaunay", "--json", *cells)
    lidar, marks = (each["costmap"] for each in found.json["baselines"])
    assert found.json["baselines"][1]["model"] == "marks"
    assert marks["lost"] < lidar["lost"]
    assert marks["phantom_share"] < 0.03
    assert "must exceed" in sdsm("eval", "hall:1", "--min-height", 3, status=1).err


@pytest.mark.parametrize(("frame", "height"), [("base_footprint", 0.6), ("base_link", None)])
def test_tf_gives_up_and_perhaps_the_height(frame, height):
    view, tree = scenes.floor(0, 16, 0.6, 90), TransformTree()
    tree.add(messages.transforms(0, {(frame, "optical"): view.world_from_camera}), static=True)
    up, found = stated_ground(tree, "optical")
    assert up == pytest.approx(view.world_from_camera[2, :3]) and found == pytest.approx(height)
    assert (find_ground(np.zeros((0, 3)), up, found) is None) == (height is None)
