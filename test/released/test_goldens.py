"""Released models keep each pixel. The second release wrote these, of a part of the street."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
import yaml
from support.targets import TARGETS, completer_on, share_agreeing

from sdsm_ros import SdsmError, load_model, training
from sdsm_ros.model import dump_model, parse_model
from sdsm_ros.returns import AUTO_GAP
from sdsm_ros.sensors.camera import Camera

GOLDENS = dict(np.load(Path(__file__).with_name("second") / "goldens.npz"))
SHARP = {"edges": "sharp", "max_gap_px": AUTO_GAP}
FIRST_GENERAL = Path(training.__file__).with_name("first_general.yaml")


def completed(target, model, **keywords):
    sparse, focal_px = GOLDENS["sparse"][-1], Camera.pinhole(*GOLDENS["lens"]).focal_px
    confidence = np.empty_like(sparse)
    return completer_on(target, model).complete(
        GOLDENS["rgb"], sparse, focal_px=focal_px, confidence=confidence, **keywords
    ), confidence


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("case", "keywords"), [("window", {}), ("window_sharp", SHARP)])
def test_each_pixel_of_a_window_model_is_as_released(target, case, keywords):
    dense, confidence = completed(target, load_model("kitti"), **keywords)
    assert share_agreeing(dense, GOLDENS[case]) >= 0.999
    assert share_agreeing(confidence, GOLDENS[f"{case}_confidence"]) >= 0.999


@pytest.mark.parametrize("target", TARGETS)
def test_a_model_from_before_the_lattice_keeps_its_depth_on_one(target):
    off = abs(completed(target, load_model(FIRST_GENERAL))[0] / GOLDENS["general_smooth"] - 1)
    assert np.median(off) < 0.002 and off.mean() < 0.01


def test_the_start_of_the_second_releases_checkpoints_has_its_weights():
    weights = np.array(load_model(FIRST_GENERAL).network.weights, "<f8")
    assert hashlib.sha256(weights.data).hexdigest().startswith("32fd4013499011b1")


def test_a_file_names_the_networks_inputs_and_without_a_name_means_the_first_set():
    model = load_model("open")
    document = yaml.safe_load(dump_model(model))
    assert document["network"].pop("inputs") == "quadrants-1"
    assert parse_model(yaml.safe_dump(document)) == model
    document["network"] |= {"inputs": "quadrants-9", "third": []}
    with pytest.raises(SdsmError, match=r"network\.inputs is 'quadrants-9'.*newer sdsm_ros"):
        parse_model(yaml.safe_dump(document))
