"""Sources of frames."""

from sdsm_ros.datasets.dataset import Dataset
from sdsm_ros.datasets.frame import Frame
from sdsm_ros.datasets.opening import open_dataset
from sdsm_ros.datasets.options import DataOptions

__all__ = ["DataOptions", "Dataset", "Frame", "open_dataset"]
