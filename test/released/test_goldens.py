"""Released models keep each pixel. The second release wrote these, of a part of the street."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.targets import TARGETS, completer_on, share_agreeing

from sdsm_ros import SdsmError, load_model
from sdsm_ros.model import dump_model, parse_model
from sdsm_ros.returns import AUTO_GAP
from sdsm_ros.sensors.camera import Camera
from sdsm_ros.sensors.memory import SweepMemory

GOLDENS = dict(np.load(Path(__file__).with_name("second") / "goldens.npz"))
SHARP = {"edges": "sharp", "max_gap_px": AUTO_GAP}
CASES = {
    "general_smooth": ("general_v1", {}),
    "general_sharp": ("general_v1", SHARP),
    "window": ("kitti", {}),
    "window_sharp": ("kitti", SHARP),
    "memory": ("kitti_memory", {}),
}


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("case", CASES)
def test_each_pixel_is_as_released(target, case):
    (name, keywords), camera, memory = CASES[case], Camera.pinhole(*GOLDENS["lens"]), SweepMemory()
    for number, (sparse, pose) in enumerate(zip(GOLDENS["sparse"], GOLDENS["poses"], strict=True)):
        earlier = memory.recall(sparse, camera, pose, (number + 1) * 10**8, 2).earlier
    confidence = np.empty_like(sparse)
    dense = completer_on(target, load_model(name)).complete(
        GOLDENS["rgb"], sparse, focal_px=camera.focal_px, earlier=earlier, confidence=confidence,
        **keywords,
    )  # fmt: skip
    assert share_agreeing(dense, GOLDENS[case]) >= 0.999
    assert share_agreeing(confidence, GOLDENS[f"{case}_confidence"]) >= 0.999


def test_general_v1_has_the_released_weights():
    weights = np.array(load_model("general_v1").network.weights, "<f8")
    assert hashlib.sha256(weights.data).hexdigest().startswith("32fd4013499011b1")


def test_a_file_names_the_networks_inputs_and_without_a_name_means_the_first_set():
    model = load_model("general_v1")
    document = yaml.safe_load(dump_model(model))
    assert document["network"].pop("inputs") == "quadrants-1"
    assert parse_model(yaml.safe_dump(document)) == model
    document["network"] |= {"inputs": "quadrants-9", "third": []}
    with pytest.raises(SdsmError, match=r"network\.inputs is 'quadrants-9'.*newer sdsm_ros"):
        parse_model(yaml.safe_dump(document))
