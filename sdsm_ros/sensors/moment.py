"""A frame's messages as an image and sweeps, without those that the other sensors contradict.

A sensor that hangs repeats itself exactly, but so does a simulator's that stands still. The other
sensor tells them apart: it shows whether the scene has changed since the repeating began.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.arrivals import CAMERA, Match, Sensor
from sdsm_ros.sensors.capture import Capture, capture, refusing
from sdsm_ros.sensors.images import decode_color
from sdsm_ros.sensors.messages import AnyImage
from sdsm_ros.sensors.options import RigOptions, named
from sdsm_ros.sensors.probing import Probe
from sdsm_ros.sensors.rig import Refusal

FROZEN = "frozen"
FirstOf = Callable[[Sensor], "Moment"]  # the earliest frame since which a sensor's data are equal
_ANOTHER_SCENE, _CLEAR_CHANGE, _SOME_CHANGE = 0.25, 0.1, 0.04  # shares of the pixels
_MOVED = 0.03  # metres, or about a degree
_REACH, _SLACK, _FEWEST_PIXELS = 0.03, 1.06, 50  # for `disagreement`; the reach is of the width
_THUMBNAIL, _LEAST_CONTRAST = (96, 72), 4


class Moment:
    """Nothing is read or decoded until it is needed. `is_opening` marks a stream's first frame."""

    def __init__(self, match: Match, options: RigOptions, probe: Probe, is_opening: bool) -> None:
        self._image, self._options, self._probe = match.image, options, probe
        self._is_opening = is_opening
        self._parts, self._messages = match.parts, {match.image.sensor: [match.image]}
        for part in self._parts:
            self._messages.setdefault(part.sweep.sensor, []).append(part.sweep)

    @cached_property
    def prints(self) -> dict[Sensor, set[int]]:
        """Equal in frames where that sensor gave the same data."""
        found = self._messages.items()
        return {sensor: {*map(self._probe.fingerprint, each)} for sensor, each in found}

    def image(self, first_of: FirstOf) -> Rgb:
        rgb = self._rgb
        self._refuse_if_frozen(camera := self._image.sensor, first_of(camera))
        return rgb

    def lidar(self, first_of: FirstOf) -> Capture:
        """What all LiDARs give together. One that is refused is only left out."""
        lidars, stated = [*self._captures], self._options.stated_for
        unnamed = [each for each in lidars if stated(each, "lidar_extrinsics") is None]
        rivals = sorted(each.frame for each in unnamed if not each.rank)
        if self._options.extrinsic and len(rivals) > 1:
            text = f"one extrinsic cannot be that of {' and '.join(rivals)}"
            raise Refusal("no_transform", f"{text}: use {named('lidar_extrinsics')}, or TF")
        taken, refusals, warnings = dict[Sensor, Capture](), [], []
        for lidar in sorted(lidars, key=lambda each: each.rank):
            try:
                taken[lidar] = self._vetted(lidar, first_of(lidar), taken)
                warnings += [f"{lidar} sees nothing"] * (len(lidars) > 1 and taken[lidar].is_blind)
            except SdsmError as error:
                refusals.append(error)
                warnings.append(f"{lidar} is left out: {error}")
        if not taken:
            raise refusals[0]
        return Capture.joined([taken[each] for each in lidars if each in taken], warnings)

    @cached_property
    def _rgb(self) -> Rgb:
        with refusing("bad_image", "an image"):
            return decode_color(cast(AnyImage, self._probe.read(self._image)))

    @cached_property
    def _captures(self) -> dict[Sensor, Capture | SdsmError]:
        found, (read, place) = dict[Sensor, Capture | SdsmError](), self._probe
        for lidar in [*self._messages][1:]:
            own = (part for part in self._parts if part.sweep.sensor == lidar)
            try:
                parts = [capture(read(part.sweep), place(part), self._options) for part in own]
                found[lidar] = Capture.joined(parts)
            except SdsmError as error:
                found[lidar] = error
        return found

    def _vetted(self, lidar: Sensor, first: "Moment", others: dict[Sensor, Capture]) -> Capture:
        if isinstance(own := self._captures[lidar], SdsmError):
            raise own
        self._refuse_if_frozen(lidar, first)
        # Units may well share a frame, if their driver has moved their points into it.
        for other, its in others.items():
            is_twin = other.frame == lidar.frame and self._options.mount_of(lidar) is None
            if is_twin and disagreement(its.sparse, own.sparse) > _ANOTHER_SCENE:
                text = f"it has the same TF frame as {other.topic}, but sees another scene"
                raise SdsmError(f"{text}: set its mount in {named('lidar_extrinsics')}")
        return own

    def _refuse_if_frozen(self, sensor: Sensor, first: "Moment") -> None:
        stamps = [each._messages[sensor][0].stamp_ns for each in (first, self)]
        if first is self or stamps[0] == stamps[1] != 0:  # a slow LiDAR's sweep serves twice
            return
        lidar = next(iter(self._captures)) if sensor.rank == CAMERA else sensor
        then, now = first._captures.get(lidar), self._captures[lidar]
        if not (isinstance(then, Capture) and isinstance(now, Capture)):
            return
        before, after = then.placement.where.pose, now.placement.where.pose
        has_moved = before is not None and after is not None and abs(after - before).max() > _MOVED
        if sensor.rank == CAMERA:  # in the dark, every image is the same
            may_repeat, views = not self._thumbnail.any(), (then.sparse, now.sparse)
        else:
            may_repeat, views = now.is_blind, (first._thumbnail, self._thumbnail)
        # What has never changed may be a test pattern.
        may_repeat |= first._is_opening and not has_moved
        if not may_repeat and disagreement(*views) > (_SOME_CHANGE if has_moved else _CLEAR_CHANGE):
            raise Refusal(FROZEN, f"{sensor} is frozen: it repeats itself in a changing scene")

    @cached_property
    def _thumbnail(self) -> Floats:
        """The brightness, whatever the exposure. A blank or unreadable image has no values."""
        with suppress(Refusal):
            grey = cv2.resize(self._rgb, _THUMBNAIL, interpolation=cv2.INTER_AREA).mean(axis=2)
            if grey.std() > _LEAST_CONTRAST:
                return np.asarray(np.exp((grey - grey.mean()) / (3 * grey.std())), np.float32)
        return np.zeros((1, 1), np.float32)


def disagreement(one: Floats, other: Floats) -> float:
    """The share of `other`'s values that are unlike all of `one`'s nearby. 0 is no value."""
    if one.shape != other.shape:
        return 0.0
    near, has_value = np.ones((round(_REACH * one.shape[1]) | 1,) * 2, np.uint8), one > 0
    high = cv2.dilate(np.where(has_value, one, np.float32(0)), near)
    low = cv2.erode(np.where(has_value, one, np.float32(1e9)), near)
    judged = (other > 0) & (high > 0)
    values = other[judged]
    is_off = (values > high[judged] * _SLACK) | (values * _SLACK < low[judged])
    return float(is_off.mean()) if len(values) >= _FEWEST_PIXELS else 0.0
