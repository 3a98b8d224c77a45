"""Calibrations as drivers publish them and as people save them."""

from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.sample_messages import camera_info

from sdsm_ros import SdsmError
from sdsm_ros.products.camera_info import info_fields
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.camera_files import read_camera_file
from sdsm_ros.sensors.camera_info import read_info

POINTS = np.random.default_rng(0).uniform((-3, -2, 5), (3, 2, 20), (200, 3)).astype(np.float32)
BARREL = [-0.15, 0.03, 0.0, 0.0, 0.0]
RIGHT_CAMERA = [500, 0, 320, -60.0, 0, 510, 240, 0, 0, 0, 1, 0]
CAMERA_FILE = """\
image_width: 640
image_height: 480
camera_name: front
camera_matrix:
  rows: 3
  cols: 3
  data: [500.     ,   0.     , 320.     ,
           0.     , 510.     , 240.     ,
           0.     ,   0.     ,   1.     ]
distortion_model: plumb_bob
distortion_coefficients:
  rows: 1
  cols: 5
  data: [-0.15, 3e-02, 0, 0, 0]
rectification_matrix:
  rows: 3
  cols: 3
  data: [1, 0, 0, 0, 1, 0, 0, 0, 1]
projection_matrix:
  rows: 3
  cols: 4
  data: [480, 0, 322, 0, 0, 490, 238, 0, 0, 0, 1, 0]
"""


def pixels(camera):
    return np.c_[camera.project(POINTS)[:2]]


@given(
    st.floats(200, 2000), st.floats(-400, 400), st.floats(-50, 50), st.floats(-0.1, 0.1),
    st.integers(0, 4), st.integers(0, 4), st.integers(0, 200), st.integers(0, 100),
)  # fmt: skip
def test_rectified_pixels_are_image_geometry_s(focal, tx, ty, turn, bin_x, bin_y, left, top):
    """PinholeCameraModel moves P by the ROI, scales it by the binning, and never applies R."""
    info = camera_info(
        p=[focal, 0, 330, tx, 0, 1.02 * focal, 235, ty, 0, 0, 1, 0], d=BARREL,
        r=cv2.Rodrigues(np.full(3, turn))[0].ravel(), binning_x=bin_x, binning_y=bin_y,
        roi=SimpleNamespace(x_offset=left, y_offset=top, width=400, height=300),
    )  # fmt: skip
    x, y, z = POINTS.T.astype(float)
    u = ((focal * x + tx) / z + 330 - left) / (bin_x or 1)
    v = ((1.02 * focal * y + ty) / z + 235 - top) / (bin_y or 1)
    assert np.abs(pixels(read_info(info).camera) - np.c_[u, v]).max() < 2e-3


def test_tx_is_named_with_its_baseline_and_can_be_ignored():
    (warning,) = read_info(camera_info(p=RIGHT_CAMERA)).warnings
    assert "Tx" in warning and "0.120 m" in warning and "--ignore-tx" in warning
    assert read_info(camera_info(p=RIGHT_CAMERA), ignore_tx=True) == read_info(camera_info())


@pytest.mark.parametrize("model", ["equidistant", "fisheye", "Equidistant"])
@pytest.mark.parametrize("d", [[0.0] * 4, [0.0] * 5, []])
def test_a_fisheye_with_no_coefficients_is_focal_length_times_angle(model, d):
    camera = read_info(camera_info(distortion_model=model, d=d), rectified=False).camera
    angles = np.radians([0, 10, 35, 80])
    points = np.c_[np.sin(angles), 0 * angles, np.cos(angles)]
    cols, rows, depths, _ = camera.project(points)
    assert np.allclose(cols, 320 + 500 * angles, atol=1e-2)
    assert np.allclose(camera.unproject(cols, rows, depths), points, atol=1e-4)


@pytest.mark.parametrize("lens", [{"d": BARREL}, {"distortion_model": "equidistant", "d": []}])
def test_with_no_p_the_image_is_raw(lens):
    reading = read_info(camera_info(r=[0.0] * 9, p=[0.0] * 12, **lens))
    assert reading.camera == read_info(camera_info(**lens), rectified=False).camera
    assert "taken as raw" in reading.warnings[0]


@pytest.mark.parametrize("rectified", [True, False])
def test_with_no_k_the_image_is_rectified(rectified):
    reading = read_info(camera_info(k=[0.0] * 9, d=BARREL), rectified)
    assert reading.camera == read_info(camera_info()).camera
    assert "taken as rectified" in (reading.notes if rectified else reading.warnings)[0]


@pytest.mark.parametrize(
    ("change", "topic", "words"),
    [
        ({"width": 320, "height": 240}, "", "principal point (320, 240)"),
        ({"width": 1280, "height": 960}, "", "principal point"),
        ({"p": [0.0] * 12, "k": [500, 0, 0, 0, 510, 0, 320, 240, 1]}, "", "K looks transposed"),
        ({"p": [500, 0, 320, 0, 0, 51, 240, 0, 0, 0, 1, 0]}, "", "far apart"),
        ({"d": BARREL}, "/camera/image_raw/compressed", "--no-rectified"),
    ],
)
def test_doubtful_calibrations_are_pointed_out(change, topic, words):
    (warning,) = read_info(camera_info(**change), topic=topic).warnings
    assert words in warning and "calibration" in warning


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"p": [0.0] * 12},  # an ideal camera, with K alone
        {"distortion_model": "", "d": []},
        {"height": 300},  # the bonnet is cropped off
        {"roi": SimpleNamespace(x_offset=400, y_offset=300, width=100, height=100)},
    ],
)
@pytest.mark.parametrize("rectified", [True, False])
def test_ordinary_calibrations_get_no_remark(change, rectified):
    reading = read_info(camera_info(**change), rectified, topic="/camera/image_raw")
    assert not reading.warnings + reading.notes


@pytest.mark.parametrize("rectified", [True, False])
def test_a_resized_camera_sees_what_a_resized_image_shows(rectified):
    camera = Camera.from_info(camera_info(d=BARREL, p=RIGHT_CAMERA), rectified)
    small = camera.resized(120, 320)
    assert np.allclose(pixels(small), (pixels(camera) + 0.5) / (2, 4) - 0.5, atol=1e-3)
    assert np.allclose(
        pixels(Camera.from_info(camera_info(**info_fields(small)), rectified)), pixels(small)
    )


@pytest.mark.parametrize(
    "text",
    [
        CAMERA_FILE,
        "\ufeff# the front camera\r\n" + CAMERA_FILE.replace("\n", "\r\n"),
        "%YAML:1.0\n---\n" + CAMERA_FILE.replace("_matrix:", "_matrix: !!opencv-matrix"),
        CAMERA_FILE.replace("640", "640.0"),
        CAMERA_FILE.replace("distortion_coefficients", "dist_coeff"),
        CAMERA_FILE.replace("distortion_coefficients", "D").replace(
            "camera_matrix", "cameraMatrix"
        ),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_camera_calibration_s_file_is_read(tmp_path, text, encoding):
    text = text if encoding == "utf-8" else text.lstrip("\ufeff") + "# 20 °C\n"
    (tmp_path / "front.yaml").write_bytes(text.encode(encoding))
    info = read_camera_file(f"file://{tmp_path}/front.yaml")
    raw = Camera(500, 510, 320, 240, 640, 480, frame_id="", distortion=tuple(BARREL))
    assert Camera.from_info(info, rectified=False) == raw
    assert Camera.from_info(info) == Camera(480, 490, 322, 238, 640, 480, frame_id="")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: 1", "no camera_matrix"),
        (CAMERA_FILE.replace("image_width: 640\n", ""), "image_width"),
        (CAMERA_FILE.replace("480, 0, 322, 0,", "480, 0,"), "projection_matrix must be 12"),
        (CAMERA_FILE.replace("3e-02", "small"), "distortion_coefficients"),
        ("[" * 600, "32 levels"),
    ],
    ids=lambda text: text[-20:],
)
def test_a_bad_camera_file_is_refused_by_name(tmp_path, text, words):
    (tmp_path / "front.yaml").write_text(text)
    with pytest.raises(SdsmError, match=rf"front\.yaml: .*{words}"):
        read_camera_file(tmp_path / "front.yaml")


@pytest.mark.parametrize(
    "call",
    [
        lambda: Camera.pinhole("wide", 1, 0, 0, 4, 3),
        lambda: Camera.pinhole(1, 1, None, 0, 4, 3),
        lambda: Camera.pinhole(1, 1, 0, 0, np.inf, 3),
        lambda: Camera(1, 1, 0, 0, 4.5, 3),
        lambda: Camera(1, 1, 0, 0, 4, 3, distortion=None),
        lambda: Camera.from_info({"k": [1] * 9}),
        lambda: Camera.pinhole(1, 1, 0, 0, 4, 3).render("points"),
        lambda: Camera.pinhole(1, 1, 0, 0, 4, 3).render(np.ones((3, 4))),
        lambda: Camera.pinhole(1, 1, 0, 0, 4, 3).render(np.ones((3, 3)), np.eye(3)),
        lambda: Camera.pinhole(1, 1, 0, 0, 4, 3).unproject([1], [1, 2], [1]),
        lambda: Camera.pinhole(1, 1, 0, 0, 4, 3).points_of(None),
    ],
)
def test_arguments_of_the_wrong_type_get_our_error(call):
    with pytest.raises(SdsmError):
        call()


def test_opencv_s_mark_of_a_fisheye_is_read(tmp_path):
    text = CAMERA_FILE.replace("distortion_model: plumb_bob", "fisheye_model: 1")
    (tmp_path / "front.yaml").write_text(text)
    assert Camera.from_info(read_camera_file(tmp_path / "front.yaml"), rectified=False).is_fisheye


@pytest.mark.parametrize(
    ("topic", "change", "is_raw"),
    [
        ("/camera/image_color", {}, True),
        ("/camera/image_mono/compressed", {}, True),
        ("/direct/image_raw", {}, True),
        ("/camera/image_rect_color", {}, False),
        ("/camera/rect/image_raw", {}, False),
        ("/kitti/right/image_raw", {"p": RIGHT_CAMERA}, False),
        ("/kitti/left/image_raw", {"r": cv2.Rodrigues(np.full(3, 0.01))[0].ravel()}, False),
    ],
)
def test_a_lone_camera_s_image_is_raw_if_it_is_named_so(topic, change, is_raw):
    info = camera_info(d=BARREL, **change)
    assert read_info(info, topic=topic).camera == Camera.from_info(info, rectified=not is_raw)
