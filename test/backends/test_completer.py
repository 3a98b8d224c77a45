"""The public interface, on every back end."""

import multiprocessing
import os
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from support.targets import TARGETS, completer_on, running_on, scene

import sdsm_ros
from sdsm_ros import Completer, SdsmError
from sdsm_ros.io.datasets import Frame
from sdsm_ros.model import Amle, Model, Seed, Sensor, for_focal_length
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.training.filled import FilledFrames

everywhere = pytest.mark.parametrize("target", TARGETS)
RGB, SPARSE, TRUTH = scene(37, 70)
BUSY = Model(seed=Seed(follow_slope=1), amle=Amle(radius=2, sweeps=7))


@everywhere
@pytest.mark.parametrize("nothing", [np.nan, np.inf, -np.inf, -3, 0.009, 1001])
def test_values_that_are_no_return(target, nothing):
    complete = completer_on(target, Model()).complete
    marked = np.where(SPARSE > 0, SPARSE, nothing)
    np.testing.assert_array_equal(complete(RGB, marked), complete(RGB, SPARSE))
    assert np.isnan(complete(RGB, np.full_like(SPARSE, nothing))).all()


@everywhere
@pytest.mark.parametrize("depth", [0.01, 7.3, 1000])
def test_a_single_return_gives_its_depth_everywhere(target, depth):
    sparse = np.zeros_like(SPARSE)
    sparse[20, 3] = depth
    assert (completer_on(target, BUSY).complete(RGB, sparse) == np.float32(depth)).all()


@everywhere
def test_max_gap_is_a_square_around_each_return(target):
    sparse, expected = np.zeros_like(SPARSE), np.full_like(SPARSE, np.nan)
    sparse[10, [31, 41]] = expected[6:15, 27:36] = expected[6:15, 37:46] = 5
    complete = completer_on(target, Model()).complete
    np.testing.assert_array_equal(complete(RGB, sparse, max_gap_px=4), expected)
    assert (complete(RGB, sparse, max_gap_px=10**12) == 5).all()


@everywhere
def test_any_layout_and_float_type_is_read_and_left_unchanged(target):
    complete = completer_on(target, Model()).complete
    expected = complete(RGB, SPARSE)
    bgr = np.ascontiguousarray(RGB[..., ::-1])
    unaligned = np.frombuffer(b"x" + SPARSE.tobytes(), np.float32, offset=1).reshape(SPARSE.shape)
    for sparse in np.asfortranarray(SPARSE), SPARSE.astype(">f4"), SPARSE.astype(float), unaligned:
        np.testing.assert_array_equal(complete(bgr[..., ::-1], sparse), expected)
        np.testing.assert_array_equal(sparse, SPARSE)


@everywhere
def test_results_outlive_later_frames_and_out_is_written(target):
    complete = completer_on(target, Model()).complete
    first = complete(RGB, SPARSE)
    saved, out = first.copy(), np.empty_like(first)
    complete(*scene(37, 70, seed=5)[:2])
    complete(*scene(9, 200, density=1)[:2])
    assert complete(RGB, SPARSE, out=out) is out
    np.testing.assert_array_equal(first, saved)
    np.testing.assert_array_equal(out, saved)
    in_place = SPARSE.copy()
    np.testing.assert_array_equal(complete(RGB, in_place, out=in_place), saved)


@everywhere
def test_training_scores_what_complete_gives(target):
    frames = [scene(37, 70), scene(37, 70, seed=1), scene(20, 33)]
    camera = Camera.pinhole(500, 500, 35, 18, 70, 37)
    labelled = [Frame("", *f[:2], np.where(f[2] < 40, f[2], np.nan), camera) for f in frames]
    with running_on(target) as backend:
        filled = FilledFrames(labelled, BUSY, backend, 0)
    for model in BUSY, Model(reversible=0, sensor=Sensor(focal_px=700)):
        for (rgb, sparse, truth), errors in zip(frames, filled.errors(model), strict=True):
            complete = completer_on(target, model).complete
            dense = complete(rgb, sparse, focal_px=500)
            error = (dense - truth)[truth < 40].astype(float)
            assert errors == pytest.approx([np.sqrt(np.mean(error**2)), np.mean(abs(error))])


def test_the_thread_count_changes_no_bit():
    rgb, sparse, _ = scene(201, 450)
    results = {
        Completer(BUSY, "cpu", threads).complete(rgb, sparse).tobytes() for threads in (1, 2, 5)
    }
    assert len(results) == 1


def test_threads_can_share_a_completer():
    complete = Completer(Model(), "cpu").complete
    frames = [scene(120, 300, seed)[:2] for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda frame: complete(*frame), frames))
    np.testing.assert_array_equal(results, [complete(*frame) for frame in frames])


def test_a_frame_allocates_no_image():
    rgb, sparse, _ = scene(352, 608)
    completer, out = Completer(BUSY, "cpu"), np.empty_like(sparse)
    completer.warm_up(*sparse.shape)
    tracemalloc.start()
    completer.complete(rgb, sparse, out=out, max_gap_px=32)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < sparse.nbytes / 20


def test_the_focal_length_scales_the_model():
    model = Model(sensor=Sensor(focal_px=720))
    scaled = completer_on("cpu", model).complete(RGB, SPARSE, focal_px=360)
    assert not np.array_equal(scaled, completer_on("cpu", model).complete(RGB, SPARSE))
    expected = completer_on("cpu", for_focal_length(model, 360)).complete(RGB, SPARSE)
    np.testing.assert_array_equal(scaled, expected)


@pytest.mark.parametrize("shape", [(37, 70, 1), (1, 37, 70), (1, 1, 37, 70)])
def test_axes_of_length_one_are_dropped(shape):
    complete = completer_on("cpu", Model()).complete
    np.testing.assert_array_equal(complete(RGB[None], SPARSE.reshape(shape)), complete(RGB, SPARSE))


def test_a_masked_depth_is_no_return():
    complete = completer_on("cpu", Model()).complete
    masked = np.ma.masked_array(np.where(SPARSE > 0, SPARSE, np.float32(7)), SPARSE == 0)
    np.testing.assert_array_equal(complete(RGB, masked), complete(RGB, SPARSE))


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_completes_frames_with_threads():
    rgb, sparse, _ = scene(200, 320)
    completer = completer_on("cpu", Model())
    expected = completer.complete(rgb, sparse)

    def in_child():
        os._exit(int(not np.array_equal(completer.complete(rgb, sparse), expected)))

    child = multiprocessing.get_context("fork").Process(target=in_child)
    with completer.turn():  # as if another thread were in the middle of a frame
        child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_model_of_the_wrong_type_is_refused():
    with pytest.raises(SdsmError, match="must come from load_model"):
        completer_on("cpu", "general")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rgb": RGB / 255}, "uint8 array, not 37×70×3 float64"),
        ({"rgb": RGB[..., 0]}, "not 37×70 uint8"),
        ({"rgb": None}, "not a NoneType"),
        ({"sparse": SPARSE.astype(np.uint16)}, "float array of metres, not 37×70 uint16"),
        ({"sparse": SPARSE[1:]}, "image is 70×37 but the depth is 70×36"),
        ({"rgb": RGB[:0], "sparse": SPARSE[:0]}, "empty"),
        (
            {
                "rgb": np.broadcast_to(np.uint8(0), (9000, 9000, 3)),
                "sparse": np.broadcast_to(0.0, (9000, 9000)),
            },
            "more than 64 megapixels",
        ),
        ({"out": np.empty((37, 70))}, "out must be"),
        ({"out": np.empty((37, 140), np.float32)[:, ::2]}, "contiguous"),
        ({"focal_px": float("nan")}, "focal length"),
        ({"max_gap_px": -2}, "max_gap_px"),
        ({"max_gap_px": "32"}, "max_gap_px"),
        ({"focal_px": "700"}, "focal length"),
        ({"edges": "crisp"}, "smooth or sharp"),
        ({"drop_isolated": "no"}, "True or False"),
        ({"confidence": np.empty((37, 70))}, "confidence must be"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(SdsmError, match=message):
        completer_on("cpu", BUSY).complete(**{"rgb": RGB, "sparse": SPARSE, **arguments})


def test_a_bad_back_end_is_named():
    with pytest.raises(SdsmError, match="auto, cuda or cpu, not 'gpu'"):
        Completer(Model(), "gpu")


def test_importing_the_package_loads_nothing_heavy():
    heavy = "cupy rclpy rosbags matplotlib numba"
    code = f"import sys, sdsm_ros; print([m for m in {heavy.split()} if m in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_compile_cache_leaves_the_install_alone_and_notices_edits(tmp_path):
    install = tmp_path / "install"
    ignore = shutil.ignore_patterns("__pycache__")
    shutil.copytree(Path(sdsm_ros.__file__).parent, install / "sdsm_ros", ignore=ignore)
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache"), "NUMBA_CACHE_DIR": ""}
    code = (
        "import numpy as np; from sdsm_ros.backends.cpu.prefilter import judge;"
        "judge(np.zeros((7, 16), 'f4'), 16, 1.0, 0.5, False); print(len(judge.stats.cache_hits))"
    )

    def hits():
        command = [sys.executable, "-B", "-c", code]
        return int(subprocess.check_output(command, cwd=install, env=environment))

    assert [hits(), hits()] == [0, 1]
    with (install / "sdsm_ros/backends/cpu/maths.py").open("a") as inlined_file:
        inlined_file.write("# edited\n")
    assert hits() == 0
    assert not list(install.rglob("__pycache__"))
