"""Dense depth from a camera image and sparse LiDAR depth."""

from sdsm_ros.errors import BackendError, SdsmError
from sdsm_ros.model import Model, load_model, save_model
from sdsm_ros.pipeline import Completer
from sdsm_ros.version import __version__

__all__ = [
    "BackendError",
    "Completer",
    "Model",
    "SdsmError",
    "__version__",
    "load_model",
    "save_model",
]
