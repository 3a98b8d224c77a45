"""sdsm_bag: write DATA as a rosbag2."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import Data, data_options, progress
from sdsm_ros.io.bags.writer import write_bag
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.bag_export import export_frames


@data_options()
def bag(
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The bag's folder.")],
    project: Annotated[
        bool, typer.Option("--project", help="Write sparse depth images in place of clouds.")
    ] = False,
    *,
    options: DataOptions,
) -> None:
    """Write DATA as a rosbag2 that Humble and Jazzy can play, on the node's own topics."""
    with write_bag(output) as writer:
        dataset = open_dataset(data, replace(options, labels=False))
        indices = progress(range(len(dataset)), len(dataset))
        written = export_frames(dataset, indices, writer, project)
    print(f"wrote {written} frame(s) to {output}")


def main() -> None:
    run(bag)
