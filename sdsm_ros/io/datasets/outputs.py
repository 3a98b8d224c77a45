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
from sdsm_ros.io.datasets.image_files import write_map
from sdsm_ros.io.datasets.sources import nerfstudio
from sdsm_ros.io.datasets.sources.bag import BagDataset
from sdsm_ros.io.reports.pictures import encode_picture
from sdsm_ros.products import Products, Rgbd
from sdsm_ros.products.request import CLOUDS, in_metres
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
    with ExitStack() as drafts:

        def place(kind: str, suffix: str) -> Path:
            return drafts.enter_context(atomic_output(beside(kind, suffix)))

        def save(_: int, frame: Frame, made: Products | Rgbd) -> None:
            _warn_of(_write(made, place, target.suffix, depth_unit), depth_unit)

        yield save


@contextmanager
def folder_output(target: Path, suffix: str, depth_unit: float) -> Iterator[Save]:
    """A file named for each frame, and the same again under confidence/ and points/."""
    lost = 0

    def save(_: int, frame: Frame, made: Products | Rgbd) -> None:
        def place(kind: str, suffix: str) -> Path:
            path = draft / kind / f"{frame.name}{suffix}"
            path.parent.mkdir(parents=True, exist_ok=True)
            return path

        nonlocal lost
        lost += _write(made, place, suffix, depth_unit)

    with new_folder(target) as draft:
        yield save
    _warn_of(lost, depth_unit)


@contextmanager
def rgbd_output(target: Path, suffix: str) -> Iterator[Save]:
    """A data set in nerfstudio's form, where unknown depth is 0."""
    entries, lost, unit = list[nerfstudio.Entry](), 0, MILLIMETRE

    def save(_: int, frame: Frame, made: Products | Rgbd) -> None:
        def place(kind: str, suffix: str) -> Path:
            entry[_PATH_KEYS[kind]] = name = f"{kind or 'depth'}/{len(entries):06d}{suffix}"
            (draft / name).parent.mkdir(exist_ok=True)
            return draft / name

        nonlocal lost, unit
        if isinstance(made, Rgbd):
            entry = nerfstudio.entry_of(made)
            place("images", ".png").write_bytes(encode_picture(made.rgb, ".png"))
            made = made._replace(depth=np.nan_to_num(made.depth))
            lost += _write(made, place, suffix, MILLIMETRE)
            unit = 1.0 if (suffix, made.depth.dtype) == (".npy", np.float32) else MILLIMETRE
            entries.append(entry)

    with new_folder(target) as draft:
        yield save
        (draft / nerfstudio.INDEX).write_text(nerfstudio.index_of(entries, unit), encoding="utf-8")
    _warn_of(lost, MILLIMETRE)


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


def _write(
    made: Products | Rgbd, place: Callable[[str, str], Path], suffix: str, unit: float
) -> int:
    """Returns how many depths did not fit. `place` gives the path for a kind and a suffix."""
    if made.confidence is not None:
        write_map(place("confidence", suffix), made.confidence, _CONFIDENCE_UNIT)
    if isinstance(made, Products) and made.points is not None:
        ply = _PLY_HEADER.format(len(made.points)).encode() + made.points.tobytes()
        place("points", ".ply").write_bytes(ply)
    if made.depth.dtype == np.float32:
        return write_map(place("", suffix), made.depth, unit)
    if suffix.lower() == ".png":
        return write_map(place("", suffix), in_metres(made.depth), MILLIMETRE)
    with place("", suffix).open("wb") as file:
        np.save(file, made.depth)
    return 0


def _warn_of(lost: int, depth_unit: float) -> None:
    if lost:
        _log.warning(
            "%d pixel(s) are beyond the %g m that 16 bits hold, and were written as 0; "
            "npy has no such limit", lost, 65535 * depth_unit,
        )  # fmt: skip
