from dataclasses import replace

import numpy as np
import pytest
from support.sample_data import share_alike, small_street
from support.street import Street

from sdsm_ros import SdsmError
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.layers.thinning import thin
from sdsm_ros.io.datasets.sources.street import BODY_FROM_CAMERA
from sdsm_ros.sensors.rigid import inverse


def test_the_road_has_its_exact_depth():
    street = small_street()
    camera, height = street.camera, BODY_FROM_CAMERA[2, 3]
    rows = np.arange(60, camera.height)
    assert np.allclose(street[0].truth[rows, 152], height * camera.fy / (rows - camera.cy))


def test_most_returns_are_true_and_some_are_seen_through():
    street = Street(1)
    sparse, depth = street.sweep(0).sparse, street.depth(0)
    ratio = sparse[sparse > 0] / depth[sparse > 0]
    assert np.median(np.abs(ratio - 1)) < 0.003
    assert 0.01 < np.mean(ratio > 1.2) < 0.1


def test_the_halls_returns_lie_on_its_depth():
    frame = open_dataset("hall:1")[0]
    both = (frame.sparse > 0) & (frame.truth > 0)
    assert abs(np.median((frame.sparse - frame.truth)[both])) < 0.01


def test_poses_carry_one_frame_s_depth_into_the_next():
    first, second = Street(2)
    moved = first.camera.render(
        first.camera.points_of(first.truth), inverse(second.pose) @ first.pose
    )
    both = (moved > 0) & (second.truth > 0)
    assert np.median(np.abs(moved / np.maximum(second.truth, 1) - 1)[both]) < 0.003


def test_the_car_crosses_from_left_to_right():
    street = small_street(20, crossing_car=True)
    early, late = (np.nonzero(street.car_mask(index))[1].mean() for index in (8, 16))
    assert early < street.camera.cx < late
    changed = street.depth(12) != small_street(20).depth(12)
    assert np.array_equal(changed, street.car_mask(12))


def test_names_choose_the_street():
    assert len(open_dataset("street")) == 30 and len(open_dataset("street-crossing:7")) == 7


@pytest.mark.parametrize("beams", [16, 32])
def test_thinning_keeps_whole_beams_of_a_scan_or_a_depth_map(beams):
    sweep = Street(1).sweep(0)
    thinned = thin(sweep, beams)
    x, y, z = thinned.cloud.points.T
    elevations = np.unique(np.degrees(np.arctan2(z, np.hypot(x, y))).astype(float).round(1))
    assert len(elevations) == beams and np.allclose(np.diff(elevations), 0.4 * 64 / beams)
    assert share_alike(thin(replace(sweep, cloud=None), beams).sparse, thinned.sparse) > 0.97


def test_thinning_needs_intrinsics():
    with pytest.raises(SdsmError, match="intrinsics"):
        thin(replace(small_street().sweep(0), camera=None), 16)


def test_earlier_sweeps_reach_before_a_span_and_are_thinned():
    dataset = open_dataset("street:5", DataOptions(span="2:", beams=16))
    source, indices = dataset.earlier(0, 4)
    earlier = [source.sweep(index) for index in indices]
    assert [sweep.stamp_ns for sweep in earlier] == [Street().stamp_of(i) for i in (0, 1)]
    assert np.array_equal(earlier[1].sparse, thin(Street().sweep(1), 16).sparse)
