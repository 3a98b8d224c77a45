"""What Nav2 would take in silence, and then misread."""

from pathlib import Path

import yaml

FILE = Path(__file__).parents[2] / "config/nav2_costmap.yaml"


def test_every_name_is_defined_and_only_measured_clouds_mark_or_clear():
    values = yaml.safe_load(FILE.read_text())["local_costmap"]["local_costmap"]["ros__parameters"]
    assert all("plugin" in values[name] for name in values["plugins"])
    layer = values["voxel_layer"]
    sources = [layer[name] for name in layer["observation_sources"].split()]
    assert {each["topic"] for each in sources if each["marking"]} == {
        "/dense/marks",
        "/lidar/points",
    }
    assert {each["topic"] for each in sources if each["clearing"]} == {
        "/dense/clears",
        "/lidar/points",
    }
    for each in sources:
        assert all(type(value) is float for key, value in each.items() if "_obstacle_" in key)
        assert each["marking"] or each["max_obstacle_height"] >= 100
