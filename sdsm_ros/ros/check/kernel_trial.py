"""The kernels on a synthetic frame: the CPU against the exact depth, and CUDA against the CPU."""

from dataclasses import replace

import numpy as np

from sdsm_ros.calibration import views
from sdsm_ros.errors import BackendError
from sdsm_ros.io.datasets.sources.street import Street
from sdsm_ros.model import DEFAULT_MODEL, Amle, Gabor, load_model, shipped_models
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import Producer
from sdsm_ros.sensors import projection

_MOST_MEDIAN_ERROR = 0.02
_LEAST_AGREEMENT = 0.999


def try_cpu() -> tuple[bool, str]:
    """It also compiles all that the node will need, so that its first start is short."""
    frame, completer = Street()[0], Completer(load_model(DEFAULT_MODEL), "cpu")
    assert frame.truth is not None
    dense = completer.complete(frame.rgb, frame.sparse)
    for name in shipped_models():  # a node may be given any of them while it runs
        completer.model = load_model(name)
        completer.load_kernels()
        Producer(completer).warm_up(8, 8)
    for module in projection, views:
        module.warm_up()
    known = frame.truth > 0
    error = float(np.median(abs(dense[known] / frame.truth[known] - 1)))
    return error < _MOST_MEDIAN_ERROR, f"the median error on a synthetic street is {error:.2%}"


def try_cuda() -> tuple[bool | None, str]:
    """None if CUDA does not start. The models cover both seeds and both orders."""
    kitti = load_model("kitti")
    try:
        cuda, cpu = Completer(kitti, "cuda"), Completer(kitti, "cpu")
    except BackendError as error:
        return None, str(error)
    frame, shares = Street(scale=0.25)[2], []
    other = replace(kitti, reversible=0, gabor=(Gabor(0.8), Gabor(1.5, 1)), amle=Amle(2, 5))
    for cuda.model in kitti, other, load_model(DEFAULT_MODEL):
        cpu.model = cuda.model
        expected = cpu.complete(frame.rgb, frame.sparse, max_gap_px=8)
        for _ in range(2):  # plain launches, then the graph
            try:
                dense = cuda.complete(frame.rgb, frame.sparse, max_gap_px=8)
            except BackendError as error:
                return False, str(error)
            shares.append(np.isclose(dense, expected, 1e-4, 1e-3, equal_nan=True).mean())
    text = f"{cuda.device} is within 1 mm + 0.01 % of the CPU at {min(shares):.2%} of the pixels"
    return bool(min(shares) >= _LEAST_AGREEMENT), text
