"""A calibration from a YAML file: camera_calibration's, or a camchain of Kalibr's."""

import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from sdsm_ros.errors import SdsmError
from sdsm_ros.files.reading import as_text, naming, read_bytes
from sdsm_ros.model.yaml_files import MAX_BYTES, parse_yaml
from sdsm_ros.sensors.camera_info import read_info
from sdsm_ros.sensors.messages import CameraInfo

Document = dict[str, object]
_OTHER_KEYS = {  # as OpenCV's samples and their copies spell camera_calibration's
    "camera_matrix": "camera_?matrix|intrinsic_?matrix|k|mtx",
    "distortion_coefficients": "dist(ortion)?(_?coef[a-z]*)?|d",
}
_OPENCV_MARKS = re.compile(r"%YAML:1\.\d|!!opencv-matrix")  # PyYAML refuses these
_KALIBR_LENSES = {
    "radtan": "plumb_bob",
    "none": "plumb_bob",
    "equidistant": "equidistant",
    "equi": "equidistant",
}


def read_camera_file(path: str | Path) -> SimpleNamespace:
    """A CameraInfo with no stamp or frame. FILE#cam1 picks one camera of a camchain.

    Otherwise a camchain gives its first camera, with all of them in `chain` for `camera_of`.
    """
    name, wanted = re.findall(r"(?s)^(.*?)(?:#(cam\d+))?$", str(path))[0]
    file = Path(name.removeprefix("file://")).expanduser()
    with naming(file):
        parsed = parse_yaml(_OPENCV_MARKS.sub("", as_text(read_bytes(file, MAX_BYTES))))
        entries = parsed.items() if isinstance(parsed, dict) else ()
        document = {_usual(str(key)): value for key, value in entries}
        if {"camera_matrix", "projection_matrix"} & document.keys():
            return _info(document)
        chain = {key: each for key, each in document.items() if re.fullmatch(r"cam\d+", str(key))}
        if not chain or not all(isinstance(each, dict) for each in chain.values()):
            raise SdsmError(
                "there is no camera_matrix, as from camera_calibration, nor Kalibr's cam0"
            )
        if wanted and wanted not in chain:
            raise SdsmError(f"there is no {wanted}, only {', '.join(chain)}")
        chain = {wanted: chain[wanted]} if wanted else chain
        infos = {key: _from_kalibr(key, each) for key, each in chain.items()}
    return SimpleNamespace(**vars(next(iter(infos.values()))), chain=infos)


def camera_of(info: CameraInfo, image_topic: str) -> CameraInfo:
    """Pick a camchain's camera by its topic, or else by that topic's namespace."""
    chain = getattr(info, "chain", {})
    if len(chain) < 2:
        return info
    topic = image_topic.strip("/").removesuffix("/compressed")
    for part in (lambda name: name, lambda name: name.rpartition("/")[0]):
        fitting = [each for each in chain.values() if part(each.topic) == part(topic)]
        if len(fitting) == 1:
            return fitting[0]
    listed = ", ".join(f"{name} (/{each.topic})" for name, each in chain.items())
    raise SdsmError(
        f"camera_info_file has {listed}, and none is that of {image_topic}: "
        f"put #{next(iter(chain))} or another's name after the file's"
    )


def _usual(key: str) -> str:
    fitting = (name for name, other in _OTHER_KEYS.items() if re.fullmatch(other, key, re.I))
    return next(fitting, key)


def _from_kalibr(name: str, camera: Document) -> SimpleNamespace:
    model, lens = camera.get("camera_model", "pinhole"), str(camera.get("distortion_model", "none"))
    if model != "pinhole" or lens not in _KALIBR_LENSES:
        raise SdsmError(f"{name} is {model}-{lens}, and pinhole-radtan or pinhole-equi is needed")
    (fx, fy, cx, cy), size = _matrix(camera, "intrinsics", 4), _matrix(camera, "resolution", 2)
    if not all(size):
        raise SdsmError(f"{name} has no resolution")
    document: Document = {
        "image_width": size[0],
        "image_height": size[1],
        "camera_matrix": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "distortion_model": _KALIBR_LENSES[lens],
        "distortion_coefficients": _matrix(camera, "distortion_coeffs", None),
    }
    info = _info(document)
    info.topic = str(camera.get("rostopic", "")).strip("/").removesuffix("/compressed")
    return info


def _info(document: Document) -> SimpleNamespace:
    roi = document.get("roi") or {}
    if not isinstance(roi, dict):
        raise SdsmError(f"roi must hold x_offset, y_offset, width and height, not {roi!r}")
    sides = "x_offset", "y_offset", "width", "height"
    lens = "equidistant" if document.get("fisheye_model") else "plumb_bob"
    info = SimpleNamespace(
        header=SimpleNamespace(frame_id="", stamp=SimpleNamespace(sec=0, nanosec=0)),
        width=_count(document, "image_width", None),
        height=_count(document, "image_height", None),
        distortion_model=str(document.get("distortion_model") or lens),
        d=_matrix(document, "distortion_coefficients", None),
        k=_matrix(document, "camera_matrix", 9),
        r=_matrix(document, "rectification_matrix", 9),
        p=_matrix(document, "projection_matrix", 12),
        binning_x=_count(document, "binning_x", 0),
        binning_y=_count(document, "binning_y", 0),
        roi=SimpleNamespace(do_rectify=False, **{key: _count(roi, key, 0) for key in sides}),
    )
    read_info(info)  # to refuse an unusable one now, by the file's name
    return info


def _count(document: Document, key: str, default: int | None) -> int:
    if not re.fullmatch(r"\d{1,9}(\.0*)?", str(value := document.get(key, default))):
        raise SdsmError(f"{key} must be a whole number of pixels, not {value!r}")
    return int(float(str(value)))


def _matrix(document: Document, key: str, size: int | None) -> list[float]:
    entry = document.get(key)
    if entry is None:
        return [0.0] * (size or 0)
    data = entry.get("data") if isinstance(entry, dict) else entry
    try:
        values = np.array(data, np.float64).ravel()
    except (TypeError, ValueError, OverflowError):
        values = np.array([np.nan])
    if size not in (None, values.size) or not np.isfinite(values).all():
        raise SdsmError(f"the data of {key} must be {size or 'a list of'} numbers, not {data!r}")
    return list(map(float, values))
