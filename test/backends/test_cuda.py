"""What is particular to the CUDA back end."""

import gc
import logging
import re
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from support.targets import (
    CUDA_TARGETS,
    GPU,
    completer_on,
    cupy_replaced,
    emulated_cupy,
    running_on,
    scene,
)

from sdsm_ros import BackendError, Completer, SdsmError, load_model
from sdsm_ros.backends.cuda.source import OPTIONS, kernel_names, kernel_source
from sdsm_ros.backends.cupy_advice import why_cupy_is_missing
from sdsm_ros.model import Amle, Gabor, Model, Seed
from sdsm_ros.products import OutputOptions, Producer

BUSY = Model(gabor=[Gabor(), Gabor(1, 1)], seed=Seed(follow_slope=1), amle=Amle(sweeps=5))


@pytest.mark.nvrtc
@pytest.mark.parametrize("architecture", ["sm_72", "sm_87", "sm_90"])
def test_nvrtc_compiles_every_kernel_without_spills(architecture):
    nvrtc = pytest.importorskip("cuda.bindings.nvrtc")
    if architecture == "sm_72" and nvrtc.nvrtcVersion()[1] >= 13:
        pytest.skip("NVRTC 13 has no sm_72")
    source = kernel_source()
    _, program = nvrtc.nvrtcCreateProgram(source.encode(), b"sdsm.cu", 0, [], [])
    options = [*OPTIONS, f"--gpu-architecture={architecture}", "--ptxas-options=-v", "--no-cache"]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), [o.encode() for o in options])
    log = b" " * nvrtc.nvrtcGetProgramLogSize(program)[1]
    nvrtc.nvrtcGetProgramLog(program, log)
    report = log.decode()
    print(report)
    assert status == nvrtc.nvrtcResult.NVRTC_SUCCESS
    assert not re.search(r"\.cu\(\d+\): warning", report)
    compiled = re.findall(rf"entry function '(\w+)' for '{architecture}'", report)
    assert sorted(compiled) == sorted(kernel_names(source))
    local = re.findall(r"(\d+) bytes (?:stack frame|spill stores|spill loads)", report)
    assert local == ["0"] * 3 * len(compiled)


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_a_replayed_graph_sees_new_frames_and_new_models(target):
    frames = [scene(90, 120, seed) for seed in range(3)]
    for model in BUSY, Model(reversible=0), BUSY:
        for rgb, sparse, _ in frames:
            options = {"max_gap_px": 4}
            expected = completer_on("cpu", model).complete(rgb, sparse, **options)
            dense = completer_on(target, model).complete(rgb, sparse, **options)
            np.testing.assert_allclose(dense, expected, rtol=1e-4, atol=1e-3)
        assert completer_on(target, model)._backend.gpu._graphs["guide"][1] is not None


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_timing_another_model_does_not_corrupt_the_graph(target):
    rgb, sparse, _ = scene(30, 40)
    expected = [completer_on(target, Model()).complete(rgb, sparse) for _ in range(2)][-1]
    completer_on(target, BUSY).stage_seconds(rgb, sparse)
    np.testing.assert_array_equal(completer_on(target, Model()).complete(rgb, sparse), expected)


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_cupy_arrays_go_in_and_out_in_place(target):
    rgb, sparse, _ = scene(40, 70)
    with running_on(target) as backend:
        cupy, completer = sys.modules["cupy"], Completer(Model(), backend)
    expected = completer.complete(rgb, sparse)
    on_gpu = cupy.asarray(rgb), cupy.asarray(sparse)
    out = cupy.empty(sparse.shape, np.float32)
    for _ in range(3):
        assert completer.complete(*on_gpu, out=out) is out
        np.testing.assert_array_equal(out.get(), expected)
    frame = completer._backend.upload(*on_gpu, out)
    assert (frame.rgb.address, frame.sparse.address) == tuple(a.data.ptr for a in on_gpu)
    mixed = completer.complete(rgb, cupy.asarray(sparse.astype(np.float64)))
    np.testing.assert_array_equal(mixed.get(), expected)
    with pytest.raises(SdsmError, match="out must be a CuPy array"):
        completer.complete(*on_gpu, out=expected)
    with pytest.raises(SdsmError, match="need backend cuda"):
        completer_on("cpu", Model()).complete(*on_gpu)


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_mapped_memory_as_on_a_jetson_gives_the_same_depth(target):
    with running_on(target) as backend:
        completer = Completer(Model(), backend)
    completer._backend.gpu.is_integrated = True
    for seed in range(3):
        rgb, sparse, _ = scene(40, 70, seed)
        expected = completer_on(target, Model()).complete(rgb, sparse)
        np.testing.assert_array_equal(completer.complete(rgb, sparse), expected)
    assert completer._backend._space.staged_depth.on_device.owner.shape == (40, 70)


@pytest.mark.parametrize("target", CUDA_TARGETS)
@pytest.mark.parametrize("encoding", ["32FC1", "16UC1"])
def test_an_array_that_is_used_again_is_filled_directly_and_alike(target, encoding):
    with running_on(target) as backend:
        first, second = (Producer(Completer(Model(), backend)) for _ in range(2))
    options = OutputOptions(encoding=encoding)
    out, locks = np.zeros((40, 70), options.depth_type), []
    for seed in range(4):
        frame = *scene(40, 70, seed)[:2], None, options
        expected = Producer(completer_on(target, Model()))(*frame).depth
        for producer in first, second:  # the second finds it locked by the first
            out[:] = 0
            np.testing.assert_array_equal(producer(*frame, out=out).depth, expected)
        locks.append(first.completer._backend.gpu.page_lock._unlock is not None)
    assert locks == [False, True, True, True]


@pytest.mark.emulated
def test_an_array_is_unlocked_when_another_comes_or_the_completer_goes():
    rgb, sparse, _ = scene(20, 30)
    with emulated_cupy() as cupy:
        completer = Completer(Model(), "cuda")
    for out in np.zeros_like(sparse), np.zeros_like(sparse):
        for _ in range(2):
            completer.complete(rgb, sparse, out=out)
        assert cupy.locked == {out.ctypes.data: out.nbytes}
    del completer
    gc.collect()
    assert not cupy.locked


@pytest.mark.parametrize("target", [GPU])
def test_a_full_frame_is_the_same_every_time(target):
    rgb, sparse, _ = scene(352, 1216)
    completer = completer_on(target, BUSY)
    results = {completer.complete(rgb, sparse).tobytes() for _ in range(50)}
    assert len(results) == 1


@pytest.mark.emulated
def test_the_order_of_threads_and_blocks_does_not_matter():
    rgb, sparse, _ = scene(90, 120, density=0.02)
    with emulated_cupy() as cupy:
        results = []
        for cupy.backwards in False, True:
            completer = Completer(BUSY, "cuda")
            results.append(completer.complete(rgb, sparse))
    np.testing.assert_array_equal(*results)


@pytest.mark.emulated
def test_a_frame_moves_once_each_way_in_at_most_12_launches():
    rgb, sparse, _ = scene(352, 1216)
    with emulated_cupy() as cupy:
        cupy.counting = True
        completer = Completer(load_model("kitti"), "cuda")
    completer.warm_up(352, 1216)
    cupy.log.clear()
    cupy.allocations = 0
    completer.complete(rgb, sparse, max_gap_px=32)
    assert (cupy.moved("up"), cupy.moved("down")) == ([sparse.nbytes, rgb.nbytes], [sparse.nbytes])
    assert 0 < len(cupy.launched()) <= 12
    assert cupy.allocations == 0


@pytest.mark.emulated
def test_a_fault_is_an_error_and_never_a_result():
    rgb, sparse, _ = scene(20, 30)
    with emulated_cupy() as cupy:
        completer = Completer(Model(), "cuda")
    expected, out = completer.complete(rgb, sparse), np.zeros_like(sparse)
    cupy.fault = RuntimeError("cudaErrorLaunchFailure")
    with pytest.raises(BackendError, match="cudaErrorLaunchFailure"):
        completer.complete(rgb, sparse, out=out)
    assert not out.any()
    np.testing.assert_array_equal(completer.complete(rgb, sparse), expected)


@pytest.mark.emulated
def test_without_graphs_kernels_start_one_by_one_after_one_warning(caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("sdsm_ros"), "propagate", True)
    with emulated_cupy() as cupy:
        completer = Completer(Model(), "cuda")
    cupy.capture_fault = RuntimeError("cudaErrorStreamCaptureUnsupported")
    for seed in range(4):
        rgb, sparse, _ = scene(20, 30, seed)
        expected = completer_on("emulated", Model()).complete(rgb, sparse)
        np.testing.assert_array_equal(completer.complete(rgb, sparse), expected)
    assert caplog.text.count("cudaErrorStreamCaptureUnsupported") == 1


@pytest.mark.emulated
def test_any_thread_works_on_the_chosen_gpu_and_keeps_its_own():
    rgb, sparse, _ = scene(20, 30)
    with emulated_cupy() as cupy:
        cupy.cuda.runtime.setDevice(1)
        completer = Completer(Model(), "cuda")

    def work():
        completer.stage_seconds(rgb, sparse)
        Producer(completer).warm_up(8, 8)
        return completer.complete(rgb, sparse), cupy.device

    with ThreadPoolExecutor(1) as pool:
        dense, device = pool.submit(work).result()
    np.testing.assert_array_equal(dense, completer.complete(rgb, sparse))
    assert (device, cupy.device) == (0, 1)


@pytest.mark.emulated
def test_auto_takes_cuda_only_if_a_kernel_runs():
    with emulated_cupy() as cupy:
        completer = Completer(Model())
        assert completer.backend_name == "cuda"
        assert completer.backend_reason == "CUDA works on emulated GPU"
        cupy.fault = RuntimeError("no kernel image is available")
        completer = Completer(Model())
    assert completer.backend_name == "cpu"
    assert "no kernel image" in completer.backend_reason


def test_without_cupy_auto_says_why_and_cuda_is_refused():
    with cupy_replaced(None):
        assert why_cupy_is_missing() in Completer(Model()).backend_reason
        with pytest.raises(BackendError, match=re.escape(f"start: {why_cupy_is_missing()}")):
            Completer(Model(), "cuda")


@pytest.mark.parametrize("target", CUDA_TARGETS)
def test_an_interrupted_frame_does_not_spoil_the_next(target):
    first, second = scene(20, 30, 1)[:2], scene(20, 30, 2)[:2]
    completer = completer_on(target, Model())
    expected = completer.complete(*second)
    completer._backend.upload(*first)
    np.testing.assert_array_equal(completer.complete(*second), expected)
