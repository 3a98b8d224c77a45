"""The model: its parameters, their ranges, and its file."""

from sdsm_ros.model.network import Network
from sdsm_ros.model.parameters import (
    Amle,
    Bank,
    Gabor,
    Mask,
    Model,
    Prefilter,
    Quadrants,
    Seed,
    Sensor,
)
from sdsm_ros.model.scaling import for_focal_length
from sdsm_ros.model.storage import (
    DEFAULT_MODEL,
    dump_model,
    load_model,
    parse_model,
    save_model,
    shipped_models,
)
