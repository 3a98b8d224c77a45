import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sdsm_ros

PACKAGE = Path(sdsm_ros.__file__).parent
# The package's loose modules, and its folders. Each line may import only itself and those above.
LAYERS = [
    "version arrays errors files returns inputs confidence",
    "model",
    "backends",
    "sensors",
    "pipeline",
    "scene",
    "products",
    "simulation",
    "io",
    "calibration",
    "evaluation",
    "training",
    "ros",
    "cli",
]
RANK = {name: rank for rank, names in enumerate(LAYERS) for name in names.split()}
SOURCES = sorted(set(PACKAGE.rglob("*.py")) - {PACKAGE / "__init__.py"})


def part_of(path):
    return path.relative_to(PACKAGE).parts[0].removesuffix(".py")


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            assert not node.level, f"{path} has a relative import"
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def test_each_layer_imports_only_those_above_it():
    upward = [
        f"{path.relative_to(PACKAGE)} imports {'.'.join(name)}"
        for path in SOURCES
        for name in imports_of(path)
        if name[0] == "sdsm_ros"
        and name[1:2] not in ([], ["__version__"])
        and RANK.get(name[1], RANK["pipeline"]) > RANK[part_of(path)]
    ]
    assert not upward


def test_only_one_folder_imports_rclpy():
    users = {part_of(path) for path in SOURCES for name in imports_of(path) if name[0] == "rclpy"}
    assert users == {"ros"}


@pytest.mark.parametrize("module", ["threading", "time"])
def test_the_policy_on_sensors_has_no_lock_and_no_clock(module):
    sensors = [path for path in SOURCES if part_of(path) == "sensors"]
    assert sensors
    assert not [path for path in sensors for name in imports_of(path) if name[0] == module]


def test_importing_the_package_loads_no_heavy_library():
    code = "import sys, sdsm_ros; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "sdsm_ros.pipeline" in loaded
    assert not {"cupy", "rclpy", "rosbags", "matplotlib", "jax", "torch"} & set(loaded)
