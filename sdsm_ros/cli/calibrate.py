"""sdsm_calibrate: check and correct the LiDAR's mount."""

import json
from dataclasses import replace
from typing import Annotated

import typer

from sdsm_ros.calibration.dataset_views import open_each_lidar
from sdsm_ros.calibration.mount_check import check_mount
from sdsm_ros.calibration.report import mount_report
from sdsm_ros.calibration.summary import mount_record, mount_text
from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import AsJson, Data, Report, data_options, progress
from sdsm_ros.files.outputs import write_text
from sdsm_ros.io.datasets import DataOptions
from sdsm_ros.io.reports import html


@data_options("subsample", "ground_truth", "truth_topic")
def calibrate(
    data: Data,
    frames: Annotated[int, typer.Option(min=1, max=200, help="How many frames to pick.")] = 30,
    as_json: AsJson = False,
    report: Report = None,
    *,
    options: DataOptions,
) -> None:
    """Check that the LiDAR's depth edges lie on the image's edges, and correct its mount."""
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
