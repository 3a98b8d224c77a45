"""How DATA is to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.images import MILLIMETRE, check_depth_unit
from sdsm_ros.sensors.options import RigOptions

POSE_SOURCES = ("recorded", "register", "none")


@dataclass(frozen=True)
class DataOptions(RigOptions):
    """The rig's options apply to bags."""

    span: str = ":"  # FIRST:END, as frame numbers or percentages
    beams: int | None = None
    subsample: int | None = None
    # Metres per 16-bit count; None is the source's convention.
    depth_unit: float | None = None  # type: ignore[assignment]
    ground_truth: bool = True  # use it where there is some
    labels: bool = True  # otherwise build labels from neighbouring sweeps
    poses: str = "recorded"  # what frames carry; labels register sweeps that have no pose
    # Bags only:
    image_topic: str | None = None
    lidar_topic: str | Sequence[str] | None = None
    info_topic: str | None = None
    truth_topic: str | None = None
    odometry_topic: str | None = None
    bag_depth_unit: float = MILLIMETRE  # a bag's convention, which a node's parameters may state
    lidar_frame: str | None = None  # of several on a topic, the only one to use

    def __post_init__(self) -> None:
        super().__post_init__()
        for name, allowed in (("beams", (16, 32, 64)), ("subsample", (4, 8, 16))):
            if getattr(self, name) not in (None, *allowed):
                raise SdsmError(f"{name} must be one of {allowed}, not {getattr(self, name)}")
        if self.poses not in POSE_SOURCES:
            raise SdsmError(f"poses must be one of {', '.join(POSE_SOURCES)}, not {self.poses!r}")
        for unit in (self.depth_unit, self.bag_depth_unit):
            if unit is not None:
                check_depth_unit(unit)

    def frames_of(self, count: int) -> range:
        """The frames that `span` keeps, out of `count`."""

        def bound(text: str) -> int | None:
            if text.endswith("%"):
                return round(float(text[:-1]) * count / 100)
            return int(text) if text else None

        try:
            first, end = (bound(text.strip()) for text in self.span.split(":"))
        except (ValueError, OverflowError) as error:
            raise SdsmError(
                f"a span is FIRST:END, such as 0:100, 1000: or 50%:, not {self.span!r}"
            ) from error
        kept = range(count)[first:end]
        if not kept:
            raise SdsmError(f"the span {self.span} keeps none of the {count} frames")
        return kept
