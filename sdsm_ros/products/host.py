"""A job, step by step on the host."""

import math

import numpy as np
from numpy.typing import NDArray

from sdsm_ros.arrays import Floats
from sdsm_ros.backends.cpu.backend import CpuBackend
from sdsm_ros.model import for_focal_length
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import kernels
from sdsm_ros.products.cloud import CloudMaker
from sdsm_ros.products.job import Job, Products
from sdsm_ros.returns import is_return
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.projection import Sweep

_NO_FLOATS, _NO_FLAGS = np.empty(0, np.float32), np.empty(0, np.bool_)


def returns_of(
    lidar: Floats | Sweep, camera: Camera | None, body: NDArray[np.bool_] | None
) -> tuple[Floats, str | None]:
    """The sparse image without the returns on the body, and any warning about the projection."""
    if isinstance(lidar, Sweep):
        assert camera is not None
        projection = lidar.project(camera)
        sparse, warning = projection.sparse, projection.warning
    else:
        sparse, warning = lidar, None
    return sparse if body is None else np.where(body, np.float32(0), sparse), warning


class HostPath:
    def __init__(self, completer: Completer) -> None:
        self._completer, self._cloud = completer, CloudMaker()

    def run(self, job: Job) -> Products:
        sparse, warning = returns_of(job.lidar, job.camera, job.body)
        metres = job.out if job.out.dtype == np.float32 else np.empty(sparse.shape, np.float32)
        confidence = self._complete(job, sparse, job.edges, job.wants_confidence, metres)
        model, backend = (
            for_focal_length(self._completer.model, job.focal_px),
            self._completer._backend,
        )
        smooth = metres.copy() if job.wants_points and job.edges != "sharp" else None
        _blank(job, metres, confidence)
        if metres is not job.out:
            kernels.to_millimetres(metres.ravel(), job.out.ravel())

        def sharpened(depth: Floats) -> Floats:
            if isinstance(backend, CpuBackend) and not model.has_quadrant_seed:
                with self._completer._turn:
                    backend.sharpen(job.rgb, sparse, depth, model)
                _blank(job, depth, None if confidence is None else confidence.copy())
            else:
                _blank(job, depth, self._complete(job, sparse, "sharp", False, depth))
            return depth

        def make_points() -> Floats:
            sharp = metres if smooth is None else sharpened(smooth)
            assert job.camera is not None
            return self._cloud(sharp, job.rgb, job.camera, job.options.voxel_size)

        return Products(
            depth=job.out,
            confidence=confidence if job.wants_confidence else None,
            camera=job.camera,
            rgb=job.rgb,
            sparse=sparse if job.wants_sparse else None,
            has_returns=_has_returns(sparse),
            warning=warning,
            make_points=make_points if job.wants_points else None,
        )

    def _complete(
        self, job: Job, sparse: Floats, edges: str, wants_confidence: bool, out: Floats
    ) -> Floats | None:
        """Fill `out` with depth. Return the confidence, if it was needed."""
        options, confidence = job.options, None
        if wants_confidence or options.min_confidence:
            confidence = np.empty_like(out)
        self._completer.complete(
            job.rgb,
            sparse,
            focal_px=job.focal_px,
            earlier=job.earlier,
            max_gap_px=job.max_gap_px,
            out=out,
            edges=edges,
            confidence=confidence,
            drop_isolated=options.drop_isolated,
        )
        return confidence


def _blank(job: Job, depth: Floats, confidence: Floats | None) -> None:
    options = job.options
    if options.min_range or options.max_range or options.min_confidence or job.body is not None:
        kernels.blank(
            depth.ravel(),
            _NO_FLOATS if confidence is None else confidence.ravel(),
            _NO_FLAGS if job.body is None else job.body.ravel(),
            np.float32(options.min_range),
            np.float32(options.max_range or math.inf),
            np.float32(options.min_confidence),
        )


def _has_returns(sparse: Floats) -> bool:
    """A few rows nearly always settle it."""
    return bool(is_return(sparse[::16]).any() or is_return(sparse).any())
