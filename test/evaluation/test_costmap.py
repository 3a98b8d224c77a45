import numpy as np
import pytest

from sdsm_ros import Completer, load_model
from sdsm_ros.evaluation.costmap import Cells, Costmap
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.sensors.camera import Camera

CAMERA = Camera.pinhole(100, 100, 79.5, 39.5, 160, 120)
POST = np.s_[60:62]  # columns


def floor(height_m=1.6):
    below = (np.arange(120, dtype=np.float32)[:, None] - CAMERA.cy) / CAMERA.fy
    return np.repeat(np.where(below > 0, height_m / below, 0), 160, axis=1).astype(np.float32)


def with_post(depth, distance_m, columns=POST):
    depth = depth.copy()
    part = depth[:, columns]
    part[(part == 0) | (part > distance_m)] = distance_m
    return depth


@pytest.mark.parametrize("height_m", [0.2, 1.6, 3])
@pytest.mark.parametrize(("seen_at_m", "is_wrong"), [(10.1, False), (10.5, False), (10.7, True)])
def test_an_obstacle_beyond_the_slack_is_both_a_phantom_and_lost(height_m, seen_at_m, is_wrong):
    truth = with_post(floor(height_m), 10.1)
    cells = Costmap.of(truth, CAMERA).judge(with_post(floor(height_m), seen_at_m), truth)
    assert cells.marked and cells.real
    assert cells.phantom_share == cells.lost_share == is_wrong


def test_the_floor_what_is_overhead_and_what_is_far_mark_nothing():
    depth = with_post(floor(), 31)
    depth[:30] = 8  # a bridge, from 2.4 m up
    cells = Costmap.of(floor(), CAMERA).judge(depth, floor())
    assert (cells.marked, cells.real, cells.phantom_share, cells.lost_share) == (0, 0, None, None)


def test_pixels_are_kept_out_of_those_near_a_return():
    sparse, depth = np.zeros_like(floor()), floor()
    sparse[100, 80] = 3
    depth[100:] = np.nan
    cells = Costmap.of(floor(), CAMERA).judge(depth, sparse, 2)
    assert (cells.pixels, cells.kept, (cells + cells).kept_share) == (25, 10, 0.4)


@pytest.mark.parametrize("depth", [0 * floor(), 0 * floor() + 5, floor()[::-1]])
def test_without_ground_there_is_no_costmap(depth):
    assert Costmap.of(depth, CAMERA) is None


def test_the_reference_figures_at_16_beams(data):
    folder, completer = data / "rigs/score/kitti_object", Completer(load_model("lidar16"), "cpu")
    dense = alone = Cells()
    for whole, frame in zip(
        open_dataset(folder), open_dataset(folder, DataOptions(beams=16)), strict=True
    ):
        costmap = Costmap.of(whole.sparse, whole.camera)
        depth = completer.complete(frame.rgb, frame.sparse, focal_px=frame.focal_px, max_gap_px=32)
        dense += costmap.judge(depth, frame.sparse)
        alone += costmap.judge(frame.sparse, frame.sparse)
    found = dense.phantom_share, dense.lost_share, alone.phantom_share, alone.lost_share
    assert found == pytest.approx((0.451, 0.029, 0, 0.193), abs=0.001)
