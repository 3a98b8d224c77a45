"""sdsm_eval: score models on DATA."""

import json
from dataclasses import replace
from functools import partial
from typing import Annotated, Any

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import AsJson, Backend, Data, Report, Threads, data_options, progress
from sdsm_ros.cli.scored_data import CheckCalibration, HideOption, calibration_warnings, open_scored
from sdsm_ros.evaluation.costmap import Layout
from sdsm_ros.evaluation.report import evaluation_report
from sdsm_ros.evaluation.scoring import FILLED, Evaluator
from sdsm_ros.files.outputs import write_text
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.model import DEFAULT_MODEL, load_model
from sdsm_ros.products import OutputOptions

_scoring = partial(typer.Option, rich_help_panel="Scoring")


@data_options("input_timeout")
def evaluate(
    data: Data,
    model: Annotated[
        list[str] | None,
        typer.Option(
            help="A shipped model or a file. Repeat it to compare.", show_default=DEFAULT_MODEL
        ),
    ] = None,
    hide: HideOption = None,
    costmap_only: Annotated[
        bool, _scoring("--costmap-only", help="Judge obstacle cells alone, which needs no truth.")
    ] = False,
    delaunay: Annotated[bool, _scoring(help="Show Delaunay interpolation too.")] = True,
    grey: Annotated[
        bool, _scoring("--grey", help="Give the models a blank image, to see what the camera adds.")
    ] = False,
    as_node: Annotated[
        bool, _scoring("--as-node", help="Score what the node publishes, not the filled map.")
    ] = False,
    cell_size: Annotated[float, _scoring(help="The edge of an obstacle cell, in metres.")] = 0.2,
    min_height: Annotated[float, _scoring(help="Metres above the ground to mark from.")] = 0.3,
    max_height: Annotated[float, _scoring(help="Metres above the ground to mark to.")] = 2.0,
    check_calibration: CheckCalibration = True,
    as_json: AsJson = False,
    report: Report = None,
    backend: Backend = "auto",
    threads: Threads = 0,
    cluster: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="A Dask scheduler whose workers can read DATA."),
    ] = None,
    *,
    options: DataOptions,
    outputs: dict[str, Any],
) -> None:
    """Score models against DATA's ground truth, its neighbouring sweeps or its hidden returns."""
    models = [(name, load_model(name)) for name in model or [DEFAULT_MODEL]]
    evaluator = Evaluator(
        open_scored(data, options, hide),
        models,
        backend,
        threads,
        replace(OutputOptions() if as_node else FILLED, **outputs),
        with_delaunay=delaunay,
        costmap_only=costmap_only,
        grey=grey,
        layout=Layout(cell_size, min_height, max_height),
    )
    warnings = calibration_warnings([evaluator.dataset] * check_calibration)
    evaluation = evaluator.run(cluster, progress)
    evaluation.notes += warnings
    print(json.dumps(evaluation.record(), indent=2) if as_json else evaluation.text())
    if report:
        write_text(report, evaluation_report(evaluator, evaluation))


def main() -> None:
    run(evaluate)
