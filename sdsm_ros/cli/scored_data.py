"""What sdsm_eval and sdsm_train share: DATA with something to score against."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from sdsm_ros.calibration.mount_check import calibration_warning
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.datasets import DataOptions, Dataset, open_dataset
from sdsm_ros.io.datasets.dataset import GROUND_TRUTH
from sdsm_ros.io.datasets.layers.hiding import Hidden, Hide, with_hidden_returns

HideOption = Annotated[
    Hide | None,
    typer.Option(
        help="Hide every second beam or a random half of the returns, and predict those.",
        rich_help_panel="Scoring",
    ),
]
CheckCalibration = Annotated[
    bool, typer.Option(help="Stop if the LiDAR's mount is off.", rich_help_panel="Scoring")
]

_log = logging.getLogger(__name__)


def open_scored(
    path: str, options: DataOptions, hide: Hide | None, always: bool = False
) -> Dataset:
    """With `always`, data that would have no truth has returns hidden."""
    dataset = open_dataset(path, replace(options, labels=False) if hide else options)
    dataset = with_hidden_returns(dataset, hide)
    return Hidden(dataset) if always and not dataset.truth_kind else dataset


def calibration_warnings(datasets: Sequence[Dataset]) -> list[str]:
    """Sentences to go with the scores. Refuses data whose own scores would hide the fault."""
    warnings = []
    for dataset in datasets:
        whole = dataset.base if isinstance(dataset, Hidden) else dataset
        # No two drawn frames share a mount.
        if not whole.is_drawn and (warning := calibration_warning(whole)):
            if dataset.truth_kind != GROUND_TRUTH:
                raise SdsmError(f"{warning}. --no-check-calibration scores it all the same")
            _log.warning("%s", warning)
            warnings.append(f"{warning[0].upper()}{warning[1:]}.")
    return warnings
