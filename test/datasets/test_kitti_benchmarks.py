"""KITTI's object and odometry layouts."""

import cv2
import numpy as np
import pytest
from support.sample_data import share_alike, small_street

from sdsm_ros import SdsmError
from sdsm_ros.io.datasets import open_dataset
from sdsm_ros.sensors.rigid import inverse, rigid

SECOND_FROM_FIRST = rigid(np.eye(3), [0.3, 0.01, 0.003])
RECTIFY = rigid(cv2.Rodrigues(np.array([0.01, -0.02, 0.03]))[0], [0, 0, 0])


def numbers(matrix):
    return " ".join(f"{value:.12e}" for value in np.ravel(matrix))


def write_layout(folder, odometry, suffix=".png"):
    street = small_street(2)
    camera, sweeps = street.camera, [street.sweep(index) for index in range(2)]
    k = np.array([[camera.fx, 0, camera.cx], [0, camera.fy, camera.cy], [0, 0, 1]])
    first_from_lidar = inverse(SECOND_FROM_FIRST) @ sweeps[0].camera_from_lidar
    text = f"P0: {numbers(np.c_[k, [0, 0, 0]])}\nP2: {numbers(k @ SECOND_FROM_FIRST[:3])}\n"
    for name in ("image_2", "velodyne", *(() if odometry else ["calib"])):
        (folder / name).mkdir(parents=True)
    for index, sweep in enumerate(sweeps):
        points = sweep.points @ inverse(sweep.camera_from_lidar)[:3, :3].T
        points += inverse(sweep.camera_from_lidar)[:3, 3]
        np.c_[points, points[:, 0]].astype("<f4").tofile(folder / f"velodyne/{index:06d}.bin")
        cv2.imwrite(str(folder / f"image_2/{index:06d}{suffix}"), street.image(index)[..., ::-1])
        if not odometry:
            mount = numbers((inverse(RECTIFY) @ first_from_lidar)[:3])
            (folder / f"calib/{index:06d}.txt").write_text(
                f"{text}R0_rect: {numbers(RECTIFY[:3, :3])}\nTr_velo_to_cam: {mount}\n\n"
            )
    if odometry:
        (folder / "calib.txt").write_text(f"{text}Tr: {numbers(first_from_lidar[:3])}\n")
        (folder / "times.txt").write_text("0.000000e+00\n1.036000e-01\n")
        (folder.parents[1] / "poses").mkdir()
        poses = [numbers((sweep.pose @ SECOND_FROM_FIRST)[:3]) for sweep in sweeps]
        (folder.parents[1] / f"poses/{folder.name}.txt").write_text("\n".join(poses))
    return folder


@pytest.mark.parametrize("suffix", [".png", ".JPG"])
@pytest.mark.parametrize("odometry", [False, True])
def test_frames_are_those_that_the_files_were_made_from(tmp_path, odometry, suffix):
    folder = write_layout(tmp_path / ("sequences/04" if odometry else "training"), odometry, suffix)
    for root in (folder, tmp_path):
        dataset = open_dataset(root)
        assert (dataset.is_recording, dataset.has_poses, dataset.follows(1)) == (odometry,) * 3
        for index, expected in enumerate(small_street(2)):
            sweep = dataset.sweep(index)
            assert share_alike(sweep.sparse, expected.sparse) > 0.995
            assert np.abs(dataset.image(index) - expected.rgb.astype(int)).mean() < 4
            assert np.allclose(sweep.pose, expected.pose) if odometry else sweep.pose is None
    assert dataset.name_of(1) == f"{folder.relative_to(tmp_path)}/000001"
    assert not odometry or dataset.stamp_of(1) - dataset.stamp_of(0) == 103_600_000


def test_each_object_frame_has_its_own_calibration_and_size(tmp_path):
    folder = write_layout(tmp_path, odometry=False)
    cv2.imwrite(str(folder / "image_2/000001.png"), np.zeros((50, 70, 3), np.uint8))
    (folder / "calib/000001.txt").write_text(
        "P2 90 0 35 0 0 90 25 0 0 0 1 0\nR_rect 1 0 0 0 1 0 0 0 1\n"
        "Tr_velo_cam 0 -1 0 0 0 0 -1 0 1 0 0 0"
    )
    first, second = open_dataset(folder)
    assert first.camera == small_street().camera
    assert (second.camera.fx, second.sparse.shape) == (90, (50, 70)) and second.sparse.any()


def test_what_is_missing_is_counted_or_named(tmp_path):
    folder = write_layout(tmp_path, odometry=False)
    (folder / "calib/000000.txt").unlink()
    (folder / "calib/000001.txt").write_text("P2: 1 2 3")
    dataset = open_dataset(folder)
    assert len(dataset) == 1 == dataset.skipped.total()
    with pytest.raises(SdsmError, match=r"000001\.txt: there is no Tr_velo_to_cam with 12"):
        dataset[0]
