"""What goes in and what comes out, over real DDS."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

pytest.importorskip("rclpy")

from rclpy.qos import ReliabilityPolicy
from sensor_msgs.msg import CameraInfo, CompressedImage
from support.live_ros import LATCHED, OK, WARN, camera_info, header, image, pixels_of, scene

from sdsm_ros import Completer, SdsmError, __version__, load_model, save_model
from sdsm_ros.model import DEFAULT_MODEL, Amle, Sensor
from sdsm_ros.model.advice import density_advice
from sdsm_ros.products import Producer
from sdsm_ros.ros.node.settings import NAMES
from sdsm_ros.sensors.camera import Camera

pytestmark = pytest.mark.ros
RGB, SPARSE = scene()


def test_depth_equals_the_library_and_has_the_images_header(start, probe, reference):
    start()
    probe.send("image", image(RGB, 1000))
    sweep = image(SPARSE, 1020)
    sweep.header.frame_id = "other"
    probe.send("sparse_depth", sweep)
    depth = probe.answer(1000)
    assert (depth.header, depth.encoding, depth.step) == (header(1000), "32FC1", 160)
    assert_array_equal(pixels_of(depth), reference(RGB, SPARSE))
    status = probe.status(frames_in=1, frames_out=1, backend="cpu", pairing_offset_ms="-20.00")
    assert float(status["latency_p99_ms"]) > 0
    assert (status["version"], status["model"]) == (__version__, DEFAULT_MODEL)


def test_a_window_model_gives_smooth_depth_up_to_32_pixels_from_a_return(start, probe):
    start(model="kitti")
    rgb, sparse = scene(height=80)
    sparse[:40] = 0
    expected = Completer(load_model("kitti"), "cpu").complete(rgb, sparse, max_gap_px=32)
    assert np.isnan(expected[:8]).all() and np.isfinite(expected[40:]).all()
    assert_array_equal(probe.complete(rgb, sparse, 0), expected)


def test_layouts_of_the_same_frame_give_the_same_depth(start, probe, reference):
    start()
    millimetres = (SPARSE * 1000).astype(np.uint16)
    holes = np.resize(np.float32([np.nan, np.inf, -np.inf, -1, 0]), SPARSE.shape)
    variants = [
        ((RGB[..., ::-1], "bgr8", 5), (SPARSE, None, 3)),
        ((np.dstack([RGB, RGB[..., 0]]), "rgba8"), (SPARSE.astype(">f4"),)),
        (((RGB * np.uint16(257)).astype(">u2"), "rgb16"), (millimetres,)),
        ((RGB,), (millimetres.astype(">u2"), "mono16")),
        ((RGB,), (np.where(SPARSE > 0, SPARSE, holes),)),
    ]
    for at, (colour, depth) in enumerate(variants, 1):
        probe.send("image", image(colour[0], 100 * at, *colour[1:]))
        probe.send("sparse_depth", image(depth[0], 100 * at, *depth[1:]))
        found = pixels_of(probe.answer(100 * at))
        np.testing.assert_allclose(found, reference(RGB, SPARSE), rtol=1e-4)


def test_another_depth_unit(start, probe, reference):
    start(depth_unit=1 / 256)
    found = probe.complete(RGB, (SPARSE * 256).astype(np.uint16), 0)
    assert_array_equal(found, reference(RGB, SPARSE))


def test_compressed_input_is_recognised_from_its_publisher(start, probe, reference):
    start()
    colour = CompressedImage(header=header(5), format="rgb8; png compressed bgr8")
    colour.data.frombytes(cv2.imencode(".png", RGB[..., ::-1])[1].tobytes())
    depth = CompressedImage(header=header(5), format="16UC1; compressedDepth png")
    depth.data.frombytes(bytes(12) + cv2.imencode(".png", np.uint16(SPARSE * 1000))[1].tobytes())
    probe.send("image", colour)
    probe.send("sparse_depth", depth)
    np.testing.assert_allclose(pixels_of(probe.answer(5)), reference(RGB, SPARSE), rtol=1e-4)


def test_sizes_may_be_odd_and_change(start, probe, reference):
    start()
    for at, size in enumerate([(1, 1), (7, 13), (13, 7), (24, 40)]):
        rgb, sparse = scene(at, *size)
        sparse[0, 0] = 4
        assert_array_equal(probe.complete(rgb, sparse, 100 * at), reference(rgb, sparse))


def test_no_depth_is_invented_far_from_a_return(start, probe):
    start()
    rgb, sparse = np.zeros((80, 8, 3), np.uint8), np.zeros((80, 8), np.float32)
    assert np.isnan(probe.complete(rgb, sparse, 0)).all()
    probe.status("no return", level=WARN)
    sparse[79, 3] = 7
    assert np.isnan(probe.complete(rgb, sparse, 50)[:5]).all()
    assert probe.set("max_gap_px", 32).successful
    found = probe.complete(rgb, sparse, 100)
    assert np.isnan(found[:47]).all()
    np.testing.assert_allclose(found[47:], 7, rtol=1e-5)
    assert probe.set("max_gap_px", 0).successful and probe.set("edges", "smooth").successful
    np.testing.assert_allclose(probe.complete(rgb, sparse, 200), 7, rtol=1e-5)


@pytest.mark.parametrize(
    ("topic", "fields", "reason", "phrase"),
    [
        ("image", {"encoding": "nonsense"}, "bad_image", "nonsense"),
        ("image", {"height": 25}, "bad_image", "40×25"),
        ("image", {"width": 0}, "bad_image", "empty"),
        ("image", {"width": 10**5, "height": 10**5}, "bad_image", "megapixels"),
        ("sparse_depth", {"encoding": "rgb8"}, "bad_lidar", "rgb8"),
        ("sparse_depth", {"height": 23}, "size_mismatch", "40×23"),
    ],
)
def test_a_bad_frame_is_counted_and_the_next_is_served(
    start, probe, reference, topic, fields, reason, phrase
):
    start()
    messages = {"image": image(RGB, 0), "sparse_depth": image(SPARSE, 0)}
    for name, value in fields.items():
        setattr(messages[topic], name, value)
    for name, message in messages.items():
        probe.send(name, message)
    probe.status(phrase, **{f"dropped_{reason}": 1})
    assert_array_equal(probe.complete(RGB, SPARSE, 100), reference(RGB, SPARSE))
    assert len(probe.depths) == 1


def test_latched_camera_info_sets_the_focal_length_and_is_passed_on(start, probe, reference):
    camera = Camera.pinhole(300, 300, 20, 12, 40, 24)
    probe.offer("camera_info", CameraInfo, LATCHED)
    probe.send("camera_info", camera_info(camera))
    infos = probe.listen("dense/camera_info", CameraInfo)
    start()
    probe.keep_sending(RGB, SPARSE, 1000, lambda: infos)
    assert_array_equal(probe.complete(RGB, SPARSE, 10**7), reference(RGB, SPARSE, focal_px=300))
    assert not np.array_equal(reference(RGB, SPARSE), reference(RGB, SPARSE, focal_px=300))
    expected = camera_info(camera, 10**7)
    expected.distortion_model, expected.d = "plumb_bob", [0.0] * 5
    assert probe.answer(10**7, infos) == expected


def test_unusable_camera_info_does_not_stop_depth_input(start, probe, reference):
    start()
    probe.send("camera_info", CameraInfo())
    probe.keep_sending(
        RGB, SPARSE, 0, lambda: "camera_info is ignored" in probe.statuses[-1].message
    )
    assert_array_equal(probe.complete(RGB, SPARSE, 10**7), reference(RGB, SPARSE))


def test_confidence_is_published_and_masks_the_depth(start, probe, reference):
    confidences = probe.listen("dense/confidence")
    expected = np.empty_like(SPARSE)
    dense = reference(RGB, SPARSE, confidence=expected)
    limit = float(np.median(expected[np.isfinite(dense)]))
    start(min_confidence=limit)
    probe.keep_sending(RGB, SPARSE, 0, lambda: confidences and probe.depths)
    assert_array_equal(pixels_of(confidences[0]), expected)
    assert_array_equal(pixels_of(probe.depths[0]), np.where(expected < limit, np.nan, dense))
    assert np.isnan(dense).mean() < np.isnan(pixels_of(probe.depths[0])).mean() < 1


def test_outputs_without_a_subscriber_are_not_computed(start, probe, monkeypatch):
    calls = []
    produce = Producer.serving

    def noting(self, request):
        calls.append([name for name in ("confidence", "points", "marks") if getattr(request, name)])
        return produce(self, request)

    start()
    probe.complete(RGB, SPARSE, 0)
    monkeypatch.setattr(Producer, "serving", noting)
    probe.send("camera_info", camera_info(Camera.pinhole(300, 300, 20, 12, 40, 24)))
    for at in (100, 200):
        probe.complete(RGB, SPARSE, at)
    assert calls == [[], []]


def test_the_model_is_swapped_and_a_bad_one_is_rejected(start, probe, reference, tmp_path):
    other = replace(load_model("kitti"), amle=Amle(sweeps=7))
    save_model(other, tmp_path / "other.yaml")
    (tmp_path / "bad.yaml").write_text("format: 1\nreversable: 1\n")
    start()
    before = probe.complete(RGB, SPARSE, 0)
    assert probe.set("model", str(tmp_path / "other.yaml")).successful
    probe.status(model=tmp_path / "other.yaml")
    result = probe.set("model", str(tmp_path / "bad.yaml"))
    assert not result.successful and "reversable" in result.reason
    after = probe.complete(RGB, SPARSE, 100)
    assert_array_equal(after, reference(RGB, SPARSE, other))
    assert not np.array_equal(before, after)
    probe.status(model=tmp_path / "other.yaml")


def test_the_terms_of_each_models_weights_are_logged(start, probe, capfd, tmp_path):
    model, path = load_model(DEFAULT_MODEL), tmp_path / "model.yaml"
    start()
    assert f"weights: {model.terms}" in capfd.readouterr().err and model.terms
    for terms, logged in ("", "its file states none"), ("odd\0 \ud800 %s", "odd ? %s"):
        save_model(replace(model, terms=terms), path)
        assert probe.set("model", str(path)).successful
        assert f"the terms of {path}'s weights: {logged}" in capfd.readouterr().err


def test_unexpected_density_names_a_better_model(start, probe, tmp_path):
    rgb, sparse = np.zeros((96, 200, 3), np.uint8), np.zeros((96, 200), np.float32)
    sparse[::4, ::4] = 10
    model = replace(load_model("kitti"), sensor=Sensor(720, 1 / 16))
    save_model(model, tmp_path / "model.yaml")
    start(model=str(tmp_path / "model.yaml"), input_timeout=60)
    probe.complete(rgb, sparse, 0)
    probe.status(level=OK, frames_out=1)
    assert probe.set("model", "kitti").successful
    probe.status(model="kitti")
    sparse[np.arange(96) % 20 > 0] = 0
    probe.complete(rgb, sparse, 100)
    probe.status(density_advice(load_model("kitti"), sparse), level=WARN)


def test_parameters_are_described_and_checked(start, probe):
    node = start()
    assert all(node.describe_parameter(name).description for name in NAMES)
    assert node.describe_parameter("min_confidence").floating_point_range[0].to_value == 1
    assert probe.set("min_confidence", 0).successful
    assert probe.set("extrinsic", [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0]).successful
    refused = [("min_confidence", 2), ("max_gap_px", -2), ("backend", "cuda"), ("extrinsic", "1 2")]
    refused += [("sync_tolerance", "soon"), ("sync_tolerance", float("nan"))]
    assert [pair for pair in refused if probe.set(*pair).successful] == []


@pytest.mark.parametrize(
    "parameters", [{"input": "cloud"}, {"threads": -1}, {"rectified": "yes"}, {"model": "nothing"}]
)
def test_a_bad_parameter_at_start_up_is_named(start, parameters):
    with pytest.raises(SdsmError, match=next(iter(parameters))):
        start(**parameters)


def test_output_qos_can_be_overridden(start, probe):
    topic = f"{probe.get_namespace()}/dense/confidence"
    start(**{f"qos_overrides.{topic}.publisher.reliability": "best_effort"})
    for name, expected in (("confidence", "BEST_EFFORT"), ("depth", "RELIABLE")):
        found = probe.until(lambda name=name: probe.get_publishers_info_by_topic(f"dense/{name}"))
        assert found[0].qos_profile.reliability == ReliabilityPolicy[expected]
