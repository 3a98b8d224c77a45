"""sdsm_calibrate: check and correct the LiDAR's mount."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import DATA_HELP, data_options, progress
from sdsm_ros.files.outputs import write_text

if TYPE_CHECKING:
    from sdsm_ros.io.datasets import DataOptions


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
    from sdsm_ros.calibration.dataset_views import open_each_lidar
    from sdsm_ros.calibration.mount_check import check_mount
    from sdsm_ros.calibration.report import mount_report
    from sdsm_ros.calibration.summary import mount_record, mount_text
    from sdsm_ros.io.reports import html

    records, parts = [], list[str]()
    for name, dataset, own in open_each_lidar(data, replace(options, labels=False)):
        check = check_mount(dataset, own, frames, progress)
        records.append({"lidar": name, **mount_record(check, dataset, own)})
        if report:
            parts += [html.heading(f"LiDAR {name}")] * bool(name)
            parts += mount_report(check, records[-1], dataset, own)
    whole = records[0] if len(records) == 1 else {"lidars": records}
    print(json.dumps(whole, indent=2) if as_json else "\n\n".join(map(mount_text, records)))
    if report:
        write_text(report, html.page(f"Calibration of {dataset.description}", parts))


def main() -> None:
    run(calibrate)
