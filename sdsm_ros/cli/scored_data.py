"""What sdsm_eval and sdsm_train share: DATA with something to score against."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import typer

from sdsm_ros.io.datasets import DataOptions, Dataset, open_dataset
from sdsm_ros.io.datasets.layers.hiding import Hidden, Hide, with_hidden_returns

HideOption = Annotated[
    Hide | None,
    typer.Option(
        help="Hide every second beam or a random half of the returns, and predict those.",
        rich_help_panel="Scoring",
    ),
]
CheckCalibration = Annotated[
    bool, typer.Option(help="Warn first if the LiDAR's mount is off.", rich_help_panel="Scoring")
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
    """Log what a quick check finds wrong, and return it as sentences to go with the scores."""
    from sdsm_ros.calibration.mount_check import calibration_warning

    whole = (each.base if isinstance(each, Hidden) else each for each in datasets)
    whole = (each for each in whole if not each.is_drawn)  # no two of its frames share a mount
    found = list(filter(None, map(calibration_warning, whole)))
    for warning in found:
        _log.warning("%s", warning)
    return [f"{warning[0].upper()}{warning[1:]}." for warning in found]
