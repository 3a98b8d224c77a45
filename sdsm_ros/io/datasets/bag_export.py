"""Any data set as a bag, on the topics that the node listens to."""

from collections.abc import Iterable, Iterator

from sdsm_ros.arrays import Floats, Rgb
from sdsm_ros.inputs import check_same_size
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.writer import BagWriter
from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.frame import Reading
from sdsm_ros.io.datasets.skipping import surviving
from sdsm_ros.sensors import rigid
from sdsm_ros.sensors.clouds import Cloud
from sdsm_ros.sensors.stamps import SECOND_NS

_BODY, _LIDAR, _WORLD = "base_link", "lidar", "odom"
_PERIOD_NS = SECOND_NS // 10


def rising_stamps(dataset: Dataset) -> Iterator[int]:
    """The frames' own stamps, with a second between drives. Frames without any come at 10 Hz."""
    stamp = 0
    for index in range(len(dataset)):
        own, before = dataset.stamp_of(index), dataset.stamp_of(max(index - 1, 0))
        if own is None or before is None:
            stamp += _PERIOD_NS
        elif index == 0:
            stamp = own
        else:
            same_run = own > before and dataset.drive_of(index) == dataset.drive_of(index - 1)
            stamp += own - before if same_run else SECOND_NS
        yield stamp


def export_frames(
    dataset: Dataset,
    indices: Iterable[int],
    bag: BagWriter,
    project: bool = False,
    between: bool = False,
) -> int:
    """Returns how many were written. With `project`, clouds become depth images.
    `between` adds the images that have no sweep."""
    mounts: dict[tuple[str, str], bytes] = {}
    stamps = list(rising_stamps(dataset))

    def load(index: int) -> tuple[Rgb, Reading, Floats | None]:
        rgb, sweep = dataset.image(index), dataset.sweep(index)
        check_same_size(rgb, sweep.sparse)
        return rgb, sweep, dataset.truth(index)

    written = 0
    for index, (rgb, sweep, truth) in surviving(dataset, load, indices):
        stamp, written = stamps[index], written + 1
        optical = sweep.camera.frame_id if sweep.camera else dataset.frame_id
        head, cloud = messages.header(stamp, optical), None if project else _cloud(sweep)
        links = {(_BODY, optical): rigid.LINK_FROM_OPTICAL}
        if cloud is not None and sweep.camera_from_lidar is not None:
            links[_BODY, _LIDAR] = rigid.LINK_FROM_OPTICAL @ sweep.camera_from_lidar
        if (now := {key: matrix.tobytes() for key, matrix in links.items()}) != mounts:
            mounts = now
            bag.write("/tf_static", stamp, messages.transforms(stamp, links))
        if sweep.pose is not None:
            body = sweep.pose @ rigid.LINK_FROM_OPTICAL.T
            world = messages.header(stamp, _WORLD)
            bag.write("/odom", stamp, messages.odometry(world, _BODY, body))
        if sweep.camera is not None:
            bag.write("/camera_info", stamp, messages.camera_info(head, sweep.camera))
        if truth is not None:
            bag.write("/ground_truth", stamp, messages.image(head, truth, "32FC1"))
        bag.write("/image", stamp, messages.image(head, rgb, "rgb8"))
        if cloud is not None:
            bag.write("/points", stamp, messages.cloud(messages.header(stamp, _LIDAR), cloud))
        else:
            bag.write("/sparse_depth", stamp, messages.image(head, sweep.sparse, "32FC1"))
        for image in dataset.images_after(index) if between else ():
            at = stamp + image.stamp_ns - (sweep.stamp_ns or 0)
            bag.write("/image", at, messages.image(messages.header(at, optical), image.rgb, "rgb8"))
    return written


def _cloud(sweep: Reading) -> Cloud | None:
    """The cloud moved to the image's time, because it is written with the image's stamp."""
    if sweep.cloud is None or sweep.camera_from_lidar is None:
        return None
    if sweep.motion is None:
        return sweep.cloud
    return Cloud(rigid.move(rigid.inverse(sweep.camera_from_lidar), sweep.points))
