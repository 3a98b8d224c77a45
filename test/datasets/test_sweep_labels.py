import sys
from dataclasses import replace

import cv2
import numpy as np
import pytest
from support.street import Street

from sdsm_ros import SdsmError
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.dataset import Layer
from sdsm_ros.io.datasets.opening import with_options
from sdsm_ros.io.datasets.sources.street import Hall
from sdsm_ros.sensors.rigid import inverse, rigid


class Altered(Layer):
    def __init__(self, base, change):
        super().__init__(base)
        self.change = change

    def sweep(self, index):
        return self.change(index, self.base.sweep(index))


def street(frames, **options):
    return Street(frames, scale=0.5, **options)


def labelled(dataset, **options):
    return with_options(dataset, DataOptions(ground_truth=False, **options))


def relative_errors(labels, exact):
    return np.abs(labels / exact - 1)[labels > 0]


def test_labels_lie_between_the_returns_and_on_the_true_surface():
    source = street(7)
    dataset = labelled(source)
    frame = dataset[3]
    assert dataset.truth_kind == "neighbouring sweeps" and list(dataset.neighbours(3)) == [4, 5, 6]
    assert not frame.truth[frame.sparse > 0].any()
    assert np.count_nonzero(frame.truth) > 2 * np.count_nonzero(frame.sparse)
    errors = relative_errors(frame.truth, source.depth(3))
    assert np.median(errors) < 0.005
    assert np.mean(errors > 0.2) < 0.3 * np.mean(
        relative_errors(frame.sparse, source.depth(3)) > 0.2
    )


def test_a_crossing_car_leaves_no_trail_in_the_labels():
    source = street(20, crossing_car=True)
    labels, car = labelled(source).truth(14), source.car_mask(14)
    swept = np.any([source.car_mask(index) for index in range(11, 18)], axis=0)
    beside = cv2.dilate(car.astype(np.uint8), np.ones((9, 9), np.uint8)) > 0  # between scan lines
    for region, most in ((swept & ~beside, 0.01), (car, 0.05)):
        errors = relative_errors(labels * region, source.depth(14))
        assert errors.size > 100 and np.mean(errors > 0.2) < most


def test_labels_leave_out_the_sweeps_that_are_inputs():
    assert sorted(labelled(street(9)).neighbours(6)) == [7, 8]
    assert labelled(street(3), beams=16, span="1:2")[0].truth is not None
    assert labelled(street(3))[2].truth is None


def test_a_slow_robot_with_a_noisy_lidar_gets_labels_from_where_it_was():
    hall = Hall(4)
    hall.noise_m = 0.05
    found = labelled(hall).neighbours(0)
    expected = inverse(hall.sweep(0).pose) @ hall.sweep(3).pose
    assert np.abs(found[3] - expected).max() < 0.025


def test_a_standing_vehicle_gives_no_labels():
    assert [frame.truth for frame in labelled(street(3, speed=0.0))] == [None] * 3


@pytest.mark.parametrize("wrong", [None, rigid(np.eye(3), [0, 0, 0.8])])
def test_a_missing_or_wrong_pose_is_found_out(wrong):
    def spoil(index, sweep):
        return (
            replace(sweep, pose=None if wrong is None else sweep.pose @ wrong)
            if index == 2
            else sweep
        )

    dataset = labelled(Altered(street(5), spoil))
    assert dataset.truth(2) is None
    assert list(dataset.neighbours(0)) == [1] and list(dataset.neighbours(3)) == [4]


@pytest.mark.parametrize("speed", [13.0, 30.0, -10.0])
@pytest.mark.parametrize("only_in_view", [False, True])
def test_registration_finds_the_first_poses_of_a_drive_at_speed(speed, only_in_view):
    pytest.importorskip("kiss_icp")
    source = street(3, speed=speed)
    seen = Altered(source, lambda _, sweep: replace(sweep, cloud=None)) if only_in_view else source
    dataset = labelled(seen, poses="register")
    for index in (2, 1):
        expected = inverse(source.sweep(0).pose) @ source.sweep(index).pose
        assert np.abs(dataset.sweep(index).pose - expected).max() < 0.05


def test_without_kiss_icp_its_install_line_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "kiss_icp.mapping", None)
    assert labelled(street(2)).truth(0) is not None
    with pytest.raises(SdsmError, match="pip install kiss-icp"):
        labelled(street(2), poses="none").truth(0)


def test_registration_agrees_with_kitti_s_gps(data):
    pytest.importorskip("kiss_icp")
    recorded = open_dataset(data / "kitti_raw")
    registered = open_dataset(data / "kitti_raw", DataOptions(poses="register"))
    expected = inverse(recorded.sweep(0).pose) @ recorded.sweep(3).pose
    assert np.abs(registered.sweep(3).pose - expected).max() < 0.08


def test_labels_of_a_drive_that_starts_at_speed_match_its_ground_truth(data):
    pytest.importorskip("kiss_icp")
    labels = open_dataset(data / "kitti/train", DataOptions(ground_truth=False)).truth(0)
    truth = open_dataset(data / "kitti/train").truth(0)
    both = (labels > 0) & (truth > 0)
    assert both.sum() > 10_000 and np.median(np.abs(labels - truth)[both]) < 0.1
