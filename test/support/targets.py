"""Where the pipeline can run in tests, and small frames to run it on."""

import functools
import shutil
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from sdsm_ros import Completer, Model

EMULATED = pytest.param("emulated", marks=pytest.mark.emulated)
GPU = pytest.param("gpu", marks=pytest.mark.gpu)
CUDA_TARGETS = [EMULATED, GPU]
TARGETS = ["cpu", *CUDA_TARGETS]


@contextmanager
def cupy_replaced(module):
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", module)
        yield module


def skip_without_emulation():
    pytest.importorskip("cuda.bindings.nvrtc")
    if not shutil.which("g++"):
        pytest.skip("g++ is not installed")


def emulated_cupy(**options):
    from support.cuda_emulation import EmulatedCupy

    skip_without_emulation()
    return cupy_replaced(EmulatedCupy(**options))


@functools.cache
def _gpu_problem():
    try:
        import cupy

        cupy.cuda.runtime.getDeviceCount()
    except Exception as error:
        return f"no GPU: {error}"


@contextmanager
def running_on(target):
    """Yield the back end's name for this target, with CuPy emulated if it asks for that."""
    if target == "emulated":
        with emulated_cupy():
            yield "cuda"
    elif target == "gpu" and _gpu_problem():
        pytest.skip(_gpu_problem())
    else:
        yield "cpu" if target == "cpu" else "cuda"


@functools.cache
def _shared_completer(target):
    with running_on(target) as backend:
        return Completer(Model(), backend, threads=3)


def completer_on(target, model):
    """One completer serves all tests of a target, so that stale buffers would show."""
    completer = _shared_completer(target)
    completer.model = model
    return completer


def scene(height, width, seed=0, density=0.07):
    """Boxes on a ground plane, with noise, see-through returns and an empty top."""
    rng = np.random.default_rng(seed)
    depth = np.repeat(1 / (0.015 + 0.0008 * np.arange(height))[:, None], width, axis=1)
    rgb = np.full((height, width, 3), 110.0)
    behind = depth.copy()
    for _ in range(4):
        top, left = rng.integers(height), rng.integers(width)
        box = np.s_[top : top + 1 + height // 3, left : left + 1 + width // 4]
        depth[box], rgb[box] = rng.uniform(3, 30), rng.uniform(0, 255, 3)
    rgb = np.clip(rgb + rng.normal(0, 6, rgb.shape), 0, 255).astype(np.uint8)
    seen = np.where(rng.random(depth.shape) < 0.1, behind, depth) + rng.normal(0, 0.02, depth.shape)
    sparse = np.where(rng.random(depth.shape) < density, seen, 0).astype(np.float32)
    sparse[: height // 4] = 0
    sparse[-1, -1] = depth[-1, -1]
    return rgb, sparse, depth.astype(np.float32)


def with_dust(sparse, seed=0):
    rng = np.random.default_rng(seed)
    dust = rng.random(sparse.shape) < 0.002
    return np.where(dust, rng.uniform(1, 3, sparse.shape), sparse).astype(np.float32)


def share_agreeing(result, expected):
    """The share of pixels within 1 mm + 0.01 %."""
    return np.isclose(result, expected, rtol=1e-4, atol=1e-3, equal_nan=True).mean()
