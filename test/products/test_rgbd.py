"""Depth for every image."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.hall_drive import CAMERA, share_right, share_wrong, view
from support.targets import CUDA_TARGETS, completer_on, share_agreeing

from sdsm_ros import SdsmError, load_model
from sdsm_ros.backends.cpu.key_depth import keep_firm, moved
from sdsm_ros.backends.interface import Moves
from sdsm_ros.products import OutputOptions, Producer
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera

MODEL = load_model("open")
LENSES = {
    "barrel": replace(CAMERA, distortion=(-0.25, 0.08, 0.001, -0.001)),
    "fisheye": replace(CAMERA, fx=180, fy=180, distortion_model="equidistant"),
}


def keyed(camera=CAMERA, target="cpu", posed=True, change=lambda rgb: rgb, **options):
    """A producer that has had the first sweep, and that sweep's outputs."""
    producer, now = Producer(completer_on(target, MODEL)), view(0, camera)
    made = producer(
        change(now.rgb), now.sweep, camera, OutputOptions(**options), stamp_ns=now.stamp_ns,
        pose=now.pose if posed else None, rgbd=True, confidence=True,
    )  # fmt: skip
    return producer.rgbd, made, producer.rgbd.at_sweep(confidence=made.confidence)


@pytest.mark.parametrize("posed", [True, False])
def test_depth_follows_the_camera_and_the_walker(posed):
    rgbd, dense, own = keyed(posed=posed)
    first = view(0)
    assert share_right(own.depth, first.truth) > share_right(dense.depth, first.truth) - 0.05
    missed = (own.depth > 1.1 * first.truth)[first.walker].mean()
    for now in view(1), view(2):
        made = rgbd.between(now.rgb, now.stamp_ns, now.pose if posed else None)
        assert share_right(made.depth, now.truth) > 0.85 * share_right(own.depth, first.truth)
        assert share_wrong(made.depth, now.truth) < share_wrong(own.depth, first.truth) + 0.005
        assert (made.depth > 1.1 * now.truth)[now.walker].mean() < missed + 0.02
        assert share_right(made.depth[now.walker], now.truth[now.walker]) > 0.4
        assert np.array_equal(made.confidence > 0, made.depth > 0)
        assert np.allclose(made.pose, now.pose, atol=0.01) if posed else made.pose is None


def test_what_comes_into_view_is_unknown_and_a_new_exposure_is_no_change():
    rgbd, now = keyed()[0], view(1)
    plain = rgbd.between(now.rgb, now.stamp_ns, now.pose).depth
    rgb, ball = cv2.convertScaleAbs(now.rgb, alpha=0.8), np.s_[70:100, 200:230]
    rgb[ball] = 20, 130, 40
    depth = rgbd.between(rgb, now.stamp_ns, now.pose).depth
    assert np.isfinite(plain[ball]).mean() > 0.5 and np.isnan(depth[ball]).all()
    assert np.isfinite(depth).sum() > 0.93 * np.isfinite(plain).sum()


def test_the_image_overrules_odometry_that_jumps():
    now = view(2)
    made = keyed()[0].between(now.rgb, now.stamp_ns, now.pose @ rigid.rigid(np.eye(3), (1, 0, 0)))
    np.testing.assert_allclose(made.pose, now.pose, atol=0.03)


def test_no_stale_depth_is_given():
    rgbd, first, now = keyed(input_timeout=0.05)[0], view(0), view(1)
    assert rgbd.between(now.rgb, now.stamp_ns, now.pose)
    assert not rgbd.between(now.rgb, first.stamp_ns + 51_000_000, now.pose)
    assert not rgbd.between(now.rgb, first.stamp_ns - 1, now.pose)
    assert not rgbd.between(now.rgb[:100], now.stamp_ns, now.pose)
    assert not rgbd.between(now.rgb[::-1, ::-1], now.stamp_ns)
    assert not rgbd.between(np.full_like(now.rgb, 128), now.stamp_ns)
    with pytest.raises(SdsmError, match="new frame"):
        rgbd.at_sweep()
    rgbd, _, own = keyed(change=lambda rgb: rgb // 16)
    assert np.isfinite(own.depth).any()
    assert np.isnan(rgbd.between(now.rgb // 16, now.stamp_ns, now.pose).depth).all()


@pytest.mark.parametrize("lens", LENSES)
def test_a_raw_camera_becomes_a_pinhole(lens):
    rgbd, _, own = keyed(LENSES[lens])
    pinhole, now = own.camera, view(2, LENSES[lens])
    assert pinhole.fx < LENSES[lens].fx and not pinhole.is_fisheye and not any(pinhole.distortion)
    ideal, _, ideal_own = keyed(pinhole)
    seen = view(2, pinhole)
    for made, expected, truth in [
        (own, ideal_own, view(0, pinhole).truth),
        (
            rgbd.between(now.rgb, now.stamp_ns, now.pose),
            ideal.between(seen.rgb, now.stamp_ns, now.pose),
            seen.truth,
        ),
    ]:
        assert cv2.absdiff(made.rgb, expected.rgb).mean() < 4
        assert share_right(made.depth, truth) > share_right(expected.depth, truth) - 0.04
        assert share_wrong(made.depth, truth) < share_wrong(expected.depth, truth) + 0.01


def test_the_outputs_options_hold_between_sweeps(tmp_path):
    body = np.zeros((CAMERA.height, CAMERA.width), np.uint8)
    body[100:, :80] = 255
    cv2.imwrite(str(tmp_path / "body.png"), body)
    options = {"output_scale": 0.5, "encoding": "16UC1", "min_range": 3, "max_range": 6}
    (rgbd, _, own), now = keyed(body_mask=tmp_path / "body.png", **options), view(2)
    for made in own, rgbd.between(now.rgb, now.stamp_ns, now.pose):
        assert made.depth.dtype == np.uint16 and made.camera == CAMERA.resized(88, 162)
        assert made.rgb.shape[:2] == made.depth.shape == (88, 162)
        known = made.depth[made.depth > 0]
        assert len(known) > 1500 and known.min() >= 3000 and known.max() <= 6000
        assert not made.depth[50:, :40].any()


@pytest.mark.parametrize("size", [(1, 1), (3, 200), (97, 99), (100, 700)])
def test_any_size_is_served(size):
    random, camera = np.random.default_rng(0), Camera.pinhole(99, 99, 0, 0, *size[::-1])
    rgb, producer = (
        random.integers(0, 255, (*size, 3), np.uint8),
        Producer(completer_on("cpu", MODEL)),
    )
    producer(rgb, np.full(size, 5.0), camera, stamp_ns=1, pose=np.eye(4), rgbd=True)
    own = producer.rgbd.at_sweep().depth
    np.testing.assert_array_equal(producer.rgbd.between(rgb, 2, np.eye(4)).depth, own)
    rgb[:5, :5] = 0
    producer.rgbd.between(rgb, 3)


def test_a_ramp_between_two_surfaces_is_unknown_and_a_floor_is_not():
    floor = np.repeat(200 / np.arange(25, 85, dtype=np.float32)[:, None], 40, axis=1)
    ramp = np.repeat(np.interp(np.arange(60), (27, 33), (6, 4)).astype("f4")[:, None], 40, axis=1)
    blanked = []
    for depth in floor, ramp:
        kept, rules = np.empty_like(depth), np.float32([0.0024, 8, 0.03, 0])
        depth.flags.writeable = False
        keep_firm(depth, np.full_like(kept, 0.85), 1, 12, *rules, np.empty(64, "f4"), kept)
        blanked.append(np.flatnonzero(np.isnan(kept[12:-12]).any(axis=1)) + 12)
    assert not len(blanked[0]) and {28, 29, 31, 32, 33} <= {*blanked[1]} <= {*range(28, 34)}


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 20), st.integers(0, 99))
def test_blocks_move_as_their_pixels_would(height, width, block_px, seed):
    random = np.random.default_rng(seed)
    plane = random.uniform(1, 9, (height, width)).astype(np.float32)
    blocks = random.integers(-9, 10, (max(height // block_px, 1), max(width // block_px, 1), 3))
    y, x = np.indices(plane.shape)
    right, down, factor = blocks[
        np.minimum(y // block_px, len(blocks) - 1), np.minimum(x // block_px, blocks.shape[1] - 1)
    ].transpose(2, 0, 1)
    expected = (
        np.pad(plane, 9, constant_values=np.nan)[y + down + 9, x + right + 9] - 0.5
    ) * factor
    expected[(expected < 1) | (expected > 40)] = np.nan
    moves = Moves(blocks.astype(np.float32), block_px, 0.5, 1.0, 40.0)
    np.testing.assert_allclose(moved(plane, moves, np.empty_like(plane)), expected, rtol=1e-6)


@pytest.mark.parametrize("target", CUDA_TARGETS)
@pytest.mark.parametrize(("camera", "encoding"), [(CAMERA, "32FC1"), (LENSES["barrel"], "16UC1")])
def test_cuda_gives_the_cpus_depth(target, camera, encoding):
    found, now = [], view(2, camera)
    for name in "cpu", target:
        rgbd, _, own = keyed(camera, name, encoding=encoding, output_scale=0.4, max_range=9)
        found.append([own.depth, rgbd.between(now.rgb, now.stamp_ns, now.pose).depth])
        for _ in range(2):  # the second is page-locked
            rgbd.between(now.rgb, now.stamp_ns, now.pose, out := found[-1][1])
        assert (out > 0).mean() > 0.2
    unit = 1000 if encoding == "16UC1" else 1
    assert share_agreeing(np.divide(found[1], unit), np.divide(found[0], unit)) > 0.995
