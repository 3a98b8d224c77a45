"""What sdsm_eval and sdsm_train share: DATA with something to score against."""

from dataclasses import replace
from typing import Annotated

import typer

from sdsm_ros.datasets import DataOptions, Dataset, open_dataset
from sdsm_ros.datasets.layers.hiding import Hide, with_hidden_returns

HideOption = Annotated[
    Hide | None,
    typer.Option(
        help="Hide every second beam or a random half of the returns, and predict those.",
        rich_help_panel="Scoring",
    ),
]


def open_scored(path: str, options: DataOptions, hide: Hide | None) -> Dataset:
    dataset = open_dataset(path, replace(options, labels=False) if hide else options)
    return with_hidden_returns(dataset, hide)
