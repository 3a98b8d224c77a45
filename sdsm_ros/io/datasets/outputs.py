"""Where sdsm_complete puts its products: in a file, a folder or a bag."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.files.outputs import atomic_output, claim_output, new_folder
from sdsm_ros.io.bags import messages
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets.bag_export import rising_stamps
from sdsm_ros.io.datasets.carrying import carry_input
from sdsm_ros.io.datasets.dataset import Dataset, source_of
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.image_files import encode_map
from sdsm_ros.io.datasets.sources import nerfstudio
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.reports.pictures import encode_picture
from sdsm_ros.products import Products, Rgbd
from sdsm_ros.products.request import CLOUDS
from sdsm_ros.sensors.images import MILLIMETRE

Save = Callable[[int, Frame, Products | Rgbd], None]  # with the frame's index in its data set
_CONFIDENCE_UNIT = 1 / 65535
_PATH_KEYS = {"images": "file_path", "": "depth_file_path", "confidence": "confidence_file_path"}
_PLY_HEADER = (
    "ply\nformat binary_little_endian 1.0\nelement vertex {}\n"
    + "".join(f"property float {name}\n" for name in "xyz")
    + "".join(f"property uchar {name}\n" for name in ("blue", "green", "red", "padding"))
    + "end_header\n"
)

_log = logging.getLogger(__name__)


@contextmanager
def file_output(target: Path, depth_unit: float, confidence: bool, points: bool) -> Iterator[Save]:
    """One frame. The rest goes beside it, as NAME_confidence and NAME_points.ply."""
    if target.suffix.lower() not in (".png", ".npy") or target.is_dir():
        raise SdsmError(f"the output must be a .png or .npy file, not {target}")

    def beside(kind: str, suffix: str) -> Path:
        return target.with_name(f"{target.stem}_{kind}{suffix}") if kind else target

    if confidence:
        claim_output(beside("confidence", target.suffix))
    if points:
        claim_output(beside("points", ".ply"))

    def place(_: Frame, kind: str, suffix: str) -> Path:
        return drafts.enter_context(atomic_output(beside(kind, suffix)))

    with ExitStack() as drafts, _files(place, target.suffix, depth_unit) as save:
        yield save


@contextmanager
def folder_output(target: Path, suffix: str, depth_unit: float) -> Iterator[Save]:
    """A file named for each frame, and the same again under confidence/ and points/."""

    def place(frame: Frame, kind: str, suffix: str) -> Path:
        return draft / kind / f"{frame.name}{suffix}"

    with new_folder(target) as draft, _files(place, suffix, depth_unit) as save:
        yield save


@contextmanager
def rgbd_output(target: Path, suffix: str) -> Iterator[Save]:
    """A data set in nerfstudio's form, where unknown depth is 0."""
    entries, unit = list[nerfstudio.Entry](), MILLIMETRE

    def place(_: Frame, kind: str, suffix: str) -> Path:
        entries[-1][_PATH_KEYS[kind]] = name = f"{kind or 'depth'}/{len(entries) - 1:06d}{suffix}"
        return draft / name

    def save(index: int, frame: Frame, made: Products | Rgbd) -> None:
        nonlocal unit
        if isinstance(made, Rgbd):
            entries.append(nerfstudio.entry_of(made))
            place(frame, "images", ".png").write_bytes(encode_picture(made.rgb))
            save_maps(index, frame, made._replace(depth=np.nan_to_num(made.depth)))
            unit = 1.0 if (suffix, made.depth.dtype) == (".npy", np.float32) else MILLIMETRE

    with new_folder(target) as draft, _files(place, suffix, MILLIMETRE) as save_maps:
        (draft / "images").mkdir()
        yield save
        (draft / nerfstudio.INDEX).write_text(nerfstudio.index_of(entries, unit), encoding="utf-8")


@contextmanager
def bag_output(target: Path, dataset: Dataset, carry: bool = False) -> Iterator[Save]:
    """The node's topics, with each image's header. `carry` adds the input's TF and camera."""
    stamps, saved = list(rising_stamps(dataset)), list[int]()

    def save(index: int, frame: Frame, made: Products | Rgbd) -> None:
        (source, at), log_ns = source_of(dataset, index), stamps[index]
        stamp, frame_id = frame.stamp_ns, dataset.frame_id
        if isinstance(source, BagDataset):
            log_ns = source.match(at).at_ns if carry else log_ns
        elif carry:  # as export_frames writes the input
            stamp, frame_id = log_ns, frame.camera.frame_id if frame.camera else frame_id
        group, later_ns = "/dense", 0
        if isinstance(made, Rgbd):
            group, later_ns = "/rgbd", (made.stamp_ns or 0) - (frame.stamp_ns or 0)
        head = messages.header((log_ns if stamp is None else stamp) + later_ns, frame_id)
        log_ns += later_ns
        encoding = "16UC1" if made.depth.dtype == np.uint16 else "32FC1"
        bag.write(f"{group}/depth", log_ns, messages.image(head, made.depth, encoding))
        if made.camera is not None:
            bag.write(f"{group}/camera_info", log_ns, messages.camera_info(head, made.camera))
        if isinstance(made, Rgbd):
            bag.write("/rgbd/image", log_ns, messages.image(head, made.rgb, "rgb8"))
            return
        for name in CLOUDS:
            if (cloud := getattr(made, name)) is not None:
                bag.write(f"/dense/{name}", log_ns, messages.coloured_cloud(head, cloud))
        if made.confidence is not None:
            bag.write("/dense/confidence", log_ns, messages.image(head, made.confidence, "32FC1"))
        saved.append(index)

    with write_bag(target) as bag:
        yield save
        if carry:
            carry_input(dataset, saved, bag)


@contextmanager
def _files(place: Callable[[Frame, str, str], Path], suffix: str, unit: float) -> Iterator[Save]:
    """`place` gives the path for a kind of file and its suffix. Depth is of the kind ''."""
    lost = 0

    def save(_: int, frame: Frame, made: Products | Rgbd) -> None:
        def write(kind: str, suffix: str, content: bytes) -> None:
            (path := place(frame, kind, suffix)).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)

        nonlocal lost
        if made.confidence is not None:
            write("confidence", suffix, encode_map(made.confidence, suffix, _CONFIDENCE_UNIT)[0])
        if isinstance(made, Products) and (points := made.points) is not None:
            write("points", ".ply", _PLY_HEADER.format(len(points)).encode() + points.tobytes())
        content, too_far = encode_map(made.depth, suffix, unit)
        write("", suffix, content)
        lost += too_far

    yield save
    if lost:
        _log.warning(
            "%d pixel(s) are beyond the %g m that 16 bits hold, and were written as 0; "
            "npy has no such limit", lost, 65535 * unit,
        )  # fmt: skip
