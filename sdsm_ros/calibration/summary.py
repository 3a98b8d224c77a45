"""What the calibration check found, and what to do about it: as a record and as text."""

from statistics import mode
from typing import Any

import numpy as np

from sdsm_ros.arrays import Doubles
from sdsm_ros.calibration import pasting
from sdsm_ros.calibration.mount_check import MountCheck
from sdsm_ros.calibration.probing import TIME, Probe
from sdsm_ros.calibration.verdict import GOOD, OFF, OFF_DEG
from sdsm_ros.io.datasets import DataOptions, Dataset

Record = dict[str, Any]  # what --json prints

_CORRECTION_KEYS = (
    "rotation_deg", "uncertainty_deg", "correction", "rotation_xyz_deg", "uncertainty_xyz_deg",
    "translation_m", "translation_uncertainty_m", "time_offset_s", "time_offset_uncertainty_s",
    "lidar_time_offset", "extrinsic", "static_transform_publisher",
)  # fmt: skip


def mount_record(check: MountCheck, dataset: Dataset, options: DataOptions) -> Record:
    """Every key is always there. What is not known, or does not apply, is None."""
    found, wrong = check.assessment, check.wrong_option
    record: Record = {
        "verdict": check.verdict,
        **dict.fromkeys(_CORRECTION_KEYS),
        "stamps_off": bool(found.correction and found.correction.delay),
        "misreading": wrong and {**vars(wrong), "meaning": wrong.meaning},
        "reason": found.reason or None,
        "frames": found.frames,
        "edges": found.edges,
        "prominence": found.peak and round(found.peak.prominence, 1),
        "remarks": [],
    }
    if check.misreading:
        record |= _mended_mount(check, dataset)
    if (correction := found.correction) is None:
        return record
    shifts = [_estimate(found.probes.get(axis)) for axis in range(3)]
    record |= {
        "rotation_deg": round(found.rotation_deg, 3),
        "uncertainty_deg": round(found.uncertainty_deg, 3),
        "correction": pasting.as_values(correction.matrix),
        "rotation_xyz_deg": np.degrees(correction.turn).round(3).tolist(),
        "uncertainty_xyz_deg": found.uncertainty_xyz_deg.round(3).tolist(),
        "translation_m": [value for value, _ in shifts],
        "translation_uncertainty_m": [uncertainty for _, uncertainty in shifts],
    }
    record["time_offset_s"], record["time_offset_uncertainty_s"] = _estimate(found.probes.get(TIME))
    sweeps = (dataset.sweep(index) for index in check.views)
    facts = [(s.camera_from_lidar if s.cloud else None, s.motion is not None) for s in sweeps]
    remarks = record["remarks"]
    if correction.delay:
        if any(is_moved for _, is_moved in facts):
            record["lidar_time_offset"] = round(options.lidar_time_offset + correction.delay, 4)
        else:
            remarks.append(
                "These sweeps are not corrected for motion, so lidar_time_offset cannot mend the "
                "time offset: synchronise the sensors, or use clouds with motion_correction."
            )
        remarks.append(
            "At a steady speed, a LiDAR that is mounted further forward or back than TF says looks "
            "like a time offset. Measure that distance, or record a stop and a turn."
        )
    elif all(view.velocity is None for view in check.views.values()):
        remarks.append(
            "There are no poses, so an error in the stamps may pass for one in the mount."
        )
    mounts = [mount for mount, _ in facts if mount is not None]
    if dataset.is_registered:
        remarks.append(
            f"The cloud is registered in {dataset.lidar_frame}, which hides the LiDAR's mount. Any "
            "error is in the camera's mount, or in the poses."
        )
        return record
    if check.misreading:
        return record
    if not mounts:
        remarks.append(
            "The LiDAR comes as depth images, so apply any correction where those are made."
        )
        return record
    texts = [pasting.as_text(mount) for mount in mounts]
    mount = mounts[texts.index(mode(texts))]
    if not np.allclose(mounts, mount, 0, 1e-3):
        remarks.append("The frames have different mounts. The lines correct the commonest.")
    return record | _lines_for(dataset, correction.matrix @ mount)


def _lines_for(dataset: Dataset, mount: Doubles, link: pasting.TfLink | None = None) -> Record:
    frames = dataset.optical_frame, dataset.lidar_frame
    link = link or pasting.link_to_replace(dataset.transforms, *frames, mount)
    command = pasting.publisher_command(*link)
    return {"extrinsic": pasting.as_text(mount), "static_transform_publisher": command}


def _mended_mount(check: MountCheck, dataset: Dataset) -> Record:
    """The mount with its misreading undone, and also corrected if it is still off."""
    wrong, sweep, found = check.misreading, dataset.sweep(min(check.views)), check.assessment
    assert wrong and sweep.camera and sweep.camera_from_lidar is not None
    mount, link = wrong.change @ sweep.camera_from_lidar, wrong.link
    if found.verdict == OFF and found.correction:
        mount, link = found.correction.matrix @ mount, None
    mended, meaning = _lines_for(dataset, mount, link), wrong.meaning(sweep.camera)
    if check.wrong_option:
        return mended | {"remarks": [f"Besides, {meaning}."]}
    misreading = {"option": "extrinsic", "value": mended["extrinsic"], "meaning": meaning}
    return mended | {"misreading": misreading}


def headline(record: Record) -> str:
    if record["misreading"]:
        return f"off: {record['misreading']['meaning']}"
    if record["reason"]:
        return f"unknown: {record['reason']}"
    if record["verdict"] == GOOD:
        clock = ", but the stamps are off" if record["stamps_off"] else ""
        return f"good: the mount is within {OFF_DEG}° of the best fit{clock}"
    distance = np.linalg.norm(record["correction"][:3])
    shift = f" and {distance:.2f} m" if distance else ""
    return f"off: the mount is {record['rotation_deg']:.2f}°{shift} from the best fit"


def figures(record: Record) -> list[tuple[str, str]]:
    rows = [("evidence", f"{record['edges']} depth edges in {record['frames']} frame(s)")]
    if record["correction"] is None:
        return rows + [("the mount", f"unknown: {record['reason']}")] * bool(record["misreading"])
    rows.append(("rotation", f"{record['rotation_deg']:.2f}° ± {record['uncertainty_deg']:.2f}°"))
    for axis, name in enumerate(("pitch, about x", "yaw, about y", "roll, about z")):
        angle, doubt = record["rotation_xyz_deg"][axis], record["uncertainty_xyz_deg"][axis]
        rows.append((f"  {name}", f"{angle:+.2f}° ± {doubt:.2f}°"))
    for axis, name in enumerate(("right, x", "down, y", "forward, z")):
        pair = record["translation_m"][axis], record["translation_uncertainty_m"][axis]
        rows.append((f"shift {name}", _measured(*pair, 100, "cm", record["correction"][axis])))
    pair = record["time_offset_s"], record["time_offset_uncertainty_s"]
    rows.append(("time offset", _measured(*pair, 1000, "ms", record["stamps_off"])))
    return [*rows, ("correction", " ".join(f"{value:.6f}" for value in record["correction"]))]


def pastes(record: Record) -> list[tuple[str, list[str]]]:
    """The ways to apply the correction: a title, and the lines to paste."""
    names = "extrinsic", "lidar_time_offset"
    values = {name: record[name] for name in names if record[name] is not None}
    if lidar := record.get("lidar"):
        plural = {"extrinsic": "lidar_extrinsics", "lidar_time_offset": "lidar_time_offsets"}
        values = {plural[name]: f"{lidar}={value}" for name, value in values.items()}
    flags = [f"--{name.replace('_', '-')} {value!r}" for name, value in values.items()]
    parameters = [f"{name}: {value!r}".replace("'", '"') for name, value in values.items()]
    if (wrong := record["misreading"]) and wrong["option"] != "extrinsic":
        flags.insert(0, f"--{'' if wrong['value'] else 'no-'}{wrong['option'].replace('_', '-')}")
        parameters.insert(0, f"{wrong['option']}: {str(wrong['value']).lower()}")
    joining = ", with a semicolon between LiDARs" if lidar else ""
    steps = [
        (f"In the node's parameter file{joining}:", parameters),
        ("For commands that read a bag:", [" ".join(flags)]),
    ]
    if command := record["static_transform_publisher"]:
        steps.append(("Or, for the mount, in place of what publishes this link of TF:", [command]))
    return steps if parameters else []


def mount_text(record: Record) -> str:
    lines = [headline(record), "", *(f"{name:18}{text}" for name, text in figures(record))]
    if record.get("lidar"):
        lines[0] = f"LiDAR {record['lidar']}: {lines[0]}"
    if record["remarks"]:
        lines += ["", *record["remarks"]]
    if record["verdict"] == GOOD and record["extrinsic"] and not record["stamps_off"]:
        lines += ["", "Nothing needs to change. To take the best fit all the same:"]
    for title, pasted in pastes(record):
        lines += ["", title, *(f"  {line}" for line in pasted)]
    return "\n".join(lines)


def _estimate(probe: Probe | None) -> tuple[float | None, float | None]:
    return (round(probe.value, 4), round(2 * probe.spread, 4)) if probe else (None, None)


def _measured(value: float | None, doubt: float, scale: float, unit: str, applied: object) -> str:
    if value is None:
        return "not determined by these frames"
    note = "" if applied else " (too slight to act on)"
    return f"{round(value * scale):+d} ± {doubt * scale:.0f} {unit}{note}"
