"""How DATA is to be read."""

from dataclasses import dataclass

from sdsm_ros.errors import SdsmError
from sdsm_ros.sensors.images import check_depth_unit
from sdsm_ros.sensors.rigid import from_values

POSE_SOURCES = ("recorded", "register", "none")


@dataclass(frozen=True)
class DataOptions:
    span: str = ":"  # FIRST:END, as frame numbers or percentages
    beams: int | None = None
    subsample: int | None = None
    depth_unit: float | None = None  # metres per 16-bit count; None is the source's convention
    ground_truth: bool = True  # use it where there is some
    labels: bool = True  # otherwise build labels from neighbouring sweeps
    poses: str = "recorded"  # what frames carry; labels register sweeps that have no pose
    # Bags only:
    image_topic: str | None = None
    lidar_topic: str | None = None
    info_topic: str | None = None
    truth_topic: str | None = None
    odometry_topic: str | None = None
    rectified: bool = True
    extrinsic: tuple[float, ...] | None = None  # the LiDAR in the optical frame: xyz, then xyzw
    sync_tolerance: float = 0.05
    lidar_time_offset: float = 0.0
    motion_correction: bool = True

    def __post_init__(self) -> None:
        for name, allowed in (("beams", (16, 32, 64)), ("subsample", (4, 8, 16))):
            if getattr(self, name) not in (None, *allowed):
                raise SdsmError(f"{name} must be one of {allowed}, not {getattr(self, name)}")
        if self.poses not in POSE_SOURCES:
            raise SdsmError(f"poses must be one of {', '.join(POSE_SOURCES)}, not {self.poses!r}")
        if self.depth_unit is not None:
            check_depth_unit(self.depth_unit)
        if self.extrinsic is not None:
            from_values(self.extrinsic)
        if not 0 <= self.sync_tolerance <= 10:
            raise SdsmError(f"the sync tolerance must be 0 to 10 s, not {self.sync_tolerance}")
        if not abs(self.lidar_time_offset) < 4e9:
            raise SdsmError(f"the LiDAR's time offset cannot be {self.lidar_time_offset} s")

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
