"""Frames on a GPU: their way up and down."""

from contextlib import AbstractContextManager

import numpy as np

from sdsm_ros.arrays import Array, Rgb
from sdsm_ros.backends.cuda.buffers import DeviceFrame, Workspace
from sdsm_ros.backends.cuda.device import NULL, Device, import_cupy, reporting_faults
from sdsm_ros.backends.cuda.key_depth import DeviceKeyDepth
from sdsm_ros.backends.cuda.lattice import LatticeStages
from sdsm_ros.backends.cuda.outputs import DeviceOutputs, download
from sdsm_ros.backends.cuda.quadrants import QuadrantStages
from sdsm_ros.backends.cuda.scene import DeviceStore
from sdsm_ros.backends.cuda.source import BLOCK_Y
from sdsm_ros.backends.cuda.window.stages import WindowStages
from sdsm_ros.backends.interface import Grid, Limits
from sdsm_ros.backends.stage_options import StageOptions
from sdsm_ros.errors import SdsmError
from sdsm_ros.model import Model

_STAGES = {"window": WindowStages, "quadrant": QuadrantStages}


class CudaBackend:
    name = "cuda"

    @reporting_faults()
    def __init__(self) -> None:
        self.gpu = gpu = Device(import_cupy())
        self.device = gpu.name
        self._space: Workspace | None = None
        gpu.per_item("clear_body", 1, NULL, 0, NULL)
        gpu.synchronize()  # a GPU that cannot run a kernel must not be chosen

    def working(self) -> AbstractContextManager[None]:
        return self.gpu.current()

    def upload(
        self, rgb: Rgb, sparse: Array | None, out: Array | None = None, direct: bool = True
    ) -> DeviceFrame:
        gpu, space, shape = self.gpu, self._space, rgb.shape[:2]
        if shape[0] > 65535 * BLOCK_Y:
            raise SdsmError(f"{shape[0]} rows are more than a CUDA grid can cover")
        gpu.settle()
        if space is None or space.shape != shape:
            gpu.forget_graphs()
            self._space = space = None
            space = self._space = Workspace(gpu, *shape)
        pending, is_locked = [], False
        if isinstance(rgb, np.ndarray) and isinstance(sparse, np.ndarray | None):
            if not isinstance(out, np.ndarray | None):
                raise SdsmError("out must be a NumPy array, as the inputs are")
            image, pending = space.staged_rgb.on_device, [rgb]
            depth = space.returns.depth if sparse is None else space.staged_sparse.holding(sparse)
            is_locked = out is not None and gpu.page_lock.holds(out)
            result = space.named("result", 4) if is_locked else space.staged_depth.on_device
            dense = result if direct else space.named("dense", 4)
        else:
            if isinstance(out, np.ndarray):
                raise SdsmError("out must be a CuPy array, as an input is")
            out = gpu.new_array(shape) if out is None else out
            image = gpu.borrow(rgb, np.uint8)
            depth, dense = (gpu.borrow(array, np.float32) for array in (sparse, out))
            result = dense
            gpu.wait_for_caller()
        return DeviceFrame(
            space, image, depth, dense, space.returns, result, is_locked, out=out, pending=pending
        )

    def upload_image(self, frame: DeviceFrame) -> None:
        if frame.pending:
            frame.space.staged_rgb.holding(frame.pending.pop())

    def run_stages(
        self, frame: DeviceFrame, model: Model, options: StageOptions, names: tuple[str, ...]
    ) -> None:
        def launches() -> None:
            kind = LatticeStages if options.step else _STAGES[model.seed.kind]
            stages = kind(self.gpu, frame, model, options)
            for name in names:
                getattr(stages, name)()

        if len(names) > 1:
            self.gpu.replay(names[0], (frame, model, options, names), launches)
        else:  # a lone stage reads which buffer the last one left, and a graph would not
            launches()

    def spacings(self, frame: DeviceFrame) -> tuple[int, ...]:
        return tuple(self.gpu.read(frame.space.survey.steps, (4,), np.uint32).tolist())

    def outputs(self, frame: DeviceFrame, limits: Limits) -> DeviceOutputs:
        return DeviceOutputs(self.gpu, frame, limits)

    def store(self, grid: Grid) -> DeviceStore:
        return DeviceStore(self.gpu, grid)

    def key_depth(self, shape: tuple[int, int], sources: Array | None) -> DeviceKeyDepth:
        return DeviceKeyDepth(self.gpu, shape, sources)

    def download(self, frame: DeviceFrame, confidence: Array | None = None) -> Array:
        return download(self.gpu, frame, confidence)

    def synchronize(self) -> None:
        self.gpu.synchronize()
