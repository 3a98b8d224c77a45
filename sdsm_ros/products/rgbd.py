"""What a depth camera gives: a rectified image and its depth, for every image."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from sdsm_ros.arrays import Array, Doubles, Flags, Floats, Rgb
from sdsm_ros.backends.cpu.key_depth import moved, resampled
from sdsm_ros.backends.interface import Backend, KeyDepth, Moves, Ramps
from sdsm_ros.errors import SdsmError
from sdsm_ros.pipeline import Completer
from sdsm_ros.products.rectifying import Rectifier, rectifier_for
from sdsm_ros.products.request import FrameRequest, array_for, checked_rgb
from sdsm_ros.products.scaling import scaled_image
from sdsm_ros.returns import MIN_DEPTH_M
from sdsm_ros.scene.key_view import KeyView
from sdsm_ros.scene.track import Instant
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.stamps import SECOND_NS

_REACH_RADIANS, _SPAN_RADIANS = 0.0024, 0.029
_STEEPEST, _GROWS_M, _BEND = 1.1, 8.0, 0.03  # as `Ramps` has them, but the first is per radian


class Rgbd(NamedTuple):
    """One image's outputs, at the output scale."""

    rgb: Rgb
    depth: Array  # as `Products.depth`
    confidence: Floats | None
    camera: Camera  # an ideal pinhole
    stamp_ns: int | None
    pose: Doubles | None  # world_from_camera


@dataclass
class _Key:
    """A completed frame, as it is kept for its own image and for those that follow."""

    depth: KeyDepth[Any]
    rectifier: Rectifier
    request: FrameRequest  # at the outputs' size, as the body's mask is
    body: Flags | None
    view: KeyView | None = None
    confidence: Floats | None = None


class RgbdCamera:
    """Give it the images in order. After a frame was served with `rgbd=True`, those before its
    image may still come, and then `at_sweep` makes that frame the source of the next ones."""

    def __init__(self, completer: Completer) -> None:
        self._completer = completer
        self._shown: _Key | None = None
        self._next: _Key | None = None
        self._spare: tuple[Rectifier, KeyDepth[Any]] | None = None  # memory for the next key

    def take(
        self, backend: Backend[Any], frame: object, request: FrameRequest, body: Flags | None
    ) -> None:
        """Within a turn: keep a completed frame that has a confidence."""
        camera, self._next = request.camera, None
        assert camera is not None
        rectifier, shape = rectifier_for(camera), (camera.height, camera.width)
        if self._spare is None or self._spare[0] is not rectifier:
            self._spare = rectifier, backend.key_depth(shape, rectifier.sources)
        depth = self._spare[1]
        reach, span = (max(round(a * camera.focal_px), 1) for a in (_REACH_RADIANS, _SPAN_RADIANS))
        steepest, least = _STEEPEST * reach / camera.focal_px, float(request.options.min_confidence)
        depth.take(frame, Ramps(reach, span, steepest, _GROWS_M, _BEND, least))
        self._next = _Key(depth, rectifier, request, body)

    def at_sweep(self, out: Array | None = None, confidence: Floats | None = None) -> Rgbd:
        """For the last frame's own image. Its `confidence`, if given, goes along with its depth."""
        if (key := self._next) is None:
            raise SdsmError("at_sweep needs a new frame that was served with rgbd=True")
        request, (camera, sources, _) = key.request, key.rectifier
        if confidence is not None:
            key.confidence = (
                confidence.copy() if sources is None else resampled(confidence, sources)
            )
        rgb, still = key.rectifier.image(request.rgb), np.array([[[0, 0, 1]]], np.float32)
        depth, confidence = self._deliver(key, Moves(still, max(rgb.shape)), out)
        body = None if key.body is None else key.rectifier.image(key.body.view(np.uint8))
        key.view = KeyView(camera, rgb, depth, body)
        self._spare = (self._shown.rectifier, self._shown.depth) if self._shown else None
        self._shown, self._next = key, None
        return Rgbd(rgb, depth, confidence, camera, request.stamp_ns, request.pose)

    def between(
        self, rgb: Rgb, stamp_ns: int, pose: Doubles | None = None, out: Array | None = None
    ) -> Rgbd | None:
        """For an image without a sweep. None if the last is too old, or the pose is unknown."""
        key, rgb, now = self._shown, checked_rgb(rgb), Instant.checked(stamp_ns, pose)
        if not (key and key.view and key.request.stamp_ns is not None):
            return None
        options, start, camera = key.request.options, key.request.pose, key.rectifier.camera
        age_s, size = (stamp_ns - key.request.stamp_ns) / SECOND_NS, key.request.rgb.shape[:2]
        if not 0 < age_s <= options.input_timeout or options.output_size(*rgb.shape[:2]) != size:
            return None
        rgb = key.rectifier.image(rgb if rgb.shape[:2] == size else scaled_image(rgb, size))
        lens, guess = camera.matrix(), None  # a stereo camera's lies beside its frame
        if start is not None and now.pose is not None:
            guess = lens @ rigid.inverse(start) @ now.pose @ rigid.inverse(lens)
        if (seen := key.view.find(rgb, guess, age_s)) is None:
            return None
        step, moves = seen
        near, far = max(options.min_range, MIN_DEPTH_M), options.max_range or math.inf
        depth, confidence = self._deliver(key, moves._replace(near=near, far=far), out)
        pose = None if start is None else start @ rigid.inverse(lens) @ step @ lens
        return Rgbd(rgb, depth, confidence, camera, now.stamp_ns, pose)

    def forget(self) -> None:
        self._shown = None

    def _deliver(self, key: _Key, moves: Moves, out: Array | None) -> tuple[Array, Floats | None]:
        depth = array_for("out", out, key.request.rgb.shape[:2], key.request.options.depth_type)
        with self._completer.turn() as backend, backend.working():
            key.depth.deliver(moves, depth)
        if key.confidence is None:
            return depth, None
        shifts = Moves(np.where([1, 1, 0], moves.blocks, np.float32(1)), moves.block_px)
        confidence = moved(key.confidence, shifts, np.empty(depth.shape, np.float32))
        return depth, np.where(depth > 0, confidence, np.float32(0))
