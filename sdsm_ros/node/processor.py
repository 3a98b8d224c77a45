"""From a pair of messages to published depth. It runs on the worker's thread."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from sdsm_ros import BackendError, Completer, EarlierReturns, Model, SdsmError
from sdsm_ros.confidence import estimate_confidence
from sdsm_ros.model.advice import density_advice
from sdsm_ros.node.health import Health
from sdsm_ros.node.outputs import Completed, Outputs
from sdsm_ros.node.rig import Rig, Whereabouts
from sdsm_ros.node.settings import Settings
from sdsm_ros.returns import is_return
from sdsm_ros.sensors import projection
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.clouds import decode_cloud
from sdsm_ros.sensors.images import check_same_size, decode_color, decode_depth
from sdsm_ros.sensors.memory import SweepMemory
from sdsm_ros.sensors.pairing import Pair
from sdsm_ros.sensors.stamps import frame_name

ADVICE_PERIOD_S = 5.0
MAX_FAULTS_IN_A_ROW = 3
_NO_POSES = "no pose arrives: remap `odometry`, or publish /tf"


class _Refusal(Exception):
    def __init__(self, reason: str, text: str) -> None:
        self.reason, self.text = reason, text


@contextmanager
def _refusing(reason: str, preamble: str, advice: str = "") -> Iterator[None]:
    try:
        yield
    except SdsmError as error:
        raise _Refusal(reason, f"{preamble}: {error}{advice}") from error


class Processor:
    def __init__(self, completer: Completer, rig: Rig, outputs: Outputs, health: Health) -> None:
        self.completer = completer
        self.size: tuple[int, int] | None = None  # height and width that the buffers have
        self.memory_fallbacks = 0
        self._rig, self._outputs, self._health = rig, outputs, health
        self._memory = SweepMemory()
        self._epoch = 0
        self._faults = 0
        self._advice_due = 0.0

    def prepare(self, height: int, width: int, settings: Settings) -> None:
        """Load every kernel that a frame will need, and allocate for this size."""
        self.size = (height, width)
        with suppress(BackendError):  # the first frame meets it again, and deals with it
            self.completer.warm_up(height, width)
        self._outputs.depth_image.pixels(height, width)
        if settings.input == "points" or self.completer.model.memory.sweeps:
            projection.warm_up()
        if self.completer.model.memory.sweeps:
            memory, camera = SweepMemory(), Camera.pinhole(2, 2, 1, 1, 3, 3)
            for stamp in (1, 2):
                memory.recall(np.eye(3, dtype=np.float32), camera, np.eye(4), stamp, 1)
        if settings.min_confidence:
            estimate_confidence(np.eye(3, dtype=np.float32), np.ones((3, 3), np.float32))

    def serve(self, pair: Pair, settings: Settings, model: Model) -> None:
        """Publish the frame or count it as dropped. Raises only when the node cannot go on."""
        started = time.monotonic()
        if pair.epoch != self._epoch:
            self._epoch = pair.epoch
            self._memory.clear()
        if model is not self.completer.model:
            self.completer.model, self._advice_due = model, 0.0
        try:
            frame = self._complete(pair, settings, model)
        except _Refusal as refusal:
            self._health.drop(refusal.reason, refusal.text)
            return
        except BackendError as error:
            self._recover(error, settings)
            return
        confidence = self._outputs.publish_depth(frame, settings.min_confidence)
        now = time.monotonic()
        self._faults = 0
        self._health.output.note(pair.image_stamp_ns, now)
        self._health.sample("compute_ms", 1e3 * (now - started))
        self._health.sample("latency_ms", 1e3 * (now - max(pair.image.at, pair.sweep.at)))
        self._health.sample("offset_ms", (pair.image_stamp_ns - pair.sweep_stamp_ns) / 1e6)
        self._outputs.publish_rest(frame, confidence)
        self._advise(frame, model, now)

    def _complete(self, pair: Pair, settings: Settings, model: Model) -> Completed:
        image, sweep = pair.image.message, pair.sweep.message
        with _refusing("bad_image", "an image was refused"):
            rgb = decode_color(image)
        info, camera = self._calibration(pair, rgb, settings)
        camera_frame = (camera and camera.frame_id) or frame_name(image.header.frame_id)
        lidar_frame = frame_name(sweep.header.frame_id)
        where = Whereabouts()
        if model.memory.sweeps or (settings.input == "points" and settings.motion_correction):
            stamps = pair.image_stamp_ns, pair.sweep_stamp_ns
            where = self._rig.locate(camera_frame, lidar_frame, *stamps, settings)
            if where.problem:
                self._health.notice("poses", f"poses are not used: {where.problem}")
        if camera is not None and settings.input == "points":
            with _refusing("no_transform", "a sweep was refused", ". Publish it, or set extrinsic"):
                mount = self._rig.camera_from_lidar(
                    camera_frame, lidar_frame, pair.image_stamp_ns, settings
                )
            sparse = self._project(sweep, camera, mount, where)
        else:
            with _refusing("bad_lidar", "a sparse depth image was refused"):
                sparse = decode_depth(sweep, settings.depth_unit)
            with _refusing("size_mismatch", "a frame was refused"):
                check_same_size(rgb, sparse)
        self.size = (rgb.shape[0], rgb.shape[1])
        dense = self.completer.complete(
            rgb,
            sparse,
            focal_px=camera.focal_px if camera else None,
            earlier=self._recall(sparse, camera, where, pair.image_stamp_ns, model),
            max_gap_px=settings.max_gap_px,
            out=self._outputs.depth_image.pixels(*self.size),
        )
        return Completed(image.header, rgb, sparse, dense, info, camera)

    def _calibration(
        self, pair: Pair, rgb: NDArray[np.uint8], settings: Settings
    ) -> tuple[Any | None, Camera | None]:
        """Only clouds cannot do without it."""
        info = self._rig.info_at(pair.image_stamp_ns, settings)
        if info is None:
            if settings.input == "points":
                text = "no camera_info has arrived, and input:=points needs it: check its topic"
                raise _Refusal("no_calibration", text)
            return None, None
        try:
            camera = Camera.from_info(info, settings.rectified)
            camera.check_image(*rgb.shape[:2])
            if camera.focal_px < 1:  # given in metres, perhaps; no model scales down that far
                raise SdsmError(f"the focal length must be in pixels, and is {camera.focal_px:g}")
        except SdsmError as error:
            if settings.input == "points":
                raise _Refusal("no_calibration", f"camera_info was refused: {error}") from error
            self._health.notice("calibration", f"camera_info is ignored: {error}")
            return None, None
        return info, camera

    def _project(
        self, sweep: Any, camera: Camera, mount: NDArray[np.float64], where: Whereabouts
    ) -> NDArray[np.float32]:
        with _refusing("bad_lidar", "a cloud was refused"):
            projected = projection.project_cloud(decode_cloud(sweep), camera, mount, where.motion)
        if projected.warning:
            self._health.notice("projection", projected.warning)
        return projected.sparse

    def _recall(
        self,
        sparse: NDArray[np.float32],
        camera: Camera | None,
        where: Whereabouts,
        stamp_ns: int,
        model: Model,
    ) -> EarlierReturns | None:
        if not model.memory.sweeps:
            self._memory.clear()
            return None
        recall = self._memory.recall(sparse, camera, where.pose, stamp_ns, model.memory.sweeps)
        problem = recall.problem
        if camera is None:
            problem = "it needs camera_info"
        elif where.pose is None:
            problem = "it has no pose" if where.problem else _NO_POSES
        if problem:
            self.memory_fallbacks += 1
            self._health.notice("memory", f"sweep memory fell back to one sweep: {problem}")
        return recall.earlier

    def _advise(self, frame: Completed, model: Model, now: float) -> None:
        if not is_return(frame.sparse).any():
            self._health.notice("empty", "a sweep had no return in the image, so depth is all NaN")
        elif now >= self._advice_due:
            self._advice_due = now + ADVICE_PERIOD_S
            focal_px = frame.camera.focal_px if frame.camera else None
            if advice := density_advice(model, frame.sparse, focal_px):
                self._health.notice("density", advice, 2 * ADVICE_PERIOD_S)
            else:
                self._health.withdraw("density")

    def _recover(self, error: BackendError, settings: Settings) -> None:
        name = self.completer.backend_name
        self._health.drop("backend_error", f"the {name} back end failed and is restarted: {error}")
        self._faults += 1
        if self._faults >= MAX_FAULTS_IN_A_ROW:
            raise BackendError(f"the {name} back end failed {self._faults} times in a row: {error}")
        try:
            self.completer = Completer(self.completer.model, name, settings.threads)
        except BackendError as again:
            text = f"the {name} back end failed ({error}) and did not restart ({again})"
            raise BackendError(text) from again
