"""Finding which topic of a bag is what."""

import logging
import re
from dataclasses import dataclass

from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.index import topic_name
from sdsm_ros.io.bags.messages import CAMERA_INFO, CLOUD, COMPRESSED_IMAGE, IMAGE, ODOMETRY, TF
from sdsm_ros.io.bags.reader import Bag
from sdsm_ros.io.datasets.options import DataOptions
from sdsm_ros.io.datasets.sources.bag_robots import own_transforms
from sdsm_ros.sensors.clouds import cloud_advice
from sdsm_ros.sensors.images import video_advice
from sdsm_ros.sensors.stamps import frame_name

_IMAGES = (IMAGE, COMPRESSED_IMAGE)
_TRUTH_NAME = re.compile(r"truth|(^|[/_])gt($|[/_])", re.IGNORECASE)
_OWN_OUTPUT = re.compile(r"/dense/(depth|camera_info|confidence|points|marks|clears|preview)(/|$)")

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Topics:
    image: str
    lidars: tuple[str, ...]  # clouds, or one of sparse depth images
    lidar_is_cloud: bool
    info: str | None
    truth: str | None
    odometry: str | None
    tf: tuple[str, ...]
    tf_static: tuple[str, ...]
    depth_info: str | None  # beside depth images that may be another camera's

    def __str__(self) -> str:
        roles = {
            "image": self.image,
            "points" if self.lidar_is_cloud else "sparse depth": " and ".join(self.lidars),
            "calibration": self.info,
            "ground truth": self.truth,
            "odometry": self.odometry,
            "transforms": " and ".join((*self.tf_static, *self.tf)),
        }
        return ", ".join(f"{role} {name}" for role, name in roles.items() if name)


def choose_topics(bag: Bag, options: DataOptions) -> Topics:
    """One error names everything that is missing or ambiguous."""
    problems: list[str] = []

    def found(*types: str) -> list[str]:
        names = [name for name in bag.names_of(*types) if not _OWN_OUTPUT.search(name)]
        copies = {f"{name}/{kind}" for name in names for kind in ("compressed", "compressedDepth")}
        return [name for name in names if name not in copies]

    def pick(role: str, flag: str, given: str | None, names: list[str], *types: str) -> str | None:
        if given is not None:
            if topic_name(given) in bag.names_of(*types):
                return topic_name(given)
            problems.append(f"{flag} {given} is not a {role} topic with messages")
        elif len(names) == 1:
            return names[0]
        elif names:
            problems.append(f"it has several {role} topics ({', '.join(names)}): pick with {flag}")
        return None

    depths = [name for name in found(*_IMAGES) if _is_depth(bag, name)]
    cameras = [name for name in found(*_IMAGES) if name not in depths]
    truths = [name for name in depths if _TRUTH_NAME.search(name)]
    if options.truth_topic:
        truths = [topic_name(options.truth_topic)]
    lidars = [name for name in found(CLOUD) + depths if name not in truths]
    cameras = [name for name in cameras if name not in truths]
    if not cameras and found(CLOUD):  # beside a cloud, 16-bit counts can only be the camera
        counts = [name for name in depths if getattr(bag.first(name), "encoding", "") == "16UC1"]
        cameras = [name for name in counts if name not in truths]
    named = [options.lidar_topic] if isinstance(options.lidar_topic, str) else options.lidar_topic
    wanted = list(dict.fromkeys(map(topic_name, named or ())))
    cameras = [name for name in cameras if name not in wanted]

    image = pick("camera", "--image-topic", options.image_topic, cameras, *_IMAGES)
    if not cameras and not options.image_topic:
        problems.append("it lacks a camera (Image or CompressedImage)")
        videos = {name: video_advice(kind) for name, kind in bag.other_topics.items()}
        problems += [f"{name}: {advice}" for name, advice in videos.items() if advice]
    lidars = [name for name in lidars if name != image]
    accepted = (CLOUD,) if len(wanted) > 1 else (CLOUD, *_IMAGES)
    role, flag = "LiDAR cloud" if len(wanted) > 1 else "LiDAR", "--lidar-topic"
    asked: list[str | None] = [*wanted] or [None]
    chosen = [pick(role, flag, name, lidars, *accepted) for name in asked]
    if len(lidars) > 1 and not wanted:
        problems[-1] += ", once for each cloud that is to be used"
    if not lidars and not wanted:
        problems.append("it lacks a LiDAR (PointCloud2, or a sparse depth Image)")
    if not lidars or any(name in bag.other_topics for name in wanted):
        others = {name: cloud_advice(kind) for name, kind in bag.other_topics.items()}
        problems += [f"{name}: {advice}" for name, advice in others.items() if advice and problems]
    is_cloud = chosen[0] in bag.names_of(CLOUD)
    infos = found(CAMERA_INFO)
    if is_cloud and not (infos or options.info_topic or options.camera_info_file):
        problems.append("it lacks the CameraInfo that a cloud needs: give --camera-info-file")
    infos = _infos_of(bag, image, infos) if image and not options.camera_info_file else []
    info = pick("CameraInfo", "--info-topic", options.info_topic, infos, CAMERA_INFO)
    truth = None
    if options.ground_truth:
        truth = pick("ground-truth", "--truth-topic", options.truth_topic, truths, *_IMAGES)
    transforms, foreign = own_transforms(bag, found(TF), image or "")
    odometry = None
    odometries = [name for name in found(ODOMETRY) if not name.startswith(foreign)]
    static = tuple(name for name in transforms if name.endswith("_static"))
    moving = tuple(name for name in transforms if name not in static)
    given = options.odometry_topic
    if options.poses == "recorded" and not (given and topic_name(given) in moving):
        if len(odometries) > 1 and not given:
            listed = ", ".join(odometries)
            _log.warning("no odometry is used until --odometry-topic picks one of %s", listed)
        else:
            odometry = pick("Odometry", "--odometry-topic", given, odometries, ODOMETRY)
    if problems or image is None:
        kinds = {name: topic.type for name, topic in bag.topics.items()} | bag.other_topics
        listed = ", ".join(f"{name} ({kinds[name].rsplit('/')[-1]})" for name in sorted(kinds))
        raise SdsmError(f"{bag.path}: {'; '.join(problems)}. Its topics: {listed or 'none'}")
    used = tuple(filter(None, chosen))
    own = _info_beside(used[0])
    has_own = not is_cloud and own in found(CAMERA_INFO) and own not in (info, _info_beside(image))
    return Topics(
        image, used, is_cloud, info, truth, odometry, moving, static, own if has_own else None
    )


def _info_beside(image: str) -> str:
    return re.sub(r"[^/]*(/compressed(Depth)?)?$", "camera_info", image, count=1)


def _is_depth(bag: Bag, name: str) -> bool:
    first = bag.first(name)
    label = first.format if hasattr(first, "format") else first.encoding
    if label.startswith(("32FC1", "64FC1", "16UC1")) or "compressedDepth" in label:
        return True
    # These may be a camera or depth, so the topic's name decides.
    return label.startswith(("mono16", "png")) and bool("depth" in name or _TRUTH_NAME.search(name))


def _infos_of(bag: Bag, image: str, infos: list[str]) -> list[str]:
    """The CameraInfo beside the image, or else in its frame, or else all of them."""
    namespace = _info_beside(image).rpartition("/")[0]
    frame = frame_name(bag.first(image).header.frame_id)
    beside = [name for name in infos if name.rpartition("/")[0] == namespace]
    frames = {name: frame_name(bag.first(name).header.frame_id) for name in infos}
    framed = [name for name in infos if frames[name] == frame]
    return [name for name in beside if name in framed] or beside or framed or infos
