"""The emulation stands in for a GPU, so it must fail where a GPU might."""

import numpy as np
import pytest
from support.targets import emulated_cupy, scene

from sdsm_ros import BackendError, Completer
from sdsm_ros.backends.cuda.device import Device, host_buffer
from sdsm_ros.model import Model

pytestmark = pytest.mark.emulated


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("if (threadIdx.x) __syncthreads();", "missed a barrier"),
        ("if (!threadIdx.x) __syncthreads();", "missed a barrier"),
        ("shared_memory[threadIdx.x] = 1;", "past its shared memory"),
        ("out[threadIdx.x] = 1;", "out of bounds"),
    ],
)
def test_the_emulation_catches_faulty_kernels(body, complaint):
    with emulated_cupy() as cupy:
        code = "extern __shared__ float shared_memory[];"
        code += f'extern "C" __global__ void faulty(float* out) {{ {body} }}'
        kernel, memory = cupy.RawModule(code, ()).get_function("faulty"), cupy.cuda.Memory(8)
        stream = cupy.cuda.Stream(non_blocking=True)
        kernel((1,), (4,), (np.uint64(memory.ptr),), shared_mem=8, stream=stream)
        with pytest.raises((RuntimeError, AssertionError), match=complaint):
            stream.synchronize()


@pytest.fixture
def gpu():
    with emulated_cupy() as cupy:
        return Device(cupy)


def test_nothing_runs_before_a_synchronisation(gpu):
    source, target = np.arange(4), np.zeros(4, int)
    gpu.copy(host_buffer(source), host_buffer(target))
    assert not target.any()
    gpu.synchronize()
    assert (target == source).all()


def test_a_source_that_is_rewritten_too_early_is_caught(gpu):
    source = gpu.pinned((4,), np.int32)
    gpu.copy(host_buffer(source), gpu.allocate(16))
    source[:] = 7
    with pytest.raises(AssertionError, match="rewritten"):
        gpu.synchronize()


def test_an_argument_that_is_freed_too_early_is_caught(gpu):
    gpu.per_item("clear_body", 1, gpu.allocate(1), 1, gpu.allocate(4))
    gpu._in_use.clear()
    with pytest.raises(AssertionError, match="an argument of clear_body was freed"):
        gpu.synchronize()


def test_a_back_end_that_lets_go_of_a_copys_source_is_caught(monkeypatch):
    rgb, sparse, _ = scene(20, 30)
    with emulated_cupy():
        completer = Completer(Model(), "cuda")
    copy = Device.copy

    def forgetful_copy(self, source, target):
        before = len(self._in_use)
        copy(self, source, target)
        del self._in_use[before:]

    monkeypatch.setattr(Device, "copy", forgetful_copy)
    with pytest.raises(BackendError, match="the source of a copy was freed"):
        completer._backend.gpu.send(sparse.copy())
        completer.complete(rgb, sparse)


def test_work_that_does_not_wait_for_the_callers_stream_is_caught(monkeypatch):
    rgb, sparse, _ = scene(20, 30)
    with emulated_cupy() as cupy:
        completer = Completer(Model(), "cuda")
    assert np.isfinite(completer.complete(cupy.asarray(rgb), cupy.asarray(sparse)).get()).all()
    monkeypatch.setattr(Device, "wait_for_caller", lambda self: None)
    assert np.isnan(completer.complete(cupy.asarray(rgb), cupy.asarray(sparse)).get()).all()
