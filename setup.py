from glob import glob
from xml.etree import ElementTree

from setuptools import find_packages, setup

NAME = "sdsm_ros"
COMMANDS = [
    "bag",
    "bench",
    "calibrate",
    "check",
    "complete",
    "demo",
    "eval",
    "export",
    "node",
    "replay",
    "train",
]

setup(
    name=NAME,
    version=ElementTree.parse("package.xml").findtext("version"),
    description="Dense depth from a camera image and sparse LiDAR depth, for ROS 2",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={
        NAME: ["py.typed"],
        f"{NAME}.model": ["shipped/*.yaml"],
        f"{NAME}.training": ["*.yaml"],
        f"{NAME}.backends.cuda": ["kernels/*.cu", "kernels/*/*.cu"],
    },
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", glob("launch/*.py")),
        (f"share/{NAME}/config", glob("config/*")),
    ],
    install_requires=[
        "numpy>=1.22",
        "numba>=0.59,<0.69",  # backends/jit.py and kernel_cache.py use its private names
        "opencv-python-headless>=4.5",
        "pillow>=9.0.1",
        "PyYAML",
        "typer>=0.12",
        "rich",
        "matplotlib",
        "rosbags>=0.10",
        "lz4",
        "zstandard",
        "onnx",
        "h5py",
        "scipy>=1.8",  # offline commands only
    ],
    extras_require={
        "cuda": ["cupy-cuda12x>=13.6"],
        "cuda13": ["cupy-cuda13x>=13.6"],
        "ros": [
            "ros-jazzy-rclpy[fastrtps]",
            "ros-jazzy-sensor-msgs",
            "ros-jazzy-diagnostic-msgs",
            "ros-jazzy-nav-msgs",
        ],
        "poses": ["kiss-icp"],
        "cluster": ["dask[distributed]"],
        "fit": ["jax"],  # sdsm_train --fit-weights
        # colcon runs pytest only if this extra names it. launch_testing's plugin stops pytest 9.
        "test": ["pytest<9", "pytest-xdist", "hypothesis", "mcap", "onnxruntime", "psutil"],
        "nvrtc": [
            *(f"nvidia-cuda-{part}-cu12" for part in ("nvrtc", "runtime", "nvcc", "cccl")),
            "cuda-bindings<13",
        ],
        "lint": ["ruff", "mypy", "types-PyYAML"],
    },
    entry_points={
        "console_scripts": [f"sdsm_{name} = {NAME}.cli.{name}:main" for name in COMMANDS]
    },
    zip_safe=False,
)
