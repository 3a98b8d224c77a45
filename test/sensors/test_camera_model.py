import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sample_messages import camera_info

from sdsm_ros import SdsmError
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.io.datasets.sources.street import CAMERA_FROM_LIDAR, Street
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.projection import Sweep

POINTS = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 20), (500, 3)).astype(np.float32)
K = np.reshape(camera_info().k, (3, 3)).astype(float)
NO_MOVE = np.zeros(3), np.zeros(3)
LENSES = [
    ("plumb_bob", [-0.37, 0.2, 0.0013, 0.0006, -0.068]),
    ("rational_polynomial", [0.5, -2.6, 0.0008, -0.0003, 1.5, 0.39, -2.4, 1.4]),
    ("equidistant", [-0.02, 0.01, -0.003, 0.0004]),
]


@pytest.mark.parametrize(("model", "d"), LENSES)
def test_raw_images_match_opencv(model, d):
    camera = Camera.from_info(camera_info(distortion_model=model, d=d), rectified=False)
    reference = cv2.fisheye.projectPoints if model == "equidistant" else cv2.projectPoints
    expected = reference(POINTS[:, None].astype(float), *NO_MOVE, K, np.array(d))[0].reshape(-1, 2)
    cols, rows, depth, valid = camera.project(POINTS)
    assert valid.all() and np.abs(np.c_[cols, rows] - expected).max() < 1e-3
    assert np.abs(camera.unproject(cols, rows, depth) - POINTS).max() < 1e-4


def test_rectified_images_use_p_alone_with_its_shift():
    r = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
    p = np.array([[450, 0, 300, -240.0], [0, 455, 250, 0.2], [0, 0, 1, 0.003]])
    camera = Camera.from_info(camera_info(r=r.ravel(), p=p.ravel(), d=LENSES[0][1]))
    expected = np.c_[POINTS, np.ones(len(POINTS))] @ p.T
    cols, rows, depth, _ = camera.project(POINTS)
    assert np.allclose(np.c_[cols, rows], expected[:, :2] / expected[:, 2:], atol=1e-3)
    assert np.allclose(depth, expected[:, 2])
    assert np.allclose(camera.unproject(cols, rows, depth), POINTS, atol=1e-4)


@given(st.permutations([(10, 10, 1000), (-10, -10, -1000), (0.1, 0.1, 10), (0.2, 0.2, 20)]))
def test_the_nearest_point_in_front_wins(points):
    camera = Camera.from_info(camera_info())
    sparse = camera.render(points)
    assert sparse[245, 325] == 10 and np.count_nonzero(sparse) == 1
    assert not camera.render([(-10, -10, -1000)]).any()


def test_points_past_the_turn_of_a_barrel_are_dropped():
    d = [-0.3, 0, 0, 0, 0]
    outside = np.array([[1.8, 0, 1.0]])
    folded = cv2.projectPoints(outside, *NO_MOVE, K, np.array(d))[0].ravel()
    assert 320 < folded[0] < 400
    camera = Camera.from_info(camera_info(d=d), rectified=False)
    assert camera.project([outside[0], (0.6, 0, 1)])[3].tolist() == [False, True]


def test_binning_and_roi_are_applied_once():
    roi = SimpleNamespace(x_offset=100, y_offset=40, width=400, height=300)
    info = camera_info(binning_x=2, binning_y=2, roi=roi)
    full = Camera.from_info(camera_info()).project(POINTS)
    for camera in (Camera.from_info(info), Camera.from_info(info, rectified=False)):
        cols, rows, _, _ = camera.project(POINTS)
        assert np.allclose(np.c_[cols, rows], np.c_[full[0] - 100, full[1] - 40] / 2, atol=1e-3)
        camera.check_image(150, 200)
    with pytest.raises(SdsmError, match=r"640×480.*200×150"):
        camera.check_image(480, 640)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"k": [0.0] * 9, "p": [0.0] * 12}, r"no focal length.*K\[0\]"),
        ({"k": [np.nan] * 9}, "not usable"),
        ({"distortion_model": "omni", "d": [0.1]}, "'omni'"),
        ({"d": [0.1] * 12}, "12 coefficients"),
        ({"width": 0}, "empty"),
    ],
)
def test_bad_calibrations_are_refused(change, words):
    with pytest.raises(SdsmError, match=words):
        Camera.from_info(camera_info(**change), rectified=False)


def test_a_camera_link_given_for_the_optical_frame_is_pointed_out():
    street = Street(1, scale=0.25)
    cloud = street.sweep(0).cloud
    assert Sweep(cloud, CAMERA_FROM_LIDAR).project(street.camera).warning is None
    assert "optical frame" in Sweep(cloud, np.eye(4)).project(street.camera).warning


def nearest_by_opencv(points, camera_from_lidar, k, shape):
    points = points @ camera_from_lidar[:3, :3].T + camera_from_lidar[:3, 3]
    points = points[points[:, 2] > 0.01]
    points = points[np.argsort(-points[:, 2])]
    pixels = np.rint(cv2.projectPoints(points, *NO_MOVE, k, None)[0].reshape(-1, 2))
    inside = ((pixels >= 0) & (pixels < shape[::-1])).all(axis=1)
    sparse = np.zeros(shape)
    cols, rows = pixels[inside].astype(int).T
    sparse[rows, cols] = points[inside, 2]
    return sparse


def test_nuscenes_matches_opencv(data):
    calibration = json.loads((data / "nuscenes/calib.json").read_text())
    k, mount = np.array(calibration["camera_matrix"]), np.array(calibration["lidar_to_camera"])
    points = np.fromfile(data / "nuscenes/lidar_top.pcd.bin", np.float32).reshape(-1, 5)[:, :3]
    camera = Camera.pinhole(k[0, 0], k[1, 1], k[0, 2], k[1, 2], 1600, 900)
    found = Sweep(Cloud(points), mount).project(camera)
    assert found.warning is None and np.count_nonzero(found.sparse) > 2500
    differing = ~np.isclose(found.sparse, nearest_by_opencv(points, mount, k, (900, 1600)))
    assert differing.sum() <= 4  # a point may lie on the border between two pixels


def test_kitti_raw_matches_the_devkit_s_chain(data):
    day = data / "kitti_raw/2011_09_26"
    lines = [
        line for path in day.glob("calib_*_to_cam.txt") for line in path.read_text().splitlines()
    ]
    text = dict(line.split(":", 1) for line in lines)
    p, rectify, r, t = (
        np.array(text[k].split(), float) for k in ("P_rect_02", "R_rect_00", "R", "T")
    )
    p = p.reshape(3, 4)
    chain = rectify.reshape(3, 3) @ np.c_[r.reshape(3, 3), t]
    chain[:, 3] += np.linalg.solve(p[:, :3], p[:, 3])
    scan = np.fromfile(next(day.glob("*/velodyne_points/data/0000000000.bin")), np.float32)
    expected = nearest_by_opencv(scan.reshape(-1, 4)[:, :3], chain, p[:, :3].copy(), (375, 1242))
    found = open_dataset(data / "kitti_raw").sweep(0).sparse
    assert np.count_nonzero(found) > 15000 and (~np.isclose(found, expected)).sum() <= 10
