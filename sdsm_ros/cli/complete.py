"""sdsm_complete: dense depth as files or as a bag."""

import logging
from dataclasses import replace
from enum import Enum
from pathlib import Path
from typing import Annotated, Any

import typer

from sdsm_ros.cli.command import run
from sdsm_ros.cli.options import DATA_HELP, Backend, ModelName, Threads, data_options, progress
from sdsm_ros.errors import SdsmError
from sdsm_ros.io.bags.reader import is_bag
from sdsm_ros.io.datasets import DataOptions, open_dataset
from sdsm_ros.io.datasets.opening import with_options
from sdsm_ros.io.datasets.outputs import bag_output, file_output, folder_output, rgbd_output
from sdsm_ros.io.datasets.serving import serve
from sdsm_ros.io.datasets.sources.folders import FilePair
from sdsm_ros.model import DEFAULT_MODEL, load_model
from sdsm_ros.model.advice import density_advice
from sdsm_ros.pipeline import Completer
from sdsm_ros.products import OutputOptions

_log = logging.getLogger(__name__)


class Format(str, Enum):
    png = "png"
    npy = "npy"
    bag = "bag"


@data_options("ground_truth", "truth_topic")
def complete(
    data: Annotated[str, typer.Argument(metavar="DATA", help=f"{DATA_HELP} Or one image.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A new folder or bag; for one image, a file.")
    ],
    sparse: Annotated[
        Path | None, typer.Argument(metavar="SPARSE", help="The sparse depth of that one image.")
    ] = None,
    model: ModelName = DEFAULT_MODEL,
    kind: Annotated[
        Format | None, typer.Option("--format", help="By default bag for a bag, and otherwise png.")
    ] = None,
    confidence: Annotated[bool, typer.Option("--confidence", help="Write confidence too.")] = False,
    points: Annotated[bool, typer.Option("--points", help="Write the cloud too.")] = False,
    as_node: Annotated[
        bool, typer.Option("--as-node", help="In a bag, write all of the node's dense/ topics.")
    ] = False,
    rgbd: Annotated[
        bool, typer.Option("--rgbd", help="Depth for every image: rgbd/ topics, or a data set.")
    ] = False,
    carry: Annotated[
        bool, typer.Option("--carry", help="Add the input's TF and camera to the bag.")
    ] = False,
    focal_px: Annotated[
        float | None, typer.Option(help="The focal length, where DATA has no calibration.")
    ] = None,
    backend: Backend = "auto",
    threads: Threads = 0,
    *,
    options: DataOptions,
    outputs: dict[str, Any],
) -> None:
    """Complete every frame of DATA, or one IMAGE with its SPARSE depth.

    As in the node, what is far from any return stays unknown, and earlier sweeps are used.
    --max-gap-px 0 --sweeps 1 fills every pixel from one sweep.
    """
    loaded, options = load_model(model), replace(options, ground_truth=False, labels=False)
    if outputs.get("max_gap_px") == 0 and not as_node:  # sharp depth would leave pixels unknown
        outputs = {"edges": "smooth"} | outputs
    chosen = OutputOptions(**outputs)
    if sparse is not None:
        if kind and output.suffix.lower() != f".{kind.value}":
            raise SdsmError(f"--format {kind.value} does not fit one frame written to {output}")
        dataset = with_options(FilePair(Path(data), sparse, options.depth_unit), options)
        sink = file_output(output, dataset.depth_unit, confidence, points)
    else:
        dataset = open_dataset(data, options)
        kind = kind or (Format.bag if carry or is_bag(Path(data).expanduser()) else Format.png)
        if kind == Format.bag:
            sink = bag_output(output, dataset, carry)
        elif rgbd:
            sink = rgbd_output(output, f".{kind.value}")
        else:
            sink = folder_output(output, f".{kind.value}", dataset.depth_unit)
    if carry and kind != Format.bag:
        raise SdsmError("--carry needs a bag to write to")
    if rgbd and points and kind != Format.bag:
        raise SdsmError("the data set of --rgbd has no clouds: drop --points, or write a bag")

    everything, written = as_node and kind == Format.bag, 0
    with sink as save:
        for index, frame, made in serve(
            dataset,
            progress(range(len(dataset)), len(dataset)),
            lambda: Completer(loaded, backend, threads),
            chosen,
            on_rgbd=save if rgbd else None,
            focal_px=focal_px,
            confidence=confidence or everything,
            points=points or everything,
            marks=everything,
            clears=everything,
        ):
            if points and frame.camera is None:
                raise SdsmError(f"--points needs a calibration, and frame {frame.name} has none")
            focal = frame.focal_px or focal_px
            if not written and (advice := density_advice(loaded, frame.sparse, focal)):
                _log.warning("%s", advice)
            save(index, frame, made)
            written += 1
    print(f"wrote {written} frame(s) to {output}")


def main() -> None:
    run(complete)
