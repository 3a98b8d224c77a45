"""sdsm_calibrate: check and correct the LiDAR's mount."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import DATA_HELP, data_options, progress
from sdsm_ros.files import write_text

if TYPE_CHECKING:
    from sdsm_ros.datasets import DataOptions


@data_options("subsample", "ground_truth", "truth_topic")
def calibrate(
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)],
    frames: Annotated[int, typer.Option(min=1, max=200, help="How many frames to pick.")] = 30,
    as_json: Annotated[bool, typer.Option("--json", help="Print the result as JSON.")] = False,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report.")] = None,
    *,
    options: "DataOptions",
) -> None:
    """Check that the LiDAR's depth edges lie on the image's edges, and correct its mount."""
    from sdsm_ros.datasets import open_dataset
    from sdsm_ros.datasets.mount_check import check_mount
    from sdsm_ros.reporting.mount_report import mount_report
    from sdsm_ros.reporting.mount_summary import mount_record, mount_text

    options = replace(options, labels=False)
    dataset = open_dataset(data, options)
    check = check_mount(dataset, options, frames, progress)
    record = mount_record(check, dataset, options)
    print(json.dumps(record, indent=2) if as_json else mount_text(record))
    if report:
        write_text(report, mount_report(check, record, dataset, options))


def main() -> None:
    run(calibrate)
