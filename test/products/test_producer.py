"""Ranges, the body mask, the output scale, the encoding and the cloud."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import exact_scenes as scenes
from support.clouds import cloud_of

from sdsm_ros import Completer, SdsmError, load_model
from sdsm_ros.model import DEFAULT_MODEL
from sdsm_ros.products import OutputOptions, Producer, scaling
from sdsm_ros.products.camera_info import info_fields
from sdsm_ros.ros.node.settings import Settings
from sdsm_ros.sensors.camera import Camera

SMALL = Camera.pinhole(150, 150, 79.5, 40, 160, 96)
TURNED = tuple(cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0].ravel())
LENSES = [
    SMALL,
    replace(SMALL, shift=(-0.5, 0.01, 0.02), skew=0.3),
    replace(SMALL, fx=90, fy=90, distortion=(-0.35, 0.0, 0.001, 0.001)),  # blind in its corners
]


@pytest.fixture(scope="module")
def view():
    return scenes.obstacles(0, 16, camera=SMALL)


@pytest.fixture(scope="module")
def producer():
    return Producer(Completer(load_model(DEFAULT_MODEL), "cpu"))


@pytest.fixture
def make(view, producer):
    def with_options(lidar=None, **options):
        frame = view.rgb, view.sparse if lidar is None else lidar, view.camera
        return producer(*frame, OutputOptions(**options), confidence=True, points=True, sparse=True)

    return with_options


def test_a_sweep_gives_what_its_sparse_image_gives(view, make):
    projected, given = make(view.sweep), make()
    for name in ("depth", "confidence", "points", "sparse"):
        np.testing.assert_array_equal(getattr(projected, name), getattr(given, name))


def test_only_what_is_asked_for_is_made(view, producer):
    made = producer(view.rgb, view.sparse)
    assert made.confidence is made.points is made.sparse is None and made.has_returns
    empty = producer(view.rgb, 0 * view.sparse, view.camera, points=True)
    assert empty.points.shape == (0, 4) and not empty.has_returns


def test_depth_is_announced_first_and_no_later_frame_changes_the_points(view, producer):
    out, seen, options = np.zeros((96, 160), np.float32), [], OutputOptions(edges="smooth")
    frame = view.rgb, (sparse := view.sparse.copy()), view.camera, options
    expected = producer(*frame, points=True).points.copy()
    made = producer(*frame, points=True, out=out, on_depth=lambda: seen.append(out.copy()))
    np.testing.assert_array_equal(seen, [made.depth])
    sparse *= 2
    producer(*frame, points=True)
    np.testing.assert_array_equal(made.points, expected)


def test_the_window_seed_keeps_its_smooth_depth_and_has_sharp_points(view):
    completer = Completer(load_model("lidar16"), "cpu")
    options = OutputOptions(max_gap_px=32, voxel_size=0, max_range=20)
    made = Producer(completer)(view.rgb, view.sparse, view.camera, options, points=True)
    frame = {"rgb": view.rgb, "sparse": view.sparse, "focal_px": 150, "max_gap_px": 32}
    sharp = completer.complete(**frame, edges="sharp")
    np.testing.assert_array_equal(made.points[:, 2], sharp[sharp <= 20])
    smooth = completer.complete(**frame)
    np.testing.assert_array_equal(made.depth, np.where(smooth <= 20, smooth, np.nan))


@pytest.mark.parametrize("scale", [1, 0.5])
def test_a_masked_depth_is_no_return(view, producer, scale):
    masked = np.ma.masked_array(np.where(view.sparse, view.sparse, np.float32(2)), view.sparse == 0)
    options = OutputOptions(output_scale=scale)
    found, expected = (producer(view.rgb, each, None, options) for each in (masked, view.sparse))
    np.testing.assert_array_equal(found.depth, expected.depth)


def test_a_file_is_read_again_only_if_it_is_named_again(tmp_path):
    mask, camera = tmp_path / "body.png", tmp_path / "camera.yaml"
    cv2.imwrite(str(mask), 255 * np.eye(4, dtype=np.uint8))
    camera.write_text("{image_width: 8, image_height: 8, camera_matrix: [9,0,4,0,9,4,0,0,1]}")
    before = Settings(body_mask=str(mask), camera_info_file=str(camera))
    mask.unlink(), camera.unlink()
    after = before.changed(max_range=9)
    assert after.body is before.body and after.camera_file is before.camera_file
    assert (before.max_range, after.max_range) == (0, 9)
    for name, value in ("body_mask", str(mask)), ("camera_info_file", str(camera)), ("sweeps", 0):
        with pytest.raises(SdsmError, match=name):
            after.changed(**{name: value})


def test_ranges_blank_pixels_and_change_no_other(make):
    whole, cut = make(), make(min_range=8, max_range=20)
    inside = (whole.depth >= 8) & (whole.depth <= 20)
    assert (whole.depth < 8).any() and (whole.depth > 20).any()
    np.testing.assert_array_equal(cut.depth, np.where(inside, whole.depth, np.nan))
    np.testing.assert_array_equal(cut.confidence, whole.confidence * inside)
    assert 8 <= cut.points[:, 2].min() < cut.points[:, 2].max() <= 20


def test_low_confidence_blanks_depth_and_points(make):
    whole = make()
    least = float(np.median(whole.confidence[whole.depth > 0]))
    cut = make(min_confidence=least, edges="sharp", voxel_size=0)
    assert (cut.confidence[cut.depth > 0] >= np.float32(least)).all()
    assert 0 < len(cut.points) == (cut.depth > 0).sum() < (whole.depth > 0).sum()


@pytest.mark.parametrize(
    "shrink, white, name", [(1, 255, "m.png"), (2, 1, "m.png"), (1, 255, "ü.jpg")]
)
def test_the_body_is_blank_and_its_returns_do_not_spread(view, make, tmp_path, shrink, white, name):
    mask, sparse = np.zeros((96, 160), np.uint8), view.sparse
    mask[72:] = white
    path = tmp_path / name
    path.write_bytes(cv2.imencode(path.suffix, mask[::shrink, ::shrink])[1].tobytes())
    sparse[72:] = 0
    expected = make(sparse).depth
    sparse[72::2] = 0.8
    made = make(sparse, body_mask=path)
    np.testing.assert_array_equal(made.depth[:72], expected[:72])
    assert np.isnan(made.depth[72:]).all() and not made.confidence[72:].any()
    assert made.points[:, 2].min() > 3


def test_millimetres_are_rounded_and_what_does_not_fit_is_zero(view, make):
    far = view.sparse * np.float32(3)
    metres, counts = make(far).depth, make(far, encoding="16UC1")
    fits = metres < 65.535
    assert counts.depth.dtype == np.uint16 and (metres > 66).any()
    np.testing.assert_allclose(counts.metres, np.where(fits, metres, np.nan), atol=0.00051)
    assert counts.points[:, 2].max() > 66


@pytest.mark.parametrize("scale", [0.5, 0.37])
@pytest.mark.parametrize("lidar", ["sparse", "sweep"])
def test_scaled_outputs_lie_where_their_camera_says(producer, scale, lidar):
    view = scenes.floor(0, 64, 1.0)
    options = OutputOptions(output_scale=scale)
    made = producer(view.rgb, getattr(view, lidar), view.camera, options, points=True)
    assert (
        made.depth.shape == made.rgb.shape[:2] == (2 * round(150 * scale), 2 * round(200 * scale))
    )
    assert made.depth.shape == (made.camera.height, made.camera.width)
    x, _, z = view.in_world(made.camera.points_of(made.depth)).T
    assert abs(np.median(z[x < 10])) < 0.02


@given(st.integers(0, 999), st.integers(1, 40), st.integers(1, 70))
def test_a_scaled_pixel_holds_its_nearest_return(seed, height, width):
    random = np.random.default_rng(seed)
    values = random.choice([0, 0, 0, np.nan, -1, 2000, 3, 5, 9], (40, 70)).astype(np.float32)
    rows, cols = np.nonzero((values > 0) & (values < 1000))
    expected = np.full((height, width), np.inf, np.float32)
    at = ((rows + 0.5) * height // 40).astype(int), ((cols + 0.5) * width // 70).astype(int)
    np.minimum.at(expected, at, values[rows, cols])
    expected[np.isinf(expected)] = 0
    np.testing.assert_array_equal(scaling.scaled_sparse(values, (height, width)), expected)


@pytest.mark.parametrize("rectified", [True, False])
def test_camera_info_describes_the_scaled_camera(rectified):
    roi = SimpleNamespace(x_offset=40, y_offset=20, width=1000, height=600, do_rectify=False)
    fields = {
        "height": 800, "width": 1280, "binning_x": 2, "binning_y": 2, "roi": roi,
        "distortion_model": "plumb_bob", "d": [-0.1, 0.01, 0, 0, 0], "r": TURNED,
        "k": [900, 0, 640, 0, 905, 390, 0, 0, 1],
        "p": [800, 0, 650, -96, 0, 800, 400, 0, 0, 0, 1, 0],
    }  # fmt: skip
    head = SimpleNamespace(frame_id="camera_optical")
    info = SimpleNamespace(header=head, **fields)
    expected = scaling.scaled_camera(Camera.from_info(info, rectified), (100, 167))
    no_roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0)
    scaled = SimpleNamespace(header=head, roi=no_roi, **info_fields(expected))
    points = [[1, 0.5, 4], [-2, -1, 9]]
    found = Camera.from_info(scaled, rectified)
    np.testing.assert_allclose(found.project(points)[:3], expected.project(points)[:3], atol=1e-3)
    assert (found.height, found.width) == (100, 167)
    np.testing.assert_array_equal(scaled.k.reshape(3, 3), scaled.p.reshape(3, 4)[:, :3])


@pytest.mark.parametrize("camera", LENSES)
@pytest.mark.parametrize("voxel", [0, 0.25, 3.0])
def test_the_cloud_is_the_first_pixel_of_each_voxel(view, camera, voxel):
    depth = np.where(view.truth > 0, view.truth * np.float32(1.00123), np.float32(np.nan))
    every = cloud_of(depth, view.rgb, camera, 0)
    places = camera.points_of(depth)
    reached = np.isfinite(places[:, 0])
    np.testing.assert_allclose(every[:, :3], places[reached], atol=1e-4)
    colours = view.rgb[depth > 0][reached] @ [1 << 16, 1 << 8, 1]
    np.testing.assert_array_equal(every.view(np.uint32)[:, 3], colours)
    if voxel:
        cells = np.floor(every[:, :3] * np.float32(1 / voxel)).astype(int)
        first = np.sort(np.unique(cells, axis=0, return_index=True)[1])
        np.testing.assert_array_equal(cloud_of(depth, view.rgb, camera, voxel), every[first])


def test_the_default_cloud_is_bounded_whatever_the_depth():
    camera = Camera.pinhole(200, 200, 320, 200, 640, 400)
    depth = np.random.default_rng(0).uniform(1, 90, (400, 640)).astype(np.float32)
    points = cloud_of(depth, np.zeros((400, 640, 3), np.uint8), camera, -1)
    assert len(points) > 8000 and points.nbytes <= 1 << 20


def test_bad_options_and_frames_are_named(view, producer, tmp_path):
    cv2.imwrite(str(tmp_path / "white.png"), np.full((4, 4), 255, np.uint8))
    cv2.imwrite(str(tmp_path / "square.png"), np.eye(4, dtype=np.uint8))
    (tmp_path / "text.png").write_text("no picture")
    for options, words in [
        ({"min_range": 5, "max_range": 4}, "must exceed min_range"),
        ({"voxel_size": -0.5}, "voxel_size must be"),
        ({"body_mask": tmp_path}, "is no file"),
        ({"body_mask": 3}, "body_mask must be text"),
        ({"body_mask": tmp_path / "white.png"}, "covers every pixel"),
        ({"body_mask": tmp_path / "text.png"}, "text.png"),
        ({"body_mask": tmp_path / "square.png"}, "4×4, which is not the shape of the 160×96"),
    ]:
        with pytest.raises(SdsmError, match=words):
            producer(view.rgb, view.sparse, options=OutputOptions(**options))
    for arguments, keywords, words in [
        ((view.sweep,), {}, "needs the camera's calibration"),
        ((view.sparse,), {"points": True}, "needs the camera's calibration"),
        ((view.sparse[1:],), {}, "160×95"),
        ((view.sparse, scenes.WIDE_LENS), {}, "400×300"),
        ((view.sparse.tolist(),), {}, "a Sweep or several, not a list"),
        ((view.sparse,), {"out": np.empty((96, 160))}, "96×160 float32"),
    ]:
        with pytest.raises(SdsmError, match=words):
            producer(view.rgb, *arguments, **keywords)
