"""The path on the GPU, against the host's."""

import functools
from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import exact_scenes as scenes
from support import sample_messages
from support.clouds import cloud_of
from support.model_strategies import quadrant_model
from support.targets import CUDA_TARGETS, completer_on, emulated_cupy

from sdsm_ros import BackendError, Completer
from sdsm_ros.model import Model
from sdsm_ros.products import OutputOptions, Producer, steps
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import Cloud, read_layout
from sdsm_ros.sensors.projection import Motion, Sweep
from sdsm_ros.sensors.rigid import rigid

on_cuda = pytest.mark.parametrize("target", CUDA_TARGETS)
SMALL = Camera.pinhole(90, 90, 49.5, 24, 101, 59)
TURN = cv2.Rodrigues(np.array([0.02, -0.03, 0.01]))[0]
LENSES = {
    "pinhole": SMALL,
    "shifted": replace(SMALL, shift=(-0.5, 0.01, 0.02), skew=0.3),
    "barrel": replace(SMALL, fx=60, fy=60, distortion=(-0.35, 0.0, 0.001, 0.001)),
    "rational": replace(SMALL, distortion=(0.2, -0.1, 0.002, -0.001, 0.01, 0.3, -0.05, 0.02)),
    "fisheye": replace(SMALL, distortion_model="equidistant", distortion=(0.1, -0.02, 0.01, 0.003)),
    "ideal fisheye": replace(SMALL, distortion_model="equidistant"),
}
MOTION = Motion(rigid(TURN, (0.1, 0, -0.3)), np.array([0.5, 0, 13]), np.array([0.1, 0.6, 0]))
MODELS = {"quadrant": quadrant_model(), "lattice": quadrant_model(0.5), "window": Model()}
EVERYTHING = {"confidence": True, "points": True, "sparse": True}


@functools.cache
def view(seed=0):
    return scenes.obstacles(seed, 16, camera=SMALL)


@functools.cache
def _producer(target):
    return Producer(completer_on(target, Model()))


def producer_on(target, model):
    producer = _producer(target)
    producer.completer.model = model
    return producer


def message(points, kinds="<f4 <f4 <f4", time=None, rows=1, padding=0, start=0):
    """Fields in reverse order, `start` bytes into the point, with fillers among the points."""
    kinds, points = kinds.split(), points[: len(points) // rows * rows].copy()
    points[::17] = 0
    if "f" in kinds[0]:
        points[5::23, 0], points[7::29, 0] = np.nan, np.inf
    columns = dict(zip("xyz", points.T, strict=True))
    if time:
        kind, unit, origin = time
        kinds.append(kind)
        columns["t"] = (np.linspace(0, 0.1, len(points)) + origin) / unit
    ends = start + np.cumsum([0, *(np.dtype(kind).itemsize for kind in kinds[::-1])])
    layout = {"names": list(columns), "formats": kinds, "offsets": ends[-2::-1].tolist()}
    grid = np.zeros(len(points), {**layout, "itemsize": int(ends[-1])})
    for name, values in columns.items():
        grid[name] = values
    if time:
        grid["t"][1] = (origin + 3) / unit  # out of range, and not among those that are sampled
    return sample_messages.cloud(grid.reshape(rows, -1), padding, seconds=1_700_000_000)


def check_projection(target, sweep, camera):
    rgb = np.zeros((camera.height, camera.width, 3), np.uint8)
    made = producer_on(target, Model())(rgb, sweep, camera, sparse=True)
    expected = sweep.project(camera)
    np.testing.assert_allclose(made.sparse, expected.sparse, rtol=1e-6)
    assert (made.warning, made.has_returns) == (expected.warning, expected.sparse.any())
    return expected.sparse


@on_cuda
@pytest.mark.parametrize("lens", LENSES)
@pytest.mark.parametrize("motion", [None, MOTION])
def test_every_lens_puts_each_point_on_the_hosts_pixel(target, lens, motion):
    random = np.random.default_rng(0)
    points = random.normal(0, 10, (20_000, 3)).astype(np.float32)  # all around, many to a pixel
    times = random.uniform(-0.05, 0.05, len(points)).astype(np.float32)
    sweep = Sweep(Cloud(points, times), view().camera_from_lidar, motion)
    assert np.count_nonzero(check_projection(target, sweep, LENSES[lens])) > 500


@on_cuda
@pytest.mark.parametrize(
    "layout",
    [
        {},
        {"time": ("<u4", 1e-9, 0), "rows": 16, "padding": 12, "start": 32},
        {"time": ("<f8", 1, 1_700_000_000), "start": 3, "rows": 2, "padding": 1},
        {"time": (">f4", 1, -0.1), "kinds": ">f4 >f8 >f4"},
        {"time": ("<i4", 1e-6, -0.1), "kinds": "<u1 <i2 <i1"},
        {"time": (">u2", 1e-3, 0), "kinds": ">u2 >i4 >i2", "start": 1},
    ],
)
def test_any_layout_is_read_as_the_host_reads_it(target, layout):
    raw = read_layout(message(view().cloud.points, **layout))
    assert len(raw.grid.dtype.names) == 3 + ("time" in layout)
    assert check_projection(target, Sweep(raw, view().camera_from_lidar, MOTION), SMALL).any()


@on_cuda
@pytest.mark.parametrize("points", [np.empty((0, 3)), np.zeros((3, 3)), [(0, 0, -5)] * 9])
def test_a_sweep_that_shows_nothing_warns_as_on_the_host(target, points):
    grid = np.array(points, np.float32).view("f4,f4,f4").reshape(1, -1)
    grid.dtype.names = "x", "y", "z"
    raw = read_layout(sample_messages.cloud(grid))
    assert not check_projection(target, Sweep(raw, np.eye(4)), SMALL).any()


def check_against_host(target, model, lidar, options, camera=SMALL, rgb=None, **keywords):
    frame = view().rgb if rgb is None else rgb, lidar, camera, options
    expected = producer_on("cpu", model)(*frame, **EVERYTHING, **keywords)
    made = producer_on(target, model)(*frame, **EVERYTHING, **keywords)
    assert made.depth.dtype == expected.depth.dtype and made.camera == expected.camera
    assert (made.has_returns, made.warning) == (expected.has_returns, expected.warning)
    np.testing.assert_allclose(made.sparse, expected.sparse, rtol=1e-6)
    for name, tolerance in ("metres", 1.1e-3), ("confidence", 2e-3):
        got, wanted = getattr(made, name), getattr(expected, name)
        assert np.isclose(got, wanted, 1e-4, tolerance, equal_nan=True).mean() >= 0.998, name
    assert len(made.points) == pytest.approx(len(expected.points), rel=0.02, abs=2)
    return made


@on_cuda
@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"edges": "sharp", "min_range": 6, "max_range": 20, "voxel_size": 0.5},
        {"edges": "smooth", "min_confidence": 0.4, "encoding": "16UC1", "max_gap_px": 0},
        {"edges": "smooth", "max_range": 12, "voxel_size": 0},
        {"output_scale": 0.5, "voxel_size": 0, "max_gap_px": 3, "drop_isolated": False},
    ],
)
def test_the_outputs_are_the_hosts(target, model, options):
    for seed in range(3):  # launches, then the graph as it is recorded, and as it is replayed
        lidar, rgb = view(seed).sweep, view(seed).rgb
        made = check_against_host(target, MODELS[model], lidar, OutputOptions(**options), rgb=rgb)
        assert len(made.points) > 20


@on_cuda
@pytest.mark.parametrize("lidar", ["sweep", "sparse"])
def test_the_body_is_masked_and_a_new_mask_takes_effect(target, lidar, tmp_path):
    for left in 0, 0, 60:
        mask = np.zeros((SMALL.height, SMALL.width), np.uint8)
        mask[30:, left : left + 30] = 255
        cv2.imwrite(str(tmp_path / "body.png"), mask)
        options = OutputOptions(body_mask=tmp_path / "body.png")
        made = check_against_host(target, MODELS["quadrant"], getattr(view(), lidar), options)
        assert np.isnan(made.depth[mask > 0]).all() and not made.sparse[mask > 0].any()


@on_cuda
@settings(max_examples=15)
@given(st.integers(1, 40), st.integers(1, 70), st.floats(0.002, 1), st.integers(0, 99))
def test_the_window_seeds_confidence_at_any_size_and_density(target, height, width, density, seed):
    random = np.random.default_rng(seed)
    sparse = random.uniform(60, 62, (height, width)) * (random.random((height, width)) < density)
    frame = np.zeros((height, width, 3), np.uint8), sparse.astype(np.float32)
    made, expected = (producer_on(on, Model())(*frame, confidence=True) for on in (target, "cpu"))
    np.testing.assert_allclose(made.confidence, expected.confidence, atol=1e-4)


@on_cuda
@pytest.mark.parametrize("lens", ["pinhole", "shifted", "barrel"])
@pytest.mark.parametrize(("voxel_size", "most"), [(0, 1), (0.3, 1), (-1, 10**6), (-1, 60)])
def test_the_cloud_is_the_one_that_the_host_makes_of_that_depth(
    target, lens, voxel_size, most, monkeypatch
):
    monkeypatch.setattr(steps, "MOST_AUTO_POINTS", most)
    camera, options = LENSES[lens], OutputOptions(edges="sharp", voxel_size=voxel_size)
    made = producer_on(target, Model())(view().rgb, view().sweep, camera, options, points=True)
    expected = cloud_of(made.depth, view().rgb, camera, voxel_size)
    assert len(expected) > 10
    np.testing.assert_allclose(made.points[:, :3], expected[:, :3], rtol=1e-6, atol=1e-6)
    assert (made.points.view(np.uint32) == expected.view(np.uint32))[:, 3].all()


@on_cuda
def test_results_outlast_the_next_frame(target):
    producer = producer_on(target, MODELS["quadrant"])
    first, again = (producer(view().rgb, view().sweep, SMALL, **EVERYTHING) for _ in range(2))
    kept = [getattr(first, name).tobytes() for name in ("depth", *EVERYTHING)]
    producer(view(1).rgb, view(1).sweep, SMALL, **EVERYTHING)
    assert [getattr(again, name).tobytes() for name in ("depth", *EVERYTHING)] == kept


@pytest.mark.emulated
def test_neither_the_order_of_threads_nor_mapped_memory_changes_a_bit():
    results = []
    for other in False, True:
        with emulated_cupy(integrated=other) as cupy:
            cupy.backwards = other
            producer = Producer(Completer(MODELS["quadrant"], "cuda"))
        options = OutputOptions(voxel_size=0.5, encoding="16UC1")
        made = producer(view().rgb, view().sweep, SMALL, options, **EVERYTHING)
        results.append([getattr(made, name).tobytes() for name in ("depth", *EVERYTHING)])
    assert results[0] == results[1]


@pytest.mark.emulated
@pytest.mark.parametrize("wanted", [{}, EVERYTHING])
def test_inputs_go_up_once_graphs_run_and_only_what_is_wanted_comes_down(wanted, monkeypatch):
    with emulated_cupy() as cupy:
        producer = Producer(Completer(MODELS["quadrant"], "cuda"))
    monkeypatch.setattr("sdsm_ros.sensors.clouds.RawCloud.decode", None)
    for length in 3000, 3300, 2900:  # the graph outlives a change of length, and of pose
        raw = read_layout(message(view().cloud.points[:length]))
        mount = rigid(np.eye(3), (0, 0, length / 1e4)) @ view().camera_from_lidar
        cupy.log.clear()
        cupy.allocations = 0
        made = producer(view().rgb, Sweep(raw, mount), SMALL, **wanted)
    assert cupy.moved("up") == [512 + raw.data.size, view().rgb.nbytes]
    assert cupy.log.index("graph") < cupy.log.index(
        ("up", view().rgb.nbytes)
    )  # while the host copies the image
    assert cupy.log.count("graph") == 2 + bool(wanted) and cupy.allocations == 0
    results = [getattr(made, name).nbytes for name in ("depth", *wanted)]
    assert sorted(cupy.moved("down")) == sorted([4, 8, 16, *[16] * bool(wanted), *results])


@pytest.mark.emulated
def test_a_fault_leaves_the_callers_array_alone():
    with emulated_cupy() as cupy:
        producer = Producer(Completer(Model(), "cuda"))
    frame = view().rgb, view().sweep, SMALL
    expected, out = producer(*frame).depth, np.zeros(view().truth.shape, np.float32)
    cupy.fault = RuntimeError("cudaErrorLaunchFailure")
    with pytest.raises(BackendError, match="cudaErrorLaunchFailure"):
        producer(*frame, out=out)
    assert not out.any()
    np.testing.assert_array_equal(producer(*frame, out=out).depth, expected)
