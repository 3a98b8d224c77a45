"""Sources of frames."""

from sdsm_ros.io.datasets.dataset import Dataset
from sdsm_ros.io.datasets.frame import Frame
from sdsm_ros.io.datasets.opening import open_dataset
from sdsm_ros.io.datasets.options import DataOptions

__all__ = ["DataOptions", "Dataset", "Frame", "open_dataset"]
